"""`vjp` and `differentiable`: what they return, and what they refuse."""

import functools
from functools import partial

import numpy as np
import pytest

import opslab
from opslab import differentiable, vjp


@differentiable
def scaled(x, factor=2.0, *, shift=0.0):
    """Scale and shift."""
    return x * factor + shift, lambda g: (g * factor,)


def test_a_differentiable_function_returns_its_result_and_keeps_its_name():
    assert scaled(3.0, shift=1.0) == 7.0
    assert (scaled.__name__, scaled.__doc__) == ("scaled", "Scale and shift.")


def test_the_pullback_has_one_entry_per_positional_argument():
    assert vjp(scaled, 3.0)[1](1.0) == (2.0,)
    assert vjp(scaled, 3.0, 5.0)[1](1.0) == (5.0, None)
    assert vjp(scaled, 3.0, factor=5.0)[1](1.0) == (5.0,)
    assert vjp(partial(scaled, factor=5.0), 3.0)[1](1.0) == (5.0,)


@pytest.mark.parametrize("op", [opslab.rrelu, opslab.nn.RReLU(rng=0)], ids=["function", "layer"])
def test_the_pullback_keeps_its_draw_however_often_it_is_called(op):
    x = -np.ones(9)
    y, pullback = vjp(op, x)
    op(x)
    for _ in range(2):
        np.testing.assert_array_equal(pullback(np.ones(9))[0], -y)


def test_a_pair_is_returned_whole_and_the_gradient_is_of_its_first_item():
    x = np.array([[1.0, 4.0], [3.0, 2.0]])
    (y, mask), pullback = vjp(opslab.fractional_max_pool2d, x, 1, return_mask=True)
    assert (y.item(), mask.item()) == (4.0, 1)
    np.testing.assert_array_equal(pullback([[7.0]])[0], [[0, 7], [0, 0]])


def test_integer_data_has_no_gradient():
    assert vjp(opslab.exp, np.arange(3))[1](np.ones(3)) == (None,)


X = np.ones(3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: vjp(opslab.nn.RReLU, X), TypeError, "pass an instance"),
        (lambda: vjp(opslab.exp, X, out=X), ValueError, "out="),
        (lambda: vjp(opslab.exp, x=X), ValueError, "by position"),
        (lambda: vjp(opslab.put_along_axis, X, [0], values=1.0, axis=0), ValueError, "values"),
        (lambda: vjp(scaled, X, factor=X), ValueError, "factor"),
        (lambda: vjp(opslab.view, X, "uint8"), TypeError, "no gradient"),
        (lambda: vjp(opslab.exp, X)[1](np.ones(4)), ValueError, "shape"),
        (lambda: differentiable(3), TypeError, "function"),
        (lambda: differentiable(lambda x: x)(X), TypeError, "result, pullback"),
        (lambda: vjp(differentiable(lambda x: (x, lambda g: g)), X)[1](X), TypeError, "tuple"),
        (lambda: vjp(differentiable(lambda x: (x, lambda g: (g, g))), X)[1](X), ValueError, "2"),
    ],
)
def test_misuse_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_wrapper_does_not_inherit_the_rule_of_what_it_wraps():
    doubled = functools.wraps(opslab.exp)(lambda x: 2 * opslab.exp(x))
    assert vjp(doubled, np.zeros(2))[1](np.ones(2))[0].tolist() == [2, 2]


def test_nor_does_a_layer_that_computes_something_else():
    class Doubled(opslab.nn.RReLU):
        def __call__(self, x):
            return 2 * super().__call__(x)

    assert vjp(Doubled(0.5, 0.5), -X)[1](X)[0].tolist() == [1, 1, 1]


def edited_calls(size):
    rng = np.random.default_rng(0)
    x, values = rng.standard_normal((2, 3, size))
    indices, noise = rng.integers(-size, size, x.shape), rng.random(size)
    yield opslab.rrelu, (x,), {"rng": 0}
    yield opslab.rrelu, (x.T,), {"training": False}
    yield opslab.rrelu, (x,), {"noise": noise, "return_noise": True}
    yield opslab.exp, (x,), {}
    yield opslab.expm1, (x[:, ::2],), {}
    yield opslab.fractional_max_pool2d, (x, (2, size // 2), None, 0.4, True), {}
    yield opslab.take_along_axis, (x, indices, 1), {}
    yield opslab.take_along_axis, (x, np.broadcast_to(indices[0], x.shape), 1), {}
    yield opslab.max_unpool, (x, indices % size, size), {}
    for reduce in "assign", "add", "mul", "mean", "amax":
        yield opslab.put_along_axis, (x, indices, values, 1, reduce), {}
    yield differentiable(lambda x: (y := np.exp(x), lambda g: (g * y * x,))), (x,), {}
    yield (lambda x: np.exp(opslab.take_along_axis(x * noise, indices, 1)) * x), (x,), {}


@pytest.mark.parametrize("size", [6, 5000])
@pytest.mark.parametrize("number", range(16))
def test_no_later_edit_changes_a_gradient(number, size):
    f, args, kwargs = list(edited_calls(size))[number]
    out, pullback = vjp(f, *args, **kwargs)
    outputs = out if isinstance(out, tuple) else (out,)
    g = np.cos(np.arange(outputs[0].size)).reshape(outputs[0].shape)
    first = pullback(g)
    due = [None if grad is None else grad.copy() for grad in first]
    assert not any(np.shares_memory(grad, g) for grad in first if grad is not None)

    captured = [cell.cell_contents for cell in f.__closure__ or ()]
    for array in *args, *kwargs.values(), *outputs, *captured, *first:
        if isinstance(array, np.ndarray):
            (array if array.flags.writeable else array.base)[...] = 1
    np.testing.assert_equal(list(pullback(g)), due)
