# build: baseline
"""Fast path: whole rows through one index each, as in a graph network or an embedding.

The cells are cut into bands that fit the cache, and the positions are sorted by band. So a band
meets all its members at once and is written once, and a thread reads only its own bands' values.
"""
from libc.stdint cimport int32_t
from libc.string cimport memset

from sizes cimport aligned, ceil_div
from sweeps cimport SPARE, Job, cell_bytes, do_tile, memory_for, read_job
from threads cimport Worker, run_tasks
from tiles cimport Tile, evening, index_at, keep_band, task_count, tile_for

cdef enum:
    WIDTH = 1024  # columns at a time
    MOST_PARTS = 16  # each sorts for itself
    BAND_BYTES = 16384

cdef struct Banded:
    Job job
    int shift  # a band has 2^shift cells of each lane
    Py_ssize_t bands


cdef bint sort_positions(
    const Banded* banded, Tile tile, int32_t* starts, int32_t* order
) noexcept nogil:
    """A counting sort: band b gets `order[starts[b]:starts[b + 1]]`. Are the indices in range?"""
    cdef Py_ssize_t p, b
    cdef int shift = banded.shift
    memset(starts, 0, (banded.bands + 1) * sizeof(int32_t))
    for p in range(tile.along.length):
        b = index_at(&tile, tile.index + p * tile.along.index) >> shift
        if b < 0:
            return False
        starts[b] += 1
    for b in range(banded.bands):
        starts[b + 1] += starts[b]
    for p in range(tile.along.length - 1, -1, -1):
        b = index_at(&tile, tile.index + p * tile.along.index) >> shift
        if b < 0 or not starts[b]:  # only if another thread has changed the indices meanwhile
            return False
        starts[b] -= 1
        order[starts[b]] = p
    return True


cdef bint put_part(const Banded* banded, Py_ssize_t task, int32_t* starts) noexcept nogil:
    cdef const Job* job = &banded.job
    cdef Tile band, tile = tile_for(&job.plan, task)
    cdef int32_t* order = starts + banded.bands + 1
    cdef char* memory = <char*>aligned(<size_t>(order + tile.along.length))
    cdef Py_ssize_t b, before, rows = (banded.bands << banded.shift) + tile.along.length
    if not sort_positions(banded, tile, starts, order):
        return False
    for b in range(banded.bands):
        before = (b << banded.shift) + starts[b]  # the parts share cells and members together
        if before * job.plan.parts // rows != tile.part:
            continue
        band = tile
        keep_band(&band, b << banded.shift, 1 << banded.shift)
        band.members, band.along.length = order + starts[b], starts[b + 1] - starts[b]
        if (band.along.length or job.work.out != job.work.arr) and not do_tile(job, band, memory):
            return False
    return True


def put(work, out, arr, indices, values, lanes, int threads, grad=None, results=None):
    """As `put` of tiled.pyx."""
    cdef Banded banded
    cdef Job* job = &banded.job
    read_job(job, work, out, arr, indices, values, lanes, grad, results)
    cdef Tile whole = job.plan.whole
    job.plan.height = 1
    job.plan.width = ceil_div(whole.columns.length, ceil_div(whole.columns.length, WIDTH))
    job.plan.parts = min(evening(&job.plan, threads), MOST_PARTS)
    cdef Py_ssize_t most = min(
        BAND_BYTES // (job.plan.width * cell_bytes(&job.work)), whole.lane // job.plan.parts // 4)
    banded.shift = max((<object>most).bit_length() - 1, 0)
    banded.bands = ceil_div(whole.lane, 1 << banded.shift)
    cdef size_t sorting = aligned((banded.bands + 1 + whole.along.length) * sizeof(int32_t))
    cdef size_t working = memory_for(&job.work, ((1 << banded.shift) + SPARE) * job.plan.width)
    return run_tasks(<Worker>put_part, &banded, task_count(&job.plan), threads, sorting + working)
