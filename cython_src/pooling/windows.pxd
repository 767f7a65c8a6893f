# How the pooling kernels read a table of windows.
#
# Data has shape (planes, DEPTH, HEIGHT, WIDTH, channels). In 2-D, one of the three roles is absent.
from libc.stdint cimport int32_t, int64_t

from sizes cimport Span, share

ctypedef fused place:  # a pixel's offset in its plane
    int32_t
    int64_t

cdef enum:
    DEPTH, HEIGHT, WIDTH

cdef struct Grid:
    const int64_t* table
    Py_ssize_t table_stride  # 0 if all planes share their windows
    Py_ssize_t stops  # from a window's start to its stop in the table
    Py_ssize_t first[3]  # where each axis's starts begin; -1 for an absent role, of length 1
    Py_ssize_t inputs[3]
    Py_ssize_t outputs[3]
    Py_ssize_t planes, channels
    Py_ssize_t widest, tallest  # of the windows, once they have been measured
    Py_ssize_t line_in, line_out, plane_in, plane_out  # in elements; a line runs along WIDTH

cdef struct Lines:  # of the input, under a row of windows
    Py_ssize_t start, pixel  # the first element in the array, and its pixel in the plane
    Py_ssize_t depth, height


cdef inline Grid grid_of(windows, int absent) except *:
    """Read a `Windows`. If it has two axes, they take the roles other than `absent`; one is WIDTH."""
    cdef const int64_t[:, :, ::1] table
    cdef tuple inputs, outputs
    cdef Grid grid
    table, grid.planes, inputs, outputs, grid.channels = <tuple>windows
    grid.table, grid.stops = &table[0, 0, 0], table.shape[2]
    grid.table_stride = 2 * grid.stops if table.shape[0] > 1 else 0
    cdef Py_ssize_t role, axis = 0, first = 0
    grid.plane_in = grid.plane_out = grid.channels
    for role in range(3):
        if role == absent and len(inputs) == 2 or role != WIDTH and len(inputs) == 1:
            grid.first[role], grid.inputs[role], grid.outputs[role] = -1, 1, 1
            continue
        grid.first[role], grid.inputs[role], grid.outputs[role] = first, inputs[axis], outputs[axis]
        axis, first = axis + 1, first + grid.outputs[role]
        grid.plane_in *= grid.inputs[role]
        grid.plane_out *= grid.outputs[role]
    grid.line_in = grid.inputs[WIDTH] * grid.channels
    grid.line_out = grid.outputs[WIDTH] * grid.channels
    return grid


cdef inline const int64_t* starts_of(const Grid* grid, Py_ssize_t plane, int role) noexcept nogil:
    """Find the starts of an axis's windows. Their stops follow, `grid.stops` further on."""
    return grid.table + plane * grid.table_stride + grid.first[role]


cdef inline Span window(const Grid* grid, Py_ssize_t plane, int role, Py_ssize_t i) noexcept nogil:
    if role != WIDTH and grid.first[role] < 0:
        return Span(0, 1)
    cdef const int64_t* start = starts_of(grid, plane, role) + i
    return Span(start[0], start[grid.stops])


cdef inline Py_ssize_t planes_in_table(const Grid* grid) noexcept nogil:
    return grid.planes if grid.table_stride else 1


cdef inline void measure_windows(Grid* grid) noexcept nogil:
    cdef Py_ssize_t plane
    grid.widest = grid.tallest = 0
    for plane in range(planes_in_table(grid)):
        grid.widest = max(grid.widest, largest_window(grid, plane, WIDTH))
        grid.tallest = max(grid.tallest, largest_window(grid, plane, HEIGHT))


cdef inline Py_ssize_t largest_window(const Grid* grid, Py_ssize_t plane, int role) noexcept nogil:
    cdef const int64_t* starts = starts_of(grid, plane, role)
    cdef Py_ssize_t i, largest = 0
    for i in range(grid.outputs[role]):
        largest = max(largest, starts[grid.stops + i] - starts[i])
    return largest


cdef inline Lines lines_under(
    const Grid* grid, Py_ssize_t plane, Span depths, Span heights
) noexcept nogil:
    cdef Py_ssize_t line = depths.start * grid.inputs[HEIGHT] + heights.start
    return Lines(plane * grid.plane_in + line * grid.line_in, line * grid.inputs[WIDTH],
                 depths.stop - depths.start, heights.stop - heights.start)


cdef inline Span outputs_of(const Grid* grid, Py_ssize_t task, Py_ssize_t tasks) noexcept nogil:
    """Return a task's share of the outputs, in whole pixels."""
    cdef Span pixels = share(grid.planes * grid.plane_out // grid.channels, task, tasks)
    return Span(pixels.start * grid.channels, pixels.stop * grid.channels)
