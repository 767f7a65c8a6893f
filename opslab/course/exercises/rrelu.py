"""Checkers for the lesson on RReLU."""

from collections.abc import Callable
from typing import Any

import numpy as np

import opslab
from opslab.course._checking import Hint, exercise, expect, matches


@exercise
def backward_from_output(answer: Callable[..., Any]) -> str:
    """Check ``answer(g, y, slopes)``, a backward pass that has lost `x`."""
    g, y = np.array([2.0, 3.0, 5.0, 7.0]), np.array([-0.5, 0.0, 4.0, -1.0])
    slopes = np.array([0.25, 0.2, 0.3, 0.125])
    noise = np.where(y < 0, slopes, 1)
    mistakes = {
        "That is the local derivative. The chain rule multiplies it by `g`.": noise,
        "Positive inputs were never scaled, so their gradient passes unchanged.": g * slopes,
        "Nearly: at exactly 0 the noise is 1, so test with `<`.": g * np.where(y <= 0, slopes, 1),
        "That is ReLU's rule. Negative inputs get gradient too.": g * (y > 0),
    }
    otherwise = "A positive slope keeps the sign, so `y < 0` exactly where `x < 0`."
    expect(answer(g, y, slopes), g * noise, mistakes, otherwise=otherwise)
    return "This fails if a slope can be 0, or if a product underflows: `y` then loses the sign."


@exercise
def mean_slope(answer: Callable[..., Any]) -> str:
    """Check ``answer(lower, upper)``, the mean of the slope when its divisor is uniform."""
    lower, upper = 0.1, 0.5
    right = lower * upper * np.log(upper / lower) / (upper - lower)
    mistakes = {
        "That is the mean when the slope itself is uniform.": (lower + upper) / 2,
        "That is 1 / mean(d), the evaluation slope. You want mean(1 / d), which is larger.": (
            2 / (1 / lower + 1 / upper)
        ),
        "That is the integral. Divide by the length of the interval of d.": np.log(upper / lower),
        "The sign is flipped: d runs from `1 / upper` up to `1 / lower`.": -right,
    }
    otherwise = "Integrate 1 / d from `1 / upper` to `1 / lower`, and divide by that length."
    expect(answer(lower, upper), right, mistakes, otherwise=otherwise, rtol=1e-6)
    return "So with a uniform divisor, evaluation is a little flatter than the average draw."


@exercise
def some_rows(answer: Callable[..., Any]) -> str:
    """Check ``answer(rows, first_row, seed)``, which must match the whole matrix's RReLU."""
    x, first, seed = -np.arange(1.0, 31.0).reshape(6, 5), 2, 11
    rows = x[first:]
    mistakes = {
        "These are the slopes of the top rows. Say where yours start, with `offset=`.": (
            opslab.rrelu(rows, rng=seed)
        ),
        "`offset` counts elements, not rows.": opslab.rrelu(rows, rng=seed, offset=first),
        "A row has `rows.shape[1]` elements, not `len(rows)`.": (
            opslab.rrelu(rows, rng=seed, offset=first * len(rows))
        ),
    }
    right = opslab.rrelu(x, rng=seed)[first:]
    otherwise = "Pass `rng=seed`, so that every chunk uses the same key."
    expect(answer(rows, first, seed), right, mistakes, otherwise=otherwise)
    return "Threads and GPU blocks share an array in just this way."


@exercise
def channel_slopes(answer: Callable[..., Any]) -> str:
    """Check ``answer(x, rng)``: one slope in [1/8, 1/3] for each channel of each picture."""
    x = np.full((4, 3, 5, 6), -1.0)
    x[..., 0, 0] = 2
    y = np.asarray(answer(x, np.random.default_rng(0)))
    if y.shape != x.shape:
        raise Hint(f"Return the output, of shape `{x.shape}`. Yours has shape `{y.shape}`.")
    if not matches(y[..., 0, 0], x[..., 0, 0]):
        raise Hint("Positive inputs were scaled too. `noise=` leaves those alone for you.")
    slopes = -y[..., 1:, :]
    if np.ptp(slopes, axis=(2, 3)).any():
        raise Hint("The slope varies within a channel. Give rows and columns length 1 in the draw.")
    if not np.ptp(slopes, axis=1).all():
        raise Hint("The channels of a picture share a slope. Each needs its own.")
    if not np.ptp(slopes, axis=0).all():
        raise Hint("All the pictures share their slopes. Each needs its own.")
    if not ((slopes >= 1 / 8) & (slopes <= 1 / 3)).all():
        raise Hint("The pattern is right, but the slopes must lie between 1/8 and 1/3.")
    return "That is a new operator, with opslab's kernels and gradient."
