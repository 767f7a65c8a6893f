"""The gather, and its transpose: a scatter that adds into zeros."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from opslab._checks import axis_number, flag, remembered
from opslab._dtypes import NUMBERS, checked, native, widened
from opslab.autodiff.primitive import Axis, Data, Host, Primitive, Spec
from opslab.backends import select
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

    def run(self, arr: Data, indices: Data, axis: Axis, broadcast: bool) -> Any:
        backend = select(arr)
        given = arr, indices = backend.asarray(arr, "arr"), backend.asarray(indices, "indices")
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
        axis = int(axis)
        return host.spec(arr), host.hold(indices, arr.shape[axis]), axis, bool(broadcast)

    def transposed(self, host: Host, grad: Any, arr: Spec, *rest: Any) -> Any:
        return host.bind(SCATTER_ADD, grad, *rest, arr.shape, host.deterministic())


class ScatterAdd(Primitive):
    """Add each value to the element, in zeros of this shape, that a take would have picked."""

    name = "scatter_add"

    def run(
        self,
        values: Data,
        indices: Data,
        axis: Axis,
        broadcast: bool,
        shape: Shape,
        deterministic: bool,
    ) -> Any:
        backend, shape = select(values), tuple(shape)
        values, given = backend.asarray(values, "values"), backend.asarray(indices, "indices")
        dtype, index_type, positions = native(values.dtype), index_dtype(given.dtype), values.shape
        wide, cells, axis = widened(dtype), shape, axis % len(shape)
        along, indices = axis, unstretched(given, keep=axis)
        if shared := [at for at, n in enumerate(shape) if at != axis and n == 1 < positions[at]]:
            indices = _joined(backend, indices, index_type, positions, shared, axis)
            values = _joined(backend, values, wide, positions, shared, axis)
            cells = tuple(n for at, n in enumerate(shape) if at not in shared)
            along -= sum(at < axis for at in shared)

        indices, values = (
            contiguous(backend, indices, index_type),
            contiguous(backend, values, wide),
        )
        total = backend.zeros(cells, wide)
        lanes = lanes_of(values.shape, along, cells, indices.shape, values.shape)
        if not backend.put(total, total, indices, values, lanes, "add", True, deterministic):
            raise_bad_index(backend, total.reshape(shape), given, axis)
        return backend.export(contiguous(backend, total, dtype).reshape(shape))

    def plan(self, values: Spec, indices: Spec, axis: int, broadcast: bool, *rest: Any) -> Spec:
        return Spec(rest[0], values.dtype)

    def transposed(self, host: Host, grad: Any, values: Spec, *rest: Any) -> Any:
        return host.bind(TAKE, grad, *rest[:3])


TAKE, SCATTER_ADD = Take(), ScatterAdd()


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
