"""Checkers for the lesson on views."""

import math
from typing import Any

import numpy as np

from opslab import reference
from opslab.course._checking import Attempt, Hint, compare, exercise, expect, numbers, shown


@exercise
def predict_strides(answer: Any) -> str:
    """Check the strides, in items, of one sliced and transposed array."""
    x = np.arange(24).reshape(4, 6)[::-1, ::2].T
    right = np.array(x.strides) // x.itemsize
    mistakes = {
        "Those are bytes. Divide by the item size.": x.strides,
        "Right before the `.T`, which swaps the two strides.": right[::-1],
        "Reversing an axis makes its stride negative.": abs(right),
        "Slicing moves no data, so the rows are still 6 slots apart.": (2, -3),
        "Taking every other column doubles that axis's stride.": (1, -6),
    }
    expect(answer, right, mistakes, "Start from (6, 1), and apply one step at a time.")
    return "A slice's step multiplies the stride, and a transpose swaps strides."


@exercise
def infer(answer: Attempt) -> str:
    """Check ``answer(size, shape)``, which solves for the -1 or raises ValueError."""
    cases: dict[str, Any] = {
        "Put the size, divided by the product of the other lengths, in place of the -1.": [
            (12, (3, -1)),
            (24, (2, -1, 3)),
            (18, (-1, 3, 3)),
        ],
        "With no other lengths, their product is 1.": [(7, (-1,))],
        "An empty array is fine, as long as the other lengths are not 0.": [(0, (-1, 5))],
    }
    compare(answer, reference.infer_shape, cases)
    if numbers(got := answer(12, (3, -1))).dtype.kind == "f":
        raise Hint(f"{answer} gives {shown(got)}, but lengths are integers. Divide with `//`.")
    for size, shape, reason in [
        (12, (5, -1), "5 does not divide 12"),
        (0, (0, -1), "beside a 0, every length would fit"),
        (12, (0, -1), "beside a 0, no length would fit"),
    ]:
        answer.args = size, shape
        try:
            got = answer.function(size, shape)
        except ValueError:
            continue
        except ZeroDivisionError:
            raise Hint(f"{answer} divides by zero. In C++ that is a crash.") from None
        raise Hint(f"{answer} returned {shown(got)}. It must `raise ValueError`: {reason}.")
    return "The test for zero has to come before the division."


@exercise
def can_flatten(answer: Attempt) -> str:
    """Check ``answer(shape, strides)``: whether the elements are evenly spaced."""

    def evenly_spaced(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
        slots = np.dot(strides, np.indices(shape).reshape(-1, math.prod(shape)))
        return len(set(np.diff(slots))) <= 1

    cases: dict[str, Any] = {
        "Compare each stride with the next length times the next stride.": [
            ((3, 4), (4, 1)),
            ((4, 3), (1, 4)),
        ],
        "There is a gap after each row.": [((3, 4), (6, 1))],
        "Evenly spaced is enough: the array need not be contiguous.": [((3, 4), (8, 2))],
        "Even hops may go backward, or nowhere.": [((3, 4), (-4, -1)), ((3, 4), (0, 0))],
        "The rows go one way and the columns the other.": [((3, 4), (-4, 1))],
        "It flattens just when every neighbouring pair of axes merges.": [
            ((2, 3, 4), (12, 4, 1)),
            ((2, 3, 4), (12, 1, 3)),
            ((2, 3, 4), (13, 4, 1)),
            ((2, 3, 4), (15, 5, 1)),
        ],
        "A single axis is flat already.": [((5,), (3,))],
        "An axis of length 1 is never stepped along: drop it, then compare its neighbours.": [
            ((3, 1, 4), (4, 99, 1)),
            ((3, 1, 4), (6, 4, 1)),
            ((3, 1), (5, 1)),
            ((1, 1), (7, 2)),
        ],
    }
    compare(answer, evenly_spaced, cases)
    return "You decided from a few integers, without reading one element."


@exercise
def floats_between(answer: Attempt) -> str:
    """Check ``answer(a, b)``, the number of steps from one float32 to another."""
    pairs = [([1, 1], [1 + 2**-23, 2]), ([0.25, 3, 1e-30], [4, 3, 1e30])]

    def steps(a: Any, b: Any) -> Any:
        return b.view(np.int32) - a.view(np.int32)

    compare(
        answer,
        steps,
        {"Read the same 32 bits as integers.": [tuple(np.array(ab, np.float32)) for ab in pairs]},
        {
            "`astype` converts the values. `view` keeps the bits.": (
                lambda a, b: b.astype(int) - a.astype(int)
            ),
            "The sign is reversed: subtract `a` from `b`.": lambda a, b: steps(b, a),
            "View each array first, and subtract afterwards.": lambda a, b: (b - a).view(np.int32),
            "The gap between floats doubles at each power of two, so no one gap will do.": (
                lambda a, b: (b - a) / np.spacing(a)
            ),
        },
        rtol=0,
    )
    return "Positive floats are in the same order as their bits, so this counts ULPs."
