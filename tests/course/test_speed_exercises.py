import numpy as np

import opslab
from opslab.course.exercises import speed as check
from tests.course.hints import assert_judges


def test_least_time():
    assert_judges(
        check.least_time,
        [
            lambda work, moved, peak, bandwidth: work / min(peak, bandwidth * work / moved),
            lambda *kernel: np.divide(kernel[:2], kernel[2:]).max(),
        ],
        (lambda work, moved, peak, bandwidth: work / peak + moved / bandwidth, "overlap"),
        (lambda work, moved, peak, bandwidth: moved / bandwidth, "Which decides"),
        (lambda work, moved, peak, bandwidth: min(peak, bandwidth * work / moved), "asks for sec"),
    )


def test_no_temporaries():
    def by_operators(x, slopes, y):
        y[:] = x
        y *= slopes
        return np.fmax(y, x, y)

    assert_judges(
        check.no_temporaries,
        [by_operators, lambda x, s, y: opslab.rrelu(x, noise=s, out=y)],
        (lambda x, s, y: np.maximum(x, x * s, out=y), "you allocated"),
        (lambda x, s, y: np.maximum(x, x * s), "does not hold the result"),
        (lambda x, s, y: np.maximum(x, np.multiply(x, s, out=s), out=y), "You changed"),
        (lambda x, s, y: np.minimum(x, np.multiply(x, s, out=y), out=y), "which is larger"),
    )


def test_my_share():
    def long_runs_first(n, threads, t):
        length, extra = divmod(n, threads)
        return [i * length + min(i, extra) for i in (t, t + 1)]

    assert_judges(
        check.my_share,
        [long_runs_first, lambda n, k, t: np.linspace(0, n, k + 1).round().astype(int)[t : t + 2]],
        (lambda n, k, t: (n * t / k, n * (t + 1) / k), "Use `//`"),
        (lambda n, k, t: range(n * t // k, n * (t + 1) // k), "Return a pair"),
        (lambda n, k, t: (n // k * t, n // k * (t + 1)), "nobody takes element 8"),
        (lambda n, k, t: (-(-n // k) * t, -(-n // k) * (t + 1)), "leaves the array"),
        (lambda n, k, t: (n // k * t, n if t == k - 1 else n // k * (t + 1)), "longest"),
    )
