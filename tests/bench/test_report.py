"""The arithmetic of ratios and targets, on made-up times."""

from dataclasses import replace

import pytest

from opslab.bench import report, suites
from opslab.bench.cases import Case
from opslab.bench.results import Results, Row
from opslab.bench.targets import scores
from opslab.bench.worker import Measurement

RRELU = Case("rrelu", (2_000_000,))
PUT = Case("put", (2_000_000,))


def row(case, ratio, **ours):
    return Row(case, Measurement("ok", "", 1.0, **ours), {"numpy": Measurement("ok", "", ratio)})


def results(*rows, instruction_set="avx512"):
    return Results({"instruction_set": instruction_set}, 0.01, list(rows))


def scored(*rows, **setting):
    return {score.title: score for score in scores(results(*rows, **setting))}


def test_a_wrong_peer_is_shown_and_not_counted():
    one = row(RRELU, 9.0)
    one.peers |= {
        "torch": Measurement("ok", "", 5.0),
        "paddle": Measurement("wrong", "has 1 for 2"),
    }
    assert (one.fastest_peer, one.ratio) == ("torch", 5.0)
    assert f"paddle, {RRELU.name}: wrong, has 1 for 2" in report.markdown(results(one))


def test_families_weigh_equally_and_view_stays_out():
    puts = [row(replace(PUT, reduce=reduce), 1.0) for reduce in suites.REDUCTIONS]
    suite = scored(row(RRELU, 16.0), *puts, row(Case("view", (10,)), 100.0))["Whole suite"]
    assert suite.mean == pytest.approx(4.0)


@pytest.mark.parametrize(("ratios", "met"), [((5, 20), True), ((3, 40), False), ((7, 8), False)])
def test_a_target_needs_its_mean_and_its_worst_case(ratios, met):
    rows = map(row, (RRELU, replace(RRELU, backward=True)), ratios)
    score = scored(*rows)["RReLU training"]
    assert (score.met, score.worst) == (met, RRELU)


@pytest.mark.parametrize(
    ("ratio", "share", "met"), [(0.95, 0.8, True), (0.95, 0.6, False), (0.85, 0.8, False)]
)
def test_only_a_case_bound_by_memory_may_trail_a_little(ratio, share, met):
    assert scored(row(PUT, ratio, copy_seconds=share))["Large cases"].met == met


def test_pooling_is_scored_against_any_form_and_against_built_in_operators():
    pool = row(Case("max_pool", (20, 64, 56, 56)), 1.5)
    pool.peers["paddle"] = Measurement("ok", "fractional_max_pool2d", 7.0)
    found = scored(pool)
    assert found["Max pooling"].mean == pytest.approx(1.5)
    assert found["Max pooling, against built-in operators"].mean == pytest.approx(7.0)


def test_the_bridge_is_scored_against_the_direct_call():
    direct = row(replace(RRELU, backward=True), 9.0)
    bridge = Row(replace(direct.case, interface="bridge"), Measurement("ok", "", 2.0), direct.peers)
    assert scored(direct, bridge)["Bridge, against the direct call"].ratios == {bridge.case: 0.5}


def test_slower_instruction_sets_have_their_own_targets():
    assert scored(row(RRELU, 5.0), instruction_set="avx2")["AVX2: RReLU, pooling, complex exp"].met
    assert not scored(row(RRELU, 0.9), instruction_set="baseline")["Baseline, against NumPy"].met


def test_memory_and_scaling_tables():
    rows = [row(case, 2.0, result_bytes=100, peak_bytes=125) for case in suites.sizes()]
    lines = [" ".join(line.split()) for line in report.markdown(results(*rows)).splitlines()]
    assert "| put_along_axis add | 1.25x | | | |" in lines
    per_element = "1000000.00 | 100000.00 | 10000.00 | 1000.00 | 100.00 | 10.00"
    assert f"| exp complex64 | {per_element} |" in lines
