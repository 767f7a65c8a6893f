"""Launches of the pooling kernels, and the tables of windows that they read."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from opslab._dtypes import FLOAT32, INT64
from opslab.backends.cuda import structs
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.context import Context
from opslab.backends.cuda.device import BLOCK, Device
from opslab.backends.protocol import Shape, Windows

_MOST_PLANES_PER_TASK = 8
_MOST_KEPT = 4096  # coordinates, of inputs and outputs, in tables that stay on the GPU


def pseudorandom_windows(
    device: Device,
    table: DeviceArray,
    u: np.ndarray,
    lengths: Shape,
    counts: Shape,
    kernels: Sequence[int],
    overlapping: bool,
) -> None:
    if table.size:
        size, rank = u.size, structs.divisor(len(lengths))
        volumes = _plan(device.context, table.shape[0], 1, lengths, counts, 1).volumes
        arguments = table, device.upload(u), size, rank, *(0, 0, *kernels)[-3:], overlapping
        device.launch("windows.pseudorandom_windows", FLOAT32, size, *arguments, *volumes)
        table.longest = _longest(lengths, counts, tuple(kernels), overlapping)


@lru_cache(maxsize=256)
def _longest(lengths: Shape, counts: Shape, kernels: Shape, overlapping: bool) -> tuple[int, int]:
    """Bound a pseudorandom window's length, and the number of them that cover a coordinate.

    Every step from one start to the next is the floor or the ceiling of the mean step.
    """
    bounds = [
        (k, -(-k // ((n - k) // (m - 1))) if m > 1 else 1)
        if k
        else (-(-n // m) + overlapping, 1 + overlapping)
        for n, m, k in zip(lengths, counts, kernels, strict=True)
    ]
    windows, covers = map(max, zip(*bounds, strict=True))
    return windows, covers


def max_pool(
    device: Device, out: DeviceArray, mask: DeviceArray | None, x: DeviceArray, windows: Windows
) -> None:
    if out.size:
        arguments = out, mask, _is_wide(mask), x, _tables(device, windows).windows
        _launch(device, "pooling.max_pool", x.dtype, windows, *arguments)


def avg_pool(device: Device, out: DeviceArray, x: DeviceArray, windows: Windows) -> None:
    if out.size:
        arguments = out, x, _tables(device, windows).windows
        _launch(device, "pooling.avg_pool", x.dtype, windows, *arguments)


def max_pool_backward(
    device: Device, out: DeviceArray, grad: DeviceArray, mask: DeviceArray, windows: Windows
) -> None:
    if out.size:
        arguments = out, grad, mask, _is_wide(mask), *_tables(device, windows).covers
        _launch_backward(device, "pooling_backward.max_pool_backward", windows, *arguments)


def avg_pool_backward(
    device: Device, out: DeviceArray, grad: DeviceArray, windows: Windows
) -> None:
    if out.size:
        tables = _tables(device, windows)
        arguments = out, grad, tables.windows, *tables.covers
        _launch_backward(device, "pooling_backward.avg_pool_backward", windows, *arguments)


def _is_wide(mask: DeviceArray | None) -> bool:
    return mask is not None and mask.itemsize == 8


def _launch(device: Device, kernel: str, dtype: np.dtype, windows: Windows, *arrays: Any) -> None:
    plan = _plan(device.context, windows.table.shape[0], *windows[1:])
    macros = plan.macros + _side_macros(windows.table, 0)
    device.launch(kernel, dtype, plan.outputs, *arrays, *plan.volumes, macros=macros)


def _launch_backward(device: Device, kernel: str, windows: Windows, *arrays: Any) -> None:
    plan = _plan(device.context, windows.table.shape[0], *windows[1:])
    listed = arrays[-1] is not None  # only the general kernel reads a list
    macros = () if listed else plan.macros + _side_macros(windows.table, 1)
    device.launch(kernel, arrays[0].dtype, plan.inputs, *arrays, *plan.volumes, macros=macros)


def _side_macros(table: Any, which: int) -> structs.Macros:
    """Spare a kernel the choice of a box for each plane, if the table's maker left a bound."""
    side = table.longest[which] if type(table) is DeviceArray else 0
    return (f"LONGEST={side}",) if 0 < side <= 3 else ()


class _Plan(NamedTuple):
    inputs: int  # tasks, over the input
    outputs: int
    volumes: tuple[bytes, bytes]
    macros: structs.Macros


@lru_cache(maxsize=256)
def _plan(
    context: Context, rows: int, planes: int, input_size: Shape, output_size: Shape, channels: int
) -> _Plan:
    # A thread takes several planes only if that still leaves enough threads to fill the GPU.
    spare = planes * math.prod(output_size) * channels // (context.max_blocks * BLOCK // 4)
    per_task = max(1, min(spare, _MOST_PLANES_PER_TASK))
    sizes = input_size, output_size
    (inputs, input_volume), (outputs, output_volume) = (
        structs.volume(planes, size, channels, per_task, rows == 1) for size in sizes
    )
    extents = [max(planes * math.prod(size) * channels, 2 * rows * sum(size)) for size in sizes]
    fixed = f"RANK={len(input_size)}", f"ONE_CHANNEL={channels == 1:d}", f"ONE_ROW={rows == 1:d}"
    macros = *structs.index_macros(*extents), *fixed
    return _Plan(inputs, outputs, (input_volume, output_volume), macros)


class _Tables:
    """The windows on the GPU and, once a backward pass asks, those that cover each input."""

    def __init__(self, device: Device, table: Any, input_size: Shape, output_size: Shape) -> None:
        self.device, self.sizes = device, (input_size, output_size)
        self.on_host = None if type(table) is DeviceArray else table
        self.windows = table if self.on_host is None else device.upload(table)

    @cached_property
    def covers(self) -> tuple[DeviceArray, DeviceArray | None]:
        """For each input coordinate, a range: of windows, or in the list that comes second."""
        device, rows, width = self.device, self.windows.shape[0], sum(self.sizes[0])
        if self.on_host is not None and not _is_in_order(self.on_host, self.sizes[1]):
            ranges, listed = _listed_covers(self.on_host, *self.sizes)
            return device.upload(ranges), device.upload(listed)
        covers, size = device.empty((rows, 2, width), INT64), rows * width
        volumes = _plan(device.context, rows, 1, *self.sizes, 1).volumes
        arguments = covers, self.windows, size, structs.divisor(width), *volumes
        macros = structs.index_macros(covers.size, self.windows.size)
        device.launch("windows.find_covers", FLOAT32, size, *arguments, macros=macros)
        return covers, None


def _tables(device: Device, windows: Windows) -> _Tables:
    table, _, input_size, output_size, _ = windows
    if type(table) is DeviceArray or len(table) * sum(input_size + output_size) > _MOST_KEPT:
        return _Tables(device, table, input_size, output_size)
    return _kept_tables(device.context, table.tobytes(), input_size, output_size)


@lru_cache(maxsize=256)
def _kept_tables(context: Context, table: bytes, input_size: Shape, output_size: Shape) -> _Tables:
    """A backward pass has its forward pass's windows, and a layer draws the same ones often."""
    on_host = np.frombuffer(table, INT64).reshape(-1, 2, sum(output_size))
    return _Tables(Device(context), on_host, input_size, output_size)


def _is_in_order(table: np.ndarray, output_size: Shape) -> bool:
    falls = table[..., 1:] < table[..., :-1]
    falls[..., np.cumsum(output_size[:-1], dtype=int) - 1] = False  # where the next axis begins
    return not falls.any()


def _listed_covers(
    table: np.ndarray, input_size: Shape, output_size: Shape
) -> tuple[np.ndarray, np.ndarray]:
    """List the windows that cover each coordinate. Return each coordinate's range, and the list."""
    rows, width = len(table), sum(input_size)
    origins = np.repeat(np.cumsum((0, *input_size[:-1])), output_size)
    edges = table + origins + width * np.arange(rows)[:, None, None]  # all axes, end to end
    starts, lengths = edges[:, 0].ravel(), (edges[:, 1] - edges[:, 0]).ravel()
    coordinates = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
    numbers = np.tile(np.concatenate([np.arange(m) for m in output_size]), rows)
    listed = np.repeat(numbers, lengths)[np.argsort(coordinates, kind="stable")]
    counts = np.bincount(coordinates, minlength=rows * width).reshape(rows, width)
    # The list starts with a 0, which is the one window along an axis that is not pooled.
    stops = 1 + counts.cumsum().reshape(rows, width)
    return np.stack([stops - counts, stops], axis=1).astype(INT64), np.append(0, listed).astype(
        INT64
    )
