"""Each fast path of the CPU's pooling gives what NumPy finds, and the plain kernel's very bits.

Each seed draws a shape, windows and data that steer the kernels one way or another.
"""

import math

import numpy as np
import pytest

import opslab
from opslab.backends.cpu import pooling as kernels
from opslab.conformance.case import FLOATS, INTEGERS
from tests.ops import large
from tests.ops.helpers import assert_same, normal, threads

DTYPES = [*FLOATS, *FLOATS, *INTEGERS, np.bool_]
LENGTHS = [(4, 4), (10, 10), (23, 57), (3, 2500), (300, 3), (290, 300), (1, 1), (70,), (9000,)]
LENGTHS += [(5, 6, 7), (4, 9, 40)]


def draw_windows(rng, lengths, planes):
    """As the operators draw them, or else with gaps and repeats, and perhaps out of order."""
    if rng.random() < 0.5:
        kernel = min(rng.choice([0, 0, 1, 2, 3, 5]), *lengths)
        ratio = rng.choice([0.7, 0.7, 0.3, 0.08])
        counts = [max(1, int((n - kernel) * ratio)) for n in lengths]
        return opslab.pooling_regions(lengths, counts, kernel or None, planes=planes, rng=rng)
    side = rng.choice([1, 2, 2, 2, 3, 3, 4, 6, 8, 9, 20])
    starts, stops = [], []
    in_order = rng.random() < 0.8
    for n in lengths:
        shape = (*planes, math.ceil(n * rng.choice([0.1, 0.4, 0.7, 0.7, 1.3])))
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
    lengths = LENGTHS[seed % len(LENGTHS)]
    channels = int(rng.choice([1, 1, 1, 2, 3, 5, 8, 17, 40])) if math.prod(lengths) < 50_000 else 1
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


SEEDS = [*range(77), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(77, 440))]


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
def test_a_mean_is_rounded_once(seed):
    x, axes, regions = draw_call(seed)
    pool = getattr(opslab, f"fractional_avg_pool{len(axes)}d")
    with threads(1 + seed % 3):
        y = pool(x, regions=regions, axes=axes).astype(np.float64)
    due = large.pooled(x, axes, regions, large.grad_like(y))[3]
    scale = 16 if x.dtype in FLOATS else np.abs(x.astype(np.float64)).max()
    precision = 2.0 ** -{2: 8, 4: 24, 8: 46}[x.itemsize if x.dtype in FLOATS else 8]
    np.testing.assert_allclose(y, due, rtol=0, atol=scale * precision)


def all_results(x, axes, regions):
    for kind, options in (("max", {"return_mask": True}), ("avg", {})):
        pool = getattr(opslab, f"fractional_{kind}_pool{len(axes)}d")
        out, pullback = opslab.vjp(pool, x, regions=regions, axes=axes, **options)
        y, *mask = out if options else (out,)
        yield from (y, *mask)
        if x.dtype in FLOATS:
            yield pullback(normal(y.shape, x.dtype.type))[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_fast_paths_give_the_bits_of_the_plain_kernels(seed, monkeypatch):
    x, axes, regions = draw_call(seed)
    if seed % 2 and x.dtype in FLOATS:  # values whose sum depends on its order
        x = normal(x.shape, x.dtype.type)
    with threads(1 + seed % 3):
        fast = list(all_results(x, axes, regions))
    monkeypatch.setattr(kernels, "PLAIN", True)
    for found, due in zip(fast, all_results(x, axes, regions), strict=True):
        assert_same(found, due)


@pytest.mark.parametrize("plain", [False, True], ids=["fast", "plain"])
@pytest.mark.parametrize("shape", [(20, 30, 30, 1), (1, 9, 9, 40), (1, 9000, 1)], ids=str)
@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
def test_subnormals_survive_a_caller_who_flushes_them(shape, order, plain, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(kernels, "PLAIN", plain)
    x = np.random.default_rng(0).integers(1, 999, shape, np.int32).view(np.float32)
    axes, drawn = range(1, x.ndim - 1), opslab.pooling_regions(shape[1:-1], output_ratio=0.7, rng=0)
    edges = ([edge[::order] for edge in edges] for edges in (drawn.starts, drawn.stops))
    options = {"regions": opslab.Regions(drawn.input_size, *edges), "axes": tuple(axes)}

    def results():
        for kind in ("max", "avg"):
            pool = getattr(opslab, f"fractional_{kind}_pool{len(axes)}d")
            y, pullback = opslab.vjp(pool, x, **options)
            yield y.tobytes(), pullback(y)[0].tobytes()

    due = list(results())
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormals")
    try:
        found, flushed = list(results()), x * np.float32(1)
    finally:
        torch.set_flush_denormal(False)
    assert found == due
    assert not flushed.view(np.int32).any()  # the caller's mode was put back
