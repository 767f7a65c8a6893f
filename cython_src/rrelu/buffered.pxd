# Fast path, where `buffers_pay`: widen a few vectors, multiply, and round them.
from libc.stdint cimport uint8_t

from elements cimport is_negative
from floats cimport narrow, stored, widen
from slopes cimport BLOCK, noise_of

cdef enum:
    PIECE = 32  # elements: so few that the buffers are registers


cdef inline void multiply_in_buffers(
    stored[::1] out, const stored[::1] v, const stored[::1] x, const uint8_t[::1] signs,
    const stored* slope, Py_ssize_t start,
) noexcept nogil:
    """Do one whole block."""
    cdef stored noise[BLOCK]
    cdef float a[PIECE]
    cdef float b[PIECE]
    cdef Py_ssize_t i, piece
    if x is None:
        for i in range(BLOCK):
            noise[i] = noise_of(signs[start + i], slope[i])
    else:
        for i in range(BLOCK):
            noise[i] = noise_of(is_negative(x[start + i]), slope[i])
    if sizeof(stored) == 2:
        for piece in range(BLOCK // PIECE):
            widen(&a[0], &v[start + piece * PIECE], PIECE)
            widen(&b[0], &noise[piece * PIECE], PIECE)
            for i in range(PIECE):
                a[i] *= b[i]
            narrow(&out[start + piece * PIECE], &a[0], PIECE)
    else:
        for i in range(BLOCK):
            noise[i] *= v[start + i]
        for i in range(BLOCK):
            out[start + i] = noise[i]
