"""Lessons 01 to 03: each mistake, as a student would write it, gets its own hint.

test_notebooks.py shows that the checkers accept the folded solutions.
"""

import math

import numpy as np
import pytest

import opslab
from opslab.course.exercises import gradients, pooling, rrelu


def overwriting_max(g, mask, shape):
    grad_x = np.zeros(math.prod(shape))
    grad_x[mask] += g
    return grad_x.reshape(shape)


def overwriting_mean(g, starts, stops, n):
    grad_x = np.zeros(n)
    for share, start, stop in zip(g, starts, stops, strict=True):
        grad_x[start:stop] = share / (stop - start)
    return grad_x


def slopes_of_shape(shape, upper=1 / 3):
    return lambda x, rng: opslab.rrelu(x, noise=rng.uniform(1 / 8, upper, shape))


WRONG_ANSWERS = [
    (gradients.central_difference, lambda f, x, h: (f(x + h) - f(x)) / h, "one-sided"),
    (gradients.central_difference, lambda f, x, h: (f(x + h) - f(x - h)) / h, "twice"),
    (gradients.central_difference, lambda f, x, h: (f(x + h) - f(x - h)) / 2 * h, "brackets"),
    (gradients.running_sum, lambda g: np.cumsum(g), "`J @ g`"),
    (gradients.running_sum, lambda g: np.cumsum(g[::-1]), "reverse order"),
    (gradients.bias, lambda g: g.mean(axis=0), "not averaged"),
    (gradients.bias, lambda g: g.sum(axis=1), "along each row"),
    (gradients.revealing_gradient, [2, 2, 2, 2], "equal"),
    (gradients.revealing_gradient, [1, 0, 1, 0], "every two"),
    (rrelu.backward_from_output, lambda g, y, a: g * a, "never scaled"),
    (rrelu.backward_from_output, lambda g, y, a: np.where(y > 0, g, g * a), "exactly 0"),
    (rrelu.mean_slope, lambda low, high: (low + high) / 2, "slope itself"),
    (rrelu.mean_slope, lambda low, high: 2 * low * high / (low + high), "evaluation slope"),
    (rrelu.some_rows, lambda x, row, seed: opslab.rrelu(x, rng=seed), "top rows"),
    (rrelu.some_rows, lambda x, row, seed: opslab.rrelu(x, rng=seed, offset=row), "elements"),
    (rrelu.channel_slopes, lambda x, rng: opslab.rrelu(x, rng=rng), "varies within"),
    (rrelu.channel_slopes, lambda x, rng: x * 0.2, "Positive inputs"),
    (rrelu.channel_slopes, slopes_of_shape((3, 1, 1)), "All the pictures"),
    (rrelu.channel_slopes, slopes_of_shape((4, 1, 1, 1)), "channels of a picture"),
    (rrelu.channel_slopes, slopes_of_shape((4, 3, 1, 1), upper=1), "between 1/8 and 1/3"),
    (pooling.count_sequences, lambda n, m: 2**m, "add up"),
    (pooling.count_sequences, lambda n, m: math.comb(m, n - m), "In general"),
    (pooling.backward_from_mask, overwriting_max, "won twice"),
    (pooling.average_backward, overwriting_mean, "overwrote"),
    (pooling.fovea, np.linspace(0, 300, 31), "integers"),
    (pooling.fovea, np.arange(0, 301, 10), "half as wide"),
    (pooling.fovea, np.round(150 + 150 * np.linspace(-1, 1, 31) ** 3).astype(int), "empty"),
]


@pytest.mark.parametrize(("checker", "answer", "hint"), WRONG_ANSWERS)
def test_a_plausible_mistake_gets_its_hint(checker, answer, hint):
    verdict = checker(answer)
    assert verdict.status == "wrong"
    assert hint in verdict.message
