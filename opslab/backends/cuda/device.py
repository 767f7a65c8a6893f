"""One call's use of a GPU: its context, the streams to keep in step with, memory and launches."""

import math
import weakref
from typing import Any

import numpy as np

from opslab._dtypes import NUMBERS, checked
from opslab.backends import cpu
from opslab.backends.cuda import copying, driver, exchange
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.context import Context
from opslab.backends.protocol import Shape, on_gpu

BLOCK = 256  # threads
_DEFAULT_STREAM = 0
_LAST_SPECIAL_STREAM = 2  # 1 and 2 name default streams, which keep in step with ours by themselves


class Device:
    """All work goes to the default stream, inside ``with device:``.

    That makes the context current, and orders the work after what the arguments' streams hold
    and before what they get next. The host waits for neither.
    """

    def __init__(self, context: Context) -> None:
        self.context = context
        self._streams: dict[int, Any] = {}
        context.adopt_thread()

    def follow(self, stream: int, owner: Any) -> None:
        """Keep in step with a stream. Its `owner`, if known, keeps the handle valid."""
        if stream > _LAST_SPECIAL_STREAM:
            self._streams[stream] = owner

    def __enter__(self) -> None:
        self.context.__enter__()
        try:
            for stream in tuple(self._streams):
                driver.order(stream, _DEFAULT_STREAM)
        except BaseException:
            self.context.__exit__()
            raise

    def __exit__(self, *error: object) -> None:
        try:
            for stream in tuple(self._streams):
                driver.order(_DEFAULT_STREAM, stream)
        finally:
            self.context.__exit__()

    def launch(self, kernel: str, dtype: np.dtype, threads: int, *arguments: Any) -> None:
        """Queue ``"file.kernel"``. None is a null pointer. Kernels loop if the grid is capped."""
        if not threads:
            return
        function = self.context.kernel(kernel, dtype)
        blocks = min(-(-threads // BLOCK), self.context.max_blocks)
        packed = [a.pointer if type(a) is DeviceArray else 0 if a is None else a for a in arguments]
        with self:
            function.prepared_call((blocks, 1), (BLOCK, 1, 1), *packed)

    def asarray(self, x: Any, name: str) -> DeviceArray:
        if type(x) is DeviceArray:
            return x
        if on_gpu(x):
            context = exchange.context_of(x, name)
            if context not in (None, self.context):
                raise TypeError(
                    f"{name} is on {context.name}, but the first argument is on "
                    f"{self.context.name}; put them on one device, in one context"
                )
            return exchange.wrap(self, x, name)
        if getattr(x, "shape", ()):
            raise TypeError(
                f"{name} is on the host, but the first argument is on {self.context.name}; "
                f"move it with opslab.cuda.to_gpu({name})"
            )
        literal = cpu.asarray(x, name)  # a scalar or a list lives on no device
        return self.upload(literal.astype(checked(literal.dtype, name, NUMBERS)))

    def as_output(self, out: Any) -> DeviceArray:
        if not on_gpu(out):
            raise TypeError(
                f"out must be an array on {self.context.name}, like the first argument, "
                f"not {type(out).__name__}"
            )
        array = self.asarray(out, "out")
        repeats = any(
            n > 1 and not step for n, step in zip(array.shape, array.strides, strict=True)
        )
        if not array.writeable or (repeats and array.size):
            raise ValueError("out is read-only or broadcast; pass an array that can be written")
        if array.owner is not out and type(out) is not DeviceArray:
            raise ValueError("out is lazily conjugated or negated; pass a plain tensor")
        return array

    def export(self, x: DeviceArray) -> Any:
        with self:  # a result names the default stream, also if it is a view of an argument
            result = exchange.export(x)
        if streams := {handle: owner for handle, owner in self._streams.items() if owner}:
            weakref.finalize(result, _wait_for_readers, self.context, streams).atexit = False
        return result

    def view(self, x: DeviceArray, shape: Shape, strides: Shape, dtype: np.dtype) -> Any:
        return self.export(x.restride(shape, strides, dtype))

    def empty(self, shape: Shape, dtype: np.dtype) -> DeviceArray:
        nbytes = math.prod(shape) * dtype.itemsize
        memory = self.context.allocate(nbytes) if nbytes else 0
        return DeviceArray(self, int(memory), shape, dtype, None, memory)

    def zeros(self, shape: Shape, dtype: np.dtype) -> DeviceArray:
        from pycuda.driver import memset_d8_async

        array = self.empty(shape, dtype)
        if array.size:
            with self:
                memset_d8_async(array.pointer, 0, array.nbytes)
        return array

    def upload(self, x: np.ndarray, wait: bool = False) -> DeviceArray:
        """Copy from the host. The driver stages ordinary memory; pinned memory needs `wait`."""
        from pycuda.driver import memcpy_htod, memcpy_htod_async

        array = self.empty(x.shape, x.dtype)
        if array.nbytes:
            with self:
                (memcpy_htod if wait else memcpy_htod_async)(array.pointer, _bytes_of(x))
        return array

    def download(self, x: DeviceArray) -> np.ndarray:
        """Copy to the host, which waits for the work before it."""
        from pycuda.driver import memcpy_dtoh

        host = np.empty(x.shape, x.dtype)
        if x.nbytes:
            x = x if x.contiguous else copying.duplicate(self, x)
            with self:
                memcpy_dtoh(_bytes_of(host), x.pointer)
        return host


def _bytes_of(x: np.ndarray) -> np.ndarray:
    return x.ravel().view(np.uint8)  # bfloat16 has no buffer format


def _wait_for_readers(context: Context, streams: dict[int, Any]) -> None:
    """A dropped result returns to the pool, but its streams may still be reading it."""
    if context.usable:
        with context:
            for stream in streams:
                driver.order(stream, _DEFAULT_STREAM)
