"""Teach HIPS/autograd's traced arrays what ordinary NumPy code expects of an array.

This adds rules and methods, and mends those that forget a broadcast. No right result changes.
"""

import contextlib
import importlib
import itertools
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defjvp, defvjp
from autograd.numpy import numpy_wrapper
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.numpy.numpy_vjps import pad_vjp, unbroadcast_f
from autograd.numpy.numpy_vspaces import ArrayVSpace
from autograd.tracer import trace_stack

from opslab._dtypes import bfloat16

# An inner trace needs a higher level than those around it. autograd counts up and down again,
# which gives two traces the same level when threads interleave.
_levels = itertools.count(trace_stack.top + 1)


def new_level() -> int:
    return next(_levels)


def _array_function(box: Any, function: Callable[..., Any], _: Any, args: Any, kwargs: Any) -> Any:
    """Send ``np.where(...)`` and its like to their twins in ``autograd.numpy``."""
    module, name = function.__module__, function.__name__
    twin = None
    if module in ("numpy", "numpy.linalg", "numpy.fft"):
        twin = getattr(importlib.import_module(f"autograd.{module}"), name, None)
    # A primitive looks for boxes among its positional arguments, and else calls NumPy again.
    if twin is None or (hasattr(twin, "fun") and ArrayBox not in map(type, args)):
        raise TypeError(f"{module}.{name} cannot take an ArrayBox in this place")
    if "where" in kwargs:  # which autograd's reductions would ignore
        raise TypeError(f"{module}.{name} cannot take an ArrayBox together with where=")
    return twin(*args, **kwargs)


trace_stack.new_trace = lambda: contextlib.nullcontext(new_level())
for _name, _member in {
    "__array_function__": _array_function,
    "__pos__": lambda box: box,
    "copy": lambda box, order="C": box,
    "conj": lambda box: anp.conj(box) if anp.iscomplexobj(box) else box,
    "conjugate": lambda box: anp.conj(box),
    "dot": lambda box, other: anp.dot(box, other),
    "real": property(anp.real),
    "imag": property(anp.imag),
    "mT": property(lambda box: anp.swapaxes(box, -1, -2)),
}.items():
    if not hasattr(ArrayBox, _name):
        setattr(ArrayBox, _name, _member)
ArrayBox.register(bfloat16().type)
ArrayVSpace.register(bfloat16().type)
defjvp(numpy_wrapper._astype, "same")
defvjp(anp.broadcast_to, lambda y, x, shape: unbroadcast_f(x, lambda g: g))
defvjp(anp.copy, lambda y, x, **_: lambda g: g)
defjvp(anp.copy, "same")
defvjp(anp.flip, lambda y, x, axis=None: lambda g: np.flip(g, axis))
defjvp(anp.flip, "same")
defvjp(anp.pad, lambda y, x, width, mode="constant", **_: pad_vjp(y, x, width, mode))
defjvp(anp.pad, lambda t, y, x, width, mode="constant", **_: anp.pad(t, width, mode))
defvjp(
    anp.where,
    None,
    lambda y, chosen, a, b: unbroadcast_f(a, lambda g: anp.where(chosen, g, 0)),
    lambda y, chosen, a, b: unbroadcast_f(b, lambda g: anp.where(chosen, 0, g)),
)
defjvp(
    anp.where,
    None,
    lambda t, y, chosen, a, b: anp.where(chosen, t, anp.zeros_like(y)),
    lambda t, y, chosen, a, b: anp.where(chosen, anp.zeros_like(y), t),
)
