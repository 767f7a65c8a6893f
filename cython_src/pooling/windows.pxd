# How the pooling kernels read a table of windows.
#
# Data has shape (planes, depth, height, width, channels). 2-D data is one slice deep, and 1-D data
# is also one line high.
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t

from sizes cimport Span

ctypedef fused place:  # a pixel's offset in its plane
    int32_t
    int64_t

cdef struct Axis:
    Py_ssize_t inputs, outputs
    const int64_t* starts  # NULL if the data lacks this axis
    const int64_t* stops
    Py_ssize_t step  # from one plane's windows to the next's; 0 if all planes share them

cdef struct Grid:
    Py_ssize_t planes, channels
    Axis depth, height, width


cdef inline Axis absent() noexcept nogil:
    return Axis(1, 1, NULL, NULL, 0)


cdef inline Grid grid_of(windows) except *:
    """Read a `Windows`, which must outlive the result."""
    cdef tuple inputs, outputs
    cdef Py_ssize_t planes, channels, number
    table, planes, inputs, outputs, channels = <tuple>windows
    cdef Py_buffer buffer  # a memoryview would take as long as a small kernel
    PyObject_GetBuffer(table, &buffer, PyBUF_C_CONTIGUOUS)
    cdef const int64_t* starts = <const int64_t*>buffer.buf
    cdef Py_ssize_t count = buffer.shape[2], step = 2 * count if buffer.shape[0] > 1 else 0
    PyBuffer_Release(&buffer)
    cdef Axis[3] axes = [absent(), absent(), absent()]
    for number in range(len(inputs)):
        axes[3 - len(inputs) + number] = Axis(
            inputs[number], outputs[number], starts, starts + count, step)
        starts += <Py_ssize_t>outputs[number]
    return Grid(planes, channels, axes[0], axes[1], axes[2])


cdef inline Span window(Axis axis, Py_ssize_t plane, Py_ssize_t i) noexcept nogil:
    if not axis.starts:
        return Span(0, 1)
    return Span(axis.starts[plane * axis.step + i], axis.stops[plane * axis.step + i])


cdef inline Py_ssize_t length(Span span) noexcept nogil:
    return span.stop - span.start


cdef inline Py_ssize_t longest(Axis axis, Py_ssize_t plane) noexcept nogil:
    cdef Py_ssize_t i, most = 0
    for i in range(axis.outputs):
        most = max(most, length(window(axis, plane, i)))
    return most


cdef inline Py_ssize_t pixel(Grid grid, Py_ssize_t d, Py_ssize_t h, Py_ssize_t w) noexcept nogil:
    """Return an input's offset in its plane, in C order."""
    return (d * grid.height.inputs + h) * grid.width.inputs + w


cdef inline (Py_ssize_t, Py_ssize_t, Py_ssize_t) unravel(Grid grid, Py_ssize_t row) noexcept nogil:
    """Return the plane, depth and height of a row of the output."""
    cdef Py_ssize_t slices = row // grid.height.outputs
    return slices // grid.depth.outputs, slices % grid.depth.outputs, row % grid.height.outputs


cdef inline Span windows_meeting(Axis axis, Py_ssize_t plane, Span inputs) noexcept nogil:
    """Return the windows that hold any of these inputs, provided that all are in order."""
    return Span(count_below(axis.stops + plane * axis.step, axis.outputs, inputs.start + 1),
                count_below(axis.starts + plane * axis.step, axis.outputs, inputs.stop))


cdef inline Py_ssize_t count_below(const int64_t* edges, Py_ssize_t n, int64_t top) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = n
    while low < high:
        middle = (low + high) // 2
        if edges[middle] < top:
            low = middle + 1
        else:
            high = middle
    return low
