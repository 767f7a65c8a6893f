# build: baseline avx2
# gcc 12 fuses complex products whatever it is told.
# flags avx2: -mno-fma
"""The fast paths' inner loops, compiled for each step, reduction and dtype, with no `if` left."""
from libc.stdint cimport int8_t, int32_t, int64_t

from floats cimport real
from reductions cimport (
    ADD, AMAX, AMIN, ASSIGN, MEAN, MUL, Reduction, cell_at, complexes, index, inexact, is_extreme,
    item, number, rarely, total_size,
)
from sizes cimport prefetch_bytes
from sorted_indices cimport has_streaks, join_streaks
from steps cimport (
    CLAIM, COUNT, DEAL, FINISH, GATHER, JOIN, PASS_ON, SHARE, START, Step, Work, total_at, visit,
)
from tiles cimport Tile, cell_count, is_gapless

cdef enum:
    AHEAD = 256  # elements


cdef inline void prefetch_items(const void* start, Py_ssize_t n, size_t size) noexcept nogil:
    prefetch_bytes(start, min(n, AHEAD) * size + 32)


cdef inline void prefetch_row(
    Step step, const Work* w, Py_ssize_t at, Py_ssize_t n, number _like
) noexcept nogil:
    """Rows are too short, and too far apart, for the hardware to see the next one coming."""
    cdef const void* array = (w.arr if step == START else w.grad if step == SHARE else
                              w.out if step < JOIN else w.values)
    if array and step != COUNT:
        prefetch_items(<number*>array + at, n, sizeof(number))
    if step >= GATHER:
        prefetch_items(<number*>w.results + at, n, sizeof(number))


cdef inline bint each_cell(Step step, Reduction how, Work w, Tile t, number like) noexcept nogil:
    cdef Py_ssize_t c, j, width = t.columns.length, lead = AHEAD // width + 2
    if is_gapless(&t):
        width, t.lane = cell_count(&t), 1
    for c in range(t.lane):
        if t.lane > 1:
            prefetch_row(step, &w, t.cell + (c + lead) * t.pitch, width, like)
        for j in range(width):
            visit(step, how, &w, c * t.own_pitch + j, t.cell + c * t.pitch + j, like)
    return True


cdef inline bint visit_lanes(
    Step step, Reduction how, Work w, Tile t, const index* indices, bint whole_rows, number like
) noexcept nogil:
    """Visit neighbouring lanes' positions. A whole row has one index, so its loop vectorises."""
    cdef Py_ssize_t k, p, j, c, at, width = t.columns.length, last = t.along.length - 1
    cdef Py_ssize_t way = direction(step, how), lead = way * (4 * AHEAD // (width + 8) + 1)
    cdef bint apart = width >= 16 if whole_rows else width >= 8 and t.along.value > width
    for k in range(last + 1):
        p = k if way > 0 else last - k
        if apart:
            prefetch_row(step, &w, place(&t, p + lead), width, like)
            if not whole_rows:
                prefetch_items(indices + (p + lead) * t.along.index, width, sizeof(index))
            elif step == GATHER and k + lead <= last:
                c = indices[(p + lead) * t.along.index] * t.own_pitch
                prefetch_items(<number*>w.shares + c, width, sizeof(number))
        at = place(&t, p)
        for j in range(1 if whole_rows else width):
            c = cell_at(indices[p * t.along.index + j * t.columns.index], t.lane)
            if rarely(<size_t>c >= <size_t>t.lane):  # `cell_at` has made this test, so it is free
                return False
            if not whole_rows:
                visit(step, how, &w, c * t.own_pitch + j * t.columns.cell,
                      at + j * t.columns.value, like)
        for j in range(width if whole_rows else 0):
            visit(step, how, &w, c * t.own_pitch + j, at + j, like)
    return True


cdef inline bint each_position(
    Step step, Reduction how, Work w, Tile t, const index* indices, bint whole_rows, number like
) noexcept nogil:
    cdef Py_ssize_t k, i, first = t.value
    cdef const index* named
    cdef Work own = w
    for k in range(t.rows.length):
        i = k if direction(step, how) > 0 else t.rows.length - 1 - k  # memory streams one way
        named, t.value = indices + t.index + i * t.rows.index, first + i * t.rows.value
        own.totals = total_at(how, &w, i * t.rows.cell, like)
        own.shares, own.counts = <number*>w.shares + i * t.rows.cell, w.counts + i * t.rows.cell
        if number in real and step == JOIN and is_plain_lane(&t) and has_streaks(&t, named):
            if not join_streaks(how, &own, &t, named, like):
                return False
        elif not visit_lanes(step, how, own, t, named, whole_rows, like):
            return False
    return True


cdef inline int direction(Step step, Reduction how) noexcept nogil:
    return -1 if step == DEAL and not is_extreme(how) else 1


cdef inline Py_ssize_t place(const Tile* t, Py_ssize_t p) noexcept nogil:
    return t.places[p] if t.places else t.value + p * t.along.value


cdef inline bint is_plain_lane(const Tile* t) noexcept nogil:
    return t.columns.length == t.own_pitch == t.along.index == t.along.value == 1 and not t.places


cdef inline bint by_layout(
    Step step, Reduction how, Work w, Tile t, const index* indices, Py_ssize_t few, number like
) noexcept nogil:
    """Each usual layout gets a loop of its own. Setting what is so already tells the compiler.

    `few`, unless it is 0, is the length of the innermost axis.
    """
    if is_plain_lane(&t):
        t.columns.length = t.own_pitch = t.along.index = t.along.value = 1
        t.along.length, t.places = few or t.along.length, NULL
        return each_position(step, how, w, t, indices, False, like)
    if index is int32_t and not few and t.places and t.columns.length == 1:
        t.columns.length = t.own_pitch = t.along.index = 1
        return each_position(step, how, w, t, indices, True, like)
    t.columns.length = few or t.columns.length
    if t.columns.index == 0 and t.columns.cell == t.columns.value == 1:
        return each_position(step, how, w, t, indices, True, like)
    t.places = NULL
    return each_position(step, how, w, t, indices, False, like)


cdef inline bint by_length(
    Step step, Reduction how, Work w, Tile t, const index* indices, number like
) noexcept nogil:
    """Pairs, points and colours are too few for a loop to pay, so gathers and sums get none."""
    cdef Py_ssize_t few = t.along.length if is_plain_lane(&t) else t.columns.length
    if step == GATHER and sizeof(number) <= 4 or step == JOIN and how == ADD and number is float:
        if 2 <= few <= 4:
            return (by_layout(step, how, w, t, indices, 2, like) if few == 2 else
                    by_layout(step, how, w, t, indices, 3, like) if few == 3 else
                    by_layout(step, how, w, t, indices, 4, like))
    return by_layout(step, how, w, t, indices, 0, like)


cdef inline bint by_index(
    Step step, Reduction how, const Work* w, const Tile* t, number like
) noexcept nogil:
    if t.wide_indices:
        return by_length(step, how, w[0], t[0], <const int64_t*>t.indices, like)
    return by_length(step, how, w[0], t[0], <const int32_t*>t.indices, like)


cdef inline bint by_step(
    Step step, Reduction how, const Work* w, const Tile* t, number like
) noexcept nogil:
    """The conditions keep the compiler from making loops that no call needs."""
    cdef bint compares = is_extreme(how) and number not in complexes
    cdef bint own_total = how == ASSIGN or how == MEAN or total_size(how, like) > sizeof(number)
    if step == START and own_total:  # a mere copy is always that of ASSIGN
        return each_cell(START, how, w[0], t[0], like)
    if step == FINISH and own_total:
        return each_cell(FINISH, how, w[0], t[0], like)
    if step == JOIN and (compares or how == MEAN or (
            not is_extreme(how) and (number in item or (number in inexact and how != ASSIGN)))):
        return by_index(JOIN, how, w, t, like)  # the others come as an item of their size
    if number is int8_t:
        if step == COUNT and how == ADD:
            return by_index(COUNT, how, w, t, like)
    if number in item:
        if step == GATHER and how == ADD:
            return by_index(GATHER, how, w, t, like)
    if number in inexact:
        if step == SHARE:
            return each_cell(SHARE, how, w[0], t[0], like)
        if step == PASS_ON:
            return each_cell(PASS_ON, how, w[0], t[0], like)
        if step == CLAIM and (compares or how == MUL):
            return by_index(CLAIM, how, w, t, like)
        if step == DEAL and (compares or how == MUL or how == ASSIGN):
            return by_index(DEAL, how, w, t, like)
    return False


# A function for each reduction, since a compiler allots registers well to only so many loops.

cdef bint of_assign(Step step, Work* w, Tile* t, number like) noexcept nogil:
    return by_step(step, ASSIGN, w, t, like)


cdef bint of_add(Step step, Work* w, Tile* t, number like) noexcept nogil:
    return by_step(step, ADD, w, t, like)


cdef bint of_mul(Step step, Work* w, Tile* t, number like) noexcept nogil:
    return by_step(step, MUL, w, t, like)


cdef bint of_mean(Step step, Work* w, Tile* t, number like) noexcept nogil:
    return by_step(step, MEAN, w, t, like)


cdef bint of_amin(Step step, Work* w, Tile* t, number like) noexcept nogil:
    return by_step(step, AMIN, w, t, like)


cdef bint of_amax(Step step, Work* w, Tile* t, number like) noexcept nogil:
    return by_step(step, AMAX, w, t, like)


cdef bint by_reduction(Step step, Reduction how, Work* w, Tile* t, number* like) noexcept nogil:
    cdef bint (*of[6])(Step, Work*, Tile*, number) noexcept nogil
    of[:] = [of_assign[number], of_add[number], of_mul[number], of_mean[number], of_amin[number],
             of_amax[number]]
    if step == COUNT:  # this step and the next are the same for all reductions
        return of_add(step, w, t, <int8_t>0)
    if step == GATHER and sizeof(number) == 4:
        return of_add(step, w, t, <int32_t>0)
    if step == GATHER and sizeof(number) == 8:
        return of_add(step, w, t, <int64_t>0)
    return of[<int>(ADD if step == GATHER else how)](step, w, t, like[0])


def work_for(const number[::1] identity, Reduction how, bint include_self):
    """Return the bytes of a `Work` for the identity's dtype, which a fast path takes first."""
    cdef Work w = Work(how, include_self, 0, sizeof(number), total_size(how, identity[0]),
                       <void*>by_reduction[number], NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    (<number*>&w.identity)[0] = identity[0]
    return (<char*>&w)[:sizeof(Work)]
