"""The checks of a put, and its forward pass."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from opslab import _dtypes as dtypes
from opslab._checks import axis_number, choice, flag, remembered
from opslab.autodiff.primitive import Axis, Data, Stretched
from opslab.backends.lanes import Lanes, lanes_of
from opslab.backends.operands import contiguous, deliver, destination, inverse, is_same, unstretched
from opslab.backends.protocol import Array, Backend, Shape
from opslab.ops._positions import (
    check_indices,
    covers,
    index_dtype,
    kernel_indices,
    put_positions,
    raise_bad_index,
    shared_order,
)

_ORDERED = dtypes.INTEGERS | dtypes.FLOATS
_ARITHMETIC = _ORDERED | dtypes.COMPLEXES
_DTYPES = {"assign": dtypes.NUMBERS, "add": _ARITHMETIC, "mul": _ARITHMETIC, "mean": _ARITHMETIC}
_DTYPES |= {"amin": _ORDERED, "amax": _ORDERED}
# What Paddle and PyTorch call them.
REDUCTIONS = {name: name for name in _DTYPES} | {"multiply": "mul", "prod": "mul", "sum": "add"}


class _Settings(NamedTuple):
    positions: Shape
    axis: int
    dtype: np.dtype
    index_type: np.dtype
    cropped: bool  # is only a corner of the values used?
    reduction: tuple[str, bool, bool]  # reduce, include_self, deterministic
    ready: Lanes | None  # set if contiguous arguments can go to the kernel as they are


@remembered
def _settings(
    shapes: tuple[Shape, Shape, Shape],
    types: tuple[np.dtype, np.dtype, np.dtype],
    axis: int,
    reduce: str,
    include_self: bool,
    broadcast: bool,
    deterministic: bool,
) -> _Settings:
    """Check all that follows from the shapes and types of arr, indices and values."""
    arr, _, values = shapes
    axis = axis_number(axis, "axis", len(arr))
    name, reduce = reduce, REDUCTIONS[choice(reduce, "reduce", REDUCTIONS)]
    dtype = dtypes.checked(types[0], "arr", dtypes.NUMBERS)
    if dtype not in _DTYPES[reduce]:
        raise TypeError(f"reduce={name!r} is not defined for arr of dtype {dtype}; convert it")
    source = dtypes.checked(types[2], "values", dtypes.NUMBERS)
    if source in dtypes.COMPLEXES and dtype not in dtypes.COMPLEXES:
        raise TypeError(
            f"values is {source} and arr is {dtype}, which would drop the imaginary part; "
            "make arr complex, or pass values.real"
        )
    index_type, broadcast = index_dtype(types[1]), flag(broadcast, "broadcast")
    positions = put_positions(*shapes, axis, broadcast)
    cropped = not broadcast and values not in ((), positions)
    reduction = reduce, flag(include_self, "include_self"), deterministic

    ready = None
    plain = types == (dtype, index_type, dtype) and _working_type(dtype, reduce) == dtype
    if plain and len(values) == len(arr) and not cropped and covers(positions, arr, axis):
        ready = lanes_of(positions, axis, *shapes)
    return _Settings(positions, axis, dtype, index_type, cropped, reduction, ready)


def _working_type(dtype: np.dtype, reduce: str) -> np.dtype:
    return dtype if reduce == "assign" else dtypes.widened(dtype)


def put(
    backend: Backend,
    arr: Data,
    indices: Data,
    values: Stretched,
    axis: Axis,
    reduce: str,
    include_self: bool,
    broadcast: bool,
    deterministic: bool,
    *,
    out: Any = None,
) -> Any:
    """Compute `put_along_axis`."""
    given, shapes = (arr, indices), (arr.shape, indices.shape, values.shape)
    types = arr.dtype, indices.dtype, values.dtype
    settings = _settings(shapes, types, axis, reduce, include_self, broadcast, deterministic)
    positions, axis, dtype, index_type, cropped, reduction, ready = settings
    plain = backend.is_contiguous
    if ready and out is None and plain(arr) and plain(indices) and plain(values):
        result = backend.empty(arr.shape, dtype)
        if not backend.put(result, arr, indices, values, ready, *reduction):
            raise_bad_index(backend, arr, indices, axis)
        return backend.export(result)

    if cropped:
        values = values[tuple(map(slice, positions))]
    elif missing := arr.ndim - values.ndim:
        values = contiguous(backend, values, values.dtype).reshape((1,) * missing + values.shape)
    if values.dtype != dtype and dtype not in dtypes.INEXACT:
        _check_whole(backend, unstretched(values), dtype)
    order = None if out is not None else shared_order(backend, arr, indices)
    if order:
        arr, indices, values = (x.transpose(order) for x in (arr, indices, values))
    result, target = destination(backend, out, arr.shape, dtype, (arr,), (indices, values))
    if 0 not in positions:  # a call that raises must leave out as it was
        check_indices(backend, *given, axis, only_if_wrapping=out is None)
    if order:
        positions, axis = tuple(positions[at] for at in order), order.index(axis)

    wide = _working_type(dtype, reduction[0])
    indices = kernel_indices(backend, indices, axis, index_type)
    values = contiguous(backend, contiguous(backend, unstretched(values), dtype), wide)
    cells = result if wide == dtype else backend.empty(arr.shape, wide)
    if out is not None and is_same(backend, cells, arr):
        arr = cells
    arr = source_for(backend, cells, arr, covers(positions, arr.shape, axis))
    lanes = lanes_of(positions, axis, arr.shape, indices.shape, values.shape)
    if not backend.put(cells, arr, indices, values, lanes, *reduction):
        raise_bad_index(backend, *given, settings.axis)
    if cells is not result:
        backend.copy(result, cells)
    return deliver(backend, result.transpose(inverse(order)) if order else result, target, out)


def source_for(backend: Backend, cells: Array, x: Array, covered: bool) -> Array:
    """Return ``x`` if the kernel can copy it to ``cells`` as it goes; else copy it there now."""
    if x is cells or (covered and x.dtype == cells.dtype and backend.is_contiguous(x)):
        return x
    backend.copy(cells, x)
    return cells


def _check_whole(backend: Backend, values: Array, dtype: np.dtype) -> None:
    least, most = (0, 1) if dtype == dtypes.BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if found := backend.first_outside(values, least, most):
        raise ValueError(
            f"values holds {found[1]}, which arr's dtype {dtype} cannot; pass whole numbers from "
            f"{least} to {most}, or convert arr"
        )
