# Fast path: small windows, with few channels or one.
#
# Pool a window at *every* element of a stretch of the line, which takes only plain loads. Then one
# shuffle moves the lanes where a window really starts to the front, and the others are dropped.
#
#     line       3 1 4 1 5 9 2 6      windows start at 0, 1, 3, 4, 6 and 7
#     one on     1 4 1 5 9 2 6 5
#     maxima     3 4 4 5 9 9 6 6
#     shuffled   3 4 5 9 6 6 . .
#
# All rows have the same such "groups", so these are planned once, a strip of the row at a time.
from libc.stdint cimport int32_t

from lanes cimport INTS, all_ints, element, ints, lane_numbers, shuffle, unlikely
from reductions cimport (
    ANY, SUM, Job, Pooled, Reduction, Taps, lanes_for, last_start, pool_lanes, start_of,
    store_lanes, sum_of_lanes, taps_for,
)
from rows cimport Part, Row, next_row, part_of, row_before, rows_per_plane
from sizes cimport Span, ceil_div
from windows cimport Grid, absent, length, longest, window

cdef enum:
    STRIP = 256  # groups
    SHORT_LINE = 32  # elements
    SMALL_BLOCK = 512  # elements

cdef struct Group:
    ints order  # for each output, the lane in which its window starts
    ints pixels  # for each output, its window's first
    ints widths  # for each lane, of the window that starts there; in a SUM, for each output
    Py_ssize_t start, at  # its first element and its first output, from those of the row
    int32_t count, width, height, depth  # its outputs, and the size of its largest window

cdef struct Strip:
    Group groups[STRIP]
    Py_ssize_t count, inner  # of groups: all, and those whose spare lanes lie within the strip
    Py_ssize_t width, height, reach  # the most of any group; the last is to its last line's start
    Span windows


cdef inline Grid split_grid(Job* job) noexcept nogil:
    """Return the part of the grid that a plan covers, and leave the job with the rest.

    That is one line. But starting a short row costs more than pooling it, so if there are enough
    planes, then a block of whole planes counts as a row.
    """
    cdef Grid planned = job.grid
    cdef Py_ssize_t spare = planned.planes // (8 * job.tasks)
    cdef Py_ssize_t line = max(planned.width.inputs, planned.width.outputs) * planned.channels
    if line > SHORT_LINE or not spare or planned.width.step:
        planned.depth = planned.height = absent()
        return planned
    cdef Py_ssize_t block = max(1, min(spare, SMALL_BLOCK // job.plane_size))
    while planned.planes % block:
        block -= 1
    job.grid.width.outputs *= block * rows_per_plane(&planned)
    job.grid.depth = absent()
    job.grid.height.outputs, job.grid.height.starts = 1, NULL
    job.grid.planes //= block
    job.plane_size *= block
    return planned


cdef inline void set_lane(
    ints* vector, Py_ssize_t lane, Py_ssize_t value, Py_ssize_t lanes
) noexcept nogil:
    (<int32_t*>vector)[lane * (INTS // lanes)] = value
    (<int32_t*>vector)[(lane + 1) * (INTS // lanes) - 1] = value  # a double's lane takes two


cdef inline void plan_strip(
    Strip* strip, Job* job, Grid grid, Span windows, Py_ssize_t lanes, bint summing
) noexcept nogil:
    """Put as many of these windows into groups as a strip has room for."""
    cdef Py_ssize_t n = windows.start, k = n % grid.width.outputs, channels = grid.channels
    cdef Py_ssize_t c, first, lane, start = 0, free = 0, filled = lanes, count = 0
    cdef Row row = row_before(&grid, n // grid.width.outputs)
    cdef Group* group = strip.groups
    cdef Span columns
    while n < windows.stop and count + channels <= STRIP:
        if k == 0 or n == windows.start:
            next_row(&grid, &row, -1)
            first = row.plane * grid.depth.inputs * job.slice_size + row.line * job.line_size
            if count and (row.height != group.height or row.depth != group.depth):
                filled = lanes
        columns = window(grid.width, 0, k)
        for c in range(channels):
            lane = first + columns.start * channels + c - start
            if filled == lanes or not (0 if summing else free) <= lane < lanes:
                group, start, lane, filled = strip.groups + count, start + lane, 0, 0
                group[0] = Group(all_ints(0), all_ints(0), all_ints(0), start, n * channels + c,
                                 0, 0, row.height, row.depth)
                count += 1
            set_lane(&group.order, filled, lane, lanes)
            set_lane(&group.pixels, filled, row.line * grid.width.inputs + columns.start, lanes)
            set_lane(&group.widths, filled if summing else lane, length(columns), lanes)
            filled, free = filled + 1, lane + 1  # a lane has one width, so it serves one window
            group.count, group.width = filled, max(group.width, length(columns))
        n, k = n + 1, k + 1 if k + 1 < grid.width.outputs else 0
    strip.count, strip.windows = count, Span(windows.start, n)
    finish_strip(strip, job, lanes)


cdef inline void finish_strip(Strip* strip, Job* job, Py_ssize_t lanes) noexcept nogil:
    cdef Py_ssize_t n, last_line
    cdef Group* group
    strip.inner = strip.width = strip.height = strip.reach = 0
    for n in range(strip.count):
        group = strip.groups + n
        if lanes < INTS:  # a shuffle moves the two halves of a double
            group.order += group.order + (lane_numbers() & all_ints(1))
        last_line = (group.depth - 1) * job.slice_size + (group.height - 1) * job.line_size
        strip.reach = max(strip.reach, group.start + last_line)
        strip.width, strip.height = max(strip.width, group.width), max(strip.height, group.height)
        strip.inner += group.at + lanes <= strip.windows.stop * job.grid.channels


cdef inline void pool_groups(
    const element* x, Job* job, Row row, const Group* group, const Group* end,
    Py_ssize_t room, Py_ssize_t side, bint flat, Reduction reduction,
) noexcept nogil:
    """`flat` promises that all the windows have the row's height, and are one slice deep."""
    cdef const element* line = x + start_of(job, row)
    cdef Py_ssize_t at = row.number * job.grid.width.outputs * job.grid.channels
    cdef Py_ssize_t lanes = lanes_for(reduction, x)
    cdef ints above = all_ints(row.line * job.grid.width.inputs)  # pixels
    cdef Row own = row
    cdef Pooled pooled
    cdef Taps taps
    while group < end:
        own.depth = 1 if flat else row.depth * group.depth  # see split_grid
        own.height = row.height if flat else row.height * group.height
        taps = taps_for(side, &own, group.width, group.widths, x + job.size)
        if reduction == SUM:
            pooled = sum_of_lanes(line + group.start, job, own, taps, group.order, True)
        else:
            pooled = pool_lanes(line + group.start, job, own, taps, reduction)
            pooled.values = shuffle(pooled.values, group.order)
            pooled.places = shuffle(pooled.places, group.order) + group.pixels + above
        # A whole vector is quicker to store, and the next group overwrites its spare lanes.
        if side == ANY and unlikely(at + group.at + lanes > room):
            store_lanes(job, at + group.at, pooled, group.count, reduction, x)
        else:
            store_lanes(job, at + group.at, pooled, lanes, reduction, x)
        group += 1


cdef inline Py_ssize_t pool_easy_rows(
    const element* x, Job* job, const Group* groups, const Group* end, Span rows,
    Py_ssize_t furthest, Py_ssize_t side, bint flat, Reduction reduction,
) noexcept nogil:
    """Stop at a row that starts beyond `furthest`, and return its number."""
    cdef Row row = row_before(&job.grid, rows.start)
    while next_row(&job.grid, &row, rows.stop) and start_of(job, row) <= furthest:
        pool_groups(x, job, row, groups, end, 0, side, flat, reduction)
    return row.number


cdef inline void pool_strip(
    const element* x, Job* job, const Strip* strip, Span rows, Reduction reduction
) noexcept nogil:
    """Most groups take unrolled loops, which load and store whole vectors without a check."""
    cdef Py_ssize_t per_row = job.grid.width.outputs, channels = job.grid.channels
    cdef Row row = row_before(&job.grid, rows.start)
    cdef Py_ssize_t height = longest(job.grid.height, row.plane)
    cdef Py_ssize_t depth = longest(job.grid.depth, row.plane)
    cdef Py_ssize_t side = max(strip.width, strip.height * height), room
    cdef Py_ssize_t last = last_start(job, depth, height, strip.reach + 3 * channels)
    cdef bint whole = length(strip.windows) == per_row  # then the next row overwrites spare lanes
    cdef bint flat = element is float and job.grid.height.starts and not job.grid.depth.starts
    cdef const Group* groups = strip.groups
    cdef const Group* end = groups + (strip.count if whole else strip.inner)
    cdef Span easy = Span(rows.start, rows.stop - whole * ceil_div(INTS, per_row * channels))
    if side > 3 or length(easy) <= 0:
        easy.stop = rows.start
    elif side == 3 and flat:
        easy.stop = pool_easy_rows(x, job, groups, end, easy, last, 3, True, reduction)
    elif side == 3:
        easy.stop = pool_easy_rows(x, job, groups, end, easy, last, 3, False, reduction)
    elif side == 1 and reduction == SUM:
        easy.stop = pool_easy_rows(x, job, groups, end, easy, last, 1, False, reduction)
    elif flat:
        easy.stop = pool_easy_rows(x, job, groups, end, easy, last, 2, True, reduction)
    else:
        easy.stop = pool_easy_rows(x, job, groups, end, easy, last, 2, False, reduction)

    row = row_before(&job.grid, easy.stop if whole else rows.start)
    while next_row(&job.grid, &row, rows.stop):
        # Up to here, this task is yet to write.
        room = ((rows.stop - 1 if whole else row.number) * per_row + strip.windows.stop) * channels
        pool_groups(x, job, row, end if row.number < easy.stop else groups, groups + strip.count,
                    room, ANY, False, reduction)


cdef inline void pool_small_windows(
    const element* x, Job* job, Py_ssize_t task, Strip* strip, Reduction reduction
) noexcept nogil:
    cdef Grid planned = split_grid(job)
    cdef Part part = part_of(&job.grid, task, job.tasks)
    cdef Py_ssize_t plane, per_plane = rows_per_plane(&job.grid)
    cdef Span windows, alike = part.rows
    while alike.start < part.rows.stop:
        if job.grid.width.step:  # each plane has windows of its own
            plane = alike.start // per_plane
            alike.stop = min(part.rows.stop, (plane + 1) * per_plane)
            planned.width.starts = job.grid.width.starts + plane * job.grid.width.step
            planned.width.stops = job.grid.width.stops + plane * job.grid.width.step
        windows = part.windows
        while windows.start < windows.stop:
            plan_strip(strip, job, planned, windows, lanes_for(reduction, x), reduction == SUM)
            pool_strip(x, job, strip, alike, reduction)
            windows.start = strip.windows.stop
        alike.start = alike.stop
