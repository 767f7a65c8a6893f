import numpy as np

from opslab.course.exercises import gradients as check
from tests.course.hints import assert_judges


def test_central_difference():
    assert_judges(
        check.central_difference,
        [
            lambda f, x, h: np.polyfit([x - h, x + h], [f(x - h), f(x + h)], 1)[0],
            lambda f, x, h: ((f(x + h) - f(x)) / h + (f(x) - f(x - h)) / h) / 2,
        ],
        (lambda f, x, h: (f(x + h) - f(x)) / h, "left of `x`"),
        (lambda f, x, h: (f(x) - f(x - h)) / h, "right of `x`"),
        (lambda f, x, h: (f(x + h / 2) - f(x - h / 2)) / h, "half the step"),
        (lambda f, x, h: (f(x + h) - f(x - h)) / h, "twice"),
        (lambda f, x, h: (f(x + h) - f(x - h)) / 2 * h, "multiplies by `h`"),
        (lambda f, x, h: f(x + h) - f(x - h) / (2 * h), "round the subtraction"),
        (lambda f, x, h: (np.exp(x + h) - np.exp(x - h)) / (2 * h), "(sin, -2, 0.75)"),
    )


def test_running_sum():
    def in_place(g):
        for j in reversed(range(len(g) - 1)):
            g[j] += g[j + 1]
        return g

    assert_judges(
        check.running_sum,
        [in_place, lambda g: [sum(g[j:]) for j in range(len(g))]],
        (np.cumsum, "`J @ g`"),
        (lambda g: np.cumsum(g[::-1]), "reverse order"),
        (lambda g: np.cumsum(g)[::-1], "start at the back"),
        (lambda g: g.sum() - g.cumsum(), "itself too"),
    )


def test_bias():
    def in_place(g):
        for row in g[1:]:
            g[0] += row
        return g[0]

    def wipes(g):
        g *= 0
        return g[0]

    assert_judges(
        check.bias,
        [in_place, lambda g: np.ones((1, len(g))) @ g],
        (wipes, "Which outputs"),
        (lambda g: g, "gradient of `x`"),
        (lambda g: g.mean(axis=0), "not averaged"),
        (lambda g: g.sum(axis=1), "along each row"),
        (lambda g: g[0] + g[1], "Which outputs"),
    )


def test_revealing_gradient():
    assert_judges(
        check.revealing_gradient,
        [np.arange(4), (1e-12, 0, 0, 0)],
        ([2, 2, 2, 2], "equal"),
        ([1, 0, 1, 0], "every two"),
        ([np.nan] * 4, "finite"),
        ([1, 2, 3], "four"),
    )
