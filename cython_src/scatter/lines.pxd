# A sweep's innermost loops, along one line of positions. `sweep_line` is the plain one, and the
# others are quicker in some case. Each returns how far it got, and leaves the rest to its caller.
from libc.stdint cimport int32_t, int64_t

from floats cimport real
from sizes cimport prefetch
from steps cimport (
    ASSIGN, COUNT, COUNT_TIES, GATHER, GATHER_LAST, PREFIXES, Step, Work, accumulates, number,
    runs_backwards, uses_counts, uses_extra, visit,
)
from tiles cimport Dim

cdef extern from * nogil:
    bint unlikely(bint condition)

ctypedef fused index_type:
    int32_t
    int64_t

cdef enum:
    UNROLL = 4
    LONG_LANE = 65536  # bytes; more than L1 holds
    LEAD = 32  # positions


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


cdef inline Py_ssize_t sweep_long_lane(
    Step step, number* cells, Work* w, const index_type* indices, Py_ssize_t n, Py_ssize_t cell,
    Py_ssize_t value, size_t lane,
) noexcept nogil:
    """Prefetch each cell while those of earlier positions are visited. It leaves the last few."""
    cdef Py_ssize_t way = -1 if runs_backwards(step) else 1, i, target, later
    for i in range(n - LEAD):
        target, later = indices[way * i], cell + indices[way * (i + LEAD)]
        if unlikely(<size_t>target >= lane):
            return i
        if step not in (COUNT, COUNT_TIES, PREFIXES):
            prefetch(cells + later)
        if uses_counts(step):
            prefetch(w.counts + later)
        if uses_extra(step):
            prefetch(<number*>w.extra + later)
        visit(step, cells, w, cell + target, value + way * i, False)
    return max(n - LEAD, 0)


cdef inline bint is_sorted(const index_type* indices, Py_ssize_t n, Py_ssize_t way) noexcept nogil:
    """Guess, from a few samples, whether equal indices come in long stretches."""
    cdef Py_ssize_t i, at, same = 0
    for i in range(8 if n >= 1024 else 0):
        at = way * (n // 8 * i)
        same += indices[at] == indices[at + way] == indices[at + 8 * way]
    return same >= 5


cdef inline Py_ssize_t sweep_sorted(
    Step step, number* cells, Work* w, const index_type* indices, Py_ssize_t n, Py_ssize_t cell,
    Py_ssize_t value, size_t lane,
) noexcept nogil:
    """Keep a cell in registers while its members last: one just stored is slow to load again."""
    cdef Py_ssize_t way = -1 if runs_backwards(step) else 1, target, c, i = 0
    cdef bint counts = uses_counts(step), extra = uses_extra(step)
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
    """Choose a loop. The two usual layouts get their own, whose strides are constant."""
    cdef Py_ssize_t way = -1 if runs_backwards(step) else 1
    if line.cell == 0 and pitch == 1 and line.index == way and line.value == way:
        if number in real and accumulates(step):
            if is_sorted(indices, line.length, way):
                return sweep_sorted(step, cells, w, indices, line.length, cell, value, lane)
            if lane * sizeof(number) > LONG_LANE:
                return sweep_long_lane(step, cells, w, indices, line.length, cell, value, lane)
        return sweep_unrolled(
            step, cells, w, indices, Dim(line.length, 0, way, way), cell, value, 1, lane)
    if line.cell == way and line.index == way and line.value == way:
        return sweep_unrolled(
            step, cells, w, indices, Dim(line.length, way, way, way), cell, value, pitch, lane)
    return sweep_line(step, cells, w, indices, line, cell, value, pitch, lane)
