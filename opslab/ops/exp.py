"""The exponential, and the exponential less one, of real and complex numbers."""

from __future__ import annotations

from typing import Any

from opslab._dtypes import NUMBERS, fractional
from opslab.autodiff.linear import CONJUGATE, TIMES, Adjoint
from opslab.autodiff.primitive import Data, Host, Primitive, Spec, Step
from opslab.autodiff.rules import operator
from opslab.backends.operands import elementwise
from opslab.backends.protocol import Backend


@operator("x")
def exp(host: Host, x: Any, *, out: Any = None) -> Any:
    r"""Compute the exponential of each element.

    .. math:: e^{x + iy} = e^x \cos y + i \, e^x \sin y

    The error is at most 2 ULP for real input and 4 ULP in each part for complex input, also where
    :math:`e^x` overflows and a part of the result does not. Special values follow C99 Annex G.
    The gradient is :math:`g \, \overline{e^z}`.

    Parameters
    ----------
    x : array_like
        Real or complex data, which keeps its dtype. Integers become float64.
    out : array, optional
        Where to put the result. It may be or overlap ``x``.

    Returns
    -------
    array

    Examples
    --------
    >>> import opslab
    >>> opslab.exp([0, 1 + 2j])
    array([ 1.        +0.j        , -1.13120438+2.47172667j])
    """
    return host.bind(EXP, host.array(x, "x"), False, out=out)


@operator("x")
def expm1(host: Host, x: Any, *, out: Any = None) -> Any:
    r"""Compute ``exp(x) - 1`` without losing the digits of a small ``x``.

    .. math:: e^{x + iy} - 1 = \operatorname{expm1}(x) \cos y - 2 \sin^2 (y/2) + i \, e^x \sin y

    The error is at most 2 ULP for real input. For complex input it is 4 ULP in the imaginary part
    and 4 ULP of the modulus in the real part, which also keeps digits of its own where it crosses
    zero: its relative error is under 1e-3 in complex64 and 1e-10 in complex128. Special values
    follow the array API standard.
    The gradient is :math:`g \, \overline{e^z}`.

    Parameters
    ----------
    x : array_like
        Real or complex data, which keeps its dtype. Integers become float64.
    out : array, optional
        Where to put the result. It may be or overlap ``x``.

    Returns
    -------
    array

    Examples
    --------
    >>> import opslab
    >>> opslab.expm1([1e-20 + 1e-20j])
    array([1.e-20+1.e-20j])
    """
    return host.bind(EXP, host.array(x, "x"), True, out=out)


class Exp(Primitive):
    """Both derivatives start from the input: ``expm1(x) + 1`` has no digits left at x = -40."""

    name = "exp"

    def run(self, backend: Backend, x: Data, minus_one: bool, *, out: Any = None) -> Any:
        dtype = fractional(x.dtype, "x", NUMBERS)
        return elementwise(backend, lambda y, x: backend.exp(y, x, minus_one), dtype, (x,), out)

    def plan(self, x: Spec, minus_one: bool) -> Spec:
        return Spec(x.shape, fractional(x.dtype, "x", NUMBERS))

    def residuals(self, host: Host, y: Any, x: Any, minus_one: bool) -> tuple[Any]:
        return (host.hold(x),)

    def run_and_keep(self, host: Host, backend: Backend, x: Any, minus_one: bool) -> Any:
        shape, dtype = x.shape, x.dtype
        if fractional(dtype, "x", NUMBERS) != dtype or not backend.is_contiguous(x):
            return super().run_and_keep(host, backend, x, minus_one)
        y, copy = backend.empty(shape, dtype), backend.empty(shape, dtype)
        backend.exp(y, x, minus_one, copy)
        return backend.export(y), (copy,)

    def linearize(self, host: Host, n: int, x: Any) -> list[Step]:
        return [(TIMES_EXP, None, x)]


class ExpBackward(Primitive):
    """``v * conj(exp(x))``."""

    name = "exp_backward"
    wrt = (0, 1)

    def run(self, backend: Backend, v: Data, x: Data) -> Any:
        return elementwise(backend, backend.exp_backward, v.dtype, (x, v))

    def plan(self, v: Spec, x: Spec) -> Spec:
        return v

    def residuals(self, host: Host, y: Any, v: Any, x: Any) -> tuple[Any, Any]:
        return y, host.hold(x)

    def linearize(self, host: Host, n: int, y: Any, x: Any) -> list[Step]:
        return [(CONJUGATE,), (TIMES, y)] if n else [(self, None, x)]

    def transposed(self, host: Host, grad: Any, v: None, x: Any) -> Any:
        return host.bind(self, grad, x.conj())


EXP, TIMES_EXP = Exp(), Adjoint(ExpBackward())
