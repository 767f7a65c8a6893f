"""Without PyTorch, skip the files that import it. And sum up what was skipped in a few lines."""

import re
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent
NEED_TORCH = ["opslab/torch", "opslab/course/experiment/training.py", "tests/bridge"]
# The first pattern that a skip's reason matches names its line of the summary.
LACKING = {
    "a GPU or nvcc (see docs/gpu.md)": r"gpu|nvcc|cuda|cupy|nvidia|on_host",
    "PyTorch, Paddle or JAX (`make peers`)": r"(needs?|import) \W?(pytorch|torch|paddle|jax)"
    r"|(torch|paddle|jax) is not installed",
    "something else (`TEST_ARGS=-rs` says what)": "",
}


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector):
    needs_torch = any(collector.path.is_relative_to(ROOT / path) for path in NEED_TORCH)
    if isinstance(collector, pytest.File) and needs_torch and not find_spec("torch"):
        reason = str(collector.path), 1, "needs PyTorch: run `make peers`"
        return pytest.CollectReport(collector.nodeid, "skipped", reason, [])
    return None


def pytest_terminal_summary(terminalreporter):
    reasons = (report.longrepr[2].lower() for report in terminalreporter.stats.get("skipped", []))
    counts = Counter(
        next(what for what, pattern in LACKING.items() if re.search(pattern, reason))
        for reason in reasons
    )
    for what, count in counts.most_common():
        terminalreporter.line(f"{count:5} skipped for want of {what}", yellow=True)
