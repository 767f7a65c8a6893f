"""The two ways in which a function gets a derivative: from primitives, or from a pullback."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate, NamedTuple

import numpy as np

from opslab.autodiff.arrays import ARRAYS, tracing
from opslab.autodiff.primitive import Host

type Pullback = Callable[[Any], tuple[Any, ...]]


class Definition(NamedTuple):
    """An operator of ours, as it runs on any host."""

    body: Callable[..., Any]  # takes the host, then the operator's own arguments
    wrt: dict[int, str]  # the positional arguments that have gradients


def operator[**Parameters, Result](
    *names: str,
) -> Callable[[Callable[Concatenate[Host, Parameters], Result]], Callable[Parameters, Result]]:
    """Publish ``body(host, ...)``, which checks, draws and binds, as a function of arrays.

    ``names`` are the arguments that `vjp` gives gradients. They have the same positions as in the
    primitives that the body binds, each of which takes the last one's result first.
    """

    def decorate(
        body: Callable[Concatenate[Host, Parameters], Result],
    ) -> Callable[Parameters, Result]:
        @functools.wraps(body)
        def op(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            return body(ARRAYS, *args, **kwargs)

        signature = inspect.signature(body)
        own = list(signature.parameters.values())[1:]
        wrt = {n: parameter.name for n, parameter in enumerate(own) if parameter.name in names}
        vars(op).update(
            definition=Definition(body, wrt), __signature__=signature.replace(parameters=own)
        )
        return op

    return decorate


def differentiable[**Parameters, Result](
    rule: Callable[Parameters, tuple[Result, Pullback]],
) -> Callable[Parameters, Result]:
    r"""Make an operator from a function that returns ``(result, pullback)``.

    Calling the operator gives the result alone; `vjp`, `grad` and `gradcheck` use the pullback too.
    `jvp` and higher orders differentiate the rule itself, so they need one that can be traced.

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
        if "autograd" in sys.modules and tracing().holds_boxes((args, kwargs)):
            return tracing().bind_rule(rule, args, kwargs)
        return run_rule(rule, args, kwargs)[0]

    signature = inspect.signature(rule)
    vars(op).update(rule=rule, __signature__=signature.replace(return_annotation=signature.empty))
    return op


def run_rule(
    rule: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Pullback]:
    """Call a user's rule. Its pullback then gives one entry for each positional argument."""
    returned, count = rule(*args, **kwargs), len(args)
    if not (type(returned) is tuple and len(returned) == 2 and callable(returned[1])):
        raise TypeError(
            f"{name_of(rule)} must return (result, pullback), where pullback is a function"
        )

    def pullback(grad_out: Any) -> tuple[Any, ...]:
        grads = returned[1](grad_out)
        if not isinstance(grads, (tuple, list)):
            raise TypeError(
                f"the pullback of {name_of(rule)} must return a tuple, one gradient per argument, "
                f"such as (grad_x,); it returned {type(grads).__name__}"
            )
        if any(grad is not None for grad in grads[count:]):
            raise ValueError(
                f"the pullback of {name_of(rule)} returned {len(grads)} gradients for {count} "
                "positional arguments; pass every argument that has a gradient by position"
            )
        return (*grads, *(None,) * count)[:count]

    return returned[0], pullback


def run_rule_on_copies(
    rule: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Pullback]:
    """Like `run_rule`, but the caller holds no array that the pullback may read."""
    result, pullback = run_rule(rule, copied(args), copied(kwargs))
    return copied(result), pullback


def copied(tree: Any) -> Any:
    """Copy the NumPy arrays in nested tuples, lists and dicts."""
    return tree_map(lambda x: x.copy(order="K") if isinstance(x, np.ndarray) else x, tree)


def tree_map(function: Callable[..., Any], tree: Any) -> Any:
    """Apply a function to all that nested tuples, lists and dicts hold."""
    if isinstance(tree, dict):
        return {key: tree_map(function, value) for key, value in tree.items()}
    if isinstance(tree, (tuple, list)):
        items = [tree_map(function, item) for item in tree]
        return getattr(tree, "_make", type(tree))(items)
    return function(tree)


def declared(f: Any, attribute: str) -> Any:
    """Return an operator's ``definition`` or a user's ``rule``, if ``f`` has one."""
    found = getattr(f, attribute, None)
    if found is None or isinstance(f, type):
        return None
    # functools.wraps copies attributes onto a wrapper, which may compute something else.
    own = found.body if type(found) is Definition else found
    if getattr(f, "__wrapped__", own) is not own:
        return None
    return functools.partial(found, f.__self__) if type(f) is MethodType else found


def has_rule(f: Any) -> bool:
    """Tell an operator, a layer or a `differentiable` function from a plain function."""
    if isinstance(f, functools.partial):
        return has_rule(f.func)
    return bool(declared(f, "definition") or declared(f, "rule"))


def name_of(f: Any) -> str:
    return getattr(f, "__name__", type(f).__name__)
