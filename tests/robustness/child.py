"""Runs a script in a new interpreter, so that a hang or a crash fails one test and no more."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 120  # seconds; only a deadlock takes so long
PRELUDE = "import json, os, sys\ndef report(value): print(json.dumps(value), flush=True)\n"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, fork and affinity")


def run(*parts, **environment):
    """Run the parts as one script, and return the value that it passed to `report`."""
    inherited = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    with subprocess.Popen(
        [sys.executable, "-c", PRELUDE + "\n".join(map(dedent, parts))],
        cwd=ROOT,
        env=inherited | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            out, errors = process.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # its workers too
            pytest.fail(f"the script hung:\n{process.communicate()[1]}")
    assert process.returncode == 0, errors
    return json.loads(out.splitlines()[-1])
