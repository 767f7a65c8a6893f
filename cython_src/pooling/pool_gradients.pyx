# flags: -funroll-loops
"""The gradients of pooling, a band of the input at a time. bands.pxd has the plan."""
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from bands cimport Band, Bands, band_number, bands_of
from floats cimport as_real, narrow, real, stored, widen
from sizes cimport Span, ceil_div, prefetch_bytes
from threads cimport Worker, run_tasks
from windows cimport DEPTH, HEIGHT, WIDTH, Grid, grid_of, place, starts_of, window

cdef enum:
    CHUNK = 128
    FEW_ELEMENTS = 2048  # planes smaller than this share a band

cdef struct Pace:  # for so many pixels of this band, so many elements of the next are prefetched
    Py_ssize_t pixels, elements

cdef struct Job:
    void* out
    const void* grad
    Grid grid
    Bands bands
    const void* mask  # the rest is for max pooling
    bint long_mask
    Pace pace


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
    stored* out, const stored* grad, const place* mask, const Grid* grid, Band band, Pace pace,
    real* scratch,
) noexcept nogil:
    cdef Py_ssize_t slice_in = grid.inputs[HEIGHT] * grid.line_in, channels = grid.channels
    cdef Py_ssize_t skipped = band.depths.start * slice_in
    cdef Py_ssize_t size = band.depths.stop * slice_in - skipped, total = band.planes * size
    cdef Py_ssize_t slice_pixels = grid.outputs[HEIGHT] * grid.outputs[WIDTH]
    cdef Py_ssize_t plane, pixel, n, at, stop = band.windows.stop * slice_pixels
    out += band.plane * grid.plane_in + skipped
    cdef real* sums = <real*>out if sizeof(stored) == sizeof(real) else scratch
    cdef const stored* ahead = out + total
    cdef const real* grads
    memset(sums, 0, total * sizeof(real))
    for plane in range(band.planes):
        pixel = band.windows.start * slice_pixels
        while pixel < stop:
            n = min(pace.pixels, stop - pixel)
            at = (band.plane + plane) * grid.plane_out + pixel * channels
            prefetch_bytes(ahead, pace.elements * sizeof(stored))
            grads = as_real(grad + at, sums + total, n * channels)
            if channels == 1:
                add_to_winners(sums + plane * size, size, skipped, grads, mask + at, n, 1)
            else:
                add_to_winners(sums + plane * size, size, skipped, grads, mask + at, n, channels)
            pixel += n
            ahead += pace.elements
    if sizeof(stored) < sizeof(real):
        narrow(out, sums, total)


cdef inline void max_band_of(const Job* job, Band band, stored* out, real* memory) noexcept nogil:
    cdef const stored* grad = <const stored*>job.grad
    if job.long_mask:
        max_band(out, grad, <const int64_t*>job.mask, &job.grid, band, job.pace, memory)
    else:
        max_band(out, grad, <const int32_t*>job.mask, &job.grid, band, job.pace, memory)


cdef bint max_task(const Job* shared, Py_ssize_t task, stored* memory) noexcept nogil:
    cdef Job job = shared[0]
    cdef Band band = band_number(&job.grid, job.bands, task)
    if stored is double:
        max_band_of(&job, band, <stored*>job.out, memory)
    else:
        max_band_of(&job, band, <stored*>job.out, <float*>memory)
    return True


def max_pool_backward(
    stored[::1] out, const stored[::1] grad, const place[::1] mask, windows, int threads
):
    """Clear each band, and add the windows' gradients to their winners."""
    cdef Grid grid = grid_of(windows, HEIGHT)
    cdef Bands bands = bands_of(&grid, FEW_ELEMENTS)
    cdef Py_ssize_t pixels = grid.plane_out // grid.channels
    cdef Py_ssize_t chunk = min(ceil_div(CHUNK, grid.channels), pixels)
    cdef Pace pace = Pace(chunk, min(grid.plane_in * chunk // pixels, 16 * CHUNK))
    cdef Job job = Job(&out[0], &grad[0], grid, bands, &mask[0], place is int64_t, pace)
    run_tasks(<Worker>max_task[stored], &job, bands.count, threads,
              4 * (bands.size + CHUNK + grid.channels) if sizeof(stored) == 2 else 0)


cdef inline void spread_row(
    double* restrict line, double* restrict shares, double lines, const Grid* grid,
    Py_ssize_t plane, Py_ssize_t channels,
) noexcept nogil:
    """Share the gradients of one output row among the columns of its windows."""
    cdef const int64_t* starts = starts_of(grid, plane, WIDTH)
    cdef const int64_t* stops = starts + grid.stops
    cdef Py_ssize_t j, column, channel, first, last, windows = grid.outputs[WIDTH]
    cdef double share
    memset(line, 0, grid.line_in * sizeof(double))
    for j in range(windows):
        for channel in range(channels):
            shares[j * channels + channel] /= lines * (stops[j] - starts[j])
    for j in range(windows):
        first, last = starts[j], stops[j] - 1
        for channel in range(channels):  # most windows have no more than their two ends
            share = shares[j * channels + channel]
            line[first * channels + channel] += share
            if last > first:
                line[last * channels + channel] += share
        for column in range(first + 1, last):
            for channel in range(channels):
                line[column * channels + channel] += shares[j * channels + channel]


cdef inline void avg_band(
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


cdef bint avg_task(const Job* shared, Py_ssize_t task, stored* memory) noexcept nogil:
    cdef Job job = shared[0]
    avg_band(<stored*>job.out, <const stored*>job.grad, &job.grid,
             band_number(&job.grid, job.bands, task), <double*>memory)
    return True


def avg_pool_backward(stored[::1] out, const stored[::1] grad, windows, int threads):
    """Sum each band in double precision, and round it once."""
    cdef Grid grid = grid_of(windows, HEIGHT)
    cdef Job job = Job(&out[0], &grad[0], grid, bands_of(&grid, 0), NULL, False, Pace(0, 0))
    run_tasks(<Worker>avg_task[stored], &job, job.bands.count, threads,
              8 * (grid.line_in + grid.line_out + job.bands.size))
