# How a cell's gradient is dealt out to its members. Going forwards, the members are reduced and
# those with a claim are counted. Going backwards, each gets its part.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from floats cimport bits_double, bits_float, double_bits, float_bits, real
from reductions cimport AMIN, MEAN, MUL, Reduction, complexes, is_extreme, number, rarely

cdef extern from "<math.h>" nogil:
    bint isunordered(...)

ctypedef fused tally:
    int32_t
    int64_t


cdef inline int holds(Reduction how, number member, number other) noexcept nogil:
    """Is the member as extreme as the other? Not if either is NaN."""
    if number in complexes:
        return False
    else:
        return member <= other if how == AMIN else member >= other


cdef inline number only_if(int condition, number x) noexcept nogil:
    """x or 0, without a branch: on random data, that is mispredicted half of the time."""
    if number is float:
        return bits_float(float_bits(x) & -<uint32_t>condition)
    elif number is double:
        return bits_double(double_bits(x) & -<uint64_t>condition)
    else:
        return x if condition else 0


cdef inline tally claims(Reduction how, tally count, number so_far, number member) noexcept nogil:
    """Count the members that have a claim, with one more. Of an extreme, only the ties have."""
    if not is_extreme(how):
        return count + 1
    cdef int earlier = holds(how, so_far, member), this = holds(how, member, so_far)
    if number in real:
        if rarely(isunordered(so_far, member)):  # one is NaN
            earlier, this = so_far != so_far, member != member
    return (count & -earlier) + this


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
    if is_extreme(how):
        return only_if(holds(how, member, rest) | (member != member), share)
    if number in complexes:
        rest = rest.conjugate()
    return share * rest if how == MUL else share


cdef inline number part_of_old(
    Reduction how, number share, number rest, number old, tally count, bint include_self
) noexcept nogil:
    """Return the gradient of a cell's old value. A cell that got nothing passes its own on."""
    if not include_self:
        return only_if(count == 0, share)
    if number in complexes:
        if rest == 1 and how == MUL:  # 1 * (inf + 0j) has a NaN
            return share
    return part_of(how, share, rest, old)
