"""Differentiate any function of NumPy arrays, by tracing it with HIPS/autograd.

autograd follows JAX, whose complex gradients are the conjugates of ours. So a gradient is
conjugated wherever it crosses between the two, by a call that an outer trace can follow.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from traceback import walk_tb
from typing import Any

import numpy as np
from autograd.core import JVPNode, VJPNode, add_outgrads
from autograd.extend import defjvp_argnums, defvjp_argnums
from autograd.tracer import getval, isbox, new_box, notrace_primitives, primitive
from autograd.util import toposort

from opslab._dtypes import INEXACT, NUMBERS, checked, native
from opslab.autodiff._boxes import new_level
from opslab.autodiff.arrays import ARRAYS, checked_gradient
from opslab.autodiff.linear import fit
from opslab.autodiff.primitive import Primitive
from opslab.autodiff.rules import Pullback, copied, name_of, run_rule, run_rule_on_copies, tree_map
from opslab.backends import CPU
from opslab.backends.protocol import on_gpu

_ADVICE = (
    "Write it with opslab's operators and NumPy's functions that return new arrays (for SciPy's, "
    "import autograd.scipy). Do not assign into an array, or pass a traced one to np.array, "
    "np.asarray, float, math or out=: np.where and np.stack do that work. Give settings by "
    "keyword. Wrap any other step in @opslab.differentiable"
)
_UNTRACEABLE = re.compile(
    "ArrayBox|array element with a sequence|[JV]{2}P of|dtype object|Gradient of"
)
_RULES = {f"autograd.numpy.{name}" for name in ("numpy_vjps", "numpy_jvps", "linalg", "fft")}
_CALLERS_OF_RULES = {"autograd.core", "opslab.autodiff._twins"}


class _OwningNode(VJPNode):
    """A step of the backward pass, with copies of the constants that it may read."""

    __slots__ = ("name", "shape")

    def initialize_root(self, value: Any) -> None:
        super().initialize_root()
        self.shape = np.shape(value)

    def __init__(self, value: Any, f: Any, args: Any, kwargs: Any, *parents: Any) -> None:
        owned = [arg if n in parents[0] else copied(arg) for n, arg in enumerate(args)]
        super().__init__(value, f, tuple(owned), kwargs, *parents)
        self.name, self.shape = f.__name__, getattr(value, "shape", None)


notrace_primitives[_OwningNode] = notrace_primitives[VJPNode]


def vjp(
    f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], positions: Collection[int]
) -> tuple[Any, Pullback]:
    """Trace ``f`` in the floats of the arguments at ``positions``."""
    level = new_level()

    def boxed(x: Any) -> Any:
        return new_box(copied(x), level, _OwningNode.new_root(x)) if _is_float(x) else x

    inputs = [tree_map(boxed, _arrays(x)) if n in positions else x for n, x in enumerate(args)]
    with _explained(f):
        out = f(*inputs, **kwargs)
        y = _checked_result(f, out[0] if isinstance(out, tuple) else out)
    result = ARRAYS.spec(y)

    def pullback(grad_out: Any) -> tuple[Any, ...]:
        grad = _conjugate(checked_gradient(CPU, grad_out, result))
        with _explained(f):
            found = _backward_pass(y._node, grad) if _is_box(y, level) else {}

        def gradient(x: Any) -> Any:
            if not _is_box(x, level):
                return None
            if x._node not in found:  # the result does not depend on it
                return np.zeros(*ARRAYS.spec(x))
            return copied(_conjugate(fit(ARRAYS, found[x._node], ARRAYS.spec(x))))

        traced = [any(_is_box(leaf, level) for leaf in _leaves(x)) for x in inputs]
        return tuple(
            tree_map(gradient, x) if t else None for x, t in zip(inputs, traced, strict=True)
        )

    return tree_map(lambda x: copied(x._value) if _is_box(x, level) else x, out), pullback


def _backward_pass(end: Any, grad: Any) -> dict[Any, Any]:
    """Return the gradient at every root. autograd's own pass knows of only one."""
    pending, roots = {end: (grad, False)}, {}
    for node in toposort(end):
        grad = pending.pop(node)[0]
        if not node.parents:
            roots[node] = grad
        for parent, part in zip(node.parents, node.vjp(grad), strict=False):
            if parent.shape not in (None, getattr(part, "shape", parent.shape)):
                raise TypeError(f"the VJP of {node.name} is not written for these shapes")
            pending[parent] = add_outgrads(pending.get(parent), part)
    return roots


def jvp(f: Callable[..., Any], primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> Any:
    level, inputs = new_level(), []
    for n, (primal, tangent) in enumerate(zip(primals, tangents, strict=True)):
        if tangent is not None:
            primal, tangent = _arrays(primal), _arrays(tangent)
            shapes = [tree_map(np.shape, tree) for tree in (primal, tangent)]
            if shapes[0] != shapes[1]:
                raise ValueError(f"tangent {n} has shape {shapes[1]}; it must be {shapes[0]}")
            primal = _with_tangents(primal, tangent, level)
        inputs.append(primal)
    with _explained(f):
        out = f(*inputs)
        tree_map(lambda y: y is None or _checked_result(f, y), out)

    def tangent_of(y: Any) -> Any:
        if _is_box(y, level):
            return copied(fit(ARRAYS, y._node.g, ARRAYS.spec(y)))
        return np.zeros(*ARRAYS.spec(y)) if _is_float(y) else None

    return tree_map(lambda y: y._value if _is_box(y, level) else y, out), tree_map(tangent_of, out)


def _with_tangents(x: Any, tangent: Any, level: int) -> Any:
    if isinstance(x, dict):
        return {key: _with_tangents(x[key], tangent[key], level) for key in x}
    if isinstance(x, tuple | list):
        items = [_with_tangents(*pair, level) for pair in zip(x, tangent, strict=True)]
        return getattr(x, "_make", type(x))(items)
    if not _is_float(x):
        raise TypeError("only floats have tangents; convert the primal, or give it None")
    if np.iscomplexobj(tangent) and not np.iscomplexobj(x):
        raise TypeError("a real primal cannot have a complex tangent; make the primal complex")
    return new_box(x, level, JVPNode.new_root(fit(ARRAYS, tangent, ARRAYS.spec(x))))


def bind(called: Primitive, args: tuple[Any, ...], out: Any) -> Any:
    """Run a primitive on arguments among which are boxes."""
    if out is not None:
        raise ValueError("out= cannot be differentiated; leave it out, and use the result")
    others: list[Any] = []
    y = _primitive_call(*args, called=called, others=others)
    if y.dtype.kind in "biu" and isbox(y):
        raise TypeError(f"{called.name} turns floats that are being differentiated into {y.dtype}")
    return (y, copied(others[0])) if called.pair else y


# autograd boxes one result, so the innermost call leaves the rest in `others`, for all levels.
@primitive
def _primitive_call(*args: Any, called: Primitive, others: list[Any]) -> Any:
    y = called(*args)
    if called.pair:
        y, second = y
        others.append(second)
    return y


def _residuals(y: Any, args: Sequence[Any], called: Primitive, others: list[Any]) -> Any:
    return called.residuals(ARRAYS, (y, *others) if called.pair else y, *args)


def _primitive_vjp(wanted: Sequence[int], y: Any, args: Any, call: dict[str, Any]) -> Any:
    kept, result = _residuals(y, args, **call), ARRAYS.spec(y)

    def pullback(grad: Any) -> Any:
        grads: dict[int, Any] = {}
        call["called"].pull(ARRAYS, _conjugate(fit(ARRAYS, grad, result)), wanted, kept, grads)
        return [_conjugate(grads[n]) for n in wanted]

    return pullback


def _primitive_jvp(moving: Any, tangents: Any, y: Any, args: Any, call: dict[str, Any]) -> Any:
    pairs = zip(moving, tangents, strict=True)
    fitted = {n: fit(ARRAYS, tangent, ARRAYS.spec(args[n])) for n, tangent in pairs}
    return call["called"].push(ARRAYS, fitted, _residuals(y, args, **call))


def bind_rule(rule: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a `differentiable` function on arguments among which are boxes."""
    if holds_boxes((kwargs, [arg for arg in args if not isbox(arg)])):
        raise TypeError(
            f"{name_of(rule)} got an array that is being differentiated by keyword or inside a "
            "container, where its pullback gives no gradient; pass the array itself, by position"
        )
    others: list[Any] = []
    y = _rule_call(*args, rule=rule, keywords=kwargs, others=others)
    return (y, *others[0][1:]) if isinstance(others[0], tuple) else y


@primitive
def _rule_call(*args: Any, rule: Any, keywords: dict[str, Any], others: list[Any]) -> Any:
    others += run_rule_on_copies(rule, args, keywords)
    y = others[0][0] if isinstance(others[0], tuple) else others[0]
    if isbox(y):
        raise TypeError(
            f"{name_of(rule)} uses an array that is being differentiated but is none of its "
            "arguments, so its pullback gives no gradient for it; pass that array by position"
        )
    return y


def _rule_pullback(
    wanted: Sequence[int], y: Any, args: Any, rule: Any, keywords: Any, others: list[Any]
) -> Callable[[Any], list[Any]]:
    pullback = others[1]
    if any(map(isbox, args)):  # an outer trace must see how the pullback depends on the arguments
        again, pullback = run_rule(rule, args, keywords)
        again = again[0] if isinstance(again, tuple) else again
        if not np.allclose(getval(again), getval(y), rtol=1e-6, atol=0, equal_nan=True):
            raise ValueError(
                f"a higher derivative runs {name_of(rule)} again, and its result changed; draw its "
                "noise outside, and pass that as an argument"
            )

    def pull(grad: Any) -> list[Any]:
        grads = pullback(copied(grad))
        for n in wanted:
            if grads[n] is None or np.shape(grads[n]) != np.shape(args[n]):
                found = "None" if grads[n] is None else f"shape {np.shape(grads[n])}"
                raise ValueError(
                    f"argument {n} of {name_of(rule)} is being differentiated, but its pullback "
                    f"gives {found} for it; return a gradient of shape {np.shape(args[n])}"
                )
        return [fit(ARRAYS, grads[n], ARRAYS.spec(args[n])) for n in wanted]

    return pull


def _rule_vjp(wanted: Sequence[int], y: Any, args: Any, call: dict[str, Any]) -> Any:
    pull, result = _rule_pullback(wanted, y, args, **call), ARRAYS.spec(y)
    return lambda grad: map(_conjugate, pull(_conjugate(fit(ARRAYS, grad, result))))


def _rule_jvp(moving: Any, tangents: Any, y: Any, args: Any, call: dict[str, Any]) -> Any:
    """A pullback is linear, so its own pullback is the derivative."""
    pull = _rule_pullback(moving, y, args, **call)

    def paired(grad: Any) -> Any:
        pairs = zip(pull(grad), tangents, strict=True)
        return sum(np.sum(np.real(_conjugate(part) * tangent)) for part, tangent in pairs)

    paired.__name__ = f"the pullback of {name_of(call['rule'])}, which forward mode needs,"
    return vjp(paired, (np.ones(*ARRAYS.spec(y)),), {}, (0,))[1](1.0)[0]


defvjp_argnums(_primitive_call, _primitive_vjp)
defjvp_argnums(_primitive_call, _primitive_jvp)
defvjp_argnums(_rule_call, _rule_vjp)
defjvp_argnums(_rule_call, _rule_jvp)


def holds_boxes(tree: Any) -> bool:
    return any(map(isbox, _leaves(tree)))


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    tree_map(found.append, tree)
    return found


def _is_box(x: Any, level: int) -> bool:
    return isbox(x) and x._trace == level


def _is_float(x: Any) -> bool:
    if isinstance(x, np.ndarray | np.generic):
        return native(x.dtype) in INEXACT
    return isbox(x) or isinstance(x, float | complex)


def _conjugate(x: Any) -> Any:
    return np.conj(x) if ARRAYS.spec(x).dtype.kind == "c" else x


def _arrays(x: Any) -> Any:
    """Make NumPy arrays of an argument's array-likes, lists of floats among them."""
    if on_gpu(x):
        raise TypeError(
            "only vjp of a single operator takes GPU arrays; to compose operators on a GPU, use "
            "opslab.torch"
        )
    if isinstance(x, dict):
        return {key: _arrays(value) for key, value in x.items()}
    if isinstance(x, tuple | list):
        kinds = set(map(type, _leaves(x)))
        if kinds <= {int, float, complex} and not hasattr(x, "_make"):
            return x if kinds <= {int} and isinstance(x, tuple) else CPU.asarray(x, "an argument")
        return getattr(x, "_make", type(x))(list(map(_arrays, x)))
    is_array = hasattr(x, "__array__") and not isinstance(x, np.generic | type)
    return CPU.asarray(x, "an argument") if is_array else x


def _checked_result(f: Any, y: Any) -> Any:
    if isinstance(y, dict | list) or y is None:
        raise TypeError(
            f"{name_of(f)} must return an array, or a tuple that starts with one, not "
            f"{type(y).__name__}; np.stack joins arrays"
        )
    checked(ARRAYS.spec(y).dtype, "its result", NUMBERS)
    return y


@contextmanager
def _explained(f: Any) -> Iterator[None]:
    """Turn the many ways in which NumPy and autograd refuse a box into one."""
    try:
        yield
    except Exception as error:
        path = [frame.f_globals.get("__name__") for frame, _ in walk_tb(error.__traceback__)]
        in_a_rule = path[-1] in _CALLERS_OF_RULES or _RULES.intersection(path)
        if _ADVICE in str(error) or not (in_a_rule or _UNTRACEABLE.search(str(error))):
            raise
        raise TypeError(f"{name_of(f)} cannot be traced ({error}). {_ADVICE}") from error
