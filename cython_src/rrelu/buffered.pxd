# Fast path, where `buffers_pay`: widen a block, multiply, and round the block.
from libc.stdint cimport uint8_t

from elements cimport is_negative
from floats cimport narrow, stored, widen
from slopes cimport BLOCK, noise_of


cdef inline void multiply_in_buffers(
    stored[::1] out, const stored[::1] v, const stored[::1] x, const uint8_t[::1] signs,
    const stored* slope, Py_ssize_t start, Py_ssize_t n,
) noexcept nogil:
    cdef stored noise[BLOCK]
    cdef float a[BLOCK]
    cdef float b[BLOCK]
    cdef Py_ssize_t i
    if x is None:
        for i in range(n):
            noise[i] = noise_of(signs[start + i], slope[i])
    else:
        for i in range(n):
            noise[i] = noise_of(is_negative(x[start + i]), slope[i])
    if sizeof(stored) == 2:
        widen(&a[0], &v[start], n)
        widen(&b[0], &noise[0], n)
        for i in range(n):
            a[i] *= b[i]
        narrow(&out[start], &a[0], n)
    else:
        for i in range(n):
            noise[i] *= v[start + i]
        for i in range(n):
            out[start + i] = noise[i]
