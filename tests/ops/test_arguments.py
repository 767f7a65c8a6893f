"""Arguments mean what their writers meant, and calls that the peers take are taken."""

import numpy as np
import pytest

import opslab


@pytest.mark.parametrize(
    "options",
    [
        {"overlapping": True},
        {"overlapping": True, "sequence": "random"},
        {"overlapping": True, "per_plane": True},
        {"kernel_size": 2},
    ],
    ids=str,
)
@pytest.mark.parametrize("size", [{"output_size": (None, 3)}, {"output_ratio": (None, 0.75)}])
@pytest.mark.parametrize("name", ["fractional_max_pool2d", "fractional_avg_pool2d"])
def test_an_axis_given_as_none_is_left_alone(backend, name, size, options):
    x, due = np.array([[[0.0] * 4, [9] * 4]] * 2), [[[0] * 3, [9] * 3]] * 2
    assert backend.run(getattr(opslab, name), x, **size, **options).tolist() == due
    assert getattr(opslab.reference, name)(x, **size, **options).tolist() == due


@pytest.mark.parametrize(
    ("pool", "shape", "axes"),
    [
        (opslab.fractional_max_pool2d, (8, 32, 32, 3), (1, 2)),
        (opslab.fractional_avg_pool2d, (2, 5, 32, 20, 4), (2, 3)),
        (opslab.fractional_max_pool3d, (2, 8, 32, 32, 3), (1, 2, 3)),
    ],
)
def test_the_colours_of_a_batch_are_not_pooled_by_accident(pool, shape, axes):
    with pytest.raises(ValueError, match="colour") as refusal:
        pool(np.ones(shape), output_ratio=0.7)
    assert f"Pass axes={axes}" in str(refusal.value)
    assert pool(np.ones(shape), output_ratio=0.7, axes=axes).shape[-1] == shape[-1]


@pytest.mark.parametrize(
    ("values", "dtype"), [([2**63 + 12345, 7], np.uint64), ([2**53 + 1, -1.0], np.int64)]
)
def test_a_list_is_not_rounded_on_its_way_in(backend, values, dtype):
    assert (
        backend.run(opslab.put_along_axis, np.zeros(2, dtype), [0, 1], values, 0).tolist() == values
    )
    assert opslab.take_along_axis(values, [0, 1], 0).tolist() == values
    assert opslab.take_along_axis([1e18, 2.0], [0], 0).dtype == float
    with pytest.raises(ValueError, match="values holds"):
        opslab.put_along_axis(np.zeros(2, dtype), [0, 1], [2**63 + 1, -1], 0)


@pytest.mark.parametrize(
    ("library", "name"),
    [("paddle", "float32"), ("paddle", "uint8"), ("torch", "float32"), ("jax.numpy", "int32")],
)
@pytest.mark.slow
def test_another_librarys_dtype_is_never_a_shape(library, name):
    dtype = getattr(pytest.importorskip(library, reason="needs the peers"), name)
    for size in range(1, 30):
        try:
            assert opslab.view(np.zeros(size, np.int32), dtype).dtype == name
        except TypeError:
            assert library != "jax.numpy"


def test_axis_none_is_numpys(backend):
    x, indices = np.arange(6.0).reshape(2, 3).T, np.array([4, 0, -1])
    taken, pullback = backend.vjp(opslab.take_along_axis, x, indices, None)
    np.testing.assert_array_equal(taken, np.take_along_axis(x, indices, None))
    assert pullback(np.array([1.0, 2, 3]))[0].tolist() == [[2, 0], [0, 0], [1, 3]]

    due = x.copy()
    np.put_along_axis(due, indices, [7, 8, 9], None)
    y, pullback = backend.vjp(opslab.put_along_axis, x, indices, np.array([7.0, 8, 9]), None)
    np.testing.assert_array_equal(y, due)
    grad_arr, _, grad_values, _ = pullback(x + 1)
    assert (grad_arr.tolist(), grad_values.tolist()) == ([[0, 4], [2, 5], [0, 0]], [3, 1, 6])
    assert opslab.put_along_axis(x, indices, [7, 8, 9], None, out=x) is x
    np.testing.assert_array_equal(x, due)


def test_zero_dimensional_arrays_are_pytorchs(backend):
    two = np.array(2.0)
    y, pullback = backend.vjp(opslab.put_along_axis, two, np.array(0), np.array(3.0), 0, "prod")
    assert (y.shape, y, pullback(1.0)[0], pullback(1.0)[2]) == ((), 6, 3, 2)
    assert backend.run(opslab.put_along_axis, two, [0, -1], [1, 2], -1, "sum").tolist() == 5
    assert backend.run(opslab.take_along_axis, two, [0, 0], 0).tolist() == [2, 2]
    assert backend.run(opslab.take_along_axis, np.arange(3), np.array(2), 0).tolist() == 2
    with pytest.raises(ValueError, match="axis"):
        opslab.take_along_axis(two, 0, 1)
    with pytest.raises(ValueError, match="as many axes"):
        opslab.take_along_axis(np.ones((2, 2)), 0, 0)
