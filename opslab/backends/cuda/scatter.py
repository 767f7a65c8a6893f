"""Launches of the scatter kernels, and the choice between atomics and a sort."""

from functools import partial
from typing import Any

import numpy as np

from opslab._dtypes import (
    COMPLEX64,
    COMPLEX128,
    COMPLEXES,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    INTEGERS,
    UINT64,
)
from opslab.backends.cuda import copying, driver, structs
from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.device import Device
from opslab.backends.lanes import REDUCTIONS, Lanes, identity

MAX_LANE = 2**32 - 1  # steps, counts and the halves of a sort key have 32 bits
_CODES = {name: code for code, name in enumerate(REDUCTIONS)}
_TALLY = np.dtype(np.uint32)
_TOTALS: dict[np.dtype, np.dtype] = {FLOAT32: FLOAT64, COMPLEX64: COMPLEX128}  # as in common.cuh
_FEW = 255  # so many roundings to float32 cost less than 2^-16 of the terms' magnitudes
_CROWD = 1024  # the most members of one cell that are left to compare-and-swap
_SPARSE = 64  # with this many cells for each position, a sort is cheaper than a tally of them all


def take(
    device: Device, out: DeviceArray, arr: DeviceArray, indices: DeviceArray, lanes: Lanes
) -> bool:
    if not out.size or not lanes.cells:
        return not out.size
    positions = _Positions(device, indices, lanes)
    positions.launch("scatter.gather", copying.UNITS[out.itemsize], out, arr)
    return positions.valid()


def put(
    device: Device,
    out: DeviceArray,
    arr: DeviceArray | None,
    indices: DeviceArray,
    values: DeviceArray,
    lanes: Lanes,
    reduce: str,
    include_self: bool,
    deterministic: bool,
) -> bool:
    _check_lengths(lanes)
    arr = device.clear(out) if arr is None else arr
    if not lanes.positions or not lanes.cells:
        _start_from(device, out, arr)
        return not lanes.positions
    positions = _Positions(device, indices, lanes)
    dtype = copying.UNITS[out.itemsize] if reduce == "assign" else out.dtype

    if _needs_sort(positions, out, reduce, deterministic):
        _start_from(device, out, arr)
        arguments = out, values, _CODES[reduce], include_self
        positions.launch_sorted("scatter_sorted.reduce_sorted", dtype, *arguments)
    elif reduce == "assign":
        cells, macros = structs.cells(lanes)
        operands = out, arr, values, positions.tally(out, reduce), lanes.along.value_stride, cells
        count = lanes.positions // lanes.along.length * lanes.cells
        device.launch("scatter.fetch_last", dtype, count, *operands, macros=macros)
    elif _needs_totals(positions, dtype, reduce):
        _put_sums(positions, out, arr, values, reduce, include_self)
    else:
        _start_from(device, out, arr)
        positions.reduce(out, values, reduce, include_self)
    return positions.valid()


def _put_sums(
    positions: "_Positions",
    out: DeviceArray,
    arr: DeviceArray,
    values: DeviceArray,
    reduce: str,
    include_self: bool,
) -> None:
    """Add up in double precision, and round once."""
    device, dtype = positions.device, out.dtype
    sums = device.empty(out.shape, _TOTALS[dtype]) if dtype in _TOTALS else out
    _start_from(device, sums, arr)
    if not include_self:
        positions.restart(sums, reduce)
    positions.launch("scatter.scatter_sum", dtype, sums, values)
    if reduce == "mean":
        arguments = out, sums, positions.tally(out, reduce), out.size, include_self
        device.launch("scatter.sums_to_means", dtype, out.size, *arguments)
    else:
        copying.copy(device, out, sums)


def put_backward(
    device: Device,
    grad_arr: DeviceArray,
    grad_values: DeviceArray,
    grad: DeviceArray,
    arr: Any,
    indices: DeviceArray,
    values: Any,
    lanes: Lanes,
    reduce: str,
    include_self: bool,
    deterministic: bool,  # the backward pass always is
) -> bool:
    _check_lengths(lanes)
    if not lanes.positions or not lanes.cells:
        _start_from(device, grad_arr, grad)
        return not lanes.positions
    positions, dtype = _Positions(device, indices, lanes), grad.dtype

    if reduce == "mul":
        _start_from(device, grad_arr, grad)
        operands = grad_arr, grad_values, arr, values, include_self
        positions.launch_sorted("scatter_sorted.product_gradient", dtype, *operands)
    else:
        extremes = None
        if reduce in ("amin", "amax"):
            extremes = copying.duplicate(device, arr)
            positions.reduce(extremes, values, reduce, include_self)
        tally = positions.tally(grad, reduce, values, extremes)
        shared = grad, arr, extremes, tally, _CODES[reduce], include_self
        # In this order, because grad_arr may be grad.
        positions.launch("scatter_backward.values_gradient", dtype, grad_values, values, *shared)
        device.launch(
            "scatter_backward.arr_gradient", dtype, grad.size, grad_arr, grad.size, *shared
        )
    return positions.valid()


class _Positions:
    """The positions of one call, which are not empty, and the flag that a bad index raises."""

    def __init__(self, device: Device, indices: DeviceArray, lanes: Lanes) -> None:
        self.device, self.indices = device, indices
        self.along, self.count = lanes.along, lanes.positions
        self.lanes, self.macros = structs.lanes(lanes, indices.dtype == INT64)
        try:
            self.bad = device.context.lowered_flags.pop()
        except IndexError:
            self.bad = Device(device.context).zeros((), INT32)

    def launch(self, kernel: str, dtype: np.dtype, *arguments: Any) -> None:
        checked = self.indices, self.bad, self.lanes
        self.device.launch(kernel, dtype, self.count, *arguments, *checked, macros=self.macros)

    def valid(self) -> bool:
        """Wait for the GPU: the price of raising IndexError from the call that caused it."""
        self.device.queue(driver.pycuda().memcpy_dtoh, raised := bytearray(4), self.bad.pointer)
        if any(raised):
            return False
        self.device.context.lowered_flags.append(self.bad)
        return True

    def restart(self, out: DeviceArray, reduce: str) -> None:
        """Give the reduction's identity to each cell that gets a value."""
        start = identity(reduce, out.dtype).tobytes()
        self.launch("scatter.scatter_identity", out.dtype, out, start)

    def reduce(
        self, out: DeviceArray, values: DeviceArray, reduce: str, include_self: bool
    ) -> None:
        if not include_self:
            self.restart(out, reduce)
        self.launch("scatter.scatter_reduce", out.dtype, out, values, _CODES[reduce])

    def tally(
        self,
        cells: DeviceArray,
        reduce: str,
        values: DeviceArray | None = None,
        extremes: DeviceArray | None = None,
    ) -> DeviceArray:
        tally = self.device.zeros(cells.shape, _TALLY)
        dtype = _TALLY if extremes is None else extremes.dtype
        self.launch("scatter.tally_members", dtype, tally, values, extremes, _CODES[reduce])
        return tally

    def launch_sorted(self, kernel: str, dtype: np.dtype, *arguments: Any) -> None:
        """Sort the positions by cell, then launch a kernel that takes the keys."""
        size, length = self.indices.size, self.along.length
        launch = partial(self.device.launch, macros=self.macros)
        keys, spare = (self.device.empty((size,), UINT64) for _ in range(2))
        sizes = size, structs.divisor(self.along.index_stride or 1), structs.divisor(length)
        checked = self.indices, self.bad, self.lanes
        launch("scatter_sorted.make_keys", dtype, size, keys, *sizes, *checked)
        for doubling in range((length - 1).bit_length()):
            launch("scatter_sorted.merge_runs", dtype, size, spare, keys, *sizes, 2**doubling)
            keys, spare = spare, keys
        launch(kernel, dtype, self.count, *arguments, keys, self.lanes)


def _needs_totals(positions: _Positions, dtype: np.dtype, reduce: str) -> bool:
    long = dtype in _TOTALS and positions.along.length > _FEW
    return reduce == "mean" or (reduce == "add" and long)


def _needs_sort(positions: _Positions, out: DeviceArray, reduce: str, deterministic: bool) -> bool:
    sparse = out.size > _SPARSE * positions.count
    if reduce == "assign":
        return sparse
    if _needs_totals(positions, out.dtype, reduce):
        return sparse or deterministic or out.dtype in INTEGERS
    if deterministic and out.dtype not in INTEGERS:  # amin and amax too, where -0 ties with 0
        return True
    if reduce == "mul" and out.dtype in COMPLEXES:
        return True
    # Of n threads that compare-and-swap one cell, one succeeds and the rest retry: n^2 work.
    retries = reduce == "mul" or (reduce == "add" and out.itemsize < 4)
    if not retries or positions.along.length <= _CROWD:
        return False
    return sparse or bool(
        copying.first_outside(out.device, positions.tally(out, reduce), 0, _CROWD)
    )


def _check_lengths(lanes: Lanes) -> None:
    if (length := max(lanes.cells, lanes.along.length)) > MAX_LANE:
        raise ValueError(
            f"on a GPU, arr and indices may have at most {MAX_LANE:,} elements along the axis of a "
            f"scatter, not {length:,}; split the axis"
        )


def _start_from(device: Device, out: DeviceArray, x: DeviceArray) -> None:
    if out.pointer != x.pointer:
        copying.copy(device, out, x)
