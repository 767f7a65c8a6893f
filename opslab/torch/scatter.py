"""Scatter with a reduction, and gather, on tensors."""

from typing import Any

import torch
from torch import Tensor

from opslab._checks import axis_number
from opslab.ops._positions import take_positions
from opslab.ops._put import Put
from opslab.ops._take import Take
from opslab.torch._autograd import Pass, define, is_traced
from opslab.torch._memory import array, as_operand, deliver, require_tensor, tensor


def put_along_axis(
    arr: Tensor,
    indices: Any,
    values: Any,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
    *,
    deterministic: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """`opslab.put_along_axis` on tensors: reduce ``values[p]`` into the cell ``indices[p]``.

    ``torch.use_deterministic_algorithms(True)`` implies ``deterministic=True``.

    Examples
    --------
    >>> values = torch.tensor([0.0, 4.0], requires_grad=True)
    >>> put_along_axis(torch.tensor([2.0]), torch.tensor([0, 0]), values, 0, "mul").backward()
    >>> values.grad
    tensor([8., 0.])
    """
    require_tensor(arr, "arr")
    deterministic = deterministic or torch.are_deterministic_algorithms_enabled()
    settings = axis, reduce, include_self, broadcast, deterministic
    if is_traced(arr):
        (y,) = _PUT.traced(arr, as_operand(indices, arr), as_operand(values, arr), *settings)
    else:
        (y,) = _PUT.eager(arr, indices, values, *settings)
    return deliver(y, out)


def take_along_axis(arr: Tensor, indices: Any, axis: int, broadcast: bool = True) -> Tensor:
    """`opslab.take_along_axis` on tensors: along the axis, ``y[p] = arr[indices[p]]``.

    Examples
    --------
    >>> take_along_axis(torch.tensor([10, 20, 30]), torch.tensor([-1, 0]), 0)
    tensor([30, 10])
    """
    require_tensor(arr, "arr")
    if is_traced(arr):
        return _TAKE.traced(arr, as_operand(indices, arr), axis, broadcast)[0]
    return _TAKE.eager(arr, indices, axis, broadcast)[0]


def _put(arr: Tensor, indices: Any, values: Any, *settings: Any) -> tuple[Tensor]:
    return (tensor(Put(array(arr), array(indices), array(values), *settings).forward(), arr),)


def _put_backward(grad: Tensor, arr: Tensor, indices: Any, values: Any, *settings: Any) -> Any:
    put = Put(array(arr), array(indices), array(values), *settings)
    grad_arr, _, grad_values = put.backward(array(grad))
    return tensor(grad_arr, arr), tensor(grad_values, arr)


def _put_backward_fake(grad: Tensor, arr: Tensor, indices: Tensor, values: Tensor, *_: Any) -> Any:
    inexact = values.is_floating_point() or values.is_complex()
    grad_values = arr.new_empty(values.shape, dtype=values.dtype) if inexact else None
    return arr.new_empty(arr.shape), grad_values


def _take(arr: Tensor, indices: Any, *settings: Any) -> tuple[Tensor]:
    return (tensor(Take(array(arr), array(indices), *settings).forward(), arr),)


def _take_fake(arr: Tensor, indices: Tensor, axis: int, broadcast: bool) -> tuple[Tensor]:
    axis = axis_number(axis, "axis", arr.ndim)
    return (arr.new_empty(take_positions(tuple(arr.shape), tuple(indices.shape), axis, broadcast)),)


def _take_backward(grad: Tensor, arr: Tensor, indices: Any, *settings: Any) -> tuple[Tensor]:
    return (tensor(Take(array(arr), array(indices), *settings).backward(array(grad)), arr),)


_PUTTING = (
    "Tensor arr, Tensor indices, Tensor values, int axis, str reduce, bool include_self, "
    "bool broadcast, bool deterministic"
)
_PUT = define(
    "put_along_axis",
    Pass(f"({_PUTTING}) -> Tensor", _put, lambda arr, *_: (arr.new_empty(arr.shape),)),
    Pass(f"(Tensor grad, {_PUTTING}) -> (Tensor, Tensor)", _put_backward, _put_backward_fake),
    keep=lambda inputs, outputs: inputs,
    wrt=(0, 2),
)

_TAKING = "Tensor arr, Tensor indices, int axis, bool broadcast"
_TAKE = define(
    "take_along_axis",
    Pass(f"({_TAKING}) -> Tensor", _take, _take_fake),
    Pass(
        f"(Tensor grad, {_TAKING}) -> Tensor",
        _take_backward,
        lambda grad, arr, *_: (arr.new_empty(arr.shape),),
    ),
    keep=lambda inputs, outputs: inputs,
)
