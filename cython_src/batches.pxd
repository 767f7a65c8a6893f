# The plan that max and average pooling share, in which nearly all the work is whole vectors.
#
# 1. For a batch of output rows, merge the input rows that their windows cover.
# 2. Merge neighbouring columns into "levels". The level of width w holds, at every column, the
#    result of the w columns from there on. That is more than the windows need, but it vectorises.
# 3. A window's result is then one look-up, its "pick".
#
# Wide windows and many channels skip the levels, and merge each window's columns in turn.
from scratch cimport aligned, ceil_div
from windows cimport (
    DEPTH, HEIGHT, LINE, WIDTH, Grid, Row, Span, fold_into_rows, next_row, planes_in_table,
    row_count, window,
)

cdef enum:
    LEVELS = 4  # the widest window that is looked up
    BATCH_BYTES = 4096  # of one level, so that all of them stay in L1
    FOLD = 1024  # elements: planes or slices up to this size are one row each
    STRIP = 2048  # elements: longer rows are cut into strips, which bounds the working memory
    UNROLL = 8

cdef struct Merge:  # offsets in the levels
    Py_ssize_t into, left, right

cdef struct Batches:
    Grid grid
    bint levelled
    bint whole  # is each row a whole plane? Then a batch is read in one go
    Span widths  # the narrowest window and the widest
    Merge merges[LEVELS * LEVELS]
    int merge_count
    Py_ssize_t rows, pitch  # of a batch
    Py_ssize_t level_size, results, cells  # the results follow the levels, in `cells` in all
    Py_ssize_t picks  # their number
    Py_ssize_t strips, strip_windows, parts  # a task is one strip of one part of the rows

cdef struct Task:
    Py_ssize_t start, stop  # rows of the output
    Span windows, columns  # along WIDTH
    Py_ssize_t size_in, size_out  # of a row's strip, in elements


cdef inline int plan_batches(
    Batches* plan, Grid whole, Py_ssize_t itemsize, Py_ssize_t lanes, int threads
) noexcept nogil:
    """Plan for working items of this size, `lanes` at a time. Return the threads that it can use.
    """
    plan.grid = whole
    cdef Grid* grid = &plan.grid
    cdef int before = HEIGHT if grid.first[HEIGHT] >= 0 else DEPTH
    plan.widths = window_sizes(grid, WIDTH)
    plan.levelled = plan.widths.stop <= LEVELS and grid.channels < 16
    if (plan.levelled and not grid.table_stride and grid.row_in * grid.inputs[before] <= FOLD
            and window_sizes(grid, before).stop <= LEVELS):
        fold_into_rows(grid, before)

    cdef Py_ssize_t total = row_count(grid)
    plan.whole = grid.first[DEPTH] < 0
    plan.pitch = cut_into_strips(plan)
    if not plan.whole:
        plan.pitch = ceil_div(plan.pitch, lanes) * lanes
    plan.rows = 1 if plan.strips > 1 else min(total, max(1, BATCH_BYTES // itemsize // plan.pitch))
    plan.parts = min(threads, total)
    plan.picks = plan.rows * grid.outputs[LINE] * plan.strip_windows * grid.channels + UNROLL
    plan_levels(plan)
    plan.cells = plan.results + aligned(plan.picks)
    return min(threads, plan.parts * plan.strips)


cdef inline Span window_sizes(const Grid* grid, int role) noexcept nogil:
    cdef Py_ssize_t plane, i, size
    cdef Span span, sizes = Span(grid.inputs[role], 1)
    for plane in range(planes_in_table(grid)):
        for i in range(grid.outputs[role]):
            span = window(grid, plane, role, i)
            size = span.stop - span.start
            sizes = Span(min(sizes.start, size), max(sizes.stop, size))
    return sizes


cdef inline Py_ssize_t cut_into_strips(Batches* plan) noexcept nogil:
    """Return the most elements that a strip reads of a row."""
    cdef const Grid* grid = &plan.grid
    cdef Py_ssize_t strip, widest = 0, total = 0
    cdef Span columns
    if grid.row_in > STRIP:
        plan.strip_windows = ceil_div(grid.outputs[WIDTH], ceil_div(grid.row_in, STRIP))
        plan.strips = ceil_div(grid.outputs[WIDTH], plan.strip_windows)
        for strip in range(plan.strips):
            columns = columns_of(grid, strip_of(plan, strip))
            widest = max(widest, columns.stop - columns.start)
            total += columns.stop - columns.start
        if total <= LEVELS * grid.inputs[WIDTH]:  # or else the strips overlap too much to pay
            return widest * grid.channels
    plan.strips, plan.strip_windows = 1, grid.outputs[WIDTH]
    return grid.row_in


cdef inline Span strip_of(const Batches* plan, Py_ssize_t strip) noexcept nogil:
    cdef Py_ssize_t first = strip * plan.strip_windows
    return Span(first, min(first + plan.strip_windows, plan.grid.outputs[WIDTH]))


cdef inline Span columns_of(const Grid* grid, Span windows) noexcept nogil:
    cdef Py_ssize_t plane, j
    cdef Span span, columns = Span(grid.inputs[WIDTH], 0)
    for plane in range(planes_in_table(grid)):
        for j in range(windows.start, windows.stop):
            span = window(grid, plane, WIDTH, j)
            columns = Span(min(columns.start, span.start), max(columns.stop, span.stop))
    return columns


cdef inline Py_ssize_t level(
    const Batches* plan, Py_ssize_t lines, Py_ssize_t width
) noexcept nogil:
    """Find the level for windows of this size. Those of several lines skip the unused widths."""
    cdef Py_ssize_t widths = plan.widths.stop - plan.widths.start + 1
    return ((lines - 1) * widths + width - 1) * plan.level_size


cdef inline void plan_levels(Batches* plan) noexcept nogil:
    cdef const Grid* grid = &plan.grid
    cdef Py_ssize_t lines, width, tallest = window_sizes(grid, LINE).stop
    cdef Py_ssize_t line = grid.inputs[WIDTH] * grid.channels
    plan.merge_count = 0
    if not plan.levelled:
        plan.results = plan.level_size = aligned(plan.rows * plan.pitch)
        return
    plan.level_size = aligned(
        plan.rows * plan.pitch + (tallest - 1) * line + LEVELS * grid.channels)
    plan.results = level(plan, tallest, plan.widths.stop) + plan.level_size
    for lines in range(1, tallest + 1):
        for width in range(2 if lines == 1 else plan.widths.start, plan.widths.stop + 1):
            plan.merges[plan.merge_count] = Merge(
                level(plan, lines, width),
                level(plan, 1, width - 1) if lines == 1 else level(plan, lines - 1, width),
                (width - 1) * grid.channels if lines == 1
                else level(plan, 1, width) + (lines - 1) * line,
            )
            plan.merge_count += 1


cdef inline Task task_number(const Batches* plan, Py_ssize_t number) noexcept nogil:
    cdef const Grid* grid = &plan.grid
    cdef Py_ssize_t part = number // plan.strips, total = row_count(grid)
    cdef Span windows = strip_of(plan, number % plan.strips)
    cdef Span columns = Span(0, grid.inputs[WIDTH])
    if plan.strips > 1:
        columns = columns_of(grid, windows)
    return Task(
        total * part // plan.parts, total * (part + 1) // plan.parts, windows, columns,
        grid.inputs[LINE] * (columns.stop - columns.start) * grid.channels,
        grid.outputs[LINE] * (windows.stop - windows.start) * grid.channels,
    )


cdef inline void fill_picks(
    Py_ssize_t* picks, double* sizes, const Batches* plan, const Task* task, Row row,
    Py_ssize_t rows,
) noexcept nogil:
    """Find each output of a batch among the levels, and if asked, the size of its window in a row.
    """
    cdef const Grid* grid = &plan.grid
    cdef Py_ssize_t r, i, j, channel, pick, size, at = 0, plane = -1, n = task.size_out
    cdef Py_ssize_t step = plan.pitch if plan.levelled else n
    cdef Span lines, span
    for r in range(rows):
        if r and (row.plane == plane or not grid.table_stride):  # like the row before
            for i in range(at, at + n):
                picks[i] = picks[i - n] + step
            for i in range(at, at + n if sizes else 0):
                sizes[i] = sizes[i - n]
            at += n
        else:
            plane = row.plane
            for i in range(grid.outputs[LINE]):
                lines = window(grid, plane, LINE, i)
                for j in range(task.windows.start, task.windows.stop):
                    span = window(grid, plane, WIDTH, j)
                    size = span.stop - span.start
                    pick = level(plan, lines.stop - lines.start, size) + r * plan.pitch + (
                        lines.start * grid.inputs[WIDTH] + span.start - task.columns.start
                    ) * grid.channels
                    channel = 0
                    while channel < grid.channels:
                        picks[at] = pick + channel if plan.levelled else plan.results + at
                        if sizes:
                            sizes[at] = size * (lines.stop - lines.start)
                        at, channel = at + 1, channel + 1
        next_row(grid, &row)
    for i in range(UNROLL):  # the look-ups run on to a whole group
        picks[at + i] = 0
