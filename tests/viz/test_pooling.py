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
    left, right, bottom, top = ax.images[0].get_extent()
    assert (bottom, (left + right) // 2) == (60, 30)
    expected = np.argwhere(winners(PLANE, (40, 70), random_u=0.4, **options)[top:, left:right])
    np.testing.assert_array_equal(np.transpose([rows - top, columns - left]), expected)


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


def page():
    """A white screenshot, with one word far from its middle."""
    pixels = np.full((600, 900, 3), 255, np.uint8)
    pixels[40:52, 700:760:3] = 0
    return pixels


def night():
    """A dark, grainy photograph, with one lit window."""
    pixels = np.random.default_rng(0).integers(0, 6, (600, 900, 3), np.uint8)
    pixels[40:52, 700:760:2] = 90
    return pixels


@pytest.mark.parametrize("picture", [page, night])
def test_the_close_up_lands_on_detail_beside_the_whole_and_the_pooled_picture(picture):
    pixels = picture()
    ax = viz.pooling_regions(pixels, (400, 500), random_u=0.3)
    left, right, bottom, top = ax.images[0].get_extent()
    assert 680 < left < right < 780
    assert 20 < top < bottom < 72
    assert np.ptp(ax.images[0].get_array()) > 0.9
    whole, pooled = (inset.images[0] for inset in ax.child_axes)
    assert whole.get_extent() == [0, 900, 600, 0]
    expected = reference.fractional_max_pool2d(pixels, (400, 500), random_u=0.3, axes=(0, 1))
    np.testing.assert_allclose(pooled.get_array(), expected / expected.max())


def test_a_flat_looking_close_up_has_its_contrast_raised_and_says_so():
    ax = viz.pooling_regions(night(), centre=(300, 300), span=10)
    assert ax.get_title("left").endswith("(cropped, contrast raised)")
    assert ax.images[0].get_array().shape == (10, 10)
    assert np.ptp(ax.images[0].get_array()) == 1


@pytest.mark.parametrize("ground", [0, 0.5, 1])
def test_edges_show_on_any_ground(ground):
    plane = np.full((8, 8), float(ground))
    plane[0, :2] = 0, 1
    ax = viz.pooling_regions(plane, 2, random_u=0.5)
    ax.figure.canvas.draw()
    screen = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3].mean(axis=2) / 255
    x, y = ax.transData.transform((4, 2.2)).astype(int)
    assert abs(screen[y, x - 4 : x + 5] - ground).max() > 0.2


@pytest.mark.parametrize("side", [7, 28, 56])
def test_a_feature_map_is_shown_whole(side):
    ax = viz.pooling_regions(PLANE[:side, :side])
    assert ax.images[0].get_array().shape == (side, side)
    assert "cropped" not in ax.get_title("left")


def test_regions_per_plane_are_those_of_the_plane_shown():
    x = PLANE.reshape(2, 3, 25, 44)
    regions = opslab.pooling_regions((25, 44), (11, 17), planes=(2, 3), rng=0)
    _, mask = reference.fractional_max_pool2d(x, regions=regions, return_mask=True)
    ax = viz.pooling_regions(x, regions=regions, plane=(1, 2))
    columns, rows = np.floor(ax.lines[0].get_data())
    assert (rows * 44 + columns).tolist() == sorted(mask[1, 2].flat)
    steps = viz.pooling_sequence(x, regions=regions, plane=(1, 2)).collections[0].get_paths()
    assert [path.get_extents().x0 for path in steps] == regions.starts[1][1, 2].tolist()


@pytest.mark.parametrize(("x", "options"), [(PLANE[7], {}), (PLANE, {"axes": -1, "plane": 7})])
def test_a_signal_shows_its_winners(x, options):
    ax = viz.pooling_regions(x, 40, random_u=0.4, **options)
    places, values = ax.lines[0].get_data()
    expected = np.flatnonzero(winners(PLANE[7:8], (1, 40), random_u=0.4))
    np.testing.assert_array_equal([places - 0.5, values], [expected, PLANE[7, expected]])
    share = viz.pooling_coverage(x, 40, random_u=0.4, draws=1, span=110, **options).images[0]
    np.testing.assert_array_equal(np.flatnonzero(share.get_array()), expected)


def test_a_long_signal_is_cropped_to_its_detail():
    signal = np.zeros(100_000)
    signal[80_000:80_040:2] = 1
    ax = viz.pooling_regions(signal)
    assert ax.get_title("left") == "100000 → 70710 (cropped)"
    assert ax.get_xlim()[0] < 80_020 < ax.get_xlim()[1]


def test_a_volume_shows_the_winners_of_three_slabs():
    volume, centre = PLANE.reshape(15, 20, 22), (3, 17, 9)
    regions = opslab.pooling_regions(volume.shape, (6, 9, 8), random_u=0.4)
    pooled, mask = reference.fractional_max_pool3d(volume, regions=regions, return_mask=True)
    *faces, result = viz.pooling_regions(volume, regions=regions, centre=centre).child_axes
    layers = [np.searchsorted(regions.stops[k], centre[k], "right") for k in range(3)]
    for axis, face in enumerate(faces):
        places = np.unravel_index(mask.take(layers[axis], axis).ravel(), volume.shape)
        dots = np.floor(face.lines[0].get_data())[::-1]
        assert sorted(dots.T.tolist()) == sorted(np.delete(places, axis, 0).T.tolist())
    np.testing.assert_allclose(result.images[0].get_array(), pooled[layers[0]] / volume.max())
