# The plan of pooling's backward pass. The input's gradient is cut along DEPTH into bands, and one
# thread sums each, in the order of the windows, while it is in cache.
from libc.stdint cimport int64_t

from sizes cimport Span, ceil_div
from windows cimport DEPTH, Grid, planes_in_table, starts_of, window

cdef enum:
    BAND = 32768  # elements

cdef struct Bands:
    Py_ssize_t planes, depth, size  # of each
    Py_ssize_t per_plane, count

cdef struct Band:
    Py_ssize_t plane, planes
    Span depths, windows  # of the input, and the windows that reach into them


cdef inline Bands bands_of(const Grid* grid, Py_ssize_t least) noexcept nogil:
    """Planes of fewer than `least` elements go several to a band."""
    cdef Py_ssize_t depth = grid.inputs[DEPTH], slice_in = grid.plane_in // depth
    cdef Py_ssize_t planes = max(1, least // grid.plane_in)
    if grid.plane_in > 2 * BAND and is_ordered(grid):
        # A window is visited once for each band that it meets, so keep bands deeper than most.
        depth = min(depth, max(4, ceil_div(BAND, slice_in)))
    cdef Py_ssize_t per_plane = ceil_div(grid.inputs[DEPTH], depth)
    return Bands(planes, depth, planes * depth * slice_in, per_plane,
                 ceil_div(grid.planes, planes) * per_plane)


cdef inline bint is_ordered(const Grid* grid) noexcept nogil:
    cdef Py_ssize_t plane, i
    cdef Span above, below
    for plane in range(planes_in_table(grid)):
        for i in range(1, grid.outputs[DEPTH]):
            above, below = window(grid, plane, DEPTH, i - 1), window(grid, plane, DEPTH, i)
            if below.start < above.start or below.stop < above.stop:
                return False
    return True


cdef inline Band band_number(const Grid* grid, Bands bands, Py_ssize_t number) noexcept nogil:
    cdef Py_ssize_t count = grid.outputs[DEPTH]
    if bands.per_plane == 1:
        number *= bands.planes
        return Band(number, min(bands.planes, grid.planes - number), Span(0, grid.inputs[DEPTH]),
                    Span(0, count))
    cdef Py_ssize_t plane = number // bands.per_plane
    cdef Py_ssize_t start = number % bands.per_plane * bands.depth
    cdef Py_ssize_t stop = min(start + bands.depth, grid.inputs[DEPTH])
    cdef const int64_t* starts = starts_of(grid, plane, DEPTH)
    return Band(plane, 1, Span(start, stop), Span(
        count_below(starts + grid.stops, count, start + 1), count_below(starts, count, stop)))


cdef inline Py_ssize_t count_below(const int64_t* edges, Py_ssize_t n, int64_t top) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = n
    while low < high:
        middle = (low + high) // 2
        if edges[middle] < top:
            low = middle + 1
        else:
            high = middle
    return low
