"""PyTorch on the CPU: each operator as a PyTorch user would write it."""

from typing import Any

import ml_dtypes
import numpy as np
import torch
import torch.fx.experimental.symbolic_shapes  # autograd needs it: load it once, not in each child
from torch.nn import functional

from .adapter import Adapter, Function, unpool_with

REDUCTIONS = {"add": "sum", "mul": "prod", "multiply": "prod"}


class Torch(Adapter):
    tensor_type = torch.Tensor
    no_kernel = r"(not implemented for '|differentiation for outputs with )(?P<dtype>\w+)"

    def to_tensor(self, x: Any, track: bool = False) -> Any:
        if x.dtype == ml_dtypes.bfloat16:
            return torch.tensor(x.view(np.int16)).view(torch.bfloat16).requires_grad_(track)
        return torch.tensor(x, requires_grad=track)

    def to_array(self, tensor: Any) -> Any:
        if tensor.dtype == torch.bfloat16:
            return tensor.view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16)
        return tensor.numpy(force=True)

    def strided(self, flat: Any, shape: Any, steps: Any, start: int) -> Any:
        return flat.as_strided(shape, steps, start)

    def vjp(self, function: Function, inputs: list[Any]) -> tuple[Any, Function]:
        out = function(*inputs)
        return out, lambda grad: torch.autograd.grad(out, inputs, grad, allow_unused=True)

    def rrelu(
        self, x: Any, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = True
    ) -> Any:
        return functional.rrelu(x, lower, upper, training)

    def RReLU(self, lower: float, upper: float) -> Any:
        return torch.nn.RReLU(lower, upper)

    def fractional_max_pool2d(
        self,
        x: Any,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        return_mask: Any = False,
        *,
        output_ratio: Any = None,
    ) -> Any:
        samples = _samples(x, 2, kernel_size, random_u)
        return functional.fractional_max_pool2d(
            x, kernel_size, output_size, output_ratio and (output_ratio,) * 2, return_mask, samples
        )

    def fractional_max_pool3d(
        self,
        x: Any,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        return_mask: Any = False,
        *,
        output_ratio: Any = None,
    ) -> Any:
        samples = _samples(x, 3, kernel_size, random_u)
        return functional.fractional_max_pool3d(
            x, kernel_size, output_size, output_ratio, return_mask, samples
        )

    def max_unpool(self, y: Any, mask: Any, input_size: Any) -> Any:
        return unpool_with(functional, y, mask, input_size)

    def put_along_axis(
        self,
        arr: Any,
        indices: Any,
        values: Any,
        axis: int,
        reduce: str = "assign",
        include_self: bool = True,
        broadcast: bool = True,
    ) -> Any:
        _require_non_negative(indices, arr.size(axis))
        if not isinstance(values, torch.Tensor):
            values = torch.full(indices.shape, values, dtype=arr.dtype)
        if broadcast and indices.ndim == arr.ndim:
            shape = list(arr.shape)
            shape[axis] = indices.size(axis)
            indices, values = indices.expand(shape), values.expand(shape)
        if reduce == "assign":
            return arr.scatter(axis, indices, values)
        reduce = REDUCTIONS.get(reduce, reduce)
        return arr.scatter_reduce(axis, indices, values, reduce, include_self=include_self)

    def take_along_axis(self, arr: Any, indices: Any, axis: int, broadcast: bool = True) -> Any:
        if broadcast:
            return torch.take_along_dim(arr, indices, axis)
        _require_non_negative(indices, arr.size(axis))
        return torch.gather(arr, axis, indices)

    def exp(self, x: Any) -> Any:
        return torch.exp(x)

    def expm1(self, x: Any) -> Any:
        return torch.expm1(x)

    def view(self, x: Any, shape_or_dtype: Any) -> Any:
        if isinstance(shape_or_dtype, tuple | list):
            return x.view(shape_or_dtype)
        return x.view(getattr(torch, np.dtype(shape_or_dtype).name))

    def view_as(self, x: Any, other: Any) -> Any:
        return x.view_as(other)


def _samples(x: Any, rank: int, kernel_size: Any, random_u: Any) -> Any:
    if kernel_size is None:
        raise NotImplementedError("windows without a kernel")
    if x.ndim != rank + 2:
        raise NotImplementedError("other than two batch axes")
    if random_u is None:
        return None
    if not np.all(np.greater_equal(random_u, 0) & np.less(random_u, 1)):
        raise NotImplementedError("checking u, which only a private argument sets")
    samples = torch.tensor(np.broadcast_to(random_u, (*x.shape[:2], rank))).to(x.dtype)
    return samples.flip(-1) if rank == 2 else samples  # in 2-D they are ordered W, H


def _require_non_negative(indices: Any, length: int) -> None:
    """PyTorch refuses negative indices by design. Those below -length go on, to be refused."""
    if indices.is_signed() and ((indices < 0) & (indices >= -length)).any():
        raise NotImplementedError("negative indices")


ADAPTER = Torch()
