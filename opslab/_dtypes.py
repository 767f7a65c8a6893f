"""The data types that the operators take."""

from __future__ import annotations

import ml_dtypes
import numpy as np

BOOL = np.dtype(np.bool_)
INT32, INT64, UINT64 = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.uint64)
FLOAT16, BFLOAT16 = np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
COMPLEX64, COMPLEX128 = np.dtype(np.complex64), np.dtype(np.complex128)

INTEGERS = frozenset(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))
HALVES = frozenset({FLOAT16, BFLOAT16})
FLOATS = HALVES | {FLOAT32, FLOAT64}
COMPLEXES = frozenset({COMPLEX64, COMPLEX128})
INEXACT = FLOATS | COMPLEXES  # the types that have gradients
REALS = FLOATS | INTEGERS | {BOOL}
NUMBERS = REALS | COMPLEXES


def native(dtype: np.dtype) -> np.dtype:
    """Return ``dtype`` in this machine's byte order."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def checked(dtype: np.dtype, name: str, allowed: frozenset[np.dtype]) -> np.dtype:
    """Return ``dtype`` in native byte order, if it is one of ``allowed``."""
    if dtype in allowed:
        return dtype
    if native(dtype) in allowed:
        return native(dtype)
    names = sorted(str(one) for one in allowed - INTEGERS)
    if allowed & INTEGERS:
        names.append("an integer type")
    raise TypeError(f"{name} has dtype {dtype}; it must be {' or '.join(names)}")


def fractional(dtype: np.dtype, name: str, allowed: frozenset[np.dtype]) -> np.dtype:
    """Return the type of a fractional result: floats keep theirs, integers become float64."""
    dtype = checked(dtype, name, allowed)
    return dtype if dtype in INEXACT else FLOAT64


def widened(dtype: np.dtype) -> np.dtype:
    """Return the type in which ``dtype`` is accumulated: float32 for the 16-bit floats."""
    return FLOAT32 if dtype in HALVES else dtype
