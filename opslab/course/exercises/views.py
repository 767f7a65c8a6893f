"""Checkers for the lesson on views."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opslab.course._checking import Hint, exercise, expect


@exercise
def predict_strides(answer: Any) -> str:
    x = np.arange(24).reshape(4, 6)[::-1, ::2].T
    right = np.array(x.strides) // x.itemsize
    mistakes = {
        "Those are bytes. Divide by the item size.": x.strides,
        "Right before the `.T`, which swaps the two strides.": right[::-1],
        "Reversing an axis makes its stride negative.": abs(right),
        "Slicing moves no data, so the rows are still 6 slots apart.": (2, -3),
    }
    expect(answer, right, mistakes, otherwise="Start from (6, 1), and apply one step at a time.")
    return "A slice's step multiplies the stride, and a transpose swaps strides."


@exercise
def infer(answer: Callable[..., Any]) -> str:
    for size, shape, right in [
        (12, (3, -1), (3, 4)),
        (24, (2, -1, 3), (2, 4, 3)),
        (0, (-1, 5), (0, 5)),
    ]:
        hint = f"`infer({size}, {shape})` should be `{right}`: divide by the other lengths."
        expect(answer(size, shape), right, otherwise=hint)
    for size, shape, reason in [
        (12, (5, -1), "5 does not divide 12"),
        (0, (0, -1), "beside a 0, every length would fit"),
        (12, (0, -1), "beside a 0, no length would fit"),
    ]:
        try:
            with np.errstate(all="ignore"):
                answer(size, shape)
        except ValueError:
            continue
        except ZeroDivisionError:
            raise Hint(
                f"`infer({size}, {shape})` divides by zero. In C++ that is a crash."
            ) from None
        raise Hint(f"`infer({size}, {shape})` must raise `ValueError`: {reason}.")
    return "The test for zero has to come before the division."


@exercise
def can_flatten(answer: Callable[..., Any]) -> str:
    cases = [
        ((3, 4), (4, 1), "The array is contiguous."),
        ((4, 3), (1, 4), "Compare each stride with the next length times the next stride."),
        ((3, 4), (6, 1), "There is a gap after each row."),
        ((3, 4), (8, 2), "Evenly spaced is enough: the array need not be contiguous."),
        ((3, 4), (-4, -1), "Even hops may go backward."),
        ((2, 3, 4), (12, 4, 1), "The array is contiguous."),
        ((2, 3, 4), (12, 1, 3), "Every neighbouring pair of axes must merge."),
        ((2, 3, 4), (13, 4, 1), "Every neighbouring pair of axes must merge."),
        ((3, 1, 4), (4, 99, 1), "An axis of length 1 is never stepped along: drop it first."),
    ]
    for shape, strides, hint in cases:
        slots = np.dot(strides, np.indices(shape).reshape(-1, math.prod(shape)))
        even = len(set(np.diff(slots))) == 1
        if bool(answer(shape, strides)) != even:
            raise Hint(f"Shape `{shape}` with strides `{strides}` should give `{even}`. {hint}")
    return "You decided from a few integers, without reading one element."


@exercise
def floats_between(answer: Callable[..., Any]) -> str:
    one = np.float32(1)
    for a, b, right in [
        (one, np.nextafter(one, 2 * one), 1),
        (one, 2 * one, 2**23),
        (one / 4, 4 * one, 2**25),
    ]:
        mistakes = {
            "`astype` converts the values. `view` keeps the bits.": [int(b) - int(a)],
            "The sign is reversed: subtract `a` from `b`.": [-right],
        }
        hint = 'View both as `"int32"` and subtract.'
        expect(answer(np.array([a]), np.array([b])), [right], mistakes, otherwise=hint)
    return "Positive floats are in the same order as their bits, so this counts ULPs."
