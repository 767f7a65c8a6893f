# A tile's scatter, or its gradient, as a few sweeps over its cells and its positions.
from libc.stdint cimport int32_t

from gradients cimport is_extreme
from reductions cimport ADD, ASSIGN, MEAN, Reduction
from sizes cimport aligned
from steps cimport (
    CLAIM, COUNT, DEAL, FINISH, GATHER, JOIN, PASS_ON, SHARE, START, Step, Work, runs_backwards,
)
from tiles cimport Axis, Plan, Tile, address, cell_count, narrow_to, read_lanes

cdef enum:
    SHORT_LINE = 8  # positions; starting a shorter line costs more than visiting it
    AHEAD = 256  # elements, for prefetching
    SPARE = 8  # cells after a band

ctypedef bint (*Loops)(Step, Reduction, const Work*, const Tile*, const void*) noexcept nogil

cdef struct Job:
    Plan plan
    Work work
    bint in_place  # can `out` hold the totals?


cdef inline int read_job(
    Job* job, bytes work, out, arr, indices, values, lanes, grad, results
) except -1:
    cdef Work* w = &job.work
    w[0] = (<Work*><char*>work)[0]
    w.out, w.arr, w.grad = address(out), address(arr), address(grad)
    w.values, w.results = address(values), address(results)
    if w.grad:  # going backwards, only products and extremes have totals
        w.total_size = w.size if w.values else 0
    job.in_place = cell_bytes(w) == w.size and not w.grad
    return read_lanes(&job.plan, lanes, indices)


cdef inline bint is_counted(const Work* w) noexcept nogil:
    return w.how == MEAN or not w.include_self or (w.grad and is_extreme(w.how))


cdef inline Py_ssize_t cell_bytes(const Work* w) noexcept nogil:
    """Return how much working memory a cell takes."""
    return w.total_size + (w.size if w.grad else 0) + (sizeof(int32_t) if is_counted(w) else 0)


cdef inline size_t memory_for(const Work* w, Py_ssize_t cells) noexcept nogil:
    return aligned(cells * cell_bytes(w)) + 128


cdef inline void settle(Work* w, Tile* tile, char* memory, Py_ssize_t cells) noexcept nogil:
    """Give so many cells their working memory, in which the tile has no gaps."""
    tile.own_pitch, tile.rows.cell = tile.columns.length, tile.band * tile.columns.length
    w.totals = memory
    w.shares = memory + aligned(cells * w.total_size)
    w.counts = <int32_t*>(<char*>w.shares + aligned(cells * w.size if w.grad else 0))


cdef inline void each_cell(Step step, const Work* w, const Tile* tile) noexcept nogil:
    cdef bint copies = step in (START, FINISH) and w.total_size == w.size and w.how != MEAN
    (<Loops>w.loops)(step, ASSIGN if copies else w.how, w, tile, &w.identity)


cdef inline bint has_whole_rows(const Tile* tile) noexcept nogil:
    cdef Axis line = tile.columns
    if tile.members:
        return True
    return line.length >= SHORT_LINE and line.index == 0 and line.cell == line.value == 1


cdef inline bint each_position(Step step, const Work* w, Tile tile) noexcept nogil:
    """Visit each lane's positions in order. Return False on meeting a bad index."""
    cdef Py_ssize_t row, first, turn = tile.columns.length
    cdef Tile sheet  # lines of positions: its `along` goes from line to line
    tile.cell = 0
    if has_whole_rows(&tile):
        tile.lead = AHEAD // turn + 2
    else:
        if runs_backwards(step, w.how):
            tile.index += (tile.along.length - 1) * tile.along.index
            tile.value += (tile.along.length - 1) * tile.along.value
            tile.along.index, tile.along.value = -tile.along.index, -tile.along.value
        if tile.columns.length == 1:
            tile.rows, tile.along, tile.columns = tile.columns, tile.rows, tile.along
            if tile.columns.length < SHORT_LINE <= tile.along.length:
                tile.along, tile.columns = tile.columns, tile.along
            turn = tile.columns.length
        elif tile.columns.length < SHORT_LINE:
            # Lines that interleave take turns, so each finds the others' memory still in cache.
            tile.along, tile.columns, turn = tile.columns, tile.along, AHEAD
            if tile.columns.length < SHORT_LINE <= tile.rows.length:
                tile.rows, tile.columns = tile.columns, tile.rows
        elif tile.columns.index == tile.columns.value == 1 and tile.along.index != turn:
            tile.lead = AHEAD // turn + 2
    for row in range(tile.rows.length):
        first = 0
        while first < tile.columns.length:
            sheet = tile
            narrow_to(&sheet, &sheet.rows, row, 1)
            narrow_to(&sheet, &sheet.columns, first, turn)
            if not (<Loops>w.loops)(step, w.how, w, &sheet, &w.identity):
                return False
            first += turn
    return True


cdef inline void start_cells(Work w, const Tile* tile, bint with_old) noexcept nogil:
    """Give the cells their first totals and counts, as far as they need any."""
    cdef Py_ssize_t c
    if is_counted(&w):
        for c in range(cell_count(tile)):
            w.counts[c] = with_old
    w.include_self = with_old
    if w.total_size:
        each_cell(START, &w, tile)


cdef inline bint reduce_tile(const Work* w, const Tile* tile, bint with_old) noexcept nogil:
    """Leave each cell's members reduced in its total."""
    start_cells(w[0], tile, with_old)
    if is_counted(w) and w.how != MEAN and not each_position(COUNT, w, tile[0]):
        return False
    return each_position(JOIN, w, tile[0])


cdef inline bint deal_tile(const Work* w, const Tile* tile) noexcept nogil:
    """Fill in both gradients."""
    start_cells(w[0], tile, w.include_self)
    if is_counted(w) and not is_extreme(w.how) and not each_position(COUNT, w, tile[0]):
        return False
    if w.total_size and not each_position(CLAIM, w, tile[0]):
        return False
    each_cell(SHARE, w, tile)
    if not each_position(GATHER if w.how == ADD or w.how == MEAN else DEAL, w, tile[0]):
        return False
    each_cell(PASS_ON, w, tile)
    return True


cdef inline bint do_tile(const Job* job, Tile tile, char* memory) noexcept nogil:
    cdef Work w = job.work
    if job.in_place:
        w.totals = <char*>w.out + tile.cell * w.size
        if w.out != w.arr:
            each_cell(START, &w, &tile)
        return each_position(JOIN, &w, tile)
    settle(&w, &tile, memory, cell_count(&tile) + SPARE * tile.columns.length)
    if w.grad:
        return deal_tile(&w, &tile)
    if not reduce_tile(&w, &tile, w.include_self):
        return False
    each_cell(FINISH, &w, &tile)
    return True
