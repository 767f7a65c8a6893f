"""New shapes and dtypes for the same memory. The layout rules need only shapes and strides."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opslab._checks import integers
from opslab._dtypes import bfloat16
from opslab.autodiff.linear import RESHAPE, Reshape
from opslab.autodiff.primitive import Data, Host, Step
from opslab.autodiff.rules import operator
from opslab.backends import select
from opslab.backends.protocol import Backend, Shape


@operator("x")
def view(host: Host, x: Any, shape_or_dtype: Any) -> Any:
    """Look at the same memory with another shape or dtype. Never copies.

    Two axes can merge only if ``stride[i] == shape[i + 1] * stride[i + 1]``, axes of length 1
    aside. The gradient of a new shape is ``grad_out`` in the old one; a new dtype has none.

    Parameters
    ----------
    x : array_like
    shape_or_dtype : int, sequence of int, or dtype
        A shape, in which one -1 is inferred and 0 is a real 0. Or a dtype, such as ``"uint8"`` or
        ``"bfloat16"``, as which the bytes are read; if its size differs, the last axis must be
        contiguous and changes its length.

    Returns
    -------
    array
        It shares ``x``'s memory.

    Raises
    ------
    ValueError
        If there is no such view. The message names the axes that cannot merge.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.view(np.arange(6), (2, -1))
    array([[0, 1, 2],
           [3, 4, 5]])
    >>> hex(opslab.view(np.float32(1), "uint32"))
    '0x3f800000'
    """
    x = host.array(x, "x")
    if not isinstance(shape_or_dtype, (str, type, np.dtype)):
        return host.bind(VIEW, x, infer_shape(x.size, shape_or_dtype))
    if host.watches(x):
        raise TypeError("a view as another dtype reinterprets bytes, so it has no gradient")
    dtype = _plain_dtype(shape_or_dtype, x.dtype)
    shape, strides = reinterpreted(x.shape, x.strides, x.dtype.itemsize, dtype.itemsize)
    return select(x).view(x, shape, strides, dtype)


@operator("x")
def view_as(host: Host, x: Any, other: Any) -> Any:
    """Look at ``x``'s memory in the shape of another array: ``view(x, other.shape)``.

    Parameters
    ----------
    x : array_like
    other : array_like
        Only its shape is used.

    Returns
    -------
    array
        It shares ``x``'s memory.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.view_as(np.arange(6), np.empty((3, 2))).shape
    (3, 2)
    """
    x, other = host.array(x, "x"), other if hasattr(other, "shape") else host.array(other, "other")
    return host.bind(VIEW, x, infer_shape(x.size, tuple(other.shape)))


class View(Reshape):
    """A reshape that refuses to copy. Its tangents and gradients may lie anyhow, so they may."""

    name = "view"

    def run(self, backend: Backend, x: Data, shape: Shape, *, out: None = None) -> Any:
        strides = _remembered_strides(x.shape, x.strides, x.dtype.itemsize, shape)
        return backend.view(x, shape, strides, x.dtype)

    def linearize(self, host: Host, n: int, *kept: Any) -> list[Step]:
        return [(RESHAPE, *kept)]


VIEW = View()


def infer_shape(size: int, shape: Any) -> Shape:
    """Check that ``shape`` holds ``size`` elements, and solve for its -1 if it has one."""
    shape = integers(shape, "each length in shape", least=-1)
    known = abs(math.prod(shape))
    if not known and math.prod(length for length in shape if length > 0) >= 2**59:
        raise ValueError(f"shape {shape} is too large even for an empty array")
    if -1 not in shape:
        if known != size:
            raise ValueError(f"shape {shape} holds {known} elements, but x has {size}")
        return shape
    if shape.count(-1) > 1:
        raise ValueError(f"shape {shape} has more than one -1; only one length can be inferred")
    if known == 0:
        raise ValueError(f"shape {shape} has -1 beside a 0, which leaves it open; give its length")
    if size % known:
        raise ValueError(f"cannot infer the -1 in shape {shape}: {known} does not divide {size}")
    return tuple([size // known if length == -1 else length for length in shape])


def view_strides(
    shape: Sequence[int], strides: Sequence[int], itemsize: int, new_shape: Sequence[int]
) -> Shape:
    """Return the strides that visit the same elements in the same order, in ``new_shape``.

    From the last axis to the first, each new axis takes its elements from a *run*: old axes that
    step through memory evenly, as one. A run that is too short must merge with the next old axis.
    """
    old_axes = [axis for axis, length in enumerate(shape) if length != 1]
    if 0 in shape:  # no elements, so any strides do
        return tuple(itemsize * math.prod(new_shape[i + 1 :]) for i in range(len(new_shape)))
    new_strides = []
    left, step, inner = 1, itemsize, -1  # what is left of the run, its stride, its outermost axis
    for length in reversed(new_shape):
        while left % length:
            outer = old_axes.pop()
            if left == 1:
                step = strides[outer]
            elif strides[outer] != shape[inner] * strides[inner]:
                raise ValueError(
                    f"cannot view shape {tuple(shape)} with strides {tuple(strides)} as "
                    f"{tuple(new_shape)}: axes {outer} and {inner} cannot merge, because a step "
                    f"along axis {outer} is {strides[outer]} bytes, but the whole of axis {inner} "
                    f"is {shape[inner]} * {strides[inner]} = {shape[inner] * strides[inner]}. "
                    "Make a contiguous copy first"
                )
            left, inner = left * shape[outer], outer
        new_strides.append(step)
        left, step = left // length, step * length
    return tuple(reversed(new_strides))


_remembered_strides = functools.lru_cache(maxsize=256)(view_strides)


def reinterpreted(
    shape: Shape, strides: Shape, itemsize: int, new_itemsize: int
) -> tuple[Shape, Shape]:
    """Return the shape and strides with which the same bytes are items of another size."""
    if new_itemsize == itemsize:
        return shape, strides
    problem = f"cannot view {itemsize}-byte items as a dtype of {new_itemsize} bytes"
    if not shape:
        raise ValueError(f"{problem}: x is 0-d, so no axis can change; view it as shape (1,) first")
    if shape[-1] != 1 and 0 not in shape and strides[-1] != itemsize:
        raise ValueError(
            f"{problem}: the last axis must be contiguous, but its stride is {strides[-1]} bytes. "
            "Make a contiguous copy first"
        )
    row = shape[-1] * itemsize
    if row % new_itemsize:
        raise ValueError(f"{problem}: the last axis has {row} bytes, which is no multiple of that")
    return (*shape[:-1], row // new_itemsize), (*strides[:-1], new_itemsize)


def _plain_dtype(name: Any, old: np.dtype) -> np.dtype:
    try:
        dtype = bfloat16() if isinstance(name, str) and name == "bfloat16" else np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        raise TypeError(f"{name!r} is no dtype; try a name such as 'uint8' or 'bfloat16'") from None
    if old.hasobject or dtype.hasobject or dtype.shape or not dtype.itemsize:
        raise TypeError(f"cannot view {old} as {dtype}: both must be plain types of a fixed size")
    return dtype
