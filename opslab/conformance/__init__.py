"""Check an implementation of an operator against the cases that opslab's own tests use."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..autodiff.rules import vjp
from .case import Call, Case
from .cases import OPERATORS, cases_of
from .judge import judge
from .report import Finding, Report

__all__ = ["OPERATORS", "Call", "Case", "Finding", "Report", "cases_of", "check"]


def check(name: str, implementation: Callable[..., Any]) -> Report:
    """Run `implementation` through the cases of an operator.

    Parameters
    ----------
    name : str
        The operator's public name: one of `OPERATORS`.
    implementation : callable
        A function on NumPy arrays with that operator's signature. A case that needs a keyword
        that it lacks, or for which it raises NotImplementedError, counts as unsupported. If it
        is `opslab.differentiable`, its gradients are checked too.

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
    cases, note = cases_of(name), ""
    if not callable(implementation):
        raise TypeError(f"implementation is {implementation!r}; pass a function like {name}")
    function = implementation.func if isinstance(implementation, partial) else implementation
    if not hasattr(function, "rule") and any(case.grad is not None for case in cases):
        cases = [case for case in cases if case.grad is None]
        note = "Gradients were not checked: the function is not opslab.differentiable."
    findings = (judge(name, case, implementation, partial(vjp, implementation)) for case in cases)
    return Report(name, tuple(findings), note)
