"""Backward rules: how an operator declares one, and how ``vjp`` runs it.

A rule is a function that returns its result together with a pullback: a closure that maps the
gradient of the result to the gradients of the arguments.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from contextvars import ContextVar
from types import MethodType
from typing import Any, ParamSpec, TypeAlias, TypeVar

from opslab._dtypes import INEXACT, native

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Pullback: TypeAlias = Callable[[Any], tuple[Any, ...]]
Rule: TypeAlias = Callable[Parameters, tuple[Result, Pullback | None]]

# True inside vjp, where an operator must keep what its pullback needs (max pooling's mask).
recording: ContextVar[bool] = ContextVar("recording", default=False)


def differentiable(rule: Rule[Parameters, Result]) -> Callable[Parameters, Result]:
    r"""Make an operator from a function that returns ``(result, pullback)``.

    Calling the operator gives the result alone; `vjp` and `gradcheck` use the pullback too.

    Parameters
    ----------
    rule : callable
        Its pullback takes the gradient :math:`g` of the result and returns a tuple with the
        gradient of each positional argument, :math:`g \, \overline{f'(x)}`, or None where there is
        none. Trailing Nones may be left out. Keyword-only arguments are constants.

    Returns
    -------
    callable
        The operator.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> @opslab.differentiable
    ... def square(x):
    ...     return x * x, lambda g: (2 * np.conj(x) * g,)
    >>> square(3.0)
    9.0
    >>> y, pullback = opslab.vjp(square, np.array([3.0]))
    >>> pullback(np.ones(1))
    (array([6.]),)
    """
    if not callable(rule):
        raise TypeError(f"differentiable takes a function, not {rule!r}")

    @functools.wraps(rule)
    def op(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return _result_and_pullback(rule, rule(*args, **kwargs))[0]

    return _declared(op, rule)


def _declared(
    op: Callable[Parameters, Result], rule: Callable[..., Any]
) -> Callable[Parameters, Result]:
    """Give an operator the attributes that `vjp` reads."""
    signature = inspect.signature(rule)
    positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
    vars(op).update(
        rule=rule,
        gradient_names=(),
        positional_names={p.name for p in signature.parameters.values() if p.kind is positional},
        __signature__=signature.replace(return_annotation=signature.empty),
    )
    return op


def differentiable_in(
    *names: str,
) -> Callable[[Rule[Parameters, Result]], Callable[Parameters, Result]]:
    """Like `differentiable`, for an operator that knows which of its arguments get gradients."""

    def decorate(rule: Rule[Parameters, Result]) -> Callable[Parameters, Result]:
        @functools.wraps(rule)
        def op(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            return rule(*args, **kwargs)[0]

        vars(_declared(op, rule)).update(gradient_names=names, positional_names=())
        return op

    return decorate


def vjp(op: Callable[..., Any], /, *args: Any, **kwargs: Any) -> tuple[Any, Pullback]:
    r"""Run an operator, and return its result with its backward pass.

    The pullback computes the vector-Jacobian product :math:`g \mapsto J^H g`. For complex input
    that is :math:`g \, \overline{f'(z)}`, as in Paddle and PyTorch.

    Parameters
    ----------
    op : callable
        An operator, a layer, or a function made with `differentiable`.
    *args, **kwargs
        Its arguments. Those that get a gradient must be positional, and ``out=`` is refused.

    Returns
    -------
    out
        What ``op(*args, **kwargs)`` returns.
    pullback : callable
        Takes the gradient of ``out`` (of its first item, if it is a pair) and returns a tuple with
        one entry per positional argument: its gradient, or None. It uses the forward call's draw.
        It may read the arguments again, so change them only after its last call.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> y, pullback = opslab.vjp(opslab.rrelu, np.array([-2.0, 3.0]), 0.25, 0.25)
    >>> y
    array([-0.5,  3. ])
    >>> pullback(np.ones(2))
    (array([0.25, 1.  ]), None, None)
    """
    if isinstance(op, functools.partial) and not op.args:
        return vjp(op.func, *args, **{**op.keywords, **kwargs})
    rule = getattr(op, "rule", None)
    # functools.wraps copies an operator's rule onto a wrapper, which may compute something else.
    if rule is None or isinstance(op, type) or getattr(op, "__wrapped__", rule) is not rule:
        raise TypeError(
            f"{op!r} has no backward rule: pass an opslab operator, a layer, "
            "or a function decorated with @opslab.differentiable"
        )
    if type(op) is MethodType:
        rule = functools.partial(rule, op.__self__)
    if kwargs:
        _check_keywords(op, kwargs)

    token = recording.set(True)
    try:
        out, backward = _result_and_pullback(op, rule(*args, **kwargs))
    finally:
        recording.reset(token)
    if backward is None:
        raise TypeError(f"{_name(op)} has no gradient with these arguments: it reinterprets bytes")
    return out, functools.partial(_pull_back, op, backward, len(args))


def _pull_back(op: Any, backward: Pullback, count: int, grad_out: Any) -> tuple[Any, ...]:
    grads = backward(grad_out)
    if not isinstance(grads, (tuple, list)):
        raise TypeError(
            f"the pullback of {_name(op)} must return a tuple, one gradient per argument, "
            f"such as (grad_x,); it returned {type(grads).__name__}"
        )
    if len(grads) > count and any(grad is not None for grad in grads[count:]):
        raise ValueError(
            f"the pullback of {_name(op)} returned {len(grads)} gradients for {count} positional "
            "arguments; pass every argument that has a gradient by position"
        )
    return (*grads, *(None,) * count)[:count]


def _check_keywords(op: Any, kwargs: dict[str, Any]) -> None:
    if kwargs.get("out") is not None:
        raise ValueError("out= could overwrite what the backward pass needs; leave it out")
    declared: Collection[str] = getattr(op, "gradient_names", ())
    possible: Collection[str] = getattr(op, "positional_names", ())
    for name, value in kwargs.items():
        if name in declared or (name in possible and _is_inexact_array(value)):
            raise ValueError(
                f"{name} is given by keyword, so it would get no gradient; pass it by position"
            )


def _is_inexact_array(value: Any) -> bool:
    return getattr(value, "ndim", 0) > 0 and native(value.dtype) in INEXACT


def _result_and_pullback(op: Any, returned: Any) -> tuple[Any, Pullback | None]:
    if type(returned) is tuple and len(returned) == 2:
        pullback = returned[1]
        if pullback is None or callable(pullback):
            return returned
    raise TypeError(f"{_name(op)} must return (result, pullback), where pullback is a function")


def _name(op: Any) -> str:
    return getattr(op, "__name__", type(op).__name__)
