"""Without PyTorch, skip the files that import it: the bridge, its tests and the experiment."""

from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent
NEED_TORCH = ["opslab/torch", "opslab/course/experiment/training.py", "tests/bridge"]


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector):
    needs_torch = any(collector.path.is_relative_to(ROOT / path) for path in NEED_TORCH)
    if isinstance(collector, pytest.File) and needs_torch and not find_spec("torch"):
        reason = str(collector.path), 1, "needs PyTorch: run `make peers`"
        return pytest.CollectReport(collector.nodeid, "skipped", reason, [])
    return None
