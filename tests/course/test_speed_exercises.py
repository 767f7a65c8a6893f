import numpy as np

from opslab.course.exercises import speed as check
from tests.course.hints import assert_judges


def test_least_time():
    assert_judges(
        check.least_time,
        lambda work, moved, peak, bandwidth: max(work / peak, moved / bandwidth),
        (lambda work, moved, peak, bandwidth: work / peak + moved / bandwidth, "overlap"),
        (lambda work, moved, peak, bandwidth: moved / bandwidth, "slower of its two"),
    )


def test_no_temporaries():
    assert_judges(
        check.no_temporaries,
        lambda x, s, y: np.maximum(x, np.multiply(x, s, out=y), out=y),
        (lambda x, s, y: np.maximum(x, x * s, out=y), "you allocated"),
        (lambda x, s, y: np.maximum(x, np.multiply(x, s, out=s), out=y), "You changed"),
    )


def test_my_share():
    assert_judges(
        check.my_share,
        lambda n, k, t: (n * t // k, n * (t + 1) // k),
        (lambda n, k, t: (n // k * t, n // k * (t + 1)), "nobody takes element 8"),
        (lambda n, k, t: (-(-n // k) * t, -(-n // k) * (t + 1)), "leaves the array"),
        (lambda n, k, t: (n // k * t, n if t == k - 1 else n // k * (t + 1)), "longest"),
    )
