# How a fast path's task walks its part of the output, a row of windows at a time.
from sizes cimport Span, share
from windows cimport Grid, length, unravel, window

cdef struct Part:
    Span rows, windows  # these windows of each of these rows

cdef struct Row:
    Py_ssize_t number, plane, i, j
    Py_ssize_t depth, height  # of its windows
    Py_ssize_t slice_line, line  # the first of its first slice, and its own first, in the plane


cdef inline Py_ssize_t rows_per_plane(const Grid* grid) noexcept nogil:
    return grid.depth.outputs * grid.height.outputs


cdef inline Part part_of(const Grid* grid, Py_ssize_t task, Py_ssize_t tasks) noexcept nogil:
    """Give a task some rows whole, or else, if there are only a few, a piece of each."""
    cdef Py_ssize_t rows = grid.planes * rows_per_plane(grid), windows = grid.width.outputs
    if rows < min(4 * tasks, windows):
        return Part(Span(0, rows), share(windows, task, tasks))
    return Part(share(rows, task, tasks), Span(0, windows))


cdef inline Row row_before(const Grid* grid, Py_ssize_t number) noexcept nogil:
    """Return the state from which next_row finds this row."""
    cdef Row row
    row.plane, row.i, row.j = unravel(grid[0], number)
    row.number, row.j = number - 1, row.j - 1
    enter_slice(grid, &row)
    return row


cdef inline void enter_slice(const Grid* grid, Row* row) noexcept nogil:
    cdef Span depths = window(grid.depth, row.plane, row.i)
    row.depth, row.slice_line = length(depths), depths.start * grid.height.inputs


cdef inline bint next_row(const Grid* grid, Row* row, Py_ssize_t stop) noexcept nogil:
    """Count on, as an odometer does: for short rows, dividing would cost more than pooling."""
    row.number, row.j = row.number + 1, row.j + 1
    if row.number == stop:
        return False
    if row.j == grid.height.outputs:
        row.i, row.j = row.i + 1, 0
        if row.i == grid.depth.outputs:
            row.plane, row.i = row.plane + 1, 0
        enter_slice(grid, row)
    cdef Span heights = window(grid.height, row.plane, row.j)
    row.height, row.line = length(heights), row.slice_line + heights.start
    return True
