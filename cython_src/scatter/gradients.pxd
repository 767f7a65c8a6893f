# How a cell's gradient is dealt out to its members. Going forwards, the members are reduced and
# those with a claim are counted. Going backwards, each gets its part.
from libc.stdint cimport int32_t, int64_t

from reductions cimport AMAX, AMIN, MEAN, MUL, Reduction, combined, complexes, number

ctypedef fused tally:
    int32_t
    int64_t


cdef inline bint is_extreme(Reduction how) noexcept nogil:
    return how == AMIN or how == AMAX


cdef inline bint attains(number member, number extreme) noexcept nogil:
    return (member == extreme) | (member != member)


cdef inline tally claims(Reduction how, tally count, number so_far, number member) noexcept nogil:
    """Count the members that have a claim, with one more. Of an extreme, only the ties have."""
    if not is_extreme(how):
        return count + 1
    cdef number extreme = combined(how, so_far, member)
    return (count & -attains(so_far, extreme)) + attains(member, extreme)


cdef inline number share_of(Reduction how, number grad, double count) noexcept nogil:
    """Return the gradient that goes with each claim."""
    if how != MEAN and not is_extreme(how):
        return grad
    if number in complexes:
        grad.real, grad.imag = grad.real / count, grad.imag / count
        return grad
    else:
        return <number>(grad / count)


cdef inline number part_of(Reduction how, number share, number rest, number member) noexcept nogil:
    """Return a member's gradient. `rest` is the extreme, or the product of the other members."""
    cdef number nothing = 0
    if is_extreme(how):
        return share if attains(member, rest) else nothing
    if number in complexes:
        rest = rest.conjugate()
    return share * rest if how == MUL else share


cdef inline number part_of_old(
    Reduction how, number share, number rest, number old, tally count, bint include_self
) noexcept nogil:
    """Return the gradient of a cell's old value. A cell that got nothing passes its own on."""
    cdef number nothing = 0
    if not include_self:
        return nothing if count else share
    if number in complexes:
        if rest == 1 and how == MUL:  # 1 * (inf + 0j) has a NaN
            return share
    return part_of(how, share, rest, old)
