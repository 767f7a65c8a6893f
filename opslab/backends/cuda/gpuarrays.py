"""Results going out as PyCUDA GPUArrays."""

import sys
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from opslab.backends.cuda import copying, exchange, tensors
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.context import Context
from opslab.backends.cuda.device import Device
from opslab.backends.protocol import Shape


def export(device: Device, x: DeviceArray) -> Any:
    """Return a GPUArray on the same memory."""
    context = device.context
    context.adopt_thread()
    result: Any = object.__new__(_result_type())
    result.__dict__.update(_attributes(context, x.shape, x.strides, x.dtype))
    if x.size:
        result.gpudata, result.base = (x.owner, None) if x.whole else (x.pointer, x.owner)
    result.writeable = x.writeable
    _share(result, device)
    return result


@lru_cache(maxsize=256)
def _attributes(context: Context, shape: Shape, strides: Shape, dtype: np.dtype) -> dict[str, Any]:
    """What GPUArray's constructor works out, which takes as long as all the rest of a call."""
    array = context.run(_result_type(), shape, dtype, context.allocate, None, 0, strides)
    return vars(array) | {"gpudata": None, "opslab_context": context}


def _share(result: Any, device: Device) -> None:
    """Let the streams that `device` follows read a result, and go on after it is dropped."""
    if device.streams:
        device.catch_up()
        device.context.note_readers(result, {h: own for h, own in device.streams.items() if own})


@cache
def _result_type() -> type:
    from pycuda.gpuarray import GPUArray

    def keeping_type(method: Callable[..., Any]) -> Callable[..., Any]:
        def derive(self: Any, *args: Any, **kwargs: Any) -> Any:
            array = method(self, *args, **kwargs)
            array.__class__, array.opslab_context = Result, self.opslab_context
            array.writeable = self.writeable or array.base is None
            return array

        return derive

    class Result(GPUArray):
        """A GPUArray that names its stream to other libraries, and can always be read back."""

        is_cuda = writeable = True
        opslab_context: Any = None

        # PyCUDA's own return a plain GPUArray, which names no stream.
        __getitem__ = keeping_type(GPUArray.__getitem__)
        _new_like_me = keeping_type(GPUArray._new_like_me)
        copy = keeping_type(GPUArray.copy)
        reshape = keeping_type(GPUArray.reshape)
        squeeze = keeping_type(GPUArray.squeeze)
        view = keeping_type(GPUArray.view)

        @property
        def __cuda_array_interface__(self) -> dict[str, Any]:
            torch = sys.modules.get("torch")
            if torch and torch.cuda.is_initialized():  # torch.as_tensor never reads "stream"
                tensors.follow_current_stream(device := Device(self.opslab_context))
                _share(self, device)
            interface = super().__cuda_array_interface__
            return interface | {"data": (interface["data"][0], not self.writeable), "stream": 1}

        def get(self, *args: Any, **kwargs: Any) -> np.ndarray:
            if args or kwargs:
                return super().get(*args, **kwargs)
            device = Device(self.opslab_context)  # PyCUDA's own needs a context and a simple layout
            return copying.download(device, exchange.asarray(device, self, "self"))

        def transpose(self, axes: Any = None) -> Any:
            device = Device(self.opslab_context)
            axes = range(self.ndim)[::-1] if axes is None else axes
            return export(device, exchange.asarray(device, self, "self").transpose(axes))

        def __reduce__(self) -> Any:  # or the bare address would be pickled
            raise TypeError("a GPU array cannot be pickled; pickle its get() instead")

    return Result
