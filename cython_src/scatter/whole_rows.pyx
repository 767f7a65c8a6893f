# build: baseline avx2
"""Fast path: whole rows of floats through one index each, as in a graph network or an embedding.

The positions are sorted by cell. So a cell meets all its members at once and is written once, one
row of totals is enough, and one count serves the whole row. The lanes are laid end to end.
"""
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t

from floats cimport real
from reductions cimport (
    ADD, AMAX, AMIN, MEAN, MUL, Reduction, cell_at, finish, index, join, start, total_size,
)
from sizes cimport Span, prefetch_bytes, share

cdef enum:
    AHEAD = 16  # rows


cdef bint counting_sort(
    int32_t[::1] order, int32_t[::1] starts, int32_t[::1] named, const index[:, :] indices
) noexcept nogil:
    """List cell c's members in `order[starts[c]:starts[c + 1]]`. Are the indices in range?"""
    cdef Py_ssize_t i, p, c, n = indices.shape[1], cells = (starts.shape[0] - 1) // indices.shape[0]
    starts[:] = 0
    for i in range(indices.shape[0]):  # count
        for p in range(n):
            c = cell_at(indices[i, p], cells)
            if c < 0:
                return False
            named[i * n + p] = i * cells + c
            starts[i * cells + c] += 1
    for c in range(1, starts.shape[0]):  # add up
        starts[c] += starts[c - 1]
    for p in range(named.shape[0] - 1, -1, -1):  # deal out
        c = named[p]
        starts[c] -= 1
        order[starts[c]] = p
    return True


def sort(int32_t[::1] order, int32_t[::1] starts, int32_t[::1] named, const index[:, :] indices):
    cdef bint in_range
    with nogil:
        in_range = counting_sort(order, starts, named, indices)
    return in_range


cdef inline void reduce_rows(
    Reduction how, real[:, ::1] out, const real[:, ::1] arr, const real[:, ::1] values,
    const int32_t[::1] order, const int32_t[::1] starts, bint include_self, real identity,
    Span cells, char* totals,
) noexcept nogil:
    cdef Py_ssize_t c, k, p, j, members, width = out.shape[1], size = total_size(how, identity)
    for c in range(cells.start, cells.stop):
        members = starts[c + 1] - starts[c]
        if not members:
            for j in range(width if arr is None or &out[c, 0] != &arr[c, 0] else 0):
                out[c, j] = 0 if arr is None else arr[c, j]
            continue
        for j in range(width):
            start(how, totals + j * size,
                  identity if not include_self else <real>0 if arr is None else arr[c, j])
        for k in range(starts[c], starts[c + 1]):
            p = order[min(k + AHEAD, order.shape[0] - 1)]
            prefetch_bytes(&values[p, 0], min(width, 256) * sizeof(real) + 32)
            p = order[k]
            for j in range(width):
                join(how, totals + j * size, values[p, j])
        for j in range(width):
            out[c, j] = finish(how, totals + j * size, members + include_self, identity)


def put(
    real[:, ::1] out, const real[:, ::1] arr, const real[:, ::1] values, const int32_t[::1] order,
    const int32_t[::1] starts, Reduction how, bint include_self, real identity,
    double[:, ::1] totals,
):
    """Each thread has its own row of totals. Each reduction gets a loop of its own."""
    cdef Py_ssize_t task, threads = totals.shape[0]
    cdef Span cells
    cdef char* own
    for task in prange(8 * threads, nogil=True, num_threads=threads, schedule="dynamic"):
        cells, own = share(out.shape[0], task, 8 * threads), <char*>&totals[threadid(), 0]
        if how == ADD:
            reduce_rows(ADD, out, arr, values, order, starts, include_self, identity, cells, own)
        elif how == MEAN:
            reduce_rows(MEAN, out, arr, values, order, starts, include_self, identity, cells, own)
        elif how == MUL:
            reduce_rows(MUL, out, arr, values, order, starts, include_self, identity, cells, own)
        elif how == AMIN:
            reduce_rows(AMIN, out, arr, values, order, starts, include_self, identity, cells, own)
        else:
            reduce_rows(AMAX, out, arr, values, order, starts, include_self, identity, cells, own)
