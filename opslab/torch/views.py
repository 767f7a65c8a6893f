"""Views of tensors. A custom op may not alias its input, so PyTorch makes the view itself."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from opslab.ops.view import infer_shape, reinterpreted, view_strides
from opslab.torch._host import is_traced
from opslab.torch._memory import TORCH_DTYPES, require_tensor


def view(x: Tensor, shape_or_dtype: Any) -> Tensor:
    """`opslab.view` on a tensor: the same memory with another shape or dtype, never a copy.

    The dtype may be PyTorch's, NumPy's or a name. A new dtype has no gradient.

    Examples
    --------
    >>> view(torch.arange(6), (2, -1)).shape
    torch.Size([2, 3])
    >>> view(torch.ones(1, dtype=torch.bfloat16), "uint8")
    tensor([128,  63], dtype=torch.uint8)
    """
    if isinstance(x, torch.fx.Proxy):
        return x.tracer.create_proxy("call_function", view, (x, shape_or_dtype), {})
    require_tensor(x, "x")
    is_dtype = isinstance(shape_or_dtype, (torch.dtype, str, type, np.dtype))
    target = _torch_dtype(shape_or_dtype) if is_dtype else shape_or_dtype
    if not is_traced(x):  # opslab's rules explain a refusal, but would pin a graph to one shape
        size = x.element_size()
        layout = tuple(x.shape), tuple([step * size for step in x.stride()]), size
        if is_dtype:
            reinterpreted(*layout, target.itemsize)
        else:
            target = infer_shape(x.numel(), target)
            view_strides(*layout, target)
    return x.view(target)


def view_as(x: Tensor, other: Any) -> Tensor:
    """`opslab.view_as` on a tensor: ``view(x, other.shape)``.

    Examples
    --------
    >>> view_as(torch.arange(6), torch.empty(3, 2)).shape
    torch.Size([3, 2])
    """
    return view(x, other.shape if hasattr(other, "shape") else np.shape(other))


@torch.compiler.assume_constant_result
def _torch_dtype(name: Any) -> torch.dtype:
    try:
        return name if isinstance(name, torch.dtype) else TORCH_DTYPES[np.dtype(name)]
    except (TypeError, KeyError):
        raise TypeError(f"{name!r} is no tensor's dtype; try 'uint8' or 'bfloat16'") from None
