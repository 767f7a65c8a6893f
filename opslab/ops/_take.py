"""One call of `take_along_axis`: its checks, its forward pass and its backward pass."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from opslab._checks import flag, remembered
from opslab._dtypes import INEXACT, NUMBERS, checked, widened
from opslab.backends import select
from opslab.backends.lanes import Lanes, lanes_of
from opslab.backends.protocol import Array, Backend, Shape
from opslab.ops._operands import contiguous, gradient, inverse
from opslab.ops._positions import (
    check_indices,
    index_dtype,
    indexed_axis,
    kernel_indices,
    raise_bad_index,
    shared_order,
    take_positions,
    unstretched,
)


class _Settings(NamedTuple):
    positions: Shape
    axis: int
    dtype: np.dtype
    index_type: np.dtype
    ready: Lanes | None  # set if contiguous arguments can go to the kernel as they are


@remembered
def _settings(
    shape: Shape,
    index_shape: Shape,
    dtype: np.dtype,
    index_type: np.dtype,
    axis: int,
    broadcast: bool,
) -> _Settings:
    axis = indexed_axis(axis, shape)
    types = checked(dtype, "arr", NUMBERS), index_dtype(index_type)
    positions = take_positions(shape, index_shape, axis, flag(broadcast, "broadcast"))
    ready = None
    if types == (dtype, index_type):
        ready = lanes_of(positions, axis, shape, index_shape, positions)
    return _Settings(positions, axis, *types, ready)


class Take:
    """A checked call. Only the values of the indices are left for the kernels to check."""

    __slots__ = ("arr", "backend", "indices", "settings")

    def __init__(self, arr: Any, indices: Any, axis: int, broadcast: bool) -> None:
        self.backend = backend = select(arr)
        self.arr = arr = backend.asarray(arr, "arr")
        self.indices = indices = backend.asarray(indices, "indices")
        self.settings = _settings(
            arr.shape, indices.shape, arr.dtype, indices.dtype, axis, broadcast
        )

    def forward(self) -> Any:
        """Return the result."""
        backend, arr, indices = self.backend, self.arr, self.indices
        positions, axis, dtype, index_type, lanes = self.settings
        order = None
        if not (lanes and backend.is_contiguous(arr) and backend.is_contiguous(indices)):
            if 0 not in positions:
                check_indices(backend, indices, axis, arr, only_if_wrapping=True)
            if order := shared_order(backend, arr, indices):
                arr, indices = arr.transpose(order), indices.transpose(order)
                positions, axis = tuple(positions[at] for at in order), order.index(axis)
            arr = contiguous(backend, unstretched(arr, keep=axis), dtype)
            indices = kernel_indices(backend, indices, axis, index_type)
            lanes = lanes_of(positions, axis, arr.shape, indices.shape, positions)
        result = backend.empty(positions, dtype)
        if not backend.take(result, arr, indices, lanes):
            raise_bad_index(backend, self.indices, self.settings.axis, self.arr)
        return backend.export(result.transpose(inverse(order)) if order else result)

    def backward(self, grad_out: Any) -> Any:
        """Return the gradient of ``arr``: a scatter that adds ``grad_out`` into zeros."""
        backend, shape = self.backend, self.arr.shape
        positions, axis, dtype, index_type, _ = self.settings
        grad = gradient(backend, grad_out, positions)
        if dtype not in INEXACT:
            return None
        wide, indices = widened(dtype), unstretched(self.indices, keep=axis)
        if shared := [at for at, n in enumerate(shape) if at != axis and n == 1 < positions[at]]:
            indices = _joined(backend, indices, index_type, positions, shared, axis)
            grad = _joined(backend, grad, wide, positions, shared, axis)
            shape = tuple(n for at, n in enumerate(shape) if at not in shared)
            axis -= sum(at < axis for at in shared)

        indices, grad = contiguous(backend, indices, index_type), contiguous(backend, grad, wide)
        total = backend.zeros(shape, wide)
        lanes = lanes_of(grad.shape, axis, shape, indices.shape, grad.shape)
        if not backend.put(total, total, indices, grad, lanes, "add", True, False):
            raise_bad_index(backend, self.indices, self.settings.axis, self.arr)
        return backend.export(contiguous(backend, total, dtype).reshape(self.arr.shape))


def _joined(
    backend: Backend, x: Array, dtype: np.dtype, positions: Shape, shared: list[int], axis: int
) -> Array:
    """Join the lanes that share their cells end to end, so a stretched arr never has to exist."""
    kept = [at for at in range(x.ndim) if at not in shared]
    order = tuple(at for own in kept for at in ((*shared, axis) if own == axis else (own,)))
    whole = tuple(positions[at] if at == axis or at in shared else x.shape[at] for at in order)
    length = math.prod(positions[at] for at in (*shared, axis))
    joined = tuple(length if at == axis else x.shape[at] for at in kept)
    return contiguous(backend, x.transpose(order), dtype, whole).reshape(joined)
