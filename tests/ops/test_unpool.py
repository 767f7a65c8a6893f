"""`max_unpool`, and pooling in one dimension."""

import numpy as np
import pytest

import opslab

X = np.random.default_rng(0).standard_normal((2, 3, 5, 6, 7))


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_unpooling_is_pytorchs(backend, rank):
    torch = pytest.importorskip("torch", reason="the test's oracle")
    x = X.reshape(2, -1, *X.shape[-rank:])
    y, mask = getattr(opslab, f"fractional_max_pool{rank}d")(x, 4, 2, 0.6, True)
    size = x.shape[2:]
    kernel = [n - 3 for n in size]
    theirs = getattr(torch.nn.functional, f"max_unpool{rank}d")
    due = theirs(torch.tensor(y), torch.tensor(mask), kernel, 1, output_size=size)
    np.testing.assert_array_equal(backend.run(opslab.max_unpool, y, mask, size), due)


@pytest.mark.parametrize("dtype", [np.float16, np.uint8, bool])
def test_any_axes_and_dtype_come_back_to_their_places(backend, dtype):
    x = abs(9 * X).astype(dtype)
    y, mask = opslab.fractional_max_pool2d(x, (4, 2), None, 0.3, True, axes=(3, 1))
    found = backend.run(opslab.max_unpool, y, mask, (6, 3), axes=(3, 1))
    np.testing.assert_array_equal(found, np.where(found, x, 0).astype(dtype), strict=True)
    np.testing.assert_array_equal(
        opslab.fractional_max_pool2d(found, (4, 2), None, 0.3, axes=(3, 1)), y
    )
    np.testing.assert_array_equal(found, opslab.reference.max_unpool(y, mask, (6, 3), axes=(3, 1)))


def test_an_element_that_won_twice_is_written_once(backend):
    x, pullback = backend.vjp(opslab.max_unpool, np.array([9.0, 9.0]), np.array([1, 1]), 3)
    assert x.tolist() == [0, 9, 0]
    assert pullback(np.array([1.0, 2.0, 3.0]))[0].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("mask", "error", "message"),
    [
        ([0, 3], IndexError, "mask holds 3"),
        ([0, -1], IndexError, "mask holds -1"),
        ([0], ValueError, "mask has shape"),
        ([0.0, 1.0], TypeError, "mask has dtype"),
    ],
)
def test_a_bad_mask_is_explained(backend, mask, error, message):
    with pytest.raises(error, match=message):
        backend.run(opslab.max_unpool, np.ones(2), np.array(mask), 3)


@pytest.mark.parametrize("options", [{}, {"kernel_size": 3}, {"overlapping": True}], ids=str)
@pytest.mark.parametrize("kind", ["max", "avg"])
def test_one_dimension_is_two_with_one_left_alone(backend, kind, options):
    line, plane = (getattr(opslab, f"fractional_{kind}_pool{rank}d") for rank in (1, 2))
    y, pullback = backend.vjp(line, X, 4, random_u=0.3, **options)
    due, due_pullback = opslab.vjp(plane, X, (None, 4), random_u=0.3, **options)
    np.testing.assert_allclose(y, due, rtol=1e-14)
    np.testing.assert_allclose(pullback(y)[0], due_pullback(y)[0], rtol=1e-14)
