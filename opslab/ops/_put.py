"""The put as a primitive. Its derivative adds up the tangents of a cell's members, with weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opslab._dtypes import widened
from opslab.autodiff.linear import SHARE, TIMES, fit, fitting, unfit
from opslab.autodiff.primitive import Axis, Data, Host, Primitive, Spec, Step, Stretched
from opslab.backends import select
from opslab.backends.lanes import lanes_of
from opslab.backends.operands import contiguous
from opslab.ops._positions import (
    covers,
    index_dtype,
    kernel_indices,
    positions_of,
    raise_bad_index,
)
from opslab.ops._products import OthersTangent
from opslab.ops._put_forward import REDUCTIONS, put, source_for
from opslab.ops._take import SCATTER_ADD, TAKE

_READ_DATA = ("mul", "amin", "amax")  # the other reductions' weights follow from the indices


class Put(Primitive):
    name = "put_along_axis"
    wrt = (0, 2)

    def run(
        self,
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
        return put(
            arr, indices, values, (axis, reduce, include_self, broadcast, deterministic), out
        )

    def plan(self, arr: Spec, *_: Any) -> Spec:
        return arr

    def batch(self, size: int, args: Sequence[Any]) -> list[Any]:
        batched = super().batch(size, args)
        if args[2].ndim == 1 and not args[6]:  # without broadcasting, only a true scalar stretches
            batched[2] = batched[2].expand(args[1].shape)
        return batched

    def residuals(self, host: Host, y: Any, arr: Any, indices: Any, values: Any, *rest: Any) -> Any:
        axis, reduce = int(rest[0]) % len(arr.shape), REDUCTIONS[rest[1]]
        data = (host.hold(arr), host.hold(values)) if reduce in _READ_DATA else (None, None)
        specs, indices = (host.spec(arr), host.spec(values)), host.hold(indices, arr.shape[axis])
        return specs, *data, indices, axis, reduce, *map(bool, rest[2:])

    def linearize(self, host: Host, n: int, specs: Any, *kept: Any) -> list[Step]:
        arr, values, indices, axis, reduce, include_self, broadcast, deterministic = kept
        cells, sent, corner = _geometry(specs, indices, axis, broadcast)
        adding = SCATTER_ADD, sent, indices, axis, broadcast, cells.shape, deterministic
        if (reduce, include_self) == ("add", True):  # every weight is 1
            return [] if n == 0 else [*fitting(specs[1], sent, corner), adding]

        # 16-bit data is weighed and summed in float32.
        wide_cells, wide_sent = (Spec(shape, widened(dtype)) for shape, dtype in (cells, sent))
        if arr is not None:
            arr = fit(host, arr, wide_cells)
            values = fit(host, fit(host, values, sent, corner), wide_sent)
        ones = host.ones(wide_cells, indices)
        if reduce == "mul":
            weigh = TIMES, _product_weights(host, n, ones, arr, values, *kept[2:])
        else:
            data = host.constant(arr), host.constant(values)
            weigh = SHARE, host.bind(PUT_BACKWARD, ones, *data, *kept[2:])[n // 2]
        steps = [*fitting(cells, wide_cells), weigh]
        if n:
            steps = [*fitting(specs[1], sent, corner), *fitting(sent, wide_sent), weigh, adding]
        return steps + fitting(wide_cells, cells)

    def pull(self, host: Host, grad: Any, wanted: Sequence[int], kept: Sequence[Any]) -> list[Any]:
        """If nothing will differentiate the gradients, one pass of a kernel finds both."""
        specs, arr, values, indices, axis, reduce, include_self, broadcast, _ = kept
        if (reduce, include_self) == ("add", True) or host.watches(grad, arr, values):
            return super().pull(host, grad, wanted, kept)
        _, sent, corner = _geometry(specs, indices, axis, broadcast)
        if values is not None and specs[1] != sent:
            values = fit(host, values, sent, corner)
        grad_arr, grad_sent = host.bind(PUT_BACKWARD, grad, arr, values, *kept[3:])
        return [unfit(host, grad_sent, specs[1], corner) if n else grad_arr for n in wanted]


def _geometry(specs: Any, indices: Any, axis: int, broadcast: bool) -> tuple[Spec, Spec, bool]:
    """Describe the cells and the values as sent, and tell whether those are only a corner."""
    cells, values = specs
    sent = Spec(positions_of(cells.shape, tuple(indices.shape), axis, broadcast), cells.dtype)
    return cells, sent, not broadcast and any(n > 1 for n in values.shape)


def _product_weights(host: Host, n: int, ones: Any, arr: Any, values: Any, *rest: Any) -> Any:
    """Return each old value's or each sent value's weight: the product of the other members."""
    indices, axis, _, include_self, broadcast, _ = rest
    if n == 0:
        if include_self:
            return host.bind(PUT, ones, indices, values, *rest[1:])
        return host.bind(PUT, ones, indices, host.beside(0.0, ones, "0"), axis, "assign", *rest[3:])
    others = host.bind(OTHERS, values, ones, indices, axis, broadcast)
    return others * host.bind(TAKE, arr, indices, axis, broadcast) if include_self else others


class PutBackward(Primitive):
    """The gradients of the old values, and of the values as sent, the second in a wide dtype."""

    name = "put_backward"
    wrt = ()
    pair = True

    def run(
        self,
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
        backend = select(grad)
        grad, given = backend.asarray(grad, "grad_out"), backend.asarray(indices, "indices")
        shape, dtype, wide = grad.shape, grad.dtype, widened(grad.dtype)
        positions = positions_of(shape, given.shape, axis, broadcast)
        indices = kernel_indices(backend, given, axis, index_dtype(given.dtype))
        grad_arr, grad_sent = backend.empty(shape, wide), backend.empty(positions, wide)
        grad = source_for(backend, grad_arr, grad, covers(positions, shape, axis))
        if arr is not None:
            arr = contiguous(backend, backend.asarray(arr, "arr"), wide)
            sent = contiguous(backend, backend.asarray(sent, "values"), wide)
        lanes = lanes_of(positions, axis, shape, indices.shape, positions)
        operands = grad_arr, grad_sent, grad, arr, indices, sent
        if not backend.put_backward(*operands, lanes, reduce, include_self, deterministic):
            raise_bad_index(backend, grad, given, axis)
        return backend.export(contiguous(backend, grad_arr, dtype)), backend.export(grad_sent)

    def plan(self, grad: Spec, arr: Any, sent: Any, indices: Spec, *rest: Any) -> tuple[Spec, Spec]:
        positions = positions_of(grad.shape, indices.shape, rest[0], rest[3])
        return grad, Spec(positions, widened(grad.dtype))


class Others(Primitive):
    """For each value, the product of the others that go to its cell. ``ones`` has the cells."""

    name = "product_of_others"

    def run(self, sent: Data, ones: Data, indices: Data, axis: Axis, broadcast: bool) -> Any:
        return PUT_BACKWARD.run(
            ones, ones, sent.conj(), indices, axis, "mul", True, broadcast, True
        )[1]

    def plan(self, sent: Spec, *_: Any) -> Spec:
        return sent

    def residuals(self, host: Host, y: Any, sent: Any, ones: Any, indices: Any, *rest: Any) -> Any:
        return sent, indices, ones.shape[rest[0]], rest[0]

    def linearize(self, host: Host, n: int, *kept: Any) -> list[Step]:
        return [(OthersTangent, *kept)]


PUT, PUT_BACKWARD, OTHERS = Put(), PutBackward(), Others()
