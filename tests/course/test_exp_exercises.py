import numpy as np

from opslab.course.exercises import exp as check
from tests.course.hints import assert_judges


def test_sin_backward():
    assert_judges(
        check.sin_backward,
        lambda g, z: g * np.cos(z).conj(),
        (lambda g, z: g * np.cos(z), "conjugate is missing"),
        (lambda g, z: (g * np.cos(z)).conj(), "not `g`"),
    )


def test_sinh():
    assert_judges(
        check.sinh,
        lambda z: (np.expm1(z) - np.expm1(-z)) / 2,
        (lambda z: (np.exp(z) - np.exp(-z)) / 2, "near 0"),
        (lambda z: np.expm1(z) - np.expm1(-z), "twice"),
    )


def test_real_part():
    assert_judges(
        check.real_part,
        lambda x, y: np.exp(x / 2) * np.cos(y) * np.exp(x / 2),
        (lambda x, y: np.exp(x / 2) ** 2 * np.cos(y), "overflows before"),
        (lambda x, y: np.exp(x - 100) * np.cos(y) * np.exp(100), "underflows"),
    )
