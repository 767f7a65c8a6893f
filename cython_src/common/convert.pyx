# build: baseline avx2
"""The copies for which NumPy is slow: large, strided or transposed ones, and of 16-bit floats."""
from cython.parallel cimport prange
from libc.stdint cimport INT32_MAX, INT32_MIN, int8_t, int16_t, int32_t, int64_t
from libc.string cimport memcpy, memset

from floats cimport bfloat16, float16, narrow, widen
from sizes cimport ceil_div

ctypedef fused half:
    float16
    bfloat16

ctypedef fused item:
    int8_t
    int16_t
    int32_t
    int64_t
    double complex

cdef enum:
    BLOCK = 65536
    TILE = 64
    WEAVE = 8
    WEAVES = 8  # in a tile
    MAX_AXES = 64


def to_float32(float[::1] out, const half[::1] x, int threads):
    cdef Py_ssize_t block, size = x.shape[0]
    for block in prange(ceil_div(size, BLOCK), nogil=True, num_threads=threads):
        widen(&out[block * BLOCK], &x[block * BLOCK], min(BLOCK, size - block * BLOCK))


def from_float32(half[::1] out, const float[::1] x, int threads):
    cdef Py_ssize_t block, size = x.shape[0]
    for block in prange(ceil_div(size, BLOCK), nogil=True, num_threads=threads):
        narrow(&out[block * BLOCK], &x[block * BLOCK], min(BLOCK, size - block * BLOCK))


cdef inline void shorten(int32_t* out, const int64_t* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <int32_t>max(INT32_MIN, min(x[i], INT32_MAX))  # a bad index stays bad


def to_int32(int32_t[::1] out, const int64_t[::1] x, int threads):
    cdef Py_ssize_t block, size = x.shape[0]
    for block in prange(ceil_div(size, BLOCK), nogil=True, num_threads=threads):
        shorten(&out[block * BLOCK], &x[block * BLOCK], min(BLOCK, size - block * BLOCK))


def copy_bytes(int8_t[::1] out, const int8_t[::1] x, int threads):
    """Copy on several threads; with None for x, write zeros."""
    cdef Py_ssize_t block, size = out.shape[0]
    cdef bint clear = x is None
    for block in prange(ceil_div(size, BLOCK), nogil=True, num_threads=threads):
        if clear:
            memset(&out[block * BLOCK], 0, min(BLOCK, size - block * BLOCK))
        else:
            memcpy(&out[block * BLOCK], &x[block * BLOCK], min(BLOCK, size - block * BLOCK))


cdef inline void copy_line(item* out, const item* x, Py_ssize_t step, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    if step == 2:  # the commonest step, and one that vectorises
        for i in range(n):
            out[i] = x[2 * i]
    else:
        for i in range(n):
            out[i] = x[step * i]


def copy_rows(item[:, ::1] out, const item[:, :] x, int threads):
    """Copy an array of any strides, such as a slice with a step."""
    cdef Py_ssize_t task, row, at, width = x.shape[1], pieces = ceil_div(width, BLOCK)
    cdef Py_ssize_t step = x.strides[1] // <Py_ssize_t>sizeof(item)
    for task in prange(x.shape[0] * pieces, nogil=True, num_threads=threads):
        row = task // pieces if pieces > 1 else task
        at = (task - row * pieces) * BLOCK
        copy_line(&out[row, at], &x[row, at], step, min(BLOCK, width - at))


cdef struct Axis:
    Py_ssize_t length, out_stride, x_stride


cdef inline void weave(
    item* restrict out, const item* x, Py_ssize_t stride, Py_ssize_t n
) noexcept nogil:
    """Interleave WEAVE rows. Compilers find the shuffles for that, but not for a plain tile."""
    cdef Py_ssize_t i, row
    for i in range(n):
        for row in range(WEAVE):
            out[i * WEAVE + row] = x[row * stride + i]


cdef inline bint is_tiled(Axis axis) noexcept nogil:
    """One axis is contiguous in out, and another in x. Those two go in steps of TILE."""
    return axis.out_stride == 1 or axis.x_stride == 1


cdef inline void transpose_tile(
    item* out, const item* x, const Axis* axes, Py_ssize_t count, Py_ssize_t tile
) noexcept nogil:
    cdef Py_ssize_t number, steps, start, i, j, rows = 0, columns = 0, out_stride = 0, x_stride = 0
    cdef Axis axis
    for number in range(count - 1, -1, -1):
        axis = axes[number]
        steps = ceil_div(axis.length, TILE) if is_tiled(axis) else axis.length
        start, tile = tile % steps * (TILE if is_tiled(axis) else 1), tile // steps
        if axis.x_stride == 1:
            rows, out_stride = min(TILE, axis.length - start), axis.out_stride
        elif axis.out_stride == 1:
            columns, x_stride = min(TILE, axis.length - start), axis.x_stride
        out += start * axis.out_stride
        x += start * axis.x_stride
    cdef item buffer[WEAVES][TILE * WEAVE]
    cdef Py_ssize_t weaves = columns // WEAVE
    for j in range(weaves):
        weave(buffer[j], x + j * WEAVE * x_stride, x_stride, rows)
    for i in range(rows):
        for j in range(weaves):
            memcpy(out + i * out_stride + j * WEAVE, &buffer[j][i * WEAVE], WEAVE * sizeof(item))
    for j in range(weaves * WEAVE, columns):
        for i in range(rows):
            out[i * out_stride + j] = x[j * x_stride + i]


cdef inline void move_run(
    item* out, const item* x, const Axis* axes, Py_ssize_t count, Py_ssize_t run
) noexcept nogil:
    """The last axis is contiguous in both arrays. Copy all its runs along the axis before."""
    cdef Py_ssize_t axis, i, n = axes[count - 1].length
    for axis in range(count - 3, -1, -1):
        out += run % axes[axis].length * axes[axis].out_stride
        x += run % axes[axis].length * axes[axis].x_stride
        run //= axes[axis].length
    for i in range(axes[count - 2].length):
        memcpy(out + i * n, x + i * axes[count - 2].x_stride, n * sizeof(item))


def transpose(item[::1] out, const item[::1] x, list layout, int threads):
    """Copy in tiles or in runs. `layout` has each axis's length and its two strides, in items."""
    cdef Axis axes[MAX_AXES]
    cdef Py_ssize_t axis, tile, tiles = 1, count = len(layout)
    for axis in range(count):
        axes[axis].length, axes[axis].out_stride, axes[axis].x_stride = layout[axis]
        tiles *= ceil_div(axes[axis].length, TILE) if is_tiled(axes[axis]) else axes[axis].length
    cdef bint runs = axes[count - 1].x_stride == 1
    if runs:
        tiles = x.shape[0] // axes[count - 1].length // axes[count - 2].length
    for tile in prange(tiles, nogil=True, num_threads=threads):
        if runs:
            move_run(&out[0], &x[0], axes, count, tile)
        else:
            transpose_tile(&out[0], &x[0], axes, count, tile)
