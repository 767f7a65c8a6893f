"""put_along_axis and take_along_axis against the reference and ONNX's cases."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opslab
from opslab import reference
from opslab.conformance.case import FLOATS, INTEGERS
from tests.ops import strategies as some
from tests.ops.helpers import assert_close, assert_same, assert_ulps, name_of, normal

REDUCTIONS = ("assign", "add", "mul", "mean", "amin", "amax")


@settings(max_examples=4 * settings().max_examples)
@given(data=st.data(), args=some.put_calls(), deterministic=st.booleans())
def test_put_equals_the_reference(backend, data, args, deterministic):
    result, pullback = backend.vjp(opslab.put_along_axis, *args, deterministic=deterministic)
    g = data.draw(some.gradients(result))
    with np.errstate(all="ignore"):
        due = reference.put_along_axis(*args)
        d_arr, d_values = reference.put_along_axis_backward(g, *args)
    if np.iscomplexobj(due):
        assert_ulps(result, due, 2 if args[4] == "mean" else 0)
    else:
        assert_close(result, due, signed_zeros=args[4] not in ("amin", "amax"))

    grads = pullback(g)
    assert_ulps(grads[0], d_arr, 1)
    if d_values is not None and d_values.dtype != due.dtype:  # as precise as the coarser type
        assert grads[2].dtype == d_values.dtype
        coarser = min(due.real.dtype, d_values.dtype, key=lambda dtype: dtype.itemsize)
        assert_ulps(grads[2].astype(coarser), d_values.astype(coarser), 8)
    else:
        assert_ulps(grads[2], d_values, 1 if due.itemsize == 2 else 8)
    assert (grads[1], *grads[3:]) == (None,) * 5


@settings(max_examples=2 * settings().max_examples)
@given(data=st.data(), args=some.take_calls())
def test_take_equals_the_reference(backend, data, args):
    result, pullback = backend.vjp(opslab.take_along_axis, *args)
    assert_same(result, reference.take_along_axis(*args))
    g = data.draw(some.gradients(result))
    d_arr, *others = pullback(g)
    assert_close(d_arr, reference.take_along_axis_backward(g, *args))
    assert others == [None] * 3


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("reduce", ["add", "mul", "mean"])
@pytest.mark.parametrize("axis", [0, 1])
def test_floats_are_reduced_in_c_order(backend, dtype, reduce, axis):
    arr, values = normal((3, 3), dtype), np.moveaxis(normal((40, 3), dtype, seed=1), 0, axis)
    indices = np.random.default_rng(0).integers(3, size=values.shape)
    args = arr, indices, values, axis, reduce
    result = backend.run(opslab.put_along_axis, *args, deterministic=True)
    assert_same(result, reference.put_along_axis(*args))


@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
def test_the_integer_mean_of_many_is_exact(backend, dtype):
    values = normal(70_000, dtype)  # more members than 16 bits can count
    args = np.zeros(1, dtype), np.zeros(values.size, int), values, 0, "mean", False
    due = np.array([sum(values.tolist()) // values.size], dtype)
    assert_same(backend.run(opslab.put_along_axis, *args), due)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_an_untouched_cell_keeps_its_bits_and_passes_its_gradient_on(backend, reduce):
    arr, g = np.array([-0.0, np.nan, np.inf, 1]), np.array([np.nan, 2, np.inf, 1])
    for include_self in (True, False):
        args = arr, np.array([3]), np.array([2.0]), 0, reduce, include_self
        result, pullback = backend.vjp(opslab.put_along_axis, *args)
        assert_same(result[:3], arr[:3])
        assert_same(pullback(g)[0][:3], g[:3])


@pytest.mark.parametrize("reduce", ["assign", "amin", "amax"])
def test_a_loser_gets_zero_even_from_an_infinite_gradient(backend, reduce):
    values = np.array([5.0, 1.0] if reduce == "amin" else [5.0, 9.0])
    _, pullback = backend.vjp(opslab.put_along_axis, np.array([5.0]), [0, 0], values, 0, reduce)
    d_arr, _, d_values, *_ = pullback(np.array([np.inf]))
    assert (d_arr.tolist(), d_values.tolist()) == ([0], [0, np.inf])


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("bad", [4, -5])
def test_a_bad_index_is_named_and_nothing_is_changed(backend, reduce, axis, bad):
    arr, indices = normal((4, 4, 4), np.float32), np.zeros((4, 4, 4), np.int32)
    indices[3, 1, 2] = bad
    message = rf"indices\[3, 1, 2\] is {bad}\b"
    on_device = backend.to_device(arr.copy())
    for out in (None, on_device):
        with pytest.raises(IndexError, match=message):
            backend.run(opslab.put_along_axis, on_device, indices, 1.0, axis, reduce, out=out)
    with pytest.raises(IndexError, match=message):
        backend.run(opslab.take_along_axis, on_device, indices, axis)
    assert_same(backend.to_host(on_device), arr)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (np.int64, 2.0**63),
        (np.int64, np.uint64(2**63)),
        (np.int64, 2**63),
        (np.uint64, 2.0**64),
        (np.uint64, -1),
        (np.int32, np.float32(2**31)),
        (np.int8, np.uint8(128)),
        (np.int8, np.inf),
        (np.uint8, 1e-300),
        (np.bool_, 2),
    ],
)
def test_a_value_that_an_integer_dtype_cannot_hold_is_refused(backend, dtype, value):
    for values in (value, np.array([value])):
        with pytest.raises(ValueError, match="values"):
            backend.run(opslab.put_along_axis, np.zeros(1, dtype), np.array([0]), values, 0)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(np.int64, -(2.0**63)), (np.uint64, 2**64 - 1), (np.uint64, 2.0**63), (np.uint8, 255.0)],
)
def test_a_value_at_the_edge_of_an_integer_dtype_is_kept(backend, dtype, value):
    result = backend.run(opslab.put_along_axis, np.zeros(1, dtype), np.array([0]), value, 0)
    assert result.tolist() == [int(value)]


@pytest.fixture(scope="module")
def onnx_cases():
    """ONNX's own examples: (operator, inputs, attributes, output)."""
    onnx = pytest.importorskip("onnx", reason="its package holds the cases")
    from onnx.backend.test.case import node
    from onnx.backend.test.case.node import gatherelements, scatterelements  # noqa: F401

    return [
        (
            graph_node.op_type,
            inputs,
            {a.name: onnx.helper.get_attribute_value(a) for a in graph_node.attribute},
            outputs[0],
        )
        for case in node._NodeTestCases
        for graph_node in case.model.graph.node[:1]
        for inputs, outputs in case.data_sets
    ]


def test_onnx_scatter_elements(backend, onnx_cases):
    names = {"none": "assign", "min": "amin", "max": "amax"}
    cases = [case[1:] for case in onnx_cases if case[0] == "ScatterElements"]
    assert len(cases) >= 6
    for inputs, attributes, output in cases:
        axis, reduce = attributes.get("axis", 0), attributes.get("reduction", b"none").decode()
        reduce = names.get(reduce, reduce)
        options = {"broadcast": False, "deterministic": True}
        assert_same(backend.run(opslab.put_along_axis, *inputs, axis, reduce, **options), output)


def test_onnx_gather_elements(backend, onnx_cases):
    cases = [case[1:] for case in onnx_cases if case[0] == "GatherElements"]
    assert len(cases) >= 3
    for inputs, attributes, output in cases:
        axis = attributes.get("axis", 0)
        assert_same(backend.run(opslab.take_along_axis, *inputs, axis, broadcast=False), output)
