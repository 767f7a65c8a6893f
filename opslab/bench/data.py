"""A case's inputs: seeded, so that every process builds the same arrays."""

import functools
import math
from dataclasses import dataclass, field, replace

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np

import opslab
from opslab.bench.cases import Case

LOWER, UPPER = 1 / 8, 1 / 3
RANDOM_U = 0.40625  # exact in every float dtype: PyTorch takes it in the data's
_STOCK = 8_388_593  # a prime, so no axis of a larger array lines up with the repeats


@dataclass
class Tap:
    """The j-th element of every window along one axis, and its weight in an average.

    A window that is too short repeats its last element, with weight 0.
    """

    position: np.ndarray
    weight: np.ndarray


@dataclass
class Data:
    """The arrays of one case."""

    args: tuple[np.ndarray, ...]  # the differentiable ones: (x,), or put's (arr, values)
    result_shape: tuple[int, ...]
    grad: np.ndarray = field(default_factory=lambda: np.empty(0))
    index: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    random_u: float | np.ndarray = RANDOM_U
    taps: dict[int, list[Tap]] = field(default_factory=dict)  # by pooled axis


def make_data(case: Case) -> Data:
    """Build the inputs of a case."""
    if case.family == "pooling":
        data = _pooling_data(case)
    elif case.family == "unpool":
        x = _values(case.shape, case.dtype, 0)
        pool = getattr(opslab, replace(case, op="max_pool").operator)
        y, mask = pool(x, case.output_size, random_u=RANDOM_U, return_mask=True)
        data = Data((y,), case.shape, index=mask)
    elif case.family == "scatter":
        data = _scatter_data(case)
    else:
        data = Data((_values(case.shape, case.dtype, 0),), case.shape)
    if case.nan:
        x = data.args[-1]
        x[np.random.default_rng(0).integers(100, size=x.shape, dtype=np.int8) < case.nan] = np.nan
    data.args = tuple(_laid_out(array, case.layout) for array in data.args)
    if case.backward:
        data.grad = _laid_out(_values(data.result_shape, case.dtype, 2), case.layout)
    return data


@functools.cache
def _stock() -> np.ndarray:
    """Normal deviates, drawn once: drawing each array anew would take longer than timing it."""
    return np.random.default_rng(0).standard_normal(_STOCK, np.float32)


def _values(shape: tuple[int, ...], dtype: str, stream: int) -> np.ndarray:
    kind = np.dtype(dtype).kind
    start = stream * 1_000_003
    stop = start + math.prod(shape) * (2 if kind == "c" else 1)
    values = (_stock() if stop <= _STOCK else np.resize(_stock(), stop))[start:stop]
    if kind == "c":
        values = values.view(np.complex64)
    elif kind in "iu":
        values = np.abs(values) * 20
    return values.astype(dtype).reshape(shape)


def _laid_out(array: np.ndarray, layout: str) -> np.ndarray:
    if layout == "fortran":
        return np.asfortranarray(array)
    if layout == "strided":
        return np.repeat(array, 2, axis=-1)[..., ::2]
    return array


def _pooling_data(case: Case) -> Data:
    x = _values(case.shape, case.dtype, 0)
    if x.itemsize == 2:
        # The libraries break ties differently, and 16-bit floats tie often. So the low bits
        # spell out the position, and no two elements of a window are equal.
        grid = np.indices(case.shape, np.uint16, sparse=True)
        code = sum(grid[axis] % 3 * 3**i for i, axis in enumerate(case.pooled_axes))
        x = (x.view(np.uint16) & 0xFFE0 | code).view(x.dtype)

    shape = list(case.shape)
    for axis, length in zip(case.pooled_axes, case.output_size, strict=True):
        shape[axis] = length
    data = Data((x,), tuple(shape))

    planes = case.shape[:2] if case.per_plane else ()
    if planes:
        size = (*planes, len(case.pooled_axes))
        data.random_u = np.random.default_rng(0).uniform(0.05, 0.95, size).astype(np.float32)
    input_size = tuple(case.shape[axis] for axis in case.pooled_axes)
    regions = opslab.pooling_regions(
        input_size, case.output_size, case.kernel, data.random_u, planes=planes
    )
    for axis, starts, stops in zip(case.pooled_axes, regions.starts, regions.stops, strict=True):
        along = [*planes] + [1] * (x.ndim - len(planes))
        along[axis] = -1
        data.taps[axis] = []
        for j in range((stops - starts).max()):
            position = np.minimum(starts + j, stops - 1)
            weight = (starts + j < stops) / (stops - starts)
            position = position.reshape(along) if planes else position
            data.taps[axis].append(Tap(position, weight.reshape(along).astype(x.dtype)))
    return data


def _scatter_data(case: Case) -> Data:
    rng = np.random.default_rng(0)
    shape = case.shape
    if case.index == "rows":
        shape = tuple(n if axis == case.axis else 1 for axis, n in enumerate(shape))
    if case.unique_indices:
        ordered = np.indices(shape, sparse=True)[case.axis]
        index = np.broadcast_to(ordered, shape).copy()
        rng.permuted(index, axis=case.axis, out=index)
    else:
        index = rng.integers(case.indexed_shape[case.axis], size=shape)
    if case.index == "sorted":
        index.sort(axis=case.axis)

    arr = _values(case.indexed_shape, case.dtype, 0)
    if case.op == "take":
        return Data((arr,), case.shape, index=index)
    values = _values(case.shape, case.dtype, 1)
    if case.reduce == "mul":  # factors near 1 keep long products in range
        arr, values = ((1 + array / 64).astype(case.dtype) for array in (arr, values))
    return Data((arr, values), arr.shape, index=index)
