"""exp and expm1, real and complex. They are accurate by brute force: work wider, round once."""

import decimal
from collections.abc import Callable
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike

from ._common import Array, deliver, floating


def complex_exp(x: Array, y: Array) -> tuple[Array, Array]:
    """The real and imaginary parts of ``exp(x + iy) = exp(x) (cos y + i sin y)``."""
    half = np.exp(x / 2)  # exp(x) may overflow where exp(x) cos y does not
    real, imag = half * np.cos(y) * half, half * np.sin(y) * half
    # An infinite x decides the length even when y gives no direction (C99, Annex G).
    aimless = np.isinf(x) & ~np.isfinite(y)
    real = np.where(aimless, half, real)
    imag = np.where(aimless & (x < 0), 0, imag)
    return real, np.where(y == 0, y, imag)  # a real input stays real, though inf * 0 is NaN


def complex_expm1(x: Array, y: Array) -> tuple[Array, Array]:
    """The parts of ``exp(x + iy) - 1``. Near 0, the 1 is cancelled on paper, not in floats."""
    real, imag = complex_exp(x, y)
    near_zero = np.expm1(x) * np.cos(y) - 2 * np.sin(y / 2) ** 2
    real = np.where(abs(x) < 1, near_zero, real - 1)
    # Along the curve exp(x) cos y = 1, two terms of about this size cancel each other.
    cancelled = abs(real) < np.minimum(x, 1) / 1000
    real[cancelled] = list(map(_real_part_in_decimals, x[cancelled], y[cancelled]))
    return real, imag


def _real_part_in_decimals(x: float, y: float) -> float:
    """``exp(x) cos y - 1``, with far more digits than can cancel."""
    angle = Decimal(float(y))
    with decimal.localcontext(decimal.Context(prec=100 + 4 * abs(angle.adjusted()))):
        halvings = int(angle).bit_length() + 8
        angle /= 2**halvings
        cosine, term, n = Decimal(0), Decimal(1), 0
        while cosine + term != cosine:  # Taylor's series
            cosine, n = cosine + term, n + 2
            term *= -angle * angle / (n * (n - 1))
        for _ in range(halvings):
            cosine = 2 * cosine * cosine - 1
        return float(Decimal(float(x)).exp() * cosine - 1)


def exp(x: ArrayLike, *, out: Array | None = None) -> Array:
    """e to the power `x`.

    >>> exp([100 + 0j])
    array([2.68811714e+43+0.j])
    """
    return deliver(_rounded_once(np.exp, complex_exp, floating(x)), out)


def expm1(x: ArrayLike, *, out: Array | None = None) -> Array:
    """``exp(x) - 1``, with every digit even near 0.

    >>> expm1([1e-20 + 1e-20j])
    array([1.e-20+1.e-20j])
    """
    return deliver(_rounded_once(np.expm1, complex_expm1, floating(x)), out)


def exp_backward(grad: Array, x: ArrayLike) -> Array:
    """The gradient times the conjugate of the derivative, which is exp itself.

    >>> exp_backward(np.ones(1), [0.5j * np.pi]).round()
    array([0.-1.j])
    """
    return grad * np.conj(exp(x))


def expm1_backward(grad: Array, x: ArrayLike) -> Array:
    """The same as exp's. ``expm1(x) + 1`` is equal on paper, but is 0 for very negative `x`.

    >>> expm1_backward(np.ones(1), [-40.0])
    array([4.24835426e-18])
    """
    return exp_backward(grad, x)


def _rounded_once(
    real_function: Callable[[Array], Array],
    complex_function: Callable[[Array, Array], tuple[Array, Array]],
    z: Array,
) -> Array:
    wide = np.longdouble if z.real.dtype == np.float64 else np.float64
    result = np.empty(z.shape, z.dtype)
    with np.errstate(all="ignore"):
        if np.iscomplexobj(z):
            result.real, result.imag = complex_function(z.real.astype(wide), z.imag.astype(wide))
        else:
            result[...] = real_function(z.astype(wide))
    return result
