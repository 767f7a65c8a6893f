# Fast path: the gradient of average pooling is itself a pooling, if the windows are in order.
#
# Each element's gradient is the sum of the shares of the windows that cover it, and those windows
# are neighbours. So divide, turn the table round, and pool the shares by summing.
from libc.stdint cimport int32_t, int64_t

from floats cimport real
from rows cimport Part, Row, next_row, part_of, row_before
from subnormals cimport Mode, keep_subnormals, restore
from windows cimport Axis, Grid, window

cdef struct Division:
    Grid grid
    void* shares
    const void* grad
    Py_ssize_t tasks


cdef inline Axis turn_axis(Axis axis, Py_ssize_t planes, int64_t** table) noexcept nogil:
    """Give each input the range of windows that have started, and not yet stopped."""
    if not axis.starts:
        return axis
    cdef Py_ssize_t plane, i, started, stopped, n = axis.inputs
    cdef Axis turned = Axis(axis.outputs, n, table[0], table[0] + n, 2 * n if axis.step else 0)
    for plane in range(planes if axis.step else 1):
        started = stopped = 0
        for i in range(n):
            while started < axis.outputs and window(axis, plane, started).start <= i:
                started += 1
            while stopped < started and window(axis, plane, stopped).stop <= i:
                stopped += 1
            table[0][i], table[0][n + i] = stopped, started
        table[0] += 2 * n
    return turned


cdef inline Py_ssize_t turned_size(Grid grid) noexcept nogil:
    cdef Py_ssize_t planes = grid.planes if grid.width.step else 1
    return 2 * planes * (grid.depth.inputs + grid.height.inputs + grid.width.inputs)


cdef inline Grid turn_round(Grid grid, int64_t* table) noexcept nogil:
    """Return the grid from the outputs to the inputs. Its table must have `turned_size`."""
    grid.depth = turn_axis(grid.depth, grid.planes, &table)
    grid.height = turn_axis(grid.height, grid.planes, &table)
    grid.width = turn_axis(grid.width, grid.planes, &table)
    return grid


cdef inline void divide_row(
    real* restrict shares, const real* grad, const Grid* grid, Row row, Part part,
    Py_ssize_t channels,
) noexcept nogil:
    cdef const int64_t* starts = grid.width.starts + row.plane * grid.width.step
    cdef const int64_t* stops = grid.width.stops + row.plane * grid.width.step
    cdef int32_t lines = row.depth * row.height  # vectors convert no wider integers
    cdef Py_ssize_t k, c
    cdef real size
    for k in range(part.windows.start, part.windows.stop):
        size = lines * <int32_t>(stops[k] - starts[k])
        for c in range(channels):
            shares[k * channels + c] = grad[k * channels + c] / size


cdef inline void divide(Division job, Py_ssize_t task, real* _like) noexcept nogil:
    """Divide each window's gradient by its size."""
    cdef Part part = part_of(&job.grid, task, job.tasks)
    cdef Row row = row_before(&job.grid, part.rows.start)
    cdef Py_ssize_t at, channels = job.grid.channels
    cdef Mode callers = keep_subnormals()
    while next_row(&job.grid, &row, part.rows.stop):
        at = row.number * job.grid.width.outputs * channels
        if channels == 1:  # a constant, so that the loop over windows is the one vectorised
            divide_row(<real*>job.shares + at, <real*>job.grad + at, &job.grid, row, part, 1)
        else:
            divide_row(<real*>job.shares + at, <real*>job.grad + at, &job.grid, row, part, channels)
    restore(callers)
