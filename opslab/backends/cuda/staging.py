"""Uploads that do not make the host wait for the GPU."""

import threading

import numpy as np

from opslab.backends.cuda import driver

BUFFER_BYTES = 2**24


class Staging:
    """A copy from ordinary memory may wait for its stream; one from page-locked memory does not.

    So uploads pass through two such buffers, which are filled in turn. The host waits only if it
    gets a whole buffer ahead of the GPU.
    """

    def __init__(self) -> None:
        cuda = driver.pycuda()
        self._buffers = [cuda.pagelocked_empty(BUFFER_BYTES, np.uint8) for _ in range(2)]
        self._emptied = [cuda.Event(cuda.event_flags.DISABLE_TIMING) for _ in range(2)]
        self._turn = self._used = 0
        self._lock = threading.Lock()

    def send(self, pointer: int, data: np.ndarray) -> None:
        """Queue a copy of the bytes `data` to an address. The context must be current."""
        with self._lock:
            for start in range(0, data.size, BUFFER_BYTES):
                piece = data[start : start + BUFFER_BYTES]
                staged = self._reserve(piece.size)
                staged[:] = piece
                driver.pycuda().memcpy_htod_async(pointer + start, staged)

    def _reserve(self, nbytes: int) -> np.ndarray:
        if self._used + nbytes > BUFFER_BYTES:
            self._emptied[self._turn].record()
            self._emptied[1 - self._turn].synchronize()
            self._turn, self._used = 1 - self._turn, 0
        self._used += nbytes
        return self._buffers[self._turn][self._used - nbytes : self._used]
