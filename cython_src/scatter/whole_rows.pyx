# build: baseline
"""Fast path: whole rows through one index each, as in a graph network or an embedding.

The cells are cut into bands that fit the cache, and the positions are sorted by band. So a band
meets all its members at once and is written once, and a thread reads only its own bands' values.
"""
from libc.stdint cimport int32_t
from libc.string cimport memset

from sizes cimport ceil_div
from sweeps cimport Job, cell_bytes, do_tile, memory_for, read_job
from threads cimport Worker, run_tasks
from tiles cimport AHEAD, Tile, evening, index_at, keep_band, task_count, tile_for

cdef enum:
    WIDTH = 1024  # columns at a time
    MOST_PARTS = 16  # each sorts for itself
    BAND_BYTES = 32768  # of working memory

cdef struct Banded:
    Job job
    int shift  # a band has 2^shift cells of each lane
    Py_ssize_t bands
    size_t working  # bytes, for a band's totals


cdef bint sort_positions(
    Tile tile, int shift, Py_ssize_t bands, int32_t* named, int32_t* starts, int32_t* cells,
    int32_t* places,
) noexcept nogil:
    """List band b's members from `starts[b]` on, in their order. Are the indices in range?"""
    cdef Py_ssize_t p, c, b, k, at
    memset(starts, 0, (bands + 1) * sizeof(int32_t))
    for p in range(tile.along.length):  # count
        at = tile.index + p * tile.along.index
        named[p] = c = index_at(tile.indices, tile.wide_indices, at, tile.lane)
        if c < 0:
            return False
        starts[c >> shift] += 1
    for b in range(bands):  # add up
        starts[b + 1] += starts[b]
    for p in range(tile.along.length - 1, -1, -1):  # deal out
        c = named[p]
        starts[c >> shift] = k = starts[c >> shift] - 1
        cells[k] = (c & ((1 << shift) - 1)) * tile.own_pitch  # where its row lies in the band
        places[k] = tile.value + p * tile.along.value  # and among the values
    return True


cdef bint put_part(const Banded* banded, Py_ssize_t task, char* memory) noexcept nogil:
    cdef const Job* job = &banded.job
    cdef Tile band, tile = tile_for(&job.plan, task)
    cdef Py_ssize_t b, before, n = tile.along.length, rows = (banded.bands << banded.shift) + n
    cdef int32_t* cells = <int32_t*>(memory + banded.working)
    cdef int32_t* places = cells + n
    cdef int32_t* named = places + n
    cdef int32_t* starts = named + n
    tile.own_pitch = tile.pitch if job.in_place else tile.columns.length
    if not sort_positions(tile, banded.shift, banded.bands, named, starts, cells, places):
        return False
    for b in range(banded.bands):
        before = (b << banded.shift) + starts[b]  # the parts share cells and members together
        if before * job.plan.parts // rows != tile.part:
            continue
        band = tile
        keep_band(&band, b << banded.shift, 1 << banded.shift)
        band.known_cells, band.known_places = cells + starts[b], places + starts[b]
        band.along.length = starts[b + 1] - starts[b]
        if band.along.length or job.work.out != job.work.arr:
            do_tile(job, band, memory)
    return True


def put(work, out, arr, indices, values, lanes, int threads, grad=None, results=None):
    """As `put` of neighbouring_lanes.pyx."""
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
    banded.working = memory_for(&job.work, job.plan.width << banded.shift)
    cdef size_t sorting = (3 * whole.along.length + banded.bands + AHEAD) * sizeof(int32_t)
    return run_tasks(
        <Worker>put_part, &banded, task_count(&job.plan), threads, banded.working + sorting)
