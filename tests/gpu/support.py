"""What the GPU tests share."""

import contextlib
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import opslab
from opslab import _dtypes as dtypes
from opslab.backends.cuda import driver, tensors

ROOT = Path(__file__).resolve().parents[2]
ON_HOST = "OPSLAB_REAL_NVCC" in os.environ  # set by on_host.sh
DEVICE = "cpu" if ON_HOST else "cuda"
NVCC = os.environ.get("OPSLAB_REAL_NVCC") or shutil.which("nvcc")

_WIDE = set(dtypes.NUMBERS) - {*dtypes.HALVES, dtypes.BOOL}
_DTYPES = {
    "arrays": dtypes.NUMBERS,
    "exp": dtypes.INEXACT,
    "pooling": dtypes.REALS,
    "pooling_backward": dtypes.FLOATS,
    "rrelu": dtypes.FLOATS,
    "scatter": _WIDE,
    "scatter_backward": _WIDE & set(dtypes.INEXACT),
    "scatter_sorted": _WIDE,
    "windows": [dtypes.FLOAT32],
}
# Every file and dtype that the back end compiles.
MODULES = [(file, dtype) for file in _DTYPES for dtype in sorted(_DTYPES[file], key=str)]

# The builds for large calls, as far as they differ in more than a number.
_LAYOUT, _PLANES = (
    ("INDEX=int32", "AXES=2"),
    ("INDEX=int32", "RANK=2", "ONE_CHANNEL=1", "ONE_ROW=1"),
)
SPECIALISED = dict.fromkeys(["arrays", "scatter", "scatter_backward", "scatter_sorted"], _LAYOUT)
SPECIALISED |= {"pooling": _PLANES, "pooling_backward": _PLANES, "windows": ("INDEX=int32",)}

needs_gpu = pytest.mark.skipif(not opslab.cuda.is_available(), reason=opslab.cuda.describe())
needs_nvcc = pytest.mark.skipif(NVCC is None, reason="nvcc is not on PATH")
needs_stand_in = pytest.mark.skipif(not ON_HOST, reason="asks the stand-in driver of on_host.sh")


def python(script, **environment):
    """Run a script in a new process, with `np` and `opslab` imported."""
    command = [sys.executable, "-c", "import numpy as np, opslab\n" + textwrap.dedent(script)]
    options = {"cwd": ROOT, "env": os.environ | environment, "capture_output": True, "text": True}
    return subprocess.run(command, timeout=200, **options)


def assert_clean_exit(script):
    done = python(script)
    assert (done.returncode, done.stderr) == (0, "")


class Foreign:
    """Another library's array: nothing but the interface. `view` makes a NumPy view of `base`."""

    def __init__(self, base, view=lambda x: x, **entries):
        self.memory, self.host = opslab.cuda.to_gpu(base), view(base)
        offset = self.host.ctypes.data - base.ctypes.data
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": self.host.shape,
            "typestr": self.host.dtype.str,
            "strides": None if self.host.flags.c_contiguous else self.host.strides,
            "data": (self.memory.ptr + offset if self.host.size else 0, False),
            **entries,
        }


def _draws_on_host(compute):
    """Keys and tables are CPU tensors whatever the data's device, so they must not pretend."""

    def with_arrays(host, primitive, args):
        pairs = zip(primitive.kinds, args, strict=False)
        args = [a.numpy() if kind == "Drawn" and hasattr(a, "numpy") else a for kind, a in pairs]
        return compute(host, primitive, tuple(args))

    return with_arrays


@contextlib.contextmanager
def cuda_tensors():
    """Yield PyTorch, with tensors on `DEVICE`. Under the host runner, CPU tensors pretend."""
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if not ON_HOST:
        if not torch.cuda.is_available():
            pytest.skip("PyTorch finds no GPU")
        yield torch
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "is_cuda", property(lambda _: True))
        patch.setattr(torch.Tensor, "is_cpu", property(lambda _: False))
        patch.setattr(torch.Tensor, "get_device", lambda _: 0)
        patch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: 0, raising=False)
        patch.setattr(torch.cuda, "is_initialized", lambda: True)
        patch.setattr(tensors, "_place", lambda ordinal: "cpu")
        host = opslab.torch._host.Tensors
        patch.setattr(host, "compute", _draws_on_host(host.compute))
        driver.library().stand_in_share_host_memory(True)
        try:
            yield torch
        finally:
            driver.library().stand_in_share_host_memory(False)


def assert_same(result, expected):
    np.testing.assert_array_equal(result.get(), expected, strict=True)
