# build: baseline
"""Fill a table with pseudorandom windows. The formula is in a header, which the GPU shares."""
from libc.stdint cimport int64_t

from sizes cimport Span, share
from threads cimport Worker, run_tasks

cdef extern from "pseudorandom_windows.h" nogil:
    void axis_windows(
        int64_t* starts, int64_t* stops, int64_t n, int64_t m, int64_t k, float u, int overlapping)

cdef struct Axis:
    int64_t n, m, k  # inputs, outputs, and the kernel or 0

cdef struct Job:
    int64_t* table
    const double* u
    Py_ssize_t planes, windows, rank, tasks
    bint overlapping
    Axis axes[64]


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
            axis_windows(starts, starts + job.windows, axis.n, axis.m, axis.k, u, job.overlapping)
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
