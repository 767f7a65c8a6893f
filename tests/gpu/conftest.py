import pytest

from opslab.backends.cuda import device
from opslab.backends.cuda.context import Context
from tests.gpu.support import DEVICE, cuda_tensors


@pytest.fixture
def launched(monkeypatch):
    """The kernels that the test launches, in order, each with the macros of its build."""
    names, kernel = [], Context.kernel

    def noting(self, name, dtype, macros):
        names.append(" ".join([name, *macros]))
        return kernel(self, name, dtype, macros)

    monkeypatch.setattr(Context, "kernel", noting)
    return names


@pytest.fixture
def as_if_large(monkeypatch):
    """Every launch gets the specialised build of its kernel."""
    monkeypatch.setattr(device, "LARGE", 0)


@pytest.fixture
def torch():
    """PyTorch, whose new tensors are CUDA tensors."""
    with cuda_tensors() as torch, torch.device(DEVICE):
        yield torch
