"""Whose gradient is checked: opslab's, PyTorch's or JAX's. Each is made to look like opslab's.

A framework is only ever imported by the caller, who has handed over one of its arrays.
"""

import contextlib
import copy
import inspect
import sys
from collections.abc import Callable, Collection, Iterator
from typing import Any

import ml_dtypes
import numpy as np

from opslab._dtypes import HALVES
from opslab._rng import frozen
from opslab.autodiff.rules import has_rule
from opslab.autodiff.transforms import vjp
from opslab.backends.protocol import on_gpu

Pullback = Callable[[Any], tuple[Any, ...]]


def host_for(op: Callable[..., Any], args: tuple[Any, ...], wrt: Collection[int] | None) -> "Host":
    """Choose by the arrays among `args`, unless `op` has a rule of ours."""
    if not has_rule(op):
        for module, array, host in ("torch", "Tensor", Torch), ("jax", "Array", Jax):
            array_type = getattr(sys.modules.get(module), array, ())
            if any(isinstance(arg, array_type) for arg in args):
                return host(op, args, wrt)
    return Host(op, args, wrt)


def is_inexact(array: Any) -> bool:
    return array.dtype.kind in "fc" or array.dtype in HALVES


def as_double(arg: Any) -> np.ndarray:
    return np.array(arg, np.complex128 if np.iscomplexobj(arg) else np.float64, order="A")


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to a value, or to everything in its lists, tuples and dicts."""
    if type(value) in (list, tuple):
        return type(value)(_mapped(function, item) for item in value)
    if type(value) is dict:
        return {key: _mapped(function, item) for key, item in value.items()}
    return function(value)


class Host:
    """A function of NumPy arrays, which `opslab.vjp` differentiates."""

    conjugate_rule = "The rule is g * conj(f'(z)): conjugate the derivative, and nothing else."
    frozen_draws = "opslab's own draws, and a Generator passed as an argument"

    def __init__(self, op: Any, args: tuple[Any, ...], wrt: Collection[int] | None) -> None:
        self.op, self.args, self.wrt = op, args, wrt
        self.name: str = getattr(op, "__name__", type(op).__name__)
        self.names = _argument_names(op, len(args))
        self.unchecked: list[str] = []  # what has a gradient, but is no argument

    def session(self) -> contextlib.AbstractContextManager[Callable[[], None]]:
        """Prepare for the check. Yields ``rewind()``, after which random draws repeat."""
        return frozen()

    def on_host(self, position: int) -> Any:
        """Give an argument as the checker holds it: floats that it may vary are NumPy's."""
        arg = self.args[position]
        if isinstance(arg, np.ma.MaskedArray):
            raise TypeError("gradcheck would lose a masked array's mask; pass arg.filled(value)")
        if on_gpu(arg):
            raise TypeError(
                "gradcheck runs on the host; pass NumPy arrays, as a GPUArray's .get() gives"
            )
        if hasattr(arg, "__array__") and not isinstance(arg, np.generic):
            return array if is_inexact(array := np.asarray(arg)) else arg
        return arg

    def holds_floats(self, value: Any) -> bool:
        found: list[bool] = []
        _mapped(lambda item: found.append(self._is_float(item)), value)
        return any(found)

    def _is_float(self, value: Any) -> bool:
        if isinstance(getattr(value, "dtype", None), np.dtype):
            return is_inexact(value)
        return isinstance(value, float | complex)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.op(*args, **kwargs)

    def vjp(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        return vjp(self.op, *args, **kwargs)


class _Framework(Host):
    """What PyTorch and JAX share: their float arrays are varied, and nothing else."""

    def __init__(self, op: Any, args: tuple[Any, ...], wrt: Collection[int] | None) -> None:
        super().__init__(op, args, wrt)
        floats = [i for i, arg in enumerate(args) if self._is_float_array(arg)]
        self.tracked = [i for i in floats if wrt is None or i in wrt]

    def _is_float_array(self, value: Any) -> bool:
        raise NotImplementedError

    def _is_float(self, value: Any) -> bool:
        return self._is_float_array(value) or super()._is_float(value)

    def _by_position(self, grads: Any) -> tuple[Any, ...]:
        return tuple(map(dict(zip(self.tracked, grads, strict=True)).get, range(len(self.args))))


class Torch(_Framework):
    """A function of tensors, a module or a ``torch.autograd.Function``."""

    frozen_draws = "PyTorch's and opslab's own draws, and a Generator passed as an argument"

    def __init__(self, op: Any, args: tuple[Any, ...], wrt: Collection[int] | None) -> None:
        self.torch = torch = sys.modules["torch"]
        super().__init__(op, args, wrt)
        # As in PyTorch, requires_grad chooses the arguments. With none chosen, all are tried.
        self.asked = [i for i in self.tracked if wrt is not None or args[i].requires_grad]
        self.tracked = self.asked or self.tracked

        function: Any = getattr(op, "__self__", op)  # of Function.apply
        if torch.autograd.Function in getattr(function, "__mro__", ()):
            self.op, self.name = function.apply, function.__name__
            takes_ctx = function.setup_context is torch.autograd.Function.setup_context
            self.names = _argument_names(function.forward, len(args), skip=takes_ctx)
        elif isinstance(op, torch.nn.Module):
            self.op, self.names = copy.deepcopy(op), _argument_names(op.forward, len(args))
            for tensor in (*self.op.parameters(), *self.op.buffers()):
                tensor.data = self._constant(tensor)  # double() would leave out complex ones
            if any(parameter.requires_grad for parameter in op.parameters()):
                self.unchecked.append("the module's parameters")

    @contextlib.contextmanager
    def session(self) -> Iterator[Callable[[], None]]:
        generators = self.torch.default_generator, *self.torch.cuda.default_generators
        states = [generator.get_state() for generator in generators]

        def rewind() -> None:
            rewind_ours()
            for generator, state in zip(generators, states, strict=True):
                generator.set_state(state)

        with frozen() as rewind_ours, self.torch.inference_mode(False), self.torch.enable_grad():
            try:
                yield rewind
            except RuntimeError as error:
                if "double" in str(error).lower():
                    error.add_note(
                        "gradcheck works in double precision. Call .double() on the modules and "
                        "tensors that the function uses, but does not get as arguments."
                    )
                raise
            finally:
                rewind()

    def on_host(self, position: int) -> Any:
        arg = self.args[position]
        if position not in self.tracked:
            return arg
        if arg.dtype == self.torch.bfloat16:
            return arg.float().numpy(force=True).astype(ml_dtypes.bfloat16)
        return arg.numpy(force=True)

    def _is_float_array(self, value: Any) -> bool:
        is_tensor = isinstance(value, self.torch.Tensor)
        return is_tensor and (value.is_floating_point() or value.is_complex())

    def _constant(self, value: Any) -> Any:
        """Copy what a call could use up, with floats in double precision."""
        if isinstance(value, self.torch.Generator):
            return value.clone_state()
        if not isinstance(value, self.torch.Tensor):
            return value
        wide = self.torch.promote_types(value.dtype, self.torch.float64)
        return value.detach().to(wide if self._is_float_array(value) else value.dtype, copy=True)

    def _array(self, value: Any) -> Any:
        if not isinstance(value, self.torch.Tensor):
            return value
        return (value.float() if value.dtype == self.torch.bfloat16 else value).numpy(force=True)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        # With gradients on: the function may take one itself, as a gradient penalty does.
        return self.vjp(*args, **kwargs)[0]

    def vjp(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        torch = self.torch
        inputs, kwargs = _mapped(self._constant, (list(args), kwargs))
        leaves = [torch.tensor(args[i], device=self.args[i].device) for i in self.tracked]
        for position, leaf in zip(self.tracked, leaves, strict=True):
            inputs[position] = leaf.requires_grad_().clone()  # a leaf cannot be changed in place
        # A module may change as it runs: batch norm's statistics, a layer's own generator.
        op = copy.deepcopy(self.op) if isinstance(self.op, torch.nn.Module) else self.op
        out = op(*inputs, **kwargs)
        outputs = tuple(out) if isinstance(out, tuple | list) else (out,)
        first = outputs[0]
        if not isinstance(first, torch.Tensor):
            raise TypeError(
                f"{self.name} got tensors, so it must return a tensor, or a tuple that starts with "
                f"one; it returned {type(first).__name__}"
            )

        def pullback(g: Any) -> tuple[Any, ...]:
            grads = [None] * len(leaves)
            if first.requires_grad:
                g = torch.tensor(g, dtype=first.dtype, device=first.device)
                grads = torch.autograd.grad(first, leaves, g, retain_graph=True, allow_unused=True)
            # PyTorch trains on None as on a zero, so where a gradient was asked for, it is one.
            return self._by_position(
                np.zeros_like(args[i]) if grad is None and i in self.asked else self._array(grad)
                for i, grad in zip(self.tracked, grads, strict=True)
            )

        return _mapped(self._array, outputs), pullback


class Jax(_Framework):
    """A function of JAX arrays, such as a ``jax.custom_vjp``."""

    conjugate_rule = "In JAX the rule is g * f'(z), with no conjugate."

    def __init__(self, op: Any, args: tuple[Any, ...], wrt: Collection[int] | None) -> None:
        self.jax = sys.modules["jax"]
        super().__init__(op, args, wrt)

    @contextlib.contextmanager
    def session(self) -> Iterator[Callable[[], None]]:
        with frozen() as rewind, self.jax.enable_x64(True):
            yield rewind

    def on_host(self, position: int) -> Any:
        arg = self.args[position]
        return np.asarray(arg) if position in self.tracked else arg

    def _is_float_array(self, value: Any) -> bool:
        jnp = self.jax.numpy
        return isinstance(value, self.jax.Array) and jnp.issubdtype(value.dtype, jnp.inexact)

    def _constant(self, value: Any) -> Any:
        return self.jax.device_put(as_double(value)) if self._is_float_array(value) else value

    def _run(self, varied: list[Any], args: Any, kwargs: Any) -> tuple[Any, tuple[Any, ...]]:
        """Give the first output, and the others."""
        inputs, kwargs = _mapped(self._constant, (list(args), kwargs))
        for position, array in zip(self.tracked, varied, strict=True):
            inputs[position] = array
        out = self.op(*inputs, **kwargs)
        first, *others = out if isinstance(out, tuple | list) else (out,)
        if not isinstance(first, self.jax.Array):
            raise TypeError(
                f"{self.name} got JAX arrays, so it must return one, or a tuple that starts with "
                f"one; it returned {type(first).__name__}"
            )
        return first, tuple(others)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run([self.jax.device_put(args[i]) for i in self.tracked], args, kwargs)[0]

    def vjp(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        varied = [self.jax.device_put(args[i]) for i in self.tracked]
        first, transposed, others = self.jax.vjp(
            lambda varied: self._run(varied, args, kwargs), varied, has_aux=True
        )

        def pullback(g: Any) -> tuple[Any, ...]:
            # JAX transposes the derivative, where opslab also conjugates it.
            (grads,) = transposed(self.jax.numpy.asarray(np.conj(g), first.dtype))
            return self._by_position(np.conj(np.asarray(grad)) for grad in grads)

        return (first, *others), pullback


def _argument_names(op: Callable[..., Any], count: int, skip: int = 0) -> list[str]:
    names = []
    with contextlib.suppress(TypeError, ValueError):  # a built-in function may have no signature
        parameters = inspect.signature(op).parameters.values()
        names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD][skip:]
    return (names + [f"args[{position}]" for position in range(len(names), count)])[:count]
