# build: baseline
"""The pseudorandom windows of fractional pooling, in float32 as Paddle computes them."""
from libc.stdint cimport int64_t

from sizes cimport Span, share
from threads cimport Worker, run_tasks

cdef struct Axis:
    int64_t n, m, k  # inputs, outputs, and the kernel or 0

cdef struct Job:
    int64_t* table
    const double* u
    Py_ssize_t planes, windows, rank, tasks
    bint overlapping
    Axis axes[64]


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


cdef bint fill_planes(const Job* job, Py_ssize_t task, void* _memory) noexcept nogil:
    cdef Span planes = share(job.planes, task, job.tasks)
    cdef Py_ssize_t plane, number
    cdef int64_t* starts
    cdef Axis axis
    cdef float u
    for plane in range(planes.start, planes.stop):
        starts = job.table + 2 * plane * job.windows
        for number in range(job.rank):
            axis, u = job.axes[number], <float>job.u[plane * job.rank + number]
            if axis.k:
                kernel_windows(starts, starts + job.windows, axis.n, axis.m, axis.k, u)
            else:
                disjoint_windows(starts, starts + job.windows, axis.n, axis.m, u, job.overlapping)
            starts += axis.m
    return True


def pseudorandom_windows(
    int64_t[:, :, ::1] table, const double[::1] u, lengths, counts, kernels, bint overlapping,
    int threads,
):
    """Fill the table, given one u for each plane and axis. A kernel of 0 means none."""
    if table.shape[0] == 0:
        return
    cdef Job job
    job.table, job.u = &table[0, 0, 0], &u[0]
    job.planes, job.windows = table.shape[0], table.shape[2]
    job.rank, job.tasks, job.overlapping = len(lengths), threads, overlapping
    cdef Py_ssize_t axis
    for axis in range(job.rank):
        job.axes[axis] = Axis(lengths[axis], counts[axis], kernels[axis])
    run_tasks(<Worker>fill_planes, &job, threads, threads, 0)
