"""The warp agrees with what really reaches each unit of a stack of pooling layers."""

import numpy as np
import pytest

import opslab
from opslab import reference, viz

PICTURE = np.random.default_rng(0).random((40, 50))


def stack_of(depth, **options):
    stack, size = [], PICTURE.shape
    for seed in range(depth):
        stack.append(opslab.pooling_regions(size, output_ratio=0.7, rng=seed, **options))
        size = stack[-1].output_size
    return stack


def reach(stack):
    """The first and last pixel, by row and by column, that can win each final unit."""
    places = np.indices(PICTURE.shape)
    extremes = np.stack([-places, places])
    for regions in stack:
        extremes = reference.fractional_max_pool2d(extremes, regions=regions)
    return abs(extremes)


def frame(ax):
    (left, top), (right, bottom) = ax.patches[0].get_bbox().get_points()
    return [top, left], [bottom, right]


@pytest.mark.parametrize("options", [{}, {"overlapping": True}, {"kernel_size": 3}])
def test_the_frame_holds_exactly_the_pixels_that_can_reach_the_unit(options):
    stack = stack_of(4, **options)
    first, last = reach(stack)
    for i, j in [(0, 0), (3, 7), (8, 10)]:
        ax = viz.pooling_warp(PICTURE, stack, unit=(i, j))
        np.testing.assert_allclose(frame(ax), [first[:, i, j], last[:, i, j] + 1], atol=1e-9)


def test_the_mesh_parts_the_units_and_the_warp_evens_them_out():
    stack = stack_of(4, sequence="random")
    first, _ = reach(stack)
    rows, columns = first[0, :, 0], first[1, 0]
    owner = np.searchsorted(columns, np.indices(PICTURE.shape)[1], "right") - 1
    ax = viz.pooling_warp(owner, stack)
    lines = np.array(ax.collections[0].get_segments())
    np.testing.assert_allclose(lines[: len(rows) - 1, 0, 1], rows[1:])
    np.testing.assert_allclose(lines[len(rows) - 1 :, 0, 0], columns[1:])
    warped = ax.child_axes[0].images[0].get_array()[0] * owner.max()
    even = (np.arange(len(warped)) + 0.5) * len(columns) // len(warped)
    np.testing.assert_allclose(warped, even)


def test_ratios():
    def title(*args, **options):
        return viz.pooling_warp(PICTURE, *args, **options).get_title("left")

    assert title() == "40 by 50 → 6 by 7 in 5 layers"
    assert title([0.5, (1, 0.4)]) == "40 by 50 → 20 by 10 in 2 layers"
    assert title(0.5, input_size=32) == "32 by 32 → 8 by 8 in 2 layers"
    assert title(1) == "40 by 50 → 40 by 50 in 1 layer (a line every 2 units)"
    assert frame(viz.pooling_warp(PICTURE, rng=3)) == frame(viz.pooling_warp(PICTURE, rng=3))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"layers": [1.5]}, "each ratio"),
        ({"layers": []}, "no pooling layer"),
        ({"unit": (6, 0)}, r"within \(6, 7\)"),
        ({"layers": [opslab.Regions((40, 50), [[5, 0], [0]], [[9, 5], [9]])]}, "in order"),
        ({"layers": [opslab.pooling_regions(40, 20)]}, "two axes"),
    ],
)
def test_a_bad_argument_is_named(arguments, words):
    with pytest.raises(ValueError, match=words):
        viz.pooling_warp(PICTURE, **arguments)


def test_a_record_is_traced_across_a_layer_that_halves_the_size():
    with opslab.record() as draws:
        for _ in range(2):
            x = opslab.fractional_max_pool2d(opslab.rrelu(PICTURE[None]), (20, 10))
            opslab.fractional_max_pool2d(x[:, ::2, ::2], (2, 5))
    for ax in (viz.pooling_warp(draws[:3]), viz.pooling_warp(PICTURE, draws[3:])):
        np.testing.assert_allclose(frame(ax), [[20, 20], [40, 30]])
        assert ax.images[0].get_array().shape == PICTURE.shape
    with pytest.raises(ValueError, match="one forward pass"):
        viz.pooling_warp(draws)
    with pytest.raises(ValueError, match="nothing else"):
        viz.pooling_warp(draws, rng=0)
