# Fast path: more cells than the cache holds. A few hundred positions are listed with their cells,
# which are all prefetched before the first is visited. Threads can share a lane: each keeps the
# members of its own band. A list suits any strides, so it also serves the rarer layouts.
from libc.stdint cimport int32_t

from runs cimport RUN, Runs, next_run
from sizes cimport prefetch
from steps cimport COUNT, DEAL, GATHER, Members, Step, Work, visit_all
from tiles cimport AHEAD, Tile, index_at


cdef inline bint jumps_about(const Tile* tile) noexcept nogil:
    """Guess, from a few samples, whether neighbouring positions name cells far apart."""
    cdef Py_ssize_t k, at, one, other, jumps = 0
    for k in range(8 if tile.along.length > 8 else 0):
        at = tile.index + tile.along.length // 9 * k * tile.along.index
        one = index_at(tile.indices, tile.wide_indices, at, tile.lane)
        other = index_at(tile.indices, tile.wide_indices, at + tile.along.index, tile.lane)
        jumps += max(one - other, other - one) > 64
    return jumps > 4


cdef inline void prefetch_cells(
    Step step, const Work* w, const int32_t* cells, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        if w.total_size and step != GATHER and step != COUNT:
            prefetch(<char*>w.totals + cells[k] * w.total_size)
        if w.counts and step != GATHER and step != DEAL:
            prefetch(w.counts + cells[k])
        if step == GATHER or step == DEAL:
            prefetch(<char*>w.shares + cells[k] * w.size)


cdef inline bint list_and_visit(Step step, const Work* w, Runs runs, size_t band) noexcept nogil:
    """`band` is the number of the thread's cells. Return False on meeting a bad index."""
    cdef int32_t[2 * RUN + AHEAD] cells, places
    cdef Members members = Members(&cells[0], &places[0], 0, runs.width)
    cdef Py_ssize_t k, c, at, kept = 0, n = min(runs.count, runs.run.length)
    while n > 0:
        for k in range(n):
            at = runs.index + k * runs.run.index
            c = index_at(runs.indices, runs.wide_indices, at, runs.lane)
            if c < 0:
                return False
            c = runs.cell + runs.starts[k] + c * runs.pitch
            cells[kept], places[kept] = c, runs.value + k * runs.run.value
            kept += <size_t>c < band  # a branch would be mispredicted
        n = next_run(&runs)
        if kept >= RUN // 2 or n <= 0:
            if w.far:
                prefetch_cells(step, w, cells, kept)
            members.count, kept = kept, 0
            visit_all(step, w.how, w, &members, NULL)
    return True
