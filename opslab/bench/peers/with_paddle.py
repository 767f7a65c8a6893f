"""Paddle, in dynamic mode. It holds every input as a C-ordered copy, made before the timing."""

from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import paddle

from opslab.bench.cases import Case
from opslab.bench.data import LOWER, UPPER, Data
from opslab.bench.peers import Call, Forms, indexes_slices

paddle.set_device("cpu")


def from_numpy(array: np.ndarray) -> Any:
    # Paddle spells bfloat16 as uint16 in NumPy.
    array = array.view(np.uint16) if array.dtype == ml_dtypes.bfloat16 else array
    return paddle.to_tensor(np.ascontiguousarray(array))


def to_numpy(tensor: Any) -> np.ndarray:
    array = tensor.numpy()
    return array.view(ml_dtypes.bfloat16) if tensor.dtype == paddle.bfloat16 else array


def bind(form: Any, case: Case, data: Data) -> Call:
    args = [from_numpy(array) for array in data.args]
    if not case.backward:
        return partial(form, *args)
    for tensor in args:
        tensor.stop_gradient = False
    grad = from_numpy(data.grad)

    def with_gradients() -> tuple[Any, ...]:
        out = form(*args)
        return out, *paddle.grad([out], args, [grad])

    return with_gradients


def _rrelu(case: Case, data: Data) -> Forms:
    functional = paddle.nn.functional
    if case.training:
        return {"rrelu": functional.rrelu}
    return {"leaky_relu": partial(functional.leaky_relu, negative_slope=(LOWER + UPPER) / 2)}


def _pooling(case: Case, data: Data) -> Forms:
    if case.op == "avg_pool" or case.per_plane or len(case.pooled_axes) == 1:
        return {}
    pool = partial(
        getattr(paddle.nn.functional, case.operator),
        output_size=list(case.output_size),
        kernel_size=case.kernel,
        random_u=data.random_u,
    )
    if case.layout == "channels-last":
        return {case.operator: lambda x: pool(x.moveaxis(-1, 1)).moveaxis(1, -1)}
    return {case.operator: pool}


def _unpool(case: Case, data: Data) -> Forms:
    mask, unpool = from_numpy(data.index.astype(np.int32)), paddle.nn.functional.max_unpool2d
    # Paddle takes only a size that its kernel and stride could give.
    kernel = [n - m + 1 for n, m in zip(case.shape[2:], data.index.shape[2:], strict=True)]
    return {"max_unpool2d": lambda y: unpool(y, mask, kernel, 1)}


def _scatter(case: Case, data: Data) -> Forms:
    axis, index, line = case.axis, from_numpy(data.index), from_numpy(data.index.ravel())
    reduce: Any = case.reduce
    forms: Forms = {}
    if case.op == "take":
        forms["take_along_axis"] = lambda arr: paddle.take_along_axis(arr, index, axis)
        if indexes_slices(case):
            forms["gather"] = lambda arr: paddle.gather(arr, line, axis)
        return forms
    if indexes_slices(case) and reduce == "add":
        forms["index_add"] = lambda arr, values: paddle.index_add(arr, line, axis, values)
    if indexes_slices(case) and reduce == "assign" and axis == 0:
        forms["scatter"] = lambda arr, values: paddle.scatter(arr, line, values)
    # Paddle misreads a broadcast index, so it gets the index written out.
    whole = from_numpy(np.broadcast_to(data.index, case.shape))
    forms["put_along_axis"] = lambda arr, values: paddle.put_along_axis(
        arr, whole, values, axis, reduce, broadcast=False
    )
    return forms


FORMS = {
    "rrelu": _rrelu,
    "pooling": _pooling,
    "unpool": _unpool,
    "scatter": _scatter,
    "exp": lambda case, data: {case.op: getattr(paddle, case.op)},
    "view": lambda case, data: {"view": lambda x: paddle.view(x, [case.size])},
}
