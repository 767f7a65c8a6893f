import numpy as np
import pytest

from opslab.course.exercises import bugs as check
from tests.course.hints import assert_judges


def test_counterexample():
    assert_judges(
        check.counterexample,
        [1, np.nan],
        ([np.nan, 1], "by luck"),
        ([-np.inf], "gets that one right"),
    )


def test_midpoint():
    assert_judges(
        check.midpoint,
        lambda a, b: a // 2 + b // 2 + (a & b & 1),
        (lambda a, b: (a + b) // 2, "wrapped"),
        (lambda a, b: a // 2 + b // 2, "odd numbers"),
        (lambda a, b: (a.astype(np.int64) + b) // 2, "No dtype is wider"),
    )


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        ({"indices": [0, 1, -1]}, "two values go to one cell"),
        ({"arr": [0, 0, 0]}, "old values"),
        ({"indices": [0, 0, 2]}, "negative index"),
        ({"values": [1, 2, 3]}, "float32"),
        ({"indices": [0, 0, 3]}, "must be valid"),
    ],
)
def test_one_hard_case(change, hint):
    case = {"arr": [1, 2, 3], "indices": [0, 0, -1], "values": [0.1, 0.2, 0.3]}
    assert check.one_hard_case(**case).passed
    assert hint in check.one_hard_case(**case | change).message
