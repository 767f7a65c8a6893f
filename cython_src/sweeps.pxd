# A sweep does one step for every position of a tile. `visit` says what each step does with one
# member of a cell, and `sweep` is the one loop that all of them share.
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

from floats cimport bits_double, bits_float, double_bits, float_bits
from tiles cimport Dim, Tile, index_at, turned

cdef extern from * nogil:
    ctypedef long long int128 "__int128"  # holds the exact sum of any integers
    bint unlikely(bint condition)

ctypedef fused complexes:
    float complex
    double complex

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

ctypedef fused index_type:
    int32_t
    int64_t

cdef enum:
    SHORT_LINE = 8  # positions; starting a shorter line costs more than visiting it

cdef enum Step:
    ASSIGN, ADD, MUL, MEAN, AMIN, AMAX,  # the reductions
    RESET, COUNT, GATHER, GATHER_LAST, COUNT_TIES, GATHER_TIES, PREFIXES, SUFFIXES

cdef struct Work:  # what a sweep may touch, besides the cells
    const void* values  # one for each position
    void* results
    double* counts  # one for each cell
    void* extra
    bint counted  # is MUL to start each cell from its first member?


cdef inline bint attains(number member, number extreme) noexcept nogil:
    """Is it equal, or a NaN, which always wins? Bits compare faster; adding 0 turns -0 into 0."""
    if unlikely(member != member):
        return True
    if number is float:
        return float_bits(member + <float>0) == float_bits(extreme + <float>0)
    elif number is double:
        return double_bits(member + 0) == double_bits(extreme + 0)
    else:
        return member == extreme


cdef inline number conjugate(number x) noexcept nogil:
    if number not in complexes:
        return x
    else:
        return x.conjugate()


cdef inline void visit(
    Step step, number* cells, Work* w, Py_ssize_t c, Py_ssize_t p
) noexcept nogil:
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
        if number in complexes:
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
        if number not in complexes:
            old, new = cells[c], values[p]
            old = new if (new < old if step == AMIN else new > old) else old
            cells[c] = new if new != new else old
    elif step == RESET:
        cells[c] = values[0]
    elif step == COUNT:
        w.counts[c] += 1
    elif step == GATHER:
        results[p] = cells[c]
    # In the backward steps, `cells` holds the gradient, and `extra` the reduction's own state.
    elif step == GATHER_LAST:  # runs backwards: the last member takes it all
        results[p] = cells[c]
        cells[c] = 0
    elif step == COUNT_TIES:
        w.counts[c] += <int>attains(values[p], extra[c])
    elif step == GATHER_TIES:
        results[p] = kept_if(attains(values[p], extra[c]), cells[c])
    elif step == PREFIXES:  # the product of the members before this one
        results[p] = extra[c]
        extra[c] *= values[p]
    elif step == SUFFIXES:  # runs backwards: times the product of those after it
        results[p] = cells[c] * conjugate(results[p] * extra[c])
        extra[c] *= values[p]


cdef inline number kept_if(bint condition, number x) noexcept nogil:
    """x or 0, by masking its bits: a branch on random data is mispredicted half of the time."""
    if number is float:
        return bits_float(float_bits(x) & -<uint32_t>condition)
    elif number is double:
        return bits_double(double_bits(x) & -<uint64_t>condition)
    else:
        return x if condition else 0


cdef inline Py_ssize_t sweep_line(
    Step step, number* cells, Work* w, const index_type* indices, Dim line, Py_ssize_t cell,
    Py_ssize_t value, Py_ssize_t pitch, size_t lane,
) noexcept nogil:
    """Visit a line of positions for as long as their indices lie in [0, lane). Return how many."""
    cdef Py_ssize_t i, target
    for i in range(line.length):
        target = indices[i * line.index]
        if unlikely(<size_t>target >= lane):
            return i
        visit(step, cells, w, cell + i * line.cell + target * pitch, value + i * line.value)
    return line.length


cdef inline Py_ssize_t sweep_any_line(
    Step step, number* cells, Work* w, const index_type* indices, Dim line, Py_ssize_t cell,
    Py_ssize_t value, Py_ssize_t pitch, size_t lane,
) noexcept nogil:
    """The same, with loops of their own for the two usual layouts, whose strides are constant."""
    cdef Py_ssize_t way = -1 if runs_backwards(step) else 1
    if line.cell == 0 and pitch == 1 and line.index == way and line.value == way:
        return sweep_line(
            step, cells, w, indices, Dim(line.length, 0, way, way), cell, value, 1, lane)
    if line.cell == way and line.index == way and line.value == way:
        return sweep_line(
            step, cells, w, indices, Dim(line.length, way, way, way), cell, value, pitch, lane)
    return sweep_line(step, cells, w, indices, line, cell, value, pitch, lane)


cdef inline bint runs_backwards(Step step) noexcept nogil:
    return step == GATHER_LAST or step == SUFFIXES


cdef inline bint sweep(Step step, number* cells, Work w, Tile tile) noexcept nogil:
    """Visit every position of a tile. Return False on meeting a bad index."""
    cdef Py_ssize_t row, j, i, done, cell, index, value, target, pitch = tile.along.cell
    cdef Dim rows = tile.rows, lines = tile.along, line = tile.columns
    tile.cell = lines.cell = 0
    if runs_backwards(step):  # only `along` has to turn, but memory streams best in one direction
        rows, lines = turned(&tile, rows), turned(&tile, lines)
        if not tile.runs:
            line = turned(&tile, line)
    if line.length == 1 and not tile.runs:  # with no columns, a line runs along the indexed axis
        line, lines = lines, line
    if line.length < SHORT_LINE <= rows.length and not tile.runs:  # across the lanes, it is longer
        line, rows, lines = rows, lines, line
    for row in range(rows.length):
        for j in range(lines.length):
            cell = tile.cell + row * rows.cell + j * lines.cell
            index = tile.index + row * rows.index + j * lines.index
            value = tile.value + row * rows.value + j * lines.value
            if tile.runs:  # one index for the whole line, which then vectorises
                target = index_at(&tile, index)
                if <size_t>target >= <size_t>tile.lane:
                    return False
                target -= tile.band_start
                for i in range(line.length if <size_t>target < <size_t>tile.band else 0):
                    visit(step, cells, &w, cell + target * pitch + i, value + i)
                continue
            if tile.wide_indices:
                done = sweep_any_line(step, cells, &w, <const int64_t*>tile.indices + index,
                                      line, cell, value, pitch, tile.lane)
            else:
                done = sweep_any_line(step, cells, &w, <const int32_t*>tile.indices + index,
                                      line, cell, value, pitch, tile.lane)
            for i in range(done, line.length):  # from the first negative index on
                target = index_at(&tile, index + i * line.index)
                if unlikely(<size_t>target >= <size_t>tile.lane):
                    return False
                target = cell + i * line.cell + target * pitch
                visit(step, cells, &w, target, value + i * line.value)
    return True
