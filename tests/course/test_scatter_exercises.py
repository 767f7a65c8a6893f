import numpy as np

from opslab import put_along_axis
from opslab.course.exercises import scatter as check
from tests.course.hints import assert_judges


def test_by_hand():
    assert_judges(
        check.by_hand,
        [np.array([4.0, 8.0, 2.0]), ((2 + 6) / 2, 8, (1 + 3) / 2)],
        ([4, 0, 2], "gets nothing"),
        ([5.67, 8, 3.67], "old values"),
        ([8, 8, 4], "sums"),
        ([4, 2], "Give 3 numbers"),
    )


def test_mean_backward():
    def in_place(g, indices):
        g /= 1 + np.bincount(indices, minlength=len(g))
        return g[indices]

    def lost_counts(g, indices):
        members = np.ones(len(g))
        members[indices] += 1
        return (g / members)[indices]

    assert_judges(
        check.mean_backward,
        [in_place, lambda g, i: g[i] / (1 + (i[:, None] == i).sum(axis=0))],
        (lambda g, i: g[i] / np.bincount(i)[i], "old value is a member"),
        (lambda g, i: g[i], "rule for `add`"),
        (lost_counts, "Every count is 2"),
        (lambda g, i: (g / (1 + np.bincount(i)))[i], "could not be broadcast"),
    )


def test_product_of_others():
    def in_place(m):
        after, before = np.cumprod(m[::-1])[::-1], 1
        for k, rest in enumerate([*after[1:], 1]):
            m[k], before = before * rest, before * m[k]
        return m

    def divide_unless_zero(m):
        return [m.prod() / m[k] if m[k] else np.delete(m, k).prod() for k in range(len(m))]

    assert_judges(
        check.product_of_others,
        [in_place, lambda m: np.where(np.eye(len(m)), 1, m).prod(axis=1)],
        (lambda m: m.prod() / m, "Did you divide"),
        (divide_unless_zero, "underflows"),
        (lambda m: m.cumprod() * m[::-1].cumprod()[::-1], "one member short"),
        (lambda m: [m[m != member].prod() for member in m], "two zeros"),
    )


def test_group_softmax():
    def subtracting(top):
        def in_place(scores, groups, n):
            scores -= top(scores, groups, n)
            np.exp(scores, out=scores)
            return scores / np.bincount(groups, scores)[groups]

        return in_place

    def of_group(reduce, include_self=False):
        return lambda s, i, n: put_along_axis(np.zeros(n), i, s, 0, reduce, include_self)[i]

    assert_judges(
        check.group_softmax,
        [
            subtracting(of_group("amax")),
            lambda s, i, n: np.exp(s - [np.logaddexp.reduce(s[i == k]) for k in i]),
        ],
        (subtracting(of_group("amax", include_self=True)), "starting 0"),
        (subtracting(of_group("amin")), "Only its maximum"),
        (subtracting(lambda s, i, n: 0), "overflows"),
        (subtracting(lambda s, i, n: s.max()), "own maximum"),
        (lambda s, i, n: np.exp(s) / np.exp(s).sum(), "Each group's should"),
    )
