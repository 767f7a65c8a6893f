"""Scatter with a reduction, and gather."""

from __future__ import annotations

from typing import Any

from opslab.autodiff.rules import Pullback, differentiable_in
from opslab.ops._put import Put
from opslab.ops._take import Take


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
    put = Put(arr, indices, values, axis, reduce, include_self, broadcast, deterministic)
    return put.forward(out), put.backward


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
    take = Take(arr, indices, axis, broadcast)
    return take.forward(), lambda grad_out: (take.backward(grad_out),)
