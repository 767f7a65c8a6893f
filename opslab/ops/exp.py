"""The exponential, and the exponential less one, of real and complex numbers."""

from __future__ import annotations

from typing import Any

from opslab._dtypes import INEXACT, NUMBERS, fractional, native
from opslab.autodiff.rules import Pullback, differentiable_in
from opslab.backends import select
from opslab.ops._operands import elementwise, gradient


@differentiable_in("x")
def exp(x: Any, *, out: Any = None) -> tuple[Any, Pullback]:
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
    return _forward(x, False, out), lambda grad_out: (exp_backward(grad_out, x),)


@differentiable_in("x")
def expm1(x: Any, *, out: Any = None) -> tuple[Any, Pullback]:
    r"""Compute ``exp(x) - 1`` without losing the digits of a small ``x``.

    .. math:: e^{x + iy} - 1 = \operatorname{expm1}(x) \cos y - 2 \sin^2 (y/2) + i \, e^x \sin y

    The error is at most 2 ULP for real input. For complex input it is 4 ULP of the modulus in the
    real part and 4 ULP in the imaginary part. Special values follow the array API standard.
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
    return _forward(x, True, out), lambda grad_out: (exp_backward(grad_out, x),)


def _forward(x: Any, minus_one: bool, out: Any) -> Any:
    backend = select(x)
    x = backend.asarray(x, "x")
    dtype = fractional(x.dtype, "x", NUMBERS)
    return elementwise(backend, lambda y, x: backend.exp(y, x, minus_one), dtype, (x,), out)


def exp_backward(grad_out: Any, x: Any) -> Any:
    """Return ``grad_out * conj(exp(x))``, the gradient of both `exp` and `expm1`.

    It starts from the input: ``expm1(x) + 1`` has no digits left for very negative ``x``.
    """
    backend = select(x)
    x = backend.asarray(x, "x")
    grad = gradient(backend, grad_out, x.shape)
    dtype = native(x.dtype)
    if dtype not in INEXACT:
        return None
    return elementwise(backend, backend.exp_backward, dtype, (x, grad))
