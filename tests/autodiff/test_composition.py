"""`vjp`, `grad` and `jvp` of whole functions, nested."""

import math
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import opslab
from opslab import differentiable, grad, jvp, vjp
from tests.calls import CALLS, COMPLEX_CALLS, INDICES

REAL_AND_COMPLEX = [(name, float) for name in CALLS] + [(name, complex) for name in COMPLEX_CALLS]


def normal(seed, shape, kind=float):
    parts = np.random.default_rng(seed).standard_normal((2, *shape))
    return parts[0] + 1j * parts[1] if kind is complex else parts[0]


def inner(a, b):
    return sum(np.sum((np.conj(x) * y).real) for x, y in zip(a, b, strict=True))


def first(name):
    def call(x, values):
        out = CALLS[name](opslab, x, values, INDICES)
        return out[0] if isinstance(out, tuple) else out

    return call


@pytest.mark.parametrize(("name", "kind"), REAL_AND_COMPLEX)
def test_both_modes_match_finite_differences_to_second_order(name, kind):
    point, direction = ([normal(s, (2, 6, 7), kind), normal(s + 2, (6, 4), kind)] for s in (0, 1))

    def loss(*args):
        return np.sum(np.sin(first(name)(*args) / 9).real)

    def difference(f):
        ahead, behind = (
            f(*[p + h * d for p, d in zip(point, direction, strict=True)]) for h in (1e-6, -1e-6)
        )
        return [(a - b) / 2e-6 for a, b in zip(ahead, behind, strict=True)]

    gradient = grad(loss, (0, 1))
    (slope,) = difference(lambda *args: [loss(*args)])
    np.testing.assert_allclose(inner(gradient(*point), direction), slope, rtol=1e-6)
    np.testing.assert_allclose(jvp(loss, point, direction)[1], slope, rtol=1e-6)

    products = [
        jvp(gradient, point, direction)[1],
        grad(lambda *args: inner(gradient(*args), direction), (0, 1))(*point),
        grad(lambda *args: jvp(loss, args, direction)[1], (0, 1))(*point),
    ]
    due = difference(gradient)
    for product in products:
        for found, expected in zip(product, due, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-8)
    curvature = jvp(lambda *args: jvp(loss, args, direction)[1], point, direction)[1]
    np.testing.assert_allclose(curvature, inner(due, direction), rtol=1e-5)


def test_gradcheck_takes_a_chain_of_layers():
    rrelu, pool = opslab.nn.RReLU(rng=0), opslab.nn.FractionalMaxPool2D(4)
    assert opslab.gradcheck(lambda x: pool(rrelu(x)), normal(0, (6, 6)))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.complex64])
def test_gradients_and_tangents_keep_their_dtypes(dtype):
    x = np.array([0, 1], dtype)
    gradient = grad(lambda x: np.mean(opslab.exp(x)).real * np.float64(2))(x)
    assert gradient.dtype == dtype
    np.testing.assert_allclose(gradient.astype(complex), [1, np.e], rtol=0.01)
    assert jvp(lambda x: opslab.exp(x).sum(), (x,), ([1.0, 1.0],))[1].dtype == dtype


def test_complex_gradients_are_the_operators_own():
    z, g = normal(0, (5,), complex), normal(1, (5,), complex)
    for f in opslab.exp, np.exp, lambda z: opslab.expm1(z) + 1:
        np.testing.assert_allclose(vjp(f, z)[1](g)[0], g * np.conj(np.exp(z)))
    np.testing.assert_allclose(grad(lambda z: np.sum((z * z.conj()).real))(z), 2 * z)


def test_vjp_of_an_operator_nests_in_its_input_and_in_its_gradient():
    x = np.array([0.5, -1.0])
    found = grad(lambda x: vjp(opslab.exp, x)[1](2.0)[0].sum())(x)
    np.testing.assert_allclose(found, 2 * np.exp(x))
    pullback = vjp(opslab.put_along_axis, x, [0, 0], [2.0, 3.0], 0, "mul")[1]
    assert grad(lambda g: pullback(g)[0].sum())(x).tolist() == [6, 1]


def test_nested_traces_are_not_confused_in_any_thread():
    def run(a):
        return grad(lambda x: x * grad(lambda y: (x + y) * y * opslab.exp(0 * y))(1.0))(a)

    with ThreadPoolExecutor(4) as pool:
        points = np.arange(200.0)
        assert list(pool.map(run, points)) == list(2 * points + 2)


def test_plain_numpy_functions_are_traced():
    def f(x):
        y = np.concatenate([np.where(x > 0, x, 0), np.flip(x).copy()])
        return np.dot(np.stack([y, y]).mean(0), y) + np.linalg.norm(np.broadcast_to(x, (4, 2)))

    assert opslab.gradcheck(f, np.array([3.0, -4.0]))


def test_where_and_pad_have_both_modes():
    def f(a):
        return np.pad(
            np.where(np.eye(2, 3) > 0, a, np.where(True, 2 * a, np.ones((4, 2, 3)))), 1
        ).sum()

    assert grad(f)(1.0) == jvp(f, (1.0,), (1.0,))[1] == 40
    assert grad(f)(np.ones(3)).tolist() == [12, 12, 16]


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)])
def test_a_product_is_differentiated_at_zeros(axis):
    x = np.array([2.0, 0, 3, 5, 7, 0, 0, 4, 1, 2, 3, 6]).reshape(2, 2, 3)
    for keepdims in False, True:
        y = vjp(lambda x: x.prod(axis, keepdims=keepdims), x)[0]  # noqa: B023
        np.testing.assert_array_equal(y, x.prod(axis, keepdims=keepdims), strict=True)
    assert opslab.gradcheck(lambda x: np.prod(x, axis), x + (x == 0) * (axis is None))
    assert grad(np.prod)(np.array([2.0, 0.0, 3.0])).tolist() == [0, 6, 0]
    assert vjp(np.prod, np.ones(0))[0] == 1


def test_arguments_may_be_containers_lists_and_constants():
    def f(weights, x, count, unused):
        return np.sum(weights["w"][0] * x + weights["b"]) * count

    weights = {"w": [np.ones(2, np.float32)], "b": 0.5}
    grads = vjp(f, weights, [2.0, 3.0], 2, np.ones(1))[1](1.0)
    np.testing.assert_equal(grads, ({"w": [[4, 6]], "b": 4}, [2, 2], None, [0]))


def test_a_traced_loss_can_be_printed(capsys):
    assert grad(lambda x: print(f"{x * x:.2f}") or x)(1.5) == 1
    assert capsys.readouterr().out == "2.25\n"


def test_what_comes_beside_the_result_is_plain():
    (y, mask, extra), _ = vjp(
        lambda x: (*opslab.fractional_max_pool1d(x, 1, return_mask=True), {"x": x}), [1.0, 2.0]
    )
    assert [type(item) for item in (y, mask, extra["x"])] == [np.ndarray] * 3


@differentiable
def cube(x):
    return x**3, lambda g: (g * np.conj(3 * x**2),)


@differentiable
def opaque_cube(x):
    plain = np.asarray(x, float)
    return plain**3, lambda g: (np.asarray(g, float) * 3 * plain**2,)


@differentiable
def straight_through(x):
    return np.round(x), lambda g: (g,)


def test_a_users_rule_serves_every_order_that_it_can():
    assert grad(lambda x: 2 * opaque_cube(x))(2.0) == 24
    assert grad(grad(grad(cube)))(2.0) == 6
    assert jvp(cube, (1j,), (1 + 1j,)) == (-1j, -3 - 3j)
    assert grad(grad(lambda x: straight_through(x) ** 2))(2.2) == 2
    for higher in grad(grad(opaque_cube)), lambda x: jvp(opaque_cube, (x,), (1.0,)):
        with pytest.raises(TypeError, match="cannot be traced"):
            higher(2.0)


def assigning(x):
    y = np.zeros(2)
    y[0] = x[0]
    return y.sum()


@differentiable
def noisy(x):
    a = np.random.default_rng().random()
    return a * x * x, lambda g: (2 * a * x * g,)


X = np.ones(2)


@pytest.mark.parametrize(
    "f",
    [
        assigning,
        lambda x: np.asarray(x) * 2,
        lambda x: np.array([x[0], x[1]]),
        lambda x: opslab.exp([x[0], x[1]]),
        lambda x: float(x[0]),
        lambda x: math.exp(x[0]),
        lambda x: np.asarray(x, float),
        lambda x: np.add.reduce(x),
        lambda x: np.median(x),
        lambda x: x.item(),
        lambda x: np.mean(x, where=[True, False]),
        lambda x: opslab.rrelu(X, x[0] / 9),
    ],
)
def test_what_cannot_be_traced_says_what_to_write(f):
    with pytest.raises(TypeError, match=r"cannot be traced.*@opslab\.differentiable"):
        vjp(f, X)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: grad(np.sum)(np.arange(2)), TypeError, "no floats"),
        (lambda: grad(np.exp)(X), ValueError, "one real number"),
        (lambda: grad(np.exp)(1j), ValueError, "complex"),
        (lambda: grad(np.sum, 1)(X), ValueError, "argnums"),
        (lambda: grad(3), TypeError, "function"),
        (lambda: vjp(lambda x: [x], X), TypeError, "must return an array"),
        (lambda: vjp(lambda x: opslab.exp(x, out=X), X), ValueError, "out="),
        (lambda: vjp(lambda x: opslab.view(x, "uint8"), X), TypeError, "no gradient"),
        (lambda: vjp(lambda x: cube(x=x), X), TypeError, "by position"),
        (lambda: vjp(lambda x: differentiable(lambda y: (x * y, abs))(x), X), TypeError, "none of"),
        (lambda: grad(differentiable(lambda x: (x, lambda g: ())))(1.0), ValueError, "None"),
        (lambda: grad(grad(noisy))(1.0), ValueError, "noise outside"),
        (lambda: vjp(lambda x: opslab.put_along_axis([0], [0], x[0], 0), X), TypeError, "into int"),
        (lambda: jvp(np.exp, X, X), TypeError, "tuples"),
        (lambda: jvp(np.exp, (X,), ()), ValueError, "one tangent"),
        (lambda: jvp(np.exp, (X,), (np.ones(3),)), ValueError, "shape"),
        (lambda: jvp(np.exp, (X,), (1j * X,)), TypeError, "complex tangent"),
    ],
)
def test_misuse_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_small_network_trains_on_numpy_alone():
    rng = np.random.default_rng(0)
    rrelu, pool = opslab.nn.RReLU(rng=1), opslab.nn.FractionalMaxPool1D(4, rng=2, axes=1)

    def batch():
        """Signals with a peak or a dip, anywhere."""
        labels, x = rng.integers(2, size=64), 0.2 * rng.standard_normal((64, 7, 1))
        x[np.arange(64), rng.integers(7, size=64), 0] += 4 * labels - 2
        return x, labels[:, None]

    def logits(weights, x):
        return pool(rrelu(x @ weights["in"])).reshape(64, -1) @ weights["out"]

    def loss(weights, x, labels):
        z = logits(weights, x)
        right = opslab.take_along_axis(z, labels, 1)[:, 0]
        return np.mean(np.log(opslab.exp(z).sum(1)) - right)

    weights = {"in": rng.standard_normal((1, 4)), "out": np.zeros((16, 2))}
    for _ in range(100):
        grads = grad(loss)(weights, *batch())
        weights = {name: w - 0.3 * grads[name] for name, w in weights.items()}
    x, labels = batch()
    assert loss(weights, x, labels) < 0.1
    assert np.mean(logits(weights, x).argmax(1) == labels[:, 0]) > 0.95
