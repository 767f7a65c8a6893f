"""The gradient checker."""

import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opslab.autodiff import _diagnosis
from opslab.autodiff._comparison import Comparison, Settings, compare
from opslab.autodiff._hosts import as_double, host_for, is_inexact
from opslab.autodiff._probe import Call, Fault, Probe, first_output, random_weights
from opslab.autodiff._search import entries_to_check
from opslab.autodiff.report import GradcheckReport

# The whole Jacobian is built up to these sizes. It costs a call per row and four per column.
_MOST_ENTRIES, _LONGEST_SIDE = 2**18, 2**11


def gradcheck(
    op: Callable[..., Any],
    /,
    *args: Any,
    wrt: int | Iterable[int] | None = None,
    eps: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    **kwargs: Any,
) -> GradcheckReport:
    r"""Check a function's backward rule against finite differences.

    Each entry of the Jacobian is found twice: by pulling back a one-hot gradient, and as

    .. math:: J_{ij} \approx \frac{f_i(x + h e_j) - f_i(x - h e_j)}{2h}.

    The check runs in double precision, on one fixed draw of a random operator. A Jacobian too
    large to build is searched along random directions instead.

    Parameters
    ----------
    op : callable
        Anything that `vjp` takes. Or, if it is called with tensors or JAX arrays, a function that
        their framework differentiates: a module, a ``torch.autograd.Function``, a
        ``jax.custom_vjp``.
    *args, **kwargs
        What to call it with. They are not changed. Arrays may be in lists, tuples and dicts.
    wrt : int or sequence of int, optional
        Positions of the arguments to check. By default, all that have a gradient; of tensors,
        those that require one, if any does.
    eps : float, optional
        A fixed step :math:`h`. By default each entry gets the step that measures it best.
    rtol, atol : float, optional
        An entry may differ by ``atol + rtol * abs(numeric)``, beyond the measurement's own error.
        The defaults, 1e-5 and 0, hold tiny gradients to the same standard as large ones.

    Returns
    -------
    GradcheckReport
        True if the check passed. Otherwise its `diagnosis` names the element and the likely cause.

    Raises
    ------
    ValueError
        If there is nothing to check, or a setting is out of range.

    Examples
    --------
    >>> from opslab import differentiable
    >>> @differentiable
    ... def cube(x):
    ...     return x**3, lambda g: (2 * x**2 * g,)
    >>> gradcheck(cube, np.array([1.0, 2.0]))
    gradcheck of cube FAILED
    At x[1] = 2, d out[1] / d x[1] is 8 by the backward rule but 12 by finite differences. The
    gradient is off by a constant factor of 0.666667 everywhere.
    """
    settings = Settings(
        None if eps is None else _setting("eps", eps, may_be_zero=False),
        1e-5 if rtol is None else _setting("rtol", rtol),
        0.0 if atol is None else _setting("atol", atol),
    )
    host = host_for(op, args, None if wrt is None else _positions(wrt, len(args)))
    given, names = [host.on_host(position) for position in range(len(host.args))], host.names
    with host.session() as rewind, np.errstate(all="ignore"):
        call = Call(host, tuple(map(_widened, given)), kwargs, rewind)
        call, positions, unchecked = _choose_arguments(call)
        outcomes = []
        for position in positions:
            outcomes.append(_check(call, position, names[position], given[position], settings))
            if outcomes[-1].cause not in (None, "kink", "inconclusive"):
                break

    comparisons = tuple(outcome.found for outcome in outcomes)
    if failures := [outcome for outcome in outcomes if outcome.cause]:
        worst = failures[-1] if failures[-1].found.wrong.any() else failures[0]
        return GradcheckReport(host.name, worst.cause, worst.text, comparisons)
    remarks = [outcome.text for outcome in outcomes] + unchecked
    return GradcheckReport(host.name, None, " ".join(remarks), comparisons)


@dataclass(frozen=True)
class _Outcome:
    cause: str | None
    text: str
    found: Comparison


def _check(call: Call, position: int, name: str, given: Any, settings: Settings) -> _Outcome:
    """Check one argument. If kinks are all that is amiss, check just beside them too."""
    probe = Probe(call, position, name)
    outcome = _check_at(probe, settings)
    if outcome.cause != "kink":
        return outcome

    rng = np.random.default_rng(0)
    nudge = 1e-3 * rng.uniform(-1, 1, probe.x.size) * probe.sizes
    args = list(call.args)
    args[position] = probe.inputs.unflatten(probe.x + nudge)
    beside = _check_at(Probe(replace(call, args=tuple(args)), position, name), settings)
    if beside.found.wrong.any():
        return replace(beside, text=f"Just beside a kink in the given input: {beside.text}")
    if beside.cause:
        return outcome
    if _ties_by_chance(given):
        remark = "Rounding left ties or exact zeros in it, so it was checked just beside them."
        return replace(beside, text=f"{beside.text} {remark}")
    remark = "Just beside this point the gradient is right. Check at a random input."
    return replace(outcome, text=f"{outcome.text} {remark}")


def _check_at(probe: Probe, settings: Settings) -> _Outcome:
    rng = np.random.default_rng(0)
    g = random_weights(rng, probe.y.size)
    rows, columns = np.arange(probe.y.size), np.arange(probe.x.size)
    large = rows.size * columns.size > _MOST_ENTRIES or max(rows.size, columns.size) > _LONGEST_SIDE
    try:
        _diagnosis.require_repeatable(probe, g, times=2)
        _diagnosis.require_finite(probe, g)
        _diagnosis.require_one_function(probe)
        _diagnosis.require_linear(probe, g, rng)
        if large:
            rows, columns = entries_to_check(probe, settings.eps, rng)
        found = compare(probe, rows, columns, settings)
        if found.failed.any():
            # Two draws of a small discrete choice, such as pooling regions, often agree by luck.
            _diagnosis.require_repeatable(probe, g, times=2 if large else 30)
            return _Outcome(*_diagnosis.diagnose(probe, found), found)
    except Fault as fault:
        corner = compare(probe, rows[:16], columns[:16], settings)
        return _Outcome(fault.cause, str(fault), corner)

    size = f"{probe.y.size} \N{MULTIPLICATION SIGN} {probe.x.size}"
    how = "along random directions and in spot checks" if large else "in every entry"
    text = f"The {size} Jacobian for {probe.inputs.name} matches finite differences {how}."
    return _Outcome(None, text, found)


def _ties_by_chance(given: Any) -> bool:
    """Say whether an array has so few digits, for its size, that random values would collide."""
    array = np.asarray(given)
    return is_inexact(array) and array.size * float(np.spacing(array.real.dtype.type(1))) > 1e-3


def _widened(arg: Any) -> Any:
    """Bring a floating-point array to double precision, and leave anything else as it is."""
    if isinstance(arg, np.ndarray | np.generic) and is_inexact(arg):
        return as_double(arg)[()] if isinstance(arg, np.generic) else as_double(arg)
    return arg


def _choose_arguments(call: Call) -> tuple[Call, list[int], list[str]]:
    """Find the positions to check, and a remark on each thing that will go unchecked."""
    host, wrt = call.host, call.host.wrt
    outputs, pullback = call({}, through=host.vjp)
    out = first_output(outputs)
    grads = pullback(np.ones_like(out)) if is_inexact(out) else ()
    having = [position for position, grad in enumerate(grads) if grad is not None]

    positions = having if wrt is None else wrt
    for position in positions:
        if position not in having:
            raise ValueError(f"wrt names {host.names[position]}, which has no gradient")
    positions = [position for position in positions if np.size(call.args[position])]
    if not positions or not out.size:
        raise ValueError(
            "there is nothing to check: the output is empty, or no positional argument is a "
            "non-empty array with a gradient. Integers have none; pass floating-point data"
        )

    remarks = [
        f"{host.names[position]} has no gradient, and was not checked."
        for position, arg in enumerate(call.args)
        if wrt is None and position not in having and host.holds_floats(arg)
    ]
    others = enumerate(outputs[1:] if isinstance(outputs, tuple) else (), 1)
    skipped = [f"item {i} of the output" for i, item in others if host.holds_floats(item)]
    skipped += [f"keyword {key}" for key, value in call.kwargs.items() if host.holds_floats(value)]
    if skipped := skipped + host.unchecked:
        remarks.append(f"Not checked: {', '.join(skipped)}.")
    args = [as_double(arg) if i in having else arg for i, arg in enumerate(call.args)]
    return replace(call, args=tuple(args)), positions, remarks


def _positions(wrt: Any, count: int) -> list[int]:
    positions = list(wrt) if np.iterable(wrt) else [wrt]
    for position in positions:
        if not isinstance(position, numbers.Integral) or isinstance(position, bool):
            raise TypeError(f"wrt must be an argument's position, or several, not {wrt!r}")
        if not -count <= int(position) < count:
            raise ValueError(f"wrt={wrt!r} is out of range: there are {count} positional arguments")
    return list(dict.fromkeys(int(position) % count for position in positions))


def _setting(name: str, value: Any, may_be_zero: bool = True) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    if not 0 <= float(value) < np.inf or (value == 0 and not may_be_zero):
        least = "at least" if may_be_zero else "above"
        raise ValueError(f"{name} must be finite and {least} 0, not {value!r}")
    return float(value)
