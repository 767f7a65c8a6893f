"""The CPU back end's array helpers. Its arrays are NumPy's."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from opslab._dtypes import (
    COMPLEXES,
    FLOAT32,
    FLOAT64,
    HALVES,
    INEXACT,
    INT32,
    NUMBERS,
    exact_array,
    native,
)
from opslab.backends.cpu.compiled import BY_SIZE, PLAIN, flat, items, load
from opslab.backends.cpu.memory import empty
from opslab.backends.cpu.threads import threads_for
from opslab.backends.protocol import Shape, on_gpu

_convert = load("common/convert")
_LARGE = 1 << 16  # elements; smaller copies are left to NumPy
_TILE = 64

overlaps = np.may_share_memory


def asarray(x: Any, name: str) -> np.ndarray:
    if type(x) is np.ndarray:
        return x
    if on_gpu(x):
        raise TypeError(
            f"{name} is on a GPU, but it is needed on the host, where the first argument is; "
            "put the data on one device, with opslab.cuda.to_gpu or .get()"
        )
    masked = sys.modules.get("numpy.ma")  # slow to import, and loaded if anyone uses it
    if masked and isinstance(x, masked.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be lost; use {name}.filled()")
    try:
        return exact_array(x)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def as_output(out: Any) -> np.ndarray:
    if not (isinstance(out, np.ndarray) or on_gpu(out)):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    array = asarray(out, "out")
    repeats = any(n > 1 and not step for n, step in zip(array.shape, array.strides, strict=True))
    if (repeats and array.size) or not array.flags.writeable:
        raise ValueError("out is read-only or broadcast; it must be a writeable array")
    return array


def export(x: np.ndarray) -> np.ndarray:
    return x


def zeros(shape: Shape, dtype: np.dtype) -> np.ndarray:
    return clear(empty(shape, dtype))


def clear(x: np.ndarray) -> np.ndarray:
    """Fill a contiguous array with zeros, and return it."""
    _convert.copy_bytes(x.ravel().view(np.int8), None, threads_for(x.size))
    return x


def is_contiguous(x: np.ndarray) -> bool:
    flags = x.flags
    return flags.c_contiguous and flags.aligned


def memory_order(x: np.ndarray) -> Shape | None:
    if x.flags.c_contiguous:
        return None
    order = tuple(sorted(range(x.ndim), key=x.strides.__getitem__, reverse=True))
    return order if is_contiguous(x.transpose(order)) else None


def same_start(a: np.ndarray, b: np.ndarray) -> bool:
    return a.ctypes.data == b.ctypes.data


def copy(out: np.ndarray, x: np.ndarray) -> None:
    if out.size >= _LARGE and not PLAIN and _fast_copy(out, x):
        return
    if x.dtype.kind == "c" and out.dtype not in COMPLEXES:
        x = x.real
    if x.dtype == out.dtype:
        out[...] = x
    else:
        with np.errstate(all="ignore"):  # a float that overflows becomes inf, as in the kernels
            out[...] = x


def int32_copy(indices: np.ndarray) -> np.ndarray:
    """Copy contiguous indices. One that does not fit gets the nearest value that does."""
    result = empty(indices.shape, INT32)
    _fast_copy(result, indices)
    return result


def _fast_copy(out: np.ndarray, x: np.ndarray) -> bool:
    if x.shape != out.shape or not is_contiguous(out):
        return False
    threads = threads_for(out.size)
    if is_contiguous(x):
        if x.dtype == out.dtype:
            _convert.copy_bytes(out.ravel().view(np.int8), x.ravel().view(np.int8), threads)
        elif x.dtype in HALVES and out.dtype == FLOAT32:
            _convert.to_float32(flat(out), flat(x), threads)
        elif x.dtype == FLOAT32 and out.dtype in HALVES:
            _convert.from_float32(flat(out), flat(x), threads)
        elif x.dtype == np.int64 and out.dtype == np.int32:
            _convert.to_int32(flat(out), flat(x), threads)
        else:
            return False
        return True
    if x.dtype != out.dtype or x.dtype not in NUMBERS or not x.flags.aligned:
        return False
    if any(stride % x.itemsize for stride in x.strides):
        return False
    *others, last = axes = _merged_axes(out, x)
    order = memory_order(x)
    if order:
        if last[2] != 1 and last[0] >= _TILE:  # it fills out's cache lines, so follow x's order
            others.sort(key=lambda axis: -axis[2])
        _convert.transpose(items(out), items(x.transpose(order)), [*others, last], threads)
    elif len(axes) <= 2:
        rows = x.view(BY_SIZE[x.itemsize]).reshape(-1, last[0])
        _convert.copy_rows(items(out).reshape(rows.shape), rows, threads)
    else:
        return False
    return True


def _merged_axes(out: np.ndarray, x: np.ndarray) -> list[tuple[int, int, int]]:
    """List each axis's length and its two strides, in items, merging the neighbours that can."""
    axes: list[tuple[int, int, int]] = []
    for length, out_stride, x_stride in zip(out.shape, out.strides, x.strides, strict=True):
        steps = out_stride // x.itemsize, x_stride // x.itemsize
        if axes and axes[-1][2] == length * steps[1] and length > 1:
            axes[-1] = (axes[-1][0] * length, *steps)
        elif length > 1:
            axes.append((length, *steps))
    return axes


def view(x: np.ndarray, shape: Shape, strides: Shape, dtype: np.dtype) -> np.ndarray:
    # NumPy arrives at the same strides by itself, and keeps track of the memory's owner.
    return x.view(dtype).reshape(shape, copy=False)


def sum_to(x: np.ndarray, shape: Shape) -> np.ndarray:
    axes = tuple(axis for axis, length in enumerate(shape) if length == 1)
    with np.errstate(all="ignore"):
        wide = x.sum(axes, np.promote_types(x.dtype, np.float64), keepdims=True)
        return wide.astype(x.dtype, copy=False)


def _lies_within(x: np.ndarray, least: int, most: int) -> bool:
    if least == 0 and x.dtype == np.int64 and most < 2**63:  # one pass: a negative looks huge
        return int(x.view(np.uint64).max()) <= most
    return least <= int(x.min()) and int(x.max()) <= most


def first_outside(x: np.ndarray, least: int, most: int) -> tuple[int, int | float] | None:
    whole = native(x.dtype) not in INEXACT
    if not x.size or (whole and _lies_within(x, least, most)):
        return None
    done = 0
    chunks = np.nditer(
        x,
        ["external_loop", "buffered"],
        op_dtypes=[x.dtype if whole else FLOAT64],
        order="C",
        casting="unsafe",
    )
    for chunk in map(np.asarray, chunks):
        with np.errstate(invalid="ignore"):
            # most + 1 is a power of two wherever floats are checked, so it converts exactly.
            good = (chunk >= least) & (chunk < most + 1) & (whole or chunk == np.floor(chunk))
        if not good.all():
            return done + int(good.argmin()), chunk[good.argmin()].item()
        done += chunk.size
    return None
