# Every scatter and gather, and their gradients, is a few steps. `visit` says what each step does
# with one member of a cell, and sweeps.pxd takes it to all the positions.
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

from floats cimport bits_double, bits_float, double_bits, float_bits

cdef extern from * nogil:
    "#define very_unlikely(condition) __builtin_expect_with_probability(condition, 1, 1e-4)"
    ctypedef long long int128 "__int128"  # holds the exact sum of any integers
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


cdef inline bint runs_backwards(Step step) noexcept nogil:
    return step == GATHER_LAST or step == SUFFIXES


cdef inline bint accumulates(Step step) noexcept nogil:
    return step in (ADD, MUL, MEAN, AMIN, AMAX, COUNT, PREFIXES, SUFFIXES, COUNT_TIES)


cdef inline bint uses_counts(Step step) noexcept nogil:
    return step in (MEAN, COUNT, COUNT_TIES)


cdef inline bint uses_extra(Step step) noexcept nogil:
    return step in (PREFIXES, SUFFIXES, COUNT_TIES)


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
