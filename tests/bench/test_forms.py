"""The benchmark compares like with like: its expected results are right, and so is every form."""

import importlib
from dataclasses import replace

import numpy as np
import pytest

import opslab
from opslab import reference
from opslab.bench import suites
from opslab.bench.cases import LARGE, Case
from opslab.bench.checking import (
    WrongResultError,
    as_tuple,
    check,
    check_training,
    expected_results,
    sample,
)
from opslab.bench.data import make_data
from opslab.bench.peers import as_planes, with_opslab


def shrunk(case):
    """The same kind of case, small enough for the reference's Python loops."""
    if case.family in ("pooling", "unpool"):
        spatial = dict(zip(case.pooled_axes, (9, 8, 7), strict=False))
        shape = tuple(spatial.get(axis, 2) for axis in range(len(case.shape)))
        return replace(case, shape=shape, shrink=case.shrink and 3)
    if case.family == "scatter":
        return replace(case, shape=(7, 5, 4)[: len(case.shape)], cells=case.cells and 3)
    return case if case.family == "step" else replace(case, shape=(50, 40))


KINDS = list(dict.fromkeys(map(shrunk, suites.full() + suites.gpu() + suites.fresh(0))))
DIRECT = [case for case in KINDS if case.interface != "bridge"]


def name(case):
    return case.name


def results_of(library, case, data):
    """The results of each form that the library has for the case."""
    for form in library.FORMS[case.family](case, data).values():
        yield [library.to_numpy(result) for result in as_tuple(library.bind(form, case, data)())]


def load(library):
    return importlib.import_module(f"opslab.bench.peers.with_{library}")


def by_the_reference(case, data):
    """A case's output and gradients, from code that the benchmark does not use."""
    args, options = with_opslab.arguments(case, data)
    out = getattr(reference, case.operator)(*args, **options)
    if not case.backward:
        return [out]
    if case.family == "rrelu":
        out, noise = reference.rrelu(*args, **options, return_noise=True)
        return [out, reference.rrelu_backward(data.grad, noise)]
    if case.family == "pooling":
        last = range(-len(case.pooled_axes), 0)
        x, grad = (np.moveaxis(array, case.pooled_axes, last) for array in (args[0], data.grad))
        planes = case.shape[:2] if case.per_plane else ()
        regions = reference.pooling_regions(
            x.shape[last[0] :], case.output_size, case.kernel, data.random_u, planes=planes
        )
        grad = getattr(reference, f"{case.op}_backward")(grad, x, regions)
        return [out, np.moveaxis(grad, last, case.pooled_axes)]
    if case.op == "unpool":
        grad, mask, y = (as_planes(case, array) for array in (data.grad, data.index, args[0]))
        grad = reference.put_along_axis_backward(grad, grad, mask, y, 1)[1]
        return [out, grad.reshape(args[0].shape)]
    grads = getattr(reference, f"{case.operator}_backward")(
        data.grad, *(args[:1] if case.op == "view" else args)
    )
    return [out, *as_tuple(grads)]


@pytest.mark.parametrize("case", DIRECT, ids=name)
def test_the_expected_results_and_both_forms_are_the_reference_s(case):
    data = make_data(case)
    right = by_the_reference(case, data)
    check(case, data, right, expected_results(case))
    for library in "opslab", "numpy":
        (results,) = results_of(load(library), case, data)
        check(case, data, results, [(array.shape, sample(array)) for array in right])


@pytest.mark.slow
@pytest.mark.parametrize("peer", ["torch", "jax", "paddle"])
def test_every_form_of_a_peer_passes_the_check(peer):
    pytest.importorskip(peer, reason=f"{peer} is not installed")
    library = load(peer)
    cases = [c for c in map(shrunk, suites.default()) if c.dtype in ("float32", "complex64")]
    for case in dict.fromkeys(case.work for case in cases):
        if case.family in ("view", "step") or (peer, case.reduce) == ("jax", "mul"):
            continue  # JAX cannot differentiate a product with duplicate indices
        data = make_data(case)
        for results in results_of(library, case, data):
            check(case, data, results, expected_results(case))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y, dx: [y * 1.001, dx], "output has"),
        (lambda y, dx: [y, dx.conj()], "gradient has"),
        (lambda y, dx: [y * np.nan, dx], "output has nan"),
        (lambda y, dx: [y.astype(np.complex128), dx], "output is complex128"),
        (lambda y, dx: [y.ravel(), dx], r"\(2000,\)"),
        (lambda y, dx: [y], "1 results for 2"),
    ],
)
def test_a_spoiled_result_is_rejected(spoil, message):
    case = Case("exp", (50, 40), "complex64", backward=True)
    data = make_data(case)
    (results,) = results_of(load("numpy"), case, data)
    with pytest.raises(WrongResultError, match=message):
        check(case, data, spoil(*results), expected_results(case))


@pytest.mark.parametrize("options", [{"training": False}, {"lower": 0.1}, {"upper": 0.35}])
def test_rrelu_must_draw_between_the_bounds(options):
    case = Case("rrelu", (5000,))
    data = make_data(case)
    with pytest.raises(WrongResultError):
        check(case, data, [opslab.rrelu(*data.args, rng=0, **options)], [])


def test_rrelu_s_gradient_must_use_the_forward_draw():
    case = Case("rrelu", (5000,), backward=True)
    data = make_data(case)
    _, other_noise = opslab.rrelu(*data.args, rng=1, return_noise=True)
    with pytest.raises(WrongResultError, match="gradient has"):
        check(case, data, [opslab.rrelu(*data.args, rng=0), data.grad * other_noise], [])


@pytest.mark.parametrize("losses", [[2.3, 2.3], [2.3, np.nan]])
def test_a_training_step_must_lower_the_loss(losses):
    with pytest.raises(WrongResultError, match="the loss"):
        check_training(losses)


def test_fresh_shapes_follow_the_seed():
    assert suites.fresh(1) == suites.fresh(1)
    assert not {case.shape for case in suites.fresh(1)} & {case.shape for case in suites.fresh(2)}
    assert all(case.size >= LARGE for case in suites.fresh(1))


@pytest.mark.parametrize("suite", [suites.full, suites.gpu])
def test_names_tell_the_cases_apart(suite):
    assert len({case.name for case in suite()}) == len(suite())
