"""One call of `put_along_axis`: its checks, its forward pass and its backward pass."""

from __future__ import annotations

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from opslab import _dtypes as dtypes
from opslab._checks import choice, flag, remembered
from opslab.backends import select
from opslab.backends.lanes import Lanes, lanes_of
from opslab.backends.protocol import Array, Backend, Shape
from opslab.ops._operands import contiguous, deliver, destination, gradient, inverse, is_same
from opslab.ops._positions import (
    check_indices,
    covers,
    index_dtype,
    indexed_axis,
    kernel_indices,
    put_positions,
    raise_bad_index,
    shared_order,
    unstretched,
)

_ORDERED = dtypes.INTEGERS | dtypes.FLOATS
_ARITHMETIC = _ORDERED | dtypes.COMPLEXES
_DTYPES = {
    "assign": dtypes.NUMBERS,
    "add": _ARITHMETIC,
    "mul": _ARITHMETIC,
    "multiply": _ARITHMETIC,
    "mean": _ARITHMETIC,
    "amin": _ORDERED,
    "amax": _ORDERED,
}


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
    axis, reduce = indexed_axis(axis, arr), choice(reduce, "reduce", _DTYPES)
    dtype = dtypes.checked(types[0], "arr", dtypes.NUMBERS)
    if dtype not in _DTYPES[reduce]:
        raise TypeError(f"reduce={reduce!r} is not defined for arr of dtype {dtype}; convert it")
    source = dtypes.checked(types[2], "values", dtypes.NUMBERS)
    if source in dtypes.COMPLEXES and dtype not in dtypes.COMPLEXES:
        raise TypeError(
            f"values is {source} and arr is {dtype}, which would drop the imaginary part; "
            "make arr complex, or pass values.real"
        )
    index_type, broadcast = index_dtype(types[1]), flag(broadcast, "broadcast")
    positions = put_positions(*shapes, axis, broadcast)
    cropped = not broadcast and values not in ((), positions)
    options = flag(include_self, "include_self"), flag(deterministic, "deterministic")

    ready = None
    plain = types == (dtype, index_type, dtype) and _working_type(dtype, reduce) == dtype
    if plain and len(values) == len(arr) and not cropped and covers(positions, arr, axis):
        ready = lanes_of(positions, axis, *shapes)
    reduction = "mul" if reduce == "multiply" else reduce, *options
    return _Settings(positions, axis, dtype, index_type, cropped, reduction, ready)


def _working_type(dtype: np.dtype, reduce: str) -> np.dtype:
    return dtype if reduce == "assign" else dtypes.widened(dtype)


class Put:
    """A checked call. Only the values of the indices are left for the kernels to check."""

    __slots__ = ("arr", "backend", "indices", "sent", "settings", "values")

    def __init__(self, arr: Any, indices: Any, values: Any, *settings: Any) -> None:
        """Take the arguments of `put_along_axis`, from ``arr`` to ``deterministic``."""
        self.backend = backend = select(arr)
        self.arr = arr = backend.asarray(arr, "arr")
        self.indices = indices = backend.asarray(indices, "indices")
        if type(values) is int and not -(2**63) <= values < 2**64:
            values = _huge_integer(values, arr.dtype)
        self.values = sent = backend.asarray(values, "values")
        shapes, types = (
            (arr.shape, indices.shape, sent.shape),
            (arr.dtype, indices.dtype, sent.dtype),
        )
        self.settings = checked = _settings(shapes, types, *settings)
        if not checked.ready:
            if checked.cropped:
                sent = sent[tuple(map(slice, checked.positions))]
            elif sent.ndim < arr.ndim:
                sent = _with_rank(backend, sent, arr.ndim)
            if sent.dtype != checked.dtype and checked.dtype not in dtypes.INEXACT:
                _check_whole(backend, unstretched(sent), checked.dtype)
        self.sent = sent  # the values that are used, with the rank of arr

    def forward(self, out: Any = None) -> Any:
        """Return the result."""
        backend, arr, indices, sent = self.backend, self.arr, self.indices, self.sent
        positions, axis, dtype, _, _, reduction, ready = self.settings
        plain = backend.is_contiguous
        if ready and out is None and plain(arr) and plain(indices) and plain(sent):
            result = backend.empty(arr.shape, dtype)
            if not backend.put(result, arr, indices, sent, ready, *reduction):
                raise_bad_index(backend, indices, axis, arr)
            return backend.export(result)

        order = None if out is not None else shared_order(backend, arr, indices)
        if order:
            arr, indices, sent = (x.transpose(order) for x in (arr, indices, sent))
        result, target = destination(backend, out, arr.shape, dtype, (arr,), (indices, sent))
        if 0 not in positions:  # a call that raises must leave out as it was
            check_indices(backend, self.indices, axis, self.arr, only_if_wrapping=out is None)
        if order:
            positions, axis = tuple(positions[at] for at in order), order.index(axis)

        wide = _working_type(dtype, reduction[0])
        indices = kernel_indices(backend, indices, axis, self.settings.index_type)
        sent = contiguous(backend, contiguous(backend, unstretched(sent), dtype), wide)
        cells = result if wide == dtype else backend.empty(arr.shape, wide)
        if out is not None and is_same(backend, cells, arr):
            arr = cells
        arr = _source_for(backend, cells, arr, covers(positions, arr.shape, axis))
        lanes = lanes_of(positions, axis, arr.shape, indices.shape, sent.shape)
        if not backend.put(cells, arr, indices, sent, lanes, *reduction):
            raise_bad_index(backend, self.indices, self.settings.axis, self.arr)
        if cells is not result:
            backend.copy(result, cells)
        return deliver(backend, result.transpose(inverse(order)) if order else result, target, out)

    def backward(self, grad_out: Any) -> tuple[Any, None, Any]:
        """Return the gradients of ``arr``, ``indices`` and ``values``."""
        backend, arr = self.backend, self.arr
        positions, axis, dtype, index_type, _, reduction, _ = self.settings
        grad = gradient(backend, grad_out, arr.shape)
        if dtype not in dtypes.INEXACT:
            return None, None, None
        wide = dtypes.widened(dtype)
        indices = kernel_indices(backend, self.indices, axis, index_type)
        grad_arr, grad_sent = backend.empty(arr.shape, wide), backend.empty(positions, wide)
        lanes = lanes_of(positions, axis, arr.shape, indices.shape, positions)
        if reduction[:2] == ("add", True):  # every member gets its cell's gradient
            backend.copy(grad_arr, grad)
            valid = backend.take(grad_sent, grad_arr, indices, lanes)
        else:
            grad = _source_for(backend, grad_arr, grad, covers(positions, arr.shape, axis))
            old = sent = None
            if reduction[0] in ("mul", "amin", "amax"):  # the others' gradients need no data
                old = contiguous(backend, arr, wide)
                sent = contiguous(backend, contiguous(backend, self.sent, dtype), wide, positions)
            operands = grad_arr, grad_sent, grad, old, indices, sent
            valid = backend.put_backward(*operands, lanes, *reduction)
        if not valid:
            raise_bad_index(backend, self.indices, axis, arr)
        return (
            backend.export(contiguous(backend, grad_arr, dtype)),
            None,
            self._to_values(grad_sent),
        )

    def _to_values(self, grad_sent: Array) -> Any:
        """Undo the stretching or cropping, and the conversion, of the values."""
        backend, shape, dtype = self.backend, self.values.shape, dtypes.native(self.values.dtype)
        if dtype not in dtypes.INEXACT:
            return None
        if self.sent.shape != grad_sent.shape:
            grad_sent = backend.sum_to(grad_sent, self.sent.shape)
        if grad_sent.size == math.prod(shape):
            return backend.export(contiguous(backend, grad_sent, dtype).reshape(shape))
        grad_values = backend.zeros(shape, dtype)
        backend.copy(grad_values[tuple(map(slice, grad_sent.shape))], grad_sent)
        return backend.export(grad_values)


def _source_for(backend: Backend, cells: Array, x: Array, covered: bool) -> Array:
    """Return ``x`` if the kernel can copy it to ``cells`` as it goes; else copy it there now."""
    if x is cells or (covered and x.dtype == cells.dtype and backend.is_contiguous(x)):
        return x
    backend.copy(cells, x)
    return cells


def _with_rank(backend: Backend, x: Array, ndim: int) -> Array:
    return contiguous(backend, x, x.dtype).reshape((1,) * (ndim - x.ndim) + x.shape)


def _huge_integer(value: int, dtype: np.dtype) -> float:
    if dtypes.native(dtype) not in dtypes.INEXACT or abs(value) > sys.float_info.max:
        raise ValueError(
            f"values is an integer of {value.bit_length()} bits, too large for {dtype}"
        )
    return float(value)


def _check_whole(backend: Backend, values: Array, dtype: np.dtype) -> None:
    least, most = (0, 1) if dtype == dtypes.BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if found := backend.first_outside(values, least, most):
        raise ValueError(
            f"values holds {found[1]}, which arr's dtype {dtype} cannot; pass whole numbers from "
            f"{least} to {most}, or convert arr"
        )
