"""What the GPU tests share."""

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

ROOT = Path(__file__).resolve().parents[2]
ON_HOST = "OPSLAB_REAL_NVCC" in os.environ  # set by on_host.sh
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
}
# Every file and dtype that the back end compiles.
MODULES = [(file, dtype) for file in _DTYPES for dtype in sorted(_DTYPES[file], key=str)]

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


def assert_same(result, expected):
    np.testing.assert_array_equal(result.get(), expected, strict=True)
