"""Pooling a vector at a time: the way in to the fast paths that are written with vectors.

A plane must have fewer than 2^31 pixels, since a lane counts them.
"""
from libc.stdint cimport int8_t, int64_t

from avg_backward_by_gathering cimport Division, divide, turn_round, turned_size
from floats cimport real
from lanes cimport element
from many_channels cimport pool_many_channels
from reductions cimport MAX, MAX_AND_PLACE, MEAN, SUM, Job, Reduction, job_of, lanes_for
from sizes cimport aligned
from small_windows cimport Strip, pool_small_windows
from subnormals cimport Mode, keep_subnormals, restore
from threads cimport Worker, run_tasks
from wide_windows cimport has_wide_windows, pool_wide_windows
from windows cimport Grid, grid_of

from opslab.backends.cpu.memory import working_memory


cdef inline bint pool(
    const Job* shared, Py_ssize_t task, element* memory, Reduction reduction
) noexcept nogil:
    cdef Job job = shared[0]  # the compiler can tell that no store changes a copy
    cdef const element* x = <const element*>job.x
    cdef Py_ssize_t lanes = lanes_for(reduction, x)
    cdef Mode callers = keep_subnormals()
    if job.grid.channels >= lanes:
        pool_many_channels(x, &job, task, reduction)
    elif reduction != SUM and has_wide_windows(&job.grid, lanes):
        pool_wide_windows(x, &job, task, reduction)
    else:
        pool_small_windows(x, &job, task, <Strip*>memory, reduction)
    restore(callers)
    return True


cdef bint max_task(const Job* job, Py_ssize_t task, element* memory) noexcept nogil:
    return pool(job, task, memory, MAX)


cdef bint max_and_place_task(const Job* job, Py_ssize_t task, element* memory) noexcept nogil:
    return pool(job, task, memory, MAX_AND_PLACE)


cdef bint mean_task(const Job* job, Py_ssize_t task, element* memory) noexcept nogil:
    return pool(job, task, memory, MEAN)


cdef bint sum_task(const Job* job, Py_ssize_t task, real* memory) noexcept nogil:
    return pool(job, task, memory, SUM)


cdef bint divide_task(const Division* job, Py_ssize_t task, real* like) noexcept nogil:
    divide(job[0], task, like)
    return True


def max_pool(element[::1] out, mask, const element[::1] x, windows, int threads):
    """The mask is int32, int64 or None."""
    cdef Job job = job_of(grid_of(windows), &out[0], &x[0], x.shape[0], threads)
    cdef Worker task = <Worker>max_task[element]
    cdef int8_t[::1] mask_bytes
    if mask is not None:
        mask_bytes, task = mask.view("i1"), <Worker>max_and_place_task[element]
        job.mask, job.mask_size = <char*>&mask_bytes[0], mask.itemsize
    run_tasks(task, &job, threads, threads, sizeof(Strip))


def avg_pool(const element[::1] x, int8_t[::1] out, windows, int threads):
    """Average into the bytes of the result, which is of doubles unless x is of floats."""
    cdef Job job = job_of(grid_of(windows), &out[0], &x[0], x.shape[0], threads)
    run_tasks(<Worker>mean_task[element], &job, threads, threads, sizeof(Strip))


def avg_pool_backward(real[::1] out, const real[::1] grad, windows, int threads):
    """The windows must be in order."""
    cdef Grid grid = grid_of(windows)
    cdef Py_ssize_t padded = aligned(grad.shape[0]) + 64  # so that few loads near the end
    cdef unsigned char[::1] memory = working_memory(padded * sizeof(real) + 8 * turned_size(grid))
    cdef real* shares = <real*>&memory[0]
    cdef Division division = Division(grid, shares, &grad[0], threads)
    run_tasks(<Worker>divide_task[real], &division, threads, threads, 0)
    cdef Grid turned = turn_round(grid, <int64_t*>(shares + padded))
    cdef Job job = job_of(turned, &out[0], shares, padded, threads)
    run_tasks(<Worker>sum_task[real], &job, threads, threads, sizeof(Strip))
