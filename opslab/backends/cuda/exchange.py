"""Other libraries' GPU arrays coming in, and PyCUDA GPUArrays going out."""

import sys
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from opslab._dtypes import bfloat16
from opslab.backends.cuda import context as contexts
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.context import Context

if TYPE_CHECKING:
    from opslab.backends.cuda.device import Device


def _is_from(x: Any, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def context_of(x: Any, name: str) -> Context | None:
    """Return the context that holds an array, or None if it has no memory to tell by."""
    if context := getattr(x, "opslab_context", None):
        return context
    if _is_from(x, "torch", "Tensor"):
        return contexts.primary(x.device.index)
    interface = x.__cuda_array_interface__
    pointer = interface["data"][0]
    return contexts.owner(pointer, name) if pointer and 0 not in interface["shape"] else None


def wrap(device: "Device", x: Any, name: str) -> DeviceArray:
    """View an array that has ``__cuda_array_interface__``, and tell `device` of its stream."""
    stream = None
    if _is_from(x, "torch", "Tensor"):  # its interface tells of neither of these
        x = x.resolve_conj().resolve_neg()
        stream = sys.modules["torch"].cuda.current_stream(x.device)
        device.follow(stream.cuda_stream, stream)
    interface = x.__cuda_array_interface__
    if handle := interface.get("stream"):
        if _is_from(x, "cupy", "ndarray"):
            stream = sys.modules["cupy"].cuda.get_current_stream(x.device.id)
        device.follow(handle, stream)

    if interface.get("mask") is not None:
        raise TypeError(f"{name} is a masked array, whose mask would be lost; fill it first")
    if _is_from(x, "pycuda.gpuarray", "GPUArray"):
        dtype = x.dtype
    else:  # the interface has no name for bfloat16
        dtype = bfloat16() if interface["typestr"][1:] == "V2" else np.dtype(interface["typestr"])
    if not dtype.isnative:
        raise TypeError(f"{name} has dtype {dtype}; on a GPU it must be in native byte order")
    pointer, read_only = interface["data"]
    shape, strides = interface["shape"], interface.get("strides")
    return DeviceArray(device, pointer or 0, shape, dtype, strides, x, not read_only)


def export(x: DeviceArray) -> Any:
    """Return a GPUArray on the same memory. Its context must be current."""
    from pycuda.driver import PooledDeviceAllocation

    context = x.device.context
    whole = isinstance(x.owner, PooledDeviceAllocation) and int(x.owner) == x.pointer
    memory = {"gpudata": x.owner if whole else x.pointer, "base": None if whole else x.owner}
    memory = memory if x.size else {}
    result = _result_type()(x.shape, x.dtype, context.allocate, strides=x.strides, **memory)
    result.opslab_context, result.writeable = context, x.writeable
    return result


@cache
def _result_type() -> type:
    from pycuda.gpuarray import GPUArray

    from opslab.backends.cuda import select

    class Result(GPUArray):
        """A GPUArray that names its stream to other libraries, and can always be read back."""

        writeable = True

        @property
        def __cuda_array_interface__(self) -> dict[str, Any]:
            interface = super().__cuda_array_interface__
            return interface | {"data": (interface["data"][0], not self.writeable), "stream": 1}

        def get(self, *args: Any, **kwargs: Any) -> np.ndarray:
            if args or kwargs:
                return super().get(*args, **kwargs)
            device = select(self)  # PyCUDA's own needs a current context and a simple layout
            return device.download(device.asarray(self, "self"))

        def transpose(self, axes: Any = None) -> Any:
            device = select(self)
            axes = range(self.ndim)[::-1] if axes is None else axes
            return device.export(device.asarray(self, "self").transpose(axes))

        def __reduce__(self) -> Any:  # or the bare address would be pickled
            raise TypeError("a GPU array cannot be pickled; pickle its get() instead")

    return Result
