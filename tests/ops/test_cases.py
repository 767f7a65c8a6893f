"""The conformance cases, on every back end and on the reference."""

import dataclasses
from collections import defaultdict
from functools import partial

import numpy as np
import pytest

import opslab
from opslab import reference
from opslab.conformance import OPERATORS, cases_of
from opslab.conformance.judge import judge

RULES = defaultdict(list)
for operator in OPERATORS:
    for case in cases_of(operator):
        RULES[operator, case.rule].append(case)


def problems(findings):
    return "\n\n".join(str(finding) for finding in findings if finding.verdict != "held")


@pytest.mark.parametrize(("name", "rule"), RULES, ids=[f"{name}: {rule}" for name, rule in RULES])
def test_rule(backend, name, rule):
    op = opslab.nn.RReLU if name == "RReLU" else getattr(opslab, name)
    on_gpu, cases = backend.name == "cuda", RULES[name, rule]
    if on_gpu and name in ("exp", "expm1"):
        cases = map(with_cuda_bounds, cases)
    forward, vjp = partial(backend.run, op), partial(backend.vjp, op)
    found = problems(judge(name, case, forward, vjp, copies=on_gpu) for case in cases)
    assert not found, found


def with_cuda_bounds(case):
    """CUDA's math functions are allowed 2.5 ULP for our 2, and 8 for our 4."""
    factor = 2 if np.iscomplexobj(case.call.args[0]) else 1.25
    return dataclasses.replace(case, tolerance=factor * case.tolerance)


@pytest.mark.parametrize("name", [name for name in OPERATORS if name != "RReLU"])
def test_the_reference_gives_every_result(name):
    """Many cases hold literal values, so this checks the oracle itself."""
    cases = [case for case in cases_of(name) if case.grad is None and not case.is_refusal]
    cases = [case for case in cases if case.calls == 1 or name == "rrelu"]  # its loops are slow
    found = problems(judge(name, case, getattr(reference, name), None) for case in cases)
    assert not found, found


def test_the_reference_gives_every_scatter_gradient():
    def vjp(*args, **kwargs):
        def pullback(grad):
            d_arr, d_values = reference.put_along_axis_backward(grad, *args, **kwargs)
            return d_arr, None, d_values, None

        return None, pullback

    cases = [case for case in cases_of("put_along_axis") if case.grad is not None]
    found = problems(judge("put", case, reference.put_along_axis, vjp) for case in cases)
    assert not found, found
