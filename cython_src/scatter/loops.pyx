# build: baseline avx2
# gcc 12 fuses complex products whatever it is told.
# flags avx2: -mno-fma
"""The fast paths' inner loops, compiled for each step, reduction and dtype, with no `if` left."""
from libc.stdint cimport int8_t, int32_t, int64_t

from floats cimport real
from gradients cimport is_extreme
from reductions cimport (
    ADD, AMAX, AMIN, ASSIGN, MEAN, MUL, Reduction, cell_at, complexes, index, inexact, item, number,
    total_size, unlikely,
)
from sizes cimport prefetch_bytes
from steps cimport (
    CLAIM, COUNT, DEAL, FINISH, GATHER, JOIN, PASS_ON, SHARE, START, Step, Work, runs_backwards,
    visit,
)
from streaks cimport has_streaks, join_streaks
from sweeps cimport AHEAD, SPARE, has_whole_rows
from tiles cimport Axis, Tile, cell_count, index_at, is_gapless


cdef void prefetch_line(
    const void* array, Py_ssize_t at, Py_ssize_t n, size_t size
) noexcept nogil:
    """Lines are too short, and too far apart, for the hardware to see the next one coming."""
    if array:
        prefetch_bytes(<const char*>array + at * size, min(n, AHEAD) * size)


cdef inline void visit_run(
    Step step, Reduction how, const Work* w, Py_ssize_t c, Py_ssize_t at, Py_ssize_t n,
    number identity,
) noexcept nogil:
    """Take a step for n neighbours. This loop vectorises."""
    cdef Py_ssize_t k
    for k in range(n):
        visit(step, how, w, c + k, at + k, identity)


cdef inline bint visit_cells(
    Step step, Reduction how, Work w, Tile tile, number identity
) noexcept nogil:
    cdef const void* array = w.arr if step == START else w.grad if step == SHARE else w.out
    cdef Py_ssize_t c, runs = tile.band, n = tile.columns.length, lead = AHEAD // n + 2
    if is_gapless(&tile):
        runs, n = 1, cell_count(&tile)
    for c in range(runs):
        if c + lead < runs:
            prefetch_line(array, tile.cell + (c + lead) * tile.pitch, n, sizeof(number))
        visit_run(step, how, &w, c * tile.own_pitch, tile.cell + c * tile.pitch, n, identity)
    return True


cdef inline Py_ssize_t position(const Tile* tile, Py_ssize_t k) noexcept nogil:
    return tile.members[k] if tile.members else k


cdef inline bint visit_whole_rows(
    Step step, Reduction how, Work w, Tile tile, number identity
) noexcept nogil:
    """Visit lines that have one index each."""
    cdef Py_ssize_t k, p, c, count = tile.along.length, n = tile.columns.length
    cdef bint backwards = runs_backwards(step, how)
    for k in range(count):
        if k + tile.lead < count and step != COUNT:
            p = position(&tile, count - 1 - k - tile.lead if backwards else k + tile.lead)
            if tile.members:
                p = tile.value + p * tile.along.value
                prefetch_line(w.results if step == GATHER else w.values, p, n, sizeof(number))
            elif step == GATHER:
                c = index_at(&tile, tile.index + p * tile.along.index)
                prefetch_line(w.shares, tile.cell + c * tile.own_pitch, n, sizeof(number))
        p = position(&tile, count - 1 - k if backwards else k)
        c = index_at(&tile, tile.index + p * tile.along.index) - tile.first
        if unlikely(<size_t>c >= <size_t>tile.band):
            return False
        visit_run(step, how, &w, tile.cell + c * tile.own_pitch,
                  tile.value + p * tile.along.value, n, identity)
    return True


cdef inline bint visit_line(
    Step step, Reduction how, const Work* w, const Tile* tile, const index* indices, Axis line,
    Py_ssize_t pitch, bint banded, number identity,
) noexcept nogil:
    cdef Py_ssize_t k, c, spare
    for k in range(line.length):
        c = cell_at(indices[k * line.index], tile.lane)
        if unlikely(c < 0):
            return False
        if banded:  # a branch would be mispredicted, so other bands' members go to spare cells
            c, spare = c - tile.first, tile.band + (k & (SPARE - 1))
            c = min(<size_t>c, <size_t>spare)
        visit(step, how, w, tile.cell + k * line.cell + c * pitch, tile.value + k * line.value,
              identity)
    return True


cdef inline bint visit_lines(
    Step step, Reduction how, Work w, Tile tile, const index* indices, number identity
) noexcept nogil:
    """The two usual layouts get loops of their own, in which the compiler knows the strides."""
    cdef Axis line = tile.columns, lines = tile.along
    cdef Py_ssize_t _, n = line.length, pitch = tile.own_pitch
    cdef Py_ssize_t way = -1 if runs_backwards(step, how) else 1
    cdef bint valid = True, usual = number in inexact or how == ADD or how == ASSIGN
    indices += tile.index
    for _ in range(lines.length):
        if tile.lead:
            prefetch_line(indices, tile.lead * lines.index, n, sizeof(index))
            prefetch_line(w.values, tile.value + tile.lead * lines.value, n, sizeof(number))
            prefetch_line(w.results, tile.value + tile.lead * lines.value, n, sizeof(number))
        if (step == JOIN or step == COUNT) and tile.band < tile.lane:
            valid = visit_line(step, how, &w, &tile, indices, line, pitch, True, identity)
        elif usual and line.cell == 0 and pitch == 1 and line.index == line.value == way:
            if number in real and step == JOIN and has_streaks(indices, n):
                valid = join_streaks(how, &w, &tile, indices, identity)
            else:
                valid = visit_line(
                    step, how, &w, &tile, indices, Axis(n, 0, way, way), 1, False, identity)
        elif usual and line.cell == line.index == line.value == 1:
            valid = visit_line(
                step, how, &w, &tile, indices, Axis(n, 1, 1, 1), pitch, False, identity)
        else:
            valid = visit_line(step, how, &w, &tile, indices, line, pitch, False, identity)
        if not valid:
            break
        tile.cell += lines.cell
        tile.value += lines.value
        indices += lines.index
    return valid


cdef inline bint is_used(Step step, Reduction how, number _like) noexcept nogil:
    """Only these loops are compiled."""
    if step == START or step == FINISH:
        return how == ASSIGN or total_size(how, _like) > sizeof(number) and number in inexact or (
            how == MEAN and number in real)
    if step == JOIN:
        if how == ASSIGN:
            return number in item
        return number in real if how == MEAN else number not in complexes or not is_extreme(how)
    if step == GATHER or step == COUNT:
        return how == ADD and (number in item or number in real)
    if step == CLAIM or step == DEAL:
        return number in real and (how == MUL or is_extreme(how) or step == DEAL and how == ASSIGN)
    return number in real


cdef inline bint visit_tile(
    Step step, Reduction how, const Work* w, const Tile* tile, number identity
) noexcept nogil:
    if not is_used(step, how, identity):
        return False
    if step < JOIN:
        return visit_cells(step, how, w[0], tile[0], identity)
    if has_whole_rows(tile):
        return visit_whole_rows(step, how, w[0], tile[0], identity)
    if tile.wide_indices:
        return visit_lines(step, how, w[0], tile[0], <const int64_t*>tile.indices, identity)
    return visit_lines(step, how, w[0], tile[0], <const int32_t*>tile.indices, identity)


cdef inline bint by_reduction(
    Step step, Reduction how, const Work* w, const Tile* tile, number identity
) noexcept nogil:
    return (visit_tile(step, ASSIGN, w, tile, identity) if how == ASSIGN else
            visit_tile(step, ADD, w, tile, identity) if how == ADD else
            visit_tile(step, MUL, w, tile, identity) if how == MUL else
            visit_tile(step, MEAN, w, tile, identity) if how == MEAN else
            visit_tile(step, AMIN, w, tile, identity) if how == AMIN else
            visit_tile(step, AMAX, w, tile, identity))


cdef bint count(const Work* w, const Tile* tile) noexcept nogil:
    return visit_tile(COUNT, ADD, w, tile, <int8_t>0)


cdef bint by_step(
    Step step, Reduction how, const Work* w, const Tile* tile, const number* identity
) noexcept nogil:
    return (count(w, tile) if step == COUNT else
            visit_tile(GATHER, ADD, w, tile, identity[0]) if step == GATHER else
            by_reduction(START, how, w, tile, identity[0]) if step == START else
            by_reduction(JOIN, how, w, tile, identity[0]) if step == JOIN else
            by_reduction(FINISH, how, w, tile, identity[0]) if step == FINISH else
            by_reduction(CLAIM, how, w, tile, identity[0]) if step == CLAIM else
            by_reduction(SHARE, how, w, tile, identity[0]) if step == SHARE else
            by_reduction(DEAL, how, w, tile, identity[0]) if step == DEAL else
            by_reduction(PASS_ON, how, w, tile, identity[0]))


def work_for(const number[::1] identity, Reduction how, bint include_self):
    """Return the bytes of a `Work` for the identity's dtype, which a fast path takes first."""
    cdef Work w = Work(how, include_self, 0, sizeof(number), total_size(how, identity[0]),
                       <void*>by_step[number], NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    (<number*>&w.identity)[0] = identity[0]
    return (<char*>&w)[:sizeof(Work)]
