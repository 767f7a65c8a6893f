import math
from itertools import product

import numpy as np

import opslab
from opslab.course.exercises import pooling as check
from tests.course.hints import assert_judges


def test_count_sequences():
    assert_judges(
        check.count_sequences,
        [
            lambda n, m: sum(sum(w) == n for w in product([n // m, n // m + 1], repeat=m)),
            lambda n, m: math.perm(m, n % m) / math.factorial(n % m),
        ],
        (lambda n, m: 2**m, "add up"),
        (math.comb, "among the inputs"),
        (lambda n, m: math.comb(m, n - m), "In general"),
    )


def test_backward_from_mask():
    def looping(dtype):
        def backward(g, mask, shape):
            grad_x = np.zeros(shape, dtype)
            for share, winner in zip(g.flat, mask.flat, strict=True):
                grad_x[divmod(winner, shape[1])] += dtype(share)
            return grad_x

        return backward

    def scattering(g, mask, shape):
        flat = np.zeros(math.prod(shape))
        return opslab.put_along_axis(flat, mask.ravel(), g.ravel(), 0, "add").reshape(shape)

    def overwriting(g, mask, shape):
        grad_x = np.zeros(math.prod(shape))
        grad_x[mask] += g
        return grad_x.reshape(shape)

    assert_judges(
        check.backward_from_mask,
        [looping(float), scattering],
        (overwriting, "won twice"),
        (looping(int), "holds integers"),
        (lambda *args: scattering(*args).ravel(), "input's shape"),
    )


def test_average_backward():
    def in_place(g, starts, stops, n):
        g /= stops - starts
        return np.cumsum(np.bincount(starts, g, n + 1) - np.bincount(stops, g, n + 1))[:n]

    def gathering(g, starts, stops, n, extra=0):
        windows = list(zip(g, starts, stops, strict=True))
        return [sum(s / (b - a + extra) for s, a, b in windows if a <= j < b) for j in range(n)]

    def overwriting(g, starts, stops, n):
        grad_x = np.zeros(n)
        for share, start, stop in zip(g, starts, stops, strict=True):
            grad_x[start:stop] = share / (stop - start)
        return grad_x

    assert_judges(
        check.average_backward,
        [in_place, gathering],
        (overwriting, "overwrote"),
        (lambda *args: gathering(*args, extra=1), "exclusive"),
    )


def test_fovea():
    assert_judges(
        check.fovea,
        [np.cumsum([0] + [20] * 5 + [5] * 20 + [20] * 5), [0, *range(136, 165), 300]],
        (np.linspace(0, 300, 31), "integers"),
        (np.arange(0, 300, 10), "31 edges"),
        (range(0, 301, 10), "half as wide"),
        (np.round(150 + 150 * np.linspace(-1, 1, 31) ** 3).astype(int), "empty"),
    )
