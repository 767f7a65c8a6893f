"""PyTorch, in eager mode."""

from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch import Tensor, nn

from opslab.bench.cases import Case
from opslab.bench.data import LOWER, UPPER, Data
from opslab.bench.peers import Call, Forms, converted_taps, indexes_slices, pool_by_gathering
from opslab.bench.peers.steps import training_step


def from_numpy(case: Case, array: np.ndarray) -> Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return from_numpy(case, array.view(np.int16)).view(torch.bfloat16)
    return torch.as_tensor(array, device=case.device)


def to_numpy(tensor: Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:
        return tensor.detach().view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16)
    return tensor.numpy(force=True)


def bind(form: Any, case: Case, data: Data) -> Call:
    args = [from_numpy(case, array) for array in data.args]
    if not case.backward or case.family == "step":
        return partial(form, *args)
    args = [tensor.requires_grad_() for tensor in args]
    grad = from_numpy(case, data.grad)

    def with_gradients() -> tuple[Tensor, ...]:
        out = form(*args)
        return out, *torch.autograd.grad(out, args, grad)

    return with_gradients


def _rrelu(case: Case, data: Data) -> Forms:
    def composed(x: Tensor) -> Tensor:
        slopes = torch.empty_like(x).uniform_(LOWER, UPPER)
        if case.backward:
            return x * slopes.clamp_(min=(x >= 0).to(x.dtype))
        return torch.maximum(x, slopes.mul_(x), out=slopes)

    if not case.training:
        return {"leaky_relu": partial(nn.functional.leaky_relu, negative_slope=(LOWER + UPPER) / 2)}
    return {"rrelu": partial(torch.rrelu, training=True), "maximum(x, x * slopes)": composed}


def _pooling(case: Case, data: Data) -> Forms:
    def take(x: Tensor, position: Tensor, axis: int) -> Tensor:
        if position.ndim == 1:
            return x.index_select(axis, position)
        return torch.take_along_dim(x, position, axis)

    rank = len(case.pooled_axes)
    if case.op == "avg_pool" or case.kernel is None or case.dtype == "uint8" or rank == 1:
        taps = converted_taps(data, partial(from_numpy, case))
        return {"take and combine": partial(pool_by_gathering, case, take, torch.maximum, taps)}

    channels = case.shape[-1 if case.layout == "channels-last" else 1]
    u = np.broadcast_to(data.random_u, (case.shape[0], channels, rank))
    u = u[..., ::-1] if rank == 2 else u  # PyTorch orders its 2-D samples W, H
    pool = partial(
        getattr(nn.functional, case.operator),
        kernel_size=case.kernel,
        output_size=case.output_size,
        _random_samples=from_numpy(case, u.astype(case.dtype, order="C")),
    )
    if case.layout == "channels-last":
        return {case.operator: lambda x: pool(x.movedim(-1, 1)).movedim(1, -1)}
    return {case.operator: pool}


def _unpool(case: Case, data: Data) -> Forms:
    mask = from_numpy(case, data.index)  # nn.functional would refuse a size that no stride gives
    return {"max_unpool2d": lambda y: torch.ops.aten.max_unpool2d(y, mask, case.shape[2:])}


def _scatter(case: Case, data: Data) -> Forms:
    axis, reduce = case.axis, {"mul": "prod"}.get(case.reduce, case.reduce)
    given = from_numpy(case, data.index)
    index, line = given.expand(case.shape), given.ravel()
    forms: Forms
    if case.op == "take":
        forms = {
            "gather": lambda arr: arr.gather(axis, index),
            "index_select": lambda arr: arr.index_select(axis, line),
        }
    elif reduce == "assign":
        forms = {
            "scatter": lambda arr, values: arr.scatter(axis, index, values),
            "index_copy": lambda arr, values: arr.index_copy(axis, line, values),
        }
    elif reduce == "add":
        forms = {
            "scatter_add": lambda arr, values: arr.scatter_add(axis, index, values),
            "index_add": lambda arr, values: arr.index_add(axis, line, values),
        }
    else:
        forms = {
            "scatter_reduce": lambda arr, values: arr.scatter_reduce(axis, index, values, reduce),
            "index_reduce": lambda arr, values: arr.index_reduce(axis, line, values, reduce),
        }
    return forms if indexes_slices(case) else dict(list(forms.items())[:1])


class _ComposedRReLU(nn.Module):
    """For vmap, under which PyTorch's own RReLU does not run."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.where(x < 0, x * (LOWER + (UPPER - LOWER) * torch.rand_like(x)), x)


def _step(case: Case, data: Data) -> Forms:
    layers = {"nn": nn.RReLU, "where(x < 0, x * slopes, x)": _ComposedRReLU}
    return {name: training_step(case, layers[name], nn.FractionalMaxPool2d) for name in layers}


FORMS = {
    "rrelu": _rrelu,
    "pooling": _pooling,
    "unpool": _unpool,
    "scatter": _scatter,
    "exp": lambda case, data: {case.op: getattr(torch, case.op)},
    "view": lambda case, data: {"view": lambda x: x.view(-1)},
    "step": _step,
}
