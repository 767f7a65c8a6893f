"""CUDA tensors. Under the host runner, PyTorch's CPU tensors play them."""

import weakref
from functools import partial

import numpy as np
import pytest

import opslab
from opslab.backends.cuda import driver
from opslab.backends.cuda.context import Context
from opslab.cuda import to_gpu
from tests.gpu.support import DEVICE, ON_HOST, cuda_tensors, needs_gpu, needs_stand_in

pytestmark = needs_gpu


def assert_as_on_the_cpu(outcome, dtype):
    """Compare `outcome(function of x and values, x, values)` on the two devices, for every call."""
    from tests.bridge.calls import CALLS, COMPLEX_CALLS, operands, outputs, torch

    def on(device, call):
        x, values, indices = operands(getattr(torch, dtype), device)
        return outcome(lambda x, v: outputs(call(opslab.torch, x, v, indices))[0], x, values)

    for name, call in (COMPLEX_CALLS if "complex" in dtype else CALLS).items():
        with cuda_tensors():
            found = on(DEVICE, call)
            assert all(tensor.is_cuda for tensor in found)
        torch.testing.assert_close(found, on("cpu", call), check_device=False, msg=name)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex128"])
def test_the_bridges_results_and_gradients(dtype):
    from tests.bridge.calls import with_gradients

    assert_as_on_the_cpu(lambda f, x, v: with_gradients(f(x.conj(), v), x, v), dtype)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*")
def test_second_derivatives_and_forward_mode():
    from tests.bridge.calls import torch

    def outcome(f, x, v):
        loss = f(x, v).square().sum()
        first = torch.autograd.grad(loss, (x, v), create_graph=True, materialize_grads=True)
        penalty = sum(grad.square().sum() for grad in first)
        second = torch.autograd.grad(penalty, (x, v), materialize_grads=True)
        return *second, *torch.func.jvp(f, (x, v), (x.cos(), v.cos()))

    assert_as_on_the_cpu(outcome, "float64")


def test_per_sample_gradients():
    from tests.bridge.calls import torch

    def outcome(f, x, v):
        gradient = torch.func.grad(lambda x: f(x, v).square().sum())
        return [torch.func.vmap(gradient, randomness="different")(torch.stack([x, x.cos()]))]

    assert_as_on_the_cpu(outcome, "float64")


@pytest.fixture
def model(torch):
    pool = opslab.torch.FractionalMaxPool2D(output_size=5, kernel_size=2)
    return torch.nn.Sequential(opslab.torch.RReLU(), pool)


def test_gradcheck_freezes_a_models_draws(torch, model, launched):
    assert opslab.gradcheck(model, torch.randn(1, 2, 7, 7, dtype=torch.float64))
    assert "pooling_backward.max_pool_backward" in launched


@pytest.mark.parametrize("wrapper", ["checkpoint", "compile"])
def test_a_wrapped_model_gives_the_same_bits(torch, model, wrapper):
    from torch.utils.checkpoint import checkpoint

    def step(function):
        torch.manual_seed(0)
        y = function(x)
        return y, *torch.autograd.grad(y.square().sum(), x)

    x = torch.randn(2, 3, 8, 8, requires_grad=True)
    if wrapper == "compile":
        wrapped = torch.compile(model, backend="aot_eager", fullgraph=True)
    else:
        wrapped = partial(checkpoint, model, use_reentrant=False)
    torch.testing.assert_close(step(wrapped), step(model), rtol=0, atol=0)


def test_a_models_draws_are_recorded_and_replayed(torch, model):
    x = torch.randn(2, 3, 8, 8)
    with opslab.record() as draws:
        y = model(x)
    assert draws[0].input.tolist() == x.tolist()
    with opslab.replay(draws):
        assert torch.equal(model(x), y)


def test_results_and_scratch_are_pytorchs_memory(torch, monkeypatch):
    x, indices = torch.ones(300, 4), torch.zeros(300, 1, dtype=torch.int64)

    def step():
        return opslab.put_along_axis(x, indices, x, 0, "mean", deterministic=True)

    step()  # makes the flag that a bad index would raise, which is kept
    monkeypatch.setattr(Context, "allocate", None)
    y = step()
    assert (type(y), y.device, y._base) == (torch.Tensor, x.device, None)
    assert torch.equal(y, x)
    storage = weakref.ref(y.untyped_storage())
    del y
    assert storage() is None


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_result_is_transposed_like_its_input(torch, dtype):
    x = torch.arange(-12, 12).reshape(2, 3, 4).to(getattr(torch, dtype)).permute(2, 0, 1)
    y = opslab.rrelu(x, 0.5, 0.5, training=False)
    assert (y.dtype, y.stride()) == (x.dtype, x.stride())
    assert torch.equal(y, torch.maximum(x, x / 2))


def test_a_view_shares_a_tensors_memory(torch):
    x = torch.arange(24, dtype=torch.int16).reshape(4, 6)[1::2]
    for change, expected in ((2, 3, 2), x.view(2, 3, 2)), ("int32", x.view(torch.int32)):
        y = opslab.view(x, change)
        assert (y.data_ptr(), y.dtype) == (x.data_ptr(), expected.dtype)
        assert torch.equal(y, expected)
    assert opslab.view(x[:0], (3, 0)).shape == (3, 0)
    with pytest.raises(ValueError, match="must be aligned"):
        opslab.view(x[0, 1:3], "int32")
    with pytest.raises(TypeError, match="cannot have dtype"):
        opslab.view(x, "S2")


def test_tensors_and_gpuarrays_mix(torch):
    x, grad = torch.zeros(3), to_gpu(np.arange(3, dtype=np.float32))
    for op, *args in (opslab.exp,), (opslab.view, 3):
        assert opslab.vjp(op, x, *args)[1](grad)[0].tolist() == [0, 1, 2]
    assert opslab.take_along_axis(grad, torch.tensor([2]), 0).get() == 2
    assert to_gpu(x).ptr == x.data_ptr()


def test_what_a_kernel_could_not_honour_is_resolved_or_refused(torch):
    z = torch.tensor([1j]).conj()
    assert opslab.exp(z).imag < 0
    with pytest.raises(ValueError, match="lazily conjugated"):
        opslab.exp(z, out=z)
    with pytest.raises(RuntimeError, match=r"requires a gradient.*opslab\.torch"):
        opslab.exp(torch.ones(2, requires_grad=True))
    with pytest.raises(TypeError, match="float8_e5m2"):
        opslab.exp(torch.empty(2, dtype=torch.float8_e5m2))


@needs_stand_in
def test_the_current_stream_is_kept_in_step(torch, monkeypatch):
    x, result, orders = torch.ones(3), to_gpu([1.0]), []
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: 77)
    monkeypatch.setattr(driver, "order", lambda first, then: orders.append((first, then)))
    opslab.exp(x)
    assert orders == [(77, 0), (0, 77)]

    orders.clear()
    assert result.__cuda_array_interface__  # all that torch.as_tensor does
    assert orders[-1] == (0, 77)
    del result
    to_gpu([1.0])
    assert orders[-1] == (77, 0)


@pytest.mark.skipif(ON_HOST, reason="needs a real GPU")
def test_a_side_stream_that_is_far_behind_the_host(torch):
    on_default = to_gpu(np.full(2**24, -2, np.float32))
    with torch.cuda.stream(side := torch.cuda.Stream()):
        x = torch.zeros(2**24)
        opslab.rrelu(x)  # compiles
        torch.cuda._sleep(10**9)
        y = opslab.rrelu(x.sub_(2), 0.5, 0.5)
        x.zero_()
        z = opslab.rrelu(on_default, 0.5, 0.5)  # queued behind y
        assert not side.query()
    with torch.cuda.stream(torch.cuda.Stream()):
        shared = torch.as_tensor(z, device="cuda")
        assert shared.data_ptr() == z.ptr
        assert (shared == -1).all()
    side.synchronize()
    assert (y == -1).all()
