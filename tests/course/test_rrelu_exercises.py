import numpy as np

import opslab
from opslab.course.exercises import rrelu as check
from tests.course.hints import assert_judges


def test_backward_from_output():
    def in_place(g, y, slopes):
        g[y < 0] *= slopes[y < 0]
        return g

    def wipes(g, y, slopes):
        g *= 0
        return g

    assert_judges(
        check.backward_from_output,
        [in_place, lambda g, y, a: g * a ** (y < 0)],
        (wipes, "gives `[0, -0, -0, 0]`"),
        (lambda g, y, a: g * a, "never scaled"),
        (lambda g, y, a: np.where(y > 0, g, g * a), "exactly 0"),
        (lambda g, y, a: opslab.rrelu(g, noise=a), "sign of `g`"),
    )


def test_mean_slope():
    assert_judges(
        check.mean_slope,
        [
            lambda a, b: a * b * (np.log(b) - np.log(a)) / (b - a),
            lambda a, b: np.mean(1 / np.linspace(1 / b, 1 / a, 100_000)),
        ],
        (lambda a, b: (a + b) / 2, "slope itself"),
        (lambda a, b: 2 * a * b / (a + b), "evaluation slope"),
        (lambda a, b: np.log(b / a) / (b - a), "slopes' range"),
    )


def test_some_rows():
    def in_place(rows, first, seed):
        for i, row in enumerate(rows, first):
            opslab.rrelu(row, rng=seed, offset=i * len(row), out=row)
        return rows

    def padded(rows, first, seed):
        return opslab.rrelu(np.vstack([rows[:1]] * first + [rows]), rng=seed)[first:]

    def starting(offset):
        return lambda x, first, seed: opslab.rrelu(x, rng=seed, offset=offset(x, first))

    assert_judges(
        check.some_rows,
        [in_place, padded],
        (starting(lambda x, first: 0), "top rows"),
        (starting(lambda x, first: first), "elements, not rows"),
        (starting(lambda x, first: first * len(x)), "not `len(rows)`"),
        (starting(lambda x, first: (first - 1) * x.shape[1]), "position 5."),
        (starting(lambda x, first: first * x.size), "position 30."),
        (lambda x, first, seed: opslab.rrelu(x, offset=first * x.shape[1]), "`rng=seed`"),
    )


def test_channel_slopes():
    def in_place(x, rng):
        for picture in x:
            for plane in picture:
                plane[plane < 0] *= rng.uniform(1 / 8, 1 / 3)
        return x

    def drawing(shape, upper=1 / 3):
        return lambda x, rng: opslab.rrelu(x, noise=rng.uniform(1 / 8, upper, shape(*x.shape[:2])))

    right = drawing(lambda n, c: (n, c, 1, 1))
    assert_judges(
        check.channel_slopes,
        [in_place, lambda x, rng: np.maximum(x, x / rng.uniform(3, 8, x[..., :1, :1].shape))],
        (lambda x, rng: opslab.rrelu(x, rng=rng), "varies within"),
        (lambda x, rng: x * 0.2, "Positive inputs"),
        (drawing(lambda n, c: (c, 1, 1)), "All the pictures"),
        (drawing(lambda n, c: (n, 1, 1, 1)), "channels of a picture"),
        (drawing(lambda n, c: (n, c, 1, 1), upper=1 / 8 + 1 / 3), "between 1/8 and 1/3"),
        (drawing(lambda n, c: (n, c)), "raised `ValueError"),
        (lambda x, rng: right(x, np.random.default_rng(3)), "Every call"),
    )
