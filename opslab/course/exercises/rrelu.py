"""Checkers for the lesson on RReLU."""

from collections.abc import Callable
from typing import Any

import numpy as np

import opslab
from opslab.course._checking import Attempt, Hint, compare, exercise, matches, numbers


@exercise
def backward_from_output(answer: Attempt) -> str:
    """Check ``answer(g, y, slopes)``, a backward pass that has lost `x`."""
    row = np.array([[2, -3, -5, 7], [-0.5, 1, -4, 2], [0.25, 0.2, 0.3, 0.125]])
    square = np.array([[[1, 2], [-3, 4]], [[-1, -2], [3, -1e-9]], [[0.5, 2], [0.1, 0.2]]])
    zero = np.array([[2, 3], [0, -1], [0.25, 0.2]])
    compare(
        answer,
        lambda g, y, slopes: g * np.where(y < 0, slopes, 1),
        {
            "The gradient is `g` times the noise, which is the slope where `x` was negative.": [
                tuple(row),
                tuple(square),
            ],
            "Nearly: at exactly 0 the noise is 1, so test with `<`.": [tuple(zero)],
        },
        {
            "That is the local derivative. The chain rule multiplies it by `g`.": (
                lambda g, y, slopes: np.where(y < 0, slopes, 1)
            ),
            "Positive inputs were never scaled, so their gradient passes unchanged.": (
                lambda g, y, slopes: g * slopes
            ),
            "That is ReLU's rule. Negative inputs get gradient too.": (
                lambda g, y, slopes: g * (y > 0)
            ),
            "The sign of `g` plays no part. It was the sign of `x` that chose the slope.": (
                lambda g, y, slopes: np.where(g < 0, g * slopes, g)
            ),
        },
    )
    return "This fails if a slope can be 0, or if a product underflows: `y` then loses the sign."


@exercise
def mean_slope(answer: Attempt) -> str:
    """Check ``answer(lower, upper)``, the mean of the slope when its divisor is uniform."""

    def right(lower: float, upper: float) -> float:
        return np.log(upper / lower) / (1 / lower - 1 / upper)

    bounds = [(0.1, 0.5), (1 / 8, 1 / 3), (0.3, 0.9)]
    compare(
        answer,
        right,
        {"The mean of 1 / d is its integral over d, divided by the length of d's range.": bounds},
        {
            "That is the mean when the slope itself is uniform.": lambda a, b: (a + b) / 2,
            "That is 1 / mean(d), the evaluation slope. You want mean(1 / d), which is larger.": (
                lambda a, b: 2 / (1 / a + 1 / b)
            ),
            "That is the integral. Divide by the length of the interval of d.": (
                lambda a, b: np.log(b / a)
            ),
            "You divided by the length of the slopes' range. It is d that is uniform.": (
                lambda a, b: np.log(b / a) / (b - a)
            ),
            "The sign is flipped: d runs from `1 / upper` up to `1 / lower`.": (
                lambda a, b: -right(a, b)
            ),
        },
        rtol=1e-4,  # room for a numerical integral
    )
    return "So with a uniform divisor, evaluation is a little flatter than the average draw."


@exercise
def some_rows(answer: Attempt) -> str:
    """Check ``answer(rows, first_row, seed)``, which must match the whole matrix's RReLU."""

    def from_position(offset: int) -> Callable[..., Any]:
        return lambda rows, first_row, seed: opslab.rrelu(rows, rng=seed, offset=offset)

    def whole(rows: Any, first_row: int, seed: int) -> Any:
        matrix = np.pad(rows, [(first_row, 0), (0, 0)])
        return opslab.rrelu(matrix, rng=seed)[first_row:]

    x = -np.arange(1.0, 16.0).reshape(3, 5)
    blocks = [(x, 2, 11), (x.T + 4, 7, 0), (x, 0, 5)]
    mistakes = {
        "These are the slopes of the top rows. Say where yours start, with `offset=`.": 0,
        "`offset` counts elements, not rows.": 2,
        "A row has `rows.shape[1]` elements, not `len(rows)`.": 6,
    }
    count = "How many elements lie in the 2 rows above yours?"
    mistakes |= {f"Your slopes start at position {k}. {count}": k for k in range(1, 40)}
    hint = "A slope depends on the key, `rng=seed`, and on its position in the whole matrix."
    compare(answer, whole, {hint: blocks}, {k: from_position(v) for k, v in mistakes.items()})
    return "Threads and GPU blocks share an array in just this way."


@exercise
def channel_slopes(answer: Attempt) -> str:
    """Check ``answer(x, rng)``: one slope in [1/8, 1/3] for each channel of each picture."""
    first_slopes = []
    for seed, shape in enumerate([(8, 6, 3, 4), (5, 5, 5, 5)]):
        x = -np.random.default_rng(seed).uniform(1, 2, shape)
        x[..., 0, 0] = 2
        y = numbers(answer(x, np.random.default_rng(seed)))
        if y.shape != x.shape:
            raise Hint(f"Return the output, of shape `{x.shape}`. Yours has shape `{y.shape}`.")
        if not matches(y[..., 0, 0], x[..., 0, 0]):
            raise Hint("Positive inputs must come out as they went in. `noise=` sees to that.")
        slopes = (y / x).reshape(*shape[:2], -1)[..., 1:]
        if not ((slopes >= 1 / 8 - 1e-6) & (slopes <= 1 / 3 + 1e-6)).all():
            span = f"{slopes.min():.3g} to {slopes.max():.3g}"
            raise Hint(f"The slopes must lie between 1/8 and 1/3. Yours run from {span}.")
        if np.ptp(slopes, axis=2).max() > 1e-6:
            raise Hint(
                "The slope varies within a channel. Give rows and columns length 1 in the draw."
            )
        if np.ptp(slopes, axis=1).min() < 1e-6:
            raise Hint("The channels of a picture share a slope. Each needs its own.")
        if np.ptp(slopes, axis=0).min() < 1e-6:
            raise Hint("All the pictures share their slopes. Each needs its own.")
        first_slopes.append(slopes.flat[0])
    if matches(*first_slopes):
        raise Hint("Every call gets the same slopes. Draw them from `rng`.")
    return "That is a new operator, with opslab's kernels and gradient."
