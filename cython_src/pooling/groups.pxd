# The plan for small windows: pool a "group" of them side by side, one in each lane of a vector.
#
# A "tap" fetches one element for every lane. Neighbouring windows lie so close together that it can
# be "picked" from one short stretch of a line. With many channels, the lanes are instead the
# channels of one window, and a tap is a plain load.
#
# All rows of the output have the same groups, so those are worked out once, a strip at a time.
from libc.stdint cimport INT32_MAX, int32_t
from libc.string cimport memcpy

from lanes cimport INTS, REACH, Kind, all_ints, choose, exceeds, ints, load_words, pick_words, word
from sizes cimport Span, is_empty, prefetch, share
from windows cimport DEPTH, HEIGHT, WIDTH, Grid, Lines, lines_under, window

cdef enum:
    SIDE = 8  # of the largest window that a group can hold
    LANES = 16  # at most
    STRIP = 96  # groups
    BATCH = STRIP * LANES  # results, which stay in L1 until they are written out
    BATCH_ROWS = 256
    SHORT_LINE = 32  # elements
    AHEAD = 4096  # bytes

cdef struct Plan:
    Grid grid
    Py_ssize_t itemsize, lanes, side
    bint picked
    bint folded  # is a row a whole slice of the output, so that a group can span short lines?
    Py_ssize_t rows, row_size, rows_per_slice, rows_per_plane
    Py_ssize_t tasks
    bint cuts_rows  # does each task take a piece of every row, or else some rows whole?

cdef struct Group:  # whole cache lines, so that no vector straddles two
    Py_ssize_t count  # of outputs
    Py_ssize_t start, pixel  # where it begins in its lines, in elements and in pixels
    Py_ssize_t width  # of the one window, unless taps are picked
    Py_ssize_t _padding[4]
    # If they are, for each lane: its window's first pixel and size, and where each tap finds it.
    int32_t pixels[LANES]
    int32_t heights[LANES]
    int32_t widths[LANES]
    double areas[LANES]  # width times height, or the width alone unless rows are folded
    int32_t offsets[SIDE][LANES]

cdef struct Style:  # passed as a constant, so that each style gets an unrolled loop of its own
    Kind kind
    Py_ssize_t lanes, side
    bint picked
    bint flat  # is every window one slice deep?

cdef struct Batch:  # one strip of some rows. Its outputs are consecutive
    Group groups[STRIP]
    Lines lines[BATCH_ROWS]
    Py_ssize_t group_count, rows, row_size, start
    Py_ssize_t safe_rows  # the rest might read past the end of the input
    bint roomy  # may a store run on past its outputs, into those that this task writes next?
    Span task_rows, task_strips, strip  # the last two are outputs of a row
    Span alike  # the rows with these groups that are left


cdef inline bint windows_fit(const Grid* grid, Py_ssize_t side) noexcept nogil:
    return grid.widest <= side and grid.tallest <= side


cdef inline Plan make_plan(Grid grid, int itemsize, int lanes, int tasks) noexcept nogil:
    cdef Plan plan
    cdef Py_ssize_t slices = grid.planes * grid.outputs[DEPTH]
    plan.grid, plan.itemsize, plan.lanes = grid, itemsize, lanes
    plan.side = max(grid.widest, grid.tallest, 2)
    plan.picked = grid.channels < lanes and 2 * (grid.widest - 1) * grid.channels < reach(&plan)
    plan.folded = (plan.picked and grid.line_in <= SHORT_LINE and grid.inputs[HEIGHT] <= BATCH
                   and slices >= 8 and not grid.table_stride)
    plan.rows_per_slice = 1 if plan.folded else grid.outputs[HEIGHT]
    plan.rows_per_plane = grid.outputs[DEPTH] * plan.rows_per_slice
    plan.rows = slices * plan.rows_per_slice
    plan.row_size = grid.line_out * (grid.outputs[HEIGHT] if plan.folded else 1)
    plan.tasks, plan.cuts_rows = tasks, plan.rows < min(4 * tasks, grid.outputs[WIDTH])
    return plan


cdef inline Py_ssize_t reach(const Plan* plan) noexcept nogil:
    return REACH if plan.lanes == INTS else REACH // 2


cdef inline Py_ssize_t line_of(
    const Plan* plan, Lines lines, Py_ssize_t depth, Py_ssize_t height
) noexcept nogil:
    """Count a line from the first. A window that has run out of lines repeats its last."""
    return depth * plan.grid.inputs[HEIGHT] + (min(height, lines.height - 1) if height else 0)


cdef inline ints fetch(
    const word* x, const Plan* plan, const Group* group, Lines lines, Py_ssize_t line,
    Py_ssize_t tap, Style style,
) noexcept nogil:
    """Read one tap of a group. A window that has run out of columns repeats its last."""
    x += lines.start + line * plan.grid.line_in + group.start
    if tap == 0:
        prefetch(<const char*>x + AHEAD)
        if style.picked and sizeof(word) * style.lanes >= 64:
            prefetch(<const char*>x + AHEAD + 64)
    if style.picked:
        return pick_words(x, group.offsets[tap], sizeof(word), style.lanes)
    if tap:
        x += min(tap, group.width - 1) * plan.grid.channels
    return load_words(x, sizeof(word))


cdef inline ints reaches(const Group* group, Py_ssize_t height) noexcept nogil:
    """Mark the lanes whose windows reach down to this line. Only in folded rows do they differ."""
    return exceeds(load_words(group.heights, 4), all_ints(height))


cdef struct Output:  # in a row
    Py_ssize_t height, column, channel


cdef inline void advance(const Grid* grid, Output* output, Py_ssize_t channels) noexcept nogil:
    output.channel += channels
    if output.channel == grid.channels:
        output.channel, output.column = 0, output.column + 1
        if output.column == grid.outputs[WIDTH]:
            output.column, output.height = 0, output.height + 1


cdef inline void pack_windows(
    Group* restrict group, const Plan* plan, Py_ssize_t plane, Output* restrict output,
    Py_ssize_t most,
) noexcept nogil:
    """Make a group of as many of the next outputs as one pick can reach."""
    cdef Grid grid = plan.grid
    cdef int32_t[LANES] starts, pixels, heights, widths
    cdef Py_ssize_t pixel, start, last, least = 0, greatest = 0, origin = 0, lane = 0
    cdef Span columns, lines = Span(0, INT32_MAX)
    cdef int i
    for i in range(INTS):  # spare lanes do harmless work
        starts[i], pixels[i], heights[i], widths[i] = 0, 0, 1, 1
    while lane < min(most, plan.lanes):
        columns = window(&grid, plane, WIDTH, output.column)
        if plan.folded:
            lines = window(&grid, plane, HEIGHT, output.height)
        pixel = lines.start * grid.inputs[WIDTH] + columns.start
        if lane == 0:
            group.pixel, origin = pixel, pixel * grid.channels + output.channel
        start = pixel * grid.channels + output.channel - origin
        last = start + (columns.stop - columns.start - 1) * grid.channels
        if max(greatest, last) - min(least, start) >= reach(plan):
            break
        least, greatest = min(least, start), max(greatest, last)
        starts[lane], pixels[lane] = start, pixel - group.pixel
        heights[lane], widths[lane] = lines.stop - lines.start, columns.stop - columns.start
        lane += 1
        advance(&grid, output, 1)
    group.count, group.start = lane, origin + least
    set_lanes(group.pixels, pixels, plan)
    set_lanes(group.heights, heights, plan)
    set_lanes(group.widths, widths, plan)
    for i in range(INTS // 2):
        group.areas[i] = widths[i] * (heights[i] if plan.folded else 1)
    set_offsets(group, starts, widths, least, plan)


cdef inline void set_lanes(int32_t* lanes, const int32_t* values, const Plan* plan) noexcept nogil:
    cdef int i
    memcpy(lanes, values, sizeof(ints))
    for i in range(0 if plan.lanes == INTS else INTS // 2):  # a double's lane takes two
        lanes[2 * i] = lanes[2 * i + 1] = values[i]


cdef inline void set_offsets(
    Group* group, const int32_t* starts, const int32_t* widths, int32_t least, const Plan* plan
) noexcept nogil:
    cdef ints first = load_words(starts, 4) - all_ints(least), sizes = load_words(widths, 4)
    cdef ints offsets = first
    cdef int i, tap
    for tap in range(plan.side):
        offsets = choose(
            exceeds(sizes, all_ints(tap)), first + all_ints(tap * plan.grid.channels), offsets)
        memcpy(group.offsets[tap], &offsets, sizeof(ints))
        for i in range(INTS - 1 if plan.itemsize == 8 else -1, -1, -1):  # picked as two halves
            group.offsets[tap][i] = 2 * group.offsets[tap][i // 2] + i % 2


cdef inline void pack_channels(
    Group* group, const Plan* plan, Py_ssize_t plane, Output* output
) noexcept nogil:
    """Make a group of the next channels of one window."""
    cdef const Grid* grid = &plan.grid
    cdef Span columns = window(grid, plane, WIDTH, output.column)
    group.count = min(plan.lanes, grid.channels - output.channel)
    group.pixel, group.start = columns.start, columns.start * grid.channels + output.channel
    group.width = columns.stop - columns.start
    advance(grid, output, group.count)


cdef inline void fill_groups(const Plan* plan, Batch* batch, Py_ssize_t plane) noexcept nogil:
    """Work out the groups of the strip that follows the batch's last."""
    cdef Py_ssize_t at = batch.strip.stop, channels = plan.grid.channels, line = plan.grid.line_out
    cdef Output output = Output(0, 0, 0)
    cdef Group* group
    if at:
        output = Output(at // line, at % line // channels, at % channels)
    batch.strip.start, batch.group_count = at, 0
    while at < batch.task_strips.stop and batch.group_count < STRIP:
        group = &batch.groups[batch.group_count]
        if plan.picked:
            pack_windows(group, plan, plane, &output, batch.task_strips.stop - at)
        else:
            pack_channels(group, plan, plane, &output)
        at += group.count
        batch.group_count += 1
    batch.strip.stop = at


cdef inline void fill_lines(const Plan* plan, Batch* batch, Py_ssize_t first) noexcept nogil:
    """Find the input lines under each row of a batch."""
    cdef Grid grid = plan.grid
    cdef Py_ssize_t row, later, rows = batch.rows, period = plan.rows_per_plane
    cdef Py_ssize_t plane = first // period, depth = 0, height = first - plane * period
    cdef Span heights = Span(0, grid.tallest)
    cdef Lines lines
    if height >= plan.rows_per_slice:
        depth, height = height // plan.rows_per_slice, height % plan.rows_per_slice
    for row in range(min(rows, period)):
        if not plan.folded:
            heights = window(&grid, plane, HEIGHT, height)
        lines = lines_under(&grid, plane, window(&grid, plane, DEPTH, depth), heights)
        later = row
        while later < rows:  # the planes that follow are alike
            batch.lines[later] = lines
            later, lines.start = later + period, lines.start + grid.plane_in
        height += 1
        if height == plan.rows_per_slice:
            height, depth = 0, depth + 1
            if depth == grid.outputs[DEPTH]:
                depth, plane = 0, plane + 1


cdef inline Py_ssize_t count_safe_rows(const Plan* plan, const Batch* batch) noexcept nogil:
    cdef const Grid* grid = &plan.grid
    cdef Py_ssize_t row, lines, end = grid.planes * grid.plane_in - REACH
    if batch.lines[batch.rows - 1].start + 2 * grid.plane_in <= end:
        return batch.rows
    for row in range(batch.rows):
        lines = (batch.lines[row].depth - 1 + plan.folded) * grid.inputs[HEIGHT]
        if batch.lines[row].start + (lines + batch.lines[row].height) * grid.line_in > end:
            return row
    return batch.rows


cdef inline void start_task(const Plan* plan, Batch* batch, Py_ssize_t task) noexcept nogil:
    """Set the state from which next_batch finds a task's first batch."""
    cdef Py_ssize_t channels = plan.grid.channels
    cdef Span pixels = Span(0, plan.row_size // channels)
    batch.task_rows = Span(0, plan.rows)
    if plan.cuts_rows:
        pixels = share(pixels.stop, task, plan.tasks)
    else:
        batch.task_rows = share(plan.rows, task, plan.tasks)
    batch.task_strips = Span(pixels.start * channels, pixels.stop * channels)
    batch.strip = batch.task_strips
    batch.alike = Span(batch.task_rows.start, batch.task_rows.start)


cdef inline bint next_batch(const Plan* plan, Batch* batch) noexcept nogil:
    """Go down the rows that share their groups, and then on to the next strip or the next plane."""
    cdef Py_ssize_t plane
    if is_empty(batch.alike):
        if batch.strip.stop == batch.task_strips.stop:
            batch.task_rows.start, batch.strip.stop = batch.alike.stop, batch.task_strips.start
        if is_empty(batch.task_rows) or is_empty(batch.task_strips):
            return False
        batch.alike, plane = batch.task_rows, batch.task_rows.start // plan.rows_per_plane
        if plan.grid.table_stride:
            batch.alike.stop = min(batch.alike.stop, (plane + 1) * plan.rows_per_plane)
        fill_groups(plan, batch, plane)
    batch.row_size = batch.strip.stop - batch.strip.start
    batch.start = batch.alike.start * plan.row_size + batch.strip.start
    batch.rows, batch.roomy = 1, False
    if batch.row_size == plan.row_size:
        batch.rows = min(BATCH // batch.row_size, batch.alike.stop - batch.alike.start)
        batch.rows = min(batch.rows, BATCH_ROWS)
        batch.roomy = batch.task_rows.stop - batch.alike.start - batch.rows >= LANES
    fill_lines(plan, batch, batch.alike.start)
    batch.safe_rows = count_safe_rows(plan, batch)
    batch.alike.start += batch.rows
    return True
