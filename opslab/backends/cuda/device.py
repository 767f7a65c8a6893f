"""One call's use of a GPU: its context, the streams to keep in step with, memory and launches."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opslab.backends.cuda import driver
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.context import Context
from opslab.backends.cuda.structs import Macros
from opslab.backends.protocol import Shape

BLOCK = 256  # threads
LARGE = 2**20  # threads; fewer take less time than their launch, so a general kernel will do
_LAST_SPECIAL_STREAM = 2  # 1 and 2 name default streams, which keep in step with ours by themselves


class Device:
    """All work goes to the default stream, through `queue`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.streams: dict[int, Any] = {}

    def follow(self, stream: int, owner: Any = None) -> None:
        """Keep in step with a stream. Its `owner`, if known, keeps the handle valid."""
        if stream > _LAST_SPECIAL_STREAM:
            self.streams[stream] = owner

    def queue(self, work: Callable[..., Any], *args: Any) -> Any:
        """Call `work`, so that what it queues comes after what the followed streams hold now, and
        before what they get next. The host waits for neither."""
        if self.streams:
            return self.context.run(self._in_step, work, *args)
        return self.context.run(work, *args)

    def _in_step(self, work: Callable[..., Any], *args: Any) -> Any:
        streams = tuple(self.streams)
        try:
            for stream in streams:
                driver.order(stream, driver.DEFAULT_STREAM)
            return work(*args)
        finally:
            for stream in streams:
                driver.order(driver.DEFAULT_STREAM, stream)

    def catch_up(self) -> None:
        """Get in step with the followed streams, for a result that no kernel may have written."""
        if self.streams:
            self.queue(lambda: None)

    def launch(
        self, kernel: str, dtype: np.dtype, threads: int, *arguments: Any, macros: Macros = ()
    ) -> None:
        """Queue ``"file.kernel"``, compiled with `macros` if the launch is large.

        None is a null pointer. Kernels loop if the grid is capped.
        """
        if threads:
            function = self.context.kernel(kernel, dtype, macros if threads >= LARGE else ())
            blocks = min(-(-threads // BLOCK), self.context.max_blocks)
            packed = [
                a.pointer if type(a) is DeviceArray else 0 if a is None else a for a in arguments
            ]
            self.queue(function.prepared_call, (blocks, 1), (BLOCK, 1, 1), *packed)

    def allocate(self, shape: Shape, dtype: np.dtype) -> tuple[int, Any]:
        """Return the address of new memory, and the object that keeps it."""
        nbytes = math.prod(shape) * dtype.itemsize
        memory = self.context.allocate(nbytes) if nbytes else 0
        return int(memory), memory

    def empty(self, shape: Shape, dtype: np.dtype) -> DeviceArray:
        pointer, owner = self.allocate(shape, dtype)
        return DeviceArray(self, pointer, shape, dtype, None, owner, whole=True)

    def zeros(self, shape: Shape, dtype: np.dtype) -> DeviceArray:
        return self.clear(self.empty(shape, dtype))

    def clear(self, array: DeviceArray) -> DeviceArray:
        if array.size:
            self.queue(driver.pycuda().memset_d8_async, array.pointer, 0, array.nbytes)
        return array

    def upload(self, x: np.ndarray) -> DeviceArray:
        """Copy from the host, which does not wait for earlier work."""
        array = self.empty(x.shape, x.dtype)
        if array.size:
            self.queue(self.context.staging.send, array.pointer, bytes_of(x))
        return array


def bytes_of(x: np.ndarray) -> np.ndarray:
    return x.ravel().view(np.uint8)  # bfloat16 has no buffer format
