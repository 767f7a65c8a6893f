"""Load the compiled kernels for this processor, and hand arrays to them."""

from __future__ import annotations

import importlib.util
import os
from types import ModuleType

import numpy as np

from opslab._dtypes import COMPLEX128
from opslab.backends.cpu._machine import instruction_sets

_CHOICE: str = os.environ.get("OPSLAB_CPU") or instruction_sets[-1]
if _CHOICE not in ("plain", *instruction_sets):
    raise ImportError(
        f"OPSLAB_CPU={_CHOICE} is no instruction set that this processor runs; "
        f"choose from plain, {', '.join(instruction_sets)}, or leave it unset"
    )

# Whether to leave every case to its family's plain kernel, and take no fast path.
PLAIN = _CHOICE == "plain"

# The types as which arrays reach memoryviews, which know neither 16-bit floats nor bool.
CARRIERS: dict[str, np.dtype] = {
    "float16": np.dtype(np.uint16),
    "bfloat16": np.dtype(np.int16),
    "bool": np.dtype(np.uint8),
}
BY_SIZE = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)} | {16: COMPLEX128}


def instruction_set() -> str:
    """Return the kernels in use: "plain", "baseline", "avx2" or "avx512"."""
    return _CHOICE


def load(source: str) -> ModuleType:
    """Import ``cython_src/<source>.pyx``, in the best of its builds that may run here."""
    module = "_" + source.removeprefix("common/").replace("/", "_")
    allowed = instruction_sets[: None if PLAIN else instruction_sets.index(_CHOICE) + 1]
    builds = [f"{__package__}.{name}.{module}" for name in reversed(allowed[1:])]
    best = next(filter(importlib.util.find_spec, builds), f"{__package__}.{module}")
    return importlib.import_module(best)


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
