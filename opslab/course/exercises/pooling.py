"""Checkers for the lesson on fractional pooling."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opslab.course._checking import Hint, exercise, expect


@exercise
def count_sequences(answer: Callable[..., Any]) -> str:
    """Check ``answer(n, m)``, the number of legal ways to cut `n` inputs into `m` windows."""
    for n, m in ((10, 7), (23, 9)):
        mistakes = {
            "That lets each window be long or short at will, but they must add up to `n`.": 2**m,
            "Windows of equal length are interchangeable: count choices, not orders.": (
                math.factorial(m)
            ),
            "That allows windows of any length. Only two lengths are legal.": math.comb(
                n - 1, m - 1
            ),
            "That works while `n < 2 * m`. In general `n % m` windows are long.": math.comb(
                m, n - m
            ),
        }
        otherwise = "How many of the `m` windows are long? In how many ways can you pick them?"
        expect(answer(n, m), math.comb(m, n % m), mistakes, otherwise=otherwise)
    return "For 25 → 18 that makes 31,824, of which sliding a ruler reaches at most 18."


@exercise
def backward_from_mask(answer: Callable[..., Any]) -> str:
    """Check ``answer(g, mask, shape)`` on a plane where one pixel wins two windows."""
    g, mask = np.array([[1.0, 10.0], [100.0, 1000.0]]), np.array([[1, 1], [8, 7]])
    right = np.bincount(mask.ravel(), g.ravel(), 12).reshape(3, 4)
    mistakes = {
        "A pixel won twice and kept one gradient. `=` overwrites, and so does `+=` with repeated"
        " indices. Try `np.add.at`.": np.where(right == 11, 10, right),
        "You counted the wins. Each win carries its own `g`.": (
            np.bincount(mask.ravel(), minlength=12).reshape(3, 4)
        ),
        "The values are right. Now give them the input's shape.": right.ravel(),
    }
    otherwise = "Start from zeros, and add each `g` at the flat position that `mask` names."
    expect(answer(g, mask, (3, 4)), right, mistakes, otherwise=otherwise)
    return "You have written a scatter with `add`, the subject of the next lesson."


@exercise
def average_backward(answer: Callable[..., Any]) -> str:
    """Check ``answer(g, starts, stops, n)``, average pooling's backward pass along one axis."""
    g, starts, stops = np.array([6.0, 60.0, 600.0]), np.array([0, 1, 3]), np.array([2, 4, 5])
    member = (starts[:, None] <= np.arange(5)) & (np.arange(5) < stops[:, None])
    mistakes = {
        "That is the gradient of a sum. A mean also divides.": g @ member,
        "Divide by each window's own length, not by the average `n / m`.": g @ member * 3 / 5,
        "The windows overlap, and a later one overwrote an earlier one. Use `+=`.": (
            [3, 20, 20, 300, 300]
        ),
    }
    otherwise = "Each member of window `i` gets `g[i] / (stops[i] - starts[i])`."
    right = g / (stops - starts) @ member
    expect(answer(g, starts, stops, 5), right, mistakes, otherwise=otherwise)
    return "Averaging is linear, so its backward pass needs the windows but not `x`."


@exercise
def fovea(edges: Any) -> str:
    """Check for 31 edges from 0 to 300, whose windows are narrowest in the middle."""
    edges = np.asarray(edges)
    if edges.shape != (31,):
        raise Hint(f"30 windows have 31 edges. Yours have shape `{edges.shape}`.")
    if edges.dtype.kind not in "iu":
        raise Hint("Edges lie between pixels, so they are integers. Round, then `.astype(int)`.")
    if (edges[0], edges[-1]) != (0, 300):
        raise Hint(f"The edges must run from 0 to 300. Yours run from {edges[0]} to {edges[-1]}.")
    widths = np.diff(edges.astype(np.int64))
    if widths.min() < 1:
        raise Hint(f"Window {widths.argmin()} is empty. Each edge must exceed the one before it.")
    if 2 * widths[14:16].max() > widths[[0, -1]].min():
        raise Hint("The two middle windows must be at most half as wide as the outermost ones.")
    return "Now pool with them: `opslab.Regions((300, 300), [edges[:-1]] * 2, [edges[1:]] * 2)`."
