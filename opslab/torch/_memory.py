"""Tensors as arrays and arrays as tensors, on the same memory."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from opslab._dtypes import NUMBERS, bfloat16, checked
from opslab.backends import CPU

NUMPY_DTYPES: dict[torch.dtype, Any] = {getattr(torch, str(dtype)): dtype for dtype in NUMBERS}
TORCH_DTYPES = {dtype: torch_dtype for torch_dtype, dtype in NUMPY_DTYPES.items()}
_BFLOAT16 = bfloat16()
unwrap_if_dead = torch._C._functorch.unwrap_if_dead  # a tensor that has outlived its transform


def require_tensor(value: Any, name: str) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(
            f"{name} must be a torch.Tensor, not {type(value).__name__}; "
            "the functions for arrays are in opslab itself"
        )
    return value


def numpy_dtype(x: Tensor) -> np.dtype:
    if x.dtype not in NUMPY_DTYPES:
        raise TypeError(f"opslab has no kernels for {x.dtype}; convert the tensor")
    return NUMPY_DTYPES[x.dtype]


class _Lent:
    """Lends a tensor's memory to NumPy. ``Tensor.numpy`` would forbid resizing it ever after."""

    __slots__ = ("capsule",)
    capsule: Any

    def __dlpack__(self, **_: Any) -> Any:
        return self.capsule


def array(x: Tensor) -> Any:
    """Show a tensor to the back ends."""
    dtype = numpy_dtype(x)
    if x.layout is not torch.strided:
        raise TypeError(f"opslab takes dense tensors, not {x.layout}; use to_dense()")
    if not x.is_cpu:
        if not x.is_cuda:
            raise TypeError(f"opslab runs on CPU and CUDA tensors, not on {x.device}")
        return x.detach()  # the CUDA back end knows tensors, and follows their current stream
    if x.is_neg() or x.is_conj() or x._is_zerotensor():  # its memory does not hold its values
        x = torch.empty(x.shape, dtype=x.dtype).copy_(x.detach())
    x, lent = unwrap_if_dead(x), _Lent()
    if dtype is _BFLOAT16:
        lent.capsule = to_dlpack(x.view(torch.int16))
        return np.from_dlpack(lent).view(dtype)
    lent.capsule = to_dlpack(x)
    return np.from_dlpack(lent)


def tensor(result: Any) -> Any:
    """Wrap a result. The CUDA back end's are tensors already, and None stays None."""
    if type(result) is not np.ndarray:
        return result
    if result.dtype is _BFLOAT16:
        return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(result)


def tensor_copy(value: Any, name: str) -> Tensor:
    """Copy whatever the NumPy functions take to a tensor, with the precision NumPy would give."""
    given = CPU.asarray(value, name)
    return tensor(np.array(given, checked(given.dtype, name, NUMBERS), order="C"))
