"""The back ends, ``cpu`` and ``cuda``. An operator's first argument chooses between them."""

from __future__ import annotations

import functools
import importlib
from typing import Any

import numpy as np

from opslab.backends import cpu
from opslab.backends.protocol import Backend, on_gpu

CPU: Backend = cpu


def select(x: Any) -> Backend:
    """Return the back end that holds ``x``. PyCUDA is imported only once a GPU array shows up."""
    if type(x) is np.ndarray or not on_gpu(x):
        return CPU
    return _cuda().select(x)


@functools.cache
def _cuda() -> Any:
    return importlib.import_module("opslab.backends.cuda")
