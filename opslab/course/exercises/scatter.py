"""Checkers for the lesson on scatter reductions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opslab import reference
from opslab.course._checking import Hint, exercise, expect


@exercise
def by_hand(answer: Any) -> str:
    arr, indices, values = [9.0, 8.0, 7.0], [2, 0, -1, 0], [1.0, 2.0, 3.0, 6.0]
    mistakes: dict[str, Any] = {
        "The old values are no members here.": reference.put_along_axis(
            arr, indices, values, 0, "mean"
        ),
        "Cell 1 gets nothing, so it keeps its value, whatever `include_self` says.": [4, 0, 2],
        "Index -1 is the last cell, so cell 2 has two members.": [4, 8, 1],
    }
    right = reference.put_along_axis(arr, indices, values, 0, "mean", include_self=False)
    expect(answer, right, mistakes, otherwise="List the members of each cell, then average them.")
    return "A cell that gets nothing is left alone, even with `include_self=False`."


@exercise
def mean_backward(answer: Callable[..., Any]) -> str:
    g, indices = np.array([6.0, 10.0, 4.0, 7.0]), np.array([2, 0, 2, 2, 0])
    received = np.bincount(indices, minlength=len(g))[indices]
    mistakes = {
        "That is the rule for `add`. Divide by the number of the cell's members.": g[indices],
        "The cell's old value is a member too: add 1 to each count.": g[indices] / received,
        "Divide by the size of each value's own cell, not by all the values.": g[indices] / 5,
    }
    expect(
        answer(g, indices),
        g[indices] / (received + 1),
        mistakes,
        otherwise="Each value takes `g` of its cell, over that cell's count. Try `np.bincount`.",
    )
    return "The backward pass of a scatter is a gather."


@exercise
def product_of_others(answer: Callable[..., Any]) -> str:
    cases = {
        "Multiply the running product from the left by the one from the right.": [2, 3, 5, 7],
        "Right until a member is 0. Did you divide?": [2, 0, 4],
        "With two zeros, the others always include a zero.": [0, 3, 0],
        "The whole product underflows here, though the product of the others does not.": [
            1e-200,
            1e-200,
        ],
        "A single member has no others, and an empty product is 1.": [5],
    }
    for hint, members in cases.items():
        with np.errstate(all="ignore"):
            got = answer(np.array(members, float))
        right = reference.member_gradients(np.array(members, float), "mul")
        expect(got, right, otherwise=f"Wrong for `{members}`. {hint}")
    return "Two sweeps and no division, so zeros need no special case."


@exercise
def group_softmax(answer: Callable[..., Any]) -> str:
    groups, scores = np.array([0, 2, 0, 2, 2, 1]), np.array([1.0, -1.0, 2.0, 0.5, 0.0, 3.0])
    weights = np.exp(scores)
    right = weights / np.bincount(groups, weights)[groups]
    expect(
        answer(scores.copy(), groups, 3),
        right,
        {"All six weights sum to 1. Each group's should.": weights / weights.sum()},
        otherwise="Scatter-add `exp(scores)` into the groups, gather the sums back, and divide.",
    )
    for shift, hint in [
        ([1000, 1000, 1000], "`exp(1000)` overflows. Subtract each group's `amax` first."),
        ([1000, 0, 0], "A group far below the top score underflows. Use each group's own maximum."),
        ([-1000, 0, 0], "Very negative scores fail. Is a starting 0 a member of your maximum?"),
    ]:
        with np.errstate(all="ignore"):
            got = answer(scores + np.array(shift)[groups], groups, 3)
        if not np.allclose(got, right):
            raise Hint(hint)
    return "This is how a graph attention layer weighs each node's neighbours."
