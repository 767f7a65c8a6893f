"""Teach HIPS/autograd's traced arrays what ordinary NumPy code expects of an array.

This adds rules and methods, and mends rules that forget a broadcast or a branch cut.
"""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defjvp, defvjp
from autograd.numpy import numpy_wrapper
from autograd.numpy.numpy_boxes import ArrayBox, diff_methods
from autograd.numpy.numpy_vjps import pad_vjp, unbroadcast_f
from autograd.numpy.numpy_vspaces import ArrayVSpace
from autograd.tracer import getval, trace_stack

from opslab._dtypes import bfloat16
from opslab.autodiff._twins import call

# An inner trace needs a higher level than those around it. autograd counts up and down again,
# which gives two traces the same level when threads interleave.
_levels = itertools.count(trace_stack.top + 1)


def new_level() -> int:
    return next(_levels)


def _method(name: str) -> Callable[..., Any]:
    return lambda box, *args, **kwargs: getattr(np, name)(box, *args, **kwargs)


def _lengths(given: tuple[Any, ...]) -> Any:
    """Read ``x.reshape(2, 3)`` as ``x.reshape((2, 3))``."""
    return given[0] if len(given) == 1 else given


def _array_ufunc(box: Any, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    if ufunc is np.sign and anp.iscomplexobj(box):  # which, unlike a real sign, is no constant
        return box / anp.where(box == 0, np.inf, abs(box))
    return _autograds_ufunc(box, ufunc, method, *args, **kwargs)


_autograds_ufunc = ArrayBox.__array_ufunc__
trace_stack.new_trace = lambda: contextlib.nullcontext(new_level())
for _name, _member in {
    "__array_function__": lambda box, function, types, args, kwargs: call(function, args, kwargs),
    "__array_ufunc__": _array_ufunc,
    "__format__": lambda box, spec: format(getval(box), spec),
    "__pos__": lambda box: box,
    "copy": lambda box, order="C": box,
    "conj": lambda box: anp.conj(box) if anp.iscomplexobj(box) else box,
    "conjugate": lambda box: anp.conj(box),
    "real": property(anp.real),
    "imag": property(anp.imag),
    "mT": property(lambda box: anp.swapaxes(box, -1, -2)),
    "flatten": _method("ravel"),
    "reshape": lambda box, *shape, **kwargs: np.reshape(box, _lengths(shape), **kwargs),
    "transpose": lambda box, *axes: np.transpose(box, _lengths(axes) if axes else None),
}.items():
    setattr(ArrayBox, _name, _member)
for _name in {*diff_methods, "dot"} - {"reshape", "transpose", "compress"}:
    setattr(ArrayBox, _name, _method(_name))
ArrayBox.register(bfloat16().type)
ArrayVSpace.register(bfloat16().type)
defjvp(numpy_wrapper._astype, "same")
defvjp(anp.broadcast_to, lambda y, x, shape: unbroadcast_f(x, lambda g: g))
defvjp(anp.arccosh, lambda y, x: lambda g: g / anp.sinh(y))
defjvp(anp.arccosh, lambda t, y, x: t / anp.sinh(y))
defjvp(anp.hypot, lambda t, y, a, b: t * a / y, lambda t, y, a, b: t * b / y)
defvjp(anp.copy, lambda y, x, **_: lambda g: g)
defjvp(anp.copy, "same")
defvjp(anp.flip, lambda y, x, axis=None: lambda g: np.flip(g, axis))
defjvp(anp.flip, "same")
defvjp(anp.pad, lambda y, x, width, mode="constant", **_: pad_vjp(y, x, width, mode))
defjvp(anp.pad, lambda t, y, x, width, mode="constant", **_: anp.pad(t, width, mode))
defvjp(
    anp._original_where,
    None,
    lambda y, chosen, a, b: unbroadcast_f(a, lambda g: anp.where(chosen, g, 0)),
    lambda y, chosen, a, b: unbroadcast_f(b, lambda g: anp.where(chosen, 0, g)),
)
defjvp(
    anp._original_where,
    None,
    lambda t, y, chosen, a, b: anp.where(chosen, t, anp.zeros_like(y)),
    lambda t, y, chosen, a, b: anp.where(chosen, anp.zeros_like(y), t),
)
for _name in "fft", "ifft", "fft2", "ifft2", "fftn", "ifftn", "rfft", "irfft", "rfft2", "irfft2":
    defjvp(getattr(anp.fft, _name), "same")
