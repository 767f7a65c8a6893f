# build: baseline
"""Fill a table with pseudorandom windows, by a formula that the GPU shares, and inspect one."""
from libc.stdint cimport int64_t

from sizes cimport Span, share
from threads cimport Worker, run_tasks
from windows cimport Axis, Grid, grid_of

cdef extern from "pseudorandom_windows.h" nogil:
    void axis_windows(
        int64_t* starts, int64_t* stops, int64_t n, int64_t m, int64_t k, float u, int overlapping)

cdef struct Sizes:
    int64_t n, m, k  # inputs, outputs, and the kernel or 0

cdef struct Job:
    int64_t* table
    const double* u
    Py_ssize_t planes, windows, rank, tasks
    bint overlapping
    Sizes axes[64]


cdef bint fill_planes(const Job* job, Py_ssize_t task, void* _memory) noexcept nogil:
    cdef Span planes = share(job.planes, task, job.tasks)
    cdef Py_ssize_t plane, number
    cdef int64_t* starts
    cdef Sizes axis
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
        job.axes[axis] = Sizes(lengths[axis], counts[axis], kernels[axis])
    run_tasks(<Worker>fill_planes, &job, threads, threads, 0)


cdef bint is_tidy(Axis axis, Py_ssize_t planes, Py_ssize_t most) noexcept nogil:
    cdef Py_ssize_t plane, first, i
    cdef int64_t gaps = 0  # negative as soon as any gap is
    for plane in range(planes if axis.step else 1):
        first = plane * axis.step
        for i in range(first + 1, first + axis.outputs):
            gaps |= (axis.starts[i] - axis.starts[i - 1]) | (axis.stops[i] - axis.stops[i - 1])
            if i >= first + most:
                gaps |= axis.starts[i] - axis.stops[i - most]
    return gaps >= 0


def are_tidy(windows):
    """Are the windows in order along each axis, and can no more than 256 share an element?"""
    cdef Grid grid = grid_of(windows)
    cdef Py_ssize_t most = 6 if grid.depth.starts else 16 if grid.height.starts else 256
    return (is_tidy(grid.depth, grid.planes, most) and is_tidy(grid.height, grid.planes, most)
            and is_tidy(grid.width, grid.planes, most))
