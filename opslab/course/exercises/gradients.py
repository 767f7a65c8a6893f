"""Checkers for the lesson on gradients."""

from typing import Any

import numpy as np

from opslab.course._checking import Attempt, Hint, compare, exercise, numbers


@exercise
def central_difference(answer: Attempt) -> str:
    """Check ``answer(f, x, h)``, with steps so large that the formulas all differ."""

    def rise(f: Any, x: float, h: float) -> float:
        return f(x + h) - f(x - h)

    compare(
        answer,
        lambda f, x, h: rise(f, x, h) / (2 * h),
        {"The chord runs from `x - h` to `x + h`.": [(np.exp, 1.0, 0.25), (np.sin, -2.0, 0.75)]},
        {
            "That is the one-sided difference. Step to the left of `x` too.": (
                lambda f, x, h: (f(x + h) - f(x)) / h
            ),
            "That is a one-sided difference, backward. Step to the right of `x` too.": (
                lambda f, x, h: (f(x) - f(x - h)) / h
            ),
            "A sound central difference, but with half the step. Go a whole `h` to each side.": (
                lambda f, x, h: rise(f, x, h / 2) / h
            ),
            "That is twice the slope. How far apart are `x - h` and `x + h`?": (
                lambda f, x, h: rise(f, x, h) / h
            ),
            "`/ 2 * h` divides by 2 and then multiplies by `h`. Add brackets.": (
                lambda f, x, h: rise(f, x, h) / 2 * h
            ),
            "Only `f(x - h)` was divided. Put brackets round the subtraction.": (
                lambda f, x, h: f(x + h) - f(x - h) / (2 * h)
            ),
            "The sign is flipped: subtract the left value from the right one.": (
                lambda f, x, h: -rise(f, x, h) / (2 * h)
            ),
        },
    )
    return "Halve `h`, and its error falls to a quarter, until rounding takes over."


@exercise
def running_sum(answer: Attempt) -> str:
    """Check the pullback ``answer(g)`` of a cumulative sum."""
    gradients = [1.0, 10, 100, 1000], [0.5, -2, 0, 7, 1, -4], [3.0]
    compare(
        answer,
        lambda g: g @ np.tri(len(g)),
        {
            "Each output that has `x[j]` as a term sends it its `g`.": [
                (np.array(g),) for g in gradients
            ]
        },
        {
            "That is `J @ g`, and you need `g @ J`. Which outputs contain `x[0]`?": np.cumsum,
            "`x[0]` is part of every output, not only of `y[0]`. Add up all its paths.": np.copy,
            "The right numbers, in reverse order. `grad_x[0]` has the most terms.": (
                lambda g: np.cumsum(g[::-1])
            ),
            "You summed from the front and then reversed. The sum must start at the back.": (
                lambda g: np.cumsum(g)[::-1]
            ),
            "Nearly: `x[j]` is a term of `y[j]` itself too.": lambda g: g.sum() - np.cumsum(g),
        },
    )
    return "The Jacobian is a triangle of ones, and you never had to build it."


@exercise
def bias(answer: Attempt) -> str:
    """Check the gradient ``answer(g)`` of a bias that is added to every row."""
    gradients = [np.arange(m * n).reshape(m, n) ** 2 - 2.5 for m, n in [(2, 3), (3, 3), (4, 2)]]
    as_matrix = np.ndim(answer(gradients[0])) == 2  # one row may well have the shape (1, n)
    compare(
        answer,
        lambda g: g.sum(axis=0, keepdims=as_matrix),
        {"Which outputs does `b[j]` reach?": [(g,) for g in gradients]},
        {
            "That is the gradient of `x`. A gradient has its own argument's shape.": np.copy,
            "Paths add up; they are not averaged.": lambda g: g.mean(axis=0, keepdims=as_matrix),
            "You summed along each row. `b[j]` is used all the way down column `j`.": (
                lambda g: g.sum(axis=1, keepdims=as_matrix)
            ),
            "Each `b[j]` has a gradient of its own. Sum over one axis only.": np.sum,
        },
    )
    return "What is copied on the way forward is summed on the way back."


@exercise
def revealing_gradient(g: Any) -> str:
    """Check that `g` tells a roll to the left from a roll to the right."""
    g = numbers(g)
    if g.shape != (4,) or not np.isfinite(g).all():
        raise Hint("Give a flat list of four finite numbers.")
    if (g == g[0]).all():
        raise Hint("All your entries are equal, so it cannot show where each one went.")
    if np.array_equal(np.roll(g, 1), np.roll(g, -1)):
        raise Hint("Your pattern repeats every two places, so left and right rolls agree on it.")
    return "A random `g` all but certainly works too, which is why checkers use one."
