"""The GPU benchmark's peers are right. NumPy plays CuPy, and PyTorch is on the CPU."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from opslab.bench import gpu
from tests.gpu.support import needs_gpu

pytestmark = needs_gpu


@pytest.fixture(autouse=True)
def _no_timing(monkeypatch):
    for name in ("device_seconds", "host_seconds"):
        monkeypatch.setattr(gpu, name, lambda call: 1.0)


def outcomes(peer):
    return {case: gpu.run_case(case, {"peer": peer}, 1).peers["peer"] for case in gpu.cases(1)}


def test_cupys_forms():
    cupy = SimpleNamespace(**vars(np), asnumpy=np.asarray)
    found = outcomes(partial(gpu.cupy_calls, cupy))
    assert {case.op for case in found if found[case].seconds} == {"exp", "expm1", "put", "take"}
    assert {one.detail for one in found.values() if not one.seconds} == {"no such operator"}


@pytest.mark.filterwarnings("ignore:index_reduce")
def test_pytorchs_forms():
    pytest.importorskip("torch", reason="PyTorch is not installed")
    assert {one.status for one in outcomes(partial(gpu.torch_calls, "cpu")).values()} == {"ok"}


def test_a_wrong_result_is_not_timed():
    cupy = SimpleNamespace(asarray=np.asarray, asnumpy=np.asarray, exp=np.expm1)
    row = gpu.run_case(gpu.Case("exp", (5000,)), {"cupy": partial(gpu.cupy_calls, cupy)}, 1)
    assert (row.opslab.status, row.peers["cupy"].status, row.ratio) == ("ok", "wrong", None)
