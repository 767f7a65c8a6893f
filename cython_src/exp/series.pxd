# exp and expm1 of a real number: reduce the argument, sum a short Taylor series, scale back.
# There are no branches and no calls, so a loop round them vectorises.
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t

from floats cimport bits_double, bits_float, double_bits, float_bits, real

cdef extern from * nogil:
    """
    static const double INVERSE_FACTORIAL[] = {
        1., 1., 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
        1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800, 1. / 87178291200,
        1. / 1307674368000, 1. / 20922789888000, 1. / 355687428096000};

    // ln(2) in two parts. The first is short, so its multiples are exact.
    static const double LN2[] = {0x1.62e42fep-1, 0x1.f473de6af278fp-30};
    static const float LN2_FLOAT[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};

    // Adding one of these rounds a number to an integer, and leaves that in the lowest bits.
    static const double ROUNDER = 0x1.8p52;
    static const float ROUNDER_FLOAT = 0x1.8p23f;
    """
    const double INVERSE_FACTORIAL[18]
    const double LN2[2]
    const float LN2_FLOAT[2]
    const double ROUNDER
    const float ROUNDER_FLOAT


cdef inline real nearest(real x) noexcept nogil:
    cdef real rounder = ROUNDER_FLOAT if real is float else ROUNDER
    return (x + rounder) - rounder


cdef inline real power_of_two(real k) noexcept nogil:
    """Write the whole number k into the exponent field."""
    if real is float:
        return bits_float(float_bits(k + (ROUNDER_FLOAT + <float>127)) << 23)
    else:
        return bits_double(double_bits(k + (ROUNDER + 1023)) << 52)


cdef inline real taylor(real t, int first, int step, int terms) noexcept nogil:
    """1/first! + t/(first + step)! + t^2/(first + 2 step)! + ...

    Horner's rule, on the even and the odd powers apart, so that neither waits for the other.
    """
    cdef real even = 0, odd = 0, square = t * t, term
    cdef int i
    for i in range(terms - 1, -1, -1):
        term = <real>INVERSE_FACTORIAL[first + step * i]
        if i % 2:
            odd = term if i >= terms - 2 else odd * square + term
        else:
            even = term if i >= terms - 2 else even * square + term
    return even + odd * t


cdef inline real split_exp(real x, int degree, real* head, real* tail) noexcept nogil:
    """Return k, such that exp(x) = 2^k (1 + head + tail). The head is exact, the tail small."""
    cdef real k = nearest(x * <real>1.4426950408889634)
    cdef real high = x - k * <real>(LN2_FLOAT[0] if real is float else LN2[0])
    cdef real low = k * <real>(LN2_FLOAT[1] if real is float else LN2[1])
    cdef real r = high - low  # at most ln(2) / 2
    head[0] = high
    tail[0] = r * r * taylor(r, 2, 1, degree - 1) - low
    return k


cdef inline real times_power_of_two(real y, real k) noexcept nogil:
    """2^k itself may be out of range, so take two steps, each with half of the exponent."""
    cdef uint32_t both = float_bits(<float>k + (ROUNDER_FLOAT + <float>254))
    cdef uint64_t wide = double_bits(k + (ROUNDER + 2046))
    if real is float:
        return y * bits_float(both >> 1 << 23) * bits_float((both - (both >> 1)) << 23)
    else:
        return y * bits_double(wide >> 1 << 52) * bits_double((wide - (wide >> 1)) << 52)


cdef inline real real_exp(real x) noexcept nogil:
    cdef real head = 0, tail = 0, limit = 110 if real is float else 750
    cdef real k = split_exp(x, 7 if real is float else 13, &head, &tail)
    cdef real y = times_power_of_two(<real>1 + (head + tail), k)
    y = <real>INFINITY if x > limit else y
    return <real>0 if x < -limit else y


cdef inline real real_expm1(real x) noexcept nogil:
    cdef real head = 0, tail = 0, most = 89 if real is float else 710
    cdef real clamped = min(max(x, <real>-40), most)  # NaN passes through
    cdef real k = split_exp(clamped, 8 if real is float else 13, &head, &tail)
    cdef real half = power_of_two(k - <real>1)
    cdef real y = <real>2 * (((half - <real>0.5) + half * head) + half * tail)
    return x if x * x < <real>1e-36 else y  # keeps -0 and subnormals
