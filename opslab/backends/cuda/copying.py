"""Copies, conversions, sums and the range check, on arrays.cu."""

import math

import numpy as np

from opslab._dtypes import COMPLEX128, UINT64, bfloat16
from opslab.backends.cuda import driver, structs
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.device import Device, bytes_of
from opslab.backends.protocol import Shape

# Stand-ins for every dtype of their size, where values are only moved.
UNITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)} | {16: COMPLEX128}

# The types that `convert` reads, in its order.
_SOURCES = [np.dtype("f4"), np.dtype("f2"), bfloat16()]
_SOURCES += map(np.dtype, ["f8", "c8", "c16", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"])
_TERMS_PER_THREAD = 16


def duplicate(device: Device, x: DeviceArray) -> DeviceArray:
    """Return a contiguous copy."""
    out = device.empty(x.shape, x.dtype)
    copy(device, out, x)
    return out


def download(device: Device, x: DeviceArray) -> np.ndarray:
    """Copy to the host, which waits for the work before it."""
    host = np.empty(x.shape, x.dtype)
    if x.size:
        x = x if x.contiguous else duplicate(device, x)
        device.queue(driver.pycuda().memcpy_dtoh, bytes_of(host), x.pointer)
    return host


def copy(device: Device, out: DeviceArray, x: DeviceArray) -> None:
    if not out.size:
        return
    flat = out.shape == x.shape and out.contiguous and x.contiguous
    if out.dtype == x.dtype and flat:
        device.queue(driver.pycuda().memcpy_dtod_async, out.pointer, x.pointer, out.nbytes)
    elif out.dtype == x.dtype:
        _copy_bytes(device, out, x)
    elif not x.aligned:
        copy(device, out, duplicate(device, x))
    elif not out.aligned:
        staged = device.empty(out.shape, out.dtype)
        copy(device, staged, x)
        copy(device, out, staged)
    else:
        axes = [(out.size, out.itemsize, x.itemsize)] if flat else _axes(out, x)
        in_items = [(n, to // out.itemsize, fro // x.itemsize) for n, to, fro in axes]
        layout, macros = structs.layout(*in_items)
        arguments = out, x, _SOURCES.index(x.dtype), layout
        device.launch("arrays.convert", out.dtype, out.size, *arguments, macros=macros)


def _axes(out: DeviceArray, x: DeviceArray) -> list[structs.Axis]:
    """Pair the strides, in the order of `out`'s memory so that its writes coalesce."""
    axes = zip(out.shape, out.strides, x.broadcast_to(out.shape).strides, strict=True)
    return sorted(axes, key=lambda axis: -abs(axis[1]))


def _copy_bytes(device: Device, out: DeviceArray, x: DeviceArray) -> None:
    axes = structs.merged([*_axes(out, x), (out.itemsize, 1, 1)])
    run = axes.pop()[0] if axes and axes[-1][1:] == (1, 1) else 1  # bytes that are adjacent in both
    unit = math.gcd(16, run, out.pointer, x.pointer, *(s for axis in axes for s in axis[1:]))
    in_units = [(n, to // unit, fro // unit) for n, to, fro in axes]
    layout, macros = structs.layout(*in_units, (run // unit, 1, 1))
    device.launch("arrays.copy", UNITS[unit], out.nbytes // unit, out, x, layout, macros=macros)


def sum_to(device: Device, x: DeviceArray, shape: Shape) -> DeviceArray:
    if not x.size:
        return device.zeros(shape, x.dtype)
    dtype, wide = x.dtype, np.promote_types(x.dtype, np.float64)
    for axis, wanted in enumerate(shape):
        while (length := x.shape[axis]) != wanted:
            parts, after = -(-length // _TERMS_PER_THREAD), x.shape[axis + 1 :]
            sums = device.empty((*x.shape[:axis], parts, *after), wide)
            sizes = sums.size, length, structs.divisor(parts), structs.divisor(math.prod(after))
            device.launch("arrays.partial_sums", x.dtype, sums.size, sums, x, *sizes)
            x = sums
    if x.dtype == dtype:
        return x
    rounded = device.empty(shape, dtype)
    copy(device, rounded, x)
    return rounded


def first_outside(
    device: Device, x: DeviceArray, least: int, most: int
) -> tuple[int, int | float] | None:
    position = 0
    if x.size and least <= most:
        x = x if x.aligned else duplicate(device, x)
        first = device.upload(np.array(x.size, UINT64))
        axes = [(n, stride // x.itemsize) for n, stride in zip(x.shape, x.strides, strict=True)]
        layout, macros = structs.layout(*axes)
        arguments = first, x, least, most, layout
        device.launch("arrays.first_outside", x.dtype, x.size, *arguments, macros=macros)
        position = int(download(device, first))
    if position == x.size:
        return None
    element = x[tuple(slice(i, i + 1) for i in np.unravel_index(position, x.shape))]
    return position, download(device, element).item()
