"""The data types that the operators take."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

BOOL = np.dtype(np.bool_)
INT32, INT64, UINT64 = np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.uint64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
COMPLEX64, COMPLEX128 = np.dtype(np.complex64), np.dtype(np.complex128)


@functools.cache
def bfloat16() -> np.dtype:
    """Return bfloat16. ml_dtypes, which defines it, can take longer to import than NumPy."""
    return np.dtype(importlib.import_module("ml_dtypes").bfloat16)


class DTypes:
    """A set of dtypes in native byte order, which can hold bfloat16 without importing it."""

    def __init__(self, *members: np.dtype, with_bfloat16: bool = False) -> None:
        self.builtin, self.with_bfloat16 = frozenset(members), with_bfloat16

    def __contains__(self, dtype: np.dtype) -> bool:
        return dtype in self.builtin or (
            self.with_bfloat16 and dtype.type.__name__ == "bfloat16" and dtype.isnative
        )

    def __iter__(self) -> Iterator[np.dtype]:
        yield from sorted(self.builtin, key=str)
        if self.with_bfloat16:
            yield bfloat16()

    def __or__(self, other: DTypes) -> DTypes:
        either = self.with_bfloat16 or other.with_bfloat16
        return DTypes(*self.builtin, *other.builtin, with_bfloat16=either)

    def __str__(self) -> str:
        names = sorted(str(dtype) for dtype in self.builtin if dtype.kind not in "iu")
        names += ["bfloat16"] * self.with_bfloat16 + ["an integer type"] * (INT64 in self)
        return " or ".join(names)


INTEGERS = DTypes(*(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)))
HALVES = DTypes(FLOAT16, with_bfloat16=True)
FLOATS = HALVES | DTypes(FLOAT32, FLOAT64)
COMPLEXES = DTypes(COMPLEX64, COMPLEX128)
INEXACT = FLOATS | COMPLEXES  # the types that have gradients
REALS = FLOATS | INTEGERS | DTypes(BOOL)
NUMBERS = REALS | COMPLEXES


def native(dtype: np.dtype) -> np.dtype:
    """Return ``dtype`` in this machine's byte order."""
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def checked(dtype: np.dtype, name: str, allowed: DTypes) -> np.dtype:
    """Return ``dtype`` in native byte order, if it is one of ``allowed``."""
    if dtype in allowed:
        return dtype
    if native(dtype) in allowed:
        return native(dtype)
    raise TypeError(f"{name} has dtype {dtype}; it must be {allowed}")


@functools.cache
def fractional(dtype: np.dtype, name: str, allowed: DTypes) -> np.dtype:
    """Return the type of a fractional result: floats keep theirs, integers become float64."""
    dtype = checked(dtype, name, allowed)
    return dtype if dtype in INEXACT else FLOAT64


def widened(dtype: np.dtype) -> np.dtype:
    """Return the type in which ``dtype`` is accumulated: float32 for the 16-bit floats."""
    return FLOAT32 if dtype in HALVES else dtype


def exact_array(value: Any) -> np.ndarray:
    """Return ``np.asarray(value)``, unless that rounds a list of whole numbers to float64."""
    array = np.asarray(value)
    if isinstance(value, list | tuple) and array.dtype == FLOAT64 and (abs(array) >= 2**53).any():
        if not (np.isfinite(array) & (array == np.floor(array))).all():
            return array
        numbers = [int(number) for number in np.array(value, object).flat]
        for dtype in (INT64, UINT64) if numbers != array.ravel().tolist() else ():
            if np.iinfo(dtype).min <= min(numbers) and max(numbers) <= np.iinfo(dtype).max:
                return np.array(numbers, dtype).reshape(array.shape)
    return array
