"""Scatter and gather along an axis.

A scatter sends each value to a cell. The *members* of a cell are its old value, if
`include_self`, and then the values that it got, in C order. The cell becomes their reduction.
"""

import functools
import operator
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._common import Array, deliver, is_whole, native, working_dtype

Position = tuple[int, ...]


def reduce_members(members: Array, reduce: str) -> Any:
    """What a cell with these members becomes.

    >>> float(reduce_members(np.array([2.0, 3.0, 7.0]), "mean"))
    4.0
    """
    match reduce:
        case "assign":
            return members[-1]
        case "add" | "sum":
            return _total(members).astype(members.dtype)
        case "mul" | "multiply" | "prod":
            return functools.reduce(operator.mul, members)
        case "mean" if is_whole(members):
            return sum(members.tolist()) // len(members)  # Python's integers cannot overflow
        case "mean":
            return (_total(members) / len(members)).astype(members.dtype)
        case "amin":
            return members.min()  # NaN wins
        case "amax":
            return members.max()
    raise ValueError(f"unknown reduction {reduce!r}")


def member_gradients(members: Array, reduce: str, g: Any = 1.0) -> Array:
    """Each member's part of the gradient `g` of its cell.

    >>> member_gradients(np.array([2.0, 0.0, 4.0]), "mul")
    array([0., 8., 0.])
    """
    n = len(members)
    match reduce:
        case "assign":
            return np.where(np.arange(n) == n - 1, g, 0)
        case "add" | "sum":
            return np.full(n, g)
        case "mul" | "multiply" | "prod":  # product / member would fail at a zero
            return g * np.conj([np.delete(members, i).prod() for i in range(n)])
        case "mean":
            return np.full(n, g / n)
    wins = (members == reduce_members(members, reduce)) | np.isnan(members)
    return np.where(wins, g / wins.sum(), 0)


def senders(indices: Array, axis: int, length: int) -> dict[Position, list[Position]]:
    """For each cell that gets something, the positions that send to it, in C order.

    >>> senders(np.array([2, 0, -1]), axis=0, length=3)
    {(2,): [(0,), (2,)], (0,): [(1,)]}
    """
    cells = defaultdict(list)
    for position, index in np.ndenumerate(indices):
        cell = list(position)
        cell[axis] = range(length)[index]  # counts -1 from the end, and checks the bounds
        cells[tuple(cell)].append(position)
    return dict(cells)


def put_along_axis(
    arr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    axis: int | None,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
    *,
    deterministic: bool = False,
    out: Array | None = None,
) -> Array:
    """Replace each cell that gets values by the reduction of its members.

    >>> put_along_axis([10, 20, 30], [0, 0, 2], [1, 2, 3], 0, "add")
    array([13, 20, 33])
    """
    shape = np.shape(arr)
    arr, indices, axis = _with_axis(arr, indices, axis)
    indices, values = _line_up(arr, indices, np.asarray(values).astype(arr.dtype), axis, broadcast)
    result = arr.copy()
    for cell, positions in senders(indices, axis, arr.shape[axis]).items():
        members = [arr[cell]] * include_self + [values[p] for p in positions]
        result[cell] = reduce_members(np.array(members, working_dtype(arr.dtype)), reduce)
    return deliver(result.reshape(shape), out)


def put_along_axis_backward(
    grad: Array,
    arr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    axis: int | None,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> tuple[Array | None, Array | None]:
    """The gradients of `arr` and `values`.

    >>> put_along_axis_backward(np.ones(2), [2.0, 7.0], [0, 0], [0.0, 4.0], 0, "mul")
    (array([0., 1.]), array([8., 0.]))
    """
    given, values = native(arr), native(values)
    if is_whole(given):
        return None, None
    arr, indices, axis = _with_axis(given, indices, axis)
    # Line up the values' flat positions, so that a value used twice collects two gradients.
    indices, source = _line_up(arr, indices, _positions(values), axis, broadcast)
    flat, wide = values.astype(arr.dtype).ravel(), _wide(arr)
    d_arr, d_values = grad.astype(wide).reshape(arr.shape), np.zeros(values.size, wide)
    for cell, positions in senders(indices, axis, arr.shape[axis]).items():
        sources = [source[p] for p in positions]
        members = np.array([arr[cell]] * include_self + list(flat[sources]), wide)
        shares = member_gradients(members, reduce, d_arr[cell])
        d_arr[cell] = shares[0] if include_self else 0
        np.add.at(d_values, sources, shares[-len(sources) :])
    return _gradient_of(given, d_arr), _gradient_of(values, d_values)


def take_along_axis(
    arr: ArrayLike, indices: ArrayLike, axis: int | None, broadcast: bool = True
) -> Array:
    """Each position reads the cell that a scatter would send it to.

    >>> take_along_axis([10, 20, 30], [2, 0, -1], 0)
    array([30, 10, 30])
    """
    single = np.ndim(indices) == 0
    arr, indices, axis = _with_axis(arr, indices, axis)
    if broadcast:
        shape = np.broadcast_shapes(_resized(arr.shape, axis, 1), indices.shape)
        arr = np.broadcast_to(arr, _resized(shape, axis, arr.shape[axis]))
        indices = np.broadcast_to(indices, shape)
    result = np.empty(indices.shape, arr.dtype)
    for cell, positions in senders(indices, axis, arr.shape[axis]).items():
        for position in positions:
            result[position] = arr[cell]
    return result.reshape(()) if single else result


def take_along_axis_backward(
    grad: Array, arr: ArrayLike, indices: ArrayLike, axis: int | None, broadcast: bool = True
) -> Array | None:
    """Each cell sums the gradients of the positions that read it: a scatter-add.

    >>> take_along_axis_backward(np.ones(3), [10.0, 20.0, 30.0], [2, 0, -1], 0)
    array([1., 0., 2.])
    """
    arr = native(arr)
    source = take_along_axis(_positions(arr), indices, axis, broadcast)
    d_arr = np.zeros(arr.size, _wide(arr))
    np.add.at(d_arr, source, grad.astype(d_arr.dtype))
    return _gradient_of(arr, d_arr)


def _total(members: Array) -> Any:
    """The sum, from left to right. Floats are added in double: in float32, 2**24 + 1 is 2**24."""
    return members.cumsum(dtype=members.dtype if is_whole(members) else _wide(members))[-1]


def _with_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None) -> tuple[Array, Array, int]:
    """With `axis=None`, or a 0-d array, both arrays are taken as flat."""
    arr, indices = native(arr), np.asarray(indices)
    if axis is None or not (arr.ndim and indices.ndim):
        return arr.ravel(), indices.ravel(), 0
    return arr, indices, axis


def _line_up(
    arr: Array, indices: Array, values: Array, axis: int, broadcast: bool
) -> tuple[Array, Array]:
    """`indices` and `values` in one shape: stretched, or else the leading corner of `values`."""
    if broadcast:
        indices = np.broadcast_to(indices, _resized(arr.shape, axis, indices.shape[axis]))
    elif values.ndim:
        values = values[tuple(slice(n) for n in indices.shape)]
    return indices, np.broadcast_to(values, indices.shape)


def _resized(shape: tuple[int, ...], axis: int, length: int) -> list[int]:
    return [length if d == axis % len(shape) else n for d, n in enumerate(shape)]


def _positions(x: Array) -> Array:
    return np.arange(x.size).reshape(x.shape)


def _wide(x: Array) -> np.dtype[Any]:
    return np.promote_types(x.dtype, np.float64)


def _gradient_of(x: Array, gradient: Array) -> Array | None:
    """A gradient in the shape and dtype of `x`. Real data gets the real part, integers none."""
    if is_whole(x):
        return None
    return (gradient if np.iscomplexobj(x) else gradient.real).reshape(x.shape).astype(x.dtype)
