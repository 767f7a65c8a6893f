"""Scatter and gather. Each is a few sweeps over a tile's positions, while its cells are in cache.

`visit` says what a sweep does with one member of a cell; `sweep` is the one loop that they share.
"""
from cython.parallel cimport prange, threadid
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy, memset

from scratch cimport Scratch, aligned, free_scratch, new_scratch, share_of
from tiles cimport Dim, Plan, Tile, cut, index_at, make_plan, tile_number, tile_size

cdef extern from * nogil:
    ctypedef long long int128 "__int128"  # holds the exact sum of any integers
    bint unlikely(bint condition)

ctypedef fused inexact:
    float
    double
    float complex
    double complex

ctypedef fused number:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    float complex
    double complex

ctypedef fused item:  # any element, as so many bytes
    int8_t
    int16_t
    int32_t
    int64_t
    double complex

cdef enum Step:
    ASSIGN, ADD, MUL, MEAN, AMIN, AMAX,  # the reductions
    RESET, COUNT, GATHER, GATHER_LAST, COUNT_TIES, GATHER_TIES, PREFIXES, SUFFIXES

STEPS = {"assign": ASSIGN, "add": ADD, "mul": MUL, "mean": MEAN, "amin": AMIN, "amax": AMAX}

cdef struct Work:  # what a sweep may touch, besides the cells
    const void* values  # one for each position
    void* results
    double* counts  # one for each cell
    void* extra
    double start  # what RESET writes
    bint counted  # is MUL to start each cell from its first member?


cdef inline bint equal(number a, number b) noexcept nogil:
    return (a == b) | ((a != a) & (b != b))


cdef inline number conjugate(number x) noexcept nogil:
    if number is float or number is double or number not in inexact:
        return x
    else:
        return x.conjugate()


cdef inline void visit(Step step, number* cells, Work* w, Py_ssize_t c, Py_ssize_t p) noexcept nogil:
    """Do one step for position p, which is a member of cell c."""
    cdef const number* values = <const number*>w.values
    cdef number* results = <number*>w.results
    cdef number* extra = <number*>w.extra
    cdef number old, new
    if step == ASSIGN:
        cells[c] = values[p]
    elif step == ADD:
        cells[c] += values[p]
    elif step == MUL:
        if number in inexact and number is not float and number is not double:
            if w.counted:  # complex numbers have no neutral factor: 1 * (inf + 0j) has a NaN
                cells[c] = cells[c] * values[p] if w.counts[c] else values[p]
                w.counts[c] = 1
                return
        cells[c] *= values[p]
    elif step == MEAN:
        w.counts[c] += 1
        if number in inexact:
            cells[c] += values[p]
        else:
            (<int128*>w.extra)[c] += values[p]
    elif step == AMIN or step == AMAX:
        if number is float or number is double or number not in inexact:
            old, new = cells[c], values[p]
            old = new if (new < old if step == AMIN else new > old) else old
            cells[c] = new if new != new else old
    elif step == RESET:
        cells[c] = <number>w.start
        if number in inexact and number is not float and number is not double:
            cells[c].imag = w.start
    elif step == COUNT:
        w.counts[c] += 1
    elif step == GATHER:
        results[p] = cells[c]
    # In the backward steps, `cells` holds the gradient, and `extra` the reduction's own state.
    elif step == GATHER_LAST:  # runs backwards: the last member takes it all
        results[p] = cells[c]
        cells[c] = 0
    elif step == COUNT_TIES:
        w.counts[c] += equal(values[p], extra[c])
    elif step == GATHER_TIES:
        results[p] = kept_if(equal(values[p], extra[c]), cells[c])
    elif step == PREFIXES:  # the product of the members before this one
        results[p] = extra[c]
        extra[c] *= values[p]
    elif step == SUFFIXES:  # runs backwards: times the product of those after it
        results[p] = cells[c] * conjugate(results[p] * extra[c])
        extra[c] *= values[p]


cdef inline number kept_if(bint condition, number x) noexcept nogil:
    """x or 0, by a look-up: a branch on random data is mispredicted half of the time."""
    cdef number choices[2]
    choices[0], choices[1] = 0, x
    return choices[condition]


cdef inline bint sweep_line(
    Step step, number* cells, Work* w, const Tile* tile, Dim line, Py_ssize_t cell,
    Py_ssize_t index, Py_ssize_t value, Py_ssize_t pitch, bint wide,
) noexcept nogil:
    """Visit a line of positions, each with an index of its own."""
    cdef Py_ssize_t i, target
    for i in range(line.length):
        target = index_at(tile, index + i * line.index, wide)
        if unlikely(<size_t>target >= <size_t>tile.lane):
            return False
        visit(step, cells, w, cell + i * line.cell + target * pitch, value + i * line.value)
    return True


cdef inline bint sweep(Step step, number* cells, Work w, Tile tile) noexcept nogil:
    """Visit every position of a tile. Return False on meeting a bad index."""
    cdef Py_ssize_t row, j, i, cell, index, value, target
    cdef Dim line, along = tile.along, columns = tile.columns
    if step == GATHER_LAST or step == SUFFIXES:
        tile.index += (along.length - 1) * along.index
        tile.value += (along.length - 1) * along.value
        along.index, along.value = -along.index, -along.value
    cdef Py_ssize_t pitch = along.cell
    along.cell = 0
    # A line runs along the columns, or if there are none, along the indexed axis itself.
    if columns.length == 1:
        line, along = along, columns
    else:
        line = columns
    for row in range(tile.rows.length):
        cell = row * tile.rows.cell
        for j in range(along.length):
            index = tile.index + row * tile.rows.index + j * along.index
            value = tile.value + row * tile.rows.value + j * along.value
            if tile.runs:  # one index for the whole line, which then vectorises
                target = index_at(&tile, index, tile.wide_indices)
                if <size_t>target >= <size_t>tile.lane:
                    return False
                target -= tile.band_start
                if <size_t>target < <size_t>tile.band:
                    for i in range(columns.length):
                        visit(step, cells, &w, cell + target * pitch + i, value + i * columns.value)
            elif tile.wide_indices:
                if not sweep_line(step, cells, &w, &tile, line, cell, index, value, pitch, True):
                    return False
            elif not sweep_line(step, cells, &w, &tile, line, cell, index, value, pitch, False):
                return False
    return True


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
    if number is float or number is double or number not in inexact:
        return <number>(total / count)
    else:
        total.real, total.imag = total.real / count, total.imag / count
        return total


cdef inline number floor_mean(int128 total, int64_t count, number _like) noexcept nogil:
    cdef int128 mean = <int64_t>total // count if total == <int64_t>total else total // count
    return <number>(mean - (mean * count > total))  # C rounds towards zero


cdef bint reduce_tile(
    Step reduction, number* cells, Work w, const Tile* tile, bint include_self
) noexcept nogil:
    """Reduce the values into a tile's cells, which hold their old values."""
    cdef Py_ssize_t c
    cdef int128* sums = <int128*>w.extra
    if reduction == ASSIGN or (not include_self and (reduction == AMIN or reduction == AMAX)):
        if not sweep(ASSIGN, cells, w, tile[0]):  # any member is a fair start for an extreme
            return False
    elif not include_self:
        if number in inexact and number is not float and number is not double:
            w.counted = reduction == MUL
        w.start = 1 if reduction == MUL else -0.0
        if w.counted:
            memset(w.counts, 0, tile.size * sizeof(double))
        elif not sweep(RESET, cells, w, tile[0]):
            return False

    if reduction == ADD:
        return sweep(ADD, cells, w, tile[0])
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
                cells[c] = divided(cells[c], max(w.counts[c], 1.0))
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
    elif number is not float and number is not double:
        counts |= reduction == MUL and not include_self
    cdef Buffers sizes = buffers_for(&plan, sizeof(number), counts, extra)
    cdef Scratch scratch = new_scratch(threads, sizes.cells + sizes.counts + sizes.extra)
    cdef Work w = Work(&values[0], NULL, NULL, NULL, 0, False)
    cdef Py_ssize_t tile, bad = 0
    for tile in prange(plan.tiles, nogil=True, num_threads=threads):
        bad += not put_tile(&out[0], &arr[0], w, tile_number(&plan, tile), reduction, include_self,
                            share_of(scratch, threadid()), sizes)
    free_scratch(scratch)
    return not bad


cdef bint gather(item* cells, Work w, const Tile* tile) noexcept nogil:
    return sweep(GATHER, cells, w, tile[0])


cdef bint gather_as_items(void* cells, size_t itemsize, Work w, const Tile* tile) noexcept nogil:
    if itemsize == 4:
        return gather(<int32_t*>cells, w, tile)
    if itemsize == 8:
        return gather(<int64_t*>cells, w, tile)
    return gather(<double complex*>cells, w, tile)


cdef bint backward_tile(
    Step reduction, inexact* grad, const inexact* arr, Work w, const Tile* tile, bint include_self
) noexcept nogil:
    """Turn a tile's cells from the result's gradient into arr's, and fill in that of the values."""
    cdef inexact* state = <inexact*>w.extra
    cdef inexact* old = state + tile.size
    cdef Py_ssize_t c, size = tile.size
    cdef bint valid = True
    if reduction == ASSIGN:
        return sweep(GATHER_LAST, grad, w, tile[0])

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
    elif reduction == AMIN or reduction == AMAX:
        copy_cells(<char*>old, <char*>arr, tile, sizeof(inexact), False)
        memcpy(state, old, size * sizeof(inexact))
        valid = reduce_tile(reduction, state, w, tile, include_self)
        for c in range(size):
            w.counts[c] = 1.0 if include_self & equal(old[c], state[c]) else 0.0
        valid = valid and sweep(COUNT_TIES, grad, w, tile[0])
        for c in range(size):
            grad[c] = divided(grad[c], max(w.counts[c], 1.0))
        valid = valid and sweep(GATHER_TIES, grad, w, tile[0])
        for c in range(size):
            grad[c] = kept_if(equal(old[c], state[c]), grad[c])
    else:
        if reduction == MEAN:
            for c in range(size):
                w.counts[c] = include_self
            valid = sweep(COUNT, grad, w, tile[0])
            for c in range(size):
                grad[c] = divided(grad[c], max(w.counts[c], 1.0))
        valid = valid and gather_as_items(grad, sizeof(inexact), w, tile)
    return valid and (include_self or sweep(RESET, grad, w, tile[0]))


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
    """Fill both gradients. arr and values are None if the reduction has no need of them."""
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
    cdef Work w = Work(NULL, &grad_values[0], NULL, NULL, 0, False)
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
        return gather(own, w, &tile)
    tile.rows.cell, tile.along.cell = tile.row_pitch, tile.cell_pitch
    tile.columns.cell = tile.column_pitch
    tile.runs &= tile.column_pitch == 1
    return gather(<item*>arr + tile.cell, w, &tile)


def take(item[::1] out, const item[::1] arr, indices, lanes, int threads):
    """Gather from arr. Return False on a bad index. Nothing may be empty."""
    cdef Plan plan
    make_plan(&plan, lanes, indices)
    cut(&plan, sizeof(item), threads, True)
    threads = min(threads, plan.tiles)
    cdef bint copied = plan.column_tiles > 1 and plan.columns.cell == 1
    cdef Scratch scratch = new_scratch(threads, tile_size(&plan) * sizeof(item) if copied else 0)
    cdef Work w = Work(NULL, &out[0], NULL, NULL, 0, False)
    cdef Py_ssize_t tile, bad = 0
    for tile in prange(plan.tiles, nogil=True, num_threads=threads):
        bad += not take_tile(&arr[0], w, tile_number(&plan, tile),
                             <item*>share_of(scratch, threadid()) if copied else <item*>NULL)
    free_scratch(scratch)
    return not bad
