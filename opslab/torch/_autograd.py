"""One ``autograd.Function`` for every primitive, in the two styles that PyTorch has.

``torch.func`` needs the style with ``setup_context``, which costs several times as much per call.
So the other one serves whenever no transform is active.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function, forward_ad

from opslab.autodiff.primitive import Host, Primitive

transforms_active = torch._C._are_functorch_transforms_active


def is_watched(operands: tuple[Any, ...]) -> bool:
    """Tell whether autograd or a transform must hear of a call on these, which takes time."""
    if torch.is_grad_enabled():
        for x in operands:
            if isinstance(x, Tensor) and x.requires_grad:
                return True
    if transforms_active():
        return True
    return forward_ad._current_level >= 0 and any(
        isinstance(x, Tensor) and forward_ad.unpack_dual(x).tangent is not None for x in operands
    )


class Call(Function):
    """``apply(host, primitive, *args)``. The host computes, and runs the derivatives."""

    @staticmethod
    def forward(ctx: Any, host: Any, primitive: Primitive, *args: Any) -> Any:
        result = host.compute(primitive, args)
        _remember(ctx, host, primitive, args, result)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, *_: Any) -> tuple[Any, ...]:
        needed, primitive = ctx.needs_input_grad[2:], ctx.primitive
        grads = [None] * len(needed)
        if grad is not None:
            wanted = [n for n in primitive.wrt if needed[n]]
            primitive.pull(ctx.host.of(grad), grad, wanted, _kept(ctx), grads)
        return None, None, *grads

    @staticmethod
    def jvp(ctx: Any, _host: None, _primitive: None, *tangents: Tensor | None) -> Any:
        primitive = ctx.primitive
        moving = {n: tangents[n] for n in primitive.wrt if tangents[n] is not None}
        # PyTorch turns forward mode off here, which would hide this from an outer jvp. With it on
        # again, what was kept must shed the tangents that are being pushed right now.
        with forward_ad._set_fwd_grad_enabled(True):
            kept = _kept(ctx, lambda x: forward_ad.unpack_dual(x, level=0).primal)
            tangent = primitive.push(ctx.host.of(*moving.values()), moving, kept)
        return (tangent, None) if primitive.pair else tangent


# `Call.apply` without its look at every setting, which takes as long as a small kernel.
apply_call = super(Function, Call).apply  # type: ignore[attr-defined]


class TransformedCall(Call):
    @staticmethod
    def forward(host: Any, primitive: Primitive, *args: Any) -> Any:  # type: ignore[override]
        return host.compute(primitive, args)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _remember(ctx, inputs[0], inputs[1], inputs[2:], output)

    @staticmethod
    def vmap(info: Any, dims: tuple[Any, ...], host: Host, primitive: Primitive, *args: Any) -> Any:
        size, leading = info.batch_size, list(args)
        for n, (x, dim) in enumerate(zip(args[: primitive.operands], dims[2:], strict=False)):
            x = torch.tensor(x) if isinstance(x, int) else x  # a key
            if isinstance(x, Tensor):
                leading[n] = x.expand(size, *x.shape) if dim is None else x.movedim(dim, 0)
        result = host.bind(primitive, *primitive.batch(size, leading))
        if not primitive.pair:
            return result, 0
        return result, (0, 0 if result[1] is not None and result[1].shape[:1] == (size,) else None)


def _remember(ctx: Any, host: Host, primitive: Primitive, args: Any, result: Any) -> None:
    kept = list(primitive.residuals(host, result, *args))
    # Saved tensors are checked for later changes, and freed by backward or by checkpointing.
    places, tensors = [], []
    for n, item in enumerate(kept):
        if isinstance(item, Tensor):
            places.append(n)
            tensors.append(item)
            kept[n] = None
    ctx.save_for_backward(*tensors)
    ctx.host, ctx.primitive, ctx.kept, ctx.places = host, primitive, kept, places
    if forward_ad._current_level >= 0:
        ctx.save_for_forward(*tensors)
    ctx.set_materialize_grads(False)
    if primitive.pair and result[1] is not None:
        ctx.mark_non_differentiable(result[1])


def _kept(ctx: Any, adapt: Callable[[Tensor], Tensor] | None = None) -> list[Any]:
    kept = ctx.kept.copy()
    for n, saved in zip(ctx.places, ctx.saved_tensors, strict=True):
        kept[n] = adapt(saved) if adapt else saved
    return kept
