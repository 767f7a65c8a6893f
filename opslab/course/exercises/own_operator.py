"""Checkers for notebook 10."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opslab.course._checking import Hint, exercise, expect, matches


@exercise
def slope_from_output(answer: Callable[..., Any]) -> str:
    """``answer(y, b)`` is squareplus's slope, from its output alone."""
    x, b = np.array([-3.0, 0.0, 3.0]), 16.0
    root = np.sqrt(x**2 + b)
    y = (x + root) / 2
    mistakes = {
        "That is still the rule for b = 4. Where should `b` appear?": y**2 / (y**2 + 1),
        "Nearly: at b = 4 this must give the old rule, y² / (y² + 1).": y**2 / (y**2 + b),
        "That is the root r. The slope is y / r.": root,
    }
    hint = "Square 2y - x = r to get x = y - b / (4y). Then the slope is y / r."
    expect(answer(y, b), y / root, mistakes, otherwise=hint)
    return "The backward pass can now forget x, which saves memory in a deep network."


@exercise
def both_tails(answer: Callable[..., Any]) -> str:
    """``answer(x, b)`` is squareplus, accurate far out on both sides."""
    with np.errstate(all="ignore"):
        middle, left, right, far = (
            answer(np.array(x), 16.0) for x in ([-3.0, 0, 3], [-1e9], [1e9], [-1e200, 1e200])
        )
    expect(middle, [1, 2, 4], otherwise="With b = 16, the inputs -3, 0 and 3 give 1, 2 and 4.")
    if not matches(left, [4e-9]):
        raise Hint("At x = -1e9 it should be 4e-9, but x + r cancels. Use b / (2 (r - x)) there.")
    if not matches(right, [1e9]):
        raise Hint("Now r - x cancels at x = 1e9. Choose the form by the sign, with `np.where`.")
    if not matches(far, [4e-200, 1e200]):
        raise Hint("Nearly. At ±1e200, x² overflows although y does not. Try `np.hypot`.")
    return "No cancellation on either side, and no needless overflow."


@exercise
def assign_backward(answer: Callable[..., Any]) -> str:
    """``answer(g, indices)`` is the gradient of the values in a 1-D assign."""
    g, indices = np.array([10.0, 20.0, 30.0]), np.array([0, 2, 0, 0, 1])
    mistakes = {
        "That is add's rule. An overwritten value has no effect, so it gets 0.": g[indices],
        "The last write wins, not the first.": [10, 30, 0, 0, 20],
        "Nothing is shared: the last write gets all of g.": [10 / 3, 30, 10 / 3, 10 / 3, 20],
    }
    hint = "A value gets g[index] if no later value goes to the same cell, and 0 otherwise."
    expect(answer(g, indices), [0, 30, 0, 10, 20], mistakes, otherwise=hint)
    if not matches(answer(g, np.array([2, -1])), [0, 30]):
        raise Hint("Nearly. With three cells, the indices 2 and -1 name the same one.")
    return "Duplicates and negative indices: the two cases that the big frameworks got wrong."
