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
from runs cimport Runs, next_run
from sizes cimport prefetch, prefetch_bytes
from sorted_indices cimport has_streaks, join_streaks
from steps cimport (
    CLAIM, COUNT, DEAL, FINISH, GATHER, JOIN, PASS_ON, SHARE, START, Members, Step, Work,
    runs_backwards, visit,
)
from tiles cimport AHEAD


cdef inline void prefetch_places(
    Step step, const Work* w, Py_ssize_t at, Py_ssize_t n, number _like
) noexcept nogil:
    """Rows are too short, and too far apart, for the hardware to see the next one coming."""
    cdef const void* array = (w.arr if step == START else w.grad if step == SHARE else
                              w.out if step < JOIN else w.values)
    if array and step != COUNT:
        prefetch_bytes(<number*>array + at, n * sizeof(number) + 32)
    if step >= GATHER:
        prefetch_bytes(<number*>w.results + at, n * sizeof(number) + 32)


cdef inline void visit_row(
    Step step, Reduction how, const Work* w, Py_ssize_t c, Py_ssize_t at, Py_ssize_t width,
    number identity,
) noexcept nogil:
    """Take a step for so many neighbours. This loop vectorises."""
    cdef Py_ssize_t j
    for j in range(width):
        visit(step, how, w, c + j, at + j, identity)


cdef inline bint visit_members(
    Step step, Reduction how, Work w, Members members, Py_ssize_t width, number identity
) noexcept nogil:
    cdef Py_ssize_t k, n = min(width, AHEAD), lead = 4 * AHEAD // (width + 8) + 2
    for k in range(members.count):
        if width >= 16:
            prefetch_places(step, &w, members.places[k + lead], n, identity)
            if step == GATHER:
                prefetch_bytes(<number*>w.shares + members.cells[k + lead], n * sizeof(number))
        visit_row(step, how, &w, members.cells[k], members.places[k], width, identity)
    return True


cdef inline bint visit_run(
    Step step, Reduction how, const Work* w, const Runs* runs, const index* indices,
    Py_ssize_t first, Py_ssize_t n, bint along, Py_ssize_t width, number identity,
) noexcept nogil:
    """Visit n positions of a run. If it is `along` one contiguous lane, it needs no table."""
    cdef Py_ssize_t j, k, c, at, way = -1 if runs_backwards(step, how) else 1
    for j in range(n):
        k = first + j
        c = cell_at(indices[k * way], runs.lane)
        if rarely(<size_t>c >= <size_t>runs.lane):  # `cell_at` has made this test, so it is free
            return False
        c = runs.cell + (c if along else runs.starts[k] + c * runs.pitch)
        at = runs.value + k * (way if along else runs.run.value)
        visit_row(step, how, w, c, at, width, identity)
    return True


cdef inline bint visit_runs(
    Step step, Reduction how, Work w, Runs runs, const index* indices, bint along,
    Py_ssize_t width, int unroll, number identity,
) noexcept nogil:
    cdef Py_ssize_t k, n = min(runs.count, runs.run.length), lead = AHEAD // n + 2
    cdef Py_ssize_t way = -1 if runs_backwards(step, how) else 1, back = n if way < 0 else 0
    cdef bint apart = n >= 8 and runs.next.value != runs.run.length * runs.run.value
    cdef const index* own
    while n > 0:
        own, k = indices + runs.index, 0
        if apart and not along:
            prefetch_bytes(own + lead * runs.next.index - back, n * sizeof(index) + 32)
            prefetch_places(step, &w, runs.value + lead * runs.next.value - back, n, identity)
        if number in real and step == JOIN and along and has_streaks(own, n):
            if not join_streaks(how, &w, &runs, own, n, identity):
                return False
            k = n
        while unroll > 1 and k + unroll <= n:  # a step can cost less than the loop's counting
            if along:
                prefetch(own + (k + AHEAD) * way)
            if not visit_run(step, how, &w, &runs, own, k, unroll, along, width, identity):
                return False
            k += unroll
        if not visit_run(step, how, &w, &runs, own, k, n - k, along, width, identity):
            return False
        n = next_run(&runs)
    return True


cdef inline bint by_layout(
    Step step, Reduction how, Work w, Runs runs, const index* indices, number like
) noexcept nogil:
    """The usual cases get loops of their own, in which the compiler knows more."""
    cdef bint moves = step == GATHER or how == ASSIGN
    cdef bint along = runs.run.cell == 0 and runs.pitch == 1 and runs.run.value == runs.run.index
    cdef int unroll = 4 if moves else 1 if number not in real else 4 if step == JOIN else 2
    if step == GATHER and runs.width > 1:  # points and colours: too few for a loop to pay
        return (visit_runs(step, how, w, runs, indices, False, 2, 1, like) if runs.width == 2 else
                visit_runs(step, how, w, runs, indices, False, 3, 1, like) if runs.width == 3 else
                visit_runs(step, how, w, runs, indices, False, 4, 1, like))
    if along and (number in real or moves or how == ADD):
        return visit_runs(step, how, w, runs, indices, True, 1, unroll, like)
    return visit_runs(step, how, w, runs, indices, False, 1, unroll, like)


cdef inline bint is_used(Step step, Reduction how, number like) noexcept nogil:
    """Only these loops are compiled."""
    if number not in real and (how == MEAN or step in (SHARE, PASS_ON, CLAIM, DEAL)):
        return False
    if step == START or step == FINISH:  # a mere copy is always that of ASSIGN
        return how == ASSIGN or how == MEAN or total_size(how, like) > sizeof(number)
    if step == JOIN and is_extreme(how):
        return number not in complexes
    if step == JOIN:
        return number in item or (how != ASSIGN and number in inexact)
    if step == GATHER or step == COUNT:
        return how == ADD and (number in item if step == GATHER else number is int8_t)
    return step < JOIN or how == MUL or is_extreme(how) or (step == DEAL and how == ASSIGN)


cdef inline bint loops(
    Step step, Reduction how, const Work* w, const Members* members, const Runs* runs, number like
) noexcept nogil:
    if not is_used(step, how, like):
        return False
    if step >= JOIN and runs and runs.wide_indices:
        return by_layout(step, how, w[0], runs[0], <const int64_t*>runs.indices, like)
    if step >= JOIN and runs:
        return by_layout(step, how, w[0], runs[0], <const int32_t*>runs.indices, like)
    if step >= JOIN and members.width == 1:
        return visit_members(step, how, w[0], members[0], 1, like)
    if step == JOIN and number in real and members.width == 3:
        return visit_members(step, how, w[0], members[0], 3, like)
    return visit_members(step, how, w[0], members[0], members.width, like)


cdef inline bint by_step(
    Step step, Reduction how, const Work* w, const Members* members, const Runs* runs, number like
) noexcept nogil:
    return (loops(START, how, w, members, runs, like) if step == START else
            loops(FINISH, how, w, members, runs, like) if step == FINISH else
            loops(SHARE, how, w, members, runs, like) if step == SHARE else
            loops(PASS_ON, how, w, members, runs, like) if step == PASS_ON else
            loops(JOIN, how, w, members, runs, like) if step == JOIN else
            loops(COUNT, how, w, members, runs, like) if step == COUNT else
            loops(GATHER, how, w, members, runs, like) if step == GATHER else
            loops(CLAIM, how, w, members, runs, like) if step == CLAIM else
            loops(DEAL, how, w, members, runs, like))


# A function for each reduction, since a compiler allots registers well to only so many loops.

cdef bint of_assign(Step s, Work* w, Members* m, Runs* r, number x) noexcept nogil:
    return by_step(s, ASSIGN, w, m, r, x)


cdef bint of_add(Step s, Work* w, Members* m, Runs* r, number x) noexcept nogil:
    return by_step(s, ADD, w, m, r, x)


cdef bint of_mul(Step s, Work* w, Members* m, Runs* r, number x) noexcept nogil:
    return by_step(s, MUL, w, m, r, x)


cdef bint of_mean(Step s, Work* w, Members* m, Runs* r, number x) noexcept nogil:
    return by_step(s, MEAN, w, m, r, x)


cdef bint of_amin(Step s, Work* w, Members* m, Runs* r, number x) noexcept nogil:
    return by_step(s, AMIN, w, m, r, x)


cdef bint of_amax(Step s, Work* w, Members* m, Runs* r, number x) noexcept nogil:
    return by_step(s, AMAX, w, m, r, x)


cdef bint by_reduction(
    Step step, Reduction how, Work* w, Members* members, Runs* runs, const number* identity
) noexcept nogil:
    cdef bint (*of[6])(Step, Work*, Members*, Runs*, number) noexcept nogil
    of[:] = [of_assign[number], of_add[number], of_mul[number], of_mean[number], of_amin[number],
             of_amax[number]]
    if step == COUNT:  # this step and the next are the same for all reductions
        return of_add(step, w, members, runs, <int8_t>0)
    if step == GATHER and number is float:
        return of_add(step, w, members, runs, <int32_t>0)
    if step == GATHER and number is double:
        return of_add(step, w, members, runs, <int64_t>0)
    return of[<int>(ADD if step == GATHER else how)](step, w, members, runs, identity[0])


def work_for(const number[::1] identity, Reduction how, bint include_self):
    """Return the bytes of a `Work` for the identity's dtype, which a fast path takes first."""
    cdef Work w = Work(how, include_self, False, 0, sizeof(number), total_size(how, identity[0]),
                       <void*>by_reduction[number], NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
    (<number*>&w.identity)[0] = identity[0]
    return (<char*>&w)[:sizeof(Work)]
