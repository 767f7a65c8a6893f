"""Run one case and give a verdict."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .case import Case, show
from .report import Finding, Verdict

ERROR_TYPES = (
    "Bad shapes and parameters raise ValueError, bad types TypeError, bad indices IndexError."
)
RAISED = "raises "
INPUTS_KEPT = "Inputs are never modified."


def judge(
    operator: str,
    case: Case,
    forward: Callable[..., Any],
    vjp: Callable[..., Any],
    *,
    copies: bool = False,
) -> Finding:
    """Hold `forward`, or `vjp` if the case has a gradient, to `case`.

    Both take the case's arguments. `copies` says that they move the data to another library or
    device, so that nothing can be learnt here about shared memory.
    """
    inputs = [a for a in (*case.call.args, *case.call.kwargs.values()) if isinstance(a, np.ndarray)]
    before = [a.copy() for a in inputs]
    call = describe(operator, case)

    def finding(verdict: Verdict, actual: str = "", rule: str = case.rule) -> Finding:
        return Finding(verdict, operator, rule, call, show(case.expected), actual)

    try:
        with warnings.catch_warnings(action="ignore"):
            actual = _observe(case, forward, vjp)
    except NotImplementedError as error:
        return finding("unsupported", _first_line(error))
    except Exception as error:
        raised = f"{RAISED}{type(error).__name__}: {_first_line(error)}"
        if isinstance(error, TypeError) and "unexpected keyword argument" in raised:
            return finding("unsupported", _first_line(error))  # behind a wrapper's **kwargs
        if not case.is_refusal:
            return finding("failure", raised)
        if isinstance(error, case.expected):
            return finding("held")
        return finding("difference", raised, ERROR_TYPES)
    finally:
        changed = [
            (a, b) for a, b in zip(inputs, before, strict=True) if a.tobytes() != b.tobytes()
        ]
        now = [show(a) for a, _ in changed]
        for array, original in changed:
            array[...] = original  # cases share their arrays

    if changed:
        return Finding("failure", operator, INPUTS_KEPT, call, show(changed[0][1]), now[0])
    if case.is_refusal:
        return finding("failure", f"no error, but {show(actual)}")
    if (where := mismatch(actual, case.expected, case.tolerance, case)) is not None:
        return finding("failure", show(actual) + where)
    if case.aliases and not copies and not np.shares_memory(actual, case.call.args[0]):
        return finding("failure", "a copy")
    return finding("held")


def describe(operator: str, case: Case) -> str:
    """The case's call as text."""
    call = f"{operator}({case.call})"
    if case.calls > 1:
        return f"{case.calls} calls of {call}"
    return call if case.grad is None else f"gradients of {call} for g = {show(case.grad)}"


def mismatch(actual: Any, expected: Any, tolerance: Any, case: Case) -> str | None:
    """None if `actual` is right; otherwise a remark on where it is wrong, which may be empty."""
    if isinstance(expected, tuple):
        if not isinstance(actual, tuple) or len(actual) != len(expected):
            return f", which is not a tuple of {len(expected)}"
        tolerances = tolerance if isinstance(tolerance, tuple) else [tolerance] * len(expected)
        remarks = (mismatch(*item, case) for item in zip(actual, expected, tolerances, strict=True))
        return next((remark for remark in remarks if remark is not None), None)
    if expected is None:
        return None
    if not isinstance(expected, np.ndarray):
        return None if np.array_equal(actual, expected) else ""
    if not isinstance(actual := _as_arrays(actual), np.ndarray):
        return ", which is no array of numbers"
    if actual.shape != expected.shape:
        return f", where shape {expected.shape} is due"
    if actual.dtype != expected.dtype and case.grad is None:
        return f", where dtype {expected.dtype} is due"
    if expected.dtype.kind in "biu":
        wrong = actual != expected
    else:
        got, due = actual.astype(np.complex128), expected.astype(np.complex128)
        wrong = _off(got.real, due.real, np.real(tolerance), case.signed_zeros)
        wrong |= _off(got.imag, due.imag, np.imag(tolerance), case.signed_zeros)
    if not wrong.any():
        return None
    at = tuple(np.argwhere(wrong)[0].tolist())
    return f"; at {list(at)}, {actual[at]!s} is not {expected[at]!s}" if wrong.size > 4 else ""


def _off(got: Any, due: Any, tolerance: Any, signed_zeros: bool) -> Any:
    with np.errstate(all="ignore"):
        right = (got == due) | (abs(got - due) <= tolerance) | (np.isnan(got) & np.isnan(due))
    if signed_zeros:
        right &= (due != 0) | ((got == 0) & (np.signbit(got) == np.signbit(due)))
    return ~right


def _observe(case: Case, forward: Callable[..., Any], vjp: Callable[..., Any]) -> Any:
    args, kwargs = case.call.args, case.call.kwargs
    _require_parameters(forward, args, kwargs)
    if case.grad is not None:
        out, pullback = vjp(*args, **kwargs)
        grads = _as_arrays(tuple(pullback(case.grad.copy())))
        return case.observe(_as_arrays(out), grads) if case.observe else grads
    if case.calls > 1:  # each is copied at once: the next call may reuse its memory
        out = np.stack([np.asarray(forward(*args, **kwargs)).copy() for _ in range(case.calls)])
    else:
        out = forward(*args, **kwargs)
        is_pair = isinstance(out, list) and (
            kwargs.get("return_mask") or kwargs.get("return_noise")
        )
        out = _as_arrays(tuple(out) if is_pair else out)
    return case.observe(out) if case.observe else out


def _as_arrays(result: Any) -> Any:
    """A result, or each item of a tuple, as an array. What holds no numbers stays as it is."""
    if isinstance(result, tuple):
        return tuple(map(_as_arrays, result))
    array = np.asarray(result)
    return result if array.dtype.kind in "OSU" else array


def _require_parameters(function: Callable[..., Any], args: Any, kwargs: Any) -> None:
    """An implementation need not have every option: one that it lacks is unsupported."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise NotImplementedError(str(error)) from None
    except ValueError:  # a built-in function may have no signature to read
        pass


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]
