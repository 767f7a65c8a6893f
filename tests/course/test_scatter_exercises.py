import numpy as np

from opslab import put_along_axis
from opslab.course.exercises import scatter as check
from tests.course.hints import assert_judges


def test_by_hand():
    assert_judges(
        check.by_hand, [4, 8, 2], ([4, 0, 2], "gets nothing"), ([17 / 3, 8, 11 / 3], "old values")
    )


def test_mean_backward():
    assert_judges(
        check.mean_backward,
        lambda g, i: g[i] / (1 + np.bincount(i)[i]),
        (lambda g, i: g[i] / np.bincount(i)[i], "old value is a member"),
        (lambda g, i: g[i], "rule for `add`"),
    )


def test_product_of_others():
    def divide_unless_zero(m):
        return [m.prod() / m[k] if m[k] else np.delete(m, k).prod() for k in range(len(m))]

    assert_judges(
        check.product_of_others,
        lambda m: np.cumprod([1, *m[:-1]]) * np.cumprod([1, *m[:0:-1]])[::-1],
        (lambda m: m.prod() / m, "Did you divide"),
        (divide_unless_zero, "underflows"),
    )


def test_group_softmax():
    def subtracting(top):
        def softmax(scores, groups, n):
            weights = np.exp(scores - top(scores, groups))
            return weights / np.bincount(groups, weights)[groups]

        return softmax

    def group_maximum(include_self):
        return lambda s, i: put_along_axis(np.zeros(3), i, s, 0, "amax", include_self)[i]

    assert_judges(
        check.group_softmax,
        subtracting(group_maximum(False)),
        (subtracting(group_maximum(True)), "starting 0"),
        (subtracting(lambda s, i: 0), "overflows"),
        (subtracting(lambda s, i: s.max()), "own maximum"),
    )
