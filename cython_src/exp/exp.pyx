"""exp and expm1, real and complex: reduce the argument, sum a short Taylor series, scale back.

The loops have no branches, so they vectorise. Rare complex lanes are redone with the math library.
"""
from libc.math cimport NAN, fabs, fabsf
from libc.stdint cimport uint32_t, uint64_t

from floats cimport (
    as_real, bits_double, bits_float, double_bits, float_bits, narrow, real, stored,
)
from sizes cimport Span, ceil_div, prefetch_bytes, share
from threads cimport Worker, run_tasks

cdef extern from "complex_exp.h" nogil:
    ctypedef struct complex_parts:
        double re, im
    complex_parts complex_exp(double x, double y, bint minus_one)

cdef extern from * nogil:
    """
    static const double INVERSE_FACTORIAL[] = {
        1., 1., 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
        1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800, 1. / 87178291200,
        1. / 1307674368000, 1. / 20922789888000, 1. / 355687428096000};

    // Constants in parts. The leading parts are short, so their multiples are exact.
    static const double LN2[] = {0x1.62e42fep-1, 0x1.f473de6af278fp-30};
    static const float LN2_FLOAT[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};
    static const double HALF_PI[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};

    // Adding one of these rounds a number to an integer, and leaves that in the lowest bits.
    static const double ROUNDER = 0x1.8p52;
    static const float ROUNDER_FLOAT = 0x1.8p23f;
    """
    const double INVERSE_FACTORIAL[18]
    const double LN2[2]
    const float LN2_FLOAT[2]
    const double HALF_PI[3]
    const double ROUNDER
    const float ROUNDER_FLOAT

cdef enum:
    BLOCK = 64  # complex numbers
    REAL_BLOCK = 512

cdef struct Job:
    void* out
    const void* x
    const void* grad  # may be NULL
    bint minus_one
    Py_ssize_t size, tasks


cdef inline real magnitude(real x) noexcept nogil:
    return fabsf(x) if real is float else fabs(x)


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


cdef inline real clamped(real x, real least, real most) noexcept nogil:
    x = least if least > x else x  # NaN passes through
    return most if most < x else x


cdef inline real real_exp(real x, bint moderate) noexcept nogil:
    """For a `moderate` x, the result is known to be a normal number."""
    cdef real head = 0, tail = 0, limit = 110 if real is float else 750
    x = x if moderate else clamped(x, -limit, limit)
    cdef real k = split_exp(x, 7 if real is float else 13, &head, &tail)
    if moderate:
        return (<real>1 + (head + tail)) * power_of_two(k)
    cdef real part = nearest(k * <real>0.5)  # 2^k itself may be out of range, so take two steps
    return (<real>1 + (head + tail)) * power_of_two(part) * power_of_two(k - part)


cdef inline bint all_moderate(const real* x, Py_ssize_t n) noexcept nogil:
    """Bits are ordered as magnitudes are, so one that is too large makes a difference negative."""
    cdef uint32_t signs = 0
    cdef uint64_t wide_signs = 0
    cdef Py_ssize_t i
    for i in range(n):
        if real is float:
            signs |= float_bits(87) - float_bits(magnitude(x[i]))
        else:
            wide_signs |= double_bits(708) - double_bits(magnitude(x[i]))
    return not (signs >> 31 or wide_signs >> 63)


cdef inline real real_expm1(real x) noexcept nogil:
    cdef real head = 0, tail = 0, most = 89 if real is float else 710
    cdef real k = split_exp(clamped(x, <real>-40, most), 8 if real is float else 13, &head, &tail)
    cdef real half = power_of_two(k - <real>1)
    cdef real y = <real>2 * (((half - <real>0.5) + half * head) + half * tail)
    return x if x * x < <real>1e-36 else y  # keeps -0 and subnormals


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


cdef inline void complex_block(
    real* out, const real* z, const real* grad, Py_ssize_t n, bint minus_one
) noexcept nogil:
    """n complex numbers, as pairs of reals. Several short loops keep more work in flight than one.
    """
    cdef real buffers[5][BLOCK]
    cdef real* x = buffers[0]
    cdef real* y = buffers[1]
    cdef real* re = buffers[2]
    cdef real* im = buffers[3]
    cdef real* dips = buffers[4]
    cdef real k, part, scale, rest, modulus, near_zero, head = 0, tail = 0, one = 1
    cdef real lowest = -60 if real is float else -500
    cdef real least = -110 if real is float else -750, most = 88 if real is float else 709
    cdef Py_ssize_t i
    for i in range(n):
        x[i], y[i] = z[2 * i], z[2 * i + 1]
    prefetch_bytes(z + 2 * BLOCK, 2 * BLOCK * sizeof(real))
    if grad:
        prefetch_bytes(grad, 2 * BLOCK * sizeof(real))
    sine_cosine(im, re, dips, y, n, minus_one)
    prefetch_bytes(out, 2 * BLOCK * sizeof(real))
    for i in range(n):
        k = split_exp(least if least > x[i] else x[i], 7 if real is float else 13, &head, &tail)
        part = k if k > lowest else lowest
        scale, rest = power_of_two(part), power_of_two(k - part)  # 2^k itself may be subnormal
        modulus = scale * (one + (head + tail))
        modulus = modulus if x[i] < most else <real>NAN
        im[i] = y[i] if y[i] == 0 else modulus * im[i] * rest
        if minus_one:  # near zero, expm1(x) cos(y) + (cos(y) - 1)
            near_zero = (((scale - one) + scale * head) + scale * tail) * re[i] + dips[i]
            re[i] = near_zero if magnitude(x[i]) < one else modulus * re[i] * rest - one
        else:
            re[i] = modulus * re[i] * rest
    redo_rare_lanes(re, im, x, y, n, minus_one)
    if grad:
        times_conjugate(out, grad, re, im, n)
    else:
        for i in range(n):
            out[2 * i], out[2 * i + 1] = re[i], im[i]


cdef inline void redo_rare_lanes(
    real* re, real* im, const real* x, const real* y, Py_ssize_t n, bint minus_one
) noexcept nogil:
    """The vector pass leaves NaN in the real part of whatever it could not do."""
    cdef complex_parts w
    cdef Py_ssize_t i
    cdef int rare = 0
    for i in range(n):
        rare |= <float>re[i] != <float>re[i]
    for i in range(n if rare else 0):
        if re[i] != re[i]:
            w = complex_exp(x[i], y[i], minus_one)
            re[i], im[i] = <real>w.re, <real>w.im


cdef inline void times_conjugate(
    real* out, const real* grad, const real* re, const real* im, Py_ssize_t n
) noexcept nogil:
    """out = grad * conj(re + i im)."""
    cdef real a, b
    cdef Py_ssize_t i
    for i in range(n):
        a, b = grad[2 * i], grad[2 * i + 1]
        out[2 * i], out[2 * i + 1] = a * re[i] + b * im[i], b * re[i] - a * im[i]


cdef inline void scaled_exp(
    real* y, const real* x, const real* factor, Py_ssize_t n, bint moderate
) noexcept nogil:
    cdef Py_ssize_t i
    if factor:
        for i in range(n):
            y[i] = factor[i] * real_exp(x[i], moderate)
    else:
        for i in range(n):
            y[i] = real_exp(x[i], moderate)


cdef inline void real_block(
    stored* out, const stored* x, const stored* grad, Py_ssize_t n, bint minus_one, real _working
) noexcept nogil:
    cdef real buffers[3][REAL_BLOCK]
    cdef const real* power = as_real(x, &buffers[0][0], n)
    cdef const real* factor = as_real(grad, &buffers[1][0], n) if grad else <real*>NULL
    # clang does not vectorise a loop that overwrites its input, so that too takes a buffer.
    cdef bint direct = sizeof(stored) == sizeof(real) and out != x and out != grad
    cdef real* y = <real*>out if direct else buffers[2]
    cdef Py_ssize_t i
    if minus_one:
        for i in range(n):
            y[i] = real_expm1(power[i])
    elif all_moderate(power, n):
        scaled_exp(y, power, factor, n, True)
    else:
        scaled_exp(y, power, factor, n, False)
    if not direct:
        narrow(out, y, n)


cdef bint real_task(const Job* job, Py_ssize_t task, stored* _memory) noexcept nogil:
    cdef Span blocks = share(ceil_div(job.size, REAL_BLOCK), task, job.tasks)
    cdef stored* out = <stored*>job.out
    cdef const stored* x = <stored*>job.x
    cdef const stored* grad = NULL
    cdef Py_ssize_t block, at, n
    for block in range(blocks.start, blocks.stop):
        at = block * REAL_BLOCK
        n = min(REAL_BLOCK, job.size - at)
        if job.grad:
            grad = <stored*>job.grad + at
        if stored is double:
            real_block(out + at, x + at, grad, n, job.minus_one, <double>0)
        else:
            real_block(out + at, x + at, grad, n, job.minus_one, <float>0)
    return True


cdef bint complex_task(const Job* job, Py_ssize_t task, real* _memory) noexcept nogil:
    cdef Span blocks = share(ceil_div(job.size, BLOCK), task, job.tasks)
    cdef const real* grad = NULL
    cdef Py_ssize_t block, at, n
    for block in range(blocks.start, blocks.stop):
        at = block * BLOCK
        n = min(BLOCK, job.size - at)
        if job.grad:
            grad = <real*>job.grad + 2 * at
        if job.minus_one:
            complex_block(<real*>job.out + 2 * at, <real*>job.x + 2 * at, <real*>NULL, n, True)
        else:
            complex_block(<real*>job.out + 2 * at, <real*>job.x + 2 * at, grad, n, False)
    return True


def exp_real(
    stored[::1] out, const stored[::1] x, const stored[::1] grad, bint minus_one, int threads
):
    """out = exp(x), expm1(x), or with a grad that is not None, grad * exp(x)."""
    if x.shape[0] == 0:
        return
    cdef Job job = Job(&out[0], &x[0], NULL, minus_one, x.shape[0], threads)
    if grad is not None:
        job.grad = &grad[0]
    run_tasks(<Worker>real_task[stored], &job, threads, threads, 0)


def exp_complex(
    real[::1] out, const real[::1] z, const real[::1] grad, bint minus_one, int threads
):
    """The same for complex numbers as pairs of reals. The gradient is grad * conj(exp(z))."""
    if z.shape[0] == 0:
        return
    cdef Job job = Job(&out[0], &z[0], NULL, minus_one, z.shape[0] // 2, threads)
    if grad is not None:
        job.grad = &grad[0]
    run_tasks(<Worker>complex_task[real], &job, threads, threads, 0)
