"""The pooling figures show the windows and winners that the plain reference finds."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import opslab
from opslab import reference, viz

PLANE = np.random.default_rng(0).permutation(60 * 110).reshape(60, 110)


def winners(plane, *sizes, **options):
    _, mask = reference.fractional_max_pool2d(plane, *sizes, return_mask=True, **options)
    return np.isin(np.arange(plane.size), mask).reshape(plane.shape)


def test_the_staircase_has_a_step_for_each_window():
    ax = Figure().subplots()
    assert viz.pooling_sequence(7, 4, 2, 0.6, ax=ax) is ax
    spans = [path.get_extents().intervalx.tolist() for path in ax.collections[0].get_paths()]
    assert spans == [[0, 2], [1, 3], [3, 5], [5, 7]]


@pytest.mark.parametrize("options", [{}, {"overlapping": True}, {"kernel_size": 3}])
def test_dots_in_a_crop_are_the_whole_pictures_winners(options):
    ax = viz.pooling_regions(PLANE, (40, 70), random_u=0.4, centre=(59, 30), **options)
    columns, rows = np.floor(ax.lines[0].get_data()).astype(int)
    assert ax.get_title("left") == "60 by 110 → 40 by 70 (cropped)"
    assert len(rows) == 14 * 14
    assert rows.max() == 59
    assert winners(PLANE, (40, 70), random_u=0.4, **options)[rows, columns].all()


def test_coverage_of_fixed_windows_is_their_winners():
    ax = viz.pooling_coverage(PLANE, (9, 13), random_u=0.4, overlapping=True, draws=2)
    left, right, _, _ = ax.images[0].get_extent()
    expected = winners(PLANE, (9, 13), random_u=0.4, overlapping=True)[:, left:right]
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert "cropped" in ax.get_title("left")


def test_a_seed_gives_different_draws_but_the_same_map():
    first, second = (viz.pooling_coverage(PLANE, draws=20, rng=1).images[0] for _ in range(2))
    np.testing.assert_array_equal(first.get_array(), second.get_array())
    assert len(np.unique(first.get_array())) > 2


def test_the_users_own_regions_are_drawn():
    regions = opslab.Regions((60, 110), [[5], [0, 100]], [[6], [1, 101]])
    columns, rows = viz.pooling_regions(PLANE, regions=regions).lines[0].get_data()
    assert (columns.tolist(), rows.tolist()) == ([0.5, 100.5], [5.5, 5.5])
    with pytest.raises(ValueError, match="regions are for size"):
        viz.pooling_regions(PLANE.T, regions=regions)
    with pytest.raises(ValueError, match="nothing else"):
        viz.pooling_regions(PLANE, 3, regions=regions)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"centre": (60, 0)}, "centre"), ({"draws": 0}, "draws"), ({"planes": (2,)}, "one plane")],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(ValueError, match=words):
        viz.pooling_coverage(PLANE, **options)
