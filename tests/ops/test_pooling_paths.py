"""The CPU pools small windows a vector at a time, and the rest by lines. Both must give the same.

Each seed draws a shape, windows and data that steer the kernels one way or another.
"""

import math

import numpy as np
import pytest

import opslab
from opslab.conformance.case import FLOATS, INTEGERS
from tests.ops import large
from tests.ops.helpers import threads

DTYPES = [*FLOATS, *FLOATS, *INTEGERS, np.bool_]


def draw_windows(rng, lengths, planes):
    side = rng.choice([1, 2, 2, 2, 3, 3, 4, 6, 8, 9, 20])
    starts, stops = [], []
    in_order = rng.random() < 0.8
    for n in lengths:
        shape = (*planes, max(1, int(n * rng.choice([0.1, 0.4, 0.7, 0.7, 1.3]))))
        start = rng.integers(n, size=shape)
        starts.append(np.sort(start) if in_order else start)
        stops.append(np.minimum(starts[-1] + rng.integers(1, side + 1, shape), n))
    return opslab.Regions(lengths, starts, stops)


def draw_data(rng, shape, dtype):
    """Few distinct values, so that there are ties; and those that floats compare badly."""
    if dtype not in FLOATS:
        top = 1 if dtype is np.bool_ else np.iinfo(dtype).max
        least = 0 if dtype is np.bool_ else np.iinfo(dtype).min
        small = [0, 1, min(top, 5), max(least, -3)]
        extreme = [least, least + 1, top - 1, top] * int(rng.integers(2))
        return rng.choice(np.array(small + extreme, dtype), shape)
    x = rng.choice([-np.inf, -1.1, -0.0, -0.0, 0.0, 1e-7, 0.3, 7.7], shape).astype(dtype)
    bits = x.view(f"u{x.itemsize}")
    for special in (np.nan, -np.nan, np.inf):
        x[rng.random(shape) < rng.choice([0, 0, 0.002, 0.2])] = special
    bits[np.isnan(x.astype(np.float32)) & (rng.random(shape) < 0.5)] += 1  # another payload
    return x


def draw_call(seed):
    rng = np.random.default_rng(seed)
    lengths = [(4, 4), (10, 10), (23, 57), (3, 2500), (300, 3), (5, 6, 7), (4, 9, 40)][seed % 7]
    channels = int(rng.choice([1, 1, 1, 2, 3, 8, 17, 40]))
    planes = math.ceil(rng.choice([1, 3000, 40_000]) / math.prod(lengths) / channels)
    per_plane = channels == 1 and rng.random() < 0.25
    x = draw_data(rng, (planes, *lengths, channels), DTYPES[rng.integers(len(DTYPES))])
    regions = draw_windows(rng, lengths, (planes,) if per_plane else ())
    return (x[..., 0] if per_plane else x), tuple(range(1, len(lengths) + 1)), regions


def first_maxima(x, axes, regions):
    """Return the winners and their places. NumPy's argmax finds the first, and prefers a NaN."""
    last = range(-len(axes), 0)
    x = np.moveaxis(x, axes, last)
    flat = x.reshape(-1, math.prod(regions.input_size))
    values = flat.astype(np.float64) if x.dtype in FLOATS else flat
    offsets = np.stack([at for at, _ in large.window_elements(len(flat), regions)])
    best = values[np.arange(len(flat))[:, None], offsets].argmax(axis=0)
    mask = np.take_along_axis(offsets, best[None], 0)[0]
    shape = (*x.shape[: -len(axes)], *regions.output_size)
    found = np.take_along_axis(flat, mask, 1), mask
    return [np.moveaxis(array.reshape(shape), last, axes) for array in found]


SEEDS = [*range(70), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(70, 700))]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_first_maximum_is_copied_bit_for_bit(seed):
    x, axes, regions = draw_call(seed)
    pool, options = getattr(opslab, f"fractional_max_pool{len(axes)}d"), {"axes": axes}
    due, due_mask = first_maxima(x, axes, regions)
    with threads(1 + seed % 3):
        plain = pool(x, regions=regions, **options)
        (y, mask), shown = opslab.vjp(pool, x, regions=regions, return_mask=True, **options)
        recorded, hidden = opslab.vjp(pool, x, regions=regions, **options)
    assert plain.tobytes() == y.tobytes() == recorded.tobytes() == due.tobytes()
    np.testing.assert_array_equal(mask, due_mask, strict=True)
    if x.dtype in FLOATS:  # the mask that nobody sees has a type of its own
        g = large.grad_like(y)
        assert hidden(g)[0].tobytes() == shown(g)[0].tobytes()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mean_is_the_same_on_every_path(seed):
    x, axes, regions = draw_call(seed)
    pool = getattr(opslab, f"fractional_avg_pool{len(axes)}d")
    with threads(1 + seed % 3):
        y = pool(x, regions=regions, axes=axes).astype(np.float64)
    due = large.pooled(x, axes, regions, large.grad_like(y))[3]
    scale = 16 if x.dtype in FLOATS else np.abs(x.astype(np.float64)).max()
    precision = 2.0 ** -{2: 8, 4: 24, 8: 46}[x.itemsize if x.dtype in FLOATS else 8]
    np.testing.assert_allclose(y, due, rtol=0, atol=scale * precision)

    # One more window, too large for a vector's lanes, sends them all the other way.
    ends = zip(regions.starts, regions.stops, regions.input_size, strict=True)
    edges = [(np.insert(a, 0, 0, axis=-1), np.insert(b, 0, n, axis=-1)) for a, b, n in ends]
    widened = opslab.Regions(regions.input_size, *zip(*edges, strict=True))
    other = pool(x, regions=widened, axes=axes)[(slice(None), *[slice(1, None)] * len(axes))]
    np.testing.assert_array_equal(other.astype(np.float64), y)
    np.testing.assert_array_equal(np.signbit(other[y == 0].astype(float)), np.signbit(y[y == 0]))
