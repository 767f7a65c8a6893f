"""Results reuse the memory of dropped ones, and never memory that is still in use."""

import tracemalloc

import numpy as np
import pytest

import opslab
from opslab.backends.cpu import memory

X = np.linspace(-1, 1, 2**17)


@pytest.fixture(autouse=True)
def _nothing_kept():
    opslab.release_memory()


def test_a_dropped_result_lends_its_memory_to_the_next():
    address = opslab.exp(X).ctypes.data
    assert opslab.expm1(X).ctypes.data == address


@pytest.mark.parametrize(
    "hold",
    [lambda y: y, lambda y: y[5:9], lambda y: y.reshape(2, -1).T.view(np.int64), memoryview],
    ids=["itself", "a slice", "a view of a view", "a buffer"],
)
def test_memory_that_anything_refers_to_is_left_alone(hold):
    held = hold(opslab.exp(X))
    before = np.array(held)
    others = [opslab.expm1(X) for _ in range(3)]
    assert not any(np.shares_memory(other, held) for other in others)
    np.testing.assert_array_equal(held, before)


def test_no_more_than_the_limit_is_kept_and_all_of_it_can_be_released(monkeypatch):
    monkeypatch.setattr(memory, "MOST_KEPT", 4 * X.nbytes)
    tracemalloc.start()
    results = [opslab.exp(X) for _ in range(10)]
    del results
    kept = tracemalloc.get_traced_memory()[0]
    opslab.release_memory()
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert X.nbytes < kept <= 4 * X.nbytes
    assert left < X.nbytes / 10


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "c16"])
@pytest.mark.parametrize(
    "lay_out",
    [
        lambda x: x[..., ::2],
        lambda x: x[::-1, ::-1, ::-1],
        lambda x: x[:, :, 3:],
        lambda x: x[:, 1:, 3:],
        lambda x: x.T,
        lambda x: x.reshape(13, 71, 19, 10).transpose(2, 0, 3, 1),
        lambda x: x.reshape(13, 71, 19, 10).transpose(1, 3, 0, 2),
        lambda x: x.reshape(13, 71, 19, 10).transpose(2, 1, 0, 3),
        lambda x: x.transpose(1, 0, 2),
        lambda x: x.transpose(0, 2, 1),
        lambda x: np.broadcast_to(x[0], x.shape),
        lambda x: np.broadcast_to(x[..., :1], x.shape),
    ],
)
def test_large_copies_of_any_layout_equal_numpys(lay_out, dtype):
    x = lay_out(np.random.default_rng(0).integers(0, 200, (13, 71, 190)).astype(dtype))
    copy = np.empty(x.shape, dtype)
    opslab.backends.cpu.copy(copy, x)
    np.testing.assert_array_equal(copy, x)


def test_a_large_copy_narrows_indices():
    x = np.random.default_rng(0).integers(-(2**31), 2**31, (3, 70_001))
    copy = np.empty(x.shape, np.int32)
    opslab.backends.cpu.copy(copy, x)
    np.testing.assert_array_equal(copy, x)
