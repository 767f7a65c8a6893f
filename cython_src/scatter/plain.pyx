# build: baseline
"""Scatter and gather, as their formulas say. Any call can take this path.

Every array has three axes: i before the indexed one, and j after it. So `arr[i, :, j]` is a lane
of cells, and `indices[i, :, j]` names cells of that lane only. One thread does a whole lane, so
no two meet in a cell, and each cell gets its members in order. A broadcast axis has stride 0.
"""
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t

from reductions cimport Reduction, Total, cell_at, finish, index, item, join, number, start


def put(
    number[:, :, :] out, const number[:, :, :] arr, const index[:, :, :] indices,
    const number[:, :, :] values, Reduction how, bint include_self,
    Total[:, ::1] totals, int64_t[:, ::1] counts,
):
    """Reduce the values into the cells. Each thread has its own row of totals and of counts."""
    cdef Py_ssize_t cells = arr.shape[1], columns = arr.shape[2], bad = 0
    cdef Py_ssize_t lane, i, j, p, c, own
    for lane in prange(arr.shape[0] * columns, nogil=True, num_threads=totals.shape[0]):
        i, j, own = lane // columns, lane % columns, threadid()
        for c in range(cells):
            start(how, &totals[own, c], arr[i, c, j])
            counts[own, c] = include_self
        for p in range(indices.shape[1]):
            c = cell_at(indices[i, p, j], cells)
            if c < 0:
                bad += 1
                continue
            if counts[own, c]:
                join(how, &totals[own, c], values[i, p, j])
            else:
                start(how, &totals[own, c], values[i, p, j])
            counts[own, c] += 1
        for c in range(cells):
            if counts[own, c]:
                out[i, c, j] = finish(how, &totals[own, c], counts[own, c], arr[i, c, j])
            else:
                out[i, c, j] = arr[i, c, j]
    return not bad


def take(item[:, :, :] out, const item[:, :, :] arr, const index[:, :, :] indices, int threads):
    """Let each position read its cell. Like `put`, return whether every index was in range."""
    cdef Py_ssize_t positions = out.shape[1], bad = 0
    cdef Py_ssize_t line, i, j, p, c
    for line in prange(out.shape[0] * positions, nogil=True, num_threads=threads):
        i, p = line // positions, line % positions
        for j in range(out.shape[2]):
            c = cell_at(indices[i, p, j], arr.shape[1])
            if c < 0:
                bad += 1
            else:
                out[i, p, j] = arr[i, c, j]
    return not bad
