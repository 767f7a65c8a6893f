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
        (lambda: vjp(np.sin, X), TypeError, "no backward rule"),
        (lambda: vjp(opslab.nn.RReLU, X), TypeError, "no backward rule"),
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
    with pytest.raises(TypeError, match="no backward rule"):
        opslab.vjp(doubled, np.ones(2))
