"""A failed check names the likely cause, and the report shows itself."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import opslab
from opslab import differentiable, gradcheck


def real(size):
    return np.random.default_rng(0).standard_normal(size)


def complex_(size):
    return real(2 * size).view(complex)


def with_rule(f, rule):
    return differentiable(lambda x: (f(x), lambda g: (rule(x, g),)))


def unseeded(x):
    return np.random.default_rng().random(x.shape)


MISTAKES = {
    "no conjugate": (np.exp, lambda z, g: g * np.exp(z), complex_, "conjugate", "conjugate"),
    "all conjugated": (np.exp, lambda z, g: np.conj(g * np.exp(z)), complex_, "conjugate", "conj"),
    "real only": (np.conj, lambda z, g: g.real, complex_, "imaginary part", "dropped"),
    "not real": (lambda x: 1j * x, lambda x, g: -1j * g, real, "imaginary part", "real part"),
    "halved": (np.square, lambda x, g: g * x, real, "factor", "factor of 0.5 everywhere"),
    "0.1% off": (np.exp, lambda x, g: g * np.exp(x) * 1.001, real, "factor", "factor of 1.001"),
    "negated": (np.cos, lambda x, g: g * np.sin(x), real, "sign", "sign is wrong everywhere"),
    "one branch": (np.abs, lambda x, g: g, real, "sign", "of the entries"),
    "zero": (np.sin, lambda x, g: 0 * g, real, "missing", "zero everywhere"),
    "formula": (np.sin, lambda x, g: g * np.sin(x), real, "formula", "formula"),
    "nan": (np.sin, lambda x, g: g * np.sqrt(x), real, "not finite", "NaN at x[1]"),
    "inf": (np.sin, lambda x, g: g / 0, real, "not finite", "infinite"),
    "nan output": (np.sqrt, lambda x, g: g, real, "not finite", "out[1] is NaN"),
    "ignores g": (np.sum, lambda x, g: np.ones_like(x), real, "not linear", "proportional"),
    "sign of g": (np.copy, lambda x, g: np.maximum(g, 0), real, "not linear", "proportional"),
    "clips g": (np.copy, lambda x, g: np.clip(g, -5, 5), real, "not linear", "clips"),
    "noisy forward": (lambda x: x * unseeded(x), lambda x, g: g, real, "randomness", "redrawn"),
    "noisy backward": (np.copy, lambda x, g: g * unseeded(x), real, "randomness", "redrawn"),
    "short gradient": (np.copy, lambda x, g: g[1:], real, "shape", "shape"),
    "scalar gradient": (np.sum, lambda x, g: g, real, "shape", "shape"),
}


@pytest.mark.parametrize("size", [6, 2100])
@pytest.mark.parametrize("name", MISTAKES)
def test_the_cause_is_named(name, size):
    f, rule, make, cause, words = MISTAKES[name]
    report = gradcheck(with_rule(f, rule), make(size))
    assert not report.passed
    assert report.cause == cause
    assert words in report.diagnosis
    assert "FAILED" in report._repr_html_()


def test_wrong_routing_is_named():
    assert gradcheck(with_rule(np.cumsum, lambda x, g: np.cumsum(g)), real(4)).cause == "transposed"
    assert gradcheck(with_rule(np.flip, lambda x, g: g), real(4)).cause == "misplaced"


def test_a_second_draw_for_the_backward_pass_is_named():
    @differentiable
    def drawn_twice(x):
        _, noise = opslab.rrelu(x, return_noise=True)
        return opslab.rrelu(x), lambda g: (g * noise,)

    assert gradcheck(drawn_twice, np.array([-1.0, -2.0])).cause == "randomness"
    assert "redrawn" in gradcheck(drawn_twice, np.array([-1.0, 2.0])).diagnosis


@pytest.mark.parametrize("size", [6, 5000])
def test_a_kink_is_named_with_both_slopes(size):
    x = real(size)
    x[3] = 0
    report = gradcheck(opslab.rrelu, x, 0.25, 0.25)
    assert report.cause == "kink"
    assert "kink or a tie at x[3] = 0" in report.diagnosis
    assert "0.25 from the left and 1 from the right" in report.diagnosis
    assert "Just beside this point the gradient is right" in report.diagnosis


@pytest.mark.parametrize("side", [4, 60])
def test_a_tie_is_named(side):
    x = real((side, side))
    x[0, :2] = 9
    report = gradcheck(opslab.fractional_max_pool2d, x, side // 2)
    assert report.cause == "kink"
    assert "tie at x[0, " in report.diagnosis


def test_ties_from_low_precision_are_stepped_round():
    report = gradcheck(opslab.fractional_max_pool2d, np.ones((4, 4), np.float16), 2)
    assert report.passed
    assert "Rounding left ties" in report.diagnosis


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_a_kink_does_not_excuse_a_wrong_gradient(dtype):
    x = np.zeros(3, dtype)
    beside = with_rule(np.abs, lambda x, g: g * np.where(x < 0, -0.5, 0.5))
    assert gradcheck(beside, x).cause == "factor"
    at = with_rule(np.abs, lambda x, g: g * np.where(x == 0, 1.5, np.sign(x)))
    assert gradcheck(at, x).cause not in (None, "kink")


def test_a_function_that_drops_to_float32_is_named():
    op = with_rule(lambda x: np.sin(x).astype(np.float32) + 100, lambda x, g: g * np.cos(x))
    assert "returns float32" in gradcheck(op, real(5)).diagnosis


def test_the_edge_of_the_domain_is_named():
    op = with_rule(lambda x: x**1.5, lambda x, g: g * 1.5 * x**0.5)
    assert "not finite on both sides of x[0]" in gradcheck(op, np.array([0.0, 1.0])).diagnosis


def test_names_stay_text_in_html():
    op = with_rule(np.sin, lambda x, g: g)
    op.__name__ = "<script>&"
    page = gradcheck(op, real(3))._repr_html_()
    assert "<script>" not in page
    assert "&lt;script&gt;&amp;" in page
    assert page.count("<td>wrong</td>") == 3


@pytest.mark.parametrize(
    ("name", "size"), [("no conjugate", 2), ("halved", 100), ("nan", 3000), ("short gradient", 3)]
)
def test_the_plot_draws_both_jacobians_and_their_difference(name, size):
    f, rule, make, _, _ = MISTAKES[name]
    report = gradcheck(with_rule(f, rule), make(size))
    figure = report.plot()
    plt.close(figure)
    analytic, numeric, difference = (ax.images[0].get_array() for ax in figure.axes[:3])
    assert analytic.shape == tuple(min(64, side) for side in report.analytic.shape)
    np.testing.assert_array_equal(difference.filled(0), (analytic - numeric).filled(0))
