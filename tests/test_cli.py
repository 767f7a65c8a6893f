"""The ``opslab`` command."""

import subprocess
import sys

import pytest

import opslab
from opslab.backends import cpu
from opslab.cli import info, main


def test_info_reports_the_build_the_instruction_set_the_threads_and_the_gpu(capsys):
    assert main(["info"]) == 0
    report = " ".join(capsys.readouterr().out.split())
    assert "OpenMP" in report
    assert f"instruction set {cpu.instruction_set()}" in report
    assert f"threads {opslab.get_num_threads()}" in report
    assert " ".join(opslab.cuda.describe().split()) in report


@pytest.mark.parametrize(("system", "advice"), [("darwin", "llvm-openmp"), ("linux", "gcc")])
def test_info_says_how_to_get_threads_only_if_the_build_has_none(system, advice, monkeypatch):
    opslab.cuda.describe()  # while the platform is still the real one
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(cpu._machine, "has_openmp", False)
    assert advice in info().partition("for more")[2]
    monkeypatch.setattr(cpu._machine, "has_openmp", True)
    assert "for more" not in info()


@pytest.mark.parametrize("argv", [[], ["nothing"], ["info", "--all"], ["bench", "--nothing"]])
def test_a_bad_command_line_gets_the_usage(argv, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(argv)
    assert "usage: opslab" in capsys.readouterr().err


def test_a_reader_that_stops_early_causes_no_traceback():
    command = [sys.executable, "-m", "opslab", "bench", "view", "--peers"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"BrokenPipeError" not in process.stderr.read()
    assert process.returncode == 1
