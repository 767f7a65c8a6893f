"""PyTorch's and CuPy's own arrays. These need a real GPU."""

import numpy as np
import pytest

import opslab
from tests.gpu.support import ON_HOST, assert_same, needs_gpu

pytestmark = [needs_gpu, pytest.mark.skipif(ON_HOST, reason="needs a real GPU")]


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    return torch


def test_pytorch_tensors_are_shared_on_a_side_stream(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.ones(2**24, device="cuda")
        opslab.exp(x)  # compiles
        for _ in range(100):
            x -= 1
        y = opslab.rrelu(x, 0.5, 0.5)
        x.zero_()
        shared = torch.as_tensor(y, device="cuda")
        assert shared.data_ptr() == y.ptr
        assert (shared == -49.5).all()


def test_pytorchs_bfloat16_and_lazy_conjugates(torch):
    x = torch.tensor([-2, 3], dtype=torch.bfloat16, device="cuda")
    assert_same(opslab.rrelu(x, 0.5, 0.5), np.array([-1, 3], "bfloat16"))
    z = torch.tensor([1j], device="cuda").conj()
    assert opslab.exp(z).get().imag < 0
    with pytest.raises(ValueError, match="lazily conjugated"):
        opslab.exp(z, out=z)


def test_cupy_arrays_are_shared_on_a_side_stream():
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.ones((4096, 4096), "float32")[::-1, ::2]
        opslab.rrelu(x)  # compiles
        for _ in range(100):
            x -= 1
        y = opslab.rrelu(x, 0.5, 0.5)
        x.fill(0)
        shared = cupy.asarray(y)
        assert shared.data.ptr == y.ptr
        assert (shared == -49.5).all()
