"""Average pooling: sum over a window's rows, then over its columns, in double precision."""
from cython.parallel cimport prange, threadid
from libc.string cimport memset

from floats cimport narrow, stored, widen
from scratch cimport Scratch, aligned, ceil_div, free_scratch, new_scratch, share_of
from windows cimport (
    DEPTH, HEIGHT, LEVELS, WIDTH, Grid, Row, Span, band_depth, fill_picks, grid_of, next_row,
    row_count, row_number, widest_window, window, windows_meeting,
)

cdef enum:
    BATCH = 512  # column sums that are worked on at once

cdef struct Job:
    Grid grid
    Py_ssize_t size  # of the input
    Py_ssize_t levels  # 1 if the windows are summed one by one instead
    Py_ssize_t pitch, rows, level_size  # a batch: `rows` rows, `pitch` apart


cdef inline void add(double* out, const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = a[i] + b[i]


cdef inline void add_row(double* sums, const stored* x, double* spare, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if stored is float or stored is double:
        for i in range(n):
            sums[i] += x[i]
    else:
        widen(<float*>spare, x, n)
        for i in range(n):
            sums[i] += (<float*>spare)[i]


cdef inline double sum_over_rows(
    double* sums, const stored* x, double* spare, Row row, const Job* job
) noexcept nogil:
    """Sum each column over the rows of one output row's windows. Return how many rows they have."""
    cdef const Grid* grid = &job.grid
    cdef Span depths = window(grid, row.plane, DEPTH, row.depth)
    cdef Span heights = window(grid, row.plane, HEIGHT, row.height)
    cdef Py_ssize_t depth, height, at, n
    for depth in range(depths.start, depths.stop):
        for height in range(heights.start, heights.stop):
            at = row.plane * grid.plane_in + (depth * grid.inputs[HEIGHT] + height) * grid.row_in
            n = job.pitch if at + job.pitch <= job.size else grid.row_in  # whole vectors
            if depth == depths.start and height == heights.start:
                widen(sums, x + at, n)
            else:
                add_row(sums, x + at, spare, n)
    return (depths.stop - depths.start) * (heights.stop - heights.start)


cdef inline void fill_widths(double* widths, const Grid* grid, Py_ssize_t plane) noexcept nogil:
    cdef Py_ssize_t j, channel
    cdef Span span
    for j in range(grid.outputs[WIDTH]):
        span = window(grid, plane, WIDTH, j)
        for channel in range(grid.channels):
            widths[j * grid.channels + channel] = span.stop - span.start


cdef inline void sum_windows(
    double* totals, const double* sums, const Grid* grid, Py_ssize_t plane
) noexcept nogil:
    cdef Py_ssize_t j, column, channels = grid.channels
    cdef Span span
    cdef double* total
    for j in range(grid.outputs[WIDTH]):
        span, total = window(grid, plane, WIDTH, j), totals + j * channels
        widen(total, sums + span.start * channels, channels)
        for column in range(span.start + 1, span.stop):
            add(total, total, sums + column * channels, channels)


cdef void pool_rows(
    stored* out, const stored* x, Py_ssize_t start, Py_ssize_t stop, Job job, double* sums
) noexcept nogil:
    """One thread's work. Its scratch memory begins with `sums`."""
    cdef const Grid* grid = &job.grid
    cdef Py_ssize_t r, j, level, rows, n = grid.row_out, picked_plane = -1
    cdef double* spare = sums + job.levels * job.level_size
    cdef double* heights = spare + job.pitch
    cdef double* widths = heights + job.rows
    cdef double* totals = widths + n
    cdef double* sizes = totals + job.rows * n
    cdef Py_ssize_t* picks = <Py_ssize_t*>(sizes + job.rows * n)
    cdef Row row
    memset(sums, 0, job.level_size * sizeof(double))
    while start < stop:
        rows, row = min(job.rows, stop - start), row_number(grid, start)
        for r in range(rows):
            heights[r] = sum_over_rows(sums + r * job.pitch, x, spare, row, &job)
            next_row(grid, &row)
        for level in range(1, job.levels):
            add(sums + level * job.level_size, sums + (level - 1) * job.level_size,
                sums + level * grid.channels, rows * job.pitch)
        row = row_number(grid, start)
        for r in range(rows):
            if picked_plane < 0 or (grid.table_stride and row.plane != picked_plane):
                picked_plane = row.plane
                fill_picks(picks, grid, row.plane, job.level_size)
                fill_widths(widths, grid, row.plane)
            if job.levels > 1:
                for j in range(n):
                    totals[r * n + j] = sums[r * job.pitch + picks[j]]
            else:
                sum_windows(totals + r * n, sums + r * job.pitch, grid, row.plane)
            for j in range(n):
                sizes[r * n + j] = heights[r] * widths[j]
            next_row(grid, &row)
        for j in range(rows * n):
            totals[j] /= sizes[j]
        narrow(out + start * n, totals, rows * n)
        start += rows


def avg_pool(stored[::1] out, const stored[::1] x, windows, int threads):
    """Average each window."""
    cdef Job job
    job.grid, job.size = grid_of(windows), x.shape[0]
    job.levels = widest_window(&job.grid)
    job.levels = 1 if job.levels > LEVELS or job.grid.channels >= 16 else max(job.levels, 2)
    cdef Py_ssize_t part, total = row_count(&job.grid)
    job.pitch = ceil_div(job.grid.row_in, 8) * 8
    job.rows = min(total, max(1, BATCH // job.pitch))
    job.level_size = aligned(job.rows * job.pitch + job.levels * job.grid.channels)
    threads = min(threads, total)
    cdef Scratch scratch = new_scratch(threads, 8 * (
        job.levels * job.level_size + job.pitch + job.rows + 2 * (job.rows + 1) * job.grid.row_out
    ))
    for part in prange(threads, nogil=True, num_threads=threads):
        pool_rows(&out[0], &x[0], total * part // threads, total * (part + 1) // threads, job,
                  <double*>share_of(scratch, part))
    free_scratch(scratch)


cdef inline void spread_row(
    double* line, const double* grad, double rows, const Grid* grid, Py_ssize_t plane,
    Py_ssize_t channels,
) noexcept nogil:
    """Share the gradients of one output row among the columns of its windows."""
    cdef Py_ssize_t j, column, channel
    cdef Span span
    cdef double share
    memset(line, 0, grid.row_in * sizeof(double))
    for j in range(grid.outputs[WIDTH]):
        span = window(grid, plane, WIDTH, j)
        for channel in range(channels):
            share = grad[j * channels + channel] / (rows * (span.stop - span.start))
            column = span.start
            while column < span.stop:
                line[column * channels + channel] += share
                column += 1


cdef void backward_band(
    stored* out, const stored* grad, const Grid* grid, Py_ssize_t plane, Span band, double* line
) noexcept nogil:
    cdef Py_ssize_t slice_in = grid.inputs[HEIGHT] * grid.row_in
    cdef Py_ssize_t i, j, depth, height, size = (band.stop - band.start) * slice_in
    cdef double* grads = line + grid.row_in
    cdef double* sums = grads + grid.row_out
    cdef double* target
    cdef double rows
    cdef Span depths, heights, meeting = windows_meeting(grid, plane, band)
    memset(sums, 0, size * sizeof(double))
    grad += plane * grid.plane_out
    for i in range(meeting.start, meeting.stop):
        depths = window(grid, plane, DEPTH, i)
        for j in range(grid.outputs[HEIGHT]):
            heights = window(grid, plane, HEIGHT, j)
            rows = (depths.stop - depths.start) * (heights.stop - heights.start)
            widen(grads, grad + (i * grid.outputs[HEIGHT] + j) * grid.row_out, grid.row_out)
            if grid.channels == 1:
                spread_row(line, grads, rows, grid, plane, 1)
            else:
                spread_row(line, grads, rows, grid, plane, grid.channels)
            for depth in range(max(depths.start, band.start), min(depths.stop, band.stop)):
                for height in range(heights.start, heights.stop):
                    target = sums + (depth - band.start) * slice_in + height * grid.row_in
                    add(target, target, line, grid.row_in)
    narrow(out + plane * grid.plane_in + band.start * slice_in, sums, size)


def avg_pool_backward(stored[::1] out, const stored[::1] grad, windows, int threads):
    """Sum a band of the input's gradient at a time, while it is in cache."""
    cdef Grid grid = grid_of(windows)
    cdef Py_ssize_t depth = band_depth(&grid), bands = ceil_div(grid.inputs[DEPTH], depth)
    cdef Py_ssize_t task, band_size = depth * grid.inputs[HEIGHT] * grid.row_in
    threads = min(threads, grid.planes * bands)
    cdef Scratch scratch = new_scratch(threads, 8 * (grid.row_in + grid.row_out + band_size))
    cdef Span band
    for task in prange(grid.planes * bands, nogil=True, num_threads=threads):
        band = Span(task % bands * depth, min((task % bands + 1) * depth, grid.inputs[DEPTH]))
        backward_band(&out[0], &grad[0], &grid, task // bands, band,
                      <double*>share_of(scratch, threadid()))
    free_scratch(scratch)
