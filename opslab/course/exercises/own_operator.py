"""Checkers for the lesson on writing an operator."""

from decimal import Context, Decimal, localcontext

import numpy as np
from numpy.typing import NDArray

from opslab.course._checking import Attempt, compare, exercise


@exercise
def slope_from_output(answer: Attempt) -> str:
    """Check ``answer(y, b)``, squareplus's slope from its output alone."""
    outputs = [(np.array([1.0, 2, 4]), 16.0), (np.array([0.1, 1, 30]), 4.0), (np.ones(1), 0.5)]
    compare(
        answer,
        lambda y, b: y / (y + b / (4 * y)),
        {"Squaring r = 2y - x gives x = y - b / (4y). The slope is y / r.": outputs},
        {
            "That is still the rule for b = 4. Where should `b` appear?": (
                lambda y, b: y**2 / (y**2 + 1)
            ),
            "Nearly: at b = 4 this must give the old rule, y² / (y² + 1).": (
                lambda y, b: y**2 / (y**2 + b)
            ),
            "That is the root r. The slope is y / r.": lambda y, b: y + b / (4 * y),
            "`b / 4 * y` multiplies by `y`. Add brackets.": lambda y, b: y / (y + b / 4 * y),
        },
    )
    return "The backward pass can now forget x, which saves memory in a deep network."


@exercise
def both_tails(answer: Attempt) -> str:
    """Check ``answer(x, b)``, squareplus that is accurate far out on both sides."""

    def right(x: NDArray, b: float) -> NDArray:
        with localcontext(Context(prec=450)):  # digits enough to survive the cancellation
            return np.array([(n + (n * n + Decimal(b)).sqrt()) / 2 for n in map(Decimal, x)], float)

    cases = {
        "The function is (x + r) / 2, where r is the root of x² + b.": [-3, 0, 3],
        "On the left, x + r cancels. Use b / (2 (r - x)) there.": [-1e9, -1e5],
        "On the right, r - x cancels. Choose the form by the sign, with `np.where`.": [1e5, 1e9],
        "Nearly. Far out, x² overflows although y does not. Try `np.hypot`.": [-1e200, 1e200],
    }
    arguments = {hint: [(np.array(x, float), b) for b in (16.0, 0.5)] for hint, x in cases.items()}
    mistakes = {
        "`np.hypot` squares both its arguments, so give it the root of `b`.": (
            lambda x, b: np.where(x < 0, b / (np.hypot(x, b) - x), np.hypot(x, b) + x) / 2
        )
    }
    compare(answer, right, arguments, mistakes, atol=0)
    return "No cancellation on either side, and no needless overflow."


@exercise
def assign_backward(answer: Attempt) -> str:
    """Check ``answer(g, indices)``, the gradient of the values in a 1-D assign."""

    def right(g: NDArray, indices: NDArray) -> NDArray:
        cells = indices % len(g)
        return np.where([cell in cells[p + 1 :] for p, cell in enumerate(cells)], 0, g[cells])

    g = np.array([10.0, -20.0, 0.5])
    compare(
        answer,
        right,
        {
            "A value gets `g` of its cell if no later value goes there, and 0 otherwise.": [
                (g, np.array([0, 2, 0, 0, 1])),
                (g, np.array([1, 1])),
            ],
            "Nearly. With three cells, the indices 2 and -1 name the same one.": [
                (g, np.array([2, -1])),
                (g, np.array([-1, -3, 2])),
            ],
        },
        {
            "That is add's rule. An overwritten value has no effect, so it gets 0.": (
                lambda g, i: g[i]
            ),
            "The last write wins, not the first.": lambda g, i: right(g, i[::-1])[::-1],
            "Nothing is shared: the last write gets all of `g`.": (
                lambda g, i: g[i] / (i[:, None] == i).sum(axis=1)
            ),
        },
    )
    return "Duplicates and negative indices: the two cases that the big frameworks got wrong."
