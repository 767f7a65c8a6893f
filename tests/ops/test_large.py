"""Arrays large enough to be threaded and tiled give the same as whole-array NumPy."""

import numpy as np
import pytest

import opslab
from opslab import reference
from opslab.conformance.case import COMPLEXES, FLOATS, ulp
from opslab.conformance.cases.exp import error_bound
from tests.ops import large
from tests.ops.helpers import (
    INEXACT,
    assert_close,
    assert_same,
    assert_ulps,
    name_of,
    normal,
    threads,
)


@pytest.fixture(autouse=True)
def _three_threads():
    """Three threads split the work unevenly, however many cores there are."""
    with threads(3):
        yield


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize(
    "options", [{"offset": 5}, {"sample": "divisor"}, {"training": False}], ids=str
)
def test_rrelu(backend, dtype, options):
    x = large.rrelu_input(dtype)
    due, noise = reference.rrelu(x, rng=0, return_noise=True, **options)
    y, pullback = backend.vjp(opslab.rrelu, x, rng=0, **options)
    assert_same(y, due)
    g = normal(x.shape, dtype, seed=1)
    assert_same(pullback(g)[0], g * noise)


@pytest.mark.parametrize("name", large.POOLS)
def test_pooling(backend, name):
    check_pooling(backend, *large.pool_input(*large.POOLS[name]))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(200))
def test_pooling_on_random_shapes(backend, seed):
    check_pooling(backend, *large.pool_input(*large.random_pool(seed)))


def check_pooling(backend, x, axes, regions):
    options, floats = {"regions": regions, "axes": axes}, x.dtype in FLOATS
    maximum, average = (getattr(opslab, f"fractional_{k}_pool{len(axes)}d") for k in ("max", "avg"))
    (y, mask), pullback = backend.vjp(maximum, x, return_mask=True, **options)
    g = large.grad_like(y)
    due, due_mask, d_max, mean, d_mean = large.pooled(x, axes, regions, g)
    assert_same(y, due.astype(x.dtype))
    assert_same(backend.run(maximum, x, **options), y)
    assert_same(mask, due_mask)
    assert_close(pullback(g)[0], d_max.astype(x.dtype) if floats else None)

    y, pullback = backend.vjp(average, x, **options)
    assert_ulps(y, mean.astype(x.dtype if floats else float), 1)  # the sums here are exact
    assert_ulps(pullback(g)[0], d_mean.astype(x.dtype) if floats else None, 4)


@pytest.mark.parametrize(("name", "reduce"), list(large.scatter_modes()))
@pytest.mark.parametrize("include_self", [True, False])
def test_put(backend, name, reduce, include_self):
    check_put(backend, *large.scatter_input(*large.SCATTERS[name], reduce), reduce, include_self)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(240))
def test_put_and_take_on_random_shapes(backend, seed):
    reduce, include_self = large.REDUCTIONS[seed % 6], seed % 12 < 6
    arr, indices, values, axis = large.scatter_input(*large.random_scatter(seed), reduce)
    check_put(backend, arr, indices, values, axis, reduce, include_self)
    check_take(backend, arr, indices, axis)


def check_put(backend, *args):
    arr, indices, _, axis, reduce, _ = args
    g = large.grad_like(arr)
    due, d_arr, d_values = large.scattered(*args, g)
    result, pullback = backend.vjp(opslab.put_along_axis, *args, deterministic=True)
    # Each factor of a product rounds once. In float32 that is far below a 16-bit ULP.
    members = 1 + 4 * indices.shape[axis] // arr.shape[axis]
    ulps = 1 if arr.itemsize == 2 else 16 + members * (reduce == "mul")
    assert_ulps(result, due, ulps if arr.dtype in COMPLEXES and reduce in ("mul", "mean") else 0)
    grads = pullback(g)
    assert_ulps(grads[0], d_arr, ulps)
    assert_ulps(grads[2], d_values, ulps)

    if backend.name == "cuda":  # with atomics, only the rounding may vary
        scale = ulp(np.asarray(abs(due).max()))
        inexact = reduce in ("add", "mul", "mean")
        result = backend.run(opslab.put_along_axis, *args)
        assert_close(result, due, inexact * (ulps + members) * scale * (1 + 1j))


@pytest.mark.parametrize("name", large.SCATTERS)
def test_take(backend, name):
    arr, indices, _, axis = large.scatter_input(*large.SCATTERS[name])
    check_take(backend, arr, indices, axis)


def check_take(backend, arr, indices, axis):
    result, pullback = backend.vjp(opslab.take_along_axis, arr, indices, axis)
    assert_same(result, np.take_along_axis(arr, indices, axis))
    g = large.grad_like(result)
    cells = large.cells_of(arr, indices, axis)
    due = np.bincount(cells.ravel(), g.real.ravel().astype(float), arr.size).reshape(arr.shape)
    assert_close(pullback(g)[0], due.astype(arr.dtype) if arr.dtype in INEXACT else None)


@pytest.mark.parametrize("name", large.SCATTERS)
def test_one_bad_index_among_many_is_found(backend, name):
    arr, indices, values, axis = large.scatter_input(*large.SCATTERS[name])
    for position in (0, indices.size // 2, indices.size - 1):
        bad = indices.copy()
        bad.flat[position] = arr.shape[axis]
        for reduce in ("add", "mean"):
            with pytest.raises(IndexError):
                backend.run(opslab.put_along_axis, arr, bad, values, axis, reduce)
        with pytest.raises(IndexError):
            backend.run(opslab.take_along_axis, arr, bad, axis)


@pytest.mark.parametrize("name", ["exp", "expm1"])
@pytest.mark.parametrize("dtype", INEXACT, ids=name_of)
def test_exp(backend, name, dtype):
    x = normal(200_003, dtype)
    due, slack = getattr(reference, name)(x), 2 if backend.name == "cuda" else 1
    y, pullback = backend.vjp(getattr(opslab, name), x)
    assert_close(y, due, slack * error_bound(name, due))
    g = normal(x.shape, dtype, seed=1)
    assert_ulps(pullback(g)[0], reference.exp_backward(g, x), 8 * slack)
