"""PaddlePaddle on the CPU. Its signatures are ours, so the arguments pass straight through."""

import warnings
from typing import Any

import ml_dtypes
import numpy as np

from .adapter import Adapter, Function, unpool_with

with warnings.catch_warnings(action="ignore"):
    import paddle

paddle.disable_signal_handler()  # after a crash, its handler can wait for ever on the heap's lock
functional = paddle.nn.functional


class Paddle(Adapter):
    tensor_type = paddle.Tensor
    no_kernel = (
        r"The kernel with key \(CPU, \S+, (?P<dtype>\w+)\) of kernel `\w+` is not registered"
    )

    def to_tensor(self, x: Any, track: bool = False) -> Any:
        if x.dtype in (np.uint16, np.uint32, np.uint64):
            raise NotImplementedError(x.dtype.name)
        # To Paddle, an array of uint16 holds the bits of bfloat16.
        bits = x.view(np.uint16) if x.dtype == ml_dtypes.bfloat16 else x
        return paddle.to_tensor(bits, place=paddle.CPUPlace(), stop_gradient=not track)

    def to_array(self, tensor: Any) -> Any:
        x = tensor.numpy()
        return x.view(ml_dtypes.bfloat16) if tensor.dtype == paddle.bfloat16 else x

    def strided(self, flat: Any, shape: Any, steps: Any, start: int) -> Any:
        return paddle.as_strided(flat, shape, steps, start * flat.element_size())

    def vjp(self, function: Function, inputs: list[Any]) -> tuple[Any, Function]:
        out = function(*inputs)
        return out, lambda grad: paddle.grad([out], inputs, [grad], allow_unused=True)

    def rrelu(
        self, x: Any, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = True
    ) -> Any:
        return functional.rrelu(x, lower, upper, training)

    def RReLU(self, lower: float, upper: float) -> Any:
        return paddle.nn.RReLU(lower, upper)

    def fractional_max_pool2d(
        self,
        x: Any,
        output_size: Any,
        kernel_size: Any = None,
        random_u: Any = None,
        return_mask: bool = False,
    ) -> Any:
        _require_plain_pooling(x, 2, random_u)
        return functional.fractional_max_pool2d(x, output_size, kernel_size, random_u, return_mask)

    def fractional_max_pool3d(
        self,
        x: Any,
        output_size: Any,
        kernel_size: Any = None,
        random_u: Any = None,
        return_mask: bool = False,
    ) -> Any:
        _require_plain_pooling(x, 3, random_u)
        return functional.fractional_max_pool3d(x, output_size, kernel_size, random_u, return_mask)

    def max_unpool(self, y: Any, mask: Any, input_size: Any) -> Any:
        if mask.dtype == paddle.int64:  # its own masks are int32
            if mask.size and mask.max() >= 2**31:
                raise NotImplementedError("offsets beyond int32")
            mask = mask.astype("int32")
        return unpool_with(functional, y, mask, input_size)

    def put_along_axis(
        self,
        arr: Any,
        indices: Any,
        values: Any,
        axis: int,
        reduce: Any = "assign",
        include_self: bool = True,
        broadcast: bool = True,
    ) -> Any:
        return paddle.put_along_axis(arr, indices, values, axis, reduce, include_self, broadcast)

    def take_along_axis(self, arr: Any, indices: Any, axis: int, broadcast: bool = True) -> Any:
        return paddle.take_along_axis(arr, indices, axis, broadcast)

    def exp(self, x: Any) -> Any:
        return paddle.exp(x)

    def expm1(self, x: Any) -> Any:
        return paddle.expm1(x)

    def view(self, x: Any, shape_or_dtype: Any) -> Any:
        return paddle.view(x, shape_or_dtype)

    def view_as(self, x: Any, other: Any) -> Any:
        return paddle.view_as(x, other)


def _require_plain_pooling(x: Any, rank: int, random_u: Any) -> None:
    if x.ndim != rank + 2:
        raise NotImplementedError("other than two batch axes")
    if np.ndim(random_u):
        raise NotImplementedError("more than one u")


ADAPTER = Paddle()
