"""The checker passes right gradients and fails wrong ones, at any size and scale."""

import ml_dtypes
import numpy as np
import pytest

import opslab
from opslab import differentiable, gradcheck

LARGE = 20_000


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def elementwise(f, derivative, scale=1.0):
    return differentiable(lambda x: (f(x), lambda g: (g * np.conj(derivative(x)) * scale,)))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def spread(low, high, size):
    return 10.0 ** np.random.default_rng(1).uniform(low, high, size)


# A function, its derivative, and an input of the given size.
FUNCTIONS = {
    "sin": (np.sin, np.cos, normal),
    "tiny gradient": (lambda x: 1e-30 * np.sin(x), lambda x: 1e-30 * np.cos(x), normal),
    "huge gradient": (lambda x: 1e200 * np.sin(x), lambda x: 1e200 * np.cos(x), normal),
    "huge offset": (lambda x: 1e13 + x, np.ones_like, normal),
    "fast wiggle": (lambda x: np.sin(1e5 * x), lambda x: 1e5 * np.cos(1e5 * x), normal),
    "sin far out": (np.sin, np.cos, lambda n: 1e7 * normal(n)),
    "exp near 0": (np.exp, np.exp, lambda n: 1e-20 * normal(n)),
    "exp over 200 decades": (np.exp, np.exp, lambda n: np.linspace(-230, 230, n)),
    "cancellation": (lambda x: np.exp(x) - 1, np.exp, lambda n: 1e-10 * normal(n)),
    "log over 40 decades": (np.log, np.reciprocal, lambda n: spread(-20, 20, n)),
    "square of huge": (np.square, lambda x: 2 * x, lambda n: 1e100 * normal(n)),
    "abs of tiny": (np.abs, np.sign, lambda n: 1e-200 * normal(n)),
    "abs beside its kink": (np.abs, np.sign, lambda n: np.append(normal(n - 2), [-1e-9, 1e-30])),
    "relu": (lambda x: np.maximum(x, 0), lambda x: x > 0, lambda n: -np.linspace(-2, 2.1, n)),
    "sigmoid": (sigmoid, lambda x: sigmoid(x) * (1 - sigmoid(x)), lambda n: 3 * normal(n)),
    "complex": (np.sin, np.cos, lambda n: normal(n) + 1j * normal(n, seed=1)),
}


@pytest.mark.parametrize("size", [7, 3000])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_right_passes_and_a_tenth_of_a_percent_in_one_element_fails(name, size):
    f, derivative, make = FUNCTIONS[name]
    x = make(size)
    assert gradcheck(elementwise(f, derivative), x)

    scale = np.ones(size)
    scale[2] = 1.001
    report = gradcheck(elementwise(f, derivative, scale), x)
    assert not report
    assert "At x[2]" in report.diagnosis


@pytest.mark.parametrize("size", [5, 1500])
@pytest.mark.parametrize(
    ("forward", "backward"),
    [
        (lambda x: np.sum(x**2), lambda x, g: 2 * x * g),
        (np.cumsum, lambda x, g: np.cumsum(g[::-1])[::-1]),
        (lambda x: np.fft.ifft(np.fft.fft(x)).real, lambda x, g: g),
        (np.fft.fft, lambda x, g: np.fft.ifft(g).real * x.size),
        (
            lambda x: np.exp(x) / np.exp(x).sum(),
            lambda x, g: (p := np.exp(x) / np.exp(x).sum()) * (g - np.sum(g * p)),
        ),
    ],
    ids=["loss", "cumsum", "round trip", "real to complex", "softmax"],
)
def test_dense_jacobians(forward, backward, size):
    def op(scale):
        return differentiable(lambda x: (forward(x), lambda g: (backward(x, g) * scale,)))

    x = normal(size)
    assert gradcheck(op(1), x)
    report = gradcheck(op(np.where(np.arange(size) == 3, 1.001, 1)), x)
    assert not report
    assert "x[3]" in report.diagnosis


def test_a_spurious_and_a_missing_gradient_are_found_in_a_large_input():
    x = normal(LARGE)
    for index, claimed in (np.argmin(x), 1e-3), (np.argmax(x), 0):
        slope = (x > 0) * 1.0
        slope[index] = claimed
        report = gradcheck(elementwise(lambda x: np.maximum(x, 0), lambda x, s=slope: s), x)
        assert f"At x[{index}]" in report.diagnosis


@pytest.mark.parametrize(
    ("f", "claimed"),
    [
        (np.round, np.ones_like),
        (lambda x: x + np.sin(x), np.ones_like),
        (lambda x: x % 1, np.zeros_like),
        (lambda x: 1e13 + x, np.zeros_like),
    ],
    ids=["straight through", "trend", "sawtooth", "offset"],
)
def test_a_slope_that_only_some_step_would_show_does_not_pass(f, claimed):
    assert not gradcheck(elementwise(f, claimed), normal(5))


def test_a_slope_that_cannot_be_measured_does_not_pass():
    report = gradcheck(elementwise(lambda x: 1e40 + x, lambda x: 2.0), normal(3))
    assert report.cause == "inconclusive"
    assert gradcheck(elementwise(np.sin, np.cos, 1.001), normal(3), eps=0.3).cause is not None


def test_flat_points_are_no_kinks():
    for power in 2, 3, 4:
        op = elementwise(lambda x, p=power: x**p, lambda x, p=power: p * x ** (p - 1))
        assert gradcheck(op, np.zeros(2))
        assert gradcheck(op, np.array([0.0, 1.0]))


def test_the_jacobians_are_exposed():
    matrix = normal(2, 3)
    report = gradcheck(differentiable(lambda x: (matrix @ x, lambda g: (g @ matrix,))), normal(3))
    np.testing.assert_array_equal(report.analytic, matrix)
    np.testing.assert_allclose(report.numeric, matrix, rtol=1e-8)


def test_tolerances_and_the_step_can_be_set():
    op, x = elementwise(np.sin, np.cos, 1.001), normal(4)
    assert gradcheck(op, x, rtol=1e-2)
    assert gradcheck(op, x, atol=1e-2)
    central = (np.sin(x + 0.5) - np.sin(x - 0.5)) / 1.0
    np.testing.assert_allclose(np.diag(gradcheck(op, x, eps=0.5).numeric), central)
    assert gradcheck(elementwise(np.sin, np.cos), normal(LARGE), eps=1e-6)


@differentiable
def product_wrong_in_b(a, b):
    return a * b, lambda g: (g * b, g * b)


def test_wrt_selects_arguments():
    a, b = normal(3), normal(3, seed=1)
    assert gradcheck(product_wrong_in_b, a, b, wrt=0)
    for wrt in None, 1, -1, (0, 1):
        assert "At b[" in gradcheck(product_wrong_in_b, a, b, wrt=wrt).diagnosis


def test_everything_left_unchecked_is_named():
    @differentiable
    def scaled(x, slope, count, *, shift, mode):
        return (slope * x + shift, x.argmax(), x.sum()), lambda g: (slope * g,)

    report = gradcheck(scaled, normal(3), 0.5, 2, shift=normal(3), mode="plain")
    assert report.passed
    assert report.diagnosis.endswith(
        "in every entry. slope has no gradient, and was not checked. "
        "Not checked: item 2 of the output, keyword shift."
    )


def test_an_argument_left_unchecked_is_named():
    op = differentiable(lambda a, b: (a * b, lambda g: (g * b, None)))
    assert "b has no gradient" in gradcheck(op, normal(3), normal(3)).diagnosis
    with pytest.raises(ValueError, match="b, which has no gradient"):
        gradcheck(op, normal(3), normal(3), wrt=1)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (np.empty((0, 3)), {}, ValueError, "nothing to check"),
        (np.arange(3), {}, ValueError, "nothing to check"),
        (np.ones(3), {"wrt": ()}, ValueError, "nothing to check"),
        (np.ones(3), {"wrt": 1}, ValueError, "out of range"),
        (np.ones(3), {"wrt": 0.5}, TypeError, "wrt"),
        (np.ones(3), {"eps": 0}, ValueError, "eps"),
        (np.ones(3), {"rtol": np.nan}, ValueError, "rtol"),
        (np.ones(3), {"atol": "small"}, TypeError, "atol"),
        (np.ones(3), {"out": np.ones(3)}, (TypeError, ValueError), "out"),
        (type("OnGpu", (), {"__cuda_array_interface__": {}})(), {}, TypeError, "host"),
        (np.ma.ones(3), {}, TypeError, "mask"),
    ],
)
def test_bad_calls_are_refused(x, options, error, message):
    with pytest.raises(error, match=message):
        gradcheck(opslab.exp, x, **options)


@pytest.mark.parametrize(
    "x",
    [0.3, [0.3, -1.0], np.float32(0.3), normal(3, 4).T, normal(6)[::-2], normal(3).astype(">f4")],
    ids=["float", "list", "scalar", "fortran", "reversed", "big-endian"],
)
def test_any_array_like_is_checked(x):
    assert gradcheck(elementwise(np.sin, np.cos), x)
    assert not gradcheck(elementwise(np.sin, np.cos, 1.001), x)


def test_an_operator_that_writes_to_its_input_harms_nothing():
    @differentiable
    def double_in_place(x):
        x *= 2
        return x, lambda g: (np.multiply(g, 2, out=g),)

    x = np.ones(3)
    assert gradcheck(double_in_place, x)
    np.testing.assert_array_equal(x, 1)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2, 7, 8), (4, 90, 100)])
def test_random_operators_pass_in_every_precision(shape, dtype):
    x = normal(*shape).astype(dtype)
    assert gradcheck(opslab.rrelu, x)
    assert gradcheck(opslab.fractional_max_pool2d, x, output_ratio=0.6, return_mask=True)


def test_the_other_operators_pass():
    z, indices = normal(2, 3) + 1j * normal(2, 3, seed=1), np.array([[0, 0], [2, 1]])
    assert gradcheck(opslab.expm1, z.astype(np.complex64))
    assert gradcheck(opslab.expm1, np.array([-40.0, 1.0]))
    assert gradcheck(opslab.expm1, np.append(np.linspace(-37, -29, 40) + 97j, 1))
    assert gradcheck(opslab.put_along_axis, [1e12, 1e12], [1] * 4, [1e12] * 4, 0, "mul", False)
    assert gradcheck(opslab.view, z, (3, -1))
    assert gradcheck(opslab.put_along_axis, z, indices, 0.5, 1, "mul")
    assert gradcheck(opslab.put_along_axis, [1e-200], [0], [1e-200], 0, "mul")
    assert gradcheck(opslab.fractional_max_pool2d, np.array([[1.0, -np.inf]]), 1)


def test_a_plain_function_of_operators_and_array_code_is_checked():
    pool, x = opslab.nn.FractionalMaxPool2D(output_ratio=0.6), normal(2, 7, 8)
    assert gradcheck(lambda x: pool(opslab.rrelu(x)), x)
    assert gradcheck(lambda x, scale: np.tanh(scale * pool(x)).sum(), x.astype(np.float32), 0.5)
    assert gradcheck(opslab.grad(lambda x: (pool(opslab.expm1(x)) ** 2).sum()), x[:1, :4, :4])
    assert gradcheck(lambda x: sigmoid(x) * np.conj(x), normal(3) + 1j * normal(3, seed=1))

    halved = elementwise(np.sin, np.cos, 0.5)
    assert gradcheck(lambda x: pool(halved(opslab.rrelu(x))), x).cause == "factor"


def test_each_array_in_a_list_or_dict_is_checked_by_its_name():
    halved = elementwise(np.sin, np.cos, 0.5)

    def network(w, x, activation):
        for weights, bias in w["layers"]:
            x = opslab.rrelu(x @ weights + activation(bias), noise=w["slope"])
        return x

    w = {"layers": [(normal(2, 2).astype(np.float32), normal(2))], "slope": 0.25, "depth": 1}
    report = gradcheck(network, w, [[-2.0, 1.0]], np.sin)
    assert report.passed
    assert len(report.comparisons) == 4
    assert len(gradcheck(network, w, [[-2.0, 1.0]], np.sin, wrt=0).comparisons) == 3
    assert "At w['layers'][0][1][" in gradcheck(network, w, [[-2.0, 1.0]], halved).diagnosis


def test_wrt_keeps_a_setting_from_being_traced():
    def pool(x, ratio):
        return opslab.fractional_avg_pool1d(x, output_ratio=ratio)

    assert gradcheck(pool, normal(9), 0.7, wrt=0)


def test_draws_are_frozen_and_generators_are_left_where_they_were():
    @differentiable
    def noisy(x, rng):
        noise = rng.random(x.shape)
        return x * noise, lambda g: (g * noise, None)

    x, rng, layer = normal(5), np.random.default_rng(3), opslab.nn.RReLU(rng=3)
    opslab.seed(3)
    assert gradcheck(opslab.rrelu, x)
    assert gradcheck(opslab.rrelu, x, rng=rng)
    assert gradcheck(noisy, x, rng)
    assert gradcheck(layer, x)
    after = opslab.rrelu(x)
    opslab.seed(3)
    np.testing.assert_array_equal(after, opslab.rrelu(x))
    np.testing.assert_array_equal(layer(x), opslab.nn.RReLU(rng=3)(x))
    assert rng.random() == np.random.default_rng(3).random()


@pytest.mark.slow
def test_one_wrong_element_in_a_million_is_found():
    x = normal(10, 320, 320).astype(np.float32)
    index = np.unravel_index(np.argmax(x), x.shape)

    @differentiable
    def spoiled(x, op, *args):
        out, pullback = opslab.vjp(op, x, *args)
        scale = np.ones(x.shape)
        scale[index] = 1.001
        return out, lambda g: (pullback(g)[0] * scale, None, *[None] * len(args))

    for op, *args in [opslab.rrelu], [opslab.fractional_max_pool2d, 220]:
        assert gradcheck(op, x, *args)
        assert f"At x{list(map(int, index))}" in gradcheck(spoiled, x, op, *args).diagnosis
