# The elements that pooling takes, and the order in which they compete for a maximum.
from libc.stdint cimport (
    INT64_MAX, INT64_MIN, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t,
)

from floats cimport bfloat16, double_bits, float16, float_bits, widened

ctypedef fused number:  # the other integers come as int32
    uint8_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float16
    bfloat16
    float
    double


cdef inline double as_double(number x) noexcept nogil:
    if number is float16 or number is bfloat16:
        return widened(x)
    else:
        return x


cdef inline int64_t rank(number x) noexcept nogil:
    """Return an integer that is ordered as x is. All NaNs tie for the top, and -0 ties with 0."""
    if number is double:
        return float_rank(double_bits(x), 64, 0x7FF0000000000000)
    elif number is float:
        return float_rank(<int32_t>float_bits(x), 32, 0x7F800000)
    elif number is float16 or number is bfloat16:
        return float_rank(<int16_t>x, 16, 0x7C00 if number is float16 else 0x7F80)
    elif number is uint64_t:
        return x ^ INT64_MIN
    else:
        return x


cdef inline int64_t float_rank(int64_t bits, int width, int64_t infinity) noexcept nogil:
    """Below its sign, a float's bits grow with its size, and those beyond infinity's are NaN."""
    cdef int64_t size = bits & (INT64_MAX >> (64 - width)), sign = bits >> 63
    cdef int64_t signed_size = (size ^ sign) - sign
    return signed_size if size <= infinity else INT64_MAX
