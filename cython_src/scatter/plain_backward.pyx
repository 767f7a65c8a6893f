# build: baseline
"""The gradients of a scatter, lane by lane as in plain.pyx. Any call can take this path."""
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t

from gradients cimport claims, part_of, part_of_old, share_of
from reductions cimport ASSIGN, MUL, Reduction, cell_at, combined, index, inexact


def put_backward(
    inexact[:, :, :] grad_arr, const inexact[:, :, :] grad, const inexact[:, :, :] arr,
    const index[:, :, :] indices, const inexact[:, :, :] values, inexact[:, :, :] grad_values,
    Reduction how, bint include_self, inexact identity,
    inexact[:, ::1] so_far, inexact[:, ::1] shares, int64_t[:, ::1] counts,
):
    """Fill both gradients. Each thread has its own row of the last three arrays."""
    cdef Py_ssize_t cells = arr.shape[1], columns = arr.shape[2], bad = 0
    cdef Py_ssize_t lane, i, j, p, c, own
    cdef inexact member, rest
    for lane in prange(arr.shape[0] * columns, nogil=True, num_threads=counts.shape[0]):
        i, j, own = lane // columns, lane % columns, threadid()
        for c in range(cells):
            so_far[own, c] = arr[i, c, j] if include_self else identity
            counts[own, c] = include_self
        for p in range(indices.shape[1]):
            c, member = cell_at(indices[i, p, j], cells), values[i, p, j]
            if c < 0:
                bad += 1
                continue
            grad_values[i, p, j] = so_far[own, c]  # for mul, the product of the earlier members
            counts[own, c] = claims(how, counts[own, c], so_far[own, c], member)
            so_far[own, c] = combined(how, so_far[own, c], member)

        for c in range(cells):
            shares[own, c] = share_of(how, grad[i, c, j], max(counts[own, c], 1))
            if how == MUL:
                so_far[own, c] = 1  # from here on, the product of the later members
        for p in range(indices.shape[1] - 1, -1, -1):
            c, member = cell_at(indices[i, p, j], cells), values[i, p, j]
            if c < 0:
                continue
            rest = grad_values[i, p, j] * so_far[own, c] if how == MUL else so_far[own, c]
            grad_values[i, p, j] = part_of(how, shares[own, c], rest, member)
            if how == MUL:
                so_far[own, c] = combined(how, so_far[own, c], member)
            elif how == ASSIGN:
                shares[own, c] = 0  # the last member has taken it all
        for c in range(cells):
            grad_arr[i, c, j] = part_of_old(
                how, shares[own, c], so_far[own, c], arr[i, c, j], counts[own, c], include_self)
    return not bad
