"""The host for NumPy and GPU arrays, and the pullback of a single operator on them."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from opslab._dtypes import INEXACT, INT32, NUMBERS, checked, native
from opslab._rng import RngLike, new_key
from opslab.autodiff.linear import fit
from opslab.autodiff.primitive import Primitive, Spec
from opslab.backends import CPU, select
from opslab.backends.operands import contiguous, unstretched
from opslab.backends.protocol import Array, Backend, Shape

_SMALL = 4096  # elements; a plain copy of so few is quicker than a compact one


def is_traced(x: Any) -> bool:
    """Tell whether ``x`` is one of HIPS/autograd's boxes, without importing it."""
    return type(x) is not np.ndarray and type(x).__name__ == "ArrayBox"


def tracing() -> Any:
    """Return `opslab.autodiff.tracing`, which takes longer to import than all of opslab."""
    name = "opslab.autodiff.tracing"
    return sys.modules.get(name) or importlib.import_module(name)


class Arrays:
    """Implements `opslab.autodiff.primitive.Host`. Plain arrays go straight to the kernels."""

    eager = True
    xp = np

    def bind(self, primitive: Primitive, *args: Any, out: Any = None) -> Any:
        for x in args[: primitive.operands]:
            if type(x) is not np.ndarray and type(x).__name__ == "ArrayBox":
                return tracing().bind(primitive, args, out)
        return primitive.run(*args) if out is None else primitive.run(*args, out=out)

    def array(self, x: Any, name: str) -> Any:
        return x if type(x) is np.ndarray or is_traced(x) else select(x).asarray(x, name)

    def beside(self, x: Any, first: Any, name: str) -> Any:
        if type(x) is np.ndarray and type(first) is np.ndarray:
            return x
        return x if is_traced(x) else select(first).asarray(x, name)

    def setting(self, value: Any) -> Any:
        return CPU.asarray(value, "random_u")

    def spec(self, x: Any) -> Spec:
        x = self.array(x, "an operand")
        return Spec(x.shape, native(x.dtype))

    def watches(self, *operands: Any) -> bool:
        return any(map(is_traced, operands))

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

    __slots__ = ("backend", "calls")

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.calls: list[tuple[Primitive, tuple[Any, ...], list[int]]] = []

    def bind(self, primitive: Primitive, *args: Any, out: Any = None) -> Any:
        result, kept = primitive.run_and_keep(self, *args)
        floats = [n for n in primitive.wrt if args[n] is not None and self._is_inexact(args[n])]
        if 0 in floats or not self.calls:  # the others only prepare indices
            self.calls.append((primitive, kept, floats))
        return result

    def _is_inexact(self, x: Any) -> bool:
        dtype = x.dtype if type(x) is np.ndarray else self.spec(x).dtype
        return dtype.kind in "fc" or dtype in INEXACT

    def hold(self, x: Any, bound: int | None = None) -> Any:
        if x is None:
            return None
        backend = self.backend
        x = backend.asarray(x, "an operand")
        narrow = bound is not None and bound < 2**31
        if type(x) is np.ndarray and x.size <= _SMALL:
            return x.copy()
        compact = unstretched(x)
        copy = backend.empty(compact.shape, INT32 if narrow and x.itemsize > 4 else native(x.dtype))
        backend.copy(copy, compact)
        return copy if compact is x else _stretched(copy, x.shape)

    def pull(self, grad_out: Any, result: Spec, wanted: Sequence[int]) -> dict[int, Any]:
        """Return the gradients of those ``wanted`` arguments that have one, by position."""
        given = grad = checked_gradient(self.backend, grad_out, result)
        grads: dict[int, Any] = {}
        for primitive, kept, floats in reversed(self.calls):
            if 0 not in floats:
                return {}
            own = floats if len(floats) == 1 else [n for n in floats if n in wanted]
            grads.update(zip(own, primitive.pull(ARRAYS, grad, own, kept), strict=True))
            grad = grads[0]
        if grad is given:  # editing one must not change the other
            grads[0] = given + 0 if is_traced(given) else self.backend.export(self.hold(given))
        return grads


def checked_gradient(backend: Backend, grad_out: Any, result: Spec) -> Any:
    """Check the gradient of a result, and give it that dtype. A scalar stands for every element."""
    grad = grad_out if is_traced(grad_out) else backend.asarray(grad_out, "grad_out")
    if grad.shape == result.shape and grad.dtype == result.dtype:
        return grad
    checked(grad.dtype, "grad_out", NUMBERS)
    if grad.ndim and grad.shape != result.shape:
        raise ValueError(
            f"grad_out has shape {grad.shape}; it must have the result's, {result.shape}"
        )
    if is_traced(grad):
        return fit(ARRAYS, grad, result)
    return contiguous(backend, grad, result.dtype, result.shape)


def _stretched(x: Array, shape: Shape) -> Array:
    return np.broadcast_to(x, shape) if type(x) is np.ndarray else x.broadcast_to(shape)
