# build: baseline
"""Fast path: a few lanes with far more positions than cells, as in a histogram.

A lane is one thread's work, so the other threads would stand by. Instead the positions are cut
into pieces. Each piece is reduced into totals of its own, and those are merged in order.
"""
from libc.stdint cimport int32_t

from steps cimport FINISH, JOIN, Work
from sweeps cimport Job, is_counted, memory_for, read_job, reduce_tile, settle, sweep
from threads cimport Worker, run_tasks
from tiles cimport Axis, Tile, address, cell_count, keep_part_of_positions, tile_for

from opslab.backends.cpu.memory import working_memory


cdef Work work_of(const Job* job, Tile* tile, Py_ssize_t piece) noexcept nogil:
    cdef Work w = job.work
    cdef Py_ssize_t cells = cell_count(tile)
    settle(&w, tile, <char*>w.totals + piece * memory_for(&w, cells), cells)
    return w


cdef bint put_piece(const Job* job, Py_ssize_t piece, char* _) noexcept nogil:
    cdef Tile tile = tile_for(&job.plan, piece)
    cdef Work w = work_of(job, &tile, piece)
    keep_part_of_positions(&tile, job.plan.parts)
    return reduce_tile(&w, &tile, w.include_self and piece == 0)


cdef void merge(const Job* job, Work merging) noexcept nogil:
    """Merging is a scatter too: each piece's totals are a whole row, and its index is 0."""
    cdef Tile tile = job.plan.whole
    cdef Work other, first = work_of(job, &tile, 0)
    cdef Py_ssize_t piece, c, cells = cell_count(&tile)
    cdef int32_t zero = 0
    cdef Tile row = Tile(Axis(1, 0, 0, 0), Axis(1, 0, 0, 0), Axis(cells, 1, 0, 1), 0, 0, 0, cells,
                         cells, 1, 0, &zero, False, NULL)
    for piece in range(1, job.plan.parts):
        other = work_of(job, &tile, piece)
        merging.totals, merging.values = first.totals, other.totals
        sweep(JOIN, &merging, &row)
        if is_counted(&first):
            for c in range(cells):
                first.counts[c] += other.counts[c]
    sweep(FINISH, &first, &tile)


def put(int pieces, bytes merging, work, out, arr, indices, values, lanes, int threads):
    """As the plain `put`. `merging` is the work that reduces one total into another."""
    cdef Job job
    read_job(&job, work, out, arr, indices, values, lanes, None, None)
    memory = working_memory(pieces * memory_for(&job.work, cell_count(&job.plan.whole)))
    job.plan.parts, job.work.totals = pieces, address(memory)
    if not run_tasks(<Worker>put_piece, &job, pieces, threads, 0):
        return False
    cdef Work merger = (<Work*><char*>merging)[0]
    with nogil:
        merge(&job, merger)
    return True
