"""Average pooling: sum over a window's rows, then over its columns, in double precision.

batches.pxd has the plan.
"""
from cython.parallel cimport prange, threadid
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memset

from batches cimport UNROLL, Batches, Merge, Task, fill_picks, plan_batches, task_number
from floats cimport narrow, stored, widen
from scratch cimport Scratch, ceil_div, free_scratch, new_scratch, share_of
from windows cimport (
    DEPTH, HEIGHT, WIDTH, Band, Bands, Grid, Row, Span, band_number, bands_of, grid_of, next_row,
    row_number, window,
)

ctypedef fused native:  # the types that C itself converts to double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double

# Only reading the input depends on its type, so that is a function of its own.
ctypedef void (*RowAdder)(
    double* sums, const void* x, Py_ssize_t at, Py_ssize_t n, bint fresh
) noexcept nogil

cdef struct Input:
    const void* data
    Py_ssize_t size
    RowAdder add_row

cdef enum:
    CHUNK = 512


cdef void add_native(
    double* sums, const native* x, Py_ssize_t at, Py_ssize_t n, bint fresh
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] = <double>x[at + i] if fresh else sums[i] + <double>x[at + i]


cdef void add_floats(
    double* sums, const stored* x, Py_ssize_t at, Py_ssize_t n, bint fresh
) noexcept nogil:
    cdef float chunk[CHUNK]
    cdef Py_ssize_t count, done = 0
    if stored is float or stored is double:
        add_native[stored](sums, x, at, n, fresh)
    else:
        while done < n:
            count = min(CHUNK, n - done)
            widen(&chunk[0], x + at + done, count)
            add_native[float](sums + done, chunk, 0, count, fresh)
            done += count


cdef inline void merge_columns(double* sums, Merge merge, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(n):
        sums[merge.into + c] = sums[merge.left + c] + sums[merge.right + c]


cdef inline double sum_over_rows(
    double* sums, Input x, Row row, const Batches* plan, const Task* task
) noexcept nogil:
    """Sum each column over the input rows that one output row covers. Return their number."""
    cdef const Grid* grid = &plan.grid
    cdef Span depths = window(grid, row.plane, DEPTH, row.depth)
    cdef Span heights = window(grid, row.plane, HEIGHT, row.height)
    cdef Py_ssize_t depth, height, at, count = 0
    cdef Py_ssize_t start = row.plane * grid.plane_in + task.columns.start * grid.channels
    for depth in range(depths.start, depths.stop):
        for height in range(heights.start, heights.stop):
            at = start + (depth * grid.inputs[HEIGHT] + height) * grid.row_in
            # Run on for the sake of whole vectors, unless the array ends there.
            x.add_row(sums, x.data, at, plan.pitch if at + plan.pitch <= x.size else task.size_in,
                      count == 0)
            count += 1
    return count


cdef inline void sum_windows(
    double* sums, Row row, Py_ssize_t rows, const Batches* plan, const Task* task,
    Py_ssize_t channels,
) noexcept nogil:
    """Sum the columns of each window of a batch in turn."""
    cdef Py_ssize_t r, j, column, origin, into = plan.results
    cdef Span span
    for r in range(rows):
        origin = r * plan.pitch - task.columns.start * channels
        for j in range(task.windows.start, task.windows.stop):
            span = window(&plan.grid, row.plane, WIDTH, j)
            widen(sums + into, sums + origin + span.start * channels, channels)
            for column in range(span.start + 1, span.stop):
                merge_columns(sums, Merge(into, into, origin + column * channels), channels)
            into += channels
        next_row(&plan.grid, &row)


cdef void pool_task(
    stored* out, Input x, const Batches* plan, Task task, double* sums
) noexcept nogil:
    """Pool one strip of some rows. The thread's scratch memory begins with `sums`."""
    cdef const Grid* grid = &plan.grid
    cdef double* totals = sums + plan.results
    cdef double* sizes = sums + plan.cells
    cdef double* row_counts = sizes + plan.picks
    cdef Py_ssize_t* picks = <Py_ssize_t*>(row_counts + plan.rows)
    cdef Py_ssize_t r, i, j, rows, start = task.start, n = task.size_out
    cdef Row first, row
    while start < task.stop:
        rows, first = min(plan.rows, task.stop - start), row_number(grid, start)
        if start == task.start or grid.table_stride:
            fill_picks(picks, sizes, plan, &task, first, rows)
        row = first
        if plan.whole:
            x.add_row(sums, x.data, start * grid.plane_in, rows * plan.pitch, True)
        for r in range(rows):
            row_counts[r] = 1 if plan.whole else sum_over_rows(
                sums + r * plan.pitch, x, row, plan, &task)
            next_row(grid, &row)
        if plan.levelled:
            for i in range(plan.merge_count):
                merge_columns(sums, plan.merges[i], rows * plan.pitch)
            for i in range(ceil_div(rows * n, UNROLL)):
                for j in range(UNROLL):
                    totals[i * UNROLL + j] = sums[picks[i * UNROLL + j]]
        elif grid.channels == 1:
            sum_windows(sums, first, rows, plan, &task, 1)
        else:
            sum_windows(sums, first, rows, plan, &task, grid.channels)
        for r in range(rows):
            for i in range(r * n, (r + 1) * n):
                totals[i] /= row_counts[r] * sizes[i]
        narrow(out + start * grid.row_out + task.windows.start * grid.channels, totals, rows * n)
        start += rows


cdef int pool(stored* out, Input x, Grid grid, int threads) except -1:
    cdef Batches plan
    threads = plan_batches(&plan, grid, sizeof(double), 16, threads)
    cdef Scratch scratch = new_scratch(threads, 8 * (plan.cells + 2 * plan.picks + plan.rows))
    cdef Py_ssize_t task
    for task in prange(plan.parts * plan.strips, nogil=True, num_threads=threads):
        pool_task(out, x, &plan, task_number(&plan, task), <double*>share_of(scratch, threadid()))
    free_scratch(scratch)
    return 0


def avg_pool(stored[::1] out, const stored[::1] x, windows, int threads):
    """Average each window of floats."""
    pool(&out[0], Input(&x[0], x.shape[0], <RowAdder>add_floats[stored]), grid_of(windows), threads)


def avg_pool_integers(const native[::1] x, double[::1] out, windows, int threads):
    """Average each window of integers, with no converted copy of them."""
    pool(&out[0], Input(&x[0], x.shape[0], <RowAdder>add_native[native]), grid_of(windows), threads)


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
    stored* out, const stored* grad, const Grid* grid, Band band, double* line
) noexcept nogil:
    cdef Py_ssize_t slice_in = grid.inputs[HEIGHT] * grid.row_in, top = band.depths.start
    cdef Py_ssize_t i, j, depth, height, at, size = (band.depths.stop - top) * slice_in
    cdef Py_ssize_t sums = grid.row_in + grid.row_out  # they follow the line and one row of grad
    cdef double* grads = line + grid.row_in
    cdef double rows
    cdef Span depths, heights
    memset(line + sums, 0, size * sizeof(double))
    grad += band.plane * grid.plane_out
    for i in range(band.windows.start, band.windows.stop):
        depths = window(grid, band.plane, DEPTH, i)
        for j in range(grid.outputs[HEIGHT]):
            heights = window(grid, band.plane, HEIGHT, j)
            rows = (depths.stop - depths.start) * (heights.stop - heights.start)
            widen(grads, grad + (i * grid.outputs[HEIGHT] + j) * grid.row_out, grid.row_out)
            if grid.channels == 1:
                spread_row(line, grads, rows, grid, band.plane, 1)
            else:
                spread_row(line, grads, rows, grid, band.plane, grid.channels)
            for depth in range(max(depths.start, top), min(depths.stop, band.depths.stop)):
                for height in range(heights.start, heights.stop):
                    at = sums + (depth - top) * slice_in + height * grid.row_in
                    merge_columns(line, Merge(at, at, 0), grid.row_in)
    narrow(out + band.plane * grid.plane_in + top * slice_in, line + sums, size)


def avg_pool_backward(stored[::1] out, const stored[::1] grad, windows, int threads):
    """Sum a band of the input's gradient at a time, while it is in cache."""
    cdef Grid grid = grid_of(windows)
    cdef Bands bands = bands_of(&grid)
    threads = min(threads, grid.planes * bands.per_plane)
    cdef Scratch scratch = new_scratch(threads, 8 * (grid.row_in + grid.row_out + bands.size))
    cdef Py_ssize_t band
    for band in prange(grid.planes * bands.per_plane, nogil=True, num_threads=threads):
        backward_band(&out[0], &grad[0], &grid, band_number(&grid, bands, band),
                      <double*>share_of(scratch, threadid()))
    free_scratch(scratch)
