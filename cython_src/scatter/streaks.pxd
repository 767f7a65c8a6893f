# Fast path: sorted indices. A total that has just been stored is slow to load again, so it stays
# in a register for as long as the index repeats.
from libc.string cimport memcpy

from reductions cimport MEAN, Reduction, cell_at, index, join, number, total_size
from steps cimport Work, total_at
from tiles cimport Tile


cdef inline bint has_streaks(const index* indices, Py_ssize_t n) noexcept nogil:
    """Guess, from a few samples, whether equal indices come in long stretches."""
    cdef Py_ssize_t sample, p, same = 0
    if n < 1024:
        return False
    for sample in range(8):
        p = n // 8 * sample
        same += indices[p] == indices[p + 1] == indices[p + 8]
    return same >= 5


cdef inline bint join_streaks(
    Reduction how, const Work* w, const Tile* tile, const index* indices, number like
) noexcept nogil:
    cdef const number* values = <const number*>w.values + tile.value
    cdef Py_ssize_t c, first, p = 0, n = tile.columns.length
    cdef double total = 0  # or a float, in its first bytes
    while p < n:
        first, c = p, cell_at(indices[p], tile.lane)
        if c < 0:
            return False
        memcpy(&total, total_at(how, w, tile.cell + c, like), total_size(how, like))
        while p < n and indices[p] == indices[first]:
            join(how, &total, values[p])
            p += 1
        memcpy(total_at(how, w, tile.cell + c, like), &total, total_size(how, like))
        if how == MEAN:
            w.counts[tile.cell + c] += p - first
    return True
