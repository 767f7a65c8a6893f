"""The RReLU figures show what the operator draws."""

import ml_dtypes
import numpy as np
import pytest

from opslab import reference, viz
from opslab.viz.lessons import rrelu as figures


@pytest.mark.parametrize("dtype", [np.float64, ml_dtypes.bfloat16])
def test_the_noise_map_of_a_crop_has_the_whole_arrays_slopes(dtype):
    x = np.random.default_rng(0).normal(size=(2, 5, 200)).astype(dtype)
    _, noise = reference.rrelu(x, sample="divisor", rng=3, return_noise=True)
    ax = viz.rrelu_noise(x, sample="divisor", rng=3)
    assert ax.get_title("left") == "RReLU slopes of x[0, :, :128]"
    shown = ax.images[0].get_array().filled(1)
    np.testing.assert_array_equal(shown, noise[0, :, :128].astype(float))


def test_the_noise_map_takes_a_list_but_not_an_empty_one():
    shown = viz.rrelu_noise([-1, 0, 2], noise=0.5).images[0].get_array()
    assert shown.tolist() == [[0.5, None, None]]
    with pytest.raises(ValueError, match="nothing to draw"):
        viz.rrelu_noise([])


@pytest.mark.parametrize("sample", ["slope", "divisor"])
def test_the_exact_density_has_unit_area_and_fits_the_histogram(sample):
    draws = 200_000
    ax = figures.density(0.1, 0.5, sample, draws=draws)
    slopes, exact = ax.lines[0].get_data()
    assert np.trapezoid(exact, slopes) == pytest.approx(1, abs=1e-3)
    heights, edges, _ = ax.patches[0].get_data()
    counts_per_density = draws * np.diff(edges)
    expected = np.interp((edges[:-1] + edges[1:]) / 2, slopes, exact) * counts_per_density
    assert (abs(heights * counts_per_density - expected) < 5 * np.sqrt(expected)).all()
