"""One declaration of an operator's two passes, and the two ways in which PyTorch runs it.

A tracer such as ``torch.compile`` must see a registered custom op. An eager call skips the
dispatcher and uses an ``autograd.Function``, which takes a fraction of the time on small tensors;
with no gradient to record, it skips that too.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import Function
from torch.autograd.forward_ad import unpack_dual
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

_PLAIN = (Tensor, torch.nn.Parameter)


def is_traced(x: Tensor) -> bool:
    """Tell whether something is recording the call, or `x` may hold no data."""
    return (
        torch.compiler.is_compiling()
        or type(x) not in _PLAIN
        or x.is_meta
        or is_in_torch_dispatch_mode()
    )


def _is_watched(inputs: tuple[Any, ...]) -> bool:
    """Tell whether autograd, a transform or a trace must hear of a call, which takes time."""
    if torch._C._are_functorch_transforms_active() or torch.jit.is_tracing():
        return True
    recording = torch.is_grad_enabled()
    for item in inputs:
        if isinstance(item, Tensor) and (
            (recording and item.requires_grad) or unpack_dual(item).tangent is not None
        ):
            return True
    return False


class Pass(NamedTuple):
    """A forward or backward pass. Its first argument is a tensor, and it returns a tuple."""

    schema: str
    run: Callable[..., tuple[Tensor | None, ...]]
    fake: Callable[..., tuple[Tensor | None, ...]]  # the same results, empty and contiguous


class Operator(NamedTuple):
    eager: Callable[..., tuple[Any, ...]]
    traced: Callable[..., tuple[Any, ...]]


def define(
    name: str,
    forward: Pass,
    backward: Pass,
    keep: Callable[[tuple[Any, ...], tuple[Any, ...]], tuple[Any, ...]],
    wrt: tuple[int, ...] = (0,),
) -> Operator:
    """Register ``torch.ops.opslab.<name>`` and make its eager twin.

    ``keep(inputs, outputs)`` gives the backward pass's arguments after the gradient of the first
    output. That pass returns a gradient for each position in `wrt`.
    """
    forward_op, backward_op = _register(name, forward), _register(f"{name}_backward", backward)

    def remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        kept = keep(inputs, output)
        # Saved tensors are checked for later changes, and freed by backward or by checkpointing.
        ctx.save_for_backward(*[item if isinstance(item, Tensor) else None for item in kept])
        ctx.constants = [None if isinstance(item, Tensor) else item for item in kept]
        ctx.set_materialize_grads(False)
        if len(output) > 1 and output[1] is not None:
            ctx.mark_non_differentiable(output[1])

    def pull_back(run: Callable[..., Any], ctx: Any, grad: Tensor | None) -> tuple[Any, ...]:
        grads: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
        if grad is None:
            return tuple(grads)
        pairs = zip(ctx.saved_tensors, ctx.constants, strict=True)
        found = run(grad, *[constant if saved is None else saved for saved, constant in pairs])
        for position, needed in enumerate(ctx.needs_input_grad):
            if needed and position not in wrt:
                raise NotImplementedError(f"{name} has no gradient for its settings; detach them")
            if needed:
                grads[position] = found[wrt.index(position)]
        return tuple(grads)

    def refuse(ctx: Any, *grads: Any) -> None:
        raise NotImplementedError(f"opslab.torch has no second derivative of {name}")

    def eager_forward(ctx: Any, *inputs: Any) -> tuple[Any, ...]:
        output = forward.run(*inputs)
        if any(ctx.needs_input_grad):
            remember(ctx, inputs, output)
        return output

    def eager_backward(ctx: Any, grad: Tensor | None, *_: Any) -> tuple[Any, ...]:
        # Grad mode is on under create_graph=True: the gradient must then know what it depends on.
        return pull_back(guarded.apply if torch.is_grad_enabled() else backward.run, ctx, grad)

    def function(title: str, *passes: Callable[..., Any]) -> Any:
        methods = dict(zip(("forward", "backward"), map(staticmethod, passes), strict=True))
        return type(title, (Function,), methods)

    guarded = function(f"opslab_{name}_backward", lambda ctx, *args: backward.run(*args), refuse)
    forward_op.register_autograd(
        lambda ctx, grad, *_: pull_back(lambda *args: _as_tuple(backward_op(*args)), ctx, grad),
        setup_context=lambda ctx, inputs, output: remember(ctx, inputs, _as_tuple(output)),
    )
    backward_op.register_autograd(refuse)
    recorded = function(f"opslab_{name}", eager_forward, eager_backward).apply

    def eager(*inputs: Any) -> tuple[Any, ...]:
        return recorded(*inputs) if _is_watched(inputs) else forward.run(*inputs)

    def traced(*inputs: Any) -> tuple[Any, ...]:
        # A custom op would drop a tangent in silence. A Function refuses one by itself.
        if any(isinstance(t, Tensor) and unpack_dual(t).tangent is not None for t in inputs):
            raise NotImplementedError(
                f"opslab.torch has no forward-mode derivative (jvp) of {name}"
            )
        return _as_tuple(forward_op(*inputs))

    return Operator(eager, traced)


def _register(name: str, one: Pass) -> Any:
    def adapted(function: Callable[..., tuple[Any, ...]]) -> Callable[..., Any]:
        # A compiled graph fixes every result's strides, and has no place for None.
        def call(x: Tensor, *args: Any) -> Any:
            results = [x.new_empty(0) if t is None else t.contiguous() for t in function(x, *args)]
            return tuple(results) if len(results) > 1 else results[0]

        return call

    op = torch.library.custom_op(
        f"opslab::{name}", adapted(one.run), mutates_args=(), schema=one.schema
    )
    op.register_fake(adapted(one.fake))
    return op


def _as_tuple(output: Any) -> tuple[Any, ...]:
    return (output,) if isinstance(output, Tensor) else output
