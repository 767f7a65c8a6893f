"""Seeds, generators and layers."""

import copy
import multiprocessing
import pickle
from functools import partial

import numpy as np
import pytest

import opslab
from opslab import nn
from tests.ops.helpers import assert_same, name_of, normal

X = normal((2, 23, 23, 23), np.float32)
OPERATORS = {
    nn.RReLU: opslab.rrelu,
    nn.FractionalMaxPool2D: opslab.fractional_max_pool2d,
    nn.FractionalMaxPool3D: opslab.fractional_max_pool3d,
}
RANDOM_CALLS = {
    "rrelu": opslab.rrelu,
    "max2d": partial(opslab.fractional_max_pool2d, output_size=16),
    "max3d, random": partial(opslab.fractional_max_pool3d, output_size=16, sequence="random"),
    "avg2d, per plane": partial(opslab.fractional_avg_pool2d, output_size=16, per_plane=True),
}
random_calls = pytest.mark.parametrize("call", RANDOM_CALLS.values(), ids=RANDOM_CALLS)
layers = pytest.mark.parametrize("kind", OPERATORS, ids=name_of)


def settings_for(kind):
    return (
        {"lower": 0.1, "upper": 0.4} if kind is nn.RReLU else {"output_size": 16, "kernel_size": 2}
    )


def differ(a, b):
    return not np.array_equal(a, b)


@random_calls
def test_a_seed_repeats_and_a_generator_advances(backend, call):
    seeded = backend.run(call, X, rng=1)
    for same_seed in (1, np.int64(1), [1], np.random.SeedSequence(1), np.random.PCG64(1)):
        assert_same(backend.run(call, X, rng=same_seed), seeded)
    assert differ(backend.run(call, X, rng=2), seeded)
    rng = np.random.default_rng(1)
    assert_same(backend.run(call, X, rng=rng), seeded)
    assert differ(backend.run(call, X, rng=rng), seeded)


@random_calls
def test_seed_resets_the_global_generator(backend, call):
    opslab.seed(5)
    first, second = backend.run(call, X), backend.run(call, X)
    assert differ(first, second)
    opslab.seed(5)
    backend.run(call, X, rng=0)  # has its own generator, so it leaves the global one alone
    assert_same(backend.run(call, X), first)
    assert_same(backend.run(call, X), second)


def test_a_call_that_needs_no_draw_makes_none():
    rng = np.random.default_rng(0)
    opslab.rrelu(X, training=False, rng=rng)
    opslab.rrelu(X, noise=0.5, rng=rng)
    opslab.fractional_max_pool2d(X, 5, random_u=0.5, rng=rng)
    assert rng.random() == np.random.default_rng(0).random()


@random_calls
def test_a_pullback_keeps_its_draw_whatever_happens_later(backend, call):
    y, pullback = backend.vjp(call, X)
    g = np.ones_like(y)
    (dx,) = pullback(g)
    # Each of these operators is linear once the draw and the winners are fixed.
    assert np.vdot(dx, X.astype(float)) == pytest.approx(y.sum(dtype=float), abs=1e-3)
    y[...] = 0
    opslab.seed(0)
    backend.run(call, X)
    assert_same(pullback(g)[0], dx)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_forked_workers_get_streams_of_their_own():
    context = multiprocessing.get_context("fork")

    def draws():
        opslab.seed(0)
        results = context.SimpleQueue()
        for _ in range(3):
            worker = context.Process(target=lambda: results.put(float(opslab.rrelu(-1.0))))
            worker.start()
            worker.join()
            assert worker.exitcode == 0
        return [float(opslab.rrelu(-1.0)), *(results.get() for _ in range(3))]

    assert len(set(draws())) == 4
    assert draws() == draws()


@layers
def test_a_layer_is_its_operator_with_one_generator(backend, kind):
    layer, rng = kind(**settings_for(kind), rng=3), np.random.default_rng(3)
    calls = [backend.run(layer, X) for _ in range(2)]
    assert differ(*calls)
    for y in calls:
        assert_same(y, backend.run(OPERATORS[kind], X, **settings_for(kind), rng=rng))
    y, pullback = backend.vjp(layer, X)
    _, due = backend.vjp(OPERATORS[kind], X, **settings_for(kind), rng=rng)
    assert_same(pullback(y)[0], due(y)[0])


@layers
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_layer_keeps_its_state(kind, clone):
    layer = kind(**settings_for(kind), rng=3)
    layer(X)
    assert_same(clone(layer)(X), layer(X))
    assert not clone(layer.eval()).training


@layers
def test_a_layer_without_rng_follows_seed(kind):
    results = []
    for _ in range(2):
        opslab.seed(8)
        results.append(kind(**settings_for(kind))(X))
    assert_same(*results)


def test_an_rrelu_layer_stops_drawing_in_evaluation():
    layer = nn.RReLU(0.25, 0.75, rng=0)
    assert layer.training
    assert layer.eval()([-2.0, 2.0]).tolist() == [-1, 2]
    assert layer.train()([-2.0]) != -1


@pytest.mark.parametrize("kind", list(OPERATORS)[1:], ids=name_of)
def test_a_pooling_layer_goes_on_drawing_in_evaluation(kind):
    layer = kind(16, rng=0).eval()
    assert differ(layer(X), layer(X))
    fixed = kind(16, random_u=0.3, return_mask=True)
    assert_same(fixed(X)[1], fixed(X)[1])


@pytest.mark.parametrize("kind", list(OPERATORS)[1:], ids=name_of)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"output_size": 0},
        {"output_size": 2, "kernel_size": -2},
        {"output_size": 2, "random_u": np.nan},
        {"output_size": 2, "kernel_size": 2, "overlapping": True},
        {"output_ratio": 1.5},
    ],
    ids=str,
)
def test_a_pooling_layer_checks_its_settings_when_built(kind, settings):
    with pytest.raises(ValueError, match=list(settings)[-1] if settings else "output_size"):
        kind(**settings)
