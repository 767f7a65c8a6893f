"""Fractional pooling against the reference, in every mode."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opslab
from opslab import reference
from opslab.conformance.case import FLOATS, ulp
from tests.ops import strategies as some
from tests.ops.helpers import assert_close, assert_same, assert_ulps, name_of, normal

POOLS = (
    opslab.fractional_max_pool2d,
    opslab.fractional_max_pool3d,
    opslab.fractional_avg_pool2d,
    opslab.fractional_avg_pool3d,
)


def check_max(backend, data, x, axes, regions, options):
    op = getattr(opslab, f"fractional_max_pool{len(axes)}d")
    y, mask = getattr(reference, op.__name__)(x, return_mask=True, regions=regions, axes=axes)
    assert_same(backend.run(op, x, **options), y)
    (y_too, mask_too), pullback = backend.vjp(op, x, return_mask=True, **options)
    assert_same(y_too, y)
    assert_same(mask_too, mask)
    g = data.draw(some.gradients(y))
    assert_close(pullback(g)[0], backward(reference.max_pool_backward, g, x, axes, regions))


def check_avg(backend, data, x, axes, regions, options):
    op = getattr(opslab, f"fractional_avg_pool{len(axes)}d")
    average = getattr(reference, op.__name__)
    with np.errstate(all="ignore"):
        y = average(x, regions=regions, axes=axes)
        size = average(abs(x.astype(np.float64)), regions=regions, axes=axes)
    y_too, pullback = backend.vjp(op, x, **options)
    # One rounding to the dtype, after a sum whose error is relative to the size of its terms.
    assert_close(y_too, y, ulp(y) + 8 * ulp(size.astype(np.promote_types(y.dtype, np.float32))))
    g = data.draw(some.gradients(y))
    dx = backward(reference.avg_pool_backward, g, x, axes, regions)
    assert_ulps(pullback(g)[0], dx, 1 if x.itemsize == 2 else 8)


def backward(rule, g, x, axes, regions):
    if x.dtype.kind in "iu":
        return None
    last = range(-len(axes), 0)
    x = np.moveaxis(x, axes, last).astype(g.dtype.type)
    return np.moveaxis(rule(np.moveaxis(g, axes, last), x, regions), last, axes)


@pytest.mark.parametrize("check", [check_max, check_avg])
@pytest.mark.parametrize("rank", [1, 2, 3])
@given(data=st.data())
def test_drawn_regions(backend, check, rank, data):
    x, axes, options = data.draw(some.pooling_calls(rank))
    scheme = {name: value for name, value in options.items() if name not in ("axes", "per_plane")}
    planes = tuple(np.delete(x.shape, axes)) if options["per_plane"] else ()
    regions = reference.pooling_regions([x.shape[a] for a in axes], planes=planes, **scheme)
    check(backend, data, x, axes, regions, options)


@pytest.mark.parametrize("check", [check_max, check_avg])
@given(data=st.data(), rank=st.sampled_from([1, 2, 3]), seed=some.seeds, per_plane=st.booleans())
def test_the_users_own_regions(backend, check, data, rank, seed, per_plane):
    """Unsorted, nested, repeated, with gaps, and even more windows than elements."""
    x, axes, _ = data.draw(some.pooling_calls(rank))
    rng, size = np.random.default_rng(seed), [x.shape[axis] for axis in axes]
    planes = tuple(np.delete(x.shape, axes)) if per_plane else ()
    starts = [rng.integers(n, size=(*planes, rng.integers(1, 6))) for n in size]
    stops = [rng.integers(start + 1, n + 1) for start, n in zip(starts, size, strict=True)]
    regions = opslab.Regions(size, starts, stops)
    check(backend, data, x, axes, regions, {"regions": regions, "axes": axes})


@pytest.mark.parametrize("op", POOLS, ids=name_of)
def test_regions_exclude_the_other_ways_to_shape_windows(op):
    rank = int(op.__name__[-2])
    x, regions = np.zeros((2, *[4] * rank)), opslab.pooling_regions((4,) * rank, 2, rng=0)
    others = {
        "output_size": 2,
        "kernel_size": 2,
        "random_u": 0.5,
        "output_ratio": 0.5,
        "sequence": "random",
        "overlapping": True,
        "per_plane": True,
    }
    for name, value in others.items():
        with pytest.raises(ValueError, match=name):
            op(x, regions=regions, **{name: value})
    with pytest.raises(ValueError, match="input_size"):
        op(x[..., :3], regions=regions)
    with pytest.raises(ValueError, match="planes"):
        op(x, regions=opslab.pooling_regions((4,) * rank, 2, planes=(3,)))


@pytest.mark.parametrize("channels", [3, 4])
def test_a_photograph_is_pooled_by_height_and_width(backend, channels):
    photo = normal((30, 45, channels), np.uint8)
    with pytest.raises(ValueError, match=r"axes=\(0, 1\)"):
        backend.run(opslab.fractional_max_pool2d, photo, output_ratio=0.7)
    options = {"output_ratio": 0.7, "axes": (0, 1), "rng": 0}
    pooled = backend.run(opslab.fractional_max_pool2d, photo, **options)
    assert pooled.shape == (21, 31, channels)
    assert_same(pooled, reference.fractional_max_pool2d(photo, **options))
    assert backend.run(opslab.fractional_max_pool2d, photo[:16], 2).shape == (16, 2, 2)


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=name_of)
def test_16_bit_maxima_order_every_value(backend, dtype):
    bits = np.random.default_rng(0).permutation(2**16).astype(np.uint16)
    x = bits.view(dtype).reshape(-1, 2)
    with np.errstate(invalid="ignore"):
        due = np.take_along_axis(x, x.astype(np.float32).argmax(axis=1, keepdims=True), 1)
    assert_same(backend.run(opslab.fractional_max_pool2d, x, (None, 1)), due)


@pytest.mark.parametrize("pool", POOLS[::2], ids=name_of)
def test_a_large_batch_in_fortran_order_gives_what_it_does_in_c_order(backend, pool):
    x = normal((40_000, 8, 8), np.float32)
    x[::100, 3, 3] = np.nan
    (y, pullback), (due, due_pullback) = (
        backend.vjp(pool, batch, 5, 2, 0.3) for batch in (np.asfortranarray(x), x)
    )
    assert_same(y, due)
    assert_close(y[-50:], getattr(reference, pool.__name__)(x[-50:], 5, 2, 0.3), 1e-6)
    g = normal(y.shape, np.float32)
    assert_same(pullback(g)[0], due_pullback(g)[0])
