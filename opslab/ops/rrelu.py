"""Randomised leaky ReLU: draw the slopes, then multiply."""

from __future__ import annotations

from typing import Any

import numpy as np

from opslab._checks import choice, flag, integer, real
from opslab._dtypes import HALVES, INEXACT, REALS, checked, fractional, native
from opslab._rng import RngLike, generator
from opslab.autodiff.rules import Pullback, differentiable_in
from opslab.backends import select
from opslab.backends.protocol import Array, Backend, Slopes
from opslab.ops._operands import broadcasts_to, elementwise, gradient


@differentiable_in("x")
def rrelu(
    x: Any,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    *,
    sample: str = "slope",
    rng: RngLike = None,
    offset: int = 0,
    noise: Any = None,
    return_noise: bool = False,
    out: Any = None,
) -> tuple[Any, Pullback]:
    r"""Apply a leaky ReLU whose slope is drawn anew for each element.

    .. math:: y_i = x_i n_i, \qquad n_i = \begin{cases} a_i & x_i < 0 \\ 1 & \text{otherwise}
              \end{cases}

    The noise :math:`n` is also the gradient, so that is 1 at 0, -0 and NaN.

    Parameters
    ----------
    x : array_like
        Real data. Floats keep their dtype; integers become float64.
    lower, upper : float
        Bounds of the slope, with ``0 <= lower <= upper <= 1``.
    training : bool
        Draw the slopes. In evaluation every element gets the same one.
    sample : {"slope", "divisor"}
        ``"slope"`` draws :math:`a \sim U(l, u)` and evaluates with :math:`(l + u) / 2`, as Paddle
        and PyTorch do. ``"divisor"`` draws :math:`1/a \sim U(1/u, 1/l)` and evaluates with
        :math:`2 / (1/l + 1/u)`, as Xu et al. (arXiv:1505.00853) did; it needs ``lower > 0``.
    rng : None, seed or Generator
        Where the draw's key comes from. None is the global generator: see `seed`.
    offset : int
        The element at C-order position ``i`` gets slope number ``offset + i``, so the chunks of an
        array can be given the same slopes as the whole. Below ``2**63``.
    noise : array_like, optional
        Slopes of your own, which broadcast to ``x``, in either mode. They get no gradient.
    return_noise : bool
        Return the noise too.
    out : array, optional
        Where to put the result. It may be or overlap an input.

    Returns
    -------
    y : array
    noise : array
        Only with ``return_noise``. It has ``y``'s dtype, and ``y == x * noise`` exactly.

    Examples
    --------
    >>> import opslab
    >>> opslab.rrelu([-4.0, 0.0, 2.0], 0.25, 0.75, training=False)
    array([-2.,  0.,  2.])
    >>> y, noise = opslab.rrelu([-1.0, -1.0, 2.0], rng=0, return_noise=True)
    >>> bool(noise[0] != noise[1]), float(noise[2])
    (True, 1.0)
    """
    drawn = flag(training, "training") and noise is None
    slopes = draw_slopes(lower, upper, drawn, sample, rng, offset)
    result = apply_slopes(x, slopes, noise, flag(return_noise, "return_noise"), out)
    return result, lambda grad_out: (rrelu_backward(grad_out, x, slopes, noise),)


def check_distribution(lower: float, upper: float, sample: str) -> tuple[float, float, bool]:
    """Return the bounds as floats, and whether it is the divisor that is uniform."""
    lower, upper = real(lower, "lower"), real(upper, "upper")
    if not 0 <= lower <= upper <= 1:
        raise ValueError(f"need 0 <= lower <= upper <= 1, not lower={lower} and upper={upper}")
    divisor = choice(sample, "sample", ("slope", "divisor")) == "divisor"
    if divisor and lower == 0:
        raise ValueError("sample='divisor' draws up to 1 / lower, so it needs lower > 0, not 0")
    return lower, upper, divisor


def draw_slopes(
    lower: float, upper: float, training: bool, sample: str, rng: RngLike, offset: int
) -> Slopes:
    """Draw the key from which all the slopes follow, or fix the slope of evaluation."""
    lower, upper, divisor = check_distribution(lower, upper, sample)
    offset = integer(offset, "offset", 0, 2**63 - 1)
    if training:
        return Slopes(lower, upper, divisor, int(generator(rng).random() * 2**53), offset)
    mean = 2 / (1 / lower + 1 / upper) if divisor else (lower + upper) / 2
    return Slopes(mean, mean)


def apply_slopes(
    x: Any, slopes: Slopes, noise: Any = None, return_noise: bool = False, out: Any = None
) -> Any:
    """Compute `rrelu` for a draw that has been made."""
    backend = select(x)
    x = backend.asarray(x, "x")
    dtype = fractional(x.dtype, "x", REALS)
    kept = backend.empty(x.shape, dtype) if return_noise else None
    y = _times_noise(backend, x, None, dtype, slopes, noise, kept, out)
    return (y, backend.export(kept)) if return_noise else y


def rrelu_backward(grad_out: Any, x: Any, slopes: Slopes, noise: Any = None) -> Any:
    """Return ``grad_out * noise``. The noise is made again, which is cheaper than storing it."""
    backend = select(x)
    x = backend.asarray(x, "x")
    grad = gradient(backend, grad_out, x.shape)
    dtype = native(x.dtype)
    return _times_noise(backend, x, grad, dtype, slopes, noise) if dtype in INEXACT else None


def _times_noise(
    backend: Backend,
    x: Array,
    grad: Array | None,
    dtype: np.dtype,
    slopes: Slopes,
    given: Any,
    kept: Array | None = None,
    out: Any = None,
) -> Any:
    if given is not None:
        given = backend.asarray(given, "noise")
        checked(given.dtype, "noise", REALS)
        if not broadcasts_to(given.shape, x.shape):
            raise ValueError(f"noise has shape {given.shape}; it must broadcast to x's, {x.shape}")
    if slopes.key is None and dtype in HALVES:
        rounded = float(dtype.type(slopes.lower))  # once, not by way of float32
        slopes = Slopes(rounded, rounded)

    def kernel(result: Array, x: Array, grad: Array | None, given: Array | None) -> None:
        backend.rrelu(result, x, grad, given, slopes, kept)

    any_order = slopes.key is None and kept is None  # a drawn slope follows the C-order position
    return elementwise(backend, kernel, dtype, (x, grad, given), out, any_order=any_order)
