# A tile's scatter, or its gradient, as a few sweeps over its cells and its positions.
from libc.stdint cimport int32_t

from reductions cimport ADD, ASSIGN, MEAN, is_extreme
from sizes cimport aligned
from steps cimport (
    CLAIM, COUNT, DEAL, FINISH, GATHER, JOIN, PASS_ON, SHARE, START, Loops, Step, Work,
)
from tiles cimport Plan, Tile, address, cell_count, read_lanes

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
    elif not w.arr:  # the old values are zeros
        w.identity = 0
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
    tile.own_pitch = tile.columns.length
    tile.rows.cell = tile.lane * tile.own_pitch
    w.totals = memory
    w.shares = memory + aligned(cells * w.total_size)
    if is_counted(w):
        w.counts = <int32_t*>(<char*>w.shares + aligned(cells * w.size if w.grad else 0))


cdef inline bint sweep(Step step, const Work* w, const Tile* tile) noexcept nogil:
    """Take a step for each cell, or for each position. Return False on meeting a bad index."""
    cdef bint copies = step <= FINISH and w.total_size == w.size and w.how != MEAN
    return (<Loops>w.loops)(step, ASSIGN if copies else w.how, w, tile, &w.identity)


cdef inline void start_cells(Work w, const Tile* tile, bint with_old) noexcept nogil:
    """Give the cells their first totals and counts, as far as they need any."""
    cdef int32_t* counts = w.counts
    cdef Py_ssize_t c
    for c in range(cell_count(tile) if is_counted(&w) else 0):
        counts[c] = with_old
    w.include_self = with_old
    if w.total_size:
        sweep(START, &w, tile)


cdef inline bint reduce_tile(const Work* w, const Tile* tile, bint with_old) noexcept nogil:
    """Leave each cell's members reduced in its total."""
    start_cells(w[0], tile, with_old)
    if is_counted(w) and w.how != MEAN and not sweep(COUNT, w, tile):
        return False
    return sweep(JOIN, w, tile)


cdef inline bint deal_tile(const Work* w, const Tile* tile) noexcept nogil:
    """Fill in both gradients."""
    start_cells(w[0], tile, w.include_self)
    if is_counted(w) and not is_extreme(w.how) and not sweep(COUNT, w, tile):
        return False
    if w.total_size and not sweep(CLAIM, w, tile):
        return False
    cdef Step deal = GATHER if w.how == ADD or w.how == MEAN else DEAL
    return sweep(SHARE, w, tile) and sweep(deal, w, tile) and sweep(PASS_ON, w, tile)


cdef inline bint do_tile(const Job* job, Tile tile, char* memory) noexcept nogil:
    cdef Work w = job.work
    if job.in_place:
        w.totals = <char*>w.out + tile.cell * w.size
        return (w.out == w.arr or sweep(START, &w, &tile)) and sweep(JOIN, &w, &tile)
    settle(&w, &tile, memory, cell_count(&tile))
    if w.grad:
        return deal_tile(&w, &tile)
    return reduce_tile(&w, &tile, w.include_self) and sweep(FINISH, &w, &tile)
