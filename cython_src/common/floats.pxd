# The four float types. The 16-bit ones are widened a block at a time, and rounded once at the end.
from libc.stdint cimport int16_t, int32_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from "vectors.h" nogil:
    long widen_halves(float* out, const uint16_t* x, long n)
    long narrow_to_halves(uint16_t* out, const float* x, long n)

# Memoryviews know no 16-bit floats, so each travels as an integer type of its own.
ctypedef uint16_t float16
ctypedef int16_t bfloat16

ctypedef fused stored:
    float16
    bfloat16
    float
    double

ctypedef fused real:
    float
    double


cdef inline uint32_t float_bits(float x) noexcept nogil:
    cdef uint32_t bits = 0
    memcpy(&bits, &x, 4)
    return bits


cdef inline float bits_float(uint32_t bits) noexcept nogil:
    cdef float x = 0
    memcpy(&x, &bits, 4)
    return x


cdef inline uint64_t double_bits(double x) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &x, 8)
    return bits


cdef inline double bits_double(uint64_t bits) noexcept nogil:
    cdef double x = 0
    memcpy(&x, &bits, 8)
    return x


cdef inline float from_float16(uint32_t half) noexcept nogil:
    cdef uint32_t size = half & 0x7FFF
    # A subnormal counts units of 2^-24, as the last bits of 0.5 do. Others get a new exponent.
    cdef uint32_t tiny = float_bits(bits_float(0x3F000000 | size) - <float>0.5)
    cdef uint32_t normal = (size << 13) + (0x70000000 if size >= 0x7C00 else 0x38000000)
    return bits_float((tiny if size < 0x400 else normal) | (half & 0x8000) << 16)


cdef inline float16 to_float16(float x) noexcept nogil:
    cdef int32_t size = float_bits(x) & 0x7FFFFFFF
    cdef int32_t tiny = float_bits(bits_float(size) + <float>0.5) - 0x3F000000
    cdef int32_t half = (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13  # ties go to even
    half = tiny if size < 0x38800000 else min(half, 0x7C00)
    half = 0x7E00 | (size >> 13 & 0x3FF) if size > 0x7F800000 else half
    return half | (float_bits(x) >> 16 & 0x8000)


cdef inline bfloat16 to_bfloat16(float x) noexcept nogil:
    cdef uint32_t bits = float_bits(x)
    cdef uint32_t rounded = bits + 0x7FFF + (bits >> 16 & 1)  # ties go to even
    return (rounded if x == x else bits | 0x400000) >> 16


cdef inline float widened(stored x) noexcept nogil:
    if stored is float16:
        return from_float16(x)
    elif stored is bfloat16:
        return bits_float(<uint32_t>x << 16)
    else:
        return <float>x


cdef inline stored rounded(float x, stored _like) noexcept nogil:
    if stored is float16:
        return to_float16(x)
    elif stored is bfloat16:
        return to_bfloat16(x)
    else:
        return x


cdef inline float towards_odd(real x) noexcept nogil:
    """Shorten x to a float that rounds to 16 bits as x does: if inexact, its last bit is odd."""
    cdef uint64_t bits = double_bits(x), dropped = (1 << 29) - 1
    bits = (bits | ((bits & dropped) + dropped)) & ~dropped
    return x if real is float else <float>bits_double(bits)


cdef inline void widen(real* out, const stored* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, done = 0
    if stored is float16 and real is float:
        done = widen_halves(out, x, n)
    for i in range(done, n):
        out[i] = widened(x[i]) if sizeof(stored) == 2 else <real>x[i]


cdef inline void narrow(stored* out, const real* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, done = 0
    if stored is float16 and real is float:
        done = narrow_to_halves(out, x, n)
    for i in range(done, n):
        out[i] = rounded(towards_odd(x[i]), <stored>0) if sizeof(stored) == 2 else <stored>x[i]


cdef inline const real* as_real(const stored* x, real* buffer, Py_ssize_t n) noexcept nogil:
    """Return x itself if it has the working type, and else a widened copy in the buffer."""
    if sizeof(stored) == sizeof(real):
        return <const real*>x
    widen(buffer, x, n)
    return buffer
