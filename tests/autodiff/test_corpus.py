"""No false alarm on rules as people write them, and no pass once they are spoiled."""

import numpy as np
import pytest

from opslab import differentiable, gradcheck
from tests.autodiff import corpus

RULES = corpus.REAL | corpus.COMPLEX
SCALES = 1e-3, 0.1, 1, 3, 10


def operator(rule, spoil=lambda backward, g: backward(g)):
    def op(x):
        y, backward = rule(x)
        return y, lambda g: (spoil(backward, g),)

    return differentiable(op)


def sample(name, scale, seed):
    x = scale * np.random.default_rng(seed).standard_normal((3, 4))
    return x[:1] + 1j * x[1:2] if name in corpus.COMPLEX else x


def assert_passes(name, seeds):
    for scale in SCALES:
        for seed in seeds:
            report = gradcheck(operator(RULES[name]), sample(name, scale, seed))
            assert report, (scale, seed, report)


def assert_fails_when_spoiled(name, scales, seed):
    mistakes = {"factor": lambda f, g: 1.001 * f(g), "sign": lambda f, g: -f(g)}
    if name in corpus.COMPLEX:
        mistakes["conjugate"] = lambda f, g: np.conj(f(np.conj(g)))
    for scale in scales:
        for cause, spoil in mistakes.items():
            report = gradcheck(operator(RULES[name], spoil), sample(name, scale, seed))
            assert report.cause == cause, (scale, seed, report)


@pytest.mark.parametrize("name", RULES)
def test_a_right_rule_passes(name):
    assert_passes(name, [0])


@pytest.mark.parametrize("name", RULES)
def test_a_spoiled_rule_fails_for_its_cause(name):
    assert_fails_when_spoiled(name, [3], seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_more_seeds_and_scales(name):
    assert_passes(name, range(1, 4))
    assert_fails_when_spoiled(name, [1e-3, 10], seed=1)


@pytest.mark.parametrize(
    "x",
    [
        np.linspace(-6, 6, 13),
        np.linspace(-12, 1, 60),
        3 * np.random.default_rng(0).normal(size=3000),
    ],
    ids=["textbook", "far tail", "large"],
)
def test_gelu_passes_and_one_element_a_tenth_of_a_percent_off_fails(x):
    assert gradcheck(operator(corpus.REAL["gelu"]), x)
    at = int(np.argmin(abs(x + 2)))
    off = np.where(np.arange(x.size) == at, 1.001, 1)
    report = gradcheck(operator(corpus.REAL["gelu"], lambda f, g: off * f(g)), x)
    assert report.cause == "factor"
    assert f"At x[{at}]" in report.diagnosis


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("name", ["softmax", "layer_norm"])
def test_a_gradient_that_is_zero_but_for_rounding_passes(name, scale):
    def summed(x):
        y, backward = corpus.REAL[name](x)
        return y.sum(-1), lambda g: backward(np.broadcast_to(g[:, None], x.shape))

    for seed in range(5):
        x = sample(name, scale, seed)
        assert gradcheck(operator(summed), x)
        report = gradcheck(operator(summed, lambda f, g: f(g) + 1e-6 * g[:, None]), x)
        assert report.cause == "formula"


def test_float32_inside_is_named_and_not_blamed_on_the_rule():
    def rounded(x, offset=0):
        return (np.sin(x.astype(np.float32)) + offset).astype(float), lambda g: g * np.cos(x)

    x = sample("", 1, 0)
    assert gradcheck(operator(rounded), x)
    assert not gradcheck(operator(rounded, lambda f, g: 1.001 * f(g)), x)
    report = gradcheck(operator(lambda x: rounded(x, offset=100)), x)
    assert report.cause == "inconclusive"
    assert "as float32 does" in report.diagnosis


@pytest.mark.parametrize("name", ["softmax", "rms_norm", "gelu", "attention"])
def test_a_right_rule_that_runs_in_float32_is_never_called_wrong(name):
    def upcast(x):
        y, backward = corpus.REAL[name](x.astype(np.float32))
        return y.astype(float), lambda g: backward(g.astype(np.float32)).astype(float)

    for scale in 1, 5, 20:
        for seed in range(2):
            report = gradcheck(operator(upcast), sample(name, scale, seed))
            assert report.cause in (None, "inconclusive"), (scale, seed, report)


def test_a_rule_that_cancels_all_its_digits_is_named():
    report = gradcheck(operator(corpus.REAL["sinc"]), np.array([2.4285e-7, 1e-7]))
    assert report.cause == "inconclusive"
    assert "loses its digits" in report.diagnosis
