"""Max pooling. Small windows go a vector at a time, as groups.pxd plans, compared as floats.

separable.pxd does all others, and redoes the rows where floats may mislead, such as those with NaN.
"""
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from floats cimport bfloat16, float16, narrow, real
from groups cimport (
    BATCH, LANES, SIDE, Batch, Group, Plan, Style, fetch, line_of, make_plan, next_batch, reaches,
    start_task, windows_fit,
)
from lanes cimport (
    BFLOAT, FLOAT, INTS, Kind, all_doubles, all_floats, all_ints, as_doubles, as_floats, choose,
    exceeds, floats, integer_kind, ints, is_nan, larger, load_words, reals, word,
)
from separable cimport Results, capacity, is_huge, max_of_segments
from sizes cimport Span, aligned
from threads cimport Worker, run_tasks
from windows cimport DEPTH, WIDTH, Grid, Lines, grid_of, measure_windows, outputs_of

cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    const fenv_t* FE_DFL_ENV
    int fegetenv(fenv_t* environment)
    int fesetenv(const fenv_t* environment)

cdef struct Job:
    Results results
    const void* x
    Kind kind
    Plan plan

cdef struct Buffers:  # of one thread. A group stores all its lanes, so there is room to spare
    double maxima[BATCH + LANES]
    int32_t winners[2 * (BATCH + LANES)]
    Batch batch

cdef struct Targets:  # where a batch's groups store their lanes: the buffers, or the results
    float* maxima  # doubles take two places in each
    int32_t* winners


cdef inline reals as_reals(ints words, int size, Kind kind, reals _like) noexcept nogil:
    if reals is floats:
        return as_floats(words, size, kind)
    else:
        return as_doubles(words, size, kind)


cdef inline reals max_of_group(
    ints* winners, const word* x, const Plan* plan, const Group* group, Lines lines, Style style,
    reals lowest,
) noexcept nogil:
    """Visit the windows in C order. Only a larger element takes over, so the first wins a tie."""
    cdef reals best = lowest, total = lowest, top = lowest, candidate
    cdef ints words, where = all_ints(0), column = where
    cdef Py_ssize_t depth, height, line, tap
    for depth in range(1 if style.flat else lines.depth):
        for height in range(style.side):
            line = line_of(plan, lines, depth, height)
            for tap in range(style.side):
                words = fetch(x, plan, group, lines, line, tap, style)
                candidate = as_reals(words, sizeof(word), style.kind, lowest)
                total = total + candidate if depth or height or tap else candidate
                if tap == 0:
                    top, column = candidate, all_ints(0)
                else:
                    column = choose(exceeds(candidate, top), all_ints(tap), column)
                    top = larger(candidate, top)
            if style.picked and height and plan.folded:
                top = choose(reaches(group, height), top, lowest)
            if depth == 0 and height == 0:
                best, where = top, column
            else:
                column = column + all_ints(line * plan.grid.inputs[WIDTH])
                where = choose(exceeds(top, best), column, where)
                best = larger(top, best)
    winners[0] = where + all_ints(lines.pixel + group.pixel)
    if style.picked:
        winners[0] = winners[0] + load_words(group.pixels, 4)
    if style.kind == FLOAT or style.kind == BFLOAT:  # no comparison notices a NaN, but a sum does
        best = <reals>(<ints>best | is_nan(total))  # a float of all ones is a NaN too
    return best


cdef inline void scan_rows(
    Targets targets, const word* x, const Plan* plan, const Batch* batch, Style style, bint tracked,
    reals lowest,
) noexcept nogil:
    cdef const Group* end = batch.groups + batch.group_count
    cdef const Group* group
    cdef Py_ssize_t row, at = 0
    cdef Lines lines
    cdef reals best
    cdef ints winners
    for row in range(batch.safe_rows):
        lines, group = batch.lines[row], batch.groups
        while group < end:
            best = max_of_group(&winners, x, plan, group, lines, style, lowest)
            memcpy(targets.maxima + at, &best, sizeof(reals))
            if tracked:  # otherwise the compiler drops all the work on them
                memcpy(targets.winners + at, &winners, sizeof(ints))
            at += group.count * (INTS // style.lanes)
            group += 1


cdef inline void scan_by_size(
    Targets to, const word* x, const Plan* plan, const Batch* batch, Kind kind, bint picked,
    bint tracked, reals lowest,
) noexcept nogil:
    cdef Py_ssize_t lanes = INTS if reals is floats else INTS // 2
    cdef bint flat = plan.grid.inputs[DEPTH] == 1
    if plan.side == 2 and flat:
        scan_rows(to, x, plan, batch, Style(kind, lanes, 2, picked, True), tracked, lowest)
    elif plan.side == 2:
        scan_rows(to, x, plan, batch, Style(kind, lanes, 2, picked, False), tracked, lowest)
    elif plan.side == 3 and flat:
        scan_rows(to, x, plan, batch, Style(kind, lanes, 3, picked, True), tracked, lowest)
    elif plan.side == 3:
        scan_rows(to, x, plan, batch, Style(kind, lanes, 3, picked, False), tracked, lowest)
    elif tracked:
        scan_rows(to, x, plan, batch, Style(kind, lanes, plan.side, picked, False), True, lowest)


cdef inline void scan_batch(
    Targets to, const word* x, const Plan* plan, const Batch* batch, Kind kind, bint masked,
    reals lowest,
) noexcept nogil:
    cdef bint tracked = masked or plan.side > 3  # too rare to deserve a second loop
    if plan.picked and tracked:
        scan_by_size(to, x, plan, batch, kind, True, True, lowest)
    elif plan.picked:
        scan_by_size(to, x, plan, batch, kind, True, False, lowest)
    elif tracked:
        scan_by_size(to, x, plan, batch, kind, False, True, lowest)
    else:
        scan_by_size(to, x, plan, batch, kind, False, False, lowest)


cdef inline bint any_unsure(const real* maxima, Py_ssize_t n, Kind kind) noexcept nogil:
    """Was there a NaN, or an integer that a double cannot hold?"""
    cdef Py_ssize_t i
    cdef int unsure = 0
    for i in range(n):
        if kind == FLOAT or kind == BFLOAT:
            unsure |= -<int>(maxima[i] != maxima[i])
        elif real is double:
            unsure |= fabs(maxima[i]) >= 2.0 ** 53
    return unsure != 0


cdef inline void write_maxima(
    word* out, const real* maxima, Py_ssize_t n, Kind kind
) noexcept nogil:
    cdef Py_ssize_t i
    if kind == BFLOAT:
        narrow(<bfloat16*>out, maxima, n)
    elif kind == FLOAT and sizeof(word) == 2:
        narrow(<float16*>out, maxima, n)
    elif kind != FLOAT:
        for i in range(n):
            out[i] = <word><int32_t>maxima[i] if real is float else <word><int64_t>maxima[i]
    elif <void*>out != maxima:
        memcpy(out, maxima, n * sizeof(real))


cdef inline void finish_batch(
    Results results, const real* maxima, const int32_t* winners, const word* x, const Grid* grid,
    Buffers* own, Kind kind,
) noexcept nogil:
    """Write out what is not in its place yet, and have the doubtful rows done again."""
    cdef Py_ssize_t start = own.batch.start, size = own.batch.row_size, each = sizeof(real) // 4
    cdef Py_ssize_t i, at, n = own.batch.safe_rows * size
    write_maxima(<word*>results.out + start, maxima, n, kind)
    for i in range(n if results.short_mask and results.short_mask + start != winners else 0):
        results.short_mask[start + i] = winners[each * i]
    for i in range(n if results.long_mask else 0):
        results.long_mask[start + i] = winners[each * i]
    for i in range(own.batch.safe_rows if any_unsure(maxima, n, kind) else 0):
        at = start + i * size
        if any_unsure(maxima + i * size, size, kind):
            pool_exactly(results, x, grid, Span(at, at + size), kind, own)
    if own.batch.safe_rows < own.batch.rows:
        pool_exactly(results, x, grid, Span(start + n, start + own.batch.rows * size), kind, own)


cdef inline bint fits_floats(size_t itemsize, Kind kind) noexcept nogil:
    return itemsize < 4 or (itemsize == 4 and kind == FLOAT)


cdef inline void pool_batch(
    Results results, const word* x, const Plan* plan, Buffers* own, Kind kind
) noexcept nogil:
    cdef bint masked = results.short_mask or results.long_mask
    cdef Targets to = Targets(<float*>own.maxima, &own.winners[0])
    if kind == FLOAT and sizeof(word) >= 4 and own.batch.roomy:
        to.maxima = <float*>(<word*>results.out + own.batch.start)
        if results.short_mask and sizeof(word) == 4:
            to.winners = results.short_mask + own.batch.start
    if fits_floats(sizeof(word), kind):
        scan_batch(to, x, plan, &own.batch, kind, masked, all_floats(-INFINITY))
        finish_batch(results, to.maxima, to.winners, x, &plan.grid, own, kind)
    else:
        scan_batch(to, x, plan, &own.batch, kind, masked, all_doubles(-INFINITY))
        finish_batch(results, <double*>to.maxima, to.winners, x, &plan.grid, own, kind)


cdef void pool_exactly(
    Results results, const word* x, const Grid* grid, Span outputs, Kind kind, Buffers* own
) noexcept nogil:
    cdef char* memory = <char*>own + aligned(sizeof(Buffers))
    if is_huge(grid):
        max_of_segments(results, x, grid, outputs, kind, <int64_t*>memory)
    elif sizeof(word) > 1 and (kind == FLOAT or kind == BFLOAT):
        max_of_segments(
            results, x, grid, outputs, kind if sizeof(word) == 2 else FLOAT, <int32_t*>memory)
    else:
        max_of_segments(results, x, grid, outputs, integer_kind(kind), <int32_t*>memory)


cdef bint pool_task(const Job* shared, Py_ssize_t task, word* memory) noexcept nogil:
    cdef Job job = shared[0]
    cdef const Grid* grid = &job.plan.grid
    cdef const word* x = <const word*>job.x
    cdef Buffers* own = <Buffers*>memory
    if is_huge(grid) or not windows_fit(grid, SIDE):
        pool_exactly(job.results, x, grid, outputs_of(grid, task, job.plan.tasks), job.kind, own)
        return True
    cdef fenv_t callers  # it may flush subnormals to zero, and a maximum must be exact
    fegetenv(&callers)
    fesetenv(FE_DFL_ENV)
    start_task(&job.plan, &own.batch, task)
    while next_batch(&job.plan, &own.batch):
        if sizeof(word) == 2 and job.kind == BFLOAT:
            pool_batch(job.results, x, &job.plan, own, BFLOAT)
        elif sizeof(word) > 1 and job.kind == FLOAT:
            pool_batch(job.results, x, &job.plan, own, FLOAT)
        else:
            pool_batch(job.results, x, &job.plan, own, integer_kind(job.kind))
    fesetenv(&callers)
    return True


def max_pool(word[::1] out, mask, const word[::1] x, windows, Kind kind, int threads):
    """Pool elements of this kind, given as their bits. The mask is int32, int64 or None."""
    cdef Results results = Results(&out[0], NULL, NULL)
    cdef int32_t[::1] short_mask
    cdef int64_t[::1] long_mask
    if mask is not None and mask.itemsize == 4:
        short_mask = mask
        results.short_mask = &short_mask[0]
    elif mask is not None:
        long_mask = mask
        results.long_mask = &long_mask[0]
    cdef Grid grid = grid_of(windows, DEPTH)
    measure_windows(&grid)
    cdef int lanes = INTS if fits_floats(sizeof(word), kind) else INTS // 2
    cdef Job job = Job(results, &x[0], kind, make_plan(grid, sizeof(word), lanes, threads))
    run_tasks(<Worker>pool_task[word], &job, threads, threads,
              aligned(sizeof(Buffers)) + 16 * capacity(&grid))
