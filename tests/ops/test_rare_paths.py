"""Branches of the kernels that ordinary data seldom takes, where a fault could hide."""

import itertools

import numpy as np
import pytest

import opslab
from opslab.conformance.case import FLOATS
from tests.ops.helpers import assert_same, name_of, normal
from tests.ops.test_large import check_pooling
from tests.robustness import workload


@pytest.mark.parametrize("reduce", ["assign", "add", "mul", "mean", "amin", "amax"])
@pytest.mark.parametrize("shape", [(4, 3, 20), (1000, 3, 70)], ids=["small", "threaded"])
def test_an_index_just_out_of_range_is_refused_however_it_is_broadcast(backend, shape, reduce):
    arr = np.ones(shape, np.float32)
    for axis, stretched in itertools.product(range(3), itertools.product([False, True], repeat=3)):
        if stretched[axis]:
            continue
        for bad in (shape[axis], -shape[axis] - 1):
            indices = np.zeros(np.where(stretched, 1, shape), np.int64)
            indices[-1, -1, -1] = bad
            with pytest.raises(IndexError, match=rf"is {bad}\b"):
                backend.run(opslab.put_along_axis, arr, indices, arr, axis, reduce)
            with pytest.raises(IndexError, match=rf"is {bad}\b"):
                backend.run(opslab.take_along_axis, arr, indices, axis)


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("window", [(2, 2), (3, 3), (5, 6), (2, 3, 2)], ids=str)
def test_a_lone_negative_zero_keeps_its_sign_from_every_place_in_a_window(backend, window, dtype):
    pool = getattr(opslab, f"fractional_max_pool{len(window)}d")
    for place in np.ndindex(window):
        x = np.full(window, -1, dtype)
        x[place] = -0.0
        assert_same(backend.run(pool, x, 1).ravel(), np.array([-0.0], dtype))


@pytest.mark.parametrize(
    ("starts", "stops"),
    [
        ([0, 10, 20, 300, 310], [400, 11, 30, 301, 600]),
        ([200, 0, 400, 100, 590], [210, 220, 410, 420, 600]),
        ([500, 300, 100, 0], [600, 302, 110, 3]),
    ],
    ids=["only starts in order", "only stops in order", "descending"],
)
def test_windows_out_of_order_on_a_plane_large_enough_to_be_cut_into_bands(backend, starts, stops):
    columns = np.arange(0, 500, 2)
    regions = opslab.Regions((600, 500), [starts, columns], [stops, columns + 1])
    x = np.round(1024 * normal((600, 500), np.float64))  # whole numbers, so that sums are exact
    check_pooling(backend, x, (0, 1), regions)


@pytest.mark.parametrize("name", [name for name in workload.NAMES if name != "rrelu_half"])
def test_a_backward_pass_in_double_precision_keeps_every_digit(backend, name):
    op, args, options = workload.calls(2, side=8, dtype=np.float64)[name]
    y, pullback = backend.vjp(op, *args, **options)
    nudge = 1 + 2.0**-35  # lost by any step in float32
    for plain, nudged in zip(*(pullback(np.full_like(y, g)) for g in (1, nudge)), strict=True):
        if plain is not None:
            np.testing.assert_allclose(nudged, plain * nudge, rtol=1e-14)


@pytest.mark.parametrize(("reduce", "due"), [("assign", 19_999), ("mean", 9_999.5)])
def test_a_contested_cell_is_right_on_every_one_of_many_calls(backend, reduce, due):
    """Only the end of a race for the last place shows in the result, so it takes many races."""
    arrays = np.zeros(1), np.zeros(20_000, np.int64), np.arange(20_000.0)
    args = *map(backend.to_device, arrays), 0, reduce, False
    results = {backend.to_host(opslab.put_along_axis(*args)).item() for _ in range(200)}
    assert results == {due}
