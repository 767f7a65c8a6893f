"""RReLU: out = x * noise, where the noise is a slope if x < 0, and else 1.

The gradient is grad * noise, so the one kernel multiplies `v`, which is either x or grad.
"""
from cython.parallel cimport prange
from libc.stdint cimport uint8_t

from buffered cimport multiply_in_buffers
from elements cimport buffers_pay, is_negative, times
from floats cimport stored
from sizes cimport Span, ceil_div, prefetch_bytes, share
from slopes cimport BLOCK, Draw, draw_of, draw_slopes, equal_slopes, noise_of


cdef void rrelu_task(
    stored[::1] out, const stored[::1] v, const stored[::1] x, const uint8_t[::1] signs,
    const stored[::1] given, stored[::1] noise, uint8_t[::1] negative, Draw draw, bint plain,
    int task, int tasks,
) noexcept nogil:
    """One thread's share. The slopes exist only a block at a time, and never leave the cache."""
    cdef stored slope[BLOCK]
    cdef Span blocks = share(ceil_div(out.shape[0], BLOCK), task, tasks)
    cdef Py_ssize_t i, block, start, stop
    equal_slopes(slope, draw)
    for block in range(blocks.start, blocks.stop):
        start, stop = block * BLOCK, min((block + 1) * BLOCK, out.shape[0])
        if given is not None:
            for i in range(start, stop):
                slope[i - start] = given[i]
        elif draw.random:
            prefetch_bytes(&v[start], sizeof(slope))  # memory works while the core draws
            prefetch_bytes(&out[start], sizeof(slope))
            draw_slopes(slope, start, stop - start, draw, plain)

        if negative is not None:
            for i in range(start, stop):
                negative[i] = is_negative(x[i])
        if noise is not None:
            for i in range(start, stop):
                noise[i] = noise_of(is_negative(x[i]), slope[i - start])

        if not plain and buffers_pay(out, v, x) and stop - start == BLOCK:
            multiply_in_buffers(out, v, x, signs, slope, start)
        elif x is None:  # a backward pass that has kept only the signs
            for i in range(start, stop):
                out[i] = times(v[i], noise_of(signs[i], slope[i - start]))
        else:
            for i in range(start, stop):
                out[i] = times(v[i], noise_of(is_negative(x[i]), slope[i - start]))


def rrelu(
    stored[::1] out, const stored[::1] x, const uint8_t[::1] signs, const stored[::1] grad,
    const stored[::1] given, stored[::1] noise, uint8_t[::1] negative, slopes, bint plain,
    int threads,
):
    """Any array but `out` may be None. Without an x, `signs` says where it was negative."""
    assert x is not None or (noise is None and negative is None)
    cdef const stored[::1] v = x if grad is None else grad
    cdef Draw draw = draw_of(slopes)
    cdef int task
    with nogil:
        if threads == 1:  # OpenMP would make a system call, which outlasts a small kernel
            rrelu_task(out, v, x, signs, given, noise, negative, draw, plain, 0, 1)
        else:
            for task in prange(threads, num_threads=threads):
                rrelu_task(out, v, x, signs, given, noise, negative, draw, plain, task, threads)
