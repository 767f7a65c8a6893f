"""Tensors as a host for opslab's operators: one way to run them at once, and one for graphs."""

import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.fx import Proxy
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from opslab._rng import RngLike
from opslab.autodiff.arrays import are_plain
from opslab.autodiff.linear import Reshape
from opslab.autodiff.primitive import TABLE, Primitive, Spec
from opslab.backends import CPU, select
from opslab.ops import draws
from opslab.ops.regions import Regions
from opslab.ops.scheme import Geometry
from opslab.torch import _random
from opslab.torch._autograd import TransformedCall, apply_call, is_watched, transforms_active
from opslab.torch._graph import call_op, register, spec_of
from opslab.torch._memory import (
    TORCH_DTYPES,
    array,
    require_tensor,
    tensor,
    tensor_copy,
    unwrap_if_dead,
)
from opslab.torch._stack import in_backward, in_checkpoint, running_module

_PLAIN = (Tensor, torch.nn.Parameter)
_CONSTANTS_ARE_PLAIN = torch.__version__ < "2.13"  # its compiler cannot hold a Generator


def is_traced(x: Tensor) -> bool:
    """Tell whether something is recording the call, or `x` may hold no data."""
    return (
        torch.compiler.is_compiling()
        or type(x) not in _PLAIN
        or x.is_meta
        or is_in_torch_dispatch_mode()
        or torch._C._is_tracing()
    )


def call(operator: Any, x: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Run one of opslab's operators on tensors."""
    host, (body, names) = EAGER, operator.definition
    if is_traced(x):
        if isinstance(x, Proxy):
            named = (operator.__name__, x, *args)
            return x.tracer.create_proxy("call_function", call_by_name, named, kwargs)
        if torch.compiler.is_dynamo_compiling() and (draws.OPEN or _is_opaque(kwargs.get("rng"))):
            return _call_uncompiled(operator, x, *args, **kwargs)
        host, x = GRAPH, require_tensor(x, names[0])
    out = kwargs.get("out")
    if out is not None and host.watches(x, *args, *kwargs.values()):
        # The backward pass may need what out is about to overwrite.
        x, args = _apart(x, require_tensor(out, "out")), tuple([_apart(arg, out) for arg in args])
        kwargs = {name: out if name == "out" else _apart(arg, out) for name, arg in kwargs.items()}
    return body(host, x, *args, **kwargs)


def call_by_name(name: str, *args: Any, **kwargs: Any) -> Any:
    """What a graph of ``torch.fx`` holds."""
    return call(getattr(sys.modules["opslab"], name), *args, **kwargs)


def _is_opaque(rng: RngLike) -> bool:
    return _CONSTANTS_ARE_PLAIN and not (rng is None or isinstance(rng, int))


_call_uncompiled = torch.compiler.disable(
    call, reason="opslab.record or replay is open, or this PyTorch cannot compile a Generator"
)


class Tensors:
    """Implements `opslab.autodiff.primitive.Host`. It skips the dispatcher, which is slow."""

    eager = True
    xp = torch
    array = staticmethod(require_tensor)
    spec = staticmethod(spec_of)

    def of(self, *tangents: Tensor) -> "Tensors":
        """Return the host for a derivative. The older vmap can batch ops, but no Function."""
        for x in tangents:
            if is_traced(x) or _is_legacy_batch(x):
                return GRAPH
        return EAGER

    def bind(self, primitive: Primitive, *args: Any, out: Any = None) -> Any:
        if out is not None:
            return self._bind_into(out, primitive, args)
        if isinstance(primitive, Reshape):  # an op or a Function may not alias its input
            return args[0].reshape(args[1])
        return self._bind(primitive, args)

    def _bind(self, primitive: Primitive, args: tuple[Any, ...]) -> Any:
        count = primitive.operands
        if not is_watched(args[:count]):
            return self.compute(primitive, args)
        if transforms_active():
            return TransformedCall.apply(self, primitive, *args)
        operands = [unwrap_if_dead(x) if isinstance(x, Tensor) else x for x in args[:count]]
        return apply_call(self, primitive, *operands, *args[count:])

    def _bind_into(self, out: Tensor, primitive: Primitive, args: tuple[Any, ...]) -> Any:
        require_tensor(out, "out")
        result = self.bind(primitive, *args)
        y = result[0] if primitive.pair else result
        if out.shape != y.shape:
            raise ValueError(f"out has shape {out.shape}; it must have the result's, {y.shape}")
        if (out.dtype, out.device) != (y.dtype, y.device):
            raise TypeError(
                f"out is {out.dtype} on {out.device}; it must be {y.dtype} on {y.device}"
            )
        out.copy_(y.clone() if isinstance(primitive, Reshape) else y)
        return (out, result[1]) if primitive.pair else out

    def compute(self, primitive: Primitive, args: tuple[Any, ...]) -> Any:
        count = primitive.operands
        operands = [array(x) if isinstance(x, Tensor) else x for x in args[:count]]
        if are_plain(operands[: primitive.arrays]):
            result = primitive.run(CPU, *operands, *args[count:])
        else:
            result = primitive(*operands, *args[count:])
        return (tensor(result[0]), tensor(result[1])) if primitive.pair else tensor(result)

    def beside(self, x: Any, first: Tensor, name: str) -> Tensor:
        if isinstance(x, Tensor):
            return x if x.ndim or x.device == first.device else x.to(first.device)
        if isinstance(x, np.ndarray) and torch.compiler.is_dynamo_compiling():
            return torch.as_tensor(x, device=first.device).clone()
        return _copy_beside(x, first, name)

    def setting(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return np.asarray(value)
        return value.detach().cpu() if transforms_active() else array(value.cpu())

    def watches(self, *operands: Any) -> bool:
        if torch.compiler.is_dynamo_compiling():
            needed = any(isinstance(x, Tensor) and x.requires_grad for x in operands)
            return needed and torch.is_grad_enabled()
        return is_watched(operands)

    def hold(self, x: Any, bound: int | None = None) -> Any:
        return x  # PyTorch refuses a backward pass whose saved tensors have changed

    def constant(self, x: Any) -> Any:
        return x.detach() if x is not None and self.watches(x) else x

    def on_host(self, x: Tensor) -> np.ndarray:
        self.whereabouts(False)
        return np.array(array(x.detach().cpu().as_subclass(Tensor)))

    def ones(self, spec: Spec, beside: Tensor) -> Tensor:
        return torch.ones(spec.shape, dtype=TORCH_DTYPES[spec.dtype], device=beside.device)

    def deterministic(self) -> bool:
        return torch.are_deterministic_algorithms_enabled()

    def key(self, rng: RngLike) -> Any:
        return _random.key_per_sample(rng) if transforms_active() else _random.key(rng)

    def regions(self, geometry: Geometry, u: Any, rng: RngLike, x: Tensor | None) -> Any:
        if transforms_active() and not isinstance(u, np.ndarray):
            return _random.edges_per_sample(geometry, u, rng)
        source = _random.numpy_rng(rng) if u is None else None
        return geometry.draw(u, source, CPU if x is None or transforms_active() else select(x))

    def whereabouts(self, replaying: bool) -> tuple[bool, str | None]:
        if transforms_active() or not self.eager:
            raise RuntimeError(
                "opslab.record and replay cannot see inside torch.func's transforms, a trace or a "
                "tensor subclass; record a plain call"
            )
        if replaying and in_checkpoint():
            raise RuntimeError(
                "a checkpoint runs its forward pass twice, and opslab.replay has the draws for "
                "one; replay without checkpointing"
            )
        return not in_backward(), running_module()


class GraphTensors(Tensors):
    """Runs each primitive as an op that tracers can see, and each draw too."""

    eager = False

    def _bind(self, primitive: Primitive, args: tuple[Any, ...]) -> Any:
        count = primitive.operands
        return _bind_op(primitive.name, *map(_in_graph, args[:count]), *args[count:])

    def compute(self, primitive: Primitive, args: tuple[Any, ...]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return call_op(primitive, args)

    def setting(self, value: Any) -> Tensor:
        return torch.as_tensor(value, dtype=torch.float64, device="cpu").detach()

    def key(self, rng: RngLike) -> Tensor:
        return _random.key_in_graph(rng)

    def regions(self, geometry: Geometry, u: Any, rng: RngLike, x: Tensor | None) -> Tensor:
        return _random.edges_in_graph(geometry, u, rng)


EAGER, GRAPH = Tensors(), GraphTensors()
_is_legacy_batch = torch._C._functorch.is_legacy_batchedtensor


def _apart(x: Any, out: Tensor) -> Any:
    """Copy ``x`` if writing to ``out`` could change it. Only eager tensors have addresses."""
    if not isinstance(x, Tensor):
        return x
    if is_traced(out) or transforms_active():
        return x.clone()
    return x.clone() if x.untyped_storage().data_ptr() == out.untyped_storage().data_ptr() else x


def _in_graph(operand: Any) -> Any:
    """A graph can hold only tensors, so there regions travel as their table."""
    if isinstance(operand, Regions):
        table = torch.asarray(operand.table_for(operand.planes), device="cpu", copy=True)
        return table.view(*operand.planes, 2, sum(operand.output_size))
    return torch.tensor(operand) if isinstance(operand, int) else operand


@torch.compiler.allow_in_graph
def _copy_beside(value: Any, first: Tensor, name: str) -> Tensor:
    return tensor_copy(value, name).to(first.device)


@torch.compiler.allow_in_graph
def _bind_op(name: str, *args: Any) -> Any:
    if torch.onnx.is_in_onnx_export():
        raise NotImplementedError(
            f"ONNX has nothing for opslab's {name}. Export with torch.export, or first swap in "
            "PyTorch's own layers, such as LeakyReLU for RReLU in evaluation"
        )
    if transforms_active():
        return TransformedCall.apply(GRAPH, TABLE[name], *args)
    return call_op(TABLE[name], args)


def _op_kernel(primitive: Primitive, args: tuple[Any, ...]) -> Any:
    if draws.OPEN and "Drawn" in primitive.kinds and draws.listening() and not in_backward():
        raise RuntimeError(
            "opslab.record and replay cannot see inside an exported or traced program; run the "
            "model that it was made from"
        )
    return EAGER.compute(primitive, args)


def _op_with_autograd(primitive: Primitive, args: tuple[Any, ...]) -> Any:
    return Tensors._bind(GRAPH, primitive, args)


for _primitive in TABLE.values():
    if not isinstance(_primitive, Reshape):
        register(_primitive, _op_kernel, _op_with_autograd)
