# build: baseline
"""Fast path: more cells than the cache holds, and the whole rows that whole_rows.pyx leaves.

The cells are cut into bands that fit the cache, and the positions are sorted by band. Each band is
then a tile of one lane, for any sweep. A whole row counts as one cell, and as one position.
"""
from libc.stdint cimport int32_t, int64_t

from reductions cimport cell_at, index, rarely
from sizes cimport Span, ceil_div, prefetch, share
from sweeps cimport Job, cell_bytes, do_tile, memory_for, read_job
from threads cimport Worker, run_tasks
from tiles cimport Axis, Tile, address, evening, keep_part_of_positions, task_count, tile_for

import numpy as np

from opslab._dtypes import INT32
from opslab.backends.cpu.arrays import int32_copy
from opslab.backends.cpu.memory import empty

cdef enum:
    SPARE = 256  # entries: the loops look ahead, and no two sorters may write to one cache line
    MOST_SORTERS = 16  # each has a count for every band
    BAND_BYTES = 65536  # of working memory

cdef struct Sort:
    Job job
    Py_ssize_t size, width, bands, sorters, threads
    int shift  # a band has 2^shift cells
    bint carries  # are the values themselves sorted, and not their places?
    int64_t* starts  # of each band's members
    int32_t* counts  # for each sorter and band
    int32_t* cells  # of the members, within their bands
    int32_t* places  # of their values; NULL if the indices are taken to be sorted already


cdef inline bint sort_tile(Sort s, Tile t, int32_t* counts, bint dealing) noexcept nogil:
    """Count each band's members. Once the counts are added up, deal each member to its slot."""
    cdef const int32_t* indices = <const int32_t*>t.indices + t.index
    cdef Py_ssize_t i, j, k, c, at, slot
    cdef Axis a = t.rows, b = t.along, inner = t.columns
    if inner.length == 1:  # the innermost loop should be a long one
        a, b, inner = inner, a, b
    for i in range(a.length):
        for j in range(b.length):
            for k in range(inner.length):
                c = cell_at(indices[i * a.index + j * b.index + k * inner.index], t.lane)
                if rarely(c < 0):
                    return False
                c = t.cell + i * a.cell + j * b.cell + k * inner.cell + c * t.pitch
                slot = counts[c >> s.shift]
                counts[c >> s.shift] = slot + 1
                if dealing:
                    s.cells[slot] = c & ((1 << s.shift) - 1)
                    at = t.value + i * a.value + j * b.value + k * inner.value
                    s.places[slot] = (<int32_t*>s.job.work.values)[at] if s.carries else at
                    prefetch(s.cells + slot + 32)  # the hardware follows only a few streams
                    prefetch(s.places + slot + 32)
    return True


cdef inline bint sort_share(const Sort* s, Py_ssize_t sorter, bint dealing) noexcept nogil:
    cdef Span tasks = share(task_count(&s.job.plan), sorter, s.sorters)
    cdef Py_ssize_t task
    cdef Tile t
    for task in range(tasks.start, tasks.stop):
        t = tile_for(&s.job.plan, task)
        keep_part_of_positions(&t, s.job.plan.parts)
        if not sort_tile(s[0], t, s.counts + sorter * (s.bands + SPARE), dealing):
            return False
    return True


cdef bint count(const Sort* s, Py_ssize_t sorter, char* _) noexcept nogil:
    return sort_share(s, sorter, False)


cdef bint deal(const Sort* s, Py_ssize_t sorter, char* _) noexcept nogil:
    return sort_share(s, sorter, True)


cdef bint sort_positions(Sort* s) except -1:
    """A counting sort, which keeps each cell's members in order. Are the indices in range?"""
    if not run_tasks(<Worker>count, s, s.sorters, s.threads, 0):
        return False
    cdef Py_ssize_t band, sorter, at, slot = 0
    for band in range(s.bands):
        s.starts[band] = slot
        for sorter in range(s.sorters):  # a count becomes the slot of the first that it counted
            at = sorter * (s.bands + SPARE) + band
            s.counts[at], slot = slot, slot + s.counts[at]
    return run_tasks(<Worker>deal, s, s.sorters, s.threads, 0)


cdef inline bint lie_in_band(const Sort* s, const index* indices, Py_ssize_t b) noexcept nogil:
    """Find the cells of a band's stretch of positions, and tell whether all are its own."""
    cdef int32_t* cells = s.cells
    cdef index seen = 0, first = b << s.shift
    cdef Py_ssize_t p
    for p in range(s.starts[b], s.starts[b + 1]):
        cells[p] = indices[p] - first
        seen |= indices[p] - first
    return seen >> s.shift == 0


cdef bint put_bands(const Sort* s, Py_ssize_t thread, char* memory) noexcept nogil:
    cdef Tile t, whole = s.job.plan.whole
    cdef Py_ssize_t b, first, start, step = 1 if s.carries else whole.along.value
    for b in range(s.bands):
        first, start = b << s.shift, s.starts[b]
        if (first + start) * s.threads // (s.size + s.starts[s.bands]) != thread:
            continue  # the threads share cells and members together
        t = Tile(Axis(1, 0, 0, 0), Axis(s.starts[b + 1] - start, 0, 1, step),
                 Axis(s.width, 1, 0, 1), first * s.width, start, start * step, s.width, s.width,
                 min(1 << s.shift, s.size - first), 0, s.cells, False, NULL)
        if s.places and not s.carries:
            t.places = s.places + start
        if not s.places and not (lie_in_band(s, <int64_t*>whole.indices, b) if whole.wide_indices
                                 else lie_in_band(s, <int32_t*>whole.indices, b)):
            return False
        if (t.along.length or s.job.work.out != s.job.work.arr) and not do_tile(&s.job, t, memory):
            return False
    return True


cdef bint run_bands(Sort* s) except -1:
    cdef size_t memory = memory_for(&s.job.work, s.width << s.shift)
    return run_tasks(<Worker>put_bands, s, s.threads, s.threads, memory)


cdef void cut(Sort* s, Py_ssize_t most_bands) noexcept:
    """Make bands that fit the cache, unless that takes too many, and several for each thread."""
    cdef Py_ssize_t cells = BAND_BYTES // (s.width * cell_bytes(&s.job.work))
    cells = min(max(cells, s.size // most_bands), s.size // s.threads // 4)
    s.shift = max((<object>cells).bit_length() - 1, 0)
    s.bands = ceil_div(s.size, 1 << s.shift)


def put(
    Py_ssize_t width, rows, work, out, arr, indices, values, _lanes, int threads, grad=None,
    results=None,
):
    """As `put` of neighbouring_lanes.pyx. `rows` is the lanes, with `width` cells as one."""
    cdef Sort s
    cdef Py_ssize_t members = rows.positions
    read_job(&s.job, work, out, arr, indices, values, rows, grad, results)
    lists = empty((2, members + SPARE), INT32)
    s.size, s.width, s.carries = out.size // width, width, False
    s.threads = min(threads, s.size)
    s.cells, s.places = <int32_t*>address(lists), NULL
    if members == rows.along.length and out is not arr and out is not grad:
        # Try one lane as if it were sorted. If it is not, only `out` has been written to.
        cut(&s, s.size)
        firsts = np.arange(1 << s.shift, s.size, 1 << s.shift, indices.dtype)
        starts = np.sort(np.concatenate([[0, members], indices.ravel().searchsorted(firsts)]))
        s.starts = <int64_t*>address(starts)
        if run_bands(&s):
            return True

    # Narrow rows share their cache lines, which each band must fetch again: so, few bands.
    s.carries = width == 1 and s.job.work.size == sizeof(int32_t) and grad is None
    cut(&s, s.size if width >= 16 else 32 if s.carries else 8)
    s.sorters, s.places = min(s.threads, MOST_SORTERS), s.cells + members + SPARE
    s.job.plan.height = ceil_div(s.job.plan.height, s.sorters)
    s.job.plan.parts = evening(&s.job.plan, s.sorters)
    starts, counts = np.full(s.bands + 1, members), np.zeros((s.sorters, s.bands + SPARE), INT32)
    s.starts, s.counts = <int64_t*>address(starts), <int32_t*>address(counts)
    indices = int32_copy(indices)  # they are read twice, and another thread might change them
    s.job.plan.whole.indices = address(indices)
    if not sort_positions(&s):
        return False
    if s.carries:
        s.job.work.values = s.places
    return run_bands(&s)
