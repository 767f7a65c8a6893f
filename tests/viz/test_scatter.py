import numpy as np
import pytest
from matplotlib.patches import FancyArrowPatch

from opslab import viz

ARR, INDICES, VALUES = [2.0, 1.0, 3.0], [0, -1, 0], [0.0, 3.0, 4.0]


def rows(ax):
    """The text of each line of the drawing, under the name at its left."""
    lines = {}
    for text in sorted(ax.texts, key=lambda text: text.get_position()[0]):
        lines.setdefault(round(text.get_position()[1], 2), []).append(text.get_text())
    return {name: " ".join(rest) for name, *rest in lines.values()}


def arrows(ax):
    return sum(isinstance(each, FancyArrowPatch) for each in ax.get_children())


def test_forward_has_an_arrow_for_each_member():
    ax = viz.scatter(ARR, INDICES, VALUES, reduce="add")
    assert (rows(ax)["result"], arrows(ax)) == ("6 1 6", 6)
    ax = viz.scatter(ARR, INDICES, VALUES, reduce="add", include_self=False)
    assert (rows(ax)["result"], arrows(ax)) == ("4 1 3", 4)


@pytest.mark.parametrize(
    ("reduce", "grad_values", "grad_arr", "live"),
    [
        ("mul", "8 3 0", "0 1 3", 4),
        ("amax", "0 0.5 1", "0 1 0.5", 4),
        ("assign", "0 1 1", "0 1 0", 3),
    ],
)
def test_backward_has_an_arrow_where_gradient_flows(reduce, grad_values, grad_arr, live):
    ax = viz.scatter(ARR, INDICES, VALUES, reduce=reduce, grad=1)
    assert (rows(ax)["grad_values"], rows(ax)["grad_arr"]) == (grad_values, grad_arr)
    assert arrows(ax) == live


def test_one_lane_of_a_broadcast_scatter():
    ax = viz.scatter(np.zeros((2, 3)), [[1], [1]], [[1, 2, 3], [4, 5, 6]], 0, "add", lane=[-1])
    assert (rows(ax)["values"], rows(ax)["result"]) == ("3 6", "0 9")
    assert "lane [:, 2]" in ax.get_title("left")


@pytest.mark.parametrize(("lane", "result"), [(0, "0 5"), (1, "0 0")])
def test_the_leading_corner_rule(lane, result):
    ax = viz.scatter(np.zeros((2, 2)), [[1]], [[5, 6], [7, 8]], 1, broadcast=False, lane=[lane])
    assert rows(ax)["result"] == result


def test_a_long_lane_is_cropped_but_counted_in_full():
    ax = viz.scatter(np.zeros(5000, int), np.full(100_000, -1, np.int8), 1, reduce="add")
    assert rows(ax)["result"].endswith("0 100000")
    assert rows(ax)["cell"].endswith("8 4999")
    assert "10 of 100,000 values and 10 of 5,000 cells" in ax.get_title("left")


def test_bad_input():
    with pytest.raises(IndexError):
        viz.scatter(ARR, [3], [1.0])
    with pytest.raises(ValueError, match="lane must be"):
        viz.scatter([ARR], [INDICES], [VALUES], lane=[1])
    with pytest.raises(TypeError, match="no gradient"):
        viz.scatter([1, 2], [0], [1], grad=1)


def test_the_explorer_offers_only_valid_indices_and_redraws():
    explorer = viz.explore("scatter")
    before, index = bytes(explorer.picture.value), explorer.controls["last_index"]
    index.value = 99
    assert index.value == 2
    assert bytes(explorer.picture.value) != before
