# Fast path: sorted indices. A total that has just been stored is slow to load again, so it stays
# in a register for as long as the index repeats.
from libc.string cimport memcpy

from gradients cimport holds
from reductions cimport (
    MEAN, Reduction, cell_at, index, is_extreme, join, number, rarely, total_size,
)
from steps cimport Work, total_at
from tiles cimport Tile


cdef inline bint has_streaks(const Tile* t, const index* indices) noexcept nogil:
    """Guess, from two samples, whether a lane repeats its indices for long."""
    cdef const index* middle = indices + t.along.length // 2
    return t.along.length > 64 and indices[0] == indices[4] == indices[8] and (
        middle[0] == middle[8] or middle[8] == middle[16])


cdef inline bint join_streaks(
    Reduction how, const Work* w, const Tile* t, const index* indices, number narrow
) noexcept nogil:
    cdef Py_ssize_t c, first, p = 0
    cdef number member
    cdef double wide
    cdef size_t size = total_size(how, narrow)
    cdef void* total = <void*>&narrow if size == sizeof(number) else <void*>&wide
    while p < t.along.length:
        first, c = p, cell_at(indices[p], t.lane)
        if c < 0:
            return False
        memcpy(total, total_at(how, w, c, narrow), size)
        while p < t.along.length and indices[p] == indices[first]:
            member = (<const number*>w.values)[t.value + p]
            if not is_extreme(how) or rarely(not holds(how, narrow, member)):
                join(how, total, member)
            p += 1
        memcpy(total_at(how, w, c, narrow), total, size)
        if how == MEAN:
            w.counts[c] += p - first
    return True
