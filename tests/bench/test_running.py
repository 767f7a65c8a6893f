"""The runner and the command, on tiny cases. No test here asserts a speed."""

import argparse
import json
from contextlib import closing

import numpy as np
import pytest

from opslab.bench import command, runner, timing, worker
from opslab.bench.cases import Case
from opslab.bench.results import Results, Row
from opslab.bench.worker import Measurement
from tests.bench import faulty_library as faulty


def bench(*words):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(map(str, words)))


def test_a_faulty_library_is_reported_and_the_run_goes_on(monkeypatch):
    monkeypatch.setattr(runner, "time_limit", lambda case: 0.2 if case.size == faulty.HANG else 60)
    with closing(runner.Library(faulty.__name__)) as library:
        outcomes = [runner.race(Case("exp", (n,)), library, {}).opslab for n in faulty.BY_LENGTH]
    statuses = ["ok", "wrong", "lacks", "lacks", "crashed", "too slow", "crashed", "ok"]
    assert [outcome.status for outcome in outcomes] == statuses
    assert [bool(outcome.seconds) for outcome in outcomes] == [s == "ok" for s in statuses]
    assert outcomes[-1].detail == "exp"


def test_opslab_and_the_faster_peers_take_turns_and_the_median_round_counts():
    asked = []

    class Scripted:
        def __init__(self, name, *times):
            self.name, self.times = name, iter(times)

        def ask(self, step, *args):
            if step is worker.load:
                return Measurement("ok")
            asked.append(self.name)
            return Measurement("ok", seconds=next(self.times))

    peers = {"near": Scripted("near", 4, 9, 6, 6, 5, 1), "far": Scripted("far", 40)}
    row = runner.race(Case("exp", (3,)), Scripted("ours", 99, 1, 2, 3, 4, 50), peers)
    assert asked == ["near", "far", "ours", *["near", "ours"] * runner.ROUNDS]
    assert (row.ratio, row.peers["far"].seconds) == (2, 40)


def test_a_run_prints_saves_draws_and_loads(tmp_path, capsys):
    saved, picture = tmp_path / "run.json", tmp_path / "run.png"
    words = ["^exp float32|^view", "--peers", "numpy", "--json", saved, "--chart", picture]
    assert bench(*words) == 0
    printed = capsys.readouterr().out

    exp, view = json.loads(saved.read_text())["rows"]
    assert exp["ratio"] == exp["peers"]["numpy"]["seconds"] / exp["opslab"]["seconds"]
    assert exp["copy_share"] == exp["opslab"]["copy_seconds"] / exp["opslab"]["seconds"]
    assert view["ratio"] is None
    assert exp["name"] in printed
    assert picture.read_bytes().startswith(b"\x89PNG")

    assert bench("--load", saved) == 0
    assert capsys.readouterr().out == printed
    assert bench("view", "--load", saved, "--json", saved) == 0
    assert [row.case.op for row in Results.load(saved).rows] == ["view"]


def test_a_run_that_is_cut_off_has_saved_its_rows(tmp_path, monkeypatch):
    def run_cases(cases, peers):
        yield Row(cases[0], Measurement("ok", seconds=1.0), {})
        raise KeyboardInterrupt

    monkeypatch.setattr(command, "run_cases", run_cases)
    with pytest.raises(KeyboardInterrupt):
        bench("^take", "--json", tmp_path / "run.json")
    assert [row.case.op for row in Results.load(tmp_path / "run.json").rows] == ["take"]


def test_a_missing_gpu_is_named(monkeypatch, capsys):
    monkeypatch.setattr("opslab.backends.cuda.driver.missing", lambda: ["no driver"])
    assert bench("--device", "cuda") == 2
    assert "the GPU is not available\n  no driver" in capsys.readouterr().err


@pytest.mark.slow
def test_every_peer_and_the_bridge_run_in_their_own_processes():
    for peer in runner.PEERS["cpu"]:
        pytest.importorskip(peer, reason=f"{peer} is not installed")
    pool = Case("max_pool", (2, 3, 9, 8), kernel=2, interface="bridge", backward=True)
    step = Case("step", (8, 1, 28, 28), interface="bridge", backward=True)
    pooled, stepped = runner.run_cases([pool, step], list(runner.PEERS["cpu"]))
    assert {outcome.status for outcome in (pooled.opslab, *pooled.peers.values())} == {"ok"}
    assert (stepped.opslab.status, stepped.fastest_peer) == ("ok", "torch")


def test_every_pattern_must_match(capsys):
    assert bench("^take", "rows", "fwd+bwd", "--list") == 0
    assert capsys.readouterr().out == "take axis=0 rows cells=8000 float32 24000x128 fwd+bwd\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["softmax"], "no case matches"),
        (["--load", __file__], "cannot read"),
        (["--device", "cuda", "--peers", "numpy"], "not installed for cuda: numpy"),
    ],
)
def test_a_run_with_nothing_to_do_is_refused(words, message, capsys):
    assert bench(*words) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", [["("], ["--fresh=-1"], ["--json", "no/such/folder.json"], ["--chart", "a.docx"]]
)
def test_bad_arguments_are_refused_before_any_timing(words, capsys):
    with pytest.raises(SystemExit):
        bench(*words)
    assert words[-1].removeprefix("--fresh=") in capsys.readouterr().err


def test_peak_memory_includes_temporaries():
    assert timing.peak_bytes(lambda: np.ones(10**6).sum()) == pytest.approx(8e6, rel=0.01)
