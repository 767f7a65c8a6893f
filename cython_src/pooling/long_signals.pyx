# build: baseline
"""Fast path: 1-D windows that serve one signal, or a few, so that no plan of vectors would pay.

These are the plain loops without their other axes, and threads share even one signal.
"""
from cython.parallel cimport prange

from elements cimport rank
from floats cimport real
from sizes cimport Span, ceil_div
from subnormals cimport Mode, keep_subnormals, restore
from windows cimport Axis, grid_of, length, place, window, windows_meeting

cdef enum:
    PIECE = 4096  # windows, or inputs


cdef inline Span piece_of(Py_ssize_t number, Py_ssize_t size) noexcept nogil:
    return Span(number * PIECE, min((number + 1) * PIECE, size))


cdef inline void max_of_piece(
    real[:, ::1] y, place[:, ::1] mask, const real[:, ::1] x, Axis axis, Py_ssize_t p, Span piece
) noexcept nogil:
    cdef Py_ssize_t k, w, last, winner
    cdef Span span
    for k in range(piece.start, piece.stop):
        span = window(axis, p, k)
        winner, last = span.start, span.stop - 1
        for w in range(span.start + 1, last):
            winner += (w - winner) * (rank(x[p, w]) > rank(x[p, winner]))
        winner += (last - winner) * (rank(x[p, last]) > rank(x[p, winner]))
        y[p, k] = x[p, winner]
        if mask is not None:
            mask[p, k] = winner


def max_pool(real[:, ::1] y, place[:, ::1] mask, const real[:, ::1] x, windows, int threads):
    cdef Axis axis = grid_of(windows).width
    cdef Py_ssize_t n, pieces = ceil_div(axis.outputs, PIECE)
    for n in prange(y.shape[0] * pieces, nogil=True, num_threads=threads):
        max_of_piece(y, mask, x, axis, n // pieces, piece_of(n % pieces, axis.outputs))


cdef inline void mean_of_piece(
    real[:, ::1] y, const real[:, ::1] x, Axis axis, Py_ssize_t p, Span piece
) noexcept nogil:
    cdef Py_ssize_t k, w
    cdef Span span
    cdef double total
    cdef Mode callers = keep_subnormals()
    for k in range(piece.start, piece.stop):
        span = window(axis, p, k)
        total = x[p, span.start]
        for w in range(span.start + 1, span.stop):
            total += x[p, w]
        y[p, k] = total / length(span)
    restore(callers)


def avg_pool(real[:, ::1] y, const real[:, ::1] x, windows, int threads):
    cdef Axis axis = grid_of(windows).width
    cdef Py_ssize_t n, pieces = ceil_div(axis.outputs, PIECE)
    for n in prange(y.shape[0] * pieces, nogil=True, num_threads=threads):
        mean_of_piece(y, x, axis, n // pieces, piece_of(n % pieces, axis.outputs))


cdef inline void spread_to_piece(
    real[:, ::1] grad_x, const real[:, ::1] grad_y, Axis axis, Py_ssize_t p, Span piece
) noexcept nogil:
    cdef Span span, meeting = windows_meeting(axis, p, piece)
    cdef Py_ssize_t k, w
    cdef real share
    cdef Mode callers = keep_subnormals()
    for w in range(piece.start, piece.stop):
        grad_x[p, w] = 0
    for k in range(meeting.start, meeting.stop):
        span = window(axis, p, k)
        share = grad_y[p, k] / length(span)
        span = Span(max(span.start, piece.start), min(span.stop, piece.stop))
        grad_x[p, span.start] += share
        for w in range(span.start + 1, span.stop):
            grad_x[p, w] += share
    restore(callers)


def avg_pool_backward(real[:, ::1] grad_x, const real[:, ::1] grad_y, windows, int threads):
    """The windows must be in order."""
    cdef Axis axis = grid_of(windows).width
    cdef Py_ssize_t n, pieces = ceil_div(axis.inputs, PIECE)
    for n in prange(grad_x.shape[0] * pieces, nogil=True, num_threads=threads):
        spread_to_piece(grad_x, grad_y, axis, n // pieces, piece_of(n % pieces, axis.inputs))
