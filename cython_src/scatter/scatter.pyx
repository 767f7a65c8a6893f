# build: baseline avx2
# flags avx2: -mno-fma
# (gcc 12 fuses complex products whatever else it is told.)
"""Scatter and gather. Each is a few sweeps over a tile's positions, while its cells are in cache.

tiles.pxd cuts the work into tiles, steps.pxd has the steps, and sweeps.pxd their loops.
"""
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t
from libc.string cimport memcpy, memset

from floats cimport bits_double, double_bits
from sizes cimport aligned
from steps cimport (
    ADD, AMAX, AMIN, ASSIGN, COUNT, COUNT_TIES, GATHER, GATHER_LAST, GATHER_TIES, MEAN, MUL,
    PREFIXES, RESET, SUFFIXES, Step, Work, attains, complexes, conjugate, inexact, int128,
    marked_if, masked, number,
)
from sweeps cimport sweep
from threads cimport Worker, run_tasks
from tiles cimport Plan, Tile, cut, make_plan, tile_number, tile_size

ctypedef fused item:  # any element, as so many bytes
    int8_t
    int16_t
    int32_t
    int64_t
    double complex

STEPS = {"assign": ASSIGN, "add": ADD, "mul": MUL, "mean": MEAN, "amin": AMIN, "amax": AMAX}


cdef bint move_items(Step step, item* cells, Work w, const Tile* tile) noexcept nogil:
    if step == ASSIGN:
        return sweep(ASSIGN, cells, w, tile[0])
    if step == RESET:
        return sweep(RESET, cells, w, tile[0])
    if step == GATHER:
        return sweep(GATHER, cells, w, tile[0])
    return sweep(GATHER_LAST, cells, w, tile[0])


cdef inline bint move(Step step, number* cells, Work w, const Tile* tile) noexcept nogil:
    """Sweep with a step that only moves elements: one loop serves all the types of a size."""
    if sizeof(number) == 1:
        return move_items(step, <int8_t*>cells, w, tile)
    if sizeof(number) == 2:
        return move_items(step, <int16_t*>cells, w, tile)
    if sizeof(number) == 4:
        return move_items(step, <int32_t*>cells, w, tile)
    if sizeof(number) == 8:
        return move_items(step, <int64_t*>cells, w, tile)
    return move_items(step, <double complex*>cells, w, tile)


cdef inline bint reset(number* cells, number start, Work w, const Tile* tile) noexcept nogil:
    """Set every cell that gets something to `start`."""
    w.values = &start
    return move(RESET, cells, w, tile)


cdef void copy_cells(
    char* working, char* array, const Tile* tile, size_t itemsize, bint back
) noexcept nogil:
    """Copy a tile's cells from the array to a working copy, or back."""
    cdef Py_ssize_t row, cell, column
    cdef Py_ssize_t rows = tile.rows.length, band = tile.band, columns = tile.columns.length
    cdef size_t piece = itemsize
    cdef char* spot
    if tile.gapless:
        piece, rows, band, columns = piece * tile.size, 1, 1, 1
    elif tile.column_pitch == 1:
        piece, columns = piece * columns, 1
    array += tile.cell * itemsize
    if working == array:
        return
    for row in range(rows):
        for cell in range(band):
            for column in range(columns):
                spot = array + itemsize * (
                    row * tile.row_pitch + cell * tile.cell_pitch + column * tile.column_pitch)
                memcpy(spot if back else working, working if back else spot, piece)
                working += piece


cdef inline number divided(number total, int64_t members, bint few) noexcept nogil:
    """If a float holds the count, dividing floats is quicker and rounds no differently."""
    members += members == 0  # a cell with none keeps its value
    # AVX2 cannot convert a 64-bit integer, so write it into the last digits of 2^52.
    cdef double count = bits_double(double_bits(2.0 ** 52) | members) - 2.0 ** 52
    if number in complexes:
        total.real, total.imag = total.real / count, total.imag / count
        return total
    elif number is float:
        return total / <float><int32_t>members if few else <float>(total / count)
    else:
        return <number>(total / count)


cdef inline void divide_cells(
    number* cells, const int64_t* counts, Py_ssize_t n, Py_ssize_t count_step, const Tile* tile
) noexcept nogil:
    cdef Py_ssize_t c
    if number is float and tile.along.length < 2 ** 24:
        for c in range(n):
            cells[c] = divided(cells[c], counts[c * count_step], True)
    else:
        for c in range(n):
            cells[c] = divided(cells[c], counts[c * count_step], False)


cdef inline number floor_mean(int128 total, int64_t count, number _like) noexcept nogil:
    cdef int128 mean = <int64_t>total // count if total == <int64_t>total else total // count
    return <number>(mean - (mean * count > total))  # C rounds towards zero


cdef bint count_members(Work w, Tile tile, bint include_self) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(tile.size):
        w.counts[c] = include_self
    return sweep(COUNT, <double*>NULL, w, tile)


cdef bint divide_by_counts(number* cells, Work w, Tile tile, bint include_self) noexcept nogil:
    """Divide each cell by its number of members. The columns of a run share one count."""
    cdef Py_ssize_t c, width = tile.columns.length if tile.runs else 1
    if tile.runs:
        tile.columns.length = tile.along.cell = 1
        tile.rows.cell, tile.size = tile.band, tile.size // width
    cdef bint valid = count_members(w, tile, include_self)
    if width == 1:
        divide_cells(cells, w.counts, tile.size, 1, &tile)
    for c in range(tile.size if width > 1 else 0):
        divide_cells(cells + c * width, w.counts + c, width, 0, &tile)
    return valid


cdef bint reduce_tile(
    Step reduction, number* cells, Work w, const Tile* tile, bint include_self
) noexcept nogil:
    """Reduce the values into a tile's cells, which hold their old values."""
    cdef Py_ssize_t c
    cdef number neutral
    cdef int128* sums = <int128*>w.extra
    if reduction == ASSIGN or (not include_self and (reduction == AMIN or reduction == AMAX)):
        if not move(ASSIGN, cells, w, tile):  # any member is a fair start for an extreme
            return False
    elif not include_self:
        neutral = <number>(1 if reduction == MUL else -0.0)  # 0 + -0 would lose a sign
        if number in complexes:
            neutral.imag, w.counted = -0.0, reduction == MUL
        if w.counted:
            memset(w.counts, 0, tile.size * sizeof(int64_t))
        elif not reset(cells, neutral, w, tile):
            return False

    if reduction == ADD or (reduction == MEAN and tile.runs and number in inexact):
        return sweep(ADD, cells, w, tile[0]) and (
            reduction == ADD or divide_by_counts(cells, w, tile[0], include_self))
    if reduction == MUL:
        return sweep(MUL, cells, w, tile[0])
    if reduction == AMIN:
        return sweep(AMIN, cells, w, tile[0])
    if reduction == AMAX:
        return sweep(AMAX, cells, w, tile[0])
    if reduction == MEAN:
        for c in range(tile.size):
            w.counts[c] = include_self
            if number not in inexact:
                sums[c] = cells[c]
        if not sweep(MEAN, cells, w, tile[0]):
            return False
        if number in inexact:
            divide_cells(cells, w.counts, tile.size, 1, tile)
        else:
            for c in range(tile.size):
                cells[c] = floor_mean(sums[c], max(w.counts[c], 1), cells[c])
    return True


cdef struct Job:
    Plan plan
    Step reduction
    bint include_self
    void* out  # the cells: the result, or the gradient of arr
    const void* source  # what they start from
    const void* arr  # for a backward pass
    Work work
    size_t cell_bytes, count_bytes  # of a thread's buffers; the extra state follows them


cdef inline bint run_job(
    Worker work, Job* job, size_t itemsize, bint counts, size_t extra, int threads
) except -1:
    """Do all the tiles, with a count for each cell if asked, and so many extra bytes."""
    cut(&job.plan, itemsize, threads, False)
    cdef size_t size = tile_size(&job.plan)
    job.cell_bytes = 0 if tile_number(&job.plan, 0).gapless else aligned(size * itemsize)
    job.count_bytes = aligned(size * sizeof(int64_t)) if counts else 0
    return run_tasks(
        work, job, job.plan.tiles, threads, job.cell_bytes + job.count_bytes + size * extra)


cdef inline Py_ssize_t next_cell(const Plan* plan, Py_ssize_t task) noexcept nogil:
    """Return where the next tile's cells begin, or -1 if they are not to be prefetched."""
    if task + 1 == plan.tiles or plan.tile_columns == 1:
        return -1
    return tile_number(plan, task + 1).cell


cdef inline const void* at_cell(const void* array, Py_ssize_t cell, size_t itemsize) noexcept nogil:
    return <char*>array + cell * itemsize if cell >= 0 else NULL


cdef void* working_cells(
    Work* w, const Job* job, Py_ssize_t task, const Tile* tile, char* own, size_t itemsize
) noexcept nogil:
    """Give `w` its buffers, and return the tile's cells, filled from the source."""
    cdef char* out = <char*>job.out + tile.cell * itemsize
    cdef Py_ssize_t ahead = next_cell(&job.plan, task)
    w[0] = job.work
    w.counts, w.extra = <int64_t*>(own + job.cell_bytes), own + job.cell_bytes + job.count_bytes
    w.read_next = at_cell(job.source, ahead, itemsize)
    w.written_next = at_cell(job.out, ahead, itemsize) if tile.gapless else out
    copy_cells(out if tile.gapless else own, <char*>job.source, tile, itemsize, False)
    return out if tile.gapless else own


cdef bint put_tile(const Job* job, Py_ssize_t task, number* own) noexcept nogil:
    cdef Tile tile = tile_number(&job.plan, task)
    cdef Work w
    cdef number* cells = <number*>working_cells(&w, job, task, &tile, <char*>own, sizeof(number))
    cdef bint valid = reduce_tile(job.reduction, cells, w, &tile, job.include_self)
    copy_cells(<char*>cells, <char*>job.out, &tile, sizeof(number), True)
    return valid


def put(
    number[::1] out, const number[::1] arr, indices, const number[::1] values, lanes, str reduce,
    bint include_self, int threads,
):
    """Reduce values into a copy of arr. Return False on a bad index. Nothing may be empty."""
    cdef Job job
    make_plan(&job.plan, lanes, indices)
    job.work = Work(&values[0], NULL, NULL, NULL, NULL, NULL, False)
    job.reduction, job.include_self = STEPS[reduce], include_self
    job.out, job.source = &out[0], &arr[0]
    cdef bint counts = job.reduction == MEAN
    cdef size_t extra = 0
    if number not in inexact:
        extra = sizeof(int128) if job.reduction == MEAN else 0
    elif number in complexes:
        counts |= job.reduction == MUL and not include_self
    return run_job(<Worker>put_tile[number], &job, sizeof(number), counts, extra, threads)


cdef bint backward_tile(
    Step reduction, inexact* grad, const inexact* arr, Work w, const Tile* tile, bint include_self
) noexcept nogil:
    """Turn a tile's cells from the result's gradient into arr's, and fill in that of the values."""
    cdef inexact* state = <inexact*>w.extra
    cdef inexact* old = state + tile.size
    cdef Py_ssize_t c, size = tile.size
    cdef inexact zero = 0
    cdef bint valid = True
    if reduction == ASSIGN:
        return move(GATHER_LAST, grad, w, tile)

    if reduction == MUL:
        copy_cells(<char*>state, <char*>arr, tile, sizeof(inexact), False)
        for c in range(0 if include_self else size):
            state[c] = 1
        valid = sweep(PREFIXES, grad, w, tile[0])
        for c in range(size):
            state[c] = 1
        valid = valid and sweep(SUFFIXES, grad, w, tile[0])
        for c in range(size if include_self else 0):
            grad[c] = grad[c] if state[c] == 1 else grad[c] * conjugate(state[c])
    elif inexact not in complexes and (reduction == AMIN or reduction == AMAX):
        copy_cells(<char*>old, <char*>arr, tile, sizeof(inexact), False)
        memcpy(state, old, size * sizeof(inexact))
        valid = reduce_tile(reduction, state, w, tile, include_self)
        for c in range(size):
            w.counts[c] = <int>(include_self & attains(old[c], state[c], True))
        valid = valid and sweep(COUNT_TIES, grad, w, tile[0])
        divide_cells(grad, w.counts, size, 1, tile)
        valid = valid and sweep(GATHER_TIES, grad, w, tile[0])
        for c in range(size):
            grad[c] = masked(marked_if(attains(old[c], state[c], True), zero), grad[c])
    else:
        if reduction == MEAN:
            valid = divide_by_counts(grad, w, tile[0], include_self)
        if w.results:
            valid = valid and move(GATHER, grad, w, tile)
    return valid and (include_self or reset(grad, zero, w, tile))


cdef bint put_backward_tile(const Job* job, Py_ssize_t task, inexact* own) noexcept nogil:
    cdef Tile tile = tile_number(&job.plan, task)
    cdef Work w
    cdef inexact* grad = <inexact*>working_cells(&w, job, task, &tile, <char*>own, sizeof(inexact))
    cdef bint valid = backward_tile(
        job.reduction, grad, <const inexact*>job.arr, w, &tile, job.include_self)
    copy_cells(<char*>grad, <char*>job.out, &tile, sizeof(inexact), True)
    return valid


def put_backward(
    inexact[::1] grad_arr, inexact[::1] grad_values, const inexact[::1] grad,
    const inexact[::1] arr, indices, const inexact[::1] values, lanes, str reduce,
    bint include_self, int threads,
):
    """Fill both gradients. arr and values are None if the reduction has no need of them.

    For a mean, grad_values may be None too: its caller can gather them from grad_arr.
    """
    cdef Job job
    make_plan(&job.plan, lanes, indices)
    job.work = Work(NULL, NULL, NULL, NULL, NULL, NULL, False)
    job.reduction, job.include_self = STEPS[reduce], include_self
    job.out, job.source, job.arr = &grad_arr[0], &grad[0], NULL
    if grad_values is not None:
        job.work.results = &grad_values[0]
    if values is not None:
        job.arr, job.work.values = &arr[0], &values[0]
    cdef bint extreme = job.reduction == AMIN or job.reduction == AMAX
    cdef size_t extra = sizeof(inexact) * (2 if extreme else job.reduction == MUL)
    return run_job(<Worker>put_backward_tile[inexact], &job, sizeof(inexact),
                   extreme or job.reduction == MEAN, extra, threads)


cdef bint take_tile(const Job* job, Py_ssize_t task, number* own) noexcept nogil:
    cdef Tile tile = tile_number(&job.plan, task)
    cdef Work w = job.work
    w.read_next = at_cell(job.source, next_cell(&job.plan, task), sizeof(number))
    if job.cell_bytes:  # cut columns lie far apart in arr, so bring them together first
        copy_cells(<char*>own, <char*>job.source, &tile, sizeof(number), False)
        return move(GATHER, own, w, &tile)
    tile.rows.cell, tile.along.cell = tile.row_pitch, tile.cell_pitch
    tile.columns.cell = tile.column_pitch
    tile.runs &= tile.column_pitch == 1
    return move(GATHER, <number*>job.source + tile.cell, w, &tile)


def take(number[::1] out, const number[::1] arr, indices, lanes, int threads):
    """Gather from arr. Return False on a bad index. Nothing may be empty."""
    cdef Job job
    make_plan(&job.plan, lanes, indices)
    cut(&job.plan, sizeof(number), threads, True)
    job.source, job.work = &arr[0], Work(NULL, &out[0], NULL, NULL, NULL, NULL, False)
    cdef bint copied = job.plan.column_tiles > 1 and job.plan.columns.cell == 1
    job.cell_bytes = tile_size(&job.plan) * sizeof(number) if copied else 0
    return run_tasks(<Worker>take_tile[number], &job, job.plan.tiles, threads, job.cell_bytes)
