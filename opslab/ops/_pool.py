"""Pooling as primitives: the two poolings, and the linear maps that are their derivatives."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opslab._dtypes import INT32, INT64, REALS, checked, fractional, native
from opslab.autodiff.primitive import (
    Axes,
    Data,
    Drawn,
    Host,
    Lengths,
    Primitive,
    Spec,
    Step,
    with_rank,
)
from opslab.backends.operands import contiguous, inverse, unstretched
from opslab.backends.protocol import Array, Backend, Shape, Windows
from opslab.ops._take import TAKE
from opslab.ops._unpool import as_lanes, from_lanes, resized
from opslab.ops.regions import Regions


class _Pooling(Primitive):
    """Its last operand, ``edges``, is a `Regions`, or in a graph its table as an array of shape
    ``(*planes, 2, windows)``. Then come ``axes`` and ``output_size``."""

    def batch(self, size: int, args: Sequence[Any]) -> list[Any]:
        batched, at = super().batch(size, args), self.operands - 1
        if not isinstance(args[at], Regions):
            batched[at] = with_rank(args[at], args[0].ndim - len(args[at + 1]) + 2)
        return batched


class MaxPool(_Pooling):
    name = "max_pool"
    pair = True

    def run(
        self,
        backend: Backend,
        x: Data,
        edges: Drawn,
        axes: Axes,
        output_size: Lengths,
        with_mask: bool,
        short: bool = False,
    ) -> tuple[Any, Any]:
        dtype = checked(x.dtype, "x", REALS)
        layout = _Layout(backend, x, edges, axes, output_size, x.shape)
        y, mask = layout.empty(output_size, dtype), None
        if with_mask:
            short = short and math.prod(layout.windows.input_size) < 2**31
            mask = backend.empty(y.shape, INT32 if short else INT64)
        backend.max_pool(y, mask, layout.enter(x, dtype), layout.windows)
        return layout.leave(y), None if mask is None else layout.leave(mask)

    def plan(self, x: Spec, edges: Any, axes: Axes, *rest: Any) -> tuple[Spec, Spec | None]:
        shape = resized(x.shape, axes, rest[0])
        return Spec(shape, x.dtype), Spec(shape, INT64) if rest[1] else None

    def residuals(self, host: Host, result: Any, x: Any, *args: Any) -> tuple[Any, ...]:
        if not args[3]:  # as in a graph that was exported without gradients
            result = host.bind(self, host.constant(x), *args[:3], True, False)
        mask = result[1] if args[4] else host.hold(result[1], math.prod(x.shape))
        return host.spec(x), mask, *args[:3]

    def linearize(self, host: Host, n: int, *kept: Any) -> list[Step]:
        return [(PICK, *kept)]


class Pick(_Pooling):
    """Take the elements that a mask of max pooling names."""

    name = "pick_winners"

    def run(
        self, backend: Backend, v: Data, mask: Data, edges: Drawn, axes: Axes, output_size: Lengths
    ) -> Any:
        lanes = as_lanes(backend, v, axes), as_lanes(backend, mask, axes)
        picked = TAKE.run(backend, *lanes, 1, False)
        return from_lanes(backend, backend.asarray(picked, "v"), axes, mask.shape)

    def plan(self, v: Spec, mask: Spec, *_: Any) -> Spec:
        return Spec(mask.shape, v.dtype)

    def transposed(self, host: Host, grad: Any, v: Spec, *rest: Any) -> Any:
        return host.bind(MAX_SPREAD, grad, *rest, v.shape)


class MaxSpread(_Pooling):
    """Add each window's value to its winner, in zeros of this shape."""

    name = "max_pool_backward"

    def run(
        self,
        backend: Backend,
        grad: Data,
        mask: Data,
        edges: Drawn,
        axes: Axes,
        output_size: Lengths,
        shape: Shape,
    ) -> Any:
        layout, dtype = _Layout(backend, mask, edges, axes, output_size, shape), grad.dtype
        result = layout.empty(layout.windows.input_size, dtype)
        offsets = layout.enter(mask, mask.dtype)
        backend.max_pool_backward(result, layout.enter(grad, dtype), offsets, layout.windows)
        return layout.leave(result)

    def plan(self, grad: Spec, *rest: Any) -> Spec:
        return Spec(rest[-1], grad.dtype)

    def transposed(self, host: Host, grad: Any, spec: Spec, *rest: Any) -> Any:
        return host.bind(PICK, grad, *rest[:-1])


class AvgPool(_Pooling):
    name = "avg_pool"

    def run(self, backend: Backend, x: Data, edges: Drawn, axes: Axes, output_size: Lengths) -> Any:
        layout = _Layout(backend, x, edges, axes, output_size, x.shape)
        y = layout.empty(output_size, fractional(x.dtype, "x", REALS))
        backend.avg_pool(y, layout.enter(x, native(x.dtype)), layout.windows)
        return layout.leave(y)

    def plan(self, x: Spec, edges: Any, axes: Axes, output_size: Lengths) -> Spec:
        return Spec(resized(x.shape, axes, output_size), fractional(x.dtype, "x", REALS))

    def transposed(self, host: Host, grad: Any, x: Spec, *rest: Any) -> Any:
        return host.bind(AVG_SPREAD, grad, *rest, x.shape)


class AvgSpread(_Pooling):
    """Share each window's value among its elements, in zeros of this shape."""

    name = "avg_pool_backward"

    def run(
        self,
        backend: Backend,
        grad: Data,
        edges: Drawn,
        axes: Axes,
        output_size: Lengths,
        shape: Shape,
    ) -> Any:
        layout, dtype = _Layout(backend, grad, edges, axes, output_size, shape), grad.dtype
        result = layout.empty(layout.windows.input_size, dtype)
        backend.avg_pool_backward(result, layout.enter(grad, dtype), layout.windows)
        return layout.leave(result)

    plan = MaxSpread.plan

    def transposed(self, host: Host, grad: Any, spec: Spec, *rest: Any) -> Any:
        return host.bind(AVG_POOL, grad, *rest[:-1])


MAX_POOL, PICK, MAX_SPREAD = MaxPool(), Pick(), MaxSpread()
AVG_POOL, AVG_SPREAD = AvgPool(), AvgSpread()


class _Layout:
    """How arrays are turned into the kernels' ``(*before, *pooled axes, *after)`` and back."""

    __slots__ = ("after", "backend", "before", "order", "windows")

    def __init__(
        self, backend: Backend, x: Array, edges: Any, axes: Axes, counts: Lengths, shape: Shape
    ) -> None:
        """Follow the layout of ``x``. ``shape`` is that of pooling's input."""
        regions = edges if isinstance(edges, Regions) else _regions(edges, axes, counts, shape)
        self.backend = backend
        self.order, self.before, self.after, planes, channels = _arranged(
            x.shape, backend.memory_order(x), axes, regions._planes
        )
        table = regions.table_for(self.before)
        self.windows = Windows(table, planes, regions._input_size, counts, channels)

    def enter(self, x: Array, dtype: np.dtype) -> Array:
        return contiguous(self.backend, x.transpose(self.order) if self.order else x, dtype)

    def empty(self, lengths: Lengths, dtype: np.dtype) -> Array:
        return self.backend.empty(self.before + lengths + self.after, dtype)

    def leave(self, x: Array) -> Any:
        return self.backend.export(x.transpose(inverse(self.order)) if self.order else x)


def _regions(edges: np.ndarray, axes: Axes, counts: Lengths, shape: Shape) -> Regions:
    """Check a table that has travelled through a graph."""
    edges = unstretched(edges)
    if math.prod(edges.shape[:-2]) == 1:
        edges = edges.reshape(edges.shape[-2:])
    sides = np.moveaxis(edges, -2, 0)
    starts, stops = (np.split(side, np.cumsum(counts)[:-1], -1) for side in sides)
    return Regions([shape[axis] for axis in axes], starts, stops)


@functools.lru_cache(maxsize=256)
def _arranged(
    shape: Shape, in_memory: Shape | None, axes: Shape, planes: Shape
) -> tuple[Shape | None, Shape, Shape, int, int]:
    """Bring the pooled axes together, and leave behind them the axes that are innermost in memory.

    Return the transposition, and the lengths before and after the pooled axes with their products.
    """
    plain = tuple(range(len(shape)))
    order = in_memory or plain
    if planes:  # each has a row of the table, in C order
        order = (*(axis for axis in plain if axis not in axes), *axes)
    last = max(map(order.index, axes))
    before = tuple(axis for axis in order[:last] if axis not in axes)
    order, first = (*before, *axes, *order[last + 1 :]), len(before)
    shape = tuple([shape[axis] for axis in order])
    before, after = shape[:first], shape[first + len(axes) :]
    return None if order == plain else order, before, after, math.prod(before), math.prod(after)
