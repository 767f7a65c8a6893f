"""PyTorch's tensors, coming in and going out. If there is one, PyTorch is imported already."""

import sys
from functools import cache
from typing import Any

import numpy as np

from opslab._dtypes import bfloat16
from opslab.backends.cuda import copying
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.device import Device
from opslab.backends.protocol import Shape


def is_tensor(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))


def follow_current_stream(device: Device) -> None:
    """Keep in step with PyTorch's stream. ``torch.cuda.current_stream`` takes many times longer."""
    torch = sys.modules["torch"]  # which never destroys its streams
    device.follow(torch._C._cuda_getCurrentRawStream(device.context.ordinal), owner=torch)


def wrap(device: Device, x: Any, name: str) -> DeviceArray:
    """View a tensor. Its own ``__cuda_array_interface__`` is slow, and names no stream."""
    if x.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise RuntimeError(
            f"{name} requires a gradient, which would be lost; use opslab.torch, or {name}.detach()"
        )
    if (dtype := _numpy_dtype(x.dtype)) is None:
        raise TypeError(f"{name} has dtype {x.dtype}, for which opslab has no kernels; convert it")
    if x.is_conj() or x.is_neg():
        x = x.resolve_conj().resolve_neg()
    follow_current_stream(device)
    strides = tuple([stride * dtype.itemsize for stride in x.stride()])
    return DeviceArray(device, x.data_ptr(), x.shape, dtype, strides, x)


def allocate(device: Device, shape: Shape, dtype: np.dtype) -> tuple[int, Any]:
    follow_current_stream(device)  # PyTorch reuses the memory in that stream's order
    tensor = _empty(device, shape, dtype)
    return tensor.data_ptr(), tensor


def export(device: Device, x: DeviceArray) -> Any:
    """Return a tensor on the same memory, which autograd does not take for a view."""
    if not is_tensor(x.owner):  # a gradient from another library, passed straight on
        x = copying.duplicate(device, x)
    if x.whole:
        return x.owner
    storage = x.owner.untyped_storage()
    steps = x.pointer - storage.data_ptr() if x.size else 0, *x.strides
    if any(step % x.itemsize for step in steps):
        raise ValueError(f"a tensor's elements must be aligned, and as {x.dtype} these are not")
    offset, *strides = (step // x.itemsize for step in steps)
    return _empty(device, (0,), x.dtype).set_(storage, offset, x.shape, strides)


def _empty(device: Device, shape: Shape, dtype: np.dtype) -> Any:
    place = _place(device.context.ordinal)
    return sys.modules["torch"].empty(shape, dtype=_torch_dtype(dtype), device=place)


@cache
def _place(ordinal: int) -> Any:
    return sys.modules["torch"].device("cuda", ordinal)


@cache
def _torch_dtype(dtype: np.dtype) -> Any:
    if not (dtype.isnative and hasattr(sys.modules["torch"], dtype.name)):
        raise TypeError(f"a tensor cannot have dtype {dtype}")
    return getattr(sys.modules["torch"], dtype.name)


@cache
def _numpy_dtype(dtype: Any) -> np.dtype | None:
    name = str(dtype).removeprefix("torch.")
    if name == "bfloat16":
        return bfloat16()
    return np.dtype(name) if name in np.sctypeDict else None
