"""Randomised leaky ReLU: draw the slopes, then multiply."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from opslab._checks import choice, flag, integer, real
from opslab._dtypes import BOOL, HALVES, REALS, checked, fractional
from opslab._rng import RngLike
from opslab.autodiff.linear import TIMES, ZERO, fitting
from opslab.autodiff.primitive import Count, Data, Drawn, Host, Primitive, Spec, Step, Stretched
from opslab.autodiff.rules import operator
from opslab.backends.operands import broadcasts_to, contiguous, elementwise
from opslab.backends.protocol import Array, Backend, Slopes
from opslab.ops import draws


@operator("x")
def rrelu(
    host: Host,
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
) -> Any:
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
        Slopes of your own, which broadcast to ``x``, in either mode. They can be learnt: their
        gradient is that of ``y`` times ``min(x, 0)``.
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
    lower, upper = check_distribution(lower, upper, sample)
    offset, return_noise = (
        integer(offset, "offset", 0, 2**63 - 1),
        flag(return_noise, "return_noise"),
    )
    x = host.array(x, "x")
    noise = None if noise is None else host.beside(noise, x, "noise")
    key = host.key(rng) if flag(training, "training") and noise is None else None
    if draws.OPEN:
        key = _noted(host, x, noise, key, (lower, upper, sample, offset))
    y, used = host.bind(RRELU, x, noise, key, lower, upper, sample, offset, return_noise, out=out)
    if return_noise and noise is not None and host.constant(noise) is not noise:
        used = host.bind(GATE, host.xp.ones_like(y), x, noise, key, lower, upper, sample, offset)
    return (y, used) if return_noise else y


def check_distribution(lower: float, upper: float, sample: str) -> tuple[float, float]:
    """Return the bounds as floats."""
    if type(lower) is not float or type(upper) is not float:
        lower, upper = real(lower, "lower"), real(upper, "upper")
    if not 0 <= lower <= upper <= 1:
        raise ValueError(f"need 0 <= lower <= upper <= 1, not lower={lower} and upper={upper}")
    if choice(sample, "sample", ("slope", "divisor")) == "divisor" and lower == 0:
        raise ValueError("sample='divisor' draws up to 1 / lower, so it needs lower > 0, not 0")
    return lower, upper


def _noted(host: Host, x: Any, noise: Any, key: int | None, settings: tuple[Any, ...]) -> Any:
    """Show the call to those who record, and return the key to use."""
    mode = "given noise" if noise is not None else "evaluation" if key is None else "training"
    shape, dtype = host.spec(x)
    call = dict(zip(("lower", "upper", "sample", "offset"), settings, strict=True))
    call |= {"mode": mode, "dtype": str(fractional(dtype, "x", REALS))}
    given = None if noise is None else host.on_host(noise)
    return draws.note(host, draws.Draw("rrelu", shape, call, key, given), x)


class RRelu(Primitive):
    """``gate(x, x)``, and the noise if it is asked for.

    The slopes are ``noise``, or else follow from ``key``, or else are those of evaluation. Under
    vmap the key has leading axes, and each of its entries serves one sample.
    """

    name = "rrelu"
    wrt = (0, 1)
    pair = True

    def run(
        self,
        backend: Backend,
        x: Data,
        noise: Stretched | None,
        key: Drawn | None,
        lower: float,
        upper: float,
        sample: str,
        offset: Count,
        return_noise: bool,
        *,
        out: Any = None,
    ) -> tuple[Any, Any]:
        dtype = fractional(x.dtype, "x", REALS)
        used = backend.empty(x.shape, dtype) if return_noise else None
        y = _gate(
            backend, dtype, x, None, noise, key, (lower, upper, sample, offset), used, None, out
        )
        return y, None if used is None else backend.export(used)

    def plan(self, x: Spec, *args: Any) -> tuple[Spec, Spec | None]:
        y = Spec(x.shape, fractional(x.dtype, "x", REALS))
        return y, y if args[-1] else None

    def residuals(self, host: Host, result: Any, x: Any, noise: Any, *args: Any) -> tuple[Any, ...]:
        return None, host.hold(x), host.hold(noise), *args[:-1]

    def run_and_keep(self, host: Host, backend: Backend, x: Any, *args: Any) -> Any:
        """The slopes are made again, so the derivative needs only the signs of ``x``."""
        noise, key, *settings, return_noise = args
        if return_noise or not backend.is_contiguous(x):
            return super().run_and_keep(host, backend, x, *args)
        dtype, negative = fractional(x.dtype, "x", REALS), backend.empty(x.shape, BOOL)
        y = _gate(backend, dtype, x, None, noise, key, settings, None, negative)
        return (y, None), (None, negative, host.hold(noise), key, *settings)

    def linearize(self, host: Host, n: int, _: None, x: Any, *rest: Any) -> list[Step]:
        return GATE.linearize(host, 2, x, x, *rest) if n else [(GATE, None, x, *rest)]


class Gate(Primitive):
    """``v`` times the slope where ``x < 0``. ``x`` may also be that condition, contiguous."""

    name = "gate"
    wrt = (0, 1, 2)

    def run(
        self,
        backend: Backend,
        v: Data,
        x: Data,
        noise: Stretched | None,
        key: Drawn | None,
        lower: float,
        upper: float,
        sample: str,
        offset: Count,
    ) -> Any:
        return _gate(backend, v.dtype, x, v, noise, key, (lower, upper, sample, offset))

    def plan(self, v: Spec, *_: Any) -> Spec:
        return v

    def residuals(self, host: Host, y: Any, v: Any, x: Any, noise: Any, *rest: Any) -> Any:
        return None if noise is None else host.hold(v), host.hold(x), host.hold(noise), *rest

    def linearize(self, host: Host, n: int, v: Any, x: Any, noise: Any, *rest: Any) -> list[Step]:
        if n == 0:
            return [(self, None, x, noise, *rest)]
        if n == 1:  # zeros and not None, as in PyTorch, for what only moves the signs
            return [(ZERO,)]
        shape, dtype = host.spec(v)
        negative = x if v is not x and host.spec(x).dtype == BOOL else x < 0
        stretch = fitting(host.spec(noise), Spec(shape, fractional(dtype, "x", REALS)))
        return [*stretch, (TIMES, host.xp.where(negative, v, 0))]

    def transposed(self, host: Host, grad: Any, v: None, x: Any, *rest: Any) -> Any:
        return host.bind(self, grad, x, *rest)


RRELU, GATE = RRelu(), Gate()


def _gate(
    backend: Backend,
    dtype: np.dtype,
    x: Array,
    v: Array | None,
    given: Any,
    key: Any,
    settings: Any,
    noise: Array | None = None,
    negative: Array | None = None,
    out: Any = None,
) -> Any:
    """Return ``v`` or ``x`` times the noise. Fill ``noise`` and ``negative``, if they are given."""
    lower, upper, sample, offset = settings
    if given is not None:
        checked(given.dtype, "noise", REALS)
        if not broadcasts_to(given.shape, x.shape):
            raise ValueError(f"noise has shape {given.shape}; it must broadcast to x's, {x.shape}")
    if key is None:
        slopes, run = _mean_slope(lower, upper, sample, dtype), backend.rrelu
    else:
        slopes = Slopes(lower, upper, sample == "divisor", key, offset)
        run = backend.rrelu if type(key) is int else functools.partial(_by_sample, backend)
    ready = x.dtype == dtype and out is None and backend.is_contiguous(x)
    if ready or (v is not None and x.dtype == BOOL):  # signs must not be converted
        y = backend.empty(x.shape, dtype)
        v = None if v is None else contiguous(backend, v, dtype)
        given = None if given is None else contiguous(backend, given, dtype, x.shape)
        run(y, x, v, given, slopes, noise, negative)
        return backend.export(y)

    def kernel(y: Array, x: Array, v: Array | None, given: Array | None) -> None:
        run(y, x, v, given, slopes, noise, negative)

    any_order = key is None and noise is None  # a drawn slope follows its C-order position
    return elementwise(backend, kernel, dtype, (x, v, given), out, any_order)


@functools.lru_cache(maxsize=64)
def _mean_slope(lower: float, upper: float, sample: str, dtype: np.dtype) -> Slopes:
    mean = 2 / (1 / lower + 1 / upper) if sample == "divisor" else (lower + upper) / 2
    mean = float(dtype.type(mean)) if dtype in HALVES else mean  # once, not by way of float32
    return Slopes(mean, mean)


def _by_sample(
    backend: Backend, y: Array, x: Array, v: Any, given: None, slopes: Any, *rest: Any
) -> None:
    """Run the kernel once for each entry of an array of keys."""
    keys = slopes.key.ravel().tolist() if y.size else []
    rows = [a if a is None or not keys else a.reshape((len(keys), -1)) for a in (y, x, v, rest[0])]
    for i, key in enumerate(keys):
        y, x, v, noise = (a if a is None else a[(slice(i, i + 1),)] for a in rows)
        backend.rrelu(y, x, v, None, slopes._replace(key=key), noise)
