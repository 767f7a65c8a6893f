"""Scatter with a reduction, and gather."""

from __future__ import annotations

import math
import sys
from typing import Any

from opslab._checks import axis_number, flag
from opslab._dtypes import INEXACT
from opslab.autodiff.linear import RESHAPE
from opslab.autodiff.primitive import Host
from opslab.autodiff.rules import operator
from opslab.ops._put import PUT
from opslab.ops._take import TAKE


@operator("arr", "values")
def put_along_axis(
    host: Host,
    arr: Any,
    indices: Any,
    values: Any,
    axis: int | None,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
    *,
    deterministic: bool = False,
    out: Any = None,
) -> Any:
    r"""Send values to the cells that ``indices`` names along an axis, and reduce them there.

    In two dimensions, along axis 1:

    .. math:: y_{ij} = \operatorname{reduce}(a_{ij}, \; v_{ip} \text{ for each } p \text{ with }
              \mathrm{indices}_{ip} = j)

    A cell's *members* are its old value (with ``include_self``) and then what it got, in C order.
    A cell that gets nothing keeps its value and passes its gradient on. The manual's operator
    reference has each reduction's gradient.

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
    axis : int or None
        None stands for the one axis of the flattened ``arr``.
    reduce : {"assign", "add", "mul", "mean", "amin", "amax"}
        ``"assign"`` keeps the last member. ``"sum"`` means ``"add"``; ``"multiply"`` and
        ``"prod"`` mean ``"mul"``. The mean of integers is rounded down, and NaN is an extreme.
    include_self : bool
        Count the old value of a cell that gets something as a member.
    broadcast : bool
        Off the axis, stretch ``indices`` to ``arr``'s shape, and ``values`` to those indices. If
        False (PyTorch's rule), use the leading corners of ``arr`` and ``values`` instead.
    deterministic : bool
        Reduce strictly in C order, which gives the same bits on every device and in every run.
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
    arr, indices = host.array(arr, "arr"), host.beside(indices, arr, "indices")
    if type(values) is int and not -(2**63) <= values < 2**64:
        values = _huge_integer(values, host.spec(arr).dtype)
    values = host.beside(values, arr, "values")
    deterministic = flag(deterministic, "deterministic") or host.deterministic()
    if axis is not None and arr.ndim and indices.ndim:
        return host.bind(
            PUT, arr, indices, values, axis, reduce, include_self, broadcast, deterministic, out=out
        )
    lane = _as_one_lane(host, arr, indices, axis)
    y = host.bind(PUT, *lane, values, 0, reduce, include_self, broadcast, deterministic)
    return host.bind(RESHAPE, y, tuple(arr.shape), out=out)


@operator("arr")
def take_along_axis(
    host: Host, arr: Any, indices: Any, axis: int | None, broadcast: bool = True
) -> Any:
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
    axis : int or None
        None stands for the one axis of the flattened ``arr``.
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
    arr, indices = host.array(arr, "arr"), host.beside(indices, arr, "indices")
    if axis is not None and arr.ndim and indices.ndim:
        return host.bind(TAKE, arr, indices, axis, broadcast)
    if axis is None and indices.ndim > 1:
        indices = _flat(host, indices)
    y = host.bind(TAKE, *_as_one_lane(host, arr, indices, axis), 0, broadcast)
    return host.bind(RESHAPE, y, tuple(indices.shape))


def _as_one_lane(host: Host, arr: Any, indices: Any, axis: int | None) -> tuple[Any, Any]:
    """Flatten the arguments of a call with ``axis=None``, or with a 0-d array."""
    if axis is not None:
        axis_number(axis, "axis", max(arr.ndim, 1))
    if indices.ndim > 1 or (axis is not None and arr.ndim > 1):
        raise ValueError(
            f"indices has shape {tuple(indices.shape)}; it must have as many axes as arr, "
            f"{tuple(arr.shape)}, or one axis with axis=None"
        )
    return _flat(host, arr), _flat(host, indices)


def _huge_integer(value: int, dtype: Any) -> float:
    if dtype not in INEXACT or abs(value) > sys.float_info.max:
        raise ValueError(
            f"values is an integer of {value.bit_length()} bits, too large for {dtype}"
        )
    return float(value)


def _flat(host: Host, x: Any) -> Any:
    return host.bind(RESHAPE, x, (math.prod(x.shape),))
