"""Checkers for the lesson on scatter reductions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from opslab import reference
from opslab.course._checking import Attempt, compare, exercise, expect


@exercise
def by_hand(answer: Any) -> str:
    """Check the result of one small scatter."""
    args = [9.0, 8.0, 7.0], [2, 0, -1, 0], [1.0, 2.0, 3.0, 6.0], 0
    mistakes: dict[str, Any] = {
        "The old values are no members here.": reference.put_along_axis(*args, "mean"),
        "Those are the sums. A mean also divides.": reference.put_along_axis(*args, "add", False),
        "Cell 1 gets nothing, so it keeps its value, whatever `include_self` says.": [4, 0, 2],
        "Index -1 is the last cell, so cell 2 has two members.": [4, 8, 1],
    }
    right = reference.put_along_axis(*args, "mean", include_self=False)
    expect(answer, right, mistakes, "List the members of each cell, then average them.")
    return "A cell that gets nothing is left alone, even with `include_self=False`."


@exercise
def mean_backward(answer: Attempt) -> str:
    """Check ``answer(g, indices)``, the gradient of the values in a 1-D mean."""
    scatters = [
        (np.array([6.0, 12, 4, 7]), np.array([2, 0, 2, 2, 0])),
        (np.array([1.0, -3, 0.5]), np.array([1, 2, 1])),
    ]
    compare(
        answer,
        lambda g, i: g[i] / (np.bincount(i)[i] + 1),
        {"Each value takes `g` of its cell, over the number of that cell's members.": scatters},
        {
            "That is the rule for `add`. Divide by the number of the cell's members.": (
                lambda g, i: g[i]
            ),
            "The cell's old value is a member too: add 1 to each count.": (
                lambda g, i: g[i] / np.bincount(i)[i]
            ),
            "Divide by the size of each value's own cell, not by all the values.": (
                lambda g, i: g[i] / len(i)
            ),
            "That is one share for each cell. Now let each value fetch its cell's.": (
                lambda g, i: g / (np.bincount(i, minlength=len(g)) + 1)
            ),
            "Every count is 2: `+=` adds only once where an index repeats. Try `np.bincount`.": (
                lambda g, i: g[i] / 2
            ),
        },
    )
    return "The backward pass of a scatter is a gather."


@exercise
def product_of_others(answer: Attempt) -> str:
    """Check ``answer(members)``, each member's product of the others."""
    cases: dict[str, list[float]] = {
        "Entry `k` is the product of the members before `k`, times that of those after it.": [
            2,
            3,
            5,
            7,
        ],
        "Right for positive whole numbers, but not for these.": [-2, 0.5, 3],
        "Right until a member is 0. Did you divide?": [2, 0, 4],
        "With two zeros, the others always include a zero.": [0, 3, 0],
        "Leave out one member, even if another has the same value.": [3, 3, 2],
        "The whole product underflows here, though the product of the others does not.": [1e-200]
        * 2,
        "A single member has no others, and an empty product is 1.": [5],
    }
    compare(
        answer,
        lambda members: reference.member_gradients(members, "mul"),
        {hint: [(np.array(members, float),)] for hint, members in cases.items()},
        {
            "Each sweep must stop one member short. Start it with a 1.": (
                lambda m: np.cumprod(m) * np.cumprod(m[::-1])[::-1]
            ),
            "The sweep from the right comes out backward. Reverse it again.": (
                lambda m: np.cumprod([1, *m[:-1]]) * np.cumprod([1, *m[:0:-1]])
            ),
        },
        atol=0,
    )
    return "Two sweeps and no division, so zeros need no special case."


@exercise
def group_softmax(answer: Attempt) -> str:
    """Check ``answer(scores, groups, n)``, a softmax within each group."""

    def right(scores: NDArray, groups: NDArray, n: int) -> NDArray:
        together = groups[:, None] == groups
        return 1 / np.exp(scores - scores[:, None]).sum(axis=1, where=together)

    groups, scores = np.array([0, 2, 0, 2, 2, 1]), np.array([1.0, -1.0, 2.0, 0.5, 0.0, 3.0])
    shifts = {
        "Divide each `exp(score)` by their sum over its own group.": [0, 0, 0],
        "`exp(1000)` overflows. Subtract each group's `amax` first.": [1000, 1000, 1000],
        "A group far below the top score underflows. Use each group's own maximum.": [1000, 0, 0],
        "Very negative scores fail. Is a starting 0 a member of your maximum?": [-1000, 0, 0],
    }
    cases = {hint: [(scores + np.take(by, groups), groups, 3)] for hint, by in shifts.items()}
    cases["Here some of the groups are empty."] = [(scores[:3], np.array([3, 1, 3]), 5)]
    cases["Scores in one group can be far apart. Only its maximum is safe to subtract."] = [
        (np.array([1000.0, -1000.0, 999.0]), np.array([0, 0, 0]), 1)
    ]
    over_all = "All the weights together sum to 1. Each group's should."
    compare(
        answer, right, cases, {over_all: lambda scores, groups, n: right(scores, 0 * groups, 1)}
    )
    return "This is how a graph attention layer weighs each node's neighbours."
