"""Scatter with a reduction, and gather."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, NoReturn

import numpy as np

from opslab import _dtypes as dtypes
from opslab._checks import axis_number, choice, flag
from opslab.autodiff.rules import Pullback, differentiable_in
from opslab.backends import select
from opslab.backends.lanes import lanes_of
from opslab.backends.protocol import Array, Backend, Shape
from opslab.ops._operands import contiguous, deliver, destination, gradient, inverse, is_same
from opslab.ops._positions import (
    check_indices,
    covers,
    index_dtype,
    kernel_indices,
    put_positions,
    take_positions,
    unstretched,
)

_ARITHMETIC = dtypes.NUMBERS - {dtypes.BOOL}
_ORDERED = dtypes.REALS - {dtypes.BOOL}
_DTYPES = {
    "assign": dtypes.NUMBERS,
    "add": _ARITHMETIC,
    "mul": _ARITHMETIC,
    "multiply": _ARITHMETIC,
    "mean": _ARITHMETIC,
    "amin": _ORDERED,
    "amax": _ORDERED,
}


@differentiable_in("arr", "values")
def put_along_axis(
    arr: Any,
    indices: Any,
    values: Any,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
    *,
    deterministic: bool = False,
    out: Any = None,
) -> tuple[Any, Pullback]:
    r"""Send values to the cells that ``indices`` names along an axis, and reduce them there.

    In two dimensions, along axis 1:

    .. math:: y_{ij} = \operatorname{reduce}(a_{ij}, \; v_{ip} \text{ for each } p \text{ with }
              \mathrm{indices}_{ip} = j)

    A cell's *members* are its old value (with ``include_self``) and then what it got, in C order.
    A cell that gets nothing keeps its value and passes its gradient :math:`g` on.

    ========== ====================================== ============================================
    reduce     Result                                 Gradient of a member
    ========== ====================================== ============================================
    assign     the last member                        g for the last, 0 for the rest
    add        the sum                                g
    mul        the product                            g times the conjugate product of the others
    mean       sum / count; for integers, its floor   g / count
    amin, amax the extreme; NaN wins                  g, shared equally by those that attain it
    ========== ====================================== ============================================

    Parameters
    ----------
    arr : array_like
        Integers (whose sums and products wrap) or floats; complex, except for amin and amax;
        bool, for assign.
    indices : integer array_like
        It has ``arr``'s rank, and any length along ``axis``. Indices lie in ``[-n, n)``.
    values : array_like
        Converted to ``arr``'s dtype. It is an error if that would drop an imaginary part, or
        change a value on the way to an integer.
    axis : int
    reduce : {"assign", "add", "mul", "multiply", "mean", "amin", "amax"}
    include_self : bool
        Count the old value of a cell that gets something as a member.
    broadcast : bool
        Off the axis, stretch ``indices`` to ``arr``'s shape, and ``values`` to those indices. If
        False (PyTorch's rule), use the leading corners of ``arr`` and ``values`` instead.
    deterministic : bool
        On a GPU, give the same bits on every run. The CPU always does.
    out : array, optional
        Where to put the result. It may be or overlap an input; ``out=arr`` works in place.

    Returns
    -------
    array
        It has ``arr``'s shape and dtype.

    Raises
    ------
    IndexError
        With the position and value of the first bad index. Nothing has been changed.

    Examples
    --------
    >>> import opslab
    >>> opslab.put_along_axis([10, 20, 30], [0, 0, -1], [1, 2, 3], 0, "add")
    array([13, 20, 33])
    >>> y, pullback = opslab.vjp(opslab.put_along_axis, [2.0], [0, 0], [0.0, 4.0], 0, "mul")
    >>> pullback([1.0])[2]
    array([8., 0.])
    """
    put = plan_put(arr, indices, values, axis, reduce, include_self, broadcast, deterministic)

    def pullback(grad_out: Any) -> tuple[Any, None, Any]:
        grad_arr, grad_values = put.backward(grad_out)
        return grad_arr, None, grad_values

    return put.forward(out), pullback


@differentiable_in("arr")
def take_along_axis(
    arr: Any, indices: Any, axis: int, broadcast: bool = True
) -> tuple[Any, Pullback]:
    r"""Pick the elements that ``indices`` names along an axis.

    In two dimensions, along axis 1:

    .. math:: y_{ip} = a_{i, \, \mathrm{indices}_{ip}}

    An element's gradient is the sum over the positions that picked it.

    Parameters
    ----------
    arr : array_like
        Numbers or bool.
    indices : integer array_like
        It has ``arr``'s rank, and any length along ``axis``. Indices lie in ``[-n, n)``.
    axis : int
    broadcast : bool
        Off the axis, stretch ``arr`` and ``indices`` against each other, as NumPy does. If False
        (PyTorch's rule), ``indices`` is no larger than ``arr``, whose leading corner is used.

    Returns
    -------
    array
        It has the shape of the stretched indices, and ``arr``'s dtype.

    Raises
    ------
    IndexError
        With the position and value of the first bad index.

    Examples
    --------
    >>> import opslab
    >>> opslab.take_along_axis([[10, 20, 30], [40, 50, 60]], [[-1, 0]], 1)
    array([[30, 10],
           [60, 40]])
    """
    take = plan_take(arr, indices, axis, broadcast)
    return take.forward(), lambda grad_out: (take.backward(grad_out),)


def plan_put(
    arr: Any,
    indices: Any,
    values: Any,
    axis: int,
    reduce: str,
    include_self: bool,
    broadcast: bool,
    deterministic: bool,
) -> Put:
    """Check the arguments of `put_along_axis`, all but the indices' values."""
    backend, arr, indices, axis = _common_arguments(arr, indices, axis)
    if type(values) is int and not -(2**63) <= values < 2**63 and arr.dtype in dtypes.INEXACT:
        values = float(values)  # too large for any integer dtype
    values = backend.asarray(values, "values")
    reduce = choice(reduce, "reduce", _DTYPES)
    dtype = dtypes.checked(arr.dtype, "arr", dtypes.NUMBERS)
    if dtype not in _DTYPES[reduce]:
        raise TypeError(f"reduce={reduce!r} is not defined for arr of dtype {dtype}; convert it")
    broadcast = flag(broadcast, "broadcast")
    positions = put_positions(arr.shape, indices.shape, values.shape, axis, broadcast)

    used = values
    if values.shape != positions:
        if values.ndim and not broadcast:
            used = values[tuple(map(slice, positions))]
        elif values.ndim < arr.ndim:
            padded = (1,) * (arr.ndim - values.ndim) + values.shape
            used = contiguous(backend, values, values.dtype).reshape(padded)
    if values.dtype != dtype:
        _check_conversion(backend, unstretched(used), dtype)
    options = flag(include_self, "include_self"), flag(deterministic, "deterministic")
    reduce = "mul" if reduce == "multiply" else reduce
    return Put(backend, arr, indices, values, used, positions, axis, dtype, reduce, *options)


def plan_take(arr: Any, indices: Any, axis: int, broadcast: bool) -> Take:
    """Check the arguments of `take_along_axis`, all but the indices' values."""
    backend, arr, indices, axis = _common_arguments(arr, indices, axis)
    dtype = dtypes.checked(arr.dtype, "arr", dtypes.NUMBERS)
    positions = take_positions(arr.shape, indices.shape, axis, flag(broadcast, "broadcast"))
    return Take(backend, arr, indices, positions, axis, dtype)


def _common_arguments(arr: Any, indices: Any, axis: int) -> tuple[Backend, Array, Array, int]:
    backend = select(arr)
    arr, indices = backend.asarray(arr, "arr"), backend.asarray(indices, "indices")
    if not arr.ndim:
        raise ValueError("arr is 0-d; it needs at least one axis")
    return backend, arr, indices, axis_number(axis, "axis", arr.ndim)


def _check_conversion(backend: Backend, values: Array, dtype: np.dtype) -> None:
    source = dtypes.checked(values.dtype, "values", dtypes.NUMBERS)
    if source in dtypes.COMPLEXES and dtype not in dtypes.COMPLEXES:
        raise TypeError(
            f"values is {source} and arr is {dtype}, which would drop the imaginary part; "
            "make arr complex, or pass values.real"
        )
    if dtype in dtypes.INEXACT:
        return
    least, most = (0, 1) if dtype == dtypes.BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if found := backend.first_outside(values, least, most):
        raise ValueError(
            f"values holds {found[1]}, which arr's dtype {dtype} cannot; pass whole numbers from "
            f"{least} to {most}, or convert arr"
        )


class Put(NamedTuple):
    """A checked call of `put_along_axis`."""

    backend: Backend
    arr: Array
    indices: Array
    values: Array
    used: Array  # the part of the values that is sent, with the rank of arr
    positions: Shape
    axis: int
    dtype: np.dtype
    reduce: str
    include_self: bool
    deterministic: bool

    def forward(self, out: Any = None) -> Any:
        """Return the result."""
        backend, arr, indices, _, used, positions, axis, dtype, reduce, *options = self
        index_type = index_dtype(backend, indices, axis, arr.shape[axis])
        if out is None and (order := _shared_order(backend, arr, indices)):
            arr, indices, used = (x.transpose(order) for x in (arr, indices, used))
            positions, axis = tuple(positions[at] for at in order), order.index(axis)
        else:
            order = None
        result, target = destination(backend, out, arr.shape, dtype, (arr,), (indices, used))
        if out is not None and 0 not in positions:  # a call that raises must leave out as it was
            check_indices(backend, indices, axis, arr.shape[axis])

        wide = dtype if reduce == "assign" else dtypes.widened(dtype)
        indices = kernel_indices(backend, indices, axis, index_type)
        used = contiguous(backend, contiguous(backend, unstretched(used), dtype), wide)
        cells = result if wide == dtype else backend.empty(arr.shape, wide)
        if out is not None and is_same(backend, cells, arr):
            arr = cells
        elif not (arr.dtype == wide and backend.is_contiguous(arr)) or not covers(
            positions, arr.shape, axis
        ):
            backend.copy(cells, arr)
            arr = cells
        lanes = lanes_of(positions, axis, arr.shape, indices.shape, used.shape)
        if not backend.put(cells, arr, indices, used, lanes, reduce, *options):
            _raise_bad_index(self)
        if cells is not result:
            backend.copy(result, cells)
        return deliver(backend, result.transpose(inverse(order)) if order else result, target, out)

    def backward(self, grad_out: Any) -> tuple[Any, Any]:
        """Return the gradients of ``arr`` and ``values``."""
        backend, arr, indices, _, used, positions, axis, dtype, reduce, *options = self
        grad = gradient(backend, grad_out, arr.shape)
        if dtype not in dtypes.INEXACT:
            return None, None
        wide = dtypes.widened(dtype)
        index_type = index_dtype(backend, indices, axis, arr.shape[axis])
        indices = kernel_indices(backend, indices, axis, index_type)
        grad_arr, grad_sent = backend.empty(arr.shape, wide), backend.empty(positions, wide)
        if not (grad.dtype == wide and backend.is_contiguous(grad)) or not covers(
            positions, arr.shape, axis
        ):
            backend.copy(grad_arr, grad)
            grad = grad_arr
        old = sent = None
        if reduce in ("mul", "amin", "amax"):  # the other gradients do not depend on the data
            old = contiguous(backend, arr, wide)
            sent = contiguous(backend, contiguous(backend, used, dtype), wide, positions)
        lanes = lanes_of(positions, axis, arr.shape, indices.shape, positions)
        operands = grad_arr, grad_sent, grad, old, indices, sent
        if not backend.put_backward(*operands, lanes, reduce, *options):
            _raise_bad_index(self)
        return backend.export(contiguous(backend, grad_arr, dtype)), self._to_values(grad_sent)

    def _to_values(self, grad_sent: Array) -> Any:
        """Undo the stretching or cropping, and the conversion, of the values."""
        backend, shape, dtype = self.backend, self.values.shape, dtypes.native(self.values.dtype)
        if dtype not in dtypes.INEXACT:
            return None
        if self.used.shape != self.positions:
            grad_sent = backend.sum_to(grad_sent, self.used.shape)
        if grad_sent.size == math.prod(shape):
            return backend.export(contiguous(backend, grad_sent, dtype).reshape(shape))
        grad_values = backend.zeros(shape, dtype)
        backend.copy(grad_values[tuple(map(slice, self.positions))], grad_sent)
        return backend.export(grad_values)


class Take(NamedTuple):
    """A checked call of `take_along_axis`."""

    backend: Backend
    arr: Array
    indices: Array
    positions: Shape
    axis: int
    dtype: np.dtype

    def forward(self) -> Any:
        """Return the result."""
        backend, arr, indices, positions, axis, dtype = self
        index_type = index_dtype(backend, indices, axis, arr.shape[axis])
        if order := _shared_order(backend, arr, indices):
            arr, indices = arr.transpose(order), indices.transpose(order)
            positions, axis = tuple(positions[at] for at in order), order.index(axis)
        arr = contiguous(backend, unstretched(arr, keep=axis), dtype)
        indices = kernel_indices(backend, indices, axis, index_type)
        result = backend.empty(positions, dtype)
        lanes = lanes_of(positions, axis, arr.shape, indices.shape, positions)
        if not backend.take(result, arr, indices, lanes):
            _raise_bad_index(self)
        return backend.export(result.transpose(inverse(order)) if order else result)

    def backward(self, grad_out: Any) -> Any:
        """Return the gradient of ``arr``: a scatter that adds ``grad_out`` into zeros."""
        backend, arr, indices, positions, axis, dtype = self
        grad, shape = gradient(backend, grad_out, positions), arr.shape
        if dtype not in dtypes.INEXACT:
            return None
        wide = dtypes.widened(dtype)
        index_type = index_dtype(backend, indices, axis, shape[axis])
        indices = unstretched(indices, keep=axis)

        # The lanes over which arr was stretched share their cells. Join them end to end along the
        # axis, so that the stretched array never has to exist.
        if shared := [at for at, n in enumerate(shape) if at != axis and n == 1 < positions[at]]:
            kept = [at for at in range(len(shape)) if at not in shared]
            order = [at for own in kept for at in ((*shared, own) if own == axis else (own,))]
            joined = {*shared, axis}
            length = math.prod(positions[at] for at in joined)

            def join(x: Array, dtype: np.dtype) -> Array:
                whole = tuple(positions[at] if at in joined else x.shape[at] for at in order)
                x = contiguous(backend, x.transpose(tuple(order)), dtype, whole)
                lengths = dict(zip(order, whole, strict=True)) | {axis: length}
                return x.reshape(tuple(lengths[at] for at in kept))

            indices, grad = join(indices, index_type), join(grad, wide)
            shape, axis = tuple(shape[at] for at in kept), kept.index(axis)

        indices, grad = contiguous(backend, indices, index_type), contiguous(backend, grad, wide)
        total = backend.zeros(shape, wide)
        lanes = lanes_of(grad.shape, axis, shape, indices.shape, grad.shape)
        if not backend.put(total, total, indices, grad, lanes, "add", True, False):
            _raise_bad_index(self)
        return backend.export(contiguous(backend, total, dtype).reshape(arr.shape))


def _shared_order(backend: Backend, arr: Array, indices: Array) -> Shape | None:
    """Lanes can be visited in any order, so follow the memory of the larger array."""
    return backend.memory_order(arr if arr.size > indices.size else indices)


def _raise_bad_index(call: Put | Take) -> NoReturn:
    check_indices(call.backend, call.indices, call.axis, call.arr.shape[call.axis])
    raise IndexError("indices changed during the call, and held an index that was out of range")
