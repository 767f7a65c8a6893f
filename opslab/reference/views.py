"""view: the same memory under another shape, found by listing every element's address."""

import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike

from ._common import Array


def infer_shape(size: int, shape: Sequence[int]) -> tuple[int, ...]:
    """Solve for the one length given as -1.

    >>> infer_shape(24, (2, -1, 4))
    (2, 3, 4)
    """
    known = math.prod(n for n in shape if n != -1)
    if -1 in shape and (known == 0 or list(shape).count(-1) > 1):
        raise ValueError(f"-1 could stand for more than one length in {shape}")
    solved = tuple(size // known if n == -1 else n for n in shape)
    if math.prod(solved) != size or any(n < 0 for n in solved):
        raise ValueError(f"{size} elements do not fill the shape {shape}")
    return solved


def addresses(shape: Sequence[int], strides: Sequence[int]) -> Array:
    """How many bytes from the first element each element lies.

    >>> addresses((2, 3), (8, 16))
    array([[ 0, 16, 32],
           [ 8, 24, 40]])
    """
    return np.asarray(np.moveaxis(np.indices(shape), 0, -1) @ np.array(strides, np.int64))


def view(x: ArrayLike, shape_or_dtype: Any) -> Array:
    """A view exists if fixed strides visit the same addresses in the same order.

    >>> view(np.arange(12)[::2], (2, -1))
    array([[ 0,  2,  4],
           [ 6,  8, 10]])
    """
    x = np.asarray(x)
    if isinstance(shape_or_dtype, str | type | np.dtype):
        return x.view(shape_or_dtype)
    shape = infer_shape(x.size, np.atleast_1d(shape_or_dtype).tolist())
    if x.size == 0:
        return x.reshape(shape)
    wanted = addresses(x.shape, x.strides).reshape(shape)
    # Only one stride can work for an axis: the distance covered by its first step.
    strides = [wanted.take(1, d).flat[0] if n > 1 else 0 for d, n in enumerate(shape)]
    if not np.array_equal(addresses(shape, strides), wanted):
        raise ValueError(f"no strides give an array of strides {x.strides} the shape {shape}")
    return as_strided(x, shape, strides)


def view_as(x: ArrayLike, other: ArrayLike) -> Array:
    """`x` viewed in the shape of `other`."""
    return view(x, np.shape(other))


def view_backward(grad: Array, x: ArrayLike) -> Array:
    """No value changed, so the gradient only takes the old shape again."""
    return grad.reshape(np.shape(x))
