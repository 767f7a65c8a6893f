"""RReLU: out = x * noise, where the noise is a slope if x < 0, and else 1.

The gradient is grad * noise, so the one kernel multiplies `v`, which is either x or grad.
"""
from cython.parallel cimport prange
from libc.stdint cimport uint8_t

from buffered cimport multiply_in_buffers
from elements cimport is_negative, rounded, times
from floats cimport stored
from sizes cimport Span, ceil_div, share
from slopes cimport BLOCK, Draw, draw_of, draw_slopes, equal_slopes


cdef inline stored noise_of(bint negative, stored slope) noexcept nogil:
    return slope if negative else rounded(1, slope)


cdef void rrelu_task(
    stored[::1] out, const stored[::1] v, const stored[::1] x, const uint8_t[::1] signs,
    const stored[::1] given, stored[::1] noise, uint8_t[::1] negative, Draw draw, bint buffered,
    int task, int tasks,
) noexcept nogil:
    """One thread's share. The slopes exist only a block at a time, and never leave the L1 cache."""
    cdef stored slope[BLOCK]
    cdef stored factor[BLOCK]
    cdef Span blocks = share(ceil_div(out.shape[0], BLOCK), task, tasks)
    cdef Py_ssize_t i, block, start, n
    equal_slopes(slope, draw)
    for block in range(blocks.start, blocks.stop):
        start, n = block * BLOCK, min(BLOCK, out.shape[0] - block * BLOCK)
        if given is not None:
            for i in range(n):
                slope[i] = given[start + i]
        elif draw.random:
            draw_slopes(slope, start, n, draw)

        if x is None:  # a backward pass that has kept only the signs
            for i in range(n):
                factor[i] = noise_of(signs[start + i], slope[i])
        else:
            for i in range(n):
                factor[i] = noise_of(is_negative(x[start + i]), slope[i])
            if negative is not None:
                for i in range(n):
                    negative[start + i] = is_negative(x[start + i])
        if noise is not None:
            for i in range(n):
                noise[start + i] = factor[i]

        if buffered:
            multiply_in_buffers(&out[start], &v[start], factor, n)
        else:
            for i in range(n):
                out[start + i] = times(v[start + i], factor[i])


def rrelu(
    stored[::1] out, const stored[::1] x, const uint8_t[::1] signs, const stored[::1] grad,
    const stored[::1] given, stored[::1] noise, uint8_t[::1] negative, slopes, bint plain,
    bint buffered, int threads,
):
    """Any array but `out` may be None. Without an x, `signs` says where it was negative."""
    cdef const stored[::1] v = x if grad is None else grad
    cdef Draw draw = draw_of(slopes, plain)
    cdef int task
    with nogil:
        if threads == 1:  # OpenMP would make a system call, which outlasts a small kernel
            rrelu_task(out, v, x, signs, given, noise, negative, draw, buffered, 0, 1)
        else:
            for task in prange(threads, num_threads=threads):
                rrelu_task(out, v, x, signs, given, noise, negative, draw, buffered, task, threads)
