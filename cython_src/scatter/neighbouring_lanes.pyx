# build: baseline
"""Fast path: neighbouring lanes together, a tile at a time.

The plain kernel walks a lane by itself, and so uses one element of each cache line unless the
lane is contiguous. Here a tile's cells are copied, reduced and written back while they are in
cache, and the positions are read in the order in which they lie in memory.
"""
from sizes cimport ceil_div
from steps cimport GATHER, START, Work
from sweeps cimport Job, cell_bytes, do_tile, memory_for, read_job, settle, sweep
from threads cimport Worker, run_tasks
from tiles cimport Plan, Tile, evening, is_gapless, keep_part_of_positions, task_count, tile_for

cdef enum:
    L1_BYTES = 32768  # of working memory, for a tile
    L2_BYTES = 393216  # the same, where a tile that fits L1 would be too narrow to stream well
    WIDE = 128  # columns
    NARROW = 16


cdef Py_ssize_t cut(Plan* plan, Py_ssize_t size, int threads) noexcept nogil:
    """Choose tiles that fit the cache, and enough of them. Return the most cells that one has."""
    cdef Py_ssize_t columns = plan.whole.columns.length, lane_bytes = plan.whole.lane * size
    cdef Py_ssize_t strips, rows = L1_BYTES // 4 // (lane_bytes * columns)  # few: all arrays stream
    plan.height = max(min(rows, plan.height // threads), 1) if is_gapless(&plan.whole) else 1
    plan.width = max(L1_BYTES // lane_bytes, min(WIDE, L2_BYTES // lane_bytes), NARROW)
    if plan.height == 1:
        strips = ceil_div(columns, plan.width)
        if evening(plan, threads) > 1:
            strips = ceil_div(strips, threads) * threads
        plan.width = 8 * ceil_div(columns, 8 * strips)
    plan.width = min(plan.width, columns) if plan.whole.columns.cell == 1 else 1
    return plan.height * plan.whole.lane * plan.width


cdef inline bint is_sparse(const Tile* tile) noexcept nogil:
    return 4 * tile.along.length < tile.lane


cdef bint put_tile(const Job* job, Py_ssize_t task, char* memory) noexcept nogil:
    return do_tile(job, tile_for(&job.plan, task), memory)


def put(work, out, arr, indices, values, lanes, int threads, grad=None, results=None):
    """As the plain `put`. Given `grad`, as `put_backward`: `results` is the values' gradient."""
    cdef Job job
    cdef Plan* plan = &job.plan
    read_job(&job, work, out, arr, indices, values, lanes, grad, results)
    cdef Py_ssize_t cells = cut(plan, cell_bytes(&job.work), threads)
    cdef Tile first = tile_for(plan, 0)
    job.in_place &= is_gapless(&first) or is_sparse(&first)
    return run_tasks(<Worker>put_tile, &job, task_count(plan), threads,
                     0 if job.in_place else memory_for(&job.work, cells))


cdef bint take_tile(const Job* job, Py_ssize_t task, char* memory) noexcept nogil:
    cdef Tile tile = tile_for(&job.plan, task)
    cdef Work w = job.work
    keep_part_of_positions(&tile, job.plan.parts)
    w.shares = <char*>w.arr + tile.cell * w.size
    if not job.in_place:
        settle(&w, &tile, memory, 0)
        sweep(START, &w, &tile)
    return sweep(GATHER, &w, &tile)


def take(work, out, arr, indices, lanes, int threads):
    """As the plain `take`."""
    cdef Job job
    cdef Tile* whole = &job.plan.whole
    cdef Py_ssize_t cells = 0
    read_job(&job, work, None, arr, indices, None, lanes, None, out)
    job.in_place = (
        whole.columns.length < WIDE or whole.columns.cell != 1 or whole.columns.index == 0
        or whole.lane * whole.columns.length * job.work.size <= L1_BYTES or is_sparse(whole))
    if not job.in_place:  # a tile's columns lie far apart in arr, so bring them together first
        cells = cut(&job.plan, job.work.size, threads)
    elif threads > 1:  # no cell is written, so threads can share a lane
        job.plan.height = ceil_div(job.plan.height, 4 * threads)
        job.plan.parts = evening(&job.plan, threads)
    return run_tasks(
        <Worker>take_tile, &job, task_count(&job.plan), threads, cells * job.work.size)
