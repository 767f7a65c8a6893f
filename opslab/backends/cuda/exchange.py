"""Arguments coming in: other libraries' GPU arrays, scalars and lists."""

import sys
from typing import Any

import numpy as np

from opslab._dtypes import NUMBERS, bfloat16, checked
from opslab.backends import cpu
from opslab.backends.cuda import context as contexts
from opslab.backends.cuda import tensors
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.context import Context
from opslab.backends.cuda.device import Device
from opslab.backends.protocol import on_gpu


def asarray(device: Device, x: Any, name: str) -> DeviceArray:
    if type(x) is DeviceArray:
        if x.device.streams:  # it may have been wrapped for an earlier step of this call
            device.streams |= x.device.streams
        return x
    if getattr(x, "opslab_context", None) is device.context:  # one of our results
        return DeviceArray(device, int(x.gpudata or 0), x.shape, x.dtype, x.strides, x, x.writeable)
    if on_gpu(x):
        context = context_of(x, name)
        if context not in (None, device.context):
            raise TypeError(
                f"{name} is on {context.name}, but the first argument is on "
                f"{device.context.name}; put them on one device, in one context"
            )
        return (tensors.wrap if tensors.is_tensor(x) else _wrap)(device, x, name)
    if getattr(x, "shape", ()):
        raise TypeError(
            f"{name} is on the host, but the first argument is on {device.context.name}; "
            f"move it with opslab.cuda.to_gpu({name})"
        )
    literal = cpu.asarray(x, name)  # a scalar or a list lives on no device
    return device.upload(literal.astype(checked(literal.dtype, name, NUMBERS)))


def as_output(device: Device, out: Any) -> DeviceArray:
    if not on_gpu(out):
        raise TypeError(
            f"out must be an array on {device.context.name}, like the first argument, "
            f"not {type(out).__name__}"
        )
    array = asarray(device, out, "out")
    repeats = any(n > 1 and not step for n, step in zip(array.shape, array.strides, strict=True))
    if not array.writeable or (repeats and array.size):
        raise ValueError("out is read-only or broadcast; pass an array that can be written")
    if array.owner is not out and type(out) is not DeviceArray:
        raise ValueError("out is lazily conjugated or negated; pass a plain tensor")
    return array


def context_of(x: Any, name: str) -> Context | None:
    """Return the context that holds an array, or None if it has no memory to tell by."""
    if context := getattr(x, "opslab_context", None):
        return context
    if tensors.is_tensor(x):
        return contexts.primary(x.get_device())
    interface = x.__cuda_array_interface__
    pointer = interface["data"][0]
    return contexts.owner(pointer, name) if pointer and 0 not in interface["shape"] else None


def _wrap(device: Device, x: Any, name: str) -> DeviceArray:
    """View an array that has ``__cuda_array_interface__``, and tell `device` of its stream."""
    interface = x.__cuda_array_interface__
    if handle := interface.get("stream"):
        from_cupy = _is_from(x, "cupy", "ndarray")
        owner = sys.modules["cupy"].cuda.get_current_stream(x.device.id) if from_cupy else None
        device.follow(handle, owner)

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
    strides = None if strides is None else tuple(strides)
    return DeviceArray(device, pointer or 0, shape, dtype, strides, x, not read_only)


def _is_from(x: Any, module: str, name: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), name, ()))
