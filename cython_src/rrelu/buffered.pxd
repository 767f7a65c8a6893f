# Fast path: widen a block, multiply, round the block. The processor converts float16 a vector at a
# time, which compilers do not find in a plain loop. Nor does clang vectorise one that is in place.
from floats cimport narrow, stored, widen
from slopes cimport BLOCK


cdef inline void multiply_in_buffers(
    stored* out, const stored* v, const stored* factor, Py_ssize_t n
) noexcept nogil:
    cdef float a[BLOCK]
    cdef float b[BLOCK]
    cdef stored product[BLOCK]
    cdef Py_ssize_t i
    if sizeof(stored) == 2:
        widen(&a[0], v, n)
        widen(&b[0], factor, n)
        for i in range(n):
            a[i] *= b[i]
        narrow(out, &a[0], n)
    else:
        for i in range(n):
            product[i] = v[i] * factor[i]
        for i in range(n):
            out[i] = product[i]
