"""Notebook 10's checkers tell each plausible mistake from the others."""

import numpy as np
import pytest

from opslab.course.exercises import own_operator as check


def squareplus(root):
    def careful(x, b):
        total = root(x, b) + np.abs(x)
        return np.where(x < 0, b / total, total) / 2

    return careful


def plain_root(x, b):
    return np.sqrt(x * x + b)


def last_wins(g, indices):
    later = [index in indices[position + 1 :] for position, index in enumerate(indices)]
    return np.where(later, 0, g[indices])


@pytest.mark.parametrize(
    ("checker", "answer"),
    [
        (check.slope_from_output, lambda y, b: y * y / (y * y + b / 4)),
        (check.both_tails, squareplus(lambda x, b: np.hypot(x, np.sqrt(b)))),
        (check.assign_backward, lambda g, indices: last_wins(g, indices % len(g))),
    ],
)
def test_a_solution_is_accepted(checker, answer):
    assert checker(answer).passed


@pytest.mark.parametrize(
    ("checker", "answer", "hint"),
    [
        (check.slope_from_output, lambda y, b: y * y / (y * y + 1), "b = 4"),
        (check.slope_from_output, lambda y, b: y * y / (y * y + b), "Nearly"),
        (check.both_tails, lambda x, b: (x + plain_root(x, b)) / 2, "x + r cancels"),
        (check.both_tails, lambda x, b: b / (2 * (plain_root(x, b) - x)), "r - x cancels"),
        (check.both_tails, squareplus(plain_root), "hypot"),
        (check.assign_backward, lambda g, indices: g[indices], "add's rule"),
        (check.assign_backward, lambda g, i: last_wins(g, i[::-1])[::-1], "not the first"),
        (check.assign_backward, last_wins, "-1"),
    ],
)
def test_a_mistake_gets_its_hint(checker, answer, hint):
    verdict = checker(answer)
    assert verdict.status == "wrong"
    assert hint in verdict.message
