# Fast path: sorted indices. A total that has just been stored is slow to load again, so it stays
# in a register for as long as the index repeats.
from libc.string cimport memcpy

from reductions cimport MEAN, Reduction, cell_at, index, join, number, total_size
from runs cimport Runs
from steps cimport Work, total_at


cdef inline bint has_streaks(const index* indices, Py_ssize_t n) noexcept nogil:
    """Guess, from two samples, whether a run within one lane repeats its indices for long."""
    return n > 64 and indices[0] == indices[8] == indices[16] and indices[48] == indices[56]


cdef inline bint join_streaks(
    Reduction how, const Work* w, const Runs* runs, const index* indices, Py_ssize_t n, number like
) noexcept nogil:
    cdef Py_ssize_t c, first, k = 0
    cdef double total = 0  # or a float, in its first bytes
    while k < n:
        first, c = k, cell_at(indices[k], runs.lane)
        if c < 0:
            return False
        c += runs.cell
        memcpy(&total, total_at(how, w, c, like), total_size(how, like))
        while k < n and indices[k] == indices[first]:
            join(how, &total, (<const number*>w.values)[runs.value + k])
            k += 1
        memcpy(total_at(how, w, c, like), &total, total_size(how, like))
        if how == MEAN:
            w.counts[c] += k - first
    return True
