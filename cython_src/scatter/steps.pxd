# The plain kernels' loop bodies, as steps that a fast path can take in an order of its own.
from libc.stdint cimport int32_t

from gradients cimport claims, part_of, part_of_old, share_of
from reductions cimport (
    ASSIGN, MEAN, MUL, Reduction, Total, complexes, finish, is_extreme, join, number, start,
    total_size,
)
from tiles cimport Tile

cdef enum Step:
    START, FINISH, SHARE, PASS_ON,  # for each cell
    JOIN, COUNT, GATHER, CLAIM, DEAL,  # for each position

cdef struct Work:
    Reduction how
    bint include_self
    Total identity  # in its first bytes
    size_t size, total_size  # of an element, and of a total
    void* loops  # `Loops`: those of loops.pyx for this dtype
    void* out  # these three have the cells' shape; going backwards, `out` is arr's gradient
    const void* arr
    const void* grad
    const void* values  # these two have the positions' shape
    void* results
    void* totals  # these three are a thread's own, for the cells that it is working on
    void* shares
    int32_t* counts

ctypedef bint (*Loops)(Step, Reduction, const Work*, const Tile*, const void*) noexcept nogil


cdef inline void* total_at(Reduction how, const Work* w, Py_ssize_t c, number like) noexcept nogil:
    return <char*>w.totals + c * total_size(how, like)


cdef inline void visit(
    Step step, Reduction how, const Work* w, Py_ssize_t c, Py_ssize_t at, number identity
) noexcept nogil:
    """Take a step for the thread's cell c, and for that cell or a position `at` in the arrays."""
    cdef const number* arr = <const number*>w.arr
    cdef const number* values = <const number*>w.values
    cdef number* results = <number*>w.results
    cdef number* shares = <number*>w.shares
    cdef number* so_far = <number*>w.totals  # going backwards, no total is a sum
    cdef void* total = total_at(how, w, c, identity)
    cdef number old, new
    cdef int32_t count
    cdef bint no_identity = number in complexes and how == MUL  # 1 * (inf + 0j) has a NaN
    if step == START:
        start(how, total, arr[at] if w.include_self and arr else identity)
    elif step == JOIN and no_identity and not w.include_self and w.counts[c] > 0:
        start(how, total, values[at])
        w.counts[c] = -1  # started
    elif step == JOIN:
        join(how, total, values[at])
        if how == MEAN:
            w.counts[c] += 1
    elif step == COUNT:
        w.counts[c] += 1
    elif step == FINISH:
        new = finish(how, total, max(w.counts[c], 1) if how == MEAN else 1, identity)
        if not w.include_self:
            old = arr[at]
            new = new if w.counts[c] else old
        (<number*>w.out)[at] = new
    elif step == GATHER:
        results[at] = shares[c]
    elif step == CLAIM:
        if how == MUL:
            results[at] = so_far[c]
        else:
            w.counts[c] = claims(how, w.counts[c], so_far[c], values[at])
        join(how, total, values[at])
    elif step == SHARE:
        count = max(w.counts[c], 1) if how == MEAN or is_extreme(how) else 1
        shares[c] = share_of(how, (<const number*>w.grad)[at], count)
        if how == MUL:
            so_far[c] = 1
    elif step == DEAL and how == ASSIGN:
        results[at], shares[c] = shares[c], 0
    elif step == DEAL:
        new = results[at] * so_far[c] if how == MUL else so_far[c]
        results[at] = part_of(how, shares[c], new, values[at])
        if how == MUL:
            join(how, total, values[at])
    elif step == PASS_ON:
        old = arr[at] if is_extreme(how) else identity
        new = so_far[c] if is_extreme(how) or how == MUL else identity
        count = 0 if w.include_self else w.counts[c]
        (<number*>w.out)[at] = part_of_old(how, shares[c], new, old, count, w.include_self)
