"""Five deep-learning operators, with their gradients, on Cython and CUDA kernels."""

import importlib
from types import ModuleType

from opslab import nn
from opslab._rng import seed
from opslab.autodiff import differentiable, grad, gradcheck, jvp, vjp
from opslab.backends.cpu.memory import release_memory
from opslab.backends.cpu.threads import get_num_threads, set_num_threads
from opslab.ops.draws import Draw, Draws, record, replay
from opslab.ops.exp import exp, expm1
from opslab.ops.pooling import (
    fractional_avg_pool1d,
    fractional_avg_pool2d,
    fractional_avg_pool3d,
    fractional_max_pool1d,
    fractional_max_pool2d,
    fractional_max_pool3d,
    max_unpool,
)
from opslab.ops.regions import Regions
from opslab.ops.rrelu import rrelu
from opslab.ops.scatter import put_along_axis, take_along_axis
from opslab.ops.scheme import pooling_regions
from opslab.ops.view import view, view_as

__version__ = "0.2.0"

__all__ = [
    "Draw",
    "Draws",
    "Regions",
    "differentiable",
    "exp",
    "expm1",
    "fractional_avg_pool1d",
    "fractional_avg_pool2d",
    "fractional_avg_pool3d",
    "fractional_max_pool1d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "get_num_threads",
    "grad",
    "gradcheck",
    "jvp",
    "max_unpool",
    "nn",
    "pooling_regions",
    "put_along_axis",
    "record",
    "release_memory",
    "replay",
    "rrelu",
    "seed",
    "set_num_threads",
    "take_along_axis",
    "view",
    "view_as",
    "vjp",
]


def __getattr__(name: str) -> ModuleType:
    # These pull in matplotlib, PyCUDA or PyTorch, or are rarely needed: load them on first use.
    if name in ("conformance", "cuda", "reference", "torch", "viz"):
        return importlib.import_module(f"opslab.{name}")
    raise AttributeError(f"module 'opslab' has no attribute {name!r}")
