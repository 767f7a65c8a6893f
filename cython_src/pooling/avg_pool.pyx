"""Average pooling. Small windows go a vector at a time, as groups.pxd plans.

separable.pxd does all others. Either way, a window is summed in double precision, down each column
and then across them.
"""
from libc.stdint cimport int8_t
from libc.string cimport memcpy

from groups cimport (
    BATCH, LANES, Batch, Group, Plan, Style, fetch, line_of, make_plan, next_batch, reaches,
    start_task, windows_fit,
)
from lanes cimport (
    BFLOAT, FLOAT, INTS, Kind, all_doubles, all_ints, as_doubles, choose, doubles, exceeds,
    integer_kind, ints, load_words, word,
)
from separable cimport capacity, mean_of_segments, write_means
from sizes cimport Span, aligned
from threads cimport Worker, run_tasks
from windows cimport DEPTH, Grid, Lines, grid_of, measure_windows, outputs_of

cdef enum:
    SIDE = 4  # larger windows are summed faster by lines

cdef struct Job:
    void* out
    const void* x
    Kind kind
    Plan plan

cdef struct Buffers:  # of one thread. A group stores all its lanes, so there is room to spare
    double means[BATCH + LANES]
    Batch batch


cdef inline doubles mean_of_group(
    const word* x, const Plan* plan, const Group* group, Lines lines, Style style
) noexcept nogil:
    """A line or tap that only repeats the last adds -0, which changes no sum, not even -0."""
    cdef doubles sums[SIDE]
    cdef doubles value, nothing = all_doubles(-0.0), count
    cdef Py_ssize_t depth, height, line, tap
    cdef ints words, inside
    for depth in range(1 if style.flat else lines.depth):
        for height in range(style.side):
            line = line_of(plan, lines, depth, height)
            inside = all_ints(-(height < lines.height))
            if style.picked:
                inside = inside & reaches(group, height)
            for tap in range(style.side):
                words = fetch(x, plan, group, lines, line, tap, style)
                value = as_doubles(words, sizeof(word), style.kind)
                if height:
                    value = choose(inside, value, nothing)
                sums[tap] = sums[tap] + value if depth or height else value
    cdef ints widths = load_words(group.widths, 4) if style.picked else all_ints(group.width)
    for tap in range(1, style.side):
        sums[0] = sums[0] + choose(exceeds(widths, all_ints(tap)), sums[tap], nothing)
    count = all_doubles(lines.depth * (1 if plan.folded else lines.height))
    if style.picked:
        return sums[0] / (count * <doubles>load_words(group.areas, 8))
    return sums[0] / (count * all_doubles(group.width))


cdef inline void scan_rows(
    Buffers* own, const word* x, const Plan* plan, Style style
) noexcept nogil:
    cdef const Group* end = own.batch.groups + own.batch.group_count
    cdef const Group* group
    cdef double* means = own.means
    cdef Py_ssize_t row
    cdef Lines lines
    cdef doubles mean
    for row in range(own.batch.safe_rows):
        lines, group = own.batch.lines[row], own.batch.groups
        while group < end:
            mean = mean_of_group(x, plan, group, lines, style)
            memcpy(means, &mean, sizeof(doubles))
            means += group.count
            group += 1


cdef inline void scan_by_size(
    Buffers* own, const word* x, const Plan* plan, Kind kind, bint picked
) noexcept nogil:
    if plan.side == 2 and plan.grid.inputs[DEPTH] == 1:
        scan_rows(own, x, plan, Style(kind, INTS // 2, 2, picked, True))
    elif plan.side == 2:
        scan_rows(own, x, plan, Style(kind, INTS // 2, 2, picked, False))
    elif plan.side == 3:
        scan_rows(own, x, plan, Style(kind, INTS // 2, 3, picked, False))
    else:
        scan_rows(own, x, plan, Style(kind, INTS // 2, 4, picked, False))


cdef inline void pool_batch(
    void* out, const word* x, const Plan* plan, Buffers* own, Kind kind
) noexcept nogil:
    cdef Py_ssize_t start = own.batch.start, size = own.batch.row_size
    cdef Span rest = Span(start + own.batch.safe_rows * size, start + own.batch.rows * size)
    if plan.picked:
        scan_by_size(own, x, plan, kind, True)
    else:
        scan_by_size(own, x, plan, kind, False)
    write_means(out, start, own.means, rest.start - start, sizeof(word), kind)
    if rest.start < rest.stop:
        pool_separably(out, x, &plan.grid, rest, kind, own)


cdef void pool_separably(
    void* out, const word* x, const Grid* grid, Span outputs, Kind kind, Buffers* own
) noexcept nogil:
    cdef double* memory = <double*>(<char*>own + aligned(sizeof(Buffers)))
    if sizeof(word) == 2 and kind == BFLOAT:
        mean_of_segments(out, x, grid, outputs, BFLOAT, memory)
    elif sizeof(word) > 1 and kind == FLOAT:
        mean_of_segments(out, x, grid, outputs, FLOAT, memory)
    else:
        mean_of_segments(out, x, grid, outputs, integer_kind(kind), memory)


cdef bint pool_task(const Job* shared, Py_ssize_t task, word* memory) noexcept nogil:
    cdef Job job = shared[0]
    cdef const Grid* grid = &job.plan.grid
    cdef const word* x = <const word*>job.x
    cdef Buffers* own = <Buffers*>memory
    if not windows_fit(grid, SIDE):
        pool_separably(job.out, x, grid, outputs_of(grid, task, job.plan.tasks), job.kind, own)
        return True
    start_task(&job.plan, &own.batch, task)
    while next_batch(&job.plan, &own.batch):
        if sizeof(word) == 2 and job.kind == BFLOAT:
            pool_batch(job.out, x, &job.plan, own, BFLOAT)
        elif sizeof(word) > 1 and job.kind == FLOAT:
            pool_batch(job.out, x, &job.plan, own, FLOAT)
        else:
            pool_batch(job.out, x, &job.plan, own, integer_kind(job.kind))
    return True


def avg_pool(const word[::1] x, int8_t[::1] out, windows, Kind kind, int threads):
    """Average elements of this kind, given as their bits, into the bytes of the result."""
    cdef Grid grid = grid_of(windows, DEPTH)
    measure_windows(&grid)
    cdef Job job = Job(&out[0], &x[0], kind, make_plan(grid, sizeof(word), INTS // 2, threads))
    run_tasks(<Worker>pool_task[word], &job, threads, threads,
              aligned(sizeof(Buffers)) + 16 * capacity(&grid))
