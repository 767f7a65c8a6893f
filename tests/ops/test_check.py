"""conformance.check catches wrong implementations, and says what is wrong."""

import inspect
import itertools

import numpy as np
import pytest

import opslab
from opslab import reference
from opslab.cli import main
from opslab.conformance import OPERATORS, cases_of, check
from opslab.conformance.frameworks import run_apart
from opslab.conformance.judge import ERROR_TYPES, INPUTS_KEPT


def rules_broken(report):
    return {failure.rule for failure in report.failures}


@pytest.mark.parametrize("name", OPERATORS)
def test_our_operators_hold_in_every_case(name):
    report = check(name, getattr(opslab.nn if name == "RReLU" else opslab, name))
    assert report.passed, report
    assert len(report.held) == len(cases_of(name)), report


@pytest.mark.parametrize("name", ["rrelu", "put_along_axis", "take_along_axis", "exp", "view"])
def test_the_reference_has_the_public_signature(name):
    def defaults(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    assert defaults(reference) == defaults(opslab)


def test_a_failure_gives_the_input_both_values_and_the_rule():
    def lost_updates(arr, indices, values, axis, reduce="assign"):
        if reduce != "add" or np.ndim(arr) != 1 or axis:
            raise NotImplementedError("only 1-D add")
        result = arr.copy()
        result[indices] += values
        return result

    report = check("put_along_axis", lost_updates)
    assert not report
    failure = next(f for f in report.failures if f.rule == "add sums a cell's members.")
    assert "float64[2.0, 7.0, 6.0], int64[0, 2, 0, 0], float64[3.0, 4.0, 5.0, 1.0]" in failure.call
    assert failure.expected == "float64[11.0, 7.0, 10.0]"
    assert failure.actual == "float64[3.0, 7.0, 10.0]"
    assert str(failure) in str(report)
    assert "only 1-D add" in str(report).partition("Not supported")[2]


def test_our_own_keywords_are_optional():
    def plain(x, lower=1 / 8, upper=1 / 3, training=True):
        return opslab.rrelu(x, lower, upper, training)

    assert check("rrelu", lambda *args, **kwargs: plain(*args, **kwargs)).passed
    report = check("rrelu", plain)
    assert report.passed, report
    assert "keyword 'noise'" in str(report)
    assert "Gradients were not checked" in str(report)


def test_supporting_nothing_is_no_pass():
    report = check("exp", lambda: None)
    assert not report.failures
    assert not report.passed


def test_a_missing_conjugate_is_caught():
    @opslab.differentiable
    def exp(x):
        y = opslab.exp(x)
        return y, lambda g: (g * y,)

    assert rules_broken(check("exp", exp)) == {"The gradient is g * conj(exp(x))."}


def test_noise_drawn_again_in_the_backward_pass_is_caught():
    @opslab.differentiable
    def rrelu(x, lower=1 / 8, upper=1 / 3, training=True):
        def run():
            return opslab.rrelu(x, lower, upper, training, return_noise=True)

        return run()[0], lambda g: (g * run()[1],)

    (rule,) = rules_broken(check("rrelu", rrelu))
    assert rule.startswith("Backward uses the slopes that forward drew")


def with_slopes(draw):
    """RReLU whose uniform numbers come from ``draw(rng, shape)``."""
    rng = np.random.default_rng(0)

    def rrelu(x, lower=1 / 8, upper=1 / 3, training=True):
        if not training or x.ndim != 4:
            raise NotImplementedError
        return x * (lower + (upper - lower) * draw(rng, x.shape)).astype(x.dtype)

    return rrelu


def smeared(rng, shape):
    """Uniform numbers, of which one in ten repeats its neighbour."""
    u = rng.random(shape)
    return np.where(rng.random(shape) < 0.1, np.roll(u, 1), u)


def shifted(rng, shape):
    """One stream, entered a little further on at each call."""
    stream = np.random.default_rng(1).random(np.prod(shape) + 1000)
    return stream[rng.integers(1000) :][: np.prod(shape)].reshape(shape)


BROKEN_DRAWS = {
    "one key": (lambda rng, shape: np.random.default_rng(1).random(shape), "Each call"),
    "a shifted stream": (shifted, "Each call"),
    "shared by the batch": (lambda rng, shape: rng.random(shape[1:]), "Each element"),
    "shared by a plane": (lambda rng, shape: rng.random((*shape[:2], 1, 1)), "Each element"),
    "blocks": (lambda rng, shape: np.resize(rng.random(2**16), shape), "Each element"),
    "smeared": (smeared, "Each element"),
}


@pytest.mark.parametrize("name", BROKEN_DRAWS)
def test_slopes_that_are_not_independent_are_caught(name):
    draw, rule = BROKEN_DRAWS[name]
    cases = [case for case in cases_of("rrelu") if "independently" in case.rule]
    assert check("rrelu", with_slopes(np.random.Generator.random), cases)
    failures = check("rrelu", with_slopes(draw), cases).failures
    assert any(f.rule.startswith(rule) and "correlation" in f.actual for f in failures)


def test_a_layer_that_keeps_its_first_draw_is_caught():
    def layer(lower, upper):
        opslab.nn.RReLU(lower, upper)
        return lambda x: opslab.rrelu(x, lower, upper, rng=0)

    assert rules_broken(check("RReLU", layer)) == {"Each call draws independently of the last."}


@pytest.mark.parametrize("name", ["fractional_max_pool2d", "fractional_avg_pool3d"])
@pytest.mark.parametrize(
    ("draw", "rule"),
    [
        (lambda rng, call, rank: 0.5, "Each call draws a uniform u"),
        (lambda rng, call, rank: rng.uniform(0, 0.5, rank), "Each call draws a uniform u"),
        (lambda rng, call, rank: (call % 9 + 0.5) / 9, "Each call draws independently"),
        (lambda rng, call, rank: rng.random(), "Each axis"),
        (lambda rng, call, rank: rng.random(rank), "Each plane, with per_plane, draws"),
    ],
    ids=["always 0.5", "half the range", "a cycle", "shared by the axes", "shared by the planes"],
)
def test_regions_that_are_not_fair_and_independent_are_caught(name, draw, rule):
    rng, calls = np.random.default_rng(0), itertools.count()

    def pool(x, output_size, kernel_size, per_plane=False):
        u = draw(rng, next(calls), x.ndim - 2)
        return getattr(opslab, name)(x, output_size, kernel_size, u)

    cases = [case for case in cases_of(name) if case.rule.startswith(rule)]
    assert check(name, pool, cases).failures


def test_the_long_step_has_the_spread_that_the_false_alarm_rate_assumes():
    case = next(case for case in cases_of("fractional_max_pool2d") if case.calls > 2)
    x, evenly = case.call.args[0], (np.arange(900) + 0.5) / 900
    outputs = [opslab.fractional_max_pool2d(x, random_u=u, **case.call.kwargs) for u in evenly]
    np.testing.assert_allclose(case.observe(np.stack(outputs)), case.expected)


class Foreign:
    """Another library's array."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.array)


@pytest.mark.parametrize("name", ["expm1", "rrelu", "fractional_max_pool2d", "view"])
def test_any_result_that_numpy_takes_is_judged_on_its_values(name):
    def foreign(*args, **kwargs):
        out = getattr(opslab, name)(*args, **kwargs)
        return list(map(Foreign, out)) if isinstance(out, tuple) else Foreign(out)

    report = check(name, foreign)
    assert len(report.held) == len(report.findings), report
    assert check("expm1", lambda x: Foreign(opslab.exp(x))).failures


def test_chosen_cases_run_alone():
    forward, *_ = cases = cases_of("expm1")
    backward = next(case for case in cases if case.grad is not None)
    report = check("expm1", lambda x: np.exp(x) - 1, cases=iter([forward, backward]))
    assert [finding.verdict for finding in report.findings] == ["failure", "unsupported"]
    assert check("expm1", opslab.expm1, cases=[backward])
    for bad in forward, [forward.rule]:
        with pytest.raises(TypeError, match="list of Case"):
            check("expm1", opslab.expm1, cases=bad)


def test_ties_that_go_to_the_last_element_are_caught():
    def last_wins(x, **options):
        if x.dtype == np.float64 and x.size:
            x = x + 1e-13 * np.arange(x.size).reshape(x.shape)
        return opslab.fractional_max_pool2d(x, **options)

    assert "Ties go to the first element in C order." in rules_broken(
        check("fractional_max_pool2d", last_wins)
    )


def test_a_view_that_copies_is_caught():
    report = check("view", lambda x, shape_or_dtype: opslab.view(x, shape_or_dtype).copy())
    assert {failure.actual for failure in report.failures} == {"a copy"}


def test_changing_an_input_is_caught_and_spoils_no_other_case():
    def in_place(x):
        return opslab.exp(x, out=x) if x.dtype.kind != "i" else opslab.exp(x)

    assert rules_broken(check("exp", in_place)) == {INPUTS_KEPT}


def test_a_wrong_dtype_is_caught():
    report = check("exp", lambda x: opslab.exp(x).astype(np.result_type(opslab.exp(x), np.float32)))
    assert any("dtype float16 is due" in failure.actual for failure in report.failures)


def test_another_type_of_error_is_only_a_difference():
    def take(arr, indices, axis, broadcast=True):
        try:
            return opslab.take_along_axis(arr, indices, axis, broadcast)
        except IndexError as error:
            raise RuntimeError(str(error)) from None

    report = check("take_along_axis", take)
    assert report.passed
    assert {difference.rule for difference in report.differences} == {ERROR_TYPES}


@pytest.mark.parametrize("result", [None, "text", (1, 2), [[1], [1, 2]], object()])
@pytest.mark.parametrize("name", ["exp", "rrelu", "fractional_max_pool2d"])
def test_a_result_that_is_no_array_is_a_failure(name, result):
    assert check(name, lambda *args, **kwargs: result).failures


@pytest.mark.parametrize("error", [RuntimeError, NotImplementedError])
def test_html_escapes_the_implementations_text(error):
    def broken(x):
        raise error("<script>alert(1)</script>")

    html = check("exp", broken)._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"'relu'.*rrelu"):
        check("relu", abs)
    with pytest.raises(TypeError, match="implementation"):
        check("exp", 3)


def test_a_framework_that_crashes_is_outlived():
    findings = list(run_apart("tests.ops.crashing_framework", "view_as"))
    cases = cases_of("view_as")
    assert [f.rule for f in findings] == [case.rule for case in cases]
    for finding, case in zip(findings, cases, strict=True):
        if case.is_refusal:
            assert (finding.verdict, finding.actual) == ("failure", "the process died of SIGFPE")
        else:
            assert finding.verdict == "held"


@pytest.mark.slow
def test_opslab_check_jax_tells_faults_from_conventions(capsys):
    pytest.importorskip("jax", reason="jax is not installed")
    assert main(["check", "jax", "--operator", "take_along_axis"]) == 0
    faults, _, conventions = capsys.readouterr().out.partition("Differences of convention:")
    assert " 0 failed" in faults
    assert " 0 held" not in faults
    assert "An index lies in [-n, n)." in conventions


def test_a_framework_that_does_not_load_is_reported():
    with pytest.raises(ImportError, match="no_such_framework"):
        list(run_apart("no_such_framework", "exp"))
