import numpy as np

from opslab.course.exercises import bugs as check
from tests.course.hints import assert_judges


def test_counterexample():
    assert_judges(
        check.counterexample,
        [(0, float("nan")), np.array([np.inf, 2, np.nan])],
        ([np.nan, 1], "by luck"),
        ([-np.inf], "gets that one right"),
        ([1, None], "Real numbers"),
    )


def test_midpoint():
    def in_place(a, b):
        both = a & b
        a ^= b
        a >>= 1
        return a + both

    def from_the_smaller(a, b):
        low, high = np.minimum(a, b), np.maximum(a, b)
        return low + (high - low) // 2

    assert_judges(
        check.midpoint,
        [in_place, lambda a, b: [(int(i) + int(j)) // 2 for i, j in zip(a, b, strict=True)]],
        (lambda a, b: (a + b) // 2, "sum wrapped"),
        (lambda a, b: a // 2 + b // 2, "odd numbers"),
        (lambda a, b: (a / 2 + b / 2).astype(a.dtype), "minus infinity"),
        (lambda a, b: a + (b - a) // 2, "unsigned difference"),
        (from_the_smaller, "signs are opposite"),
        (lambda a, b: (a.astype(np.int64) + b) // 2, "No dtype is wider"),
        (lambda a, b: np.floor(a / 2 + b / 2), "too few digits"),
    )


def test_one_hard_case():
    case = {"arr": [1, 2, 3], "indices": [0, 0, -1], "values": [0.1, 0.2, 0.3]}
    assert_judges(
        lambda change: check.one_hard_case(**case | change),
        [{}, {"arr": np.ones(2), "indices": np.int8([1, -1]), "values": (2**24 + 1, 1)}],
        ({"indices": [0, 1, -1]}, "two values go to one cell"),
        ({"arr": [0, 0, 0]}, "old values"),
        ({"indices": [0, 0, 2]}, "negative index"),
        ({"values": [1, 2, 3]}, "float32"),
        ({"indices": [0, 0, 3]}, "must be valid"),
        ({"indices": [0, 0]}, "one index for each"),
    )
