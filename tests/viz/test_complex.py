import ml_dtypes
import numpy as np
import pytest

from opslab import viz
from opslab.viz._complex import ulps


def painted(*args, **kwargs):
    return np.asarray(viz.domain_coloring(*args, **kwargs).images[0].get_array(), int)


def test_colour_shows_the_angle_and_repeats_with_each_doubling():
    blue, red, larger, between = painted([[-1.1j, 1.1j, 4.4j, 1.9j]])[0]
    assert blue[2] > blue[0]
    assert red[0] > red[2]
    assert (red == larger).all()
    assert (between > red).all()


def test_a_function_and_its_values_give_the_same_picture():
    z = np.linspace(-1, 1, 9) + 1j * np.linspace(0, 2, 9)[:, None]
    assert (painted(np.sin, (-1, 1), (0, 2), pixels=9) == painted(np.sin(z))).all()


def test_a_pole_has_its_own_colour():
    assert painted(lambda z: 1 / z, pixels=3)[1, 1].tolist() == [0xF0, 0xE4, 0x42]


def test_a_large_grid_says_that_it_was_thinned():
    ax = viz.domain_coloring(np.broadcast_to(1j, (6000, 10)))
    assert "one row in 10" in ax.get_title("left")


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_neighbouring_floats_are_one_ulp_apart(dtype):
    x = np.array([0, 1e-3, 1, 1.5, 1000], dtype)
    assert (ulps(np.nextafter(x, dtype(np.inf)), x) == 1).all()


def test_special_values_are_right_or_infinitely_wrong():
    got = np.float32([np.inf, np.nan, np.inf, np.nan, 1])
    assert ulps(got, [1e300, np.nan, 1, 1, np.inf]).tolist() == [0, 0, np.inf, np.inf, np.inf]


def test_one_part_is_measured_against_its_own_size():
    exact, got = 2**-20 + 1j, np.complex64(2**-20 + 2**-23 + 1j)
    assert [ulps(got, exact, part) for part in ("modulus", "real", "imag")] == [1, 2**20, 0]


def test_one_bad_point_in_many_is_drawn_where_it_is():
    x = np.linspace(1, 1.9, 200_000, dtype=np.float32)
    got = x.copy()
    got[77_777] += 64 * 2**-23
    ax = viz.ulp_error(got, x, x)
    across, up = ax.lines[0].get_data()
    assert (across[np.nanargmax(up)], np.nanmax(up)) == (x[77_777], 64)
    assert "worst 64 ULP" in ax.get_title("left")


def test_the_map_of_a_logarithmic_grid_has_no_holes():
    side = np.geomspace(1e-6, 1, 40)
    z = (side + 1j * side[:, None]).astype(np.complex64)
    ax = viz.ulp_error(lambda z: np.exp(z) - 1, np.expm1, z)
    error = ax.collections[0].get_array()
    assert (ax.get_xscale(), error.count()) == ("log", z.size)
    assert error[0, 0] > 1000 > 10 > error[-1, -1]


def test_points_that_cannot_be_placed_are_counted():
    ax = viz.ulp_error(np.exp, np.exp, np.float32([1, np.nan, np.inf]))
    assert "2 non-finite points left out" in ax.get_title("left")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: viz.domain_coloring(np.ones(3)), "2-D grid"),
        (lambda: viz.domain_coloring(np.exp, real=(1, 1)), "low, high"),
        (lambda: viz.ulp_error(np.sum, np.exp, np.ones(3)), "one value per point"),
        (lambda: viz.ulp_error(np.exp, np.exp, []), "no finite point"),
        (lambda: viz.ulp_error(np.exp, np.exp, [1.0], part="angle"), "part must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_explorer_redraws():
    explorer = viz.explore("exp")
    before = bytes(explorer.picture.value)
    explorer.controls["function"].value = "expm1"
    assert bytes(explorer.picture.value) != before
