"""`record` and `replay`."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

import opslab

X = np.random.default_rng(0).standard_normal((2, 3, 12, 12)).astype(np.float32)


def model(x):
    y = opslab.nn.FractionalMaxPool2D(output_ratio=0.7, per_plane=True)(opslab.rrelu(x))
    y = opslab.rrelu(opslab.rrelu(y, training=False), noise=0.5)
    return opslab.fractional_avg_pool1d(y, 5, sequence="random", axes=2)


def test_a_record_changes_nothing_and_replays_after_pickling(backend):
    opslab.seed(0)
    plain = backend.run(model, X)
    opslab.seed(0)
    with opslab.record() as draws:
        np.testing.assert_array_equal(backend.run(model, X), plain)
    np.testing.assert_array_equal(draws[0].input, X)
    with opslab.replay(pickle.loads(pickle.dumps(draws))):
        np.testing.assert_array_equal(backend.run(model, X), plain)
    assert not np.array_equal(backend.run(model, X), plain)


def test_each_draw_explains_the_next_input():
    x = X.copy()
    with opslab.record() as draws:
        model(x)
    x[...] = 0
    names = ["rrelu", "fractional_max_pool2d", "rrelu", "rrelu", "fractional_avg_pool1d"]
    assert [draw.operator for draw in draws] == names
    for draw, following in pairwise(draws):
        if draw.regions is None:
            result = draw.input * draw.noise
        else:
            result = opslab.fractional_max_pool2d(draw.input, regions=draw.regions, axes=draw.axes)
        np.testing.assert_array_equal(result, following.input)
    assert draws[1].noise is None
    assert draws[1].input.any()


def test_without_inputs_the_noise_is_every_slope():
    with opslab.record() as outer, opslab.record(inputs=False) as draws:
        y = opslab.rrelu(X)
    assert draws[0].input is None
    np.testing.assert_array_equal(np.where(X < 0, draws[0].noise * X, X), y)
    np.testing.assert_array_equal(outer[0].input, X)


def test_gradients_follow_the_replayed_draws():
    with opslab.record() as draws:
        due = opslab.grad(lambda x: model(x).sum())(X)
    with opslab.replay(draws):
        np.testing.assert_array_equal(opslab.vjp(model, X)[1](1.0)[0], due)
    with opslab.replay(draws):
        np.testing.assert_array_equal(opslab.vjp(opslab.rrelu, X)[1](1.0)[0], draws[0].noise)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: opslab.fractional_max_pool2d(X, 5), "operator 'fractional_max_pool2d'"),
        (lambda: opslab.rrelu(X[:1]), r"shape \(1, 3, 12, 12\)"),
        (lambda: opslab.rrelu(X, 0.2), "lower 0.2"),
        (lambda: opslab.rrelu(X, training=False), "mode 'evaluation'"),
        (lambda: opslab.rrelu(X.astype(float)), "dtype 'float64'"),
        (lambda: opslab.fractional_max_pool2d(opslab.rrelu(X), 5), "draw 1.*output_size"),
        (lambda: model(X) + model(X), "no more draws"),
    ],
)
def test_a_call_that_does_not_match_is_refused(call, message):
    with opslab.record() as draws:
        model(X)
    with opslab.replay(draws), pytest.raises(ValueError, match=message):
        call()


def test_only_this_threads_calls_inside_the_block_are_kept():
    with pytest.raises(ZeroDivisionError), opslab.record() as draws:  # noqa: PT012
        with ThreadPoolExecutor(1) as pool:
            pool.submit(model, X).result()
        opslab.rrelu(X)
        raise ZeroDivisionError
    model(X)
    assert len(draws) == 1
    with pytest.raises(TypeError, match="record gave"), opslab.replay([1]):
        pass


def test_the_table_keeps_a_modules_name_as_text():
    with opslab.record() as draws:
        model(X)
    named = opslab.Draws([opslab.Draw(**vars(draws[1]) | {"module": "<b>pool"})])
    assert "&lt;b&gt;pool" in named._repr_html_()
    assert "regions (12, 12) to (8, 8), per plane" in repr(named)
    assert draws[:2]._repr_html_().count("<tr>") == 3
