"""Check an implementation of an operator against the cases that opslab's own tests use."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ..autodiff.rules import has_rule
from ..autodiff.transforms import vjp
from .case import Call, Case
from .cases import OPERATORS, cases_of, require_operator
from .judge import judge
from .report import Finding, Report

__all__ = ["OPERATORS", "Call", "Case", "Finding", "Report", "cases_of", "check"]


def check(
    name: str, implementation: Callable[..., Any], cases: Iterable[Case] | None = None
) -> Report:
    """Run `implementation` through the cases of an operator.

    Parameters
    ----------
    name : str
        The operator's public name: one of `OPERATORS`.
    implementation : callable
        A function on NumPy arrays with that operator's signature. It may return anything that
        ``np.asarray`` takes. A case that needs a keyword that it lacks, or for which it raises
        NotImplementedError, counts as unsupported. If it is `opslab.differentiable`, its
        gradients are checked too.
    cases : iterable of Case, optional
        The cases to run, such as some of ``cases_of(name)``. By default, all of those.

    Returns
    -------
    Report
        With `passed`, `failures` and `unsupported`. Each failure gives the input, the expected
        and the actual value, and the rule that was broken.

    Examples
    --------
    >>> import numpy as np
    >>> def my_expm1(x):
    ...     return np.exp(x) - 1
    >>> report = check("expm1", my_expm1)
    >>> report.passed
    False
    >>> print(report.failures[0])
    expm1: Near 0 no digit is lost.
        input     expm1(complex128[(1e-20+1e-20j)])
        expected  complex128[(1e-20+1e-20j)]
        actual    complex128[1e-20j]
    """
    require_operator(name)
    if not callable(implementation):
        raise TypeError(f"implementation is {implementation!r}; pass a function like {name}")
    chosen = cases_of(name) if cases is None else list(cases) if np.iterable(cases) else [None]
    if not all(isinstance(case, Case) for case in chosen):
        raise TypeError(f"cases must be a list of Case, such as some of cases_of({name!r})")

    function = implementation.func if isinstance(implementation, partial) else implementation
    backward: Callable[..., Any] = partial(vjp, implementation)
    note = ""
    if not has_rule(function) and any(case.grad is not None for case in chosen):
        backward = _no_gradients
        note = "Gradients were not checked: the function is not opslab.differentiable."
        if cases is None:  # a case that was asked for gets a verdict
            chosen = [case for case in chosen if case.grad is None]
    findings = (judge(name, case, implementation, backward) for case in chosen)
    return Report(name, tuple(findings), note)


def _no_gradients(*args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError("gradients")
