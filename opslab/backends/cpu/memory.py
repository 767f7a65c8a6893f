"""Memory for results, reused once nothing refers to it.

Fresh pages can cost more than the kernel that fills them, since the system must map and clear each
one. So the blocks of the latest large results are remembered, up to a limit, and one whose array
has been dropped serves again.

Nothing runs when an array is dropped. Python would swallow a Ctrl-C that came during such code.
"""

from __future__ import annotations

import math
import weakref

import numpy as np

from opslab.backends.protocol import Shape

SMALLEST = 1 << 18  # bytes; malloc reuses smaller blocks by itself
MOST_KEPT = 1 << 28  # bytes, in all
_MOST_BLOCKS = 32
_CACHE_LINE = 64

# Each block with a watch on the array that it was lent to, by the watch's id, oldest first. Every
# step on this is one dict operation, so it needs no lock, which a fork could leave held. A block
# that is forgotten, at whatever step, is freed with its array.
_kept: dict[int, tuple[weakref.ref[np.ndarray], np.ndarray]] = {}


def empty(shape: Shape, dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    if not SMALLEST <= size <= MOST_KEPT // 2:
        return np.empty(shape, dtype)
    block = _block_of(size)
    # Every view of `owner` keeps it alive: NumPy follows bases no further than the memoryview.
    owner = np.frombuffer(block.data, np.uint8, size)
    watch = weakref.ref(owner)
    _kept[id(watch)] = watch, block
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
    _kept.clear()


def _block_of(size: int) -> np.ndarray:
    newest_first = list(reversed(_kept.copy().items()))  # the newest may still be in cache
    for key, (watch, block) in newest_first:
        free = size <= block.size <= size + size // 8 and watch() is None
        if free and _kept.pop(key, None) is not None:  # or another thread was quicker
            return block
    total = size + _CACHE_LINE
    for count, (key, (_, block)) in enumerate(newest_first, 2):
        total += block.size + _CACHE_LINE
        if total > MOST_KEPT or count > _MOST_BLOCKS:
            _kept.pop(key, None)
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size]
