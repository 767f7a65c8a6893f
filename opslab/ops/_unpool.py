"""Unpooling as primitives: an assignment into zeros, with each plane as one lane."""

from __future__ import annotations

import math
from typing import Any

from opslab._dtypes import NUMBERS, checked, native
from opslab.autodiff.primitive import Axes, Data, Host, Lengths, Primitive, Spec
from opslab.backends.lanes import lanes_of
from opslab.backends.operands import contiguous, inverse
from opslab.backends.protocol import Array, Backend, Shape
from opslab.ops._positions import index_dtype
from opslab.ops._put import PUT_BACKWARD


class Unpool(Primitive):
    name = "max_unpool"

    def run(self, backend: Backend, y: Data, mask: Data, axes: Axes, input_size: Lengths) -> Any:
        pixels = math.prod(input_size)
        dtype, index_type = checked(y.dtype, "y", NUMBERS), index_dtype(mask.dtype, "mask")
        if found := backend.first_outside(mask, 0, pixels - 1):
            raise IndexError(
                f"mask holds {found[1]}, but a plane of input_size {tuple(input_size)} has the "
                f"offsets 0 to {pixels - 1}"
            )
        values = as_lanes(backend, y, axes)
        mask = contiguous(backend, as_lanes(backend, mask, axes), index_type)
        x = backend.empty((values.shape[0], pixels), dtype)
        lanes = lanes_of(mask.shape, 1, x.shape, mask.shape, mask.shape)
        backend.put(x, None, mask, values, lanes, "assign", True, False)
        return from_lanes(backend, x, axes, resized(y.shape, axes, input_size))

    def plan(self, y: Spec, mask: Spec, axes: Axes, input_size: Lengths) -> Spec:
        return Spec(resized(y.shape, axes, input_size), y.dtype)

    def residuals(self, host: Host, x: Any, y: Any, mask: Any, *settings: Any) -> tuple[Any, ...]:
        return None, host.hold(mask, math.prod(settings[1])), *settings

    def transposed(self, host: Host, grad: Any, y: None, *rest: Any) -> Any:
        return host.bind(UNPOOL_BACKWARD, grad, *rest)


class UnpoolBackward(Primitive):
    """Take each element for the last window that names it, and 0 for the other windows."""

    name = "max_unpool_backward"

    def run(self, backend: Backend, grad: Data, mask: Data, axes: Axes, input_size: Lengths) -> Any:
        operands = as_lanes(backend, grad, axes), None, None, as_lanes(backend, mask, axes)
        wide = PUT_BACKWARD.run(backend, *operands, 1, "assign", True, False, False)[1]
        result = contiguous(backend, backend.asarray(wide, "grad_out"), grad.dtype)
        return from_lanes(backend, result, axes, mask.shape)

    def plan(self, grad: Spec, mask: Spec, *_: Any) -> Spec:
        return Spec(mask.shape, grad.dtype)

    def transposed(self, host: Host, grad: Any, spec: Spec, *rest: Any) -> Any:
        return host.bind(UNPOOL, grad, *rest)


UNPOOL, UNPOOL_BACKWARD = Unpool(), UnpoolBackward()


def resized(shape: Shape, axes: Axes, lengths: Lengths) -> Shape:
    """Return ``shape`` with new lengths for ``axes``."""
    new = list(shape)
    for axis, length in zip(axes, lengths, strict=True):
        new[axis] = length
    return tuple(new)


def as_lanes(backend: Backend, x: Array, axes: Axes) -> Array:
    """Return a contiguous matrix with a row for each plane."""
    x = x.transpose(_pooled_last(x.ndim, axes))
    matrix = math.prod(x.shape[: -len(axes)]), math.prod(x.shape[-len(axes) :])
    return contiguous(backend, x, native(x.dtype)).reshape(matrix)


def from_lanes(backend: Backend, lanes: Array, axes: Axes, shape: Shape) -> Any:
    """Undo `as_lanes`, for a result of this shape."""
    order = _pooled_last(len(shape), axes)
    return backend.export(
        lanes.reshape(tuple([shape[at] for at in order])).transpose(inverse(order))
    )


def _pooled_last(ndim: int, axes: Axes) -> Shape:
    return (*[axis for axis in range(ndim) if axis not in axes], *axes)
