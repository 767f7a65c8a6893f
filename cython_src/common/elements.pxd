# One element at a time, of any float type.
from libc.stdint cimport uint16_t

from floats cimport bfloat16, float16, rounded, stored, widened

cdef extern from *:
    """
    #ifdef __clang__
    #define CLANG 1
    #else
    #define CLANG 0
    #endif
    """
    const bint CLANG


cdef inline stored times(stored a, stored b) noexcept nogil:
    if stored is double:
        return a * b
    else:
        return rounded(widened(a) * widened(b), a)


cdef inline bint is_negative(stored x) noexcept nogil:
    """x < 0. The bits of such 16-bit floats lie after those of -0, up to those of -infinity."""
    if stored is float16:
        return <uint16_t>(x - 0x8001) < 0x7C00
    elif stored is bfloat16:
        return <uint16_t>(x - 0x8001) < 0x7F80
    else:
        return x < 0


cdef inline bint buffers_pay(
    stored[::1] out, const stored[::1] a, const stored[::1] b
) noexcept nogil:
    """Is it faster to widen a block, compute, and round it, than to go an element at a time?

    The processor converts 16-bit floats a vector at a time, which compilers do not find in a plain
    loop. And clang does not vectorise a loop that overwrites its input. a and b may be None.
    """
    if sizeof(stored) == 2:
        return True
    return CLANG and ((a is not None and &out[0] == &a[0]) or (b is not None and &out[0] == &b[0]))
