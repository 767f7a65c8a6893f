# build: baseline
"""Fractional pooling, as the formulas have it. These kernels take any windows and any data.

x has shape (planes, pixels, channels), and y has (planes, depth, height, width, channels). Each
fast path in this folder takes some common cases off these kernels, and gives the same bits.
"""
from cython.parallel cimport parallel, prange
from libc.stdint cimport int64_t

from elements cimport as_double, number, rank
from floats cimport narrow, real, stored, widen
from sizes cimport Span
from subnormals cimport Mode, keep_subnormals, restore
from windows cimport Grid, grid_of, length, pixel, place, unravel, window


cdef inline void max_of_row(
    number[:, :, :, :, ::1] y, place[:, :, :, :, ::1] mask, const number[:, :, ::1] x, Grid grid,
    Py_ssize_t row,
) noexcept nogil:
    cdef Py_ssize_t p, i, j, k, c, d, h, w, winner
    cdef int64_t best, candidate
    p, i, j = unravel(grid, row)
    cdef Span widths, depths = window(grid.depth, p, i), heights = window(grid.height, p, j)
    for c in range(y.shape[4]):
        for k in range(y.shape[3]):
            widths = window(grid.width, p, k)
            winner = pixel(grid, depths.start, heights.start, widths.start)
            best = rank(x[p, winner, c])
            for d in range(depths.start, depths.stop):
                for h in range(heights.start, heights.stop):
                    for w in range(widths.start, widths.stop):
                        candidate = rank(x[p, pixel(grid, d, h, w), c])
                        winner = pixel(grid, d, h, w) if candidate > best else winner  # not a tie
                        best = max(best, candidate)
            y[p, i, j, k, c] = x[p, winner, c]
            if mask is not None:
                mask[p, i, j, k, c] = winner


def max_pool(
    number[:, :, :, :, ::1] y, place[:, :, :, :, ::1] mask, const number[:, :, ::1] x, windows,
    int threads,
):
    """Set y to each window's maximum, and the mask, if there is one, to the pixel that has it."""
    cdef Grid grid = grid_of(windows)
    cdef Py_ssize_t row
    for row in prange(y.shape[0] * y.shape[1] * y.shape[2], nogil=True, num_threads=threads):
        max_of_row(y, mask, x, grid, row)


def max_pool_backward(
    real[:, :, ::1] grad_x, const real[:, :, ::1] grad_y, const place[:, :, ::1] mask, int threads
):
    """Add each window's gradient to its winner's. Here y's pixels are one axis too."""
    cdef Py_ssize_t p, k, c
    cdef Mode callers
    with nogil, parallel(num_threads=threads):
        callers = keep_subnormals()
        for p in prange(grad_y.shape[0]):  # windows may overlap, so a plane has one thread
            for k in range(grad_y.shape[1]):
                for c in range(grad_y.shape[2]):
                    if 0 <= mask[p, k, c] < grad_x.shape[1]:
                        grad_x[p, mask[p, k, c], c] += grad_y[p, k, c]
        restore(callers)


cdef inline void mean_of_row(
    double[:, :, :, :, ::1] y, const number[:, :, ::1] x, Grid grid, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t p, i, j, k, c, d, h, w
    cdef double column, total
    p, i, j = unravel(grid, row)
    cdef Span widths, depths = window(grid.depth, p, i), heights = window(grid.height, p, j)
    for c in range(y.shape[4]):
        for k in range(y.shape[3]):
            widths = window(grid.width, p, k)
            total = -0.0  # which changes no sum; 0 would change -0
            for w in range(widths.start, widths.stop):
                column = -0.0
                for d in range(depths.start, depths.stop):
                    for h in range(heights.start, heights.stop):
                        column += as_double(x[p, pixel(grid, d, h, w), c])
                total += column
            y[p, i, j, k, c] = total / (length(depths) * length(heights) * length(widths))


def avg_pool(double[:, :, :, :, ::1] y, const number[:, :, ::1] x, windows, int threads):
    """Set y to each window's mean. The sum goes down each column, and then across them."""
    cdef Grid grid = grid_of(windows)
    cdef Py_ssize_t row
    cdef Mode callers
    with nogil, parallel(num_threads=threads):
        callers = keep_subnormals()
        for row in prange(y.shape[0] * y.shape[1] * y.shape[2]):
            mean_of_row(y, x, grid, row)
        restore(callers)


cdef inline void spread_row(
    real[:, :, ::1] grad_x, const real[:, :, :, :, ::1] grad_y, Grid grid, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t p, i, j, k, c, d, h, w
    cdef real share
    p, i, j = unravel(grid, row)
    cdef Span widths, depths = window(grid.depth, p, i), heights = window(grid.height, p, j)
    for c in range(grad_y.shape[4]):
        for k in range(grad_y.shape[3]):
            widths = window(grid.width, p, k)
            share = grad_y[p, i, j, k, c] / (length(depths) * length(heights) * length(widths))
            for d in range(depths.start, depths.stop):
                for h in range(heights.start, heights.stop):
                    for w in range(widths.start, widths.stop):
                        grad_x[p, pixel(grid, d, h, w), c] += share


def avg_pool_backward(
    real[:, :, ::1] grad_x, const real[:, :, :, :, ::1] grad_y, windows, int threads
):
    """Add an equal share of each window's gradient to that of each of its elements."""
    cdef Grid grid = grid_of(windows)
    cdef Py_ssize_t p, row, rows = grad_y.shape[1] * grad_y.shape[2]
    cdef Mode callers
    with nogil, parallel(num_threads=threads):
        callers = keep_subnormals()
        for p in prange(grad_y.shape[0]):
            for row in range(p * rows, (p + 1) * rows):
                spread_row(grad_x, grad_y, grid, row)
        restore(callers)


def to_doubles(double[::1] out, const stored[::1] x):
    cdef Mode callers = keep_subnormals()
    widen(&out[0], &x[0], x.shape[0])
    restore(callers)


def round_once(stored[::1] out, const double[::1] x):
    """NumPy would round twice on the way to bfloat16."""
    cdef Mode callers = keep_subnormals()
    narrow(&out[0], &x[0], x.shape[0])
    restore(callers)
