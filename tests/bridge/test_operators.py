"""The bridge gives opslab's results and right gradients, on tensors as people hold them."""

import inspect

import ml_dtypes
import numpy as np
import pytest

import opslab
from tests.bridge.calls import (
    CALLS,
    COMPLEX_CALLS,
    assert_equal,
    operands,
    outputs,
    torch,
    with_gradients,
)

bridge = opslab.torch


def to_numpy(tensor):
    if tensor.dtype == torch.bfloat16:
        return tensor.detach().float().numpy().astype(ml_dtypes.bfloat16)
    return tensor.detach().numpy()


@pytest.mark.parametrize("name", CALLS)
def test_results_equal_opslabs_in_every_dtype(name):
    dtypes = [torch.bfloat16, torch.float16, torch.float32, torch.float64]
    dtypes += [torch.int32] * (name != "put scalar") + [torch.complex64] * (name in COMPLEX_CALLS)
    for dtype in dtypes:
        tensors = operands(dtype)
        expected = outputs(CALLS[name](opslab, *map(to_numpy, tensors)))
        for got, want in zip(outputs(CALLS[name](bridge, *tensors)), expected, strict=True):
            np.testing.assert_array_equal(to_numpy(got), want, strict=True)


@pytest.mark.parametrize("name", ["rrelu", "max", "avg regions", "add", "take", "exp"])
def test_bfloat16_gradients_are_float32s_rounded(name):
    x, values, indices = operands(torch.bfloat16)
    wide = [t.detach().float().requires_grad_() for t in (x, values)]
    got = with_gradients(CALLS[name](bridge, x, values, indices), x, values)[-2:]
    want = with_gradients(CALLS[name](bridge, *wide, indices), *wide)[-2:]
    torch.testing.assert_close(got, [grad.bfloat16() for grad in want], rtol=0.02, atol=0.02)


@pytest.mark.parametrize("name", CALLS)
def test_layout_and_lazy_bits_change_nothing(name):
    dtype = torch.complex128 if name in COMPLEX_CALLS else torch.float64
    x, values, indices = operands(dtype)
    expected = with_gradients(CALLS[name](bridge, x, values, indices), x, values)
    disguises = [
        x.permute(1, 2, 0).contiguous().permute(2, 0, 1),
        torch.stack([x, x], -1)[..., 0],
        x.conj().resolve_conj().conj() if x.is_complex() else torch.complex(x, -x).conj().imag,
    ]
    for disguised in disguises:
        result = CALLS[name](bridge, disguised, values, indices)
        assert_equal(with_gradients(result, x, values), expected)


def test_a_lazily_conjugated_gradient_is_read_rightly():
    z = operands(torch.complex128)[0]
    ours, theirs = (torch.autograd.grad(f(z).conj(), z, z)[0] for f in (bridge.exp, torch.exp))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_kernels_work_on_the_tensors_own_memory(dtype, monkeypatch):
    from opslab.backends import cpu

    seen, kernel = [], cpu.rrelu

    def spy(out, x, grad, *rest):
        seen.append([a.ctypes.data for a in (out, x, grad) if a is not None])
        kernel(out, x, grad, *rest)

    monkeypatch.setattr(cpu, "rrelu", spy)
    x = operands(dtype)[0]
    y, g = bridge.rrelu(x, training=True), torch.ones_like(x)
    (grad,) = torch.autograd.grad(y, x, g)
    assert seen == [[y.data_ptr(), x.data_ptr()], [grad.data_ptr(), x.data_ptr(), g.data_ptr()]]


def test_channels_last_stays_channels_last():
    x = torch.randn(2, 8, 6, 6).to(memory_format=torch.channels_last)
    y = bridge.fractional_max_pool2d(x, output_size=4)
    assert y.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_scalars_and_empty_tensors(shape, dtype):
    x = torch.zeros(shape, dtype=dtype, requires_grad=True)
    bridge.expm1(bridge.rrelu(x, training=True)).sum().backward()
    assert_equal(x.grad, torch.ones_like(x))


def test_max_pooling_is_exact_and_leaves_the_mode_alone_while_subnormals_are_flushed():
    steps = np.random.default_rng(0).integers(1, 99, (20, 30, 30), np.int32)
    due = opslab.fractional_max_pool2d(steps, 20, 2, 0.4)
    subnormals = steps.view(np.float32)
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormals")
    try:
        pooled = opslab.fractional_max_pool2d(subnormals, 20, 2, 0.4)
        flushed = subnormals * np.float32(1)
    finally:
        torch.set_flush_denormal(False)
    np.testing.assert_array_equal(pooled.view(np.int32), due)
    assert not flushed.view(np.int32).any()


def test_the_returned_noise_has_a_gradient_only_for_the_given_slopes():
    x = torch.tensor([-1.0, 2.0], requires_grad=True)
    assert not bridge.rrelu(x, training=True, return_noise=True)[1].requires_grad
    noise = torch.full((2,), 0.5, requires_grad=True)
    bridge.rrelu(x, training=True, noise=noise, return_noise=True)[1].sum().backward()
    assert noise.grad.tolist() == [1, 0]
    with pytest.raises(TypeError, match="lower is a setting"):
        bridge.rrelu(x, noise[0], 1.0, training=False)


@pytest.mark.parametrize("name", CALLS)
def test_inputs_can_still_be_resized(name):
    x, values, indices = operands()
    with_gradients(CALLS[name](bridge, x, values, indices), x, values)
    assert all(t.untyped_storage().resizable() for t in (x, values, indices))


def test_operands_that_are_no_tensors_are_taken_as_numpy_takes_them_and_copied():
    x = torch.tensor([1.0, -2.0, 3.0], dtype=torch.float64, requires_grad=True)
    indices, values = np.array([2, 0, 0], ">u2")[::-1], np.array([4, 5, 6], ml_dtypes.bfloat16)
    y = bridge.put_along_axis(
        bridge.rrelu(x, training=True, noise=values), indices, values, 0, "mul"
    )
    indices[:], values[:] = 1, 0
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([20, -10, 18], [20, 5, 6])
    wide = bridge.put_along_axis(torch.zeros(2, dtype=torch.uint64), [0, 1], [2**63 + 12345, 7], 0)
    assert wide.tolist() == [2**63 + 12345, 7]


IN_PLACE = {
    "rrelu": lambda x, **out: bridge.rrelu(x, 0, 0.5, training=True, rng=0, **out),
    "rrelu to zero": lambda x, **out: bridge.rrelu(x, 0, 0, training=False, **out),
    "exp": bridge.exp,
    "add": lambda x, **out: bridge.put_along_axis(x, [0, 0, 1], x, 0, "add", **out),
    "mul": lambda x, **out: bridge.put_along_axis(x, [0, 0, 1], x, None, "mul", **out),
    "layer": lambda x, out=None: bridge.RReLU(inplace=out is x, rng=0)(x),
}


@pytest.mark.parametrize("name", IN_PLACE)
def test_a_call_in_place_has_the_same_gradient(name):
    leaf = torch.tensor([-1.5, 2.0, -3.0], requires_grad=True)
    x = leaf.clone()
    assert IN_PLACE[name](x, out=x) is x
    assert_equal(with_gradients(x, leaf), with_gradients(IN_PLACE[name](leaf), leaf))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_changing_an_input_before_backward_raises_and_changing_the_output_is_safe(dtype):
    leaf = torch.tensor([-1.0, 1.0], dtype=dtype, requires_grad=True)
    bridge.rrelu(leaf, 0.5, 0.5, training=True).neg_().sum().backward()
    assert leaf.grad.tolist() == [-0.5, -1]
    x = leaf.clone()
    y = bridge.rrelu(x, training=True)
    x.neg_()
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_out_is_filled_and_returned():
    arr = torch.zeros(3)
    assert bridge.put_along_axis(arr, [0, 0], [1.0, 2.0], 0, "add", out=arr) is arr
    assert arr.tolist() == [3, 0, 0]


def test_views_share_memory():
    x = torch.zeros(2, 3)
    bridge.view(x, -1)[4] = 1
    assert x[1, 1] == 1
    for dtype in "uint8", np.uint8, torch.uint8:
        assert_equal(bridge.view(x, dtype), x.view(torch.uint8))
        assert bridge.view(x, dtype).data_ptr() == x.data_ptr()


X = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bridge.rrelu(X), TypeError, "training"),
        (lambda: bridge.rrelu(X, 0.3, 0.2, training=True), ValueError, "lower <= upper"),
        (lambda: bridge.RReLU(0.3, 0.2), ValueError, "lower <= upper"),
        (lambda: bridge.fractional_max_pool2d(X, 2), TypeError, "positional"),
        (lambda: bridge.FractionalMaxPool2D(2, output_size=1), TypeError, "positional"),
        (lambda: bridge.fractional_avg_pool2d(X, output_size=0), ValueError, "output_size"),
        (lambda: bridge.take_along_axis(X, torch.tensor([[9]]), 1), IndexError, "is 9"),
        (lambda: bridge.exp(np.ones(2)), TypeError, "torch.Tensor"),
        (lambda: bridge.exp(X.to(torch.float8_e5m2)), TypeError, "float8"),
        (lambda: bridge.exp(X.to_sparse()), TypeError, "to_dense"),
        (lambda: bridge.exp(X, out=torch.ones(3)), ValueError, "shape"),
        (lambda: bridge.exp(X, out=X.double()), TypeError, "float32"),
        (lambda: bridge.view(X.T, -1), ValueError, "axes 0 and 1 cannot merge"),
        (lambda: bridge.view(X, "float7"), TypeError, "float7"),
    ],
)
def test_bad_calls_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("name", bridge.__all__)
def test_signatures_are_opslabs(name):
    def defaults(function):
        parameters = inspect.signature(function).parameters.values()
        shared = [p for p in parameters if p.name != "inplace"]
        return [(p.name, None if p.name == "training" else p.default) for p in shared]

    original = getattr(opslab.nn, name, None) or getattr(opslab, name)
    assert defaults(getattr(bridge, name)) == defaults(original)
