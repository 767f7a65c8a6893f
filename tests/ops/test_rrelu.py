"""RReLU: the generator, the noise, and agreement with the reference."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import opslab
from opslab import reference
from opslab.backends import cpu
from opslab.backends.protocol import Slopes
from opslab.conformance.case import FLOATS
from tests.ops import strategies as some
from tests.ops.helpers import assert_close, assert_same, name_of, normal

WIDE = (np.float32, np.float64)


def slopes(backend, count, dtype, **options):
    return -backend.run(opslab.rrelu, np.full(count, -1, dtype), **options)


@pytest.mark.parametrize(
    ("counter", "key", "output"),
    [
        ("0 0 0 0", "0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            "243f6a88 85a308d3 13198a2e 03707344",
            "a4093822 299f31d0",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_philox_gives_the_answers_published_with_random123(counter, key, output):
    counter, key, output = ([int(word, 16) for word in s.split()] for s in (counter, key, output))
    assert reference.philox(counter, key).tolist() == output


def test_the_kernel_gives_the_published_answer_for_key_zero(backend):
    bits = np.random.MT19937()
    bits.state = {"bit_generator": "MT19937", "state": {"key": np.zeros(624, np.uint32), "pos": 0}}
    u = slopes(backend, 4, np.float32, lower=0, upper=1, rng=np.random.Generator(bits))
    assert (u * 2**24).tolist() == [0x6627E8, 0xE169C5, 0xBC57AC, 0x9B00DB]


@given(data=st.data(), shape=some.shapes, dtype=some.real_dtypes)
def test_equals_the_reference(backend, data, shape, dtype):
    x = data.draw(some.arrays(shape, dtype))
    lower, upper = sorted(data.draw(st.lists(st.floats(0, 1), min_size=2, max_size=2)))
    options = {
        "training": data.draw(st.booleans()),
        "sample": data.draw(st.sampled_from(["slope", "divisor"])) if lower > 1e-30 else "slope",
        "rng": data.draw(some.seeds),
        "offset": data.draw(st.integers(0, 9) | st.integers(0, 2**63 - 1)),
    }
    if data.draw(st.integers(0, 3)) == 3:
        noise_shape = [data.draw(st.sampled_from([n, 1])) for n in shape[-2:]]
        options["noise"] = data.draw(some.arrays(noise_shape, data.draw(st.sampled_from(FLOATS))))
    with np.errstate(all="ignore"):
        y, noise = reference.rrelu(x, lower, upper, return_noise=True, **options)
    assert_same(backend.run(opslab.rrelu, x, lower, upper, **options), y)

    (y_too, kept), pullback = backend.vjp(
        opslab.rrelu, x, lower, upper, return_noise=True, **options
    )
    assert_same(y_too, y)
    assert_same(kept, noise)
    g = data.draw(some.gradients(y))
    dx, *others = pullback(g)
    assert_close(dx, reference.rrelu_backward(g, noise) if dtype in FLOATS else None)
    assert others == [None, None]


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("start", [0, 2**33 - 1001, 2**34 - 1001])  # the counter's low word carries
def test_chunks_give_the_same_as_the_whole(backend, dtype, start):
    x = normal(3000, dtype)
    whole = backend.run(opslab.rrelu, x, rng=3, offset=start)
    assert_same(whole, reference.rrelu(x, rng=3, offset=start))
    cuts = [0, 1, 3, 6, 71, 1002, 2999, 3000]
    for a, b in pairwise(cuts):
        assert_same(backend.run(opslab.rrelu, x[a:b], rng=3, offset=start + a), whole[a:b])


@pytest.mark.parametrize("dtype", FLOATS[2:], ids=name_of)
def test_every_16_bit_value_is_rounded_as_numpy_does(backend, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        for options in ({"rng": 0}, {"rng": 1, "lower": 0, "upper": 1e-4}, {"training": False}):
            assert_same(backend.run(opslab.rrelu, x, **options), reference.rrelu(x, **options))


@pytest.mark.parametrize("dtype", WIDE, ids=name_of)
def test_subnormals_are_not_flushed(backend, dtype):
    x = -np.finfo(dtype).smallest_subnormal * np.arange(1, 100, dtype=dtype)
    y, noise = backend.run(opslab.rrelu, x, rng=0, return_noise=True)
    assert (noise < 1).all()
    assert_same(y, x * noise)


@pytest.mark.parametrize("dtype", WIDE, ids=name_of)
@pytest.mark.parametrize("sample", ["slope", "divisor"])
def test_slopes_follow_their_distribution(backend, dtype, sample):
    drawn = slopes(backend, 200_000, dtype, sample=sample, rng=0).astype(np.float64)
    if sample == "slope":
        assert stats.kstest(drawn, stats.uniform(1 / 8, 1 / 3 - 1 / 8).cdf).pvalue > 0.001
    else:
        assert stats.kstest(1 / drawn, stats.uniform(3, 8 - 3).cdf).pvalue > 0.001
    assert dtype(1 / 8) <= drawn.min() <= drawn.max() <= dtype(1 / 3)


@pytest.mark.parametrize("dtype", WIDE, ids=name_of)
def test_slopes_are_independent_across_positions_and_calls(backend, dtype):
    rng = np.random.default_rng(0)
    u, again = (slopes(backend, 100_000, dtype, lower=0, upper=1, rng=rng) for _ in range(2))
    for a, b in [(u, again), *((u[:-lag], u[lag:]) for lag in (1, 2, 3, 4, 16, 64, 1024))]:
        pairs = np.histogram2d(a, b, bins=8, range=[(0, 1), (0, 1)])[0]
        assert stats.chisquare(pairs.ravel()).pvalue > 0.0001


def test_float64_slopes_have_53_fair_bits(backend):
    whole = (slopes(backend, 20_000, np.float64, lower=0, upper=1, rng=0) * 2**53).astype(np.int64)
    share_of_ones = (whole[:, None] >> np.arange(53) & 1).mean(axis=0)
    np.testing.assert_allclose(share_of_ones, 0.5, atol=0.015)


def test_a_slope_does_not_depend_on_the_other_elements(backend):
    x = normal(1000, np.float32)
    _, noise = backend.run(opslab.rrelu, x, rng=4, return_noise=True)
    assert_same(noise[x < 0], slopes(backend, 1000, np.float32, rng=4)[x < 0])


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
def test_a_tiny_lower_bound_gives_slopes_within_the_bounds(backend, dtype):
    for upper in (1e-60, 0.5):
        drawn = slopes(backend, 64, dtype, lower=1e-60, upper=upper, sample="divisor", rng=0)
        assert ((drawn >= 0) & (drawn <= dtype(upper))).all()


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("slopes", [Slopes(0.25, 0.25), Slopes(0.1, 0.3, key=7, offset=5)])
def test_the_kept_signs_give_the_gradient_that_the_data_gives(dtype, slopes):
    every_16_bits = np.arange(2**16, dtype=f"u{np.dtype(dtype).itemsize}")
    x = (every_16_bits << 8 * np.dtype(dtype).itemsize - 16).view(dtype)
    grad, negative = normal(x.size, dtype), np.empty(x.size, bool)
    y, from_data, from_signs = x.copy(), np.empty_like(x), np.empty_like(x)
    cpu.rrelu(y, y, None, None, slopes, None, negative)
    cpu.rrelu(from_data, x, grad, None, slopes, None)
    cpu.rrelu(from_signs, negative, grad, None, slopes, None)
    with np.errstate(invalid="ignore"):
        assert_same(negative, x < 0)
    assert_same(from_signs, from_data)
