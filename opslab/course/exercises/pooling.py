"""Checkers for the lesson on fractional pooling."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opslab.course._checking import Attempt, Hint, compare, exercise, numbers


@exercise
def count_sequences(answer: Attempt) -> str:
    """Check ``answer(n, m)``, the number of legal ways to cut `n` inputs into `m` windows."""
    compare(
        answer,
        lambda n, m: math.comb(m, n % m),
        {
            "How many of the `m` windows are long? In how many ways can you pick them?": [
                (10, 7),
                (7, 5),
                (23, 9),
            ],
            "When `m` divides `n`, all windows have one length.": [(12, 4), (5, 5)],
        },
        {
            "That lets each window be long or short at will, but they must add up to `n`.": (
                lambda n, m: 2**m
            ),
            "Windows of equal length are interchangeable: count choices, not orders.": (
                lambda n, m: math.factorial(m)
            ),
            "That allows windows of any length. Only two lengths are legal.": (
                lambda n, m: math.comb(n - 1, m - 1)
            ),
            "That chooses among the inputs. Choose among the windows: which are long?": math.comb,
            "That works while `n < 2 * m`. In general `n % m` windows are long.": (
                lambda n, m: math.comb(m, n - m)
            ),
        },
    )
    return "For 25 → 18 that makes 31,824, of which sliding a ruler reaches at most 18."


@exercise
def backward_from_mask(answer: Attempt) -> str:
    """Check ``answer(g, mask, shape)`` on planes where one pixel wins several windows."""

    def right(g: NDArray, mask: NDArray, shape: tuple[int, int]) -> NDArray:
        return np.bincount(mask.ravel(), g.ravel(), math.prod(shape)).reshape(shape)

    def overwriting(g: NDArray, mask: NDArray, shape: tuple[int, int]) -> NDArray:
        grad_x = np.zeros(shape)
        grad_x.put(mask, g)
        return grad_x

    planes = [
        (np.array([[1.0, 10], [100, 1000]]), np.array([[1, 1], [8, 7]]), (3, 4)),
        (np.array([[0.5, -2], [4, 0.25], [-1, 8]]), np.array([[4, 4], [4, 8], [9, 11]]), (4, 3)),
    ]
    compare(
        answer,
        right,
        {"`mask` gives, for each `g`, a position in the flattened input.": planes},
        {
            "A pixel won twice and kept one gradient. `=` overwrites, and so does `+=` with"
            " repeated indices. Try `np.add.at`.": overwriting,
            "You counted the wins. Each win carries its own `g`.": (
                lambda g, *where: right(np.ones_like(g), *where)
            ),
            "The values are right. Now give them the input's shape.": (
                lambda *args: right(*args).ravel()
            ),
            "Your array holds integers, so it drops the fractions of `g`.": (
                lambda g, *where: right(np.trunc(g), *where)
            ),
        },
    )
    return "You have written a scatter with `add`, the subject of the next lesson."


@exercise
def average_backward(answer: Attempt) -> str:
    """Check ``answer(g, starts, stops, n)``, average pooling's backward pass along one axis."""

    def spread(shares: NDArray, starts: NDArray, stops: NDArray, n: int) -> NDArray:
        return shares @ ((starts[:, None] <= np.arange(n)) & (np.arange(n) < stops[:, None]))

    def overwriting(g: NDArray, starts: NDArray, stops: NDArray, n: int) -> NDArray:
        grad_x = np.zeros(n)
        for share, start, stop in zip(g / (stops - starts), starts, stops, strict=True):
            grad_x[start:stop] = share
        return grad_x

    overlapping = np.array([6.0, 60, 600]), np.array([0, 1, 3]), np.array([2, 4, 5]), 5
    with_gaps = np.array([1.0, -2, 0.5]), np.array([1, 1, 5]), np.array([4, 3, 6]), 8
    compare(
        answer,
        lambda g, starts, stops, n: spread(g / (stops - starts), starts, stops, n),
        {
            "An input gets a share of `g[i]` from every window `i` that holds it.": [overlapping],
            "Here two windows start together, and some inputs are in none.": [with_gaps],
        },
        {
            "That is the gradient of a sum. A mean also divides.": spread,
            "Divide by each window's own length, not by the average `n / m`.": (
                lambda g, starts, stops, n: spread(g * len(g) / n, starts, stops, n)
            ),
            "`stops` is exclusive, so a window's length is `stop - start`.": (
                lambda g, starts, stops, n: spread(g / (stops - starts + 1), starts, stops, n)
            ),
            "The windows overlap, and a later one overwrote an earlier one. Use `+=`.": overwriting,
        },
    )
    return "Averaging is linear, so its backward pass needs the windows but not `x`."


@exercise
def fovea(edges: Any) -> str:
    """Check for 31 edges from 0 to 300, whose windows are narrowest in the middle."""
    edges = numbers(edges)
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
