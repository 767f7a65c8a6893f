import math

import numpy as np

from opslab.course.exercises import exp as check
from tests.course.hints import assert_judges


def test_sin_backward():
    def in_place(g, z):
        g *= np.cos(np.conjugate(z, out=z), out=z)
        return g

    assert_judges(
        check.sin_backward,
        [in_place, lambda g, z: np.conj(g.conj() * np.cosh(1j * z))],
        (lambda g, z: g * np.cos(z), "conjugate is missing"),
        (lambda g, z: (g * np.cos(z)).conj(), "not `g`"),
        (lambda g, z: g * np.sin(z).conj(), "Only exp"),
    )


def test_sinh():
    def in_place(z):
        np.expm1(z, out=z)
        return (z + z / (z + 1)) / 2

    assert_judges(
        check.sinh,
        [in_place, lambda z: np.exp(-z) * np.expm1(2 * z) / 2],
        (lambda z: (np.exp(z) - np.exp(-z)) / 2, "near 0"),
        (lambda z: np.where(abs(z) < 1e-8, z, (np.exp(z) - np.exp(-z)) / 2), "near 0"),
        (lambda z: np.expm1(z) - np.expm1(-z), "twice"),
        (lambda z: (np.expm1(z) + np.expm1(-z)) / 2, "You added"),
    )


def test_real_part():
    def by_logarithm(x, y):
        return np.exp(x + np.log(abs(np.cos(y))))

    assert_judges(
        check.real_part,
        [
            lambda x, y: np.sign(np.cos(y)) * by_logarithm(x, y),
            lambda x, y: math.prod([math.cos(y), *[math.exp(x / 4)] * 4]),
        ],
        (by_logarithm, "can be negative"),
        (lambda x, y: np.exp(x / 2) ** 2 * np.cos(y), "overflows before"),
        (lambda x, y: np.exp(x - 1) * np.cos(y) * np.e, "larger still"),
        (lambda x, y: np.exp(x - 100) * np.cos(y) * np.exp(100), "underflows"),
        (lambda x, y: math.exp(x) * math.cos(y), "raised `OverflowError"),
    )
