"""The operators' signatures on tensors. What they do stands in `opslab.ops`."""

import inspect
from collections.abc import Callable
from typing import Any

from torch import Tensor

import opslab
from opslab._rng import RngLike
from opslab.torch._host import call


def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    *,
    training: bool,
    sample: str = "slope",
    rng: RngLike = None,
    offset: int = 0,
    noise: Any = None,
    return_noise: bool = False,
    out: Tensor | None = None,
) -> Any:
    """`opslab.rrelu` on a tensor: :math:`y = ax` where :math:`x < 0`, and :math:`x` elsewhere.

    ``training`` has no default, because opslab's is True and PyTorch's is False. With no ``rng``
    the slopes follow ``torch.manual_seed``.

    Examples
    --------
    >>> import torch
    >>> slope = torch.tensor(0.25, requires_grad=True)
    >>> rrelu(torch.tensor([-4.0, 2.0]), training=True, noise=slope).sum().backward()
    >>> slope.grad
    tensor(-4.)
    """
    return call(
        opslab.rrelu,
        x,
        lower,
        upper,
        training,
        sample=sample,
        rng=rng,
        offset=offset,
        noise=noise,
        return_noise=return_noise,
        out=out,
    )


def exp(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`opslab.exp` on a real or complex tensor: :math:`y = e^x`.

    Examples
    --------
    >>> import torch
    >>> exp(torch.tensor([0j]))
    tensor([1.+0.j])
    """
    return call(opslab.exp, x, out=out)


def expm1(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`opslab.expm1` on a real or complex tensor: :math:`y = e^x - 1`.

    Examples
    --------
    >>> import torch
    >>> torch.func.grad(expm1)(torch.tensor(-40.0))
    tensor(4.2484e-18)
    """
    return call(opslab.expm1, x, out=out)


def put_along_axis(
    arr: Tensor,
    indices: Any,
    values: Any,
    axis: int | None,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
    *,
    deterministic: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """`opslab.put_along_axis` on tensors: reduce ``values[p]`` into the cell ``indices[p]``.

    ``torch.use_deterministic_algorithms(True)`` implies ``deterministic=True``.

    Examples
    --------
    >>> import torch
    >>> values = torch.tensor([0.0, 4.0], requires_grad=True)
    >>> put_along_axis(torch.tensor([2.0]), torch.tensor([0, 0]), values, 0, "mul").backward()
    >>> values.grad
    tensor([8., 0.])
    """
    args = arr, indices, values, axis, reduce, include_self, broadcast
    return call(opslab.put_along_axis, *args, deterministic=deterministic, out=out)


def take_along_axis(arr: Tensor, indices: Any, axis: int | None, broadcast: bool = True) -> Tensor:
    """`opslab.take_along_axis` on tensors: along the axis, ``y[p] = arr[indices[p]]``.

    Examples
    --------
    >>> import torch
    >>> take_along_axis(torch.tensor([10, 20, 30]), torch.tensor([-1, 0]), 0)
    tensor([30, 10])
    """
    return call(opslab.take_along_axis, arr, indices, axis, broadcast)


def max_unpool(y: Tensor, mask: Any, input_size: Any, *, axes: Any = None) -> Tensor:
    """`opslab.max_unpool` on tensors: within each plane, ``x[mask[j]] = y[j]``, among zeros.

    Examples
    --------
    >>> import torch
    >>> max_unpool(torch.tensor([7, 9]), torch.tensor([0, 2]), 4)
    tensor([7, 0, 9, 0])
    """
    return call(opslab.max_unpool, y, mask, input_size, axes=axes)


_POOLING_DOC = """`opslab.{name}` on a tensor: the {what} of each region.

    Its arguments are keyword-only, because PyTorch orders ``kernel_size`` and ``output_size`` the
    other way round. With no ``rng`` the regions follow ``torch.manual_seed``.

    Examples
    --------
    >>> import torch
    >>> {name}(torch.ones(10, 10, 10), output_ratio=0.7).shape
    torch.Size({shape})
    """


def keyword_only(parameters: list[inspect.Parameter]) -> list[inspect.Parameter]:
    return [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]


def _pooling(operator: Callable[..., Any]) -> Callable[..., Any]:
    def pool(x: Tensor, **arguments: Any) -> Any:
        return call(operator, x, **arguments)

    name = pool.__name__ = pool.__qualname__ = operator.__name__
    what, shape = "maximum" if "max" in name else "average", ([10] * 2 + [7] * int(name[-2]))[-3:]
    pool.__doc__ = _POOLING_DOC.format(name=name, what=what, shape=shape)
    x, *others = inspect.signature(operator).parameters.values()
    vars(pool)["__signature__"] = inspect.Signature([x, *keyword_only(others)])
    return pool


fractional_max_pool1d = _pooling(opslab.fractional_max_pool1d)
fractional_max_pool2d = _pooling(opslab.fractional_max_pool2d)
fractional_max_pool3d = _pooling(opslab.fractional_max_pool3d)
fractional_avg_pool1d = _pooling(opslab.fractional_avg_pool1d)
fractional_avg_pool2d = _pooling(opslab.fractional_avg_pool2d)
fractional_avg_pool3d = _pooling(opslab.fractional_avg_pool3d)
