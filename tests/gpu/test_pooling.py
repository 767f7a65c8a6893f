"""Pooling's tables and its specialised builds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opslab
from opslab.backends import CPU, select
from opslab.backends.cuda.pooling import _longest
from opslab.backends.protocol import Windows
from opslab.cuda import to_gpu
from tests.gpu.support import needs_gpu

pytestmark = needs_gpu

# Lengths, counts, kernels and overlapping. The windows are from 1 to 9 long, and some leave gaps.
SCHEMES = [
    ((1000,), (701,), (0,), False),
    ((40,), (7,), (2,), False),
    ((13, 11), (9, 7), (2, 3), False),
    ((13, 11), (9, 7), (0, 0), True),
    ((13, 30), (13, 4), (1, 0), False),
    ((5, 13, 11), (1, 9, 10), (3, 2, 2), False),
    ((5, 13, 11), (4, 9, 7), (0, 0, 0), False),
]


def pooled(backend, move, lengths, counts, kernels, overlapping, rows=5, channels=1):
    """The table, and all that the four kernels make with it."""
    rng = np.random.default_rng(0)
    table = backend.empty((rows, 2, sum(counts)), np.dtype(np.int64))
    u = rng.random(rows * len(lengths))
    backend.pseudorandom_windows(table, u, lengths, counts, kernels, overlapping)
    windows = Windows(table, 5, lengths, counts, channels)
    x, grad = (rng.standard_normal((5, *size, channels), np.float32) for size in (lengths, counts))
    x.flat[::17] = np.nan
    x, grad = (backend.asarray(move(array), "x") for array in (x.round(), grad))
    mask = backend.empty(grad.shape, np.dtype(np.int32))
    most, mean, to_most, to_mean = (backend.empty(a.shape, a.dtype) for a in (grad, grad, x, x))
    backend.max_pool(most, mask, x, windows)
    backend.max_pool_backward(to_most, grad, mask, windows)
    backend.avg_pool(mean, x, windows)
    backend.avg_pool_backward(to_mean, grad, windows)
    return table, mask, most, mean, to_most, to_mean


def on_gpu(*scheme, **options):
    backend = select(to_gpu(0))
    return [backend.download(array) for array in pooled(backend, to_gpu, *scheme, **options)]


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_windows_made_on_the_gpu_are_the_cpus(scheme):
    for found, expected in zip(on_gpu(*scheme), pooled(CPU, np.asarray, *scheme), strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("scheme", "rows", "channels"),
    [*((scheme, rows, 1) for scheme in SCHEMES for rows in (1, 5)), (SCHEMES[2], 1, 3)],
    ids=str,
)
def test_a_specialised_build_gives_the_same_bits(scheme, rows, channels, request, launched):
    general = on_gpu(*scheme, rows=rows, channels=channels)
    request.getfixturevalue("as_if_large")
    for found, expected in zip(on_gpu(*scheme, rows=rows, channels=channels), general, strict=True):
        np.testing.assert_array_equal(found, expected)
    assert f"INDEX=int32 RANK={len(scheme[0])}" in launched[-1]


@given(st.integers(1, 300), st.integers(0, 600), st.integers(0, 5), st.booleans())
def test_no_window_or_cover_is_longer_than_its_bound(m, spare, k, overlapping):
    n, overlapping = m + max(k - 1, 0) + spare, overlapping and not k
    regions = opslab.pooling_regions(
        (n,), m, k or None, overlapping=overlapping, planes=(20,), rng=0
    )
    starts, stops = regions.starts[0][..., None], regions.stops[0][..., None]
    inside = (starts <= np.arange(n)) & (np.arange(n) < stops)
    longest, most = _longest((n,), (m,), (k,), overlapping)
    assert inside.sum(2).max() <= longest
    assert inside.sum(1).max() <= most


@pytest.mark.parametrize("op", [opslab.fractional_max_pool2d, opslab.fractional_avg_pool2d])
def test_a_gradient_from_very_many_windows_keeps_its_digits(op):
    regions = opslab.Regions((1, 1), ([0] * 500,) * 2, ([1] * 500,) * 2)
    _, pullback = opslab.vjp(op, to_gpu(np.ones((1, 1), np.float32)), regions=regions)
    assert pullback(0.1)[0].get() == np.float32(250_000 * float(np.float32(0.1)))
