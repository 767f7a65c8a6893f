"""However many terms a sum of pooling has, it errs by at most 2^-16 of their magnitudes."""

import numpy as np
import pytest

import opslab
from opslab.conformance.case import FLOATS
from tests.ops.helpers import assert_close, assert_same, assert_ulps, name_of

KINDS = ("max", "avg")


def pool_of(kind, rank):
    return getattr(opslab, f"fractional_{kind}_pool{rank}d")


def crowded(counts):
    """So many windows along each axis, all of them on the one element."""
    starts = [np.zeros(count, int) for count in counts]
    return opslab.Regions((1,) * len(counts), starts, [start + 1 for start in starts])


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=name_of)
def test_the_average_of_a_large_window_keeps_its_digits(backend, dtype):
    x = np.full((1000, 1000), 0.1, dtype)
    assert_ulps(backend.run(opslab.fractional_avg_pool2d, x, 1), x[:1, :1], 256)


@pytest.mark.parametrize("dtype", [np.float32, *FLOATS[2:]], ids=name_of)
@pytest.mark.parametrize(
    "shape", [(1_000_000,), (1000, 1000), (1_000_000, 1), (100, 100, 100)], ids=str
)
def test_the_mean_of_a_huge_window_of_one_value_is_that_value(backend, shape, dtype):
    x = np.full(shape, 0.1, dtype)
    mean = backend.run(pool_of("avg", len(shape)), x, 1).ravel()
    assert_same(mean, x.ravel()[:1])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "counts", [(256,), (16, 16), (6, 6, 6), (257,), (250_000,), (500, 500), (60, 60, 60)], ids=str
)
def test_small_gradients_count_after_a_large_one(backend, kind, counts):
    """In float32, 1 + 2^-24 is 1: the worst case for a running sum."""
    x = np.ones((1,) * len(counts), np.float32)
    y, pullback = backend.vjp(pool_of(kind, len(counts)), x, regions=crowded(counts))
    g = np.full_like(y, 2.0**-24)
    g.flat[0] = 1
    due = x + (g.size - 1) * 2.0**-24
    assert_close(pullback(g)[0], due, 2.0**-16 * due)


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_of_an_element_under_a_wide_kernel_keeps_its_digits(backend, kind):
    """The middle element lies in all 3,600 windows, and wins them."""
    x = np.zeros((119, 119), np.float32)
    x[59, 59] = 1
    y, pullback = backend.vjp(pool_of(kind, 2), x, 60, 60, 0.5)
    g = np.full_like(y, 2.0**-26)
    g[0, 0] = 1
    due = g.sum(dtype=np.float64) / (1 if kind == "max" else 3600)
    assert abs(pullback(g)[0][59, 59] - due) <= 2.0**-16 * due


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=name_of)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [16, 64])
def test_16_bit_gradients_are_rounded_once(backend, count, kind, dtype):
    """In its own type, adding 1 to 2,048 changes nothing."""
    y, pullback = backend.vjp(
        pool_of(kind, 2), np.ones((1, 1), dtype), regions=crowded([count] * 2)
    )
    g = np.ones_like(y)
    g[0, :2] = 2048, 2
    assert_same(pullback(g)[0], np.full((1, 1), 2048 + count**2, dtype))
