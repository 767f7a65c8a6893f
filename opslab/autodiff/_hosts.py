"""Whose gradient is checked: opslab's, PyTorch's or JAX's. Each is made to look like opslab's.

A framework is only ever imported by the caller, who has handed over one of its arrays.
"""

import contextlib
import copy
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from opslab._dtypes import HALVES, bfloat16
from opslab._rng import frozen
from opslab.autodiff._trees import leaves, rebuilt
from opslab.autodiff.rules import Pullback, has_rule, name_of
from opslab.autodiff.transforms import vjp
from opslab.backends.protocol import on_gpu

Positions = Sequence[int] | None  # of the arguments to check; None leaves the choice open


def host_for(op: Callable[..., Any], args: tuple[Any, ...], wrt: Positions) -> "Host":
    """Choose by the arrays among `args`, unless `op` has a rule of ours."""
    if not has_rule(op):
        for module, array, host in ("torch", "Tensor", Torch), ("jax", "Array", Jax):
            array_type = getattr(sys.modules.get(module), array, ())
            if any(isinstance(leaf, array_type) for _, leaf in leaves(args, "")):
                return host(op, args, wrt)
    return Host(op, args, wrt)


def is_inexact(array: Any) -> bool:
    return array.dtype.kind in "fc" or array.dtype in HALVES


def as_double(arg: Any) -> np.ndarray:
    return np.array(arg, np.complex128 if np.iscomplexobj(arg) else np.float64, order="A")


class Host:
    """A function of NumPy arrays, which `opslab.vjp` differentiates.

    To the checker, each array in a list, a tuple or a dict is an argument of its own.
    """

    conjugate_rule = "The rule is g * conj(f'(z)): conjugate the derivative, and nothing else."
    frozen_draws = "opslab's own draws, and a Generator passed as an argument"

    def __init__(self, op: Any, args: tuple[Any, ...], wrt: Positions, names: Any = None) -> None:
        self.op, self.name = op, name_of(op)
        self.unchecked: list[str] = []  # what has a gradient, but is no argument
        self._trees = [None] * len(args) if has_rule(op) else args  # a rule takes its lists whole
        self.names: list[str] = []
        self.args: list[Any] = []
        chosen: list[int] = []
        for position, name in enumerate(names or _argument_names(op, len(args))):
            whole = self._trees[position] is None
            parts = [(name, args[position])] if whole else list(leaves(args[position], name))
            for label, leaf in parts:
                if position in (wrt or ()) and (label == name or self.holds_floats(leaf)):
                    chosen.append(len(self.args))
                self.names.append(label)
                self.args.append(leaf)
        self.wrt = None if wrt is None else chosen
        self.varied = list(range(len(self.args))) if wrt is None else chosen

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
        if isinstance(value, list | tuple | dict):
            return any(map(self.holds_floats, value.values() if isinstance(value, dict) else value))
        if isinstance(getattr(value, "dtype", None), np.dtype):
            return is_inexact(value)
        return isinstance(value, float | complex)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.op(*self._arguments(args, [args[i] for i in self.varied]), **kwargs)

    def vjp(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        if has_rule(self.op) or isinstance(self.op, type):  # vjp has a word to say about a class
            return vjp(self.op, *args, **kwargs)

        def function(*varied: Any) -> Any:
            return self.op(*self._arguments(args, varied), **kwargs)

        function.__name__ = self.name
        out, pullback = vjp(function, *[args[i] for i in self.varied])
        return out, lambda g: self._by_position(pullback(g))

    def _arguments(self, args: Sequence[Any], varied: Iterable[Any]) -> list[Any]:
        """Put the `varied` ones among `args`, and all of them back into their lists and dicts."""
        changed = dict(zip(self.varied, varied, strict=True))
        items = (changed.get(position, arg) for position, arg in enumerate(args))
        return [rebuilt(tree, items) for tree in self._trees]

    def _by_position(self, grads: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(map(dict(zip(self.varied, grads, strict=True)).get, range(len(self.args))))


class _Framework(Host):
    """What PyTorch and JAX share: their float arrays are varied, and nothing else."""

    array_type: Any

    def __init__(self, op: Any, args: tuple[Any, ...], wrt: Positions, names: Any = None) -> None:
        super().__init__(op, args, wrt, names)
        self.varied = [i for i in self.varied if self._is_float_array(self.args[i])]

    def _is_float_array(self, value: Any) -> bool:
        raise NotImplementedError

    def _constant(self, value: Any) -> Any:
        """Copy what a call could use up, with floats in double precision."""
        raise NotImplementedError

    def holds_floats(self, value: Any) -> bool:
        return self._is_float_array(value) or super().holds_floats(value)

    def _run(self, varied: Any, args: Any, kwargs: Any) -> tuple[Any, tuple[Any, ...]]:
        """Give the first output, and the others."""
        kwargs = rebuilt(kwargs, (self._constant(leaf) for _, leaf in leaves(kwargs, "")))
        op, *args = map(self._constant, (self.op, *args))
        out = op(*self._arguments(args, varied), **kwargs)
        first, *others = out if isinstance(out, tuple | list) else (out,)
        if not isinstance(first, self.array_type):
            raise TypeError(
                f"{self.name} must return a tensor or array of the kind that it got, or a tuple "
                f"that starts with one; it returned {type(first).__name__}"
            )
        return first, tuple(others)


class Torch(_Framework):
    """A function of tensors, a module or a ``torch.autograd.Function``."""

    frozen_draws = "PyTorch's and opslab's own draws, and a Generator passed as an argument"

    def __init__(self, op: Any, args: tuple[Any, ...], wrt: Positions) -> None:
        self.torch = torch = sys.modules["torch"]
        self.array_type = torch.Tensor
        function: Any = getattr(op, "__self__", op)  # of Function.apply
        if torch.autograd.Function in getattr(function, "__mro__", ()):
            takes_ctx = function.setup_context is torch.autograd.Function.setup_context
            names = _argument_names(function.forward, len(args), skip=takes_ctx)
            super().__init__(function.apply, args, wrt, names)
            self.name = function.__name__
        elif isinstance(op, torch.nn.Module):
            super().__init__(op, args, wrt, _argument_names(op.forward, len(args)))
            if any(parameter.requires_grad for parameter in op.parameters()):
                self.unchecked.append("the module's parameters")
        else:
            super().__init__(op, args, wrt)
        # As in PyTorch, requires_grad chooses the arguments. With none chosen, all are tried.
        self.asked = [i for i in self.varied if wrt is not None or self.args[i].requires_grad]
        self.varied = self.asked or self.varied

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
        return self._array(self.args[position]) if position in self.varied else self.args[position]

    def _array(self, tensor: Any) -> Any:
        if tensor.dtype == self.torch.bfloat16:
            return tensor.float().numpy(force=True).astype(bfloat16())
        return tensor.numpy(force=True)

    def _is_float_array(self, value: Any) -> bool:
        is_tensor = isinstance(value, self.array_type)
        return is_tensor and (value.is_floating_point() or value.is_complex())

    def _constant(self, value: Any) -> Any:
        if isinstance(value, self.torch.Generator):
            return value.clone_state()
        if isinstance(value, self.torch.nn.Module):  # it may change as it runs, as batch norm does
            value = copy.deepcopy(value)
            for tensor in (*value.parameters(), *value.buffers()):
                tensor.data = self._constant(tensor)  # double() would leave out complex ones
            return value
        if self._is_float_array(value):
            wide = self.torch.promote_types(value.dtype, self.torch.float64)
            return value.detach().to(wide, copy=True)
        return value.clone() if isinstance(value, self.array_type) else value

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        # With gradients on: the function may take one itself, as a gradient penalty does.
        return self.vjp(*args, **kwargs)[0]

    def vjp(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        torch = self.torch
        inputs = [torch.tensor(args[i], device=self.args[i].device) for i in self.varied]
        changeable = [tensor.requires_grad_().clone() for tensor in inputs]
        first, others = self._run(changeable, args, kwargs)

        def pullback(g: Any) -> tuple[Any, ...]:
            grads = [None] * len(inputs)
            if first.requires_grad and inputs:
                g = torch.tensor(g, dtype=first.dtype, device=first.device)
                grads = torch.autograd.grad(first, inputs, g, retain_graph=True, allow_unused=True)
            # PyTorch trains on None as on a zero, so where a gradient was asked for, it is one.
            absent = {i: np.zeros_like(args[i]) for i in self.asked}
            pairs = zip(self.varied, grads, strict=True)
            return self._by_position(
                absent.get(i) if d is None else self._array(d) for i, d in pairs
            )

        return (self._array(first), *others), pullback


class Jax(_Framework):
    """A function of JAX arrays, such as a ``jax.custom_vjp``."""

    conjugate_rule = "In JAX the rule is g * f'(z), with no conjugate."

    def __init__(self, op: Any, args: tuple[Any, ...], wrt: Positions) -> None:
        self.jax = sys.modules["jax"]
        self.array_type = self.jax.Array
        super().__init__(op, args, wrt)

    @contextlib.contextmanager
    def session(self) -> Iterator[Callable[[], None]]:
        with frozen() as rewind, self.jax.enable_x64(True):
            yield rewind

    def on_host(self, position: int) -> Any:
        return np.asarray(self.args[position]) if position in self.varied else self.args[position]

    def _is_float_array(self, value: Any) -> bool:
        jnp = self.jax.numpy
        return isinstance(value, self.array_type) and jnp.issubdtype(value.dtype, jnp.inexact)

    def _constant(self, value: Any) -> Any:
        return self.jax.device_put(as_double(value)) if self._is_float_array(value) else value

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        varied = [self.jax.device_put(args[i]) for i in self.varied]
        return self._run(varied, args, kwargs)[0]

    def vjp(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
        varied = [self.jax.device_put(args[i]) for i in self.varied]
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
