"""The gradients of pooling. One thread sums each band of the input, in order, while it is in cache."""
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from floats cimport as_real, narrow, real, stored, widen
from scratch cimport Scratch, ceil_div, free_scratch, new_scratch, prefetch_bytes, share_of
from windows cimport (
    DEPTH, HEIGHT, WIDTH, Band, Bands, Grid, Span, band_number, bands_of, grid_of, window,
)

ctypedef fused place:  # a pixel's offset in its plane
    int32_t
    int64_t

cdef enum:
    CHUNK = 128


cdef inline void add_to_winners(
    real* sums, Py_ssize_t size, Py_ssize_t skipped, const real* grad, const place* mask,
    Py_ssize_t pixels, Py_ssize_t channels,
) noexcept nogil:
    """Add gradients to those of their winners that lie in a band, `skipped` into the plane."""
    cdef Py_ssize_t pixel, channel
    cdef size_t at
    for pixel in range(pixels):
        for channel in range(channels):
            at = mask[pixel * channels + channel] * channels + channel - skipped
            if at < <size_t>size:
                sums[at] += grad[pixel * channels + channel]


cdef inline void max_band(
    stored* out, const stored* grad, const place* mask, const Grid* grid, Band band,
    real* scratch,
) noexcept nogil:
    cdef Py_ssize_t slice_in = grid.inputs[HEIGHT] * grid.line_in
    cdef Py_ssize_t skipped = band.depths.start * slice_in
    cdef Py_ssize_t size = band.depths.stop * slice_in - skipped
    cdef Py_ssize_t slice_pixels = grid.outputs[HEIGHT] * grid.outputs[WIDTH]
    cdef Py_ssize_t n, at, channels = grid.channels, pixel = band.windows.start * slice_pixels
    out += band.plane * grid.plane_in + skipped
    cdef real* sums = <real*>out if sizeof(stored) == sizeof(real) else scratch
    cdef const real* grads
    # While it adds, it has the next band fetched, at the pace at which it gets through this one.
    cdef Py_ssize_t chunk = ceil_div(CHUNK, channels)
    cdef Py_ssize_t pace = min(grid.plane_in * chunk * channels // grid.plane_out, 16 * CHUNK)
    cdef const stored* ahead = out + size
    memset(sums, 0, size * sizeof(real))
    while pixel < band.windows.stop * slice_pixels:
        n = min(chunk, band.windows.stop * slice_pixels - pixel)
        at = band.plane * grid.plane_out + pixel * channels
        prefetch_bytes(ahead, pace * sizeof(stored))
        ahead += pace
        grads = as_real(grad + at, sums + size, n * channels)
        if channels == 1:
            add_to_winners(sums, size, skipped, grads, mask + at, n, 1)
        else:
            add_to_winners(sums, size, skipped, grads, mask + at, n, channels)
        pixel += n
    if sizeof(stored) < sizeof(real):
        narrow(out, sums, size)


def max_pool_backward(
    stored[::1] out, const stored[::1] grad, const place[::1] mask, windows, int threads
):
    """Clear a band of the input's gradient and add to it while it is in cache."""
    cdef Grid grid = grid_of(windows, HEIGHT)
    cdef Bands bands = bands_of(&grid)
    threads = min(threads, grid.planes * bands.per_plane)
    cdef Py_ssize_t band, widened = bands.size + CHUNK + grid.channels
    cdef Scratch scratch = new_scratch(threads, 4 * widened if sizeof(stored) == 2 else 0)
    for band in prange(grid.planes * bands.per_plane, nogil=True, num_threads=threads):
        if stored is double:
            max_band(&out[0], &grad[0], &mask[0], &grid, band_number(&grid, bands, band),
                          <double*>NULL)
        else:
            max_band(&out[0], &grad[0], &mask[0], &grid, band_number(&grid, bands, band),
                          <float*>share_of(scratch, threadid()))
    free_scratch(scratch)


cdef inline void spread_row(
    double* line, const double* grad, double rows, const Grid* grid, Py_ssize_t plane,
    Py_ssize_t channels,
) noexcept nogil:
    """Share the gradients of one output row among the columns of its windows."""
    cdef Py_ssize_t j, column, channel
    cdef Span span
    cdef double share
    memset(line, 0, grid.line_in * sizeof(double))
    for j in range(grid.outputs[WIDTH]):
        span = window(grid, plane, WIDTH, j)
        for channel in range(channels):
            share = grad[j * channels + channel] / (rows * (span.stop - span.start))
            column = span.start
            while column < span.stop:
                line[column * channels + channel] += share
                column += 1


cdef void avg_band(
    stored* out, const stored* grad, const Grid* grid, Band band, double* line
) noexcept nogil:
    cdef Py_ssize_t slice_in = grid.inputs[HEIGHT] * grid.line_in, top = band.depths.start
    cdef Py_ssize_t i, j, depth, height, column, at, size = (band.depths.stop - top) * slice_in
    cdef Py_ssize_t sums = grid.line_in + grid.line_out  # they follow the line and one row of grad
    cdef double* grads = line + grid.line_in
    cdef double rows
    cdef Span depths, heights
    memset(line + sums, 0, size * sizeof(double))
    grad += band.plane * grid.plane_out
    for i in range(band.windows.start, band.windows.stop):
        depths = window(grid, band.plane, DEPTH, i)
        for j in range(grid.outputs[HEIGHT]):
            heights = window(grid, band.plane, HEIGHT, j)
            rows = (depths.stop - depths.start) * (heights.stop - heights.start)
            widen(grads, grad + (i * grid.outputs[HEIGHT] + j) * grid.line_out, grid.line_out)
            if grid.channels == 1:
                spread_row(line, grads, rows, grid, band.plane, 1)
            else:
                spread_row(line, grads, rows, grid, band.plane, grid.channels)
            for depth in range(max(depths.start, top), min(depths.stop, band.depths.stop)):
                for height in range(heights.start, heights.stop):
                    at = sums + (depth - top) * slice_in + height * grid.line_in
                    for column in range(grid.line_in):
                        line[at + column] += line[column]
    narrow(out + band.plane * grid.plane_in + top * slice_in, line + sums, size)


def avg_pool_backward(stored[::1] out, const stored[::1] grad, windows, int threads):
    """Sum a band of the input's gradient at a time, while it is in cache."""
    cdef Grid grid = grid_of(windows, HEIGHT)
    cdef Bands bands = bands_of(&grid)
    threads = min(threads, grid.planes * bands.per_plane)
    cdef Scratch scratch = new_scratch(threads, 8 * (grid.line_in + grid.line_out + bands.size))
    cdef Py_ssize_t band
    for band in prange(grid.planes * bands.per_plane, nogil=True, num_threads=threads):
        avg_band(&out[0], &grad[0], &grid, band_number(&grid, bands, band),
                      <double*>share_of(scratch, threadid()))
    free_scratch(scratch)
