"""Max pooling: over a window's rows, then over its columns. batches.pxd has the plan.

Every dtype is compared as integer keys. `best` holds keys, and `where` the pixels that they came
from, which are `tracked` only if they are needed.
"""
from cython.parallel cimport prange, threadid
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t
from libc.string cimport memcpy, memset

from batches cimport UNROLL, Batches, Merge, Task, fill_picks, plan_batches, task_number
from floats cimport as_real, narrow, real, stored
from scratch cimport Scratch, aligned, ceil_div, free_scratch, new_scratch, share_of
from windows cimport (
    DEPTH, HEIGHT, LINE, WIDTH, Band, Bands, Grid, Row, Span, band_number, bands_of, grid_of,
    next_row, row_number, window,
)

ctypedef fused word:  # an element's bits, or its key
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused place:  # a pixel's offset in its plane
    int32_t
    int64_t

cdef enum:
    CHUNK = 256

cdef struct Job:
    const Batches* plan
    Task task
    int64_t infinity  # the bits of a float's infinity; 0 for integers
    int64_t flip  # the top bit, for unsigned integers
    Py_ssize_t size  # of the input
    Py_ssize_t* picks


cdef inline word largest(word _like) noexcept nogil:
    return <word>((<unsigned long long>1 << (8 * sizeof(word) - 1)) - 1)


cdef inline word quick_key(word bits, word flip, bint floats) noexcept nogil:
    """Order any bits as signed integers. It is its own inverse, but puts -0 and NaN wrong."""
    return bits ^ (bits >> (8 * sizeof(word) - 1) & largest(bits) if floats else flip)


cdef inline word key_of(word bits, const Job* job, bint floats, bint tracked) noexcept nogil:
    if not (floats and tracked):
        return quick_key(bits, <word>job.flip, floats)
    cdef word size = bits & largest(bits)
    cdef word key = -size if bits < 0 else size  # -0 equals 0
    return largest(bits) if size > <word>job.infinity else key  # NaN is the largest


cdef inline bint merge_rows(
    word* restrict best, place* restrict where, const word* upper, const word* lower,
    place upper_at, place lower_at, const place* columns, Py_ssize_t n, const Job* job,
    bint fresh, bint floats, bint tracked,
) noexcept nogil:
    """Merge two input rows into `best`. Return whether quick keys met a -0 or a negative NaN."""
    cdef word key = 0, other, least_bits = 0, least_key = 0
    cdef place at, old_at = 0
    cdef Py_ssize_t c
    for c in range(n):
        key, other = key_of(upper[c], job, floats, tracked), key_of(lower[c], job, floats, tracked)
        least_bits = min(least_bits, min(upper[c], lower[c]))
        least_key = min(least_key, min(key, other))
        at = (lower_at if other > key else upper_at) + (columns[c] if tracked else 0)
        key = max(key, other)
        if not fresh:
            other = best[c]
            old_at = where[c] if tracked else 0
            at = at if key > other else old_at  # strictly: the earlier row wins a tie
            key = max(key, other)
        best[c] = key
        if tracked:
            where[c] = at
    if tracked or not floats:
        return False
    return (least_bits == ~largest(key)) | (least_key < ~job.infinity)


cdef inline bint max_over_rows(
    word* best, place* where, const word* x, const place* columns, Row row, Py_ssize_t rows,
    const Job* job, bint floats, bint tracked,
) noexcept nogil:
    """In each column, take the maximum over the input rows that an output row covers.

    Whole planes follow one another, so `rows` of them can go at once.
    """
    cdef const Grid* grid = &job.plan.grid
    cdef Span depths = window(grid, row.plane, DEPTH, row.depth)
    cdef Span heights = window(grid, row.plane, HEIGHT, row.height)
    if grid.inputs[HEIGHT] == 1:  # then the depths are adjacent rows, and can go in pairs
        depths, heights = Span(0, 1), depths
    cdef Py_ssize_t start = row.plane * grid.plane_in + job.task.columns.start * grid.channels
    cdef Py_ssize_t depth, upper, lower, last, n, pixels = grid.inputs[LINE] * grid.inputs[WIDTH]
    cdef const word* above
    cdef const word* below
    cdef bint misordered = False
    cdef bint fresh = True
    for depth in range(depths.start, depths.stop):
        upper = depth * grid.inputs[HEIGHT] + heights.start
        last = depth * grid.inputs[HEIGHT] + heights.stop - 1
        n = rows * job.plan.pitch  # run on to whole vectors, unless the array ends there
        n = n if start + last * grid.row_in + n <= job.size else job.task.size_in
        while upper <= last:
            lower = min(upper + 1, last)
            above, below = x + start + upper * grid.row_in, x + start + lower * grid.row_in
            if fresh:
                misordered |= merge_rows(
                    best, where, above, below, <place>(upper * pixels), <place>(lower * pixels),
                    columns, n, job, True, floats, tracked)
            else:
                misordered |= merge_rows(
                    best, where, above, below, <place>(upper * pixels), <place>(lower * pixels),
                    columns, n, job, False, floats, tracked)
            fresh = False
            upper += 2
    return misordered


cdef inline void merge_columns(
    word* restrict best, place* restrict where, const word* left, const place* left_where,
    const word* right, const place* right_where, Py_ssize_t n, bint fresh, bint tracked,
) noexcept nogil:
    """Merge `right` with `left` if `fresh`, or else with what `best` holds already."""
    cdef word a, b
    cdef place a_at, b_at
    cdef Py_ssize_t c
    for c in range(n):
        a, b = left[c] if fresh else best[c], right[c]
        best[c] = max(a, b)
        if tracked:  # the right one can win a tie, if it is from an earlier row
            a_at, b_at = left_where[c] if fresh else where[c], right_where[c]
            where[c] = b_at if (b > a) | ((b == a) & (b_at < a_at)) else a_at


cdef inline void merge(
    word* best, place* where, Merge at, Py_ssize_t n, bint fresh, bint tracked
) noexcept nogil:
    merge_columns(best + at.into, where + at.into, best + at.left, where + at.left,
                  best + at.right, where + at.right, n, fresh, tracked)


cdef inline void merge_windows(
    word* best, place* where, Row row, Py_ssize_t rows, const Job* job, Py_ssize_t channels,
    bint tracked,
) noexcept nogil:
    """Merge the columns of each window of a batch in turn."""
    cdef const Batches* plan = job.plan
    cdef Py_ssize_t r, j, column, origin, into = plan.results
    cdef Merge ends
    cdef Span span
    for r in range(rows):
        origin = r * plan.pitch - job.task.columns.start * channels
        for j in range(job.task.windows.start, job.task.windows.stop):
            span = window(&plan.grid, row.plane, WIDTH, j)
            ends = Merge(into, origin + span.start * channels, origin + (span.stop - 1) * channels)
            merge(best, where, ends, channels, True, tracked)
            for column in range(span.start + 1, span.stop - 1):
                merge(best, where, Merge(into, 0, origin + column * channels), channels, False,
                      tracked)
            into += channels
        next_row(&plan.grid, &row)


cdef inline bint merge_batch(
    word* best, place* where, const word* x, const place* columns, Row first, Py_ssize_t rows,
    const Job* job, bint tracked,
) noexcept nogil:
    """Merge a batch's rows, then its columns. Return whether quick keys may have misled."""
    cdef const Batches* plan = job.plan
    cdef Row row = first
    cdef Py_ssize_t i, at
    cdef bint misordered = False
    cdef Py_ssize_t together = rows if plan.whole else 1
    for i in range(1 if plan.whole else rows):
        at = i * plan.pitch
        if is_float(job, x[0]):
            misordered |= max_over_rows(
                best + at, where + at, x, columns, row, together, job, True, tracked)
        else:
            max_over_rows(best + at, where + at, x, columns, row, together, job, False, tracked)
        next_row(&plan.grid, &row)
    if plan.levelled:
        for i in range(plan.merge_count):
            merge(best, where, plan.merges[i], rows * plan.pitch, True, tracked)
    elif plan.grid.channels == 1:
        merge_windows(best, where, first, rows, job, 1, tracked)
    else:
        merge_windows(best, where, first, rows, job, plan.grid.channels, tracked)
    return misordered


cdef inline bint is_float(const Job* job, word _like) noexcept nogil:
    return sizeof(word) > 1 and job.infinity != 0


cdef inline bint write_keys(word* out, word* best, Py_ssize_t n, const Job* job) noexcept nogil:
    """Turn the n winning keys back into elements. Return whether one of them is a NaN's."""
    cdef const Py_ssize_t* picks = job.picks
    cdef word* keys = best + job.plan.results
    cdef word flip = <word>job.flip, top = 0
    cdef bint floats = is_float(job, top)
    cdef Py_ssize_t i, j
    for i in range(ceil_div(n, UNROLL) if job.plan.levelled else 0):
        for j in range(UNROLL):
            keys[i * UNROLL + j] = best[picks[i * UNROLL + j]]
    for i in range(n):
        top = max(top, keys[i])
        out[i] = quick_key(keys[i], flip, floats)
    return floats and top > job.infinity


cdef inline void write_winners(
    word* out, int64_t* mask, const place* where, const word* x, Row row, Py_ssize_t rows,
    const Job* job, Py_ssize_t channels,
) noexcept nogil:
    """Copy each winner from the input, bit for bit, and store its place if there is a mask."""
    cdef const Grid* grid = &job.plan.grid
    cdef const Py_ssize_t* picks = job.picks
    cdef const word* plane
    cdef Py_ssize_t _r, _j, channel, winner, i = 0, pixels = job.task.size_out // channels
    for _r in range(rows):
        plane = x + row.plane * grid.plane_in
        for _j in range(pixels):
            for channel in range(channels):
                winner = where[picks[i]]
                out[i] = plane[winner * channels + channel]
                if mask:
                    mask[i] = winner
                i += 1
        next_row(grid, &row)


cdef void pool_task(
    word* out, int64_t* mask, const word* x, Job job, Task task, place* columns
) noexcept nogil:
    """Pool one strip of some rows. The thread's scratch memory begins with `columns`."""
    cdef const Batches* plan = job.plan
    cdef const Grid* grid = &plan.grid
    cdef place* where = <place*>aligned(<size_t>(columns + plan.rows * plan.pitch))
    cdef word* best = <word*>(where + plan.cells)
    job.task, job.picks = task, <Py_ssize_t*>(best + plan.cells)
    cdef Py_ssize_t i, at, rows, start = task.start
    cdef int64_t* winners
    cdef bint picked = False
    cdef Row row
    for i in range(plan.pitch):
        columns[i] = <place>(task.columns.start + (i // grid.channels if grid.channels > 1 else i))
    for i in range(1, plan.rows if plan.whole else 0):
        memcpy(columns + i * plan.pitch, columns, plan.pitch * sizeof(place))
    while start < task.stop:
        rows, row = min(plan.rows, task.stop - start), row_number(grid, start)
        at = start * grid.row_out + task.windows.start * grid.channels
        start += rows
        if not picked:
            fill_picks(job.picks, NULL, plan, &task, row, rows)
            picked = not (plan.levelled and grid.table_stride)
        # With no mask to fill, the keys alone do, unless a -0 or a NaN is about.
        if not (mask or place is int64_t
                or merge_batch(best, where, x, columns, row, rows, &job, False)
                or write_keys(out + at, best, rows * task.size_out, &job)):
            continue
        merge_batch(best, where, x, columns, row, rows, &job, True)
        winners = mask + at if mask else mask
        if grid.channels == 1:
            write_winners(out + at, winners, where, x, row, rows, &job, 1)
        else:
            write_winners(out + at, winners, where, x, row, rows, &job, grid.channels)


def max_pool(
    word[::1] out, int64_t[::1] mask, const word[::1] x, windows, int64_t infinity, bint unsigned_,
    int threads,
):
    """Pool the bits of floats with this infinity, or of integers. mask may be None."""
    cdef Batches plan
    cdef Py_ssize_t itemsize = max(4, sizeof(word)) + (0 if mask is None else sizeof(int32_t))
    threads = plan_batches(&plan, grid_of(windows), itemsize, max(8, 32 // sizeof(word)), threads)
    cdef Job job
    job.plan, job.size = &plan, x.shape[0]
    job.infinity, job.flip = infinity, ~largest(<word>0) if unsigned_ else 0
    cdef bint huge = plan.grid.plane_in > INT32_MAX - plan.pitch
    cdef Scratch scratch = new_scratch(
        threads, (8 if huge else 4) * (plan.rows * plan.pitch + plan.cells)
        + sizeof(word) * plan.cells + 8 * plan.picks + 64)
    cdef int64_t* winners = NULL if mask is None else &mask[0]
    cdef Py_ssize_t task
    for task in prange(plan.parts * plan.strips, nogil=True, num_threads=threads):
        if huge:
            pool_task(&out[0], winners, &x[0], job, task_number(&plan, task),
                      <int64_t*>share_of(scratch, threadid()))
        else:
            pool_task(&out[0], winners, &x[0], job, task_number(&plan, task),
                      <int32_t*>share_of(scratch, threadid()))
    free_scratch(scratch)


cdef inline void add_to_winners(
    real* sums, Py_ssize_t size, Py_ssize_t skipped, const real* grad, const int64_t* mask,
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


cdef inline void backward_band(
    stored* out, const stored* grad, const int64_t* mask, const Grid* grid, Band band,
    real* scratch,
) noexcept nogil:
    cdef Py_ssize_t slice_in = grid.inputs[HEIGHT] * grid.row_in
    cdef Py_ssize_t skipped = band.depths.start * slice_in
    cdef Py_ssize_t size = band.depths.stop * slice_in - skipped
    cdef Py_ssize_t slice_pixels = grid.outputs[HEIGHT] * grid.outputs[WIDTH]
    cdef Py_ssize_t n, at, channels = grid.channels, pixel = band.windows.start * slice_pixels
    out += band.plane * grid.plane_in + skipped
    cdef real* sums = <real*>out if sizeof(stored) == sizeof(real) else scratch
    cdef const real* grads
    memset(sums, 0, size * sizeof(real))
    while pixel < band.windows.stop * slice_pixels:
        n = min(CHUNK, band.windows.stop * slice_pixels - pixel)
        at = band.plane * grid.plane_out + pixel * channels
        grads = as_real(grad + at, sums + size, n * channels)
        if channels == 1:
            add_to_winners(sums, size, skipped, grads, mask + at, n, 1)
        else:
            add_to_winners(sums, size, skipped, grads, mask + at, n, channels)
        pixel += n
    if sizeof(stored) < sizeof(real):
        narrow(out, sums, size)


def max_pool_backward(
    stored[::1] out, const stored[::1] grad, const int64_t[::1] mask, windows, int threads
):
    """Clear a band of the input's gradient and add to it while it is in cache."""
    cdef Grid grid = grid_of(windows)
    cdef Bands bands = bands_of(&grid)
    threads = min(threads, grid.planes * bands.per_plane)
    cdef Py_ssize_t band, widened = bands.size + min(CHUNK * grid.channels, grid.plane_out)
    cdef Scratch scratch = new_scratch(threads, 4 * widened if sizeof(stored) == 2 else 0)
    for band in prange(grid.planes * bands.per_plane, nogil=True, num_threads=threads):
        if stored is double:
            backward_band(&out[0], &grad[0], &mask[0], &grid, band_number(&grid, bands, band),
                          <double*>NULL)
        else:
            backward_band(&out[0], &grad[0], &mask[0], &grid, band_number(&grid, bands, band),
                          <float*>share_of(scratch, threadid()))
    free_scratch(scratch)
