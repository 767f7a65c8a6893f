# Fast path, where `buffers_pay`: widen a block, compute, and round the block.
from floats cimport as_real, narrow, real, stored
from series cimport real_exp, real_expm1

cdef enum:
    REAL_BLOCK = 256


cdef inline void exp_in_precision(
    stored* out, const stored* x, const stored* grad, Py_ssize_t n, bint minus_one, real _working
) noexcept nogil:
    cdef real buffers[3][REAL_BLOCK]
    cdef const real* power = as_real(x, &buffers[0][0], n)
    cdef const real* factor = as_real(grad, &buffers[1][0], n) if grad else <real*>NULL
    cdef real* y = buffers[2]
    cdef Py_ssize_t i
    if grad:
        for i in range(n):
            y[i] = factor[i] * real_exp(power[i])
    elif minus_one:
        for i in range(n):
            y[i] = real_expm1(power[i])
    else:
        for i in range(n):
            y[i] = real_exp(power[i])
    narrow(out, y, n)


cdef inline void exp_in_buffers(
    stored* out, const stored* x, const stored* grad, Py_ssize_t n, bint minus_one
) noexcept nogil:
    if stored is double:
        exp_in_precision(out, x, grad, n, minus_one, <double>0)
    else:
        exp_in_precision(out, x, grad, n, minus_one, <float>0)
