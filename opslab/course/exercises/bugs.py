"""Checkers for the lesson on bugs in the wild."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opslab import reference
from opslab.course._checking import Attempt, Hint, compare, exercise, numbers


def suspect_amax(members: NDArray) -> float:
    """The function that the student must catch out."""
    best = members[0]
    for member in members[1:]:
        if member > best:
            best = member
    return best


@exercise
def counterexample(answer: Any) -> str:
    """Check for a list of members on which `suspect_amax` is wrong."""
    members = numbers(answer)
    if members.ndim != 1 or members.size == 0:
        raise Hint("Give a list of at least one float.")
    if not np.isnan(members).any():
        raise Hint("It gets that one right. Which float is neither larger nor smaller than any?")
    if np.isnan(suspect_amax(members)):
        raise Hint("Close. A NaN in first place is never replaced, so it wins by luck. Move it.")
    return "A comparison with NaN is false, so a NaN that arrives later is dropped in silence."


@exercise
def midpoint(answer: Attempt) -> str:
    """Check ``answer(a, b)``, the exact mean of two integer arrays, rounded down."""
    cases: dict[str, list[tuple[type, list[int], list[int]]]] = {
        "The mean is `(a + b) / 2`, rounded down.": [(np.int8, [2, 3, 8], [4, 8, 1])],
        "Halving each first loses the two halves of a pair of odd numbers.": [(np.int8, [3], [5])],
        "Round down, toward minus infinity.": [(np.int8, [-3, -3, -3], [0, -4, -5])],
        "The sum wrapped before you halved it.": [(np.uint8, [100, 255], [200, 255])],
        "An unsigned difference wraps when it would be negative.": [(np.uint8, [200], [10])],
        "A difference can overflow too, if the signs are opposite.": [
            (np.int8, [-128, 127], [127, -100])
        ],
        "No dtype is wider than this, and a float has too few digits. Halve first, then mend.": [
            (np.int64, [2**63 - 1, -(2**63)], [2**63 - 3, 2**63 - 1]),
            (np.uint64, [2**64 - 1], [2**63 + 2]),
        ],
    }
    compare(
        answer,
        lambda a, b: ((a.astype(object) + b.astype(object)) // 2).astype(a.dtype),
        {
            hint: [tuple(np.array(ab, dtype)) for dtype, *ab in group]
            for hint, group in cases.items()
        },
        rtol=0,
    )
    return "Exact for every integer dtype, with no wider type to lean on."


def _forgets_collisions(arr: NDArray, indices: NDArray, values: NDArray) -> NDArray:
    result = arr.copy()
    result[indices] += values
    return result


def _right(arr: NDArray, indices: NDArray, values: NDArray) -> NDArray:
    return reference.put_along_axis(arr, indices, values, 0, "add")


_MUTANTS: dict[str, Callable[..., NDArray]] = {
    "loses an update when two values go to one cell": _forgets_collisions,
    "ignores the old values of `arr`": lambda a, i, v: _right(np.zeros_like(a), i, v),
    "sends a negative index to cell 0": lambda a, i, v: _right(a, np.maximum(i, 0), v),
    "rounds the values to float32": lambda a, i, v: _right(a, i, v.astype(np.float32)),
}


@exercise
def one_hard_case(arr: Any, indices: Any, values: Any) -> str:
    """Check for one valid scatter-add that every faulty version gets wrong."""
    arr, indices, values = (
        numbers(arr).astype(float),
        numbers(indices),
        numbers(values).astype(float),
    )
    if values.shape != indices.shape:
        raise Hint("Give one index for each value.")
    if arr.ndim != 1 or indices.ndim != 1 or indices.dtype.kind not in "iu":
        raise Hint("Give three flat lists, with whole numbers for the indices.")
    if not ((-len(arr) <= indices) & (indices < len(arr))).all():
        raise Hint(f"The case must be valid: keep the indices in `range({-len(arr)}, {len(arr)})`.")
    right = _right(arr, indices, values)
    for fault, mutant in _MUTANTS.items():
        if np.array_equal(mutant(arr, indices, values), right, equal_nan=True):
            raise Hint(f"One faulty version still gets your case right. It {fault}.")
    return f"All {len(_MUTANTS)} faulty versions fail on your one small case."
