"""The CPU's quick loops for scatter. A negative index ends them, so these have few or none."""

import numpy as np
import pytest

import opslab
from tests.ops import large
from tests.ops.helpers import threads
from tests.ops.test_large import check_put, check_take

# name: (arr's shape, indices' shape, axis, whether the indices are sorted)
SHAPES = {
    "lanes of every remainder": ((301, 50), (301, 203), 1, False),
    "a long lane": ((20_011,), (70_001,), 0, False),
    "a crowded lane": ((101,), (70_001,), 0, False),
    "a sorted lane": ((211,), (70_001,), 0, True),
    "sorted lanes": ((3, 17), (3, 2003), 1, True),
    "tiles of columns": ((3, 150, 203), (3, 131, 203), 1, False),
    "bands of rows": ((5003, 131), (3001, 1), 0, False),
}


def inputs(name, dtype, reduce):
    shape, index_shape, axis, in_order = SHAPES[name]
    positions = (*shape[:axis], index_shape[axis], *shape[axis + 1 :])
    arr, indices, values, _ = large.scatter_input(
        shape, index_shape, positions, axis, dtype, reduce
    )
    indices %= shape[axis]
    return arr, np.sort(indices, axis) if in_order else indices, values, axis


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("reduce", large.REDUCTIONS)
@pytest.mark.parametrize(("dtype", "include_self"), [(np.float32, True), (np.float64, False)])
def test_put_and_take(backend, name, reduce, dtype, include_self):
    arr, indices, values, axis = inputs(name, dtype, reduce)
    if include_self:  # the plain loop must take over in the middle of a line
        indices.flat[indices.size * 3 // 4 + 1] -= arr.shape[axis]
    with threads(3):
        check_put(backend, arr, indices, values, axis, reduce, include_self)
        if reduce == "add":
            check_take(backend, arr, indices, axis)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("reduce", ["assign", "add", "amax"])
def test_a_bad_index_is_found_wherever_it_stands(name, reduce):
    arr, indices, values, axis = inputs(name, np.float32, reduce)
    for position in (0, 1, 2, 3, indices.size // 2, -33, -32, -2, -1):
        bad = indices.copy()
        bad.flat[position] = 2**30
        with threads(3), pytest.raises(IndexError, match=f"is {2**30}"):
            opslab.put_along_axis(arr, bad, values, axis, reduce)


@pytest.mark.parametrize("reduce", ["amin", "amax"])
def test_threads_that_share_a_lane_keep_the_same_zero_and_the_same_nan(reduce):
    rng = np.random.default_rng(0)
    indices, loser = rng.integers(60, size=120_001), np.inf if reduce == "amin" else -np.inf
    values = rng.choice(np.array([0.0, -0.0, loser], np.float32), indices.size)
    values.view(np.uint32)[rng.integers(indices.size, size=80)] = 0x7FC00000 + np.arange(80)
    arr = np.resize(np.array([loser, -0.0, np.nan], np.float32), 64)
    results = set()
    for count in (1, 2, 3, 7):
        with threads(count):
            results.add(opslab.put_along_axis(arr, indices, values, 0, reduce).tobytes())
            cells = arr.copy()
            results.add(
                opslab.put_along_axis(cells, indices, values, 0, reduce, out=cells).tobytes()
            )
    assert len(results) == 1


def test_a_mean_of_more_members_than_a_float_can_count():
    members = 2**24 + 1
    values = np.zeros(members, np.float32)
    values[0] = 2**25
    arr, indices = np.zeros(1, np.float32), np.zeros(members, np.int32)
    mean = opslab.put_along_axis(arr, indices, values, 0, "mean", include_self=False)
    assert mean[0] == np.float32(2**25 / members) != 2
