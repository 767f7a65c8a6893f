"""Scatter and gather. Each is a few sweeps over a tile's positions, while its cells are in cache.

tiles.pxd cuts the work into tiles, and sweeps.pxd has the steps of a sweep.
"""
from cython.parallel cimport prange, threadid
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t
from libc.string cimport memcpy, memset

from scratch cimport Scratch, aligned, free_scratch, new_scratch, share_of
from sweeps cimport (
    ADD, AMAX, AMIN, ASSIGN, COUNT, COUNT_TIES, GATHER, GATHER_LAST, GATHER_TIES, MEAN, MUL,
    PREFIXES, RESET, SUFFIXES, Step, Work, attains, complexes, conjugate, inexact, int128, kept_if,
    number, sweep,
)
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


cdef inline number divided(number total, double count) noexcept nogil:
    count = max(count, 1.0)  # a cell with no members keeps its value
    if number not in complexes:
        return <number>(total / count)
    else:
        total.real, total.imag = total.real / count, total.imag / count
        return total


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
    cdef Py_ssize_t c, i, width = tile.columns.length if tile.runs else 1
    if tile.runs:
        tile.columns.length = tile.along.cell = 1
        tile.rows.cell, tile.size = tile.band, tile.size // width
    cdef bint valid = count_members(w, tile, include_self)
    for c in range(tile.size if width == 1 else 0):
        cells[c] = divided(cells[c], w.counts[c])
    for c in range(tile.size if width > 1 else 0):
        for i in range(c * width, (c + 1) * width):
            cells[i] = divided(cells[i], w.counts[c])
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
            memset(w.counts, 0, tile.size * sizeof(double))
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
        for c in range(tile.size):
            if number in inexact:
                cells[c] = divided(cells[c], w.counts[c])
            else:
                cells[c] = floor_mean(sums[c], max(<int64_t>w.counts[c], 1), cells[c])
    return True


cdef struct Buffers:  # their sizes in bytes
    size_t cells, counts, extra


cdef inline Buffers buffers_for(
    const Plan* plan, size_t itemsize, bint counts, size_t extra
) noexcept nogil:
    cdef size_t size = tile_size(plan)
    return Buffers(
        0 if tile_number(plan, 0).gapless else aligned(size * itemsize),
        aligned(size * sizeof(double)) if counts else 0,
        aligned(size * extra),
    )


cdef inline void* working_cells(
    Work* w, char* own, Buffers sizes, const Tile* tile, void* out, const void* source,
    size_t itemsize,
) noexcept nogil:
    """Give `w` its buffers, and return the tile's cells, filled from `source`."""
    w.counts, w.extra = <double*>(own + sizes.cells), own + sizes.cells + sizes.counts
    cdef char* cells = <char*>out + tile.cell * itemsize if tile.gapless else own
    copy_cells(cells, <char*>source, tile, itemsize, False)
    return cells


cdef bint put_tile(
    number* out, const number* arr, Work w, Tile tile, Step reduction, bint include_self,
    char* own, Buffers sizes,
) noexcept nogil:
    cdef number* cells = <number*>working_cells(&w, own, sizes, &tile, out, arr, sizeof(number))
    cdef bint valid = reduce_tile(reduction, cells, w, &tile, include_self)
    copy_cells(<char*>cells, <char*>out, &tile, sizeof(number), True)
    return valid


def put(
    number[::1] out, const number[::1] arr, indices, const number[::1] values, lanes, str reduce,
    bint include_self, int threads,
):
    """Reduce values into a copy of arr. Return False on a bad index. Nothing may be empty."""
    cdef Step reduction = STEPS[reduce]
    cdef Plan plan
    make_plan(&plan, lanes, indices)
    cut(&plan, sizeof(number), threads, False)
    threads = min(threads, plan.tiles)
    cdef bint counts = reduction == MEAN
    cdef size_t extra = 0
    if number not in inexact:
        extra = sizeof(int128) if reduction == MEAN else 0
    elif number in complexes:
        counts |= reduction == MUL and not include_self
    cdef Buffers sizes = buffers_for(&plan, sizeof(number), counts, extra)
    cdef Scratch scratch = new_scratch(threads, sizes.cells + sizes.counts + sizes.extra)
    cdef Work w = Work(&values[0], NULL, NULL, NULL, False)
    cdef Py_ssize_t tile, bad = 0
    for tile in prange(plan.tiles, nogil=True, num_threads=threads):
        bad += not put_tile(&out[0], &arr[0], w, tile_number(&plan, tile), reduction, include_self,
                            share_of(scratch, threadid()), sizes)
    free_scratch(scratch)
    return not bad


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
            w.counts[c] = <int>(include_self & attains(old[c], state[c]))
        valid = valid and sweep(COUNT_TIES, grad, w, tile[0])
        for c in range(size):
            grad[c] = divided(grad[c], w.counts[c])
        valid = valid and sweep(GATHER_TIES, grad, w, tile[0])
        for c in range(size):
            grad[c] = kept_if(attains(old[c], state[c]), grad[c])
    else:
        if reduction == MEAN:
            valid = divide_by_counts(grad, w, tile[0], include_self)
        if w.results:
            valid = valid and move(GATHER, grad, w, tile)
    return valid and (include_self or reset(grad, zero, w, tile))


cdef bint put_backward_tile(
    inexact* out, const inexact* grad, const inexact* arr, Work w, Tile tile, Step reduction,
    bint include_self, char* own, Buffers sizes,
) noexcept nogil:
    cdef inexact* cells = <inexact*>working_cells(&w, own, sizes, &tile, out, grad, sizeof(inexact))
    cdef bint valid = backward_tile(reduction, cells, arr, w, &tile, include_self)
    copy_cells(<char*>cells, <char*>out, &tile, sizeof(inexact), True)
    return valid


def put_backward(
    inexact[::1] grad_arr, inexact[::1] grad_values, const inexact[::1] grad,
    const inexact[::1] arr, indices, const inexact[::1] values, lanes, str reduce,
    bint include_self, int threads,
):
    """Fill both gradients. arr and values are None if the reduction has no need of them.

    For a mean, grad_values may be None too: its caller can gather them from grad_arr.
    """
    cdef Step reduction = STEPS[reduce]
    cdef Plan plan
    make_plan(&plan, lanes, indices)
    cut(&plan, sizeof(inexact), threads, False)
    threads = min(threads, plan.tiles)
    cdef bint extreme = reduction == AMIN or reduction == AMAX
    cdef size_t extra = sizeof(inexact) * (2 if extreme else reduction == MUL)
    cdef Buffers sizes = buffers_for(&plan, sizeof(inexact), extreme or reduction == MEAN, extra)
    cdef Scratch scratch = new_scratch(threads, sizes.cells + sizes.counts + sizes.extra)
    cdef const inexact* old = NULL if arr is None else &arr[0]
    cdef Work w = Work(NULL, NULL, NULL, NULL, False)
    if grad_values is not None:
        w.results = &grad_values[0]
    if values is not None:
        w.values = &values[0]
    cdef Py_ssize_t tile, bad = 0
    for tile in prange(plan.tiles, nogil=True, num_threads=threads):
        bad += not put_backward_tile(
            &grad_arr[0], &grad[0], old, w, tile_number(&plan, tile), reduction, include_self,
            share_of(scratch, threadid()), sizes)
    free_scratch(scratch)
    return not bad


cdef bint take_tile(const item* arr, Work w, Tile tile, item* own) noexcept nogil:
    if own:  # cut columns lie far apart in arr, so bring them together first
        copy_cells(<char*>own, <char*>arr, &tile, sizeof(item), False)
        return move_items(GATHER, own, w, &tile)
    tile.rows.cell, tile.along.cell = tile.row_pitch, tile.cell_pitch
    tile.columns.cell = tile.column_pitch
    tile.runs &= tile.column_pitch == 1
    return move_items(GATHER, <item*>arr + tile.cell, w, &tile)


def take(item[::1] out, const item[::1] arr, indices, lanes, int threads):
    """Gather from arr. Return False on a bad index. Nothing may be empty."""
    cdef Plan plan
    make_plan(&plan, lanes, indices)
    cut(&plan, sizeof(item), threads, True)
    threads = min(threads, plan.tiles)
    cdef bint copied = plan.column_tiles > 1 and plan.columns.cell == 1
    cdef Scratch scratch = new_scratch(threads, tile_size(&plan) * sizeof(item) if copied else 0)
    cdef Work w = Work(NULL, &out[0], NULL, NULL, False)
    cdef Py_ssize_t tile, bad = 0
    for tile in prange(plan.tiles, nogil=True, num_threads=threads):
        bad += not take_tile(&arr[0], w, tile_number(&plan, tile),
                             <item*>share_of(scratch, threadid()) if copied else <item*>NULL)
    free_scratch(scratch)
    return not bad
