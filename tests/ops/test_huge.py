"""More than 2^31 elements through each family. Opt in with `-m huge`; it needs 9 GB of memory."""

import numpy as np
import pytest

import opslab
from opslab import reference
from tests.ops.helpers import assert_same, assert_ulps, normal

pytestmark = pytest.mark.huge
SIZE = 2**31 + 2**16
TAIL = 2**17  # straddles position 2^31


def zeros_with_tail(dtype):
    x = np.zeros(SIZE, dtype)
    x[-TAIL:] = normal(TAIL, dtype)
    return x


def test_rrelu(backend):
    x = zeros_with_tail(np.float16)
    due = reference.rrelu(x[-TAIL:], rng=0, offset=SIZE - TAIL)
    y = backend.run(opslab.rrelu, x, rng=0)
    assert_same(y[-TAIL:], due)
    assert not y[:-TAIL].view(np.uint16).any()


def test_exp(backend):
    x = zeros_with_tail(np.float16)
    y = backend.run(opslab.expm1, x)
    assert_ulps(y[-TAIL:], reference.expm1(x[-TAIL:]), 1)
    assert not y[:-TAIL].view(np.uint16).any()


def test_pooling_one_plane(backend):
    x = zeros_with_tail(np.uint8).reshape(-1, 2**16)
    x[-2:] //= 2
    x[-1, -5] = 255
    y, mask = backend.run(opslab.fractional_max_pool2d, x, (100, 128), None, 0.5, True)
    assert (y[-1, -1], mask[-1, -1]) == (255, SIZE - 5)
    assert_same(x.ravel()[mask], y)
    regions = opslab.pooling_regions(x.shape, (100, 128), random_u=0.5)
    last_rows = x[regions.starts[0][-1] :].reshape(-1, 128, 512)
    assert_same(y[-1], last_rows.max(axis=(0, 2)))
    mean = backend.run(opslab.fractional_avg_pool2d, x, regions=regions)
    assert_ulps(mean[-1], last_rows.mean(axis=(0, 2)), 2)


def test_pooling_many_planes_and_back(backend):
    x = zeros_with_tail(np.float16).reshape(-1, 64, 64)
    y, pullback = backend.vjp(opslab.fractional_max_pool2d, x, 2, None, 0.5)
    due, mask = reference.fractional_max_pool2d(x[-32:], 2, None, 0.5, True)
    assert_same(y[-32:], due)
    dx = pullback(np.ones_like(y))[0][-32:]
    assert (np.nonzero(dx.reshape(32, -1))[1] == np.sort(mask.reshape(32, -1)).ravel()).all()


def test_scatter_along_a_huge_axis(backend):
    arr, at = zeros_with_tail(np.uint8), np.array([SIZE - 1, 2**31, -3, SIZE - 1])
    assert_same(backend.run(opslab.take_along_axis, arr, at, 0), arr[at])
    result = backend.run(opslab.put_along_axis, arr, at, 7, 0, "add")
    np.add.at(arr, at, 7)
    assert_same(result[-TAIL:], arr[-TAIL:])
    assert not result[:-TAIL].any()


def test_scatter_from_a_huge_number_of_positions(backend):
    values = zeros_with_tail(np.uint8).reshape(-1, 2**16)
    rows = (np.arange(len(values)) % 2)[:, None]
    result = backend.run(opslab.put_along_axis, np.zeros_like(values[:2]), rows, values, 0, "add")
    assert_same(result, values[:-3:-1])
    assert_same(backend.run(opslab.take_along_axis, result, rows, 0)[-2:], values[-2:])


def test_view(backend):
    x = zeros_with_tail(np.uint8)
    assert_same(backend.run(opslab.view, x, (-1, 2**16))[-1], x[-(2**16) :])
    assert backend.run(opslab.view, x.view(np.int16), "uint8").shape == (SIZE,)
