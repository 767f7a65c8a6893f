# A tile's scatter, or its gradient, as a few sweeps over its cells and its positions.
from libc.stdint cimport int32_t

from long_lanes cimport list_and_visit
from reductions cimport ADD, ASSIGN, MEAN, Reduction, is_extreme
from runs cimport RUN, Runs, find_runs
from sizes cimport aligned
from steps cimport (
    CLAIM, COUNT, DEAL, FINISH, GATHER, JOIN, PASS_ON, SHARE, START, Members, Step, Work,
    runs_backwards, visit_all,
)
from tiles cimport (
    AHEAD, Axis, Plan, Tile, address, cell_count, has_whole_rows, is_gapless, narrow_to, read_lanes,
)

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
    if is_counted(w):
        w.counts = <int32_t*>(<char*>w.shares + aligned(cells * w.size if w.grad else 0))


cdef inline void each_cell(Step step, const Work* w, const Tile* tile) noexcept nogil:
    cdef int32_t[2 * AHEAD] cells, places
    cdef Members rows = Members(&cells[0], &places[0], 0, tile.columns.length)
    cdef Py_ssize_t k, done = 0, count = tile.band
    cdef bint copies = step <= FINISH and w.total_size == w.size and w.how != MEAN
    if is_gapless(tile):
        count, rows.width = 1, cell_count(tile)
    while done < count:
        rows.count = min(count - done, AHEAD)
        for k in range(rows.count):
            cells[k], places[k] = (done + k) * tile.own_pitch, tile.cell + (done + k) * tile.pitch
        visit_all(step, ASSIGN if copies else w.how, w, &rows, NULL)
        done += rows.count


cdef inline bint each_known(Step step, const Work* w, const Tile* tile) noexcept nogil:
    """Visit the members that whole_rows.pyx has listed."""
    cdef int32_t* cells = tile.known_cells
    cdef int32_t* places = tile.known_places
    cdef Members members = Members(cells, places, tile.along.length, tile.columns.length)
    cdef Py_ssize_t k, last = members.count - 1
    if runs_backwards(step, w.how):  # that is a tile's last sweep
        for k in range(members.count // 2):
            cells[k], cells[last - k] = cells[last - k], cells[k]
            places[k], places[last - k] = places[last - k], places[k]
    return visit_all(step, w.how, w, &members, NULL)


cdef inline bint each_position(Step step, const Work* w, Tile tile) noexcept nogil:
    """Visit each lane's positions in order. Return False on meeting a bad index."""
    if tile.along.length <= 0:  # there are more threads than positions to share
        return True
    if tile.known_cells:
        return each_known(step, w, &tile)
    cdef int32_t[RUN] starts
    cdef Runs runs
    cdef Axis* axes = &tile.rows  # then `along` and `columns`
    cdef Py_ssize_t i, p, n, way = -1 if runs_backwards(step, w.how) else 1
    runs.lane, runs.pitch, runs.width = tile.lane, tile.own_pitch, 1
    runs.indices, runs.wide_indices = tile.indices, tile.wide_indices
    tile.cell = -tile.first * tile.own_pitch
    if has_whole_rows(&tile):
        runs.width, tile.columns.length = tile.columns.length, 1
    if way < 0:  # only `along` has to turn round, but memory streams best in one direction
        for i in range(3):
            n = axes[i].length
            narrow_to(&tile, &axes[i], n - 1, 1)
            axes[i] = Axis(n, -axes[i].cell, -axes[i].index, -axes[i].value)
    cdef int left = find_runs(&runs, starts, axes)
    cdef size_t band = tile.band * tile.own_pitch if tile.band < tile.lane else -1  # or all
    cdef bint direct = (  # or else the positions are listed first
        runs.run.index == way and runs.width <= (4 if step == GATHER else 1) and not w.far)
    for i in range(tile.rows.length if left > 0 else 1):
        for p in range(tile.along.length if left > 1 else 1):
            runs.cell = tile.cell + i * tile.rows.cell
            runs.index = tile.index + i * tile.rows.index + p * tile.along.index
            runs.value = tile.value + i * tile.rows.value + p * tile.along.value
            if not (visit_all(step, w.how, w, NULL, &runs) if direct else
                    list_and_visit(step, w, runs, band)):
                return False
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
    settle(&w, &tile, memory, cell_count(&tile))
    if w.grad:
        return deal_tile(&w, &tile)
    if not reduce_tile(&w, &tile, w.include_self):
        return False
    each_cell(FINISH, &w, &tile)
    return True
