"""view never copies, and refuses exactly when no strides would do."""

import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opslab
from opslab import reference
from opslab.conformance.case import COMPLEXES, FLOATS, INTEGERS
from tests.ops import strategies as some
from tests.ops.helpers import assert_same, normal


@st.composite
def two_shapes(draw):
    """The same factors, grouped in two ways."""
    factors = draw(st.lists(st.sampled_from([2, 2, 3, 1]), max_size=5))

    def grouped(factors):
        shape = []
        for factor in factors:
            shape.append(factor * shape.pop() if shape and draw(st.booleans()) else factor)
        return tuple(shape)

    return grouped(factors), grouped(draw(st.just(factors) | st.permutations(factors)))


def outcome(view, *args):
    try:
        return view(*args)
    except ValueError:
        return None


@settings(max_examples=3 * settings().max_examples)
@given(data=st.data(), shapes=two_shapes(), dtype=some.number_dtypes)
def test_a_shape_is_refused_exactly_when_numpy_would_copy(backend, data, shapes, dtype):
    x, shape = data.draw(some.arrays(shapes[0], dtype)), list(shapes[1])
    if not backend.keeps_layout(x):
        return
    if shape and data.draw(st.booleans()):
        shape[data.draw(st.integers(0, len(shape) - 1))] = -1
    due = outcome(lambda: x.reshape(shape, copy=False))
    for view in (lambda: backend.run(opslab.view, x, shape), lambda: reference.view(x, shape)):
        result = outcome(view)
        assert (result is None) == (due is None)
        if due is not None:
            assert_same(result, due)
    if due is not None:
        g = data.draw(some.gradients(due))
        dx = backend.vjp(opslab.view, x, shape)[1](g)[0]
        assert_same(dx, None if dtype in INTEGERS else g.reshape(x.shape).astype(dtype))


@settings(max_examples=2 * settings().max_examples)
@given(
    data=st.data(),
    shape=st.lists(st.sampled_from([1, 2, 3, 4, 8, 0]), max_size=3),
    dtype=some.number_dtypes,
    target=st.sampled_from(FLOATS + COMPLEXES + INTEGERS),
)
def test_a_dtype_follows_numpys_rules(backend, data, shape, dtype, target):
    x = data.draw(some.arrays(shape, dtype))
    if not backend.keeps_layout(x):
        return
    due = outcome(x.view, target)
    result = outcome(backend.run, opslab.view, x, np.dtype(target).name)
    assert (result is None) == (due is None)
    if due is not None:
        assert (result.shape, result.dtype, result.tobytes()) == (
            due.shape,
            due.dtype,
            due.tobytes(),
        )


@pytest.mark.parametrize("target", [(3, -1), "int32"])
def test_a_change_to_the_input_shows_in_its_view(backend, target):
    x = backend.to_device(np.zeros((2, 3), np.float32))
    view = opslab.view(x, target)
    opslab.exp(x, out=x)
    assert (backend.to_host(view).view(np.float32) == 1).all()


def test_a_view_keeps_its_memory_alive(backend):
    view = opslab.view(backend.to_device(np.arange(100_000.0)), (-1, 2))
    gc.collect()
    backend.run(opslab.exp, np.zeros(100_000))  # would reuse the memory, had it been freed
    assert_same(backend.to_host(view), np.arange(100_000.0).reshape(-1, 2))


def test_a_view_is_writable_only_if_its_input_is():
    x = np.zeros(6)[::-1]
    opslab.view(x, (2, 3))[1, 0] = 7
    assert x[3] == 7
    x.flags.writeable = False
    assert not opslab.view(x, (2, 3)).flags.writeable
    assert not opslab.view(x, "int64").flags.writeable


def test_a_refusal_names_the_axes_that_cannot_merge():
    x = normal((2, 3, 8), np.float32)[..., :5]
    with pytest.raises(ValueError, match="axes 1 and 2"):
        opslab.view(x, (2, 15))
    assert opslab.view(x, (6, 5)).strides == (32, 4)


def test_a_dtype_view_has_no_gradient():
    with pytest.raises(TypeError, match="no gradient"):
        opslab.vjp(opslab.view, np.ones(2), "int64")


@pytest.mark.parametrize("dtype", [object, "O", "U", "(2,)f4", "no such type"])
def test_bytes_are_never_viewed_as_objects_or_sizeless_types(dtype):
    with pytest.raises(TypeError):
        opslab.view(np.ones(2), dtype)
