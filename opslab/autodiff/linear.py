"""The linear maps that belong to no operator: new shapes and dtypes, products and conjugates."""

from __future__ import annotations

from typing import Any

import numpy as np

from opslab._dtypes import native, widened
from opslab.autodiff.primitive import Data, Host, Primitive, Spec, Step
from opslab.backends.operands import contiguous, deliver, destination
from opslab.backends.protocol import Backend, Shape


class Reshape(Primitive):
    """The same elements in another shape. It copies only if it must."""

    name = "reshape"

    def run(self, backend: Backend, x: Data, shape: Shape, *, out: Any = None) -> Any:
        x = contiguous(backend, x, native(x.dtype)).reshape(shape)
        if out is None:
            return backend.export(x)
        result, target = destination(backend, out, shape, x.dtype)
        backend.copy(result, x)
        return deliver(backend, result, target, out)

    def transposed(self, host: Host, grad: Any, x: Spec, shape: Shape) -> Any:
        return host.bind(RESHAPE, grad, x.shape)


class Fit(Primitive):
    """Convert, and stretch or sum the axes that differ; for a ``corner``, pad or crop them."""

    name = "fit"

    def run(self, backend: Backend, x: Data, shape: Shape, dtype: np.dtype, corner: bool) -> Any:
        if corner:
            both = tuple(map(slice, map(min, x.shape, shape)))
            result = backend.zeros(shape, dtype)
            backend.copy(result[both], x[both])
            return backend.export(result)
        if any(new == 1 != old for old, new in zip(x.shape, shape, strict=True)):
            x = backend.sum_to(contiguous(backend, x, widened(native(x.dtype))), shape)
        return backend.export(contiguous(backend, x, dtype, shape))

    def plan(self, x: Spec, shape: Shape, dtype: np.dtype, corner: bool) -> Spec:
        return Spec(shape, dtype)

    def transposed(self, host: Host, grad: Any, x: Spec, *settings: Any) -> Any:
        return host.bind(FIT, grad, *x, settings[-1])


RESHAPE, FIT = Reshape(), Fit()


def fitting(old: Spec, new: Spec, corner: bool = False) -> list[Step]:
    """List the steps, if any, that broadcast (or crop) and convert an array."""
    steps: list[Step] = []
    if missing := len(new.shape) - len(old.shape):
        padded = (1,) * missing + old.shape
        steps.append((RESHAPE, old, padded))
        old = Spec(padded, old.dtype)
    return steps if old == new else [*steps, (FIT, old, *new, corner)]


def fit(host: Host, x: Any, new: Spec, corner: bool = False) -> Any:
    """Broadcast (or crop) and convert an array."""
    for linear, *args in fitting(host.spec(x), new, corner):
        x = linear.apply(host, x, *args)
    return x


def unfit(host: Host, grad: Any, old: Spec, corner: bool = False) -> Any:
    """Return the gradient of an array that `fit` has made into the likes of ``grad``."""
    new = host.spec(grad)
    for linear, *args in reversed(fitting(old, new, corner)) if old != new else ():
        grad = linear.transposed(host, grad, *args)
    return grad


class TIMES:
    """The step ``(TIMES, weights)``: the host's own product."""

    @staticmethod
    def apply(host: Host, tangent: Any, weights: Any) -> Any:
        return tangent * weights

    @staticmethod
    def transposed(host: Host, grad: Any, weights: Any) -> Any:
        return grad * weights.conj()


class SHARE:
    """The step ``(SHARE, weights)``: a product with real constants, where 0 stops even a NaN."""

    @staticmethod
    def apply(host: Host, tangent: Any, weights: Any) -> Any:
        return host.xp.where(weights != 0, tangent, 0) * weights

    transposed = apply


class ZERO:
    """The step ``(ZERO,)``."""

    @staticmethod
    def apply(host: Host, tangent: Any) -> Any:
        return host.xp.zeros_like(tangent)

    transposed = apply


class Adjoint:
    """A linear primitive's adjoint, as a step."""

    def __init__(self, linear: Primitive) -> None:
        self.apply, self.transposed = linear.transposed, linear.apply


class CONJUGATE:
    """The step ``(CONJUGATE,)``, which is linear over the reals."""

    @staticmethod
    def apply(host: Host, tangent: Any) -> Any:
        return tangent.conj()

    transposed = apply
