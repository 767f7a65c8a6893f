"""The dtype and `out=` rules that the reference operators have in common."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]


def native(x: ArrayLike) -> Array:
    """`x` as an array in this machine's byte order."""
    x = np.asarray(x)
    return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder())


def is_whole(x: Array) -> bool:
    """Whether `x` holds integers or booleans, which have no gradient."""
    return x.dtype.kind in "biu"


def floating(x: ArrayLike) -> Array:
    """`x` in the dtype of a fractional result: integers become float64."""
    x = native(x)
    return x.astype(np.float64) if is_whole(x) else x


def working_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """16-bit floats are computed in float32, and everything else in its own dtype."""
    dtype = np.dtype(dtype)
    return np.dtype(np.float32) if dtype.name in ("float16", "bfloat16") else dtype


def deliver(result: Array, out: Array | None) -> Array:
    """Return `result`, inside `out` if there is one."""
    if out is None:
        return np.asarray(result)
    out[...] = result
    return out
