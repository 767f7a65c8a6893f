"""The put as a primitive. Its derivative adds up the tangents of a cell's members, with weights."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from opslab._checks import remembered
from opslab._dtypes import widened
from opslab.autodiff.linear import CONJUGATE, SHARE, TIMES, fit, fitting, unfit
from opslab.autodiff.primitive import Axis, Data, Host, Primitive, Spec, Step
from opslab.backends.lanes import Lanes, lanes_of
from opslab.backends.operands import contiguous, unstretched
from opslab.backends.protocol import Backend, Shape
from opslab.ops._positions import (
    covers,
    index_dtype,
    positions_of,
    raise_bad_index,
)
from opslab.ops._products import OthersTangent
from opslab.ops._put_forward import REDUCTIONS, put, source_for
from opslab.ops._take import SCATTER_ADD, TAKE

_READ_DATA = ("mul", "amin", "amax")  # the other reductions' weights follow from the indices


class _Call(NamedTuple):
    """What the derivative needs of a checked call, but its data."""

    cells: Spec
    given: Spec  # the values
    sent: Spec  # the same, stretched or cropped to the positions, and converted
    corner: bool  # are they cropped?
    axis: int
    reduce: str
    include_self: bool
    broadcast: bool
    deterministic: bool


def _call(cells: Spec, given: Spec, indices: Shape, axis: int, reduce: str, *flags: bool) -> _Call:
    axis, broadcast = int(axis) % len(cells.shape), flags[1]
    sent = Spec(positions_of(cells.shape, indices, axis, broadcast), cells.dtype)
    corner = not broadcast and any(n > 1 for n in given.shape)
    return _Call(cells, given, sent, corner, axis, REDUCTIONS[reduce], *map(bool, flags))


_remembered_call = remembered(_call)


class Put(Primitive):
    name = "put_along_axis"
    wrt = (0, 2)
    run = staticmethod(put)

    def plan(self, arr: Spec, *_: Any) -> Spec:
        return arr

    def batch(self, size: int, args: Sequence[Any]) -> list[Any]:
        batched = super().batch(size, args)
        if args[2].ndim == 1 and not args[6]:  # without broadcasting, only a true scalar stretches
            batched[2] = batched[2].expand(args[1].shape)
        return batched

    def residuals(self, host: Host, y: Any, arr: Any, indices: Any, values: Any, *rest: Any) -> Any:
        cells, given = host.spec(arr), host.spec(values)
        describe = _remembered_call if host.eager else _call
        call = describe(cells, given, tuple(indices.shape), *rest)
        indices = host.hold(indices, cells.shape[call.axis])
        if call.reduce in _READ_DATA:
            return call, host.hold(arr), host.hold(values), indices
        return call, None, None, indices

    def linearize(
        self, host: Host, n: int, call: _Call, arr: Any, values: Any, indices: Any
    ) -> list[Step]:
        cells, given, sent, corner, axis, reduce, include_self, broadcast, deterministic = call
        adding = SCATTER_ADD, sent, indices, axis, broadcast, cells.shape, deterministic
        if (reduce, include_self) == ("add", True):  # every weight is 1
            return [] if n == 0 else [*fitting(given, sent, corner), adding]

        # 16-bit data is weighed and summed in float32.
        wide_cells, wide_sent = (Spec(shape, widened(dtype)) for shape, dtype in (cells, sent))
        if arr is not None:
            arr = fit(host, arr, wide_cells)
            values = fit(host, fit(host, values, sent, corner), wide_sent)
        ones = host.ones(wide_cells, indices)
        if reduce == "mul":
            weigh: Step = TIMES, _product_weights(host, n, ones, arr, values, indices, *call[4:])
        else:
            data = host.constant(arr), host.constant(values)
            weigh = SHARE, host.bind(PUT_BACKWARD, ones, *data, indices, *call[4:])[n // 2]
        steps = [*fitting(cells, wide_cells), weigh]
        if n:
            steps = [*fitting(given, sent, corner), *fitting(sent, wide_sent), weigh, adding]
        return steps + fitting(wide_cells, cells)

    def pull(self, host: Host, grad: Any, wanted: Sequence[int], kept: Any, grads: Any) -> None:
        """If nothing will differentiate the gradients, one pass of a kernel finds both."""
        call, arr, values, indices = kept
        _, given, sent, corner, axis, reduce, include_self, broadcast, _ = call
        if reduce == "add" and include_self:
            grad_arr = grad
            grad_sent = host.bind(TAKE, grad, indices, axis, broadcast) if 2 in wanted else None
        elif host.watches(grad, arr, values):
            return super().pull(host, grad, wanted, kept, grads)
        else:
            if values is not None and given != sent:
                values = fit(host, values, sent, corner)
            grad_arr, grad_sent = host.bind(PUT_BACKWARD, grad, arr, values, indices, *call[4:])
        if 0 in wanted:
            grads[0] = grad_arr
        if 2 in wanted:
            grads[2] = unfit(host, grad_sent, given, corner)


def _product_weights(host: Host, n: int, ones: Any, arr: Any, values: Any, *rest: Any) -> Any:
    """Return each old value's or each sent value's weight: the product of the other members."""
    indices, axis, _, include_self, broadcast, _ = rest
    if n == 0:
        if include_self:
            return host.bind(PUT, ones, indices, values, *rest[1:])
        return host.bind(PUT, ones, indices, host.beside(0.0, ones, "0"), axis, "assign", *rest[3:])
    others = host.bind(OTHERS, values, ones, indices, axis, broadcast).conj()
    return others * host.bind(TAKE, arr, indices, axis, broadcast) if include_self else others


class PutBackward(Primitive):
    """The gradients of the old values, and of the values as sent, the second in a wide dtype."""

    name = "put_backward"
    wrt = ()
    pair = True

    def run(
        self,
        backend: Backend,
        grad: Data,
        arr: Data | None,
        sent: Data | None,
        indices: Data,
        axis: Axis,
        reduce: str,
        include_self: bool,
        broadcast: bool,
        deterministic: bool,
    ) -> tuple[Any, Any]:
        shape, dtype, given = grad.shape, grad.dtype, indices
        indices = unstretched(given, keep=axis)
        wide, index_type, positions, covered, lanes = _backward_settings(
            shape, given.shape, indices.shape, dtype, given.dtype, axis, broadcast
        )
        indices = contiguous(backend, indices, index_type)
        grad_arr, grad_sent = backend.empty(shape, wide), backend.empty(positions, wide)
        grad = source_for(backend, grad_arr, grad, covered)
        if arr is not None:
            arr, sent = contiguous(backend, arr, wide), contiguous(backend, sent, wide)
        operands = grad_arr, grad_sent, grad, arr, indices, sent
        if not backend.put_backward(*operands, lanes, reduce, include_self, deterministic):
            raise_bad_index(backend, grad, given, axis)
        grad_arr = grad_arr if wide == dtype else contiguous(backend, grad_arr, dtype)
        return backend.export(grad_arr), backend.export(grad_sent)

    def plan(self, grad: Spec, arr: Any, sent: Any, indices: Spec, *rest: Any) -> tuple[Spec, Spec]:
        positions = positions_of(grad.shape, indices.shape, rest[0], rest[3])
        return grad, Spec(positions, widened(grad.dtype))


@functools.lru_cache(maxsize=256)
def _backward_settings(
    shape: Shape,
    indices: Shape,
    compact: Shape,
    dtype: np.dtype,
    index_type: np.dtype,
    axis: int,
    broadcast: bool,
) -> tuple[np.dtype, np.dtype, Shape, bool, Lanes]:
    positions = positions_of(shape, indices, axis, broadcast)
    lanes = lanes_of(positions, axis, shape, compact, positions)
    return widened(dtype), index_dtype(index_type), positions, covers(positions, shape, axis), lanes


class Others(Primitive):
    """For each value, the conjugate product of the others in its cell. ``ones`` has the cells."""

    name = "product_of_others"

    def run(
        self, backend: Backend, sent: Data, ones: Data, indices: Data, axis: Axis, broadcast: bool
    ) -> Any:
        operands = ones, ones, sent, indices
        return PUT_BACKWARD.run(backend, *operands, axis, "mul", True, broadcast, True)[1]

    def plan(self, sent: Spec, *_: Any) -> Spec:
        return sent

    def residuals(self, host: Host, y: Any, sent: Any, ones: Any, indices: Any, *rest: Any) -> Any:
        return sent, indices, ones.shape[rest[0]], rest[0]

    def linearize(self, host: Host, n: int, *kept: Any) -> list[Step]:
        return [(OthersTangent, *kept), (CONJUGATE,)]


PUT, PUT_BACKWARD, OTHERS = Put(), PutBackward(), Others()
