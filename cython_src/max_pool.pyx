"""Max pooling in two steps that both vectorise: over a window's rows, then over its columns.

Every dtype is compared as integer keys, in which NaN is the largest and -0 equals 0.
"""
from cython.parallel cimport prange, threadid
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t
from libc.string cimport memset

from floats cimport narrow, real, stored, widen
from scratch cimport Scratch, aligned, ceil_div, free_scratch, new_scratch, share_of
from windows cimport (
    DEPTH, HEIGHT, LEVELS, WIDTH, Grid, Row, Span, band_depth, fill_picks, grid_of, next_row,
    row_count, row_number, widest_window, window, windows_meeting,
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
    BATCH = 4096  # bytes of keys that are merged at once, so that their levels stay in L1
    CHUNK = 256

cdef struct Job:
    Grid grid
    int64_t infinity  # the bits of a float's infinity; 0 for integers
    int64_t flip  # the top bit, for unsigned integers
    Py_ssize_t size  # of the input
    Py_ssize_t levels  # 1 if the windows are merged one by one instead
    Py_ssize_t pitch, rows, level_size  # a batch: `rows` rows, `pitch` apart


cdef inline word largest(word _like) noexcept nogil:
    return <word>((<unsigned long long>1 << (8 * sizeof(word) - 1)) - 1)


cdef inline word key_of(word bits, word infinity, word flip, bint is_float) noexcept nogil:
    if not is_float:
        return bits ^ flip
    cdef word size = bits & largest(bits)
    cdef word key = -size if bits < 0 else size
    return largest(bits) if size > infinity else key


cdef inline word bits_of(word key, word flip, bint is_float) noexcept nogil:
    """Undo key_of, except for -0 and the NaNs."""
    if not is_float:
        return key ^ flip
    return <word>(-key | ~largest(key)) if key < 0 else key


cdef inline word merge_rows(
    word* best, place* where, const word* upper, const word* lower, place upper_at, place lower_at,
    const place* columns, Py_ssize_t n, const Job* job, bint fresh, bint is_float, bint tracked,
) noexcept nogil:
    """Merge two input rows into `best`. Return nonzero if a -0 is among them."""
    cdef word infinity = <word>job.infinity, flip = <word>job.flip
    cdef word key, other, negative_zero = 0, sign = ~largest(flip)
    cdef place at, old_at = 0
    cdef Py_ssize_t c
    for c in range(n):
        key = key_of(upper[c], infinity, flip, is_float)
        other = key_of(lower[c], infinity, flip, is_float)
        at = (lower_at if other > key else upper_at) + (columns[c] if tracked else 0)
        key = max(key, other)
        if not fresh:
            other = best[c]
            old_at = where[c] if tracked else 0
            at = at if key > other else old_at  # strictly: the earlier row wins a tie
            key = max(key, other)
        negative_zero |= is_float & ((upper[c] == sign) | (lower[c] == sign))
        best[c] = key
        if tracked:
            where[c] = at
    return negative_zero


cdef inline bint max_over_rows(
    word* best, place* where, const word* x, const place* columns, Row row, const Job* job,
    bint is_float, bint tracked,
) noexcept nogil:
    """Step one: in each column, the maximum over the rows of one output row's windows."""
    cdef const Grid* grid = &job.grid
    cdef Span depths = window(grid, row.plane, DEPTH, row.depth)
    cdef Span heights = window(grid, row.plane, HEIGHT, row.height)
    if grid.inputs[HEIGHT] == 1:  # then the depths are adjacent rows, and can go in pairs
        depths, heights = Span(0, 1), depths
    cdef const word* plane = x + row.plane * grid.plane_in
    cdef Py_ssize_t depth, upper, lower, last, n, width = grid.inputs[WIDTH]
    cdef bint fresh = True, negative_zero = False
    for depth in range(depths.start, depths.stop):
        upper = depth * grid.inputs[HEIGHT] + heights.start
        last = depth * grid.inputs[HEIGHT] + heights.stop - 1
        # Run on into the next row for the sake of whole vectors, unless the array ends there.
        n = job.pitch if plane + last * grid.row_in + job.pitch <= x + job.size else grid.row_in
        while upper <= last:
            lower = min(upper + 1, last)
            if fresh:
                negative_zero |= 0 != merge_rows(
                    best, where, plane + upper * grid.row_in, plane + lower * grid.row_in,
                    <place>(upper * width), <place>(lower * width), columns, n, job,
                    True, is_float, tracked)
            else:
                negative_zero |= 0 != merge_rows(
                    best, where, plane + upper * grid.row_in, plane + lower * grid.row_in,
                    <place>(upper * width), <place>(lower * width), columns, n, job,
                    False, is_float, tracked)
            fresh = False
            upper += 2
    return negative_zero


cdef inline void merge_columns(
    word* best, place* where, Py_ssize_t into, Py_ssize_t left, Py_ssize_t right, Py_ssize_t n,
    bint tracked,
) noexcept nogil:
    """Merge two runs of keys. The one on the right can win a tie, if it is from an earlier row."""
    cdef word a, b
    cdef place a_at, b_at
    cdef Py_ssize_t c
    for c in range(n):
        a, b = best[left + c], best[right + c]
        best[into + c] = max(a, b)
        if tracked:
            a_at, b_at = where[left + c], where[right + c]
            where[into + c] = b_at if (b > a) | ((b == a) & (b_at < a_at)) else a_at


cdef inline void max_over_columns(
    word* out, int64_t* mask, word* best, place* where, Py_ssize_t* picks, Row row,
    Py_ssize_t rows, const Job* job, bint tracked,
) noexcept nogil:
    """Step two: the maximum over each window's columns, for a batch of rows."""
    cdef const Grid* grid = &job.grid
    cdef Py_ssize_t r, j, level, column, channel, at, spot = job.level_size
    cdef Py_ssize_t channels = grid.channels, n = grid.row_out, picked_plane = -1
    cdef Span span
    for level in range(1, job.levels):
        merge_columns(best, where, level * job.level_size, (level - 1) * job.level_size,
                      level * channels, rows * job.pitch, tracked)
    for r in range(rows):
        at = r * job.pitch
        if job.levels > 1:
            if grid.table_stride and row.plane != picked_plane:
                picked_plane = row.plane
                fill_picks(picks, grid, row.plane, job.level_size)
            for j in range(n):
                out[r * n + j] = best[at + picks[j]]
                if tracked:
                    mask[r * n + j] = where[at + picks[j]]
        else:  # wide windows, or enough channels to fill the vectors
            for j in range(grid.outputs[WIDTH]):
                span = window(grid, row.plane, WIDTH, j)
                merge_columns(best, where, spot, at + span.start * channels,
                              at + (span.stop - 1) * channels, channels, tracked)
                for column in range(span.start + 1, span.stop - 1):
                    merge_columns(best, where, spot, spot, at + column * channels, channels,
                                  tracked)
                for channel in range(channels):
                    out[r * n + j * channels + channel] = best[spot + channel]
                if tracked:
                    for channel in range(channels):
                        mask[r * n + j * channels + channel] = where[spot + channel]
        next_row(grid, &row)


cdef inline bint pool_batch(
    word* out, int64_t* mask, const word* x, word* best, place* where, const place* columns,
    Py_ssize_t* picks, Row first, Py_ssize_t rows, const Job* job, bint is_float, bint tracked,
) noexcept nogil:
    """Pool some rows. Return whether a -0 or a NaN may have lost its exact bits on the way."""
    cdef Row row = first
    cdef Py_ssize_t r, i
    cdef bint negative_zero = False
    cdef word flip = <word>job.flip, top = 0
    for r in range(rows):
        negative_zero |= max_over_rows(
            best + r * job.pitch, where + r * job.pitch, x, columns, row, job, is_float, tracked)
        next_row(&job.grid, &row)
    max_over_columns(out, mask, best, where, picks, first, rows, job, tracked)
    for i in range(rows * job.grid.row_out):
        top = max(top, out[i])
        out[i] = bits_of(out[i], flip, is_float)
    return is_float and (negative_zero or top == largest(top))


cdef void pool_rows(
    word* out, int64_t* mask, const word* x, Py_ssize_t start, Py_ssize_t stop, Job job,
    place* columns,
) noexcept nogil:
    """One thread's work. Its scratch memory begins with `columns`."""
    cdef const Grid* grid = &job.grid
    cdef Py_ssize_t cells = max(job.levels, 2) * job.level_size, n = grid.row_out
    cdef place* where = columns + job.pitch
    cdef word* best = <word*>aligned(<size_t>(where + cells))
    cdef Py_ssize_t* picks = <Py_ssize_t*>aligned(<size_t>(best + cells))
    cdef int64_t* own_mask = <int64_t*>(picks + n)
    cdef Py_ssize_t i, rows
    for i in range(job.pitch):
        columns[i] = <place>(i // grid.channels if grid.channels > 1 else i)
    fill_picks(picks, grid, 0, job.level_size)

    cdef word* y
    cdef int64_t* winners
    cdef Row row
    cdef bint unsure
    while start < stop:
        rows, row = min(job.rows, stop - start), row_number(grid, start)
        y, winners = out + start * n, mask + start * n if mask else own_mask
        if not job.infinity and mask:
            pool_batch(y, winners, x, best, where, columns, picks, row, rows, &job, False, True)
        elif not job.infinity:
            pool_batch(y, winners, x, best, where, columns, picks, row, rows, &job, False, False)
        elif mask or pool_batch(
            y, winners, x, best, where, columns, picks, row, rows, &job, True, False
        ):
            unsure = pool_batch(
                y, winners, x, best, where, columns, picks, row, rows, &job, True, True)
            if unsure:
                copy_winners(y, winners, x, row, rows, grid)
        start += rows


cdef inline void copy_winners(
    word* out, const int64_t* mask, const word* x, Row row, Py_ssize_t rows, const Grid* grid
) noexcept nogil:
    cdef Py_ssize_t _r, _j, channel, i = 0
    for _r in range(rows):
        for _j in range(grid.outputs[WIDTH]):
            for channel in range(grid.channels):
                out[i] = x[row.plane * grid.plane_in + mask[i] * grid.channels + channel]
                i += 1
        next_row(grid, &row)


def max_pool(
    word[::1] out, int64_t[::1] mask, const word[::1] x, windows, int64_t infinity, bint unsigned_,
    int threads,
):
    """Pool the bits of floats with this infinity, or of integers. mask may be None."""
    cdef Job job
    job.grid, job.size = grid_of(windows), x.shape[0]
    job.infinity, job.flip = infinity, ~largest(<word>0) if unsigned_ else 0
    job.levels = widest_window(&job.grid)
    job.levels = 1 if job.levels > LEVELS or job.grid.channels >= 16 else max(job.levels, 2)
    cdef Py_ssize_t lanes = max(8, 32 // sizeof(word)), total = row_count(&job.grid)
    job.pitch = ceil_div(job.grid.row_in, lanes) * lanes
    job.rows = min(total, max(1, BATCH // (job.pitch * <Py_ssize_t>max(4, sizeof(word)))))
    job.level_size = aligned(job.rows * job.pitch + job.levels * job.grid.channels)

    threads = min(threads, total)
    cdef Py_ssize_t cells = max(job.levels, 2) * job.level_size
    cdef Scratch scratch = new_scratch(
        threads, 8 * (job.pitch + cells + (job.rows + 1) * job.grid.row_out)
        + sizeof(word) * cells + 128
    )
    cdef int64_t* winners = NULL if mask is None else &mask[0]
    cdef Py_ssize_t part, start, stop
    for part in prange(threads, nogil=True, num_threads=threads):
        start, stop = total * part // threads, total * (part + 1) // threads
        if job.grid.plane_in <= INT32_MAX:
            pool_rows(&out[0], winners, &x[0], start, stop, job, <int32_t*>share_of(scratch, part))
        else:
            pool_rows(&out[0], winners, &x[0], start, stop, job, <int64_t*>share_of(scratch, part))
    free_scratch(scratch)


cdef inline void add_to_winners(
    real* sums, Py_ssize_t size, Py_ssize_t skipped, const stored* grad, const int64_t* mask,
    Py_ssize_t n, Py_ssize_t channels,
) noexcept nogil:
    """Add n gradients to those of their winners that lie in a band, `skipped` into the plane."""
    cdef real chunk[CHUNK]
    cdef Py_ssize_t i, done = 0, channel = 0
    cdef size_t at
    while done < n:
        widen(&chunk[0], grad + done, min(CHUNK, n - done))
        for i in range(min(CHUNK, n - done)):
            at = mask[done + i] * channels + channel - skipped
            if at < <size_t>size:
                sums[at] += chunk[i]
            channel = channel + 1 if channel + 1 < channels else 0
        done += CHUNK


cdef inline void backward_band(
    stored* out, const stored* grad, const int64_t* mask, const Grid* grid, Py_ssize_t plane,
    Span band, real* sums,
) noexcept nogil:
    cdef Py_ssize_t slice_in = grid.inputs[HEIGHT] * grid.row_in
    cdef Py_ssize_t slice_out = grid.outputs[HEIGHT] * grid.row_out
    cdef Py_ssize_t skipped = band.start * slice_in, size = (band.stop - band.start) * slice_in
    cdef Span meeting = windows_meeting(grid, plane, band)
    cdef Py_ssize_t first = plane * grid.plane_out + meeting.start * slice_out
    cdef Py_ssize_t n = (meeting.stop - meeting.start) * slice_out
    out += plane * grid.plane_in + skipped
    if sizeof(stored) == sizeof(real):
        sums = <real*>out
    memset(sums, 0, size * sizeof(real))
    if grid.channels == 1:
        add_to_winners(sums, size, skipped, grad + first, mask + first, n, 1)
    else:
        add_to_winners(sums, size, skipped, grad + first, mask + first, n, grid.channels)
    if sizeof(stored) < sizeof(real):
        narrow(out, sums, size)


def max_pool_backward(
    stored[::1] out, const stored[::1] grad, const int64_t[::1] mask, windows, int threads
):
    """Clear a band of the input's gradient and add to it while it is in cache."""
    cdef Grid grid = grid_of(windows)
    cdef Py_ssize_t depth = band_depth(&grid), bands = ceil_div(grid.inputs[DEPTH], depth)
    cdef Py_ssize_t band_size = depth * grid.inputs[HEIGHT] * grid.row_in
    threads = min(threads, grid.planes * bands)
    cdef Scratch scratch = new_scratch(threads, 4 * band_size if sizeof(stored) == 2 else 0)
    cdef Py_ssize_t task
    cdef Span band
    for task in prange(grid.planes * bands, nogil=True, num_threads=threads):
        band = Span(task % bands * depth, min((task % bands + 1) * depth, grid.inputs[DEPTH]))
        if stored is double:
            backward_band(&out[0], &grad[0], &mask[0], &grid, task // bands, band, <double*>NULL)
        else:
            backward_band(&out[0], &grad[0], &mask[0], &grid, task // bands, band,
                          <float*>share_of(scratch, threadid()))
    free_scratch(scratch)
