"""Launches of pooling.cu and pooling_backward.cu."""

import math

import numpy as np

from opslab._dtypes import FLOAT32, INT64
from opslab.backends.cuda import structs
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.device import BLOCK, Device
from opslab.backends.protocol import Windows

_MOST_PLANES_PER_TASK = 8


def max_pool(
    device: Device, out: DeviceArray, mask: DeviceArray | None, x: DeviceArray, windows: Windows
) -> None:
    if out.size:
        table, (_, tasks), volumes = device.upload(windows.table), *_volumes(device, windows)
        device.launch("pooling.max_pool", x.dtype, tasks, out, mask, x, table, *volumes)


def avg_pool(device: Device, out: DeviceArray, x: DeviceArray, windows: Windows) -> None:
    if out.size:
        table, (_, tasks), volumes = device.upload(windows.table), *_volumes(device, windows)
        device.launch("pooling.avg_pool", x.dtype, tasks, out, x, table, *volumes)


def max_pool_backward(
    device: Device, out: DeviceArray, grad: DeviceArray, mask: DeviceArray, windows: Windows
) -> None:
    if out.size:
        table, (tasks, _), volumes = device.upload(windows.table), *_volumes(device, windows)
        arguments = out, grad, mask, *_covers(device, windows, table, volumes), *volumes
        device.launch("pooling_backward.max_pool_backward", out.dtype, tasks, *arguments)


def avg_pool_backward(
    device: Device, out: DeviceArray, grad: DeviceArray, windows: Windows
) -> None:
    if out.size:
        table, (tasks, _), volumes = device.upload(windows.table), *_volumes(device, windows)
        arguments = out, grad, table, *_covers(device, windows, table, volumes), *volumes
        device.launch("pooling_backward.avg_pool_backward", out.dtype, tasks, *arguments)


def _volumes(device: Device, windows: Windows) -> tuple[tuple[int, int], tuple[bytes, bytes]]:
    """Return the number of tasks over the input and the output, and the two ``Volume``s."""
    table, planes, input_size, output_size, channels = windows
    shared = len(table) == 1
    # A thread takes several planes only if that still leaves enough threads to fill the GPU.
    spare = planes * math.prod(output_size) * channels // (device.context.max_blocks * BLOCK // 4)
    per_task = max(1, min(spare, _MOST_PLANES_PER_TASK)) if shared else 1
    (inputs, input_volume), (outputs, output_volume) = (
        structs.volume(planes, size, channels, per_task, shared)
        for size in (input_size, output_size)
    )
    return (inputs, outputs), (input_volume, output_volume)


def _covers(
    device: Device, windows: Windows, table: DeviceArray, volumes: tuple[bytes, bytes]
) -> tuple[DeviceArray, DeviceArray | None]:
    """Return which windows cover each input coordinate: ranges, and the list they index, if any."""
    rows, width = len(windows.table), sum(windows.input_size)
    # Lay the axes end to end, so that one comparison checks the order of them all.
    origins = np.cumsum((0, *windows.input_size[:-1]))
    edges = windows.table + np.repeat(origins, windows.output_size)
    if (edges[..., 1:] >= edges[..., :-1]).all():
        covers, size = device.empty((rows, 2, width), INT64), rows * width
        arguments = covers, table, size, structs.divisor(width), *volumes
        device.launch("pooling_backward.find_covers", FLOAT32, size, *arguments)
        return covers, None

    edges += width * np.arange(rows)[:, None, None]
    starts, lengths = edges[:, 0].ravel(), (edges[:, 1] - edges[:, 0]).ravel()
    coordinates = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
    numbers = np.tile(np.concatenate([np.arange(m) for m in windows.output_size]), rows)
    listed = np.repeat(numbers, lengths)[np.argsort(coordinates, kind="stable")]
    counts = np.bincount(coordinates, minlength=rows * width).reshape(rows, width)
    # The list starts with a 0, which is the one window along the depth of 2-D pooling.
    stops = 1 + counts.cumsum().reshape(rows, width)
    ranges = np.stack([stops - counts, stops], axis=1)
    return device.upload(ranges.astype(INT64)), device.upload(np.append(0, listed).astype(INT64))
