"""The gather, and its transpose: a scatter that adds into zeros."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from opslab._checks import axis_number, flag, remembered
from opslab._dtypes import NUMBERS, checked, widened
from opslab.autodiff.primitive import Axis, Data, Host, Primitive, Spec
from opslab.backends.lanes import Lanes, lanes_of
from opslab.backends.operands import contiguous, inverse, unstretched
from opslab.backends.protocol import Array, Backend, Shape
from opslab.ops._positions import (
    check_indices,
    index_dtype,
    kernel_indices,
    raise_bad_index,
    shared_order,
    take_positions,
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
    axis = axis_number(axis, "axis", len(shape))
    types = checked(dtype, "arr", NUMBERS), index_dtype(index_type)
    positions = take_positions(shape, index_shape, axis, flag(broadcast, "broadcast"))
    ready = None
    if types == (dtype, index_type):
        ready = lanes_of(positions, axis, shape, index_shape, positions)
    return _Settings(positions, axis, *types, ready)


class Take(Primitive):
    name = "take_along_axis"

    def run(self, backend: Backend, arr: Data, indices: Data, axis: Axis, broadcast: bool) -> Any:
        given = arr, indices
        settings = _settings(arr.shape, indices.shape, arr.dtype, indices.dtype, axis, broadcast)
        positions, axis, dtype, index_type, lanes = settings
        order = None
        if not (lanes and backend.is_contiguous(arr) and backend.is_contiguous(indices)):
            if 0 not in positions:
                check_indices(backend, arr, indices, axis, only_if_wrapping=True)
            if order := shared_order(backend, arr, indices):
                arr, indices = arr.transpose(order), indices.transpose(order)
                positions, axis = tuple(positions[at] for at in order), order.index(axis)
            arr = contiguous(backend, unstretched(arr, keep=axis), dtype)
            indices = kernel_indices(backend, indices, axis, index_type)
            lanes = lanes_of(positions, axis, arr.shape, indices.shape, positions)
        result = backend.empty(positions, dtype)
        if not backend.take(result, arr, indices, lanes):
            raise_bad_index(backend, *given, settings.axis)
        return backend.export(result.transpose(inverse(order)) if order else result)

    def plan(self, arr: Spec, indices: Spec, axis: int, broadcast: bool) -> Spec:
        axis = axis_number(axis, "axis", len(arr.shape))
        return Spec(take_positions(arr.shape, indices.shape, axis, broadcast), arr.dtype)

    def residuals(
        self, host: Host, y: Any, arr: Any, indices: Any, axis: int, broadcast: bool
    ) -> Any:
        axis = int(axis) % len(arr.shape)
        return host.spec(arr), host.hold(indices, arr.shape[axis]), axis, bool(broadcast)

    def transposed(self, host: Host, grad: Any, arr: Spec, *rest: Any) -> Any:
        return host.bind(SCATTER_ADD, grad, *rest, arr.shape, host.deterministic())


class ScatterAdd(Primitive):
    """Add each value to the element, in zeros of this shape, that a take would have picked."""

    name = "scatter_add"

    def run(
        self,
        backend: Backend,
        values: Data,
        indices: Data,
        axis: Axis,
        broadcast: bool,
        shape: Shape,
        deterministic: bool,
    ) -> Any:
        given, positions, dtype = indices, values.shape, values.dtype
        indices = unstretched(given, keep=axis)
        wide, index_type, shared, lanes = _adding(
            shape, indices.shape, positions, dtype, given.dtype, axis
        )
        if shared:
            indices = _joined(backend, indices, index_type, positions, shared, axis)
            values = _joined(backend, values, wide, positions, shared, axis)
        indices = contiguous(backend, indices, index_type)
        values, total = contiguous(backend, values, wide), backend.empty(shape, wide)
        if not backend.put(total, None, indices, values, lanes, "add", True, deterministic):
            raise_bad_index(backend, total, given, axis)
        return backend.export(total if wide == dtype else contiguous(backend, total, dtype))

    def plan(self, values: Spec, indices: Spec, axis: int, broadcast: bool, *rest: Any) -> Spec:
        return Spec(rest[0], values.dtype)

    def transposed(self, host: Host, grad: Any, values: Spec, *rest: Any) -> Any:
        return host.bind(TAKE, grad, *rest[:3])


TAKE, SCATTER_ADD = Take(), ScatterAdd()


@functools.lru_cache(maxsize=256)
def _adding(
    shape: Shape, indices: Shape, positions: Shape, dtype: np.dtype, index_type: np.dtype, axis: int
) -> tuple[np.dtype, np.dtype, Shape, Lanes]:
    """Return the kernel's dtypes, the axes along which lanes share their cells, and the lanes."""
    shared = tuple([at for at, n in enumerate(shape) if at != axis and n == 1 < positions[at]])
    indices, positions = (
        _joined_shape(own, positions, shared, axis) for own in (indices, positions)
    )
    lanes = lanes_of(positions, axis, shape, indices, positions)
    return widened(dtype), index_dtype(index_type), shared, lanes


def _joined_shape(shape: Shape, positions: Shape, shared: Shape, axis: int) -> Shape:
    length = math.prod([positions[at] for at in (*shared, axis)])
    return tuple([length if at == axis else 1 if at in shared else n for at, n in enumerate(shape)])


def _joined(
    backend: Backend, x: Array, dtype: np.dtype, positions: Shape, shared: Shape, axis: int
) -> Array:
    """Join the lanes that share their cells end to end, so a stretched arr never has to exist."""
    kept = [at for at in range(x.ndim) if at not in shared]
    order = tuple(at for own in kept for at in ((*shared, axis) if own == axis else (own,)))
    whole = tuple(positions[at] if at == axis or at in shared else x.shape[at] for at in order)
    joined = _joined_shape(x.shape, positions, shared, axis)
    return contiguous(backend, x.transpose(order), dtype, whole).reshape(joined)
