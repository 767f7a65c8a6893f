"""`vjp`, `grad` and `jvp`."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from opslab._checks import integers, is_sequence
from opslab._dtypes import INEXACT, native
from opslab.autodiff.arrays import Recorder, is_traced, tracing
from opslab.autodiff.rules import Pullback, declared, name_of, run_rule_on_copies
from opslab.backends import select


def vjp(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
    r"""Run a function, and return its result with its backward pass.

    The pullback computes the vector-Jacobian product :math:`g \mapsto J^H g`. For complex input
    that is :math:`g \, \overline{f'(z)}`, as in Paddle and PyTorch.

    Parameters
    ----------
    f : callable
        An operator, a layer, a `differentiable` function, or any function made of those and of
        NumPy code.
    *args, **kwargs
        Its arguments. Those that get a gradient must be positional.

    Returns
    -------
    out
        What ``f(*args, **kwargs)`` returns.
    pullback : callable
        Takes the gradient of ``out`` (of its first item, if it is a tuple) and returns a tuple with
        one entry per positional argument: its gradient, or None. It uses the forward call's draws
        and data, whatever has been changed since.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> y, pullback = opslab.vjp(opslab.rrelu, np.array([-2.0, 3.0]), 0.25, 0.25)
    >>> y
    array([-0.5,  3. ])
    >>> pullback(np.ones(2))
    (array([0.25, 1.  ]), None, None)
    >>> y, pullback = opslab.vjp(lambda x: opslab.expm1(2 * x), np.zeros(2))
    >>> pullback(np.ones(2))
    (array([2., 2.]),)
    """
    if type(f) is functools.partial and not f.args:
        return vjp(f.func, *args, **{**f.keywords, **kwargs})
    if definition := declared(f, "definition"):
        if kwargs:
            _check_keywords(kwargs, definition.wrt.values())
            if "autograd" in sys.modules and any(map(is_traced, kwargs.values())):
                return tracing().vjp(f, args, kwargs, definition.wrt)
        recorder = Recorder(select(args[0] if args else None), definition.wrt, len(args))
        return definition.body(recorder, *args, **kwargs), recorder.pullback
    if rule := declared(f, "rule"):
        _check_keywords(kwargs, _float_arrays(f, kwargs))
        if not any(map(is_traced, args)):
            return run_rule_on_copies(rule, args, kwargs)
    return tracing().vjp(_checked_function(f), args, kwargs, range(len(args)))


def grad(f: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    r"""Return the function that computes the gradient of ``f``, a real number.

    For a complex argument :math:`z = x + iy` it is :math:`\partial f / \partial x +
    i \, \partial f / \partial y`, the direction of steepest ascent.

    Parameters
    ----------
    f : callable
        Any function that `vjp` takes, such as one that calls `grad` itself.
    argnums : int or sequence of int
        The positions of the arguments to differentiate. Each is a float, an array of floats, or
        lists, tuples and dicts of such arrays.

    Returns
    -------
    callable
        It takes ``f``'s arguments. It returns a gradient with its argument's structure, shapes and
        dtypes, or a tuple of gradients if ``argnums`` is a sequence.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> def loss(w):
    ...     return np.sum(opslab.rrelu(w, 0.5, 0.5) ** 2)
    >>> opslab.grad(loss)(np.array([-2.0, 3.0]))
    array([-1.,  6.])
    >>> float(opslab.grad(opslab.grad(loss))(-2.0))
    0.5
    """
    _checked_function(f)
    numbers = integers(argnums, "argnums")

    def gradient(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= n < len(args) for n in numbers):
            raise ValueError(f"argnums is {argnums!r}, but {len(args)} arguments are positional")
        positions = [n % len(args) for n in numbers]
        out, pullback = tracing().vjp(f, args, kwargs, set(positions))
        y = out[0] if isinstance(out, tuple) else out
        if np.shape(y) or np.iscomplexobj(y):
            kind = f"an array of shape {np.shape(y)}" if np.shape(y) else "a complex number"
            raise ValueError(
                f"grad needs a function that returns one real number, but {name_of(f)} returned "
                f"{kind}; reduce it to one, or use vjp"
            )
        grads = pullback(1.0)
        for n in positions:
            if grads[n] is None:
                raise TypeError(
                    f"argument {n} holds no floats, so it has no gradient; pass 3.0 for 3, or "
                    "x.astype(float)"
                )
        return tuple([grads[n] for n in positions]) if is_sequence(argnums) else grads[positions[0]]

    gradient.__name__ = gradient.__qualname__ = f"grad({name_of(f)})"
    return gradient


def jvp(f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    r"""Run a function, and with it its derivative along one direction: forward mode.

    .. math:: J t = \lim_{h \to 0} \frac{f(x + h t) - f(x)}{h}

    Parameters
    ----------
    f : callable
        Any function that `vjp` takes.
    primals : tuple
        Its positional arguments.
    tangents : tuple
        One for each, of the same structure and shapes. None holds an argument still.

    Returns
    -------
    out
        What ``f(*primals)`` returns.
    tangent
        It has ``out``'s structure, shapes and dtypes, and None for what is not floats.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.jvp(opslab.expm1, (np.zeros(2),), (np.array([1.0, 2.0]),))
    (array([0., 0.]), array([1., 2.]))
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("primals and tangents must be tuples, as in jvp(f, (x,), (t,))")
    if len(primals) != len(tangents):
        raise ValueError(
            f"there are {len(primals)} primals and {len(tangents)} tangents; give one tangent for "
            "each, and None to hold it still"
        )
    return tracing().jvp(_checked_function(f), tuple(primals), tuple(tangents))


def _checked_function(f: Any) -> Callable[..., Any]:
    if isinstance(f, type):
        raise TypeError(f"{f.__name__} is a class; pass an instance, such as {f.__name__}()")
    if not callable(f):
        raise TypeError(f"the first argument must be a function, not {type(f).__name__}")
    return f


def _check_keywords(kwargs: dict[str, Any], with_gradients: Collection[str]) -> None:
    if kwargs.get("out") is not None:
        raise ValueError("out= could overwrite what the backward pass needs; leave it out")
    for name in with_gradients:
        if name in kwargs:
            raise ValueError(
                f"{name} is given by keyword, so it would get no gradient; pass it by position"
            )


def _float_arrays(f: Any, kwargs: dict[str, Any]) -> list[str]:
    """Name the arrays of floats that could have been given by position."""
    return [
        name
        for name, value in kwargs.items()
        if getattr(value, "ndim", 0) and native(value.dtype) in INEXACT
        if (parameter := inspect.signature(f).parameters.get(name))
        and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]
