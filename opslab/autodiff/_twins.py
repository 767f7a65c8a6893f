"""Which function stands in for each of NumPy's, when an argument is traced.

Mostly it is the namesake in ``autograd.numpy``. But some of autograd's rules ignore an argument or
hold only for the simplest call, and then give a wrong gradient in silence. Those functions are
written here in terms of sound ones, or refused. tests/autodiff/test_numpy_code.py tries them all.
"""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.tracer import getval, isbox
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

_IGNORED_KEYWORDS = {"where", "initial", "out"}
_IGNORED_SETTINGS = {"A", "K", "forward"}  # orders in memory, and an FFT's norm
_UNSOUND = {np.kron, np.select, np.partition}
_UNSOUND_IF_COMPLEX = {np.linalg.cholesky, np.linalg.pinv}


def call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a NumPy function's twin."""
    module, name = function.__module__, function.__name__
    twin = _OWN.get(function)
    if twin is None and module in ("numpy", "numpy.linalg", "numpy.fft"):
        twin = getattr(importlib.import_module(f"autograd.{module}"), name, None)
    settings = {value for value in (*args, *kwargs.values()) if isinstance(value, str)}
    if (
        twin is None
        or function in _UNSOUND
        or (function in _UNSOUND_IF_COMPLEX and anp.iscomplexobj(args[0]))
        # A primitive looks for boxes among its positional arguments, and else calls NumPy again.
        or (hasattr(twin, "fun") and not any(map(isbox, args)))
        or any(kwargs.get(keyword) is not None for keyword in _IGNORED_KEYWORDS)
        or settings & _IGNORED_SETTINGS
    ):
        raise TypeError(f"{module}.{name} cannot take an ArrayBox in such a call")
    return twin(*args, **kwargs)


def _moved(function: Callable[..., Any], x: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Trace a function that only moves elements, or fills in zeros, by where it puts 1, 2, 3..."""
    if not isbox(x):
        raise TypeError(f"numpy.{function.__name__} takes an ArrayBox only as its first argument")
    numbers = function(np.arange(1, x.size + 1).reshape(x.shape), *args, **kwargs)
    padded = anp.concatenate([np.zeros(1, x.dtype), anp.ravel(x)])
    if isinstance(numbers, list | tuple):
        return type(numbers)(padded[part] for part in numbers)
    return padded[numbers]


def _pad(x: Any, pad_width: Any, mode: str = "constant", **kwargs: Any) -> Any:
    if mode == "constant" and not any(map(isbox, kwargs.values())):
        return anp.pad(x, pad_width, mode, **kwargs)
    if mode not in ("edge", "reflect", "symmetric", "wrap") or kwargs:
        raise TypeError("numpy.pad cannot take an ArrayBox in such a call")
    return _moved(np.pad, x, pad_width, mode)


def _sort(x: Any, axis: int | None = -1) -> Any:
    return np.take_along_axis(x, np.argsort(getval(x), axis, kind="stable"), axis)


def _transpose(x: Any, axes: Any = None) -> Any:
    return anp.transpose(x, None if axes is None else normalize_axis_tuple(axes, x.ndim))


def _trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return anp.sum(np.diagonal(x, offset, axis1, axis2), -1)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    x = x if low is None else np.where(x < low, low, x)
    return x if high is None else np.where(x > high, high, x)


def _axes(x: Any, axis: Any) -> tuple[int, ...]:
    return normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)


def _squared(x: Any) -> Any:
    return anp.real(x * x.conj()) if anp.iscomplexobj(x) else x * x


def _root(x: Any, degree: float = 2) -> Any:
    """Its gradient at 0 is 0, as PyTorch has it for a norm, and not NaN."""
    return anp.where(x == 0, x * 0, anp.where(x == 0, x + 1, x) ** (1 / degree))


def _prod(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Multiply in pairs. autograd's rule divides the product by each factor, which may be 0."""
    for at in _axes(x, axis):
        x = anp.moveaxis(x, at, 0)
        while len(x) != 1:
            if len(x) % 2 or not len(x):
                x = anp.concatenate([x, np.ones((1, *x.shape[1:]), x.dtype)])
            x = x[::2] * x[1::2] if len(x) > 1 else x
        x = anp.moveaxis(x, 0, at)
    return anp.sum(x, axis, keepdims=keepdims)


def _var(x: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    squares = _squared(x - anp.mean(x, axis, keepdims=True))
    count = math.prod(x.shape[at] for at in _axes(x, axis))
    return anp.sum(squares, axis, keepdims=keepdims) / (count - ddof)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    of_vectors = len(_axes(x, axis)) == 1
    if ord in (None, "fro") or (of_vectors and ord == 2):
        return _root(anp.sum(_squared(x), axis, keepdims=keepdims))
    if of_vectors and ord == np.inf:
        return anp.max(abs(x), axis, keepdims=keepdims)
    if of_vectors and ord > 0:
        return _root(anp.sum(abs(x) ** ord, axis, keepdims=keepdims), ord)
    raise TypeError(f"numpy.linalg.norm cannot take an ArrayBox together with ord={ord!r}")


_MOVES: list[Any] = [np.take, np.take_along_axis, np.delete, np.tile, np.repeat, np.roll, np.rot90]
_MOVES += [np.diag, np.diagonal, np.tril, np.triu, np.hsplit, np.unstack, sliding_window_view]
_OWN: dict[Any, Any] = {function: functools.partial(_moved, function) for function in _MOVES} | {
    np.pad: _pad,
    np.sort: _sort,
    np.transpose: _transpose,
    np.trace: _trace,
    np.clip: _clip,
    np.outer: lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    np.prod: _prod,
    np.var: _var,
    np.std: lambda *args, **kwargs: _root(_var(*args, **kwargs)),
    np.linalg.norm: _norm,
}
