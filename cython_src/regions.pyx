"""The pseudorandom windows of fractional pooling, in float32 as Paddle computes them."""
from cython.parallel cimport prange
from libc.stdint cimport int64_t


cdef inline void legal_edges(
    int64_t* edges, int64_t steps, int64_t length, float alpha, float shift
) noexcept nogil:
    """Write the first `steps` edges of a sequence that goes from 0 to `length` in so many steps.

    Each follows the formula if it can. It is clamped so that the step to it, and each step that
    remains, can be the floor or the ceiling of length / steps.
    """
    cdef int64_t short_step = length // steps, long_step = (length + steps - 1) // steps
    cdef int64_t i, least, most, edge = 0, origin = <int64_t>(shift * alpha)
    edges[0] = 0
    for i in range(1, steps):
        least = max(edge + short_step, length - (steps - i) * long_step)
        most = min(edge + long_step, length - (steps - i) * short_step)
        edge = <int64_t>((<float>i + shift) * alpha) - origin
        edge = min(max(edge, least), most)
        edges[i] = edge


cdef inline void disjoint_windows(
    int64_t* starts, int64_t* stops, int64_t n, int64_t m, float u, bint overlapping
) noexcept nogil:
    cdef int64_t i, q = n // m
    cdef float alpha = <float>n / <float>m
    cdef float first_limit = <float>(q + 2) / alpha - <float>1
    cdef float last_limit = <float>(n + 1 - q) / alpha - <float>(m - 1)
    legal_edges(starts, m, n, alpha, u * min(first_limit, last_limit))
    for i in range(m - 1):
        stops[i] = starts[i + 1] + overlapping
    stops[m - 1] = n


cdef inline void kernel_windows(
    int64_t* starts, int64_t* stops, int64_t n, int64_t m, int64_t k, float u
) noexcept nogil:
    cdef int64_t i
    starts[0] = 0
    if m > 1:
        legal_edges(starts, m - 1, n - k, <float>(n - k) / <float>(m - 1), u)
        starts[m - 1] = n - k
    for i in range(m):
        stops[i] = starts[i] + k


def pseudorandom_windows(
    int64_t[:, :, ::1] table, const double[::1] u, lengths, counts, kernels, bint overlapping,
    int threads,
):
    """Fill the table, given one u for each plane and axis. A kernel of 0 means none."""
    cdef Py_ssize_t plane, axis, at, rank = len(lengths)
    cdef int64_t n[64]
    cdef int64_t m[64]
    cdef int64_t k[64]
    cdef float one_u
    for axis in range(rank):
        n[axis], m[axis], k[axis] = lengths[axis], counts[axis], kernels[axis]
    for plane in prange(table.shape[0], nogil=True, num_threads=threads):
        at = 0
        for axis in range(rank):
            one_u = <float>u[plane * rank + axis]
            if k[axis]:
                kernel_windows(&table[plane, 0, at], &table[plane, 1, at],
                               n[axis], m[axis], k[axis], one_u)
            else:
                disjoint_windows(&table[plane, 0, at], &table[plane, 1, at],
                                 n[axis], m[axis], one_u, overlapping)
            at = at + m[axis]
