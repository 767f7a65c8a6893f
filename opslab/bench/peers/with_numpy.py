"""NumPy, with its gradients written out. It also provides the expected results."""

from functools import partial
from typing import Any

import numpy as np

from opslab.bench.cases import Case
from opslab.bench.data import LOWER, UPPER, Data
from opslab.bench.peers import (
    Call,
    Forms,
    as_planes,
    converted_taps,
    indexes_slices,
    pool_by_gathering,
)

UFUNCS = {"add": np.add, "mean": np.add, "mul": np.multiply, "amin": np.minimum, "amax": np.maximum}
to_numpy = np.asarray


def bind(form: Any, case: Case, data: Data) -> Call:
    return partial(form, *data.args)


def _rrelu(case: Case, data: Data) -> Forms:
    rng = np.random.default_rng(0)
    drawn_as: Any = np.float64 if case.dtype == "float64" else np.float32
    fixed = np.asarray((LOWER + UPPER) / 2, case.dtype)

    def rrelu(x: np.ndarray) -> Any:
        slopes, scratch = fixed, None
        if case.training:
            slopes = rng.random(dtype=drawn_as, out=np.empty_like(x, drawn_as))
            slopes *= UPPER - LOWER
            slopes += LOWER
            slopes = scratch = slopes.astype(x.dtype, copy=False)
        if case.backward:
            noise = np.maximum(slopes, x >= 0, out=scratch)
            return x * noise, data.grad * noise
        y = np.multiply(x, slopes, out=scratch)
        return np.maximum(x, y, out=y)

    return {"maximum(x, x * slopes)": rrelu}


def _along(position: np.ndarray, axis: int, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """The subscript that picks `position` along one axis and everything along the others."""
    if position.ndim == 1:
        return (*[slice(None)] * axis, position)
    grid = list(np.indices(shape, sparse=True))
    grid[axis] = position
    return tuple(grid)


def _take(x: np.ndarray, position: np.ndarray, axis: int) -> np.ndarray:
    return x.take(position, axis) if position.ndim == 1 else np.take_along_axis(x, position, axis)


def _pooling(case: Case, data: Data) -> Forms:
    taps = converted_taps(data, np.asarray)
    pool = partial(pool_by_gathering, case, _take, lambda a, b: np.maximum(a, b, out=a))

    def with_gradient(x: np.ndarray) -> Any:
        stages = [x]
        for axis, pairs in taps.items():
            stages.append(pool({axis: pairs}, stages[-1]))
        y, grad = stages[-1], data.grad
        for axis, pairs in reversed(taps.items()):
            after, before = stages.pop(), stages[-1]
            grad_before = np.zeros(before.shape, before.dtype)
            for position, weight in pairs:
                if case.op == "max_pool":
                    weight = (_take(before, position, axis) == after) & (weight > 0)
                grad_before[_along(position, axis, before.shape)] += grad * weight
            grad = grad_before
        return y, grad

    return {"take and combine": with_gradient if case.backward else partial(pool, taps)}


def _unpool(case: Case, data: Data) -> Forms:
    mask = as_planes(case, data.index)

    def unpool(y: np.ndarray) -> Any:
        out = np.zeros(case.shape, y.dtype)
        np.put_along_axis(as_planes(case, out), mask, as_planes(case, y), 1)
        if not case.backward:
            return out
        return out, np.take_along_axis(as_planes(case, data.grad), mask, 1).reshape(y.shape)

    return {"put_along_axis": unpool}


def _flat_cells(case: Case, index: np.ndarray) -> np.ndarray:
    """Each index as an offset into the flattened array: ufunc.at is fast in one dimension only."""
    shape = case.indexed_shape
    if len(shape) == 1:
        return index
    strides = np.cumprod((1, *shape[:0:-1]))[::-1]
    grid = np.indices(case.shape, sparse=True)
    lanes = sum(grid[axis] * strides[axis] for axis in range(len(shape)) if axis != case.axis)
    return ((index if strides[case.axis] == 1 else index * strides[case.axis]) + lanes).ravel()


def _put_gradients(
    case: Case, cells: np.ndarray, arr: Any, values: Any, out: Any, grad: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The gradients of flattened arrays, on data without zeros or NaN."""
    if case.reduce == "add":
        return grad, grad[cells]
    if case.reduce == "mul":
        scaled = grad * out
        return scaled / arr, scaled[cells] / values
    if case.reduce == "mean":
        share = grad / (np.bincount(cells, minlength=out.size) + 1).astype(grad.dtype)
        return share, share[cells]
    if case.reduce == "assign":
        order = np.arange(cells.size)
        last = np.full(out.size, -1)
        last[cells] = order
        return grad * (last < 0), grad[cells] * (last[cells] == order)
    kept, won = arr == out, values == out[cells]
    share = grad / (np.bincount(cells[won], minlength=out.size) + kept).astype(grad.dtype)
    return share * kept, share[cells] * won


def _scatter(case: Case, data: Data) -> Forms:
    index = data.index.ravel() if indexes_slices(case) else data.index

    def take(arr: np.ndarray) -> Any:
        out = _take(arr, index, case.axis)
        if not case.backward:
            return out
        grad = np.zeros(arr.shape, arr.dtype)
        np.add.at(grad.ravel(), _flat_cells(case, data.index), data.grad.ravel())
        return out, grad

    def put(arr: np.ndarray, values: np.ndarray) -> Any:
        out = arr.copy()
        if case.reduce == "assign" and not case.backward:
            out[_along(index, case.axis, case.shape)] = values
            return out
        flat, cells = out.ravel(), _flat_cells(case, data.index)
        if case.reduce == "assign":
            flat[cells] = values.ravel()
        else:
            UFUNCS[case.reduce].at(flat, cells, values.ravel())
        if case.reduce == "mean":
            flat /= (np.bincount(cells, minlength=out.size) + 1).astype(out.dtype)
        if not case.backward:
            return out
        grads = _put_gradients(case, cells, arr.ravel(), values.ravel(), flat, data.grad.ravel())
        return out, grads[0].reshape(arr.shape), grads[1].reshape(values.shape)

    return {"take": take} if case.op == "take" else {"ufunc.at or assignment": put}


def _exp(case: Case, data: Data) -> Forms:
    function = getattr(np, case.op)

    def with_gradient(x: np.ndarray) -> Any:
        y = function(x)
        return y, data.grad * (y if case.op == "exp" else y + 1).conj()

    return {case.op: with_gradient if case.backward else function}


FORMS = {
    "rrelu": _rrelu,
    "pooling": _pooling,
    "unpool": _unpool,
    "scatter": _scatter,
    "exp": _exp,
    "view": lambda case, data: {"reshape": lambda x: x.reshape(-1)},
}
