"""Checkers for the lesson on gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opslab.course._checking import Hint, exercise, expect


@exercise
def central_difference(answer: Callable[..., Any]) -> str:
    """Check ``answer(f, x, h)``, with a step so large that the formulas all differ."""
    f, x, h = np.exp, 1.0, 0.25
    right = (f(x + h) - f(x - h)) / (2 * h)
    mistakes = {
        "That is the one-sided difference. Step to both sides of `x`.": (f(x + h) - f(x)) / h,
        "That is twice the slope. How far apart are `x - h` and `x + h`?": 2 * right,
        "`/ 2 * h` divides by 2 and then multiplies by `h`. Add brackets.": right * h * h,
        "The sign is flipped: subtract the left value from the right one.": -right,
    }
    expect(answer(f, x, h), right, mistakes, otherwise="Divide the rise of `f` by the run.")
    return "Halve `h`, and its error falls to a quarter, until rounding takes over."


@exercise
def running_sum(answer: Callable[..., Any]) -> str:
    """Check the pullback ``answer(g)`` of a cumulative sum."""
    g = np.array([1.0, 10.0, 100.0, 1000.0])
    right = g @ np.tril(np.ones((4, 4)))
    mistakes = {
        "That is `J @ g`, and you need `g @ J`. Which outputs contain `x[0]`?": np.cumsum(g),
        "`x[0]` is part of every output, not only of `y[0]`. Add up all its paths.": g,
        "The right numbers, in reverse order. `grad_x[0]` has the most terms.": right[::-1],
    }
    otherwise = "`x[j]` is a term of `y[j]`, `y[j + 1]` and so on, each time with weight 1."
    expect(answer(g), right, mistakes, otherwise=otherwise)
    return "The Jacobian is a triangle of ones, and you never had to build it."


@exercise
def bias(answer: Callable[..., Any]) -> str:
    """Check the gradient ``answer(g)`` of a bias that is added to every row."""
    g = np.arange(6.0).reshape(2, 3) ** 2
    mistakes = {
        "That is the gradient of `x`. A gradient has its own argument's shape.": g,
        "Paths add up; they are not averaged.": g.mean(axis=0),
        "You summed along each row. `b[j]` is used all the way down column `j`.": g.sum(axis=1),
        "Each `b[j]` has a gradient of its own. Sum over one axis only.": g.sum(),
    }
    expect(answer(g), g.sum(axis=0), mistakes, otherwise="Which outputs does `b[j]` reach?")
    return "What is copied on the way forward is summed on the way back."


@exercise
def revealing_gradient(g: Any) -> str:
    """Check that `g` tells a roll to the left from a roll to the right."""
    if np.shape(g) != (4,):
        raise Hint(f"Give four numbers. Yours has shape `{np.shape(g)}`.")
    if np.ptp(g) == 0:
        raise Hint("All your entries are equal, so it cannot show where each one went.")
    if np.allclose(np.roll(g, 1), np.roll(g, -1)):
        raise Hint("Your pattern repeats every two places, so left and right rolls agree on it.")
    return "A random `g` all but certainly works too, which is why checkers use one."
