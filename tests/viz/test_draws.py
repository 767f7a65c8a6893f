"""The sheet of a record shows each layer's own input, noise and winners."""

import ml_dtypes
import numpy as np
import pytest

import opslab
from opslab import viz

X = np.random.default_rng(0).normal(size=(2, 5, 7, 7))


def titles(figure):
    return [ax.get_title("left") for ax in figure.axes]


@pytest.mark.parametrize("dtype", [np.float64, ml_dtypes.bfloat16])
def test_the_sheet_shows_what_the_operators_did(dtype):
    x = X.astype(dtype)
    with opslab.record() as draws:
        y, noise = opslab.rrelu(x, return_noise=True)
        _, mask = opslab.fractional_max_pool2d(y, 5, per_plane=True, return_mask=True)
        opslab.fractional_avg_pool2d(y, 3)
    given, slopes, _, maxima, _, means, _ = viz.draws(draws, plane=(1, 3)).axes
    plane = x[1, 3].astype(float)
    np.testing.assert_allclose(given.images[0].get_array(), (plane - plane.min()) / np.ptp(plane))
    assert given.get_xlabel() == "x[1, 3, :, :]"
    np.testing.assert_array_equal(slopes.images[0].get_array().filled(1), noise[1, 3].astype(float))
    columns, rows = np.floor(maxima.lines[0].get_data())
    assert (7 * rows + columns).tolist() == sorted(mask[1, 3].flat)
    assert not means.lines  # an average has no winner


def test_a_dead_channel_is_not_the_default_and_all_slopes_share_a_scale():
    x = np.zeros_like(X)
    x[0, 2] = X[0, 2]
    with opslab.record() as draws:
        opslab.rrelu(x, 0.1, 0.1)
        opslab.rrelu(x, 0.5, 0.5)
    given, first, _, second, _ = viz.draws(draws).axes
    assert given.get_xlabel() == "x[0, 2, :, :]"
    assert first.images[0].get_clim() == second.images[0].get_clim() == (0.1, 0.5)


def test_channels_last_is_taken_from_the_pooling_layers():
    with opslab.record() as draws:
        opslab.fractional_max_pool2d(opslab.rrelu(X.transpose(0, 2, 3, 1)), 4, axes=(1, 2))
    assert [ax.get_xlabel() for ax in viz.draws(draws, plane=3).axes[:4:2]] == ["x[0, :, :, 3]"] * 2


@pytest.mark.parametrize("inputs", [True, False])
def test_every_rank_is_drawn_with_or_without_its_input(inputs):
    with opslab.record(inputs=inputs) as draws:
        opslab.fractional_max_pool1d(X.reshape(2, -1), 100)
        opslab.fractional_max_pool3d(X, 3)
        for x in (X.reshape(2, -1), X.ravel(), np.float64(-1), X[:0]):
            opslab.rrelu(x)
    figure = viz.draws(draws, plane=1)
    assert titles(figure)[1:12:2] == [
        "245 → 100",
        "5x7x7 → 3x3x3",
        *["slopes (close-up)"] * 2,
        *["nothing to draw"] * 2,
    ]
    assert ("not kept" in figure.axes[0].get_xlabel()) != inputs


def test_a_module_is_named():
    torch = pytest.importorskip("torch")
    import opslab.torch as ops

    model = torch.nn.Sequential()
    model.add_module("act", ops.RReLU())
    with opslab.record() as draws:
        model(torch.tensor(X, requires_grad=True))
    assert titles(viz.draws(draws))[0] == "0: act"


def test_a_long_record_is_cut_short_and_says_so(monkeypatch):
    monkeypatch.setattr("opslab.viz._draws.MOST_DRAWS", 2)
    with opslab.record() as draws:
        for _ in range(3):
            opslab.rrelu(X)
    figure = viz.draws(draws)
    assert figure.get_suptitle().startswith("The first 2 of 3 draws")
    assert len(figure.axes) == 2 * 2 + 1


def test_bad_input_is_named():
    with opslab.record() as draws:
        opslab.rrelu(X)
    with pytest.raises(IndexError, match="in draw 0: rrelu, plane=10"):
        viz.draws(draws, plane=10)
    with pytest.raises(ValueError, match="empty"):
        viz.draws(draws[:0])
    with pytest.raises(TypeError, match=r"opslab\.record"):
        viz.draws(X)


@pytest.mark.filterwarnings("error")
def test_the_panels_of_a_sheet_are_alike_and_fill_it():
    with opslab.record() as draws:
        for _ in range(3):
            opslab.fractional_max_pool2d(opslab.rrelu(X), 5)
    figure = viz.draws(draws)
    figure.draw_without_rendering()
    widths = [ax.get_position().width for ax in figure.axes[:12]]
    assert 0.12 < min(widths) <= max(widths) < 1.1 * min(widths)
