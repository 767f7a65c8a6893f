# How a scatter is cut into tiles. A tile owns its cells, so threads need no atomics, and each cell
# meets its members in C order whatever the number of threads.
#
# A tile is a box of rows (the last axis before the indexed one) and columns (the last one after).
from libc.stdint cimport int32_t, int64_t

from sizes cimport ceil_div

cdef enum:
    MAX_AXES = 64
    TILE_BYTES = 16384  # of cells, in a tile of several rows
    L1_BYTES = 32768  # of cells, where one row has to be cut
    L2_BYTES = 524288  # the same, where a tile that fits L1 would be too narrow to stream well

cdef struct Dim:
    Py_ssize_t length, cell, index, value  # the last three are strides

cdef struct Plan:
    Dim others[MAX_AXES]  # axes that are neither rows nor columns
    int other_count
    Dim rows, along, columns
    Py_ssize_t cells  # in a lane
    bint runs  # do all columns share their index?
    Py_ssize_t tile_rows, tile_columns, tile_cells, tile_positions
    Py_ssize_t row_tiles, column_tiles, cell_tiles, position_tiles, tiles
    const void* indices
    bint wide_indices

cdef struct Tile:
    Dim rows, along, columns  # cell strides are those of the working copy, which has no gaps
    Py_ssize_t cell, index, value  # where it starts in the three arrays
    Py_ssize_t lane, band_start, band  # of each lane's cells, it owns `band` from band_start on
    Py_ssize_t size  # its number of cells
    Py_ssize_t row_pitch, cell_pitch, column_pitch  # the cell strides of the array itself
    bint gapless  # is the array itself fit to be the working copy?
    bint runs, wide_indices
    const void* indices


cdef inline Dim dim_of(dim) except *:
    cdef Dim result
    result.length, result.cell, result.index, result.value = <tuple>dim
    return result


cdef inline int make_plan(Plan* plan, lanes, indices) except -1:
    """Read the lanes, as one tile."""
    cdef tuple outer, inner, side
    cdef Py_ssize_t i
    outer, along, inner, plan.cells, _ = <tuple>lanes
    plan.along = dim_of(along)
    plan.rows = dim_of(outer[len(outer) - 1]) if outer else Dim(1, 0, 0, 0)
    plan.columns = dim_of(inner[len(inner) - 1]) if inner else Dim(1, 1, 0, 0)
    plan.other_count = 0
    for side in (outer, inner):
        for i in range(len(side) - 1):
            plan.others[plan.other_count] = dim_of(side[i])
            plan.other_count += 1
    plan.runs = plan.columns.index == 0 and plan.columns.value == 1
    plan.tile_rows, plan.tile_columns = plan.rows.length, plan.columns.length
    plan.tile_cells, plan.tile_positions = plan.cells, plan.along.length

    cdef const int32_t[::1] narrow
    cdef const int64_t[::1] wide
    plan.wide_indices = indices.itemsize == 8
    if plan.wide_indices:
        wide = indices
        plan.indices = &wide[0]
    else:
        narrow = indices
        plan.indices = &narrow[0]
    return 0


cdef inline void cut(Plan* plan, Py_ssize_t itemsize, int threads, bint read_only) noexcept nogil:
    """Choose tiles that fit the cache, and enough of them for the threads."""
    cdef Py_ssize_t i, boxes = 1, lane_bytes = plan.cells * itemsize
    cdef Py_ssize_t row_bytes = lane_bytes * plan.columns.length
    for i in range(plan.other_count):
        boxes *= plan.others[i].length
    plan.tile_rows = max(1, min(TILE_BYTES // row_bytes, plan.rows.length // threads))
    plan.row_tiles = ceil_div(plan.rows.length, plan.tile_rows)
    boxes *= plan.row_tiles

    cdef Py_ssize_t parts = 1 if boxes >= 4 * threads or boxes % threads == 0 else threads
    cdef Py_ssize_t width, columns = plan.columns.length
    cdef bint dense = 4 * plan.along.length >= plan.cells
    if read_only and (plan.runs or columns * itemsize < 128 or not dense):
        plan.tile_positions = ceil_div(plan.along.length, parts)
    elif plan.runs and plan.cells >= parts * 8 and columns * itemsize >= 32:
        # Each band reads all the indices, but only its own values.
        parts *= max(1, min(row_bytes // L2_BYTES, columns // 8) // parts) if dense else 1
        plan.tile_cells = ceil_div(plan.cells, parts)
    elif columns > 1:
        width = max(L1_BYTES // lane_bytes, min(256 // itemsize, L2_BYTES // lane_bytes), 1)
        parts *= ceil_div(ceil_div(columns, width), parts) if dense else 1
        plan.tile_columns = min(columns, max(ceil_div(columns, 4 * parts) * 4, 128 // itemsize))
    plan.column_tiles = ceil_div(plan.columns.length, plan.tile_columns)
    plan.cell_tiles = ceil_div(plan.cells, plan.tile_cells)
    plan.position_tiles = ceil_div(plan.along.length, plan.tile_positions)
    plan.tiles = boxes * plan.column_tiles * plan.cell_tiles * plan.position_tiles


cdef inline Py_ssize_t tile_size(const Plan* plan) noexcept nogil:
    return plan.tile_rows * plan.tile_cells * plan.tile_columns


cdef inline Dim enter(Tile* tile, Dim dim, Py_ssize_t start, Py_ssize_t length) noexcept nogil:
    """Move the tile to a part of one axis, and return that part."""
    tile.cell += start * dim.cell
    tile.index += start * dim.index
    tile.value += start * dim.value
    dim.length = min(length, dim.length - start)
    return dim


cdef inline Dim turned(Tile* tile, Dim dim) noexcept nogil:
    """Move the tile to the end of an axis, and return the axis as seen from there."""
    enter(tile, dim, dim.length - 1, 1)
    return Dim(dim.length, -dim.cell, -dim.index, -dim.value)


cdef inline Py_ssize_t next_digit(Py_ssize_t* number, Py_ssize_t base) noexcept nogil:
    cdef Py_ssize_t digit = number[0] % base if base > 1 else 0
    number[0] = number[0] // base if base > 1 else number[0]
    return digit


cdef inline Tile tile_number(const Plan* plan, Py_ssize_t number) noexcept nogil:
    cdef Tile tile
    cdef Dim along = plan.along
    cdef int i
    tile.lane, tile.runs = plan.cells, plan.runs
    tile.indices, tile.wide_indices = plan.indices, plan.wide_indices
    tile.row_pitch, tile.cell_pitch = plan.rows.cell, along.cell
    tile.column_pitch = plan.columns.cell
    tile.band_start = next_digit(&number, plan.cell_tiles) * plan.tile_cells
    tile.band = min(plan.tile_cells, plan.cells - tile.band_start)
    tile.cell, tile.index, tile.value = tile.band_start * along.cell, 0, 0
    along.cell = 0  # a position along the axis does not say which cell
    tile.along = enter(&tile, along, next_digit(&number, plan.position_tiles)
                       * plan.tile_positions, plan.tile_positions)
    tile.columns = enter(&tile, plan.columns, next_digit(&number, plan.column_tiles)
                         * plan.tile_columns, plan.tile_columns)
    tile.rows = enter(&tile, plan.rows, next_digit(&number, plan.row_tiles)
                      * plan.tile_rows, plan.tile_rows)
    for i in range(plan.other_count - 1, -1, -1):
        enter(&tile, plan.others[i], next_digit(&number, plan.others[i].length), 1)

    tile.columns.cell, tile.along.cell = 1, tile.columns.length
    tile.rows.cell = tile.band * tile.columns.length
    tile.size = tile.rows.length * tile.rows.cell
    tile.gapless = (
        tile.cell_pitch == tile.along.cell
        and (tile.column_pitch == 1 or tile.columns.length == 1)
        and (tile.row_pitch == tile.rows.cell or tile.rows.length == 1)
    )
    return tile


cdef inline Py_ssize_t index_at(const Tile* tile, Py_ssize_t at) noexcept nogil:
    """Read an index, and count a negative one from the end."""
    cdef Py_ssize_t index
    if tile.wide_indices:
        index = (<const int64_t*>tile.indices)[at]
    else:
        index = (<const int32_t*>tile.indices)[at]
    return index + (tile.lane & (index >> 63))
