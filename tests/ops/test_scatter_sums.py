"""Sums keep their digits, however many members a cell has."""

import math

import ml_dtypes
import numpy as np
import pytest

import opslab
from opslab import reference
from tests.ops.helpers import assert_same, name_of, normal, threads

MANY = 2**24 + 2**20  # more ones than a float32 can count
# name: (the shape of the values, that of the indices, the axis)
LAYOUTS = {
    "one lane": ((70_001,), (70_001,), 0),
    "contiguous lanes": ((17, 4001), (17, 4001), 1),
    "a few columns": ((30_001, 3), (30_001, 3), 0),
    "many columns": ((2001, 37), (2001, 37), 0),
    "whole rows": ((2001, 37), (2001, 1), 0),
}


def crowded(layout, cells=1):
    """Return the shape of arr, indices that all name its cell 0, the values' shape and the axis."""
    shape, index_shape, axis = LAYOUTS[layout]
    return (*shape[:axis], cells, *shape[axis + 1 :]), np.zeros(index_shape, int), shape, axis


@pytest.mark.parametrize("value", [1, 200])
def test_the_mean_of_millions_of_equal_values_is_that_value(backend, value):
    args = np.zeros(1, np.float32), np.zeros(MANY, np.int32), value, 0, "mean", False
    assert backend.run(opslab.put_along_axis, *args).tolist() == [value]


def test_the_gradient_of_a_take_counts_millions_of_picks(backend):
    args = np.zeros(2, np.float32), np.ones(MANY, np.int32), 0
    assert backend.vjp(opslab.take_along_axis, *args)[1](1.0)[0].tolist() == [0, MANY]


@pytest.mark.parametrize("reduce", ["add", "mean", "amax"])
def test_a_broadcast_value_collects_millions_of_shares(backend, reduce):
    args = np.zeros(1, np.float32), np.zeros(MANY + 1, np.int32), np.ones(1, np.float32), 0, reduce
    total = backend.vjp(opslab.put_along_axis, *args, False)[1](np.ones(1, np.float32))[2]
    share = np.float32(1 if reduce == "add" else 1 / (MANY + 1))
    assert total == np.float32(float(share) * (MANY + 1))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("reduce", ["add", "mean"])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64, ml_dtypes.bfloat16], ids=name_of)
def test_small_members_are_not_lost_on_a_large_one(backend, layout, reduce, dtype):
    arr_shape, indices, shape, axis = crowded(layout)
    unit = 1 - 2j if dtype == np.complex64 else 1
    values = np.full(shape, unit, dtype)
    np.moveaxis(values, axis, 0)[-1] = -(2**30) * unit
    arr = np.full(arr_shape, 2**30 * unit, dtype)
    due = unit * (shape[axis] - 1) / (shape[axis] + 1 if reduce == "mean" else 1)
    result = backend.run(opslab.put_along_axis, arr, indices, values, axis, reduce)
    assert_same(result, np.full(arr_shape, due, dtype))


@pytest.mark.parametrize("dtype", [np.complex64, np.float16, ml_dtypes.bfloat16], ids=name_of)
def test_gradients_that_are_sums_are_rounded_once(backend, dtype):
    unit, picks = 1 - 2j if dtype == np.complex64 else 1, np.zeros(5003, int)
    grad = np.full(picks.size, unit, dtype)
    grad[[0, -1]] = np.array([1, -1]) * unit * (2**15 if dtype == np.float16 else 2**30)
    due, one = np.full(1, 5001 * unit, dtype), np.ones(1, dtype)
    assert_same(backend.vjp(opslab.take_along_axis, one, picks, 0)[1](grad)[0], due)
    args = np.zeros(picks.size, dtype), np.arange(picks.size), one, 0
    for reduce in ("assign", "add"):
        assert_same(backend.vjp(opslab.put_along_axis, *args, reduce)[1](grad)[2], due)


@pytest.mark.parametrize("cells", [1, 5_000_000])
def test_a_sum_is_the_exact_one_rounded(backend, cells):
    values = 100 + normal(70_001, np.float32)
    args = np.zeros(cells, np.float32), np.full(values.size, -1), values, 0, "add"
    due = np.float32(math.fsum(values.tolist()))
    assert backend.run(opslab.put_along_axis, *args)[-1] == due
    if cells == 1:
        assert reference.put_along_axis(*args)[0] == due


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_mean_does_not_overflow_where_its_sum_would(backend, layout):
    arr_shape, indices, _, axis = crowded(layout)
    arr = np.full(arr_shape, 2.0**127, np.float32)
    assert_same(backend.run(opslab.put_along_axis, arr, indices, 2.0**127, axis, "mean"), arr)


def wild_lane(dtype):
    """Huge values that cancel, so that even a sum in double shows the order of its terms."""
    rng = np.random.default_rng(0)
    huge = normal(50_000, dtype) * 2**40
    indices, order = np.tile(rng.integers(50, size=huge.size), 3), rng.permutation(3 * huge.size)
    values = np.concatenate([huge, -huge, normal(huge.size, dtype, seed=1)])
    return np.zeros(50, dtype), indices[order], values[order], 0, "add"


def test_a_crowded_lane_has_the_same_bits_for_every_thread_count():
    args, results = wild_lane(np.float32), set()
    for count in (1, 2, 3, 7):
        with threads(count):
            results.add(opslab.put_along_axis(*args).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64], ids=name_of)
def test_a_deterministic_sum_goes_from_left_to_right(backend, dtype):
    _, indices, values, *_ = args = wild_lane(dtype)
    due = np.bincount(indices, values).astype(dtype)
    assert_same(backend.run(opslab.put_along_axis, *args, deterministic=True), due)
    if dtype == np.float64:  # it has no digits to spare, so the CPU never reorders it
        assert_same(opslab.put_along_axis(*args), due)
