"""Load the compiled kernels for this processor, and hand arrays to them."""

from __future__ import annotations

import importlib
import os
from types import ModuleType

import numpy as np

from opslab._dtypes import COMPLEX128
from opslab.backends.cpu._machine import instruction_sets

_INSTRUCTION_SET: str = os.environ.get("OPSLAB_CPU") or instruction_sets[-1]
if _INSTRUCTION_SET not in instruction_sets:
    raise ImportError(
        f"OPSLAB_CPU={_INSTRUCTION_SET} is no instruction set that this processor runs; "
        f"choose from {', '.join(instruction_sets)}, or leave it unset"
    )

# The types as which arrays reach memoryviews, which know neither 16-bit floats nor bool.
CARRIERS: dict[str, np.dtype] = {
    "float16": np.dtype(np.uint16),
    "bfloat16": np.dtype(np.int16),
    "bool": np.dtype(np.uint8),
}
BY_SIZE = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)} | {16: COMPLEX128}


def instruction_set() -> str:
    """Return the kernels' instruction set: "baseline", "avx2" or "avx512"."""
    return _INSTRUCTION_SET


def load(family: str) -> ModuleType:
    """Import one family of kernels, as compiled for the instruction set in use."""
    # Scatter has no AVX-512 build: see setup.py.
    folder = "avx2" if (family, _INSTRUCTION_SET) == ("scatter", "avx512") else _INSTRUCTION_SET
    return importlib.import_module(f"opslab.backends.cpu.{folder}._{family}")


def flat(x: np.ndarray | None) -> np.ndarray | None:
    """Return a contiguous array as a memoryview takes it: 1-D, and of its carrier type."""
    if x is None:
        return None
    if x.itemsize > 2:
        return x.ravel()
    return x.ravel().view(CARRIERS.get(x.dtype.type.__name__, x.dtype))


def items(x: np.ndarray) -> np.ndarray:
    """Return a contiguous array as 1-D items of the same size, for kernels that only move them."""
    return x.ravel().view(BY_SIZE[x.itemsize])
