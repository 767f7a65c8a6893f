"""Teach HIPS/autograd's traced arrays what ordinary NumPy code expects of an array.

This adds rules and methods, and mends those that forget a broadcast or divide by zero.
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
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from opslab._dtypes import bfloat16

# An inner trace needs a higher level than those around it. autograd counts up and down again,
# which gives two traces the same level when threads interleave.
_levels = itertools.count(trace_stack.top + 1)


def new_level() -> int:
    return next(_levels)


def _prod(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """Multiply in pairs. autograd's rule divides the product by each factor, which may be 0."""
    for at in normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim):
        x = anp.moveaxis(x, at, 0)
        while len(x) != 1:
            if len(x) % 2 or not len(x):
                x = anp.concatenate([x, np.ones((1, *x.shape[1:]), x.dtype)])
            x = x[::2] * x[1::2] if len(x) > 1 else x
        x = anp.moveaxis(x, 0, at)
    return anp.sum(x, axis, keepdims=keepdims)


def _take(x: Any, indices: Any, axis: int | None = None) -> Any:
    x, axis = (anp.ravel(x), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    return x[(*[slice(None)] * axis, np.asarray(indices))]


def _take_along_axis(x: Any, indices: Any, axis: int | None = -1) -> Any:
    return _take(x, np.take_along_axis(np.arange(x.size).reshape(x.shape), indices, axis))


_OWN_TWINS = {np.prod: _prod, np.take: _take, np.take_along_axis: _take_along_axis}


def _array_function(box: Any, function: Callable[..., Any], _: Any, args: Any, kwargs: Any) -> Any:
    """Send ``np.where(...)`` and its like to their twins in ``autograd.numpy``."""
    module, name = function.__module__, function.__name__
    twin = _OWN_TWINS.get(function)
    if twin is None and module in ("numpy", "numpy.linalg", "numpy.fft"):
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
ArrayBox.prod, ArrayBox.take = _prod, _take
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
