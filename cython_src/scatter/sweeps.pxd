# A sweep does one step for every position of a tile, a line at a time.
from libc.stdint cimport int32_t, int64_t

from lines cimport sweep_any_line, unlikely
from sizes cimport ceil_div, prefetch_bytes
from steps cimport (
    COUNT, COUNT_TIES, GATHER, GATHER_LAST, GATHER_TIES, PREFIXES, RESET, SUFFIXES, Step, Work,
    number, runs_backwards, visit,
)
from tiles cimport Dim, Tile, index_at, turned

cdef enum:
    SHORT_LINE = 8  # positions; starting a shorter line costs more than visiting it
    AHEAD = 256  # positions, for prefetching
    CHUNK = 256  # runs


cdef inline void prefetch_positions(
    Step step, const Work* w, Py_ssize_t value, Py_ssize_t n, Py_ssize_t itemsize
) noexcept nogil:
    if step not in (RESET, COUNT, GATHER, GATHER_LAST, GATHER_TIES):
        prefetch_bytes(<char*>w.values + value * itemsize, n * itemsize)
    if step in (GATHER, GATHER_LAST, COUNT_TIES, GATHER_TIES, PREFIXES, SUFFIXES):
        prefetch_bytes(<char*>w.results + value * itemsize, n * itemsize)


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
            count = 0  # list the tile's own lines first, with no branch to mispredict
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
