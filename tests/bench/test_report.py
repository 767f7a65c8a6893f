"""The arithmetic of ratios and their means, on made-up times."""

from dataclasses import replace

import pytest

from opslab.bench import report, suites
from opslab.bench.cases import Case
from opslab.bench.results import Results, Row
from opslab.bench.summary import groups
from opslab.bench.worker import Measurement

RRELU = Case("rrelu", (2_000_000,))
PUT = Case("put", (2_000_000,))


def row(case, ratio, **ours):
    return Row(case, Measurement("ok", "", 1.0, **ours), {"numpy": Measurement("ok", "", ratio)})


def results(*rows):
    return Results({}, 0.01, list(rows))


def scored(*rows):
    return {group.title: group for group in groups(list(rows))}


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
    suite = scored(row(RRELU, 16.0), *puts, row(Case("view", (10,)), 100.0))["Every operator call"]
    assert suite.mean == pytest.approx(4.0)


def test_a_group_has_only_its_own_cases():
    others = replace(RRELU, training=False), replace(RRELU, nan=30), replace(RRELU, shape=(9,)), PUT
    rows = row(RRELU, 4), row(replace(RRELU, backward=True), 9), *(row(c, 1) for c in others)
    group = scored(*rows)["RReLU training"]
    assert (group.mean, group.worst) == pytest.approx((6, 4))


def test_losses_are_the_cases_that_are_clearly_behind_the_worst_first():
    level = replace(PUT, reduce="mul")
    table = report.sections(results(row(RRELU, 0.8), row(level, 0.95), row(PUT, 0.5)))["Losses"]
    assert [line.split("|")[1].strip() for line in table.splitlines()[2:]] == [PUT.name, RRELU.name]


def test_pooling_is_scored_against_any_form_and_against_built_in_operators():
    pool = row(Case("max_pool", (20, 64, 56, 56)), 1.5)
    pool.peers["paddle"] = Measurement("ok", "fractional_max_pool2d", 7.0)
    found = scored(pool)
    assert found["Max pooling"].mean == pytest.approx(1.5)
    assert found["Max pooling, against built-in operators"].mean == pytest.approx(7.0)


def test_memory_and_scaling_tables():
    rows = [row(case, 2.0, result_bytes=100, peak_bytes=125) for case in suites.sizes()]
    lines = [" ".join(line.split()) for line in report.markdown(results(*rows)).splitlines()]
    assert "| put_along_axis add | 1.25x | | | |" in lines
    per_element = "1000000.00 | 100000.00 | 10000.00 | 1000.00 | 100.00 | 10.00"
    assert f"| exp complex64 | {per_element} |" in lines
