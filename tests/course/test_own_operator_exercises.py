import numpy as np

from opslab.course.exercises import own_operator as check
from tests.course.hints import assert_judges


def test_slope_from_output():
    def in_place(y, b):
        y *= 2 * y * 2
        y /= y + b
        return y

    assert_judges(
        check.slope_from_output,
        [in_place, lambda y, b: 1 - b / (4 * y**2 + b)],
        (lambda y, b: y * y / (y * y + 1), "b = 4"),
        (lambda y, b: y * y / (y * y + b), "Nearly"),
        (lambda y, b: y / (y + b / 4 * y), "brackets"),
    )


def test_both_tails():
    def by_sign(root):
        return lambda x, b: np.where(x < 0, b / (root(x, b) - x), root(x, b) + x) / 2

    def plain_root(x, b):
        return np.sqrt(x * x + b)

    def in_place(x, b):
        left = x < 0
        x[:] = abs(x) / 2 + abs(x + 1j * b**0.5) / 2
        x[left] = b / 4 / x[left]
        return x

    assert_judges(
        check.both_tails,
        [in_place, lambda x, b: b**0.5 / 2 * np.exp(np.arcsinh(x / b**0.5))],
        (lambda x, b: (x + plain_root(x, b)) / 2, "x + r cancels"),
        (lambda x, b: b / (2 * (plain_root(x, b) - x)), "r - x cancels"),
        (by_sign(plain_root), "x² overflows"),
        (by_sign(np.hypot), "root of `b`"),
    )


def test_assign_backward():
    def in_place(g, indices):
        grad = np.zeros(len(indices))
        for p in reversed(range(len(indices))):
            grad[p], g[indices[p]] = g[indices[p]], 0
        return grad

    def last_wins(g, indices):
        last = {index: p for p, index in enumerate(indices)}
        return [g[index] * (last[index] == p) for p, index in enumerate(indices)]

    assert_judges(
        check.assign_backward,
        [in_place, lambda g, indices: last_wins(g, indices % len(g))],
        (lambda g, indices: g[indices], "add's rule"),
        (lambda g, i: last_wins(g, i[::-1])[::-1], "not the first"),
        (last_wins, "2 and -1"),
    )
