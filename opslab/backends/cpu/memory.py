"""Memory for results, reused once nothing refers to it.

Fresh pages can cost more than the kernel that fills them, since the system must map and clear each
one. So the blocks of large arrays that have been dropped are kept, up to a limit, for later calls.
"""

from __future__ import annotations

import math
import weakref

import numpy as np

from opslab.backends.protocol import Shape

SMALLEST = 1 << 18  # bytes; malloc reuses smaller blocks by itself
MOST_IDLE = 1 << 28  # bytes, in all
_CACHE_LINE = 64

# By id, oldest first. Each step on these is one dict operation, so they need no lock, which a
# finaliser or a fork could leave held.
_idle: dict[int, np.ndarray] = {}
_lent: dict[int, tuple[weakref.ref[np.ndarray], np.ndarray]] = {}


def empty(shape: Shape, dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    if not SMALLEST <= size <= MOST_IDLE // 2:
        return np.empty(shape, dtype)
    block = _block_of(size)
    # Every view of `owner` keeps it alive: NumPy follows bases no further than the memoryview.
    owner = np.frombuffer(block.data, np.uint8, size)
    watch = weakref.ref(owner, _keep)
    _lent[id(watch)] = watch, block
    return owner.view(dtype).reshape(shape)


def working_memory(size: int) -> np.ndarray:
    """Return so many bytes, for a kernel's own use."""
    return empty((size,), np.dtype(np.uint8))


def release_memory() -> None:
    """Return to the system the memory, at most 256 MiB, that is kept for later results.

    Examples
    --------
    >>> import opslab
    >>> opslab.release_memory()
    """
    _idle.clear()


def _block_of(size: int) -> np.ndarray:
    for key, block in reversed(_idle.copy().items()):  # the newest may still be in cache
        if size <= block.size <= size + size // 8 and _idle.pop(key, None) is not None:
            return block
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size]


def _keep(watch: weakref.ref[np.ndarray]) -> None:
    block = _lent.pop(id(watch))[1]
    _idle[id(block)] = block
    kept = 0
    for count, (key, idle) in enumerate(reversed(_idle.copy().items())):
        kept += idle.size + _CACHE_LINE
        if kept > MOST_IDLE or count >= 32:
            _idle.pop(key, None)
