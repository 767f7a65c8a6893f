# A sweep does one step for every position of a tile. `visit` says what each step does with one
# member of a cell, and `sweep` is the one loop that all of them share.
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

from floats cimport bits_double, bits_float, double_bits, float_bits, real
from sizes cimport ceil_div, prefetch, prefetch_bytes
from tiles cimport Dim, Tile, index_at, turned

cdef extern from * nogil:
    "#define very_unlikely(condition) __builtin_expect_with_probability(condition, 1, 1e-4)"
    ctypedef long long int128 "__int128"  # holds the exact sum of any integers
    bint unlikely(bint condition)
    bint very_unlikely(bint condition)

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
    UNROLL = 4
    AHEAD = 256  # positions, for prefetching
    CHUNK = 256  # runs

cdef enum Step:
    ASSIGN, ADD, MUL, MEAN, AMIN, AMAX,  # the reductions
    RESET, COUNT, GATHER, GATHER_LAST, COUNT_TIES, GATHER_TIES, PREFIXES, SUFFIXES

cdef struct Work:  # what a sweep may touch, besides the cells
    const void* values  # one for each position
    void* results
    int64_t* counts  # one for each cell
    void* extra
    const void* read_next  # cells to prefetch, or NULL
    const void* written_next
    bint counted  # is MUL to start each cell from its first member?


cdef inline bint is_nan(number x, bint vectorised) noexcept nogil:
    """One at a time, a rare branch is the cheapest test; but a loop with one does not vectorise."""
    return x != x if vectorised else very_unlikely(x != x)


cdef inline bint attains(number member, number extreme, bint vectorised) noexcept nogil:
    """Is it equal, or a NaN, which always wins?"""
    if vectorised:
        return (member == extreme) | (member != member)
    return is_nan(member, False) or member == extreme


cdef inline number conjugate(number x) noexcept nogil:
    if number not in complexes:
        return x
    else:
        return x.conjugate()


cdef inline void visit(
    Step step, number* cells, Work* w, Py_ssize_t c, Py_ssize_t p, bint vectorised
) noexcept nogil:
    """Do one step for position p, which is a member of cell c."""
    cdef const number* values = <const number*>w.values
    cdef number* results = <number*>w.results
    cdef number* extra = <number*>w.extra
    cdef number old, new
    cdef int tie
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
            cells[c] = new if is_nan(new, vectorised) else old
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
    elif step == COUNT_TIES:  # and mark them
        tie = attains(values[p], extra[c], vectorised)
        w.counts[c] += tie
        results[p] = marked_if(tie, results[p])
    elif step == GATHER_TIES:
        results[p] = masked(results[p], cells[c])
    elif step == PREFIXES:  # the product of the members before this one
        results[p] = extra[c]
        extra[c] *= values[p]
    elif step == SUFFIXES:  # runs backwards: times the product of those after it
        results[p] = cells[c] * conjugate(results[p] * extra[c])
        extra[c] *= values[p]


cdef inline number marked_if(int condition, number _like) noexcept nogil:
    """Return a float whose bits are all ones or all zeros."""
    if number is float:
        return bits_float(-<uint32_t>condition)
    elif number is double:
        return bits_double(-<uint64_t>condition)
    else:
        return 0


cdef inline number masked(number mark, number x) noexcept nogil:
    """x or 0, without a branch: on random data, that is mispredicted half of the time."""
    if number is float:
        return bits_float(float_bits(x) & float_bits(mark))
    elif number is double:
        return bits_double(double_bits(x) & double_bits(mark))
    else:
        return x


cdef inline void prefetch_positions(
    Step step, const Work* w, Py_ssize_t value, Py_ssize_t n, Py_ssize_t itemsize
) noexcept nogil:
    if step not in (RESET, COUNT, GATHER, GATHER_LAST, GATHER_TIES):
        prefetch_bytes(<char*>w.values + value * itemsize, n * itemsize)
    if step in (GATHER, GATHER_LAST, COUNT_TIES, GATHER_TIES, PREFIXES, SUFFIXES):
        prefetch_bytes(<char*>w.results + value * itemsize, n * itemsize)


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
        visit(step, cells, w, cell + i * line.cell + target * pitch, value + i * line.value, False)
    return line.length


cdef inline Py_ssize_t sweep_unrolled(
    Step step, number* cells, Work* w, const index_type* indices, Dim line, Py_ssize_t cell,
    Py_ssize_t value, Py_ssize_t pitch, size_t lane,
) noexcept nogil:
    """The same, UNROLL positions at a time. It leaves the last few."""
    if number not in real and step not in (ASSIGN, GATHER, GATHER_LAST):  # to keep the build short
        return sweep_line(step, cells, w, indices, line, cell, value, pitch, lane)
    cdef Py_ssize_t visited, done = 0
    cdef Dim piece = Dim(UNROLL, line.cell, line.index, line.value)
    while done + UNROLL <= line.length:
        visited = sweep_line(step, cells, w, indices + done * line.index, piece,
                             cell + done * line.cell, value + done * line.value, pitch, lane)
        if unlikely(visited < UNROLL):
            return done + visited
        done += UNROLL
    return done


cdef inline bint accumulates(Step step) noexcept nogil:
    return step in (ADD, MUL, MEAN, AMIN, AMAX, COUNT, PREFIXES, SUFFIXES, COUNT_TIES)


cdef inline bint is_sorted(const index_type* indices, Py_ssize_t n, Py_ssize_t way) noexcept nogil:
    """Guess, from a few samples, whether equal indices come in long stretches."""
    cdef Py_ssize_t i, at, same = 0
    for i in range(8 if n >= 1024 else 0):
        at = way * (n // 8 * i)
        same += indices[at] == indices[at + way] == indices[at + 3 * way]
    return same >= 5


cdef inline Py_ssize_t sweep_sorted(
    Step step, number* cells, Work* w, const index_type* indices, Py_ssize_t n, Py_ssize_t cell,
    Py_ssize_t value, size_t lane,
) noexcept nogil:
    """Keep a cell in registers while its members last: one just stored is slow to load again."""
    cdef Py_ssize_t way = -1 if runs_backwards(step) else 1, target, c, i = 0
    cdef bint counts = step in (MEAN, COUNT, COUNT_TIES)
    cdef bint extra = step in (PREFIXES, SUFFIXES, COUNT_TIES)
    cdef number own_cell = 0, own_extra = 0
    cdef int64_t own_count = 0
    cdef Work own = Work(w.values, w.results, &own_count, &own_extra, NULL, NULL, False)
    while i < n and <size_t>indices[way * i] < lane:
        target = indices[way * i]
        c = cell + target
        own_cell = cells[c] if step != COUNT else 0
        own_count, own_extra = w.counts[c] if counts else 0, (<number*>w.extra)[c] if extra else 0
        while i < n and indices[way * i] == target:
            visit(step, &own_cell, &own, 0, value + way * i, False)
            i += 1
        if step != COUNT:
            cells[c] = own_cell
        if counts:
            w.counts[c] = own_count
        if extra:
            (<number*>w.extra)[c] = own_extra
    return i


cdef inline Py_ssize_t sweep_any_line(
    Step step, number* cells, Work* w, const index_type* indices, Dim line, Py_ssize_t cell,
    Py_ssize_t value, Py_ssize_t pitch, size_t lane,
) noexcept nogil:
    """The same, with loops of their own for the two usual layouts, whose strides are constant."""
    cdef Py_ssize_t way = -1 if runs_backwards(step) else 1
    if line.cell == 0 and pitch == 1 and line.index == way and line.value == way:
        if number in real and accumulates(step) and is_sorted(indices, line.length, way):
            return sweep_sorted(step, cells, w, indices, line.length, cell, value, lane)
        return sweep_unrolled(
            step, cells, w, indices, Dim(line.length, 0, way, way), cell, value, 1, lane)
    if line.cell == way and line.index == way and line.value == way:
        return sweep_unrolled(
            step, cells, w, indices, Dim(line.length, way, way, way), cell, value, pitch, lane)
    return sweep_line(step, cells, w, indices, line, cell, value, pitch, lane)


cdef inline bint runs_backwards(Step step) noexcept nogil:
    return step == GATHER_LAST or step == SUFFIXES


cdef inline void prefetch_cells(
    const Work* w, Py_ssize_t start, Py_ssize_t n, Py_ssize_t itemsize
) noexcept nogil:
    if w.read_next:
        prefetch_bytes(<char*>w.read_next + start * itemsize, n * itemsize)
    if w.written_next:
        prefetch_bytes(<char*>w.written_next + start * itemsize, n * itemsize)


cdef inline void prefetch_line(
    Step step, const Work* w, const Tile* tile, Py_ssize_t index, Py_ssize_t value,
    Py_ssize_t itemsize,
) noexcept nogil:
    """Lines of columns are too short, and too far apart, for the hardware to see them coming."""
    cdef Py_ssize_t n = tile.columns.length, index_size = 8 if tile.wide_indices else 4
    cdef Py_ssize_t back = n - 1 if runs_backwards(step) else 0
    prefetch_bytes(<char*>tile.indices + (index - back) * index_size, n * index_size)
    prefetch_positions(step, w, value - back, n, itemsize)


cdef inline bint sweep_runs(
    Step step, number* cells, Work* w, const Tile* tile, Dim rows, Dim lines
) noexcept nogil:
    """Visit lines that have one index each, and so vectorise."""
    cdef Py_ssize_t[CHUNK] targets, values
    cdef Py_ssize_t row, chunk, j, i, count, target, cell, value, n = tile.columns.length
    cdef Py_ssize_t pitch = tile.along.cell, ahead = min(n, AHEAD)
    for row in range(rows.length):
        for chunk in range(ceil_div(lines.length, CHUNK)):
            count = 0
            for j in range(chunk * CHUNK, min((chunk + 1) * CHUNK, lines.length)):
                target = index_at(tile, tile.index + row * rows.index + j * lines.index)
                if unlikely(<size_t>target >= <size_t>tile.lane):
                    return False
                targets[count] = tile.cell + row * rows.cell + (target - tile.band_start) * pitch
                values[count] = tile.value + row * rows.value + j * lines.value
                count += <size_t>(target - tile.band_start) < <size_t>tile.band
            for j in range(count):
                if j + 4 < count and n >= SHORT_LINE:
                    prefetch_positions(step, w, values[j + 4], ahead, sizeof(number))
                    prefetch_bytes(cells + targets[j + 4], ahead * sizeof(number))
                cell, value = targets[j], values[j]
                for i in range(n):
                    visit(step, cells, w, cell + i, value + i, True)
    return True


cdef inline bint sweep(Step step, number* cells, Work w, Tile tile) noexcept nogil:
    """Visit every position of a tile. Return False on meeting a bad index."""
    cdef Py_ssize_t row, j, i, done, cell, index, value, target, pitch = tile.along.cell
    cdef Dim rows = tile.rows, lines = tile.along, line = tile.columns
    cdef Py_ssize_t later = 0  # how many lines ahead to prefetch
    if line.index == line.value == 1 and 2 * SHORT_LINE <= line.length <= AHEAD:
        later = AHEAD // line.length + 2
    tile.cell = lines.cell = 0
    if runs_backwards(step):  # only `along` has to turn, but memory streams best in one direction
        rows, lines = turned(&tile, rows), turned(&tile, lines)
        if not tile.runs:
            line = turned(&tile, line)
    if tile.runs:
        return sweep_runs(step, cells, &w, &tile, rows, lines)
    if line.length == 1:  # with no columns, a line runs along the indexed axis
        line, lines = lines, line
    if line.length < SHORT_LINE <= rows.length:  # across the lanes, it is longer
        line, rows, lines = rows, lines, line
    for row in range(rows.length):
        for j in range(lines.length):
            cell = tile.cell + row * rows.cell + j * lines.cell
            index = tile.index + row * rows.index + j * lines.index
            value = tile.value + row * rows.value + j * lines.value
            if later:
                prefetch_line(step, &w, &tile, index + later * lines.index,
                              value + later * lines.value, sizeof(number))
                if j < tile.band:
                    prefetch_cells(&w, j * tile.cell_pitch, line.length, sizeof(number))
            if tile.wide_indices:
                done = sweep_any_line(step, cells, &w, <const int64_t*>tile.indices + index,
                                      line, cell, value, pitch, tile.lane)
            else:
                done = sweep_any_line(step, cells, &w, <const int32_t*>tile.indices + index,
                                      line, cell, value, pitch, tile.lane)
            for i in range(done, line.length):  # the last few, or all from a negative index on
                target = index_at(&tile, index + i * line.index)
                if unlikely(<size_t>target >= <size_t>tile.lane):
                    return False
                target = cell + i * line.cell + target * pitch
                visit(step, cells, &w, target, value + i * line.value, False)
    return True
