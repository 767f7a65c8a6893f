# A tile is a box of whole lanes: some rows (the last axis before the indexed one) by some columns
# (the last one after it). Several threads may each do a part of one tile.
from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t
from libc.string cimport memset

from sizes cimport ceil_div

cdef enum:
    MAX_AXES = 64

cdef struct Axis:
    Py_ssize_t length, cell, index, value  # the last three are strides

cdef struct Tile:
    Axis rows, along, columns  # the cell stride of `along` is 0, since the index says which cell
    Py_ssize_t cell, index, value  # where the tile starts in the arrays
    Py_ssize_t pitch, own_pitch  # from a cell to the next of its lane: in the arrays, in the totals
    Py_ssize_t lane, part  # the cells in a lane, and which part of the tile this is
    const void* indices
    bint wide_indices
    const int32_t* places  # of the positions' values, if the positions have been sorted

cdef struct Plan:
    Tile whole
    Axis others[MAX_AXES]  # the axes that are neither rows nor columns
    int other_count
    Py_ssize_t height, width, parts  # of a tile


cdef inline Axis axis_of(dim) except *:
    cdef Axis axis
    axis.length, axis.cell, axis.index, axis.value = <tuple>dim
    return axis


cdef inline void* address(array) except? NULL:
    """Return where a contiguous array starts, for a fraction of the cost of a memoryview."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, 0)
    PyBuffer_Release(&view)
    return view.buf


cdef inline int read_lanes(Plan* plan, lanes, indices) except -1:
    """Start a plan whose tiles are as large as can be."""
    cdef Tile* whole = &plan.whole
    cdef tuple outer, inner, side
    cdef Py_ssize_t i
    memset(whole, 0, sizeof(Tile))
    outer, along, inner, whole.lane, _ = <tuple>lanes
    whole.rows = axis_of(outer[len(outer) - 1]) if outer else Axis(1, 0, 0, 0)
    whole.columns = axis_of(inner[len(inner) - 1]) if inner else Axis(1, 1, 0, 0)
    whole.along = axis_of(along)
    whole.pitch = whole.own_pitch = whole.along.cell
    whole.indices, whole.wide_indices = address(indices), indices.itemsize == 8
    whole.along.cell = plan.other_count = 0
    for side in (outer, inner):
        for i in range(len(side) - 1):
            plan.others[plan.other_count] = axis_of(side[i])
            plan.other_count += 1
    plan.height, plan.width, plan.parts = whole.rows.length, whole.columns.length, 1
    return 0


cdef inline Py_ssize_t task_count(const Plan* plan) noexcept nogil:
    cdef Py_ssize_t i, count = plan.parts * ceil_div(plan.whole.rows.length, plan.height)
    for i in range(plan.other_count):
        count *= plan.others[i].length
    return count * ceil_div(plan.whole.columns.length, plan.width)


cdef inline Py_ssize_t evening(const Plan* plan, int threads) noexcept nogil:
    """Return into how many to cut each task, so that every thread gets as much."""
    cdef Py_ssize_t tasks = task_count(plan)
    return 1 if tasks >= 4 * threads or tasks % threads == 0 else threads


cdef inline void narrow_to(
    Tile* tile, Axis* axis, Py_ssize_t start, Py_ssize_t length
) noexcept nogil:
    """Keep only a stretch of one of a tile's axes."""
    tile.cell += start * axis.cell
    tile.index += start * axis.index
    tile.value += start * axis.value
    axis.length = min(length, axis.length - start)


cdef inline void keep_part_of_positions(Tile* tile, Py_ssize_t parts) noexcept nogil:
    cdef Py_ssize_t length = ceil_div(tile.along.length, parts)
    narrow_to(tile, &tile.along, tile.part * length, length)


cdef inline Py_ssize_t next_digit(Py_ssize_t* number, Py_ssize_t base) noexcept nogil:
    cdef Py_ssize_t digit = number[0] % base
    number[0] //= base
    return digit


cdef inline Tile tile_for(const Plan* plan, Py_ssize_t task) noexcept nogil:
    cdef Tile tile = plan.whole
    cdef Axis other
    cdef Py_ssize_t i
    tile.part = next_digit(&task, plan.parts)
    i = next_digit(&task, ceil_div(tile.columns.length, plan.width))
    narrow_to(&tile, &tile.columns, i * plan.width, plan.width)
    i = next_digit(&task, ceil_div(tile.rows.length, plan.height))
    narrow_to(&tile, &tile.rows, i * plan.height, plan.height)
    for i in range(plan.other_count - 1, -1, -1):
        other = plan.others[i]
        narrow_to(&tile, &other, next_digit(&task, other.length), 1)
    return tile


cdef inline Py_ssize_t cell_count(const Tile* tile) noexcept nogil:
    return tile.rows.length * tile.lane * tile.columns.length


cdef inline bint is_gapless(const Tile* tile) noexcept nogil:
    """Are its cells one stretch of the array?"""
    return (tile.pitch == tile.columns.length and tile.columns.cell == 1
            and (tile.rows.length == 1 or tile.rows.cell == tile.lane * tile.pitch))
