"""Tensors as arrays and arrays as tensors, on the same memory."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from opslab._dtypes import NUMBERS, bfloat16
from opslab.ops.view import view

NUMPY_DTYPES: dict[torch.dtype, Any] = {getattr(torch, str(dtype)): dtype for dtype in NUMBERS}
TORCH_DTYPES = {dtype: torch_dtype for torch_dtype, dtype in NUMPY_DTYPES.items()}


def require_tensor(value: Any, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(
            f"{name} must be a torch.Tensor, not {type(value).__name__}; "
            "the functions for arrays are in opslab itself"
        )


def array(value: Any) -> Any:
    """Show a tensor to the operators. Anything else is theirs to accept or refuse."""
    if not isinstance(value, Tensor):
        return value
    if value.dtype not in NUMPY_DTYPES:
        raise TypeError(f"opslab has no kernels for {value.dtype}; convert the tensor")
    if value.is_cpu:
        if value.dtype is torch.bfloat16:
            return value.resolve_neg().view(torch.int16).numpy().view(bfloat16())
        return value.numpy(force=True)  # copies only to carry out a lazy conjugation or negation
    if not value.is_cuda:
        raise TypeError(f"opslab runs on CPU and CUDA tensors, not on {value.device}")
    return value.detach()  # the CUDA back end knows tensors, and follows their current stream


def tensor(result: Any, like: Tensor) -> Any:
    """Wrap an operator's result, which lies on the device of `like`. None stays None."""
    if result is None:
        return None
    if like.is_cpu:
        if result.dtype == bfloat16():
            return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(result)
    dtype = TORCH_DTYPES[result.dtype]
    if not result.size:  # it has no address
        return like.new_empty(result.shape, dtype=dtype)
    if dtype is torch.bfloat16:  # the CUDA array interface has no name for it
        return torch.as_tensor(view(result, np.int16), device=like.device).view(dtype)
    return torch.as_tensor(result, device=like.device)


def fractional(x: Tensor) -> torch.dtype:
    """Give the dtype of a fractional result, for a tensor that holds no data."""
    return x.dtype if x.is_floating_point() or x.is_complex() else torch.float64


def as_operand(value: Any, like: Tensor) -> Any:
    """Make a tensor of numbers that must enter a graph, with the precision NumPy would give."""
    if value is None or isinstance(value, Tensor):
        return value
    operand = torch.as_tensor(np.asarray(value))
    return operand.to(like.device) if operand.ndim else operand


def deliver(result: Tensor, out: Tensor | None) -> Tensor:
    """Return `result`, by way of `out` if there is one."""
    if out is None:
        return result
    require_tensor(out, "out")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}; it must have the result's, {result.shape}")
    if (out.dtype, out.device) != (result.dtype, result.device):
        raise TypeError(
            f"out is {out.dtype} on {out.device}; it must be {result.dtype} on {result.device}"
        )
    return out.copy_(result)
