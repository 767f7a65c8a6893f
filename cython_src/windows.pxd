# How the pooling kernels read a table of windows.
#
# Data has shape (planes, depth, height, width, channels). A 2-D plane has height 1, so that it too
# can be cut into bands along its first axis. A "row" is the last two axes together.
from libc.stdint cimport int64_t

from scratch cimport ceil_div

cdef enum:
    DEPTH, HEIGHT, WIDTH

cdef enum:
    LEVELS = 4  # the widest window that is looked up in levels: see fill_picks
    BAND = 32768  # elements of the input's gradient that are summed while in cache

cdef struct Grid:
    const int64_t* table
    Py_ssize_t table_stride  # 0 if all planes share their windows
    Py_ssize_t stops  # from a window's start to its stop in the table
    Py_ssize_t first[3]  # where each axis's starts begin; -1 for the missing height
    Py_ssize_t inputs[3]
    Py_ssize_t outputs[3]
    Py_ssize_t planes, channels
    Py_ssize_t row_in, row_out, plane_in, plane_out  # in elements

cdef struct Span:
    Py_ssize_t start, stop

cdef struct Row:  # of the output
    Py_ssize_t plane, depth, height


cdef inline Grid grid_of(windows) except *:
    cdef const int64_t[:, :, ::1] table
    cdef Grid grid
    table, grid.planes, inputs, outputs, grid.channels = windows
    grid.table = &table[0, 0, 0]
    grid.stops = table.shape[2]
    grid.table_stride = 2 * grid.stops if table.shape[0] > 1 else 0
    cdef Py_ssize_t last = len(inputs) - 1
    grid.inputs[:] = [inputs[0], inputs[1] if last == 2 else 1, inputs[last]]
    grid.outputs[:] = [outputs[0], outputs[1] if last == 2 else 1, outputs[last]]
    grid.first[:] = [0, grid.outputs[DEPTH] if last == 2 else -1, grid.stops - grid.outputs[WIDTH]]
    grid.row_in = grid.inputs[WIDTH] * grid.channels
    grid.row_out = grid.outputs[WIDTH] * grid.channels
    grid.plane_in = grid.inputs[DEPTH] * grid.inputs[HEIGHT] * grid.row_in
    grid.plane_out = grid.outputs[DEPTH] * grid.outputs[HEIGHT] * grid.row_out
    return grid


cdef inline Span window(const Grid* grid, Py_ssize_t plane, int axis, Py_ssize_t i) noexcept nogil:
    if axis == HEIGHT and grid.first[HEIGHT] < 0:
        return Span(0, 1)
    cdef const int64_t* start = grid.table + plane * grid.table_stride + grid.first[axis] + i
    return Span(start[0], start[grid.stops])


cdef inline Py_ssize_t row_count(const Grid* grid) noexcept nogil:
    return grid.planes * grid.outputs[DEPTH] * grid.outputs[HEIGHT]


cdef inline Row row_number(const Grid* grid, Py_ssize_t number) noexcept nogil:
    cdef Py_ssize_t depths = grid.outputs[DEPTH], heights = grid.outputs[HEIGHT]
    return Row(number // heights // depths, number // heights % depths, number % heights)


cdef inline void next_row(const Grid* grid, Row* row) noexcept nogil:
    row.height += 1
    if row.height == grid.outputs[HEIGHT]:
        row.height = 0
        row.depth += 1
        if row.depth == grid.outputs[DEPTH]:
            row.depth = 0
            row.plane += 1


cdef inline Py_ssize_t widest_window(const Grid* grid) noexcept nogil:
    cdef Py_ssize_t plane, j, widest = 1
    cdef Span span
    for plane in range(grid.planes if grid.table_stride else 1):
        for j in range(grid.outputs[WIDTH]):
            span = window(grid, plane, WIDTH, j)
            widest = max(widest, span.stop - span.start)
    return widest


cdef inline void fill_picks(
    Py_ssize_t* picks, const Grid* grid, Py_ssize_t plane, Py_ssize_t level_size
) noexcept nogil:
    """Find where each output of a row is among the levels.

    Level w - 1 holds, for every column, the result of the w columns from there on. That is more
    than the windows need, but it is computed in whole vectors, and a window is then one look-up.
    """
    cdef Py_ssize_t j, channel, pick, channels = grid.channels
    cdef Span span
    for j in range(grid.outputs[WIDTH]):
        span = window(grid, plane, WIDTH, j)
        pick = (span.stop - span.start - 1) * level_size + span.start * channels
        picks[j * channels] = pick
        for channel in range(1, channels):
            picks[j * channels + channel] = pick + channel


cdef inline Py_ssize_t band_depth(const Grid* grid) noexcept nogil:
    """Choose the depth of the bands of a backward pass. Each is summed by one thread, in order."""
    cdef Py_ssize_t plane, i
    cdef Span above, below
    if grid.plane_in <= 2 * BAND:
        return grid.inputs[DEPTH]
    for plane in range(grid.planes if grid.table_stride else 1):
        for i in range(1, grid.outputs[DEPTH]):
            above, below = window(grid, plane, DEPTH, i - 1), window(grid, plane, DEPTH, i)
            if below.start < above.start or below.stop < above.stop:
                return grid.inputs[DEPTH]  # windows_meeting needs them in order
    # A window is visited once for each band that it meets, so keep bands deeper than most windows.
    return min(grid.inputs[DEPTH], max(4, ceil_div(BAND, grid.plane_in // grid.inputs[DEPTH])))


cdef inline Span windows_meeting(const Grid* grid, Py_ssize_t plane, Span band) noexcept nogil:
    """Find the range of windows that reach into a band."""
    cdef const int64_t* starts = grid.table + plane * grid.table_stride
    cdef Py_ssize_t count = grid.outputs[DEPTH]
    if band.stop - band.start == grid.inputs[DEPTH]:
        return Span(0, count)
    return Span(
        count_below(starts + grid.stops, count, band.start + 1),
        count_below(starts, count, band.stop),
    )


cdef inline Py_ssize_t count_below(const int64_t* edges, Py_ssize_t n, int64_t limit) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = n
    while low < high:
        middle = (low + high) // 2
        if edges[middle] < limit:
            low = middle + 1
        else:
            high = middle
    return low
