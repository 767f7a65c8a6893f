"""exp and expm1, and the gradient of both, grad * conj(exp(x)).

A complex array comes as pairs of reals. `grad` and `kept`, which gets a copy of x, may be None.
"""
from cython.parallel cimport prange

from buffered cimport REAL_BLOCK, exp_in_buffers
from complex_vectors cimport BLOCK, exp_in_vectors
from elements cimport buffers_pay
from floats cimport real, rounded, stored, widened
from series cimport real_exp, real_expm1
from sizes cimport Span, ceil_div, share

cdef extern from "complex_exp.h" nogil:
    ctypedef struct complex_parts:
        double re, im
    complex_parts complex_exp(double x, double y, bint minus_one)
    complex_parts complex64_exp(double x, double y, bint minus_one)


cdef inline stored times_exp(stored v, stored x) noexcept nogil:
    if stored is double:
        return v * real_exp(x)
    else:
        return rounded(widened(v) * real_exp(widened(x)), x)


cdef inline stored expm1(stored x) noexcept nogil:
    if stored is double:
        return real_expm1(x)
    else:
        return rounded(real_expm1(widened(x)), x)


cdef inline complex_parts exp_of(real x, real y, bint minus_one) noexcept nogil:
    return complex64_exp(x, y, minus_one) if real is float else complex_exp(x, y, minus_one)


cdef void real_task(
    stored[::1] out, const stored[::1] x, const stored[::1] grad, stored[::1] kept, bint minus_one,
    bint plain, int task, int tasks,
) noexcept nogil:
    cdef Span blocks = share(ceil_div(x.shape[0], REAL_BLOCK), task, tasks)
    cdef Py_ssize_t i, block, start, stop
    for block in range(blocks.start, blocks.stop):
        start, stop = block * REAL_BLOCK, min((block + 1) * REAL_BLOCK, x.shape[0])
        if kept is not None:
            for i in range(start, stop):
                kept[i] = x[i]
        if not plain and buffers_pay(out, x, grad):
            exp_in_buffers(&out[start], &x[start], NULL if grad is None else &grad[start],
                           stop - start, minus_one)
        elif grad is not None:
            for i in range(start, stop):
                out[i] = times_exp(grad[i], x[i])
        elif minus_one:
            for i in range(start, stop):
                out[i] = expm1(x[i])
        else:
            for i in range(start, stop):
                out[i] = times_exp(rounded(1, x[i]), x[i])


cdef void complex_task(
    real[::1] out, const real[::1] z, const real[::1] grad, real[::1] kept, bint minus_one,
    bint plain, int task, int tasks,
) noexcept nogil:
    """The formula is in complex_exp.h. It takes every number that the fast path leaves."""
    cdef real re[BLOCK]
    cdef real im[BLOCK]
    cdef real a, b
    cdef complex_parts w
    cdef Py_ssize_t i, block, at, n, size = z.shape[0] // 2
    cdef Span blocks = share(ceil_div(size, BLOCK), task, tasks)
    for block in range(blocks.start, blocks.stop):
        at, n = 2 * block * BLOCK, min(BLOCK, size - block * BLOCK)
        if plain or not exp_in_vectors(&re[0], &im[0], &z[at], n, minus_one):
            for i in range(n):
                if plain or re[i] != re[i]:
                    w = exp_of(z[at + 2 * i], z[at + 2 * i + 1], minus_one)
                    re[i], im[i] = <real>w.re, <real>w.im
        if kept is not None:
            for i in range(at, at + 2 * n):
                kept[i] = z[i]
        if grad is not None:
            for i in range(n):
                a, b = grad[at + 2 * i], grad[at + 2 * i + 1]
                out[at + 2 * i] = a * re[i] + b * im[i]
                out[at + 2 * i + 1] = b * re[i] - a * im[i]
        else:
            for i in range(n):
                out[at + 2 * i], out[at + 2 * i + 1] = re[i], im[i]


def exp_real(
    stored[::1] out, const stored[::1] x, const stored[::1] grad, stored[::1] kept, bint minus_one,
    bint plain, int threads,
):
    cdef int task
    with nogil:
        if threads == 1:  # OpenMP would make a system call, which outlasts a small kernel
            real_task(out, x, grad, kept, minus_one, plain, 0, 1)
        else:
            for task in prange(threads, num_threads=threads):
                real_task(out, x, grad, kept, minus_one, plain, task, threads)


def exp_complex(
    real[::1] out, const real[::1] z, const real[::1] grad, real[::1] kept, bint minus_one,
    bint plain, int threads,
):
    cdef int task
    with nogil:
        if threads == 1:
            complex_task(out, z, grad, kept, minus_one, plain, 0, 1)
        else:
            for task in prange(threads, num_threads=threads):
                complex_task(out, z, grad, kept, minus_one, plain, task, threads)
