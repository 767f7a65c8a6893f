"""Each of the CPU's fast paths for scatter gives the bits of the plain kernels."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import opslab
from opslab import reference
from opslab.backends.cpu import scatter
from tests.ops import large
from tests.ops.helpers import assert_same, name_of, normal, threads
from tests.ops.test_scatter_sums import wild_lane

# name: (arr's shape, indices' shape, axis)
SHAPES = {
    "contiguous lanes": ((151, 50), (151, 203), 1),
    "short lanes": ((9001, 3), (9001, 5), 1),
    "a long lane": ((150_011,), (140_001,), 0),
    "a lane beyond the cache": ((1_100_009,), (300_007,), 0),
    "narrow rows beyond the cache": ((200_003, 3), (60_001, 1), 0),
    "a crowded lane": ((101,), (70_001,), 0),
    "a sorted lane": ((211,), (70_001,), 0),
    "a sorted lane beyond the cache": ((1_100_009,), (300_007,), 0),
    "sorted rows": ((1003, 37), (2001, 1), 0),
    "lanes of two": ((9001, 7), (9001, 2), 1),
    "lanes of four": ((9001, 7), (9001, 4), 1),
    "sorted lanes": ((17, 17), (17, 2003), 1),
    "tiles of columns": ((2, 150, 203), (2, 131, 203), 1),
    "a few crowded columns": ((53, 3), (30_001, 3), 0),
    "a few long columns": ((50_021, 3), (30_001, 3), 0),
    "pairs": ((503, 2), (5001, 1), 0),
    "points": ((3, 503, 3), (3, 5001, 1), 1),
    "colours": ((503, 4), (5001, 1), 0),
    "narrow rows": ((503, 11), (5001, 1), 0),
    "whole rows": ((1003, 37), (2001, 1), 0),
    "a batch of rows": ((5, 41, 19), (5, 457, 1), 1),
    "a batch of rows with one list of indices": ((5, 1003, 19), (1, 457, 1), 1),
    "very wide rows": ((13, 2051), (31, 1), 0),
    "rows of many heads": ((3, 5, 41, 19), (3, 1, 157, 1), 2),
    "heads of many rows": ((41, 5, 19), (557, 5, 1), 0),
    "whole columns": ((151, 211), (1, 233), 1),
    "sparse lanes": ((3, 9001, 5), (3, 7, 5), 1),
}


@contextmanager
def plainly():
    choose = getattr(scatter._put_kernel, "__wrapped__", scatter._put_kernel)
    with mock.patch.multiple(scatter, PLAIN=True, _put_kernel=choose):
        yield


@contextmanager
def as_if_far():
    """Sort the positions into bands, however few the cells are."""
    uncached = {name: getattr(scatter, name).__wrapped__ for name in ("_put_kernel", "_in_bands")}
    with mock.patch.multiple(scatter, _FAR=0, **uncached):
        yield


def inputs(name, dtype, reduce):
    shape, index_shape, axis = SHAPES[name]
    positions = (*shape[:axis], index_shape[axis], *shape[axis + 1 :])
    arr, indices, values, _ = large.scatter_input(
        shape, index_shape, positions, axis, dtype, reduce
    )
    if np.dtype(dtype).kind == "f":
        values = values.copy()
        values.flat[::997] = np.resize([np.nan, np.inf, -np.inf], values.flat[::997].size)
    if "sorted" in name:
        indices = np.sort(indices % shape[axis], axis)
    return arr, indices, values, axis


def check_against_plain(op, *args):
    def outcome():
        result, pullback = opslab.vjp(op, *args)
        return result, *pullback(large.grad_like(result))

    with threads(3):
        fast = outcome()
        with plainly():
            for got, due in zip(fast, outcome(), strict=True):
                assert_same(got, due)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("reduce", large.REDUCTIONS)
def test_put(name, reduce):
    for dtype, include_self in [(np.float32, True), (np.float32, False), (np.float64, True)]:
        args = inputs(name, dtype, reduce)
        check_against_plain(opslab.put_along_axis, *args, reduce, include_self)


@pytest.mark.parametrize("name", [name for name in SHAPES if "beyond" not in name])
@pytest.mark.parametrize("reduce", ["add", "mul", "amax"])
def test_any_layout_can_be_sorted_into_bands(name, reduce):
    with as_if_far():
        check_against_plain(opslab.put_along_axis, *inputs(name, np.float32, reduce), reduce, False)


@pytest.mark.parametrize("reduce", ["add", "mean", "mul"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32], ids=name_of)
@pytest.mark.parametrize("stray", [0, -1])
def test_indices_that_are_sorted_but_for_the_last(reduce, dtype, stray):
    """Bands are written before the stray is met. With float16, they are written in place."""
    arr, indices, values, axis = inputs("sorted rows", dtype, reduce)
    indices[-5] = stray
    check_against_plain(opslab.put_along_axis, arr, indices, values, axis, reduce)


@pytest.mark.parametrize("name", ["a crowded lane", "tiles of columns", "whole rows"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.complex64], ids=name_of)
def test_put_of_other_types(name, dtype):
    for at, reduce in enumerate(large.REDUCTIONS[: 4 if dtype == np.complex64 else 6]):
        args = inputs(name, dtype, reduce)
        check_against_plain(opslab.put_along_axis, *args, reduce, at % 3 < 2)


@pytest.mark.parametrize("name", ["a crowded lane", "tiles of columns", "whole rows"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.complex128], ids=name_of)
def test_a_mean_of_other_types_without_the_old_values(name, dtype):
    check_against_plain(opslab.put_along_axis, *inputs(name, dtype, "mean"), "mean", False)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.complex128], ids=name_of)
def test_take(name, dtype):
    arr, indices, _, axis = inputs(name, dtype, "add")
    check_against_plain(opslab.take_along_axis, arr, indices, axis)


@pytest.mark.parametrize("values_shape", [(), (19,), (457, 1), (457, 19), (5, 1, 19)], ids=str)
def test_whole_rows_of_broadcast_values(values_shape):
    arr, indices, _, axis = inputs("a batch of rows", np.float32, "add")
    values = normal(values_shape, np.float32)
    check_against_plain(opslab.put_along_axis, arr, indices, values, axis, "mean")


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("reduce", ["add", "amax"])
def test_in_place(name, reduce):
    arr, *rest = inputs(name, np.float32, reduce)
    cells = arr.copy()
    with threads(3):
        opslab.put_along_axis(cells, *rest, reduce, out=cells)
    assert_same(cells, opslab.put_along_axis(arr, *rest, reduce))


@pytest.mark.parametrize("name", SHAPES)
def test_a_bad_index_is_found_wherever_it_stands(name):
    arr, indices, values, axis = inputs(name, np.float32, "add")
    for position, index in [(0, -(2**32)), (indices.size // 2, 2**30), (-1, 2**32 + 1)]:
        bad = indices.astype(np.int64)
        bad.flat[position] = index  # cut to 32 bits, two of these would be in range
        for reduce in ("assign", "add", "amax"):
            with threads(3), pytest.raises(IndexError, match=f"is {index}"):
                opslab.put_along_axis(arr, bad, values, axis, reduce)
        with threads(3), pytest.raises(IndexError, match=f"is {index}"):
            opslab.take_along_axis(arr, bad, axis)


@pytest.mark.parametrize("reduce", large.REDUCTIONS)
@pytest.mark.parametrize("include_self", [True, False])
def test_a_few_values_in_very_many_cells(reduce, include_self):
    indices = np.random.default_rng(0).integers(-3, 3, (3, 7, 5))
    args = normal((3, 9001, 5), np.float32), indices, normal(indices.shape, np.float32), 1, reduce
    assert_same(
        opslab.put_along_axis(*args, include_self), reference.put_along_axis(*args, include_self)
    )


@pytest.mark.parametrize("reduce", ["amin", "amax"])
def test_threads_that_share_a_lane_keep_the_same_zero_and_the_same_nan(reduce):
    rng = np.random.default_rng(0)
    indices, loser = rng.integers(60, size=120_001), np.inf if reduce == "amin" else -np.inf
    values = rng.choice(np.array([0.0, -0.0, loser], np.float32), indices.size)
    values.view(np.uint32)[rng.integers(indices.size, size=80)] = 0x7FC00000 + np.arange(80)
    arr = np.resize(np.array([loser, -0.0, np.nan], np.float32), 64)
    with plainly():
        due = opslab.put_along_axis(arr, indices, values, 0, reduce)
    with threads(3):
        assert opslab.put_along_axis(arr, indices, values, 0, reduce).tobytes() == due.tobytes()


@pytest.mark.parametrize("reduce", ["add", "mean"])
@pytest.mark.parametrize("include_self", [True, False])
def test_a_sum_in_pieces_has_the_plain_kernels_bits_where_order_shows(reduce, include_self):
    _, indices, values, *_ = wild_lane(np.float32)
    args = normal(51, np.float32), indices, values, 0, reduce, include_self
    fast = opslab.put_along_axis(*args)
    assert not np.array_equal(fast, opslab.put_along_axis(*args, deterministic=True))
    with plainly():
        assert_same(fast, opslab.put_along_axis(*args))


def test_a_mean_of_more_members_than_a_float_can_count():
    members = 2**24 + 1
    values = np.zeros(members, np.float32)
    values[0] = 2**25
    arr, indices = np.zeros(1, np.float32), np.zeros(members, np.int32)
    mean = opslab.put_along_axis(arr, indices, values, 0, "mean", include_self=False)
    assert mean[0] == np.float32(2**25 / members) != 2
