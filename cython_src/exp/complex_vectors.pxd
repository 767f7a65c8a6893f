# Fast path: complex exp and expm1 for a block of ordinary numbers, in loops without branches.
# It leaves NaN in the real part of each rare lane, for the plain kernel to redo.
from libc.math cimport NAN, fabs, fabsf
from libc.stdint cimport uint32_t, uint64_t

from floats cimport bits_double, bits_float, double_bits, float_bits, real
from series cimport ROUNDER, ROUNDER_FLOAT, nearest, power_of_two, split_exp, taylor

cdef extern from * nogil:
    """
    // In three parts. The first two are short, so their multiples are exact.
    static const double HALF_PI[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};
    """
    const double HALF_PI[3]

cdef enum:
    BLOCK = 64


cdef inline real magnitude(real x) noexcept nogil:
    return fabsf(x) if real is float else fabs(x)


cdef inline real split_angle(real y, real* r, real* slip) noexcept nogil:
    """Return `turns`, such that y = turns * pi/2 + r + slip, with |r| <= pi/4 and slip what
    rounding took from r. r is NaN where y is huge, or so near a multiple of pi/2 that it is unsure.
    """
    cdef double turns = nearest(y * <real>0.6366197723675814)
    cdef real huge = 1e5 if real is float else 1e6
    cdef double rough = y - turns * HALF_PI[0], finer, finest
    if real is float:  # the spare digits of a double do the work
        finest = rough - turns * (HALF_PI[1] + HALF_PI[2])
        r[0] = <float>finest
        slip[0] = <float>(finest - r[0])
    else:
        finer = rough - turns * HALF_PI[1]
        finest = finer - turns * HALF_PI[2]
        slip[0] = ((rough - finer) - turns * HALF_PI[1]) + ((finer - finest) - turns * HALF_PI[2])
        r[0] = finest if magnitude(finest) >= magnitude(turns) * 1e-17 else NAN
    r[0] = r[0] if magnitude(y) < huge else <real>NAN
    return <real>turns


cdef inline void turn(real turns, real* sine, real* cosine) noexcept nogil:
    """Each quarter turn swaps sine and cosine, and changes a sign. The count is in the low bits."""
    cdef uint32_t q, s, c, swap
    cdef uint64_t wide_q, wide_s, wide_c, wide_swap
    if real is float:
        q, s, c = float_bits(turns + ROUNDER_FLOAT), float_bits(sine[0]), float_bits(cosine[0])
        swap = (s ^ c) & -(q & 1)
        sine[0] = bits_float(s ^ swap ^ (q >> 1 << 31))
        cosine[0] = bits_float(c ^ swap ^ ((q + 1) >> 1 << 31))
    else:
        wide_q = double_bits(turns + ROUNDER)
        wide_s, wide_c = double_bits(sine[0]), double_bits(cosine[0])
        wide_swap = (wide_s ^ wide_c) & -(wide_q & 1)
        sine[0] = bits_double(wide_s ^ wide_swap ^ (wide_q >> 1 << 63))
        cosine[0] = bits_double(wide_c ^ wide_swap ^ ((wide_q + 1) >> 1 << 63))


cdef inline void sine_cosine(
    real* sines, real* cosines, real* dips, const real* y, Py_ssize_t n, bint minus_one
) noexcept nogil:
    """With `minus_one`, also the dips: cos(y) - 1, which is -2 sin^2(y/2), to full precision."""
    cdef real turns[BLOCK]
    cdef real r, slip, t, sine, cosine, dip, one = 1
    cdef Py_ssize_t i
    for i in range(n):
        turns[i] = split_angle(y[i], &sines[i], &cosines[i])
    for i in range(n):
        r, slip = sines[i], cosines[i]
        t = -r * r
        sine = r + (r * t * taylor(t, 3, 2, 4 if real is float else 8) + slip)
        dip = <real>0.5 * t + (t * t * taylor(t, 4, 2, 4 if real is float else 7) - r * slip)
        cosine = one + dip
        turn(turns[i], &sine, &cosine)
        sines[i], cosines[i] = sine, cosine
        if minus_one:
            dips[i] = dip if magnitude(sine) < cosine else cosine - one


cdef inline bint exp_lanes(
    real* re, real* im, const real* z, Py_ssize_t n, bint minus_one
) noexcept nogil:
    """Return whether every lane is done. Several short loops keep more work in flight than one."""
    cdef real x[BLOCK]
    cdef real y[BLOCK]
    cdef real dips[BLOCK]
    cdef real k, part, scale, rest, modulus, near_zero, head = 0, tail = 0, one = 1
    cdef real lowest = -60 if real is float else -500
    cdef real least = -110 if real is float else -750, most = 88 if real is float else 709
    cdef real share = 1.0 / (1 << 10 if real is float else 1 << 15)  # that cancelling may leave
    cdef Py_ssize_t i
    cdef int rare = 0
    for i in range(n):
        x[i], y[i] = z[2 * i], z[2 * i + 1]
    sine_cosine(im, re, &dips[0], &y[0], n, minus_one)
    for i in range(n):
        k = split_exp(least if least > x[i] else x[i], 7 if real is float else 13, &head, &tail)
        part = k if k > lowest else lowest
        scale, rest = power_of_two(part), power_of_two(k - part)  # 2^k itself may be subnormal
        modulus = scale * (one + (head + tail))
        modulus = modulus if x[i] < most else <real>NAN
        im[i] = y[i] if y[i] == 0 else modulus * im[i] * rest
        if minus_one:  # near zero, expm1(x) cos(y) + (cos(y) - 1)
            near_zero = (((scale - one) + scale * head) + scale * tail) * re[i] + dips[i]
            part = near_zero if magnitude(x[i]) < one else modulus * re[i] * rest - one
            re[i] = <real>NAN if magnitude(part) < share * min(x[i], one) else part
        else:
            re[i] = modulus * re[i] * rest
    for i in range(n):  # where x is NaN, so is the answer
        rare |= (<float>re[i] != <float>re[i]) & (<float>x[i] == <float>x[i])
    return not rare


cdef inline bint exp_in_vectors(
    real* re, real* im, const real* z, Py_ssize_t n, bint minus_one
) noexcept nogil:
    """A constant argument gives each function loops of its own."""
    return exp_lanes(re, im, z, n, True) if minus_one else exp_lanes(re, im, z, n, False)
