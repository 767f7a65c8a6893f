# What the vector paths share: pooling a vector of windows at once, one in each lane.
#
# Lane n has the window whose first element is x[n]. A "tap" is one column of every lane's window,
# so on each line it is a plain load, one pixel further on than the last.
from lanes cimport (
    INTS, all_doubles, all_ints, any_lane, as_longs, beats, choose, doubles, element, exceeds,
    floats, ints, is_nan, keeping_nan, larger, load, load_doubles, shuffle, store, store_means,
    store_words, takes_over, unlikely,
)
from rows cimport Row
from sizes cimport prefetch
from windows cimport Grid

cdef enum:
    ANY = 0  # side of a window
    AHEAD = 4096  # bytes

cdef enum Reduction:  # always passed as a constant, so that each gets loops of its own
    MAX, MAX_AND_PLACE, MEAN, SUM

cdef struct Job:
    Grid grid
    void* out
    char* mask
    int mask_size  # of an item
    const void* x
    Py_ssize_t tasks
    Py_ssize_t line_size, slice_size, plane_size, size  # of x, in elements

cdef struct Taps:
    Py_ssize_t count
    ints widths  # each lane heeds so many taps
    const void* end  # of x, if a load might pass it

cdef struct Pooled:
    ints values  # elements, or the bits of doubles for a mean
    ints places  # in pixels, from the window's first


cdef inline Job job_of(
    Grid grid, void* out, const void* x, Py_ssize_t size, Py_ssize_t tasks
) noexcept nogil:
    cdef Py_ssize_t line = grid.width.inputs * grid.channels, slice = grid.height.inputs * line
    return Job(grid, out, NULL, 0, x, tasks, line, slice, grid.depth.inputs * slice, size)


cdef inline Py_ssize_t lanes_for(Reduction reduction, const element* _like) noexcept nogil:
    return INTS // 2 if reduction == MEAN or element is double else INTS


cdef inline Py_ssize_t start_of(Job* job, Row row) noexcept nogil:
    """Return where in x the first line under a row begins."""
    return row.plane * job.plane_size + row.line * job.line_size


cdef inline Py_ssize_t last_start(
    Job* job, Py_ssize_t depth, Py_ssize_t height, Py_ssize_t reach
) noexcept nogil:
    """Return how late a row can start, if no load from so far along it is to pass x's end."""
    return job.size - (depth - 1) * job.slice_size - (height - 1) * job.line_size - reach - 4 * INTS


cdef inline Taps taps_for(
    Py_ssize_t side, Row* row, Py_ssize_t widest, ints widths, const void* end
) noexcept nogil:
    """A constant `side` promises that no window is wider or higher, and that no load passes the
    end. The compiler then unrolls the loops."""
    if side == ANY:
        return Taps(widest, widths, end)
    row.height = min(row.height, side)
    return Taps(side, widths, NULL)


cdef inline Pooled either(ints mask, Pooled a, Pooled b) noexcept nogil:
    return Pooled(choose(mask, a.values, b.values), choose(mask, a.places, b.places))


cdef inline Pooled merge(
    Pooled best, Pooled later, Py_ssize_t pixels, bint nans, const element* like
) noexcept nogil:
    """Take in the maxima of a part of the windows that begins so many pixels later."""
    later.places += all_ints(pixels)
    if nans:
        return either(takes_over(later.values, best.values, like), later, best)
    return Pooled(larger(later.values, best.values, like),
                  choose(beats(later.values, best.values, like), later.places, best.places))


cdef inline Pooled max_of_line(
    const element* x, Job* job, Taps taps, bint nans, ints* seen
) noexcept nogil:
    cdef ints tapped, first = load(x, taps.end)
    cdef Pooled best = Pooled(first, all_ints(0))
    cdef Py_ssize_t tap
    prefetch(<const char*>x + AHEAD)
    for tap in range(1, taps.count):
        tapped = load(x + tap * job.grid.channels, taps.end)
        tapped = choose(exceeds(taps.widths, all_ints(tap)), tapped, first)  # it cannot win twice
        best = merge(best, Pooled(tapped, all_ints(0)), tap, nans, x)
        seen[0] = keeping_nan(seen[0], tapped, x)
    seen[0] = keeping_nan(seen[0], first, x)
    return best


cdef inline Pooled max_of_slice(
    const element* x, Job* job, Row row, Taps taps, bint nans, ints* seen
) noexcept nogil:
    cdef Pooled later, best = max_of_line(x, job, taps, nans, seen)
    cdef Py_ssize_t h, line
    for line in range(1, row.height if taps.end else taps.count):
        h = min(line, row.height - 1)
        later = max_of_line(x + h * job.line_size, job, taps, nans, seen)
        best = merge(best, later, h * job.grid.width.inputs, nans, x)
    return best


cdef inline Pooled max_of_box(
    const element* x, Job* job, Row row, Taps taps, bint nans, ints* seen
) noexcept nogil:
    """Visit the windows in C order, so that the first wins a tie."""
    cdef Pooled later, best = max_of_slice(x, job, row, taps, nans, seen)
    cdef Py_ssize_t d, pixels = job.grid.height.inputs * job.grid.width.inputs
    for d in range(1, row.depth):
        later = max_of_slice(x + d * job.slice_size, job, row, taps, nans, seen)
        best = merge(best, later, d * pixels, nans, x)
    return best


cdef inline Pooled max_of_lanes(const element* x, Job* job, Row row, Taps taps) noexcept nogil:
    """Comparing is twice as quick if it need not heed NaN, so hope that there is none."""
    cdef ints seen = all_ints(0)
    cdef Pooled best = max_of_box(x, job, row, taps, False, &seen)
    if unlikely(any_lane(is_nan(seen, x))):
        best = max_of_box(x, job, row, taps, True, &seen)
    return best


cdef inline doubles column_sums(
    const element* x, Job* job, Row row, const void* end
) noexcept nogil:
    cdef doubles sums = load_doubles(x, end)
    cdef Py_ssize_t d, h
    for h in range(1, row.height):
        sums += load_doubles(x + h * job.line_size, end)
    for d in range(1, row.depth):
        for h in range(row.height):
            sums += load_doubles(x + d * job.slice_size + h * job.line_size, end)
    return sums


cdef inline Pooled mean_of_lanes(
    const element* x, Job* job, Row row, Taps taps
) noexcept nogil:
    cdef doubles lines = all_doubles(row.depth * row.height), size = lines
    cdef doubles column, total = column_sums(x, job, row, taps.end)
    cdef Py_ssize_t tap
    cdef ints inside
    for tap in range(1, taps.count):
        column = column_sums(x + tap * job.grid.channels, job, row, taps.end)
        inside = exceeds(taps.widths, all_ints(tap))
        total = <doubles>choose(inside, <ints>(total + column), <ints>total)
        size += <doubles>(<ints>lines & inside)
    return Pooled(<ints>(total / size), all_ints(0))


cdef inline Pooled sum_of_lanes(
    const element* x, Job* job, Row row, Taps taps, ints order, bint shuffled
) noexcept nogil:
    """Sum in C order, in x's own precision. Windows may be empty, and several may start at one
    element, so lane n's can start at x[order[n]]."""
    cdef ints tapped, total = all_ints(0)
    cdef Py_ssize_t d, h, tap
    for d in range(row.depth):
        for h in range(row.height):
            for tap in range(taps.count):
                tapped = load(
                    x + d * job.slice_size + h * job.line_size + tap * job.grid.channels, taps.end)
                tapped = shuffle(tapped, order) if shuffled else tapped
                tapped &= exceeds(taps.widths, all_ints(tap))
                if element is double:
                    total = <ints>(<doubles>total + <doubles>tapped)
                else:
                    total = <ints>(<floats>total + <floats>tapped)
    return Pooled(total, all_ints(0))


cdef inline Pooled pool_lanes(
    const element* x, Job* job, Row row, Taps taps, Reduction reduction
) noexcept nogil:
    if reduction == SUM:
        return sum_of_lanes(x, job, row, taps, all_ints(0), False)
    if reduction == MEAN:
        return mean_of_lanes(x, job, row, taps)
    return max_of_lanes(x, job, row, taps)


cdef inline void store_lanes(
    Job* job, Py_ssize_t at, Pooled pooled, Py_ssize_t count, Reduction reduction,
    const element* like,
) noexcept nogil:
    """Write the first so many lanes to the output, and to the mask. Places are in the plane."""
    cdef int width = max(4, sizeof(element))
    if reduction == MEAN:
        store_means(job.out, at, <doubles>pooled.values, count, like)
    else:
        store(<element*>job.out + at, pooled.values, count)
    if reduction == MAX_AND_PLACE and job.mask_size == 4:
        store_words(job.mask + 4 * at, pooled.places, width, 4, count)
    elif reduction == MAX_AND_PLACE:
        pooled.places = as_longs(pooled.places) if width == 8 else pooled.places
        store_words(job.mask + 8 * at, pooled.places, width, 8, count)
