"""The host for NumPy and GPU arrays, and the pullback of a single operator on them."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from opslab._dtypes import INEXACT, INT32, NUMBERS, checked, native
from opslab._rng import RngLike, new_key
from opslab.autodiff.linear import fit
from opslab.autodiff.primitive import Primitive, Spec
from opslab.backends import CPU, select
from opslab.backends.operands import contiguous, inverse, unstretched
from opslab.backends.protocol import Array, Backend, Shape

_SMALL = 4096  # elements; a plain copy of so few is quicker than a compact one


def is_traced(x: Any) -> bool:
    """Tell whether ``x`` is one of HIPS/autograd's boxes, without importing it."""
    return type(x) is not np.ndarray and type(x).__name__ == "ArrayBox"


def are_plain(arrays: Sequence[Any]) -> bool:
    """Tell whether the CPU's kernels can have these as they are."""
    for x in arrays:  # noqa: SIM110 (every call comes this way, and a generator is slow)
        if type(x) is not np.ndarray and x is not None:
            return False
    return True


@functools.lru_cache(maxsize=256)
def _spec(shape: Shape, dtype: np.dtype) -> Spec:
    return Spec(shape, native(dtype))


def tracing() -> Any:
    """Return `opslab.autodiff.tracing`, which takes longer to import than all of opslab."""
    name = "opslab.autodiff.tracing"
    return sys.modules.get(name) or importlib.import_module(name)


class Arrays:
    """Implements `opslab.autodiff.primitive.Host`. Plain arrays go straight to the kernels."""

    eager = True
    xp: Any = np

    def bind(self, primitive: Primitive, *args: Any, out: Any = None) -> Any:
        if out is None and are_plain(args[: primitive.arrays]):
            return primitive.run(CPU, *args)
        if any(map(is_traced, args[: primitive.arrays])):
            return tracing().bind(primitive, args, out)
        return primitive(*args) if out is None else primitive(*args, out=out)

    def array(self, x: Any, name: str) -> Any:
        return x if type(x) is np.ndarray or is_traced(x) else select(x).asarray(x, name)

    def beside(self, x: Any, first: Any, name: str) -> Any:
        if type(x) is np.ndarray and type(first) is np.ndarray:
            return x
        return x if is_traced(x) else select(first).asarray(x, name)

    def setting(self, value: Any) -> Any:
        return CPU.asarray(value, "random_u")

    def spec(self, x: Any) -> Spec:
        if type(x) is not np.ndarray:
            x = self.array(x, "an operand")
        return _spec(x.shape, x.dtype)

    def watches(self, *operands: Any) -> bool:
        return not are_plain(operands) and any(map(is_traced, operands))

    def hold(self, x: Any, bound: int | None = None) -> Any:
        return x if x is None else self.array(x, "an operand")  # a trace copies what it keeps

    def constant(self, x: Any) -> Any:
        return tracing().getval(x) if is_traced(x) else x

    def on_host(self, x: Any) -> np.ndarray:
        x = self.array(self.constant(x), "x")
        return np.array(x) if isinstance(x, np.ndarray) else x.device.download(x)

    def ones(self, spec: Spec, beside: Any) -> Any:
        return np.ones(*spec)

    def deterministic(self) -> bool:
        return False

    def key(self, rng: RngLike) -> int:
        return new_key(rng)

    def regions(self, geometry: Any, u: Any, rng: RngLike, x: Any) -> Any:
        return geometry.draw(u, rng, select(x))

    def whereabouts(self, replaying: bool) -> tuple[bool, str | None]:
        return True, None


ARRAYS = Arrays()


class Recorder(Arrays):
    """Runs one operator, whose primitives each take the last one's result, and undoes them.

    It needs no trace, so it is quick, and works on GPU arrays. It owns all that it keeps.
    """

    def __init__(self, backend: Backend, wanted: Collection[int], count: int) -> None:
        self.backend, self.wanted, self.count = backend, wanted, count
        self.calls: list[tuple[Primitive, list[int], tuple[Any, ...]]] = []

    def bind(self, primitive: Primitive, *args: Any, out: Any = None) -> Any:
        if are_plain(args[: primitive.arrays]):
            result, kept = primitive.run_and_keep(self, CPU, *args)
        elif any(map(is_traced, args)):  # this vjp is itself being differentiated
            result = tracing().bind(primitive, args, None)
            kept = primitive.residuals(self, result, *args)
        else:
            args = primitive.converted(self.backend, args)
            result, kept = primitive.run_and_keep(self, self.backend, *args)
        self.result = self.spec(result[0] if primitive.pair else result)
        floats = []
        for n in primitive.wrt:
            if n in self.wanted and (args[n].dtype.kind in "fc" or args[n].dtype in INEXACT):
                floats.append(n)
        if 0 in floats:  # integers have no gradients, and a reshape may be of the indices
            self.calls.append((primitive, floats, kept))
        return result

    def watches(self, *operands: Any) -> bool:
        return True

    def hold(self, x: Any, bound: int | None = None) -> Any:
        if type(x) is np.ndarray and x.size <= _SMALL:
            return x.copy()
        if x is None or is_traced(x):
            return x
        x = self.backend.asarray(x, "an operand")
        if order := self.backend.memory_order(x):  # as it lies, since transposing is slow
            return self.hold(x.transpose(order), bound).transpose(inverse(order))
        compact, narrow = unstretched(x), bound is not None and bound < 2**31 and x.itemsize > 4
        copy = self.backend.empty(compact.shape, INT32 if narrow else native(x.dtype))
        self.backend.copy(copy, compact)
        return copy if compact is x else _stretched(copy, x.shape)

    def pullback(self, grad_out: Any) -> tuple[Any, ...]:
        """Return the gradient, or None, of each positional argument."""
        given = checked_gradient(self.backend, grad_out, self.result)
        grads = [given] + [None] * (self.count - 1)
        for primitive, floats, kept in reversed(self.calls):
            primitive.pull(ARRAYS, grads[0], floats, kept, grads)
        if grads[0] is given:  # editing one must not change the other
            grads[0] = self._copy(given) if self.calls else None
        return tuple(grads)

    def _copy(self, x: Any) -> Any:
        if is_traced(x):
            return x
        copy = self.backend.empty(x.shape, x.dtype)
        self.backend.copy(copy, x)
        return self.backend.export(copy)


def checked_gradient(backend: Backend, grad_out: Any, result: Spec) -> Any:
    """Check the gradient of a result, and give it that dtype. A scalar stands for every element."""
    traced = type(grad_out) is not np.ndarray and is_traced(grad_out)
    grad = grad_out if traced else backend.asarray(grad_out, "grad_out")
    if grad.shape == result.shape and grad.dtype == result.dtype:
        return grad
    checked(grad.dtype, "grad_out", NUMBERS)
    if grad.ndim and grad.shape != result.shape:
        raise ValueError(
            f"grad_out has shape {grad.shape}; it must have the result's, {result.shape}"
        )
    if traced:
        return fit(ARRAYS, grad, result)
    return contiguous(backend, grad, result.dtype, result.shape)


def _stretched(x: Array, shape: Shape) -> Array:
    return np.broadcast_to(x, shape) if type(x) is np.ndarray else x.broadcast_to(shape)
