"""Live Paddle and PyTorch on random shapes, outside the faults that `opslab check` finds."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import opslab
from opslab import reference
from tests.ops import strategies as some
from tests.ops.helpers import assert_close, assert_same, assert_ulps, normal, python

pytestmark = pytest.mark.slow
dtypes = st.sampled_from([np.float32, np.float64])


class Peer:
    def __init__(self, name):
        pytest.importorskip(name, reason=f"{name} is not installed")
        self.name = name
        self.adapter = pytest.importorskip(f"opslab.conformance.frameworks.{name}").ADAPTER

    def both(self, op, *args, **kwargs):
        """Our result and gradients, then theirs."""
        results = []
        for vjp in (
            lambda *a, **k: opslab.vjp(op, *a, **k),
            self.adapter.on_arrays(op.__name__)[1],
        ):
            y, pullback = vjp(*args, **kwargs)
            results.append((y, pullback(normal(y.shape, y.dtype, seed=9))))
        return results


@pytest.fixture(scope="module", params=["paddle", "torch"])
def peer(request):
    return Peer(request.param)


@st.composite
def shapes(draw, least=1):
    return draw(st.lists(st.integers(1, 9), min_size=least, max_size=4))


@given(
    shape=shapes(), dtype=dtypes, seed=some.seeds, lower=st.integers(0, 8), upper=st.integers(8, 16)
)
def test_rrelu(peer, shape, dtype, seed, lower, upper):
    x = normal(shape, dtype, seed)
    for bounds in [(lower / 16, upper / 16, False), (lower / 16, lower / 16, True)]:
        (y, grads), (due, due_grads) = peer.both(opslab.rrelu, x, *bounds)
        assert_close(y, due)
        assert_close(grads[0], due_grads[0])


@pytest.mark.parametrize("rank", [2, 3])
@given(data=st.data(), seed=some.seeds, u=st.floats(2**-10, 1 - 2**-10, width=32))
def test_max_pooling(peer, rank, data, seed, u):
    size = [data.draw(st.integers(5, 60 if rank == 2 else 16)) for _ in range(rank)]
    outputs = [data.draw(st.integers(2, n - 3)) for n in size]
    if peer.name == "torch" or data.draw(st.booleans()):
        kernels = [data.draw(st.integers(1, 3)) for _ in size]
        formulas = [
            (reference.kernel_starts(n, m, k, u), n - k)
            for n, m, k in zip(size, outputs, kernels, strict=True)
        ]
    else:
        kernels = None
        formulas = [
            (reference.pseudorandom_edges(n, m, u), n) for n, m in zip(size, outputs, strict=True)
        ]
    if peer.name == "torch":  # it puts the last window at the end, whatever the formula says
        formulas = [(np.append(starts[:-1], end), end) for starts, end in formulas]
    assume(all(reference.is_legal(*formula) for formula in formulas))

    op = getattr(opslab, f"fractional_max_pool{rank}d")
    x = np.round(4 * normal((2, 2, *size), np.float32, seed))  # with ties
    args = x, outputs, kernels, u
    (y, grads), (due, due_grads) = peer.both(op, *args)
    assert_same(y, due)
    assert_close(grads[0], due_grads[0], 1e-5)
    due_mask = peer.adapter.on_arrays(op.__name__)[0](*args, True)[1]
    assert_same(op(*args, True)[1], due_mask.astype(np.int64))


@pytest.mark.parametrize("rank", [2, 3])
def test_max_pooling_per_plane_equals_pytorch(rank):
    op = getattr(opslab, f"fractional_max_pool{rank}d")
    x = normal((4, 5, *(13, 17, 22)[-rank:]), np.float32)
    u = np.random.default_rng(0).random((4, 5, rank), np.float32)
    (y, _), (due, _) = Peer("torch").both(op, x, output_size=9, kernel_size=2, random_u=u)
    assert_same(y, due)


@pytest.mark.parametrize("reduce", ["assign", "add", "mul", "mean", "amin", "amax"])
@given(data=st.data(), shape=shapes(), dtype=dtypes, seed=some.seeds, include_self=st.booleans())
def test_put(peer, reduce, data, shape, dtype, seed, include_self):
    axis, broadcast = data.draw(st.integers(0, len(shape) - 1)), data.draw(st.booleans())
    positions = [
        n if broadcast and a != axis else data.draw(st.integers(1, n)) for a, n in enumerate(shape)
    ]
    stretched = [
        1 if broadcast and a != axis and data.draw(st.booleans()) else n
        for a, n in enumerate(positions)
    ]
    indices = np.random.default_rng(seed).integers(shape[axis], size=stretched)
    arr, values = normal(shape, dtype, seed), normal(positions, dtype, seed + 1)
    args = arr, indices, values, axis, reduce, include_self, broadcast
    (y, grads), (due, due_grads) = peer.both(opslab.put_along_axis, *args)
    close = {"rtol": 200 * np.finfo(dtype).eps, "atol": 20 * np.finfo(dtype).eps, "strict": True}
    np.testing.assert_allclose(y, due, **close)
    np.testing.assert_allclose(grads[0], due_grads[0], **close)
    if (peer.name, reduce) != ("torch", "assign"):  # it gives overwritten values a gradient
        np.testing.assert_allclose(grads[2], due_grads[2], **close)


@given(data=st.data(), shape=shapes(), seed=some.seeds, broadcast=st.booleans())
def test_take(peer, data, shape, seed, broadcast):
    axis = data.draw(st.integers(0, len(shape) - 1))
    index_shape = [
        data.draw(st.sampled_from([1, n]) if broadcast else st.integers(1, n)) for n in shape
    ]
    index_shape[axis] = data.draw(st.integers(1, 12))
    indices = np.random.default_rng(seed).integers(shape[axis], size=index_shape)
    args = normal(shape, np.float64, seed), indices, axis, broadcast
    (y, grads), (due, due_grads) = peer.both(opslab.take_along_axis, *args)
    assert_same(y, due)
    assert_close(grads[0], due_grads[0], 1e-13)


@pytest.mark.parametrize("op", [opslab.exp, opslab.expm1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_exp(peer, op, dtype):
    if (peer.name, dtype) == ("paddle", np.complex128):
        pytest.skip("Paddle computes complex128 exp in single precision")
    x = normal(1000, dtype) + 1
    x = x[(x.real > 0.5)].copy()  # away from 0 and from negative x, where their expm1 loses digits
    (y, grads), (due, due_grads) = peer.both(op, x)
    assert_ulps(y, due, 8)
    assert_ulps(grads[0], due_grads[0], 12)


@given(data=st.data(), shape=shapes(least=2))
def test_view(peer, data, shape):
    target = list(data.draw(st.permutations(shape)))
    target[:2] = [-1]
    (y, grads), (due, due_grads) = peer.both(opslab.view, normal(shape, np.float32), target)
    assert_same(y, due)
    assert_same(grads[0], due_grads[0])


# The version in docs/frameworks.md, a piece of each fault's report, and one of a convention's.
KNOWN = {
    "paddle": (
        "3.3.1",
        [
            "float32[[[[0.0, 2.0, 3.0]]]]",
            "float32[[[[1.0, 2.0, 4.0, 5.0]]]]",
            "[[-3.4028234663852886e+38]]",
            "the process died of SIGFPE",
            "no error, but RReLU(lower=0.3, upper=0.2",
            "float64[[6.0, 0.0, 0.0], [0.0, 0.0, 0.0]]",
            "Off the axis, indices is no larger than arr.",
            "float64[[0.0, 1.0, 0.0], [1.0, 1.0, 1.0]]",
            "float64[nan, 0.0]",
            "float64[1e-200]",
            "An old value that is no member",
            "In amin and amax, NaN wins.",
            "uint8[22]",
            "A scalar value keeps all its digits.",
            "complex128 is computed in double precision.",
            "complex128[1e-20j]",
            "out + 1 loses every digit",
            "int16[2, 0, 3, 0]",
        ],
        "The mask is int64.",
    ),
    "torch": (
        "2.16",
        [
            "INTERNAL ASSERT FAILED",
            "m + k - 1 may equal n.",
            "no error, but RReLU(lower=0.3, upper=0.2",
            "float64[1.0, 1.0, 1.0]",
            "float64[1e-200]",
            "An old value that is no member",
            "uint8[22]",
            "take_along_axis(float64[10.0, 20.0, 30.0], int64[9]",
            "complex128[(inf+infj)]",
            "complex128[(inf+nanj)]",
            "out + 1 loses every digit",
        ],
        "At 0, -0 and NaN the gradient is g.",
    ),
}


def test_opslab_check_rediscovers_the_known_faults(peer):
    version, faults, convention = KNOWN[peer.name]
    if not pytest.importorskip(peer.name).__version__.startswith(version):
        pytest.skip(f"the known faults are those of version {version}")
    done = python("-m", "opslab", "check", peer.name, "--all", check=False)
    assert done.returncode == 1, done.stderr
    found, _, conventions = done.stdout.partition("Differences of convention:")
    assert [fault for fault in faults if fault not in found] == []
    assert convention in conventions
    assert convention not in found
