"""The benchmark on a GPU: every library computes every kind of case rightly, and is waited for."""

import sys
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

import opslab
from opslab.bench import runner, suites, timing, worker
from opslab.bench.cases import LARGE, Case
from opslab.bench.checking import expected_results
from opslab.bench.data import make_data
from tests.bench.test_forms import load, shrunk
from tests.gpu.support import DEVICE, ON_HOST, cuda_tensors, needs_gpu, needs_stand_in


def small(case, device="cuda"):
    shape = (8, *case.shape[1:]) if case.family == "step" else shrunk(case).shape
    return replace(shrunk(case), shape=shape, device=device)


DIRECT = [case for case in suites.gpu() if case.interface != "bridge"]
BRIDGED = [case for case in suites.gpu() if case.interface == "bridge"]


@pytest.fixture
def outcomes(monkeypatch):
    """A function that checks a library on some cases, and times nothing."""
    monkeypatch.setattr(timing, "seconds_per_call", lambda call, device: 1.0)
    return lambda library, cases: {
        case: worker.prepare(library, case, expected_results(case)) for case in cases
    }


def failures(found):
    return {case.name: one.detail for case, one in found.items() if one.status != "ok"}


@needs_gpu
def test_opslabs_forms(outcomes, launched):
    assert not failures(outcomes(load("opslab"), map(small, DIRECT)))
    assert "windows.pseudorandom_windows" in launched


@needs_gpu
@pytest.mark.parametrize("case", BRIDGED, ids=lambda case: case.name)
def test_the_bridges_forms(case, outcomes, launched):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    library = load("bridge")
    with cuda_tensors():
        assert not failures(outcomes(library, [small(case, DEVICE)]))
    assert launched


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:index_reduce", "ignore:There is a performance drop")
def test_pytorchs_forms_keep_to_the_cases_device():
    """The meta device stands in, though it lacks the gradient of 3-D pooling."""
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    library, devices = load("torch"), set()

    class Noting(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            devices.update(x.device.type for x in args if isinstance(x, torch.Tensor) and x.ndim)
            return op(*args, **kwargs or {})

    for case in [small(case.work, "meta") for case in suites.gpu() if len(case.shape) < 5]:
        data = make_data(case)
        *_, form = library.FORMS[case.family](case, data).values()
        call = library.bind(form, case, data)
        with Noting():
            call()
    assert devices == {"meta"}


@needs_gpu
@pytest.mark.filterwarnings("ignore:index_reduce", "ignore:There is a performance drop")
def test_pytorchs_forms(outcomes):
    with cuda_tensors():
        cases = [small(case.work, DEVICE) for case in suites.gpu()]
    assert not failures(outcomes(load("torch"), cases))


@needs_gpu
def test_cupys_forms(outcomes, monkeypatch):
    if ON_HOST or not find_spec("cupy"):  # NumPy plays it
        monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(**vars(np), asnumpy=np.asarray))
    found = outcomes(load("cupy"), map(small, DIRECT))
    assert {case.op for case in found if found[case].seconds} == {"exp", "expm1", "put", "take"}
    assert set(failures(found).values()) == {"no such operator"}


@needs_stand_in
def test_the_stopwatch_waits_for_the_gpu():
    x = opslab.cuda.to_gpu(np.zeros(10, np.float32))
    from pycuda.driver import Event

    events = []
    timing.seconds_per_call(lambda: (opslab.exp(x), events.append(Event().record())), "cuda")
    assert events[-1].time_since(events[0]) >= 0  # which raises if one is still in the queue


@needs_gpu
def test_a_large_case_is_set_beside_a_copy_on_the_gpu():
    (row,) = runner.run_cases([Case("exp", (LARGE,), device="cuda")], [])
    assert (row.opslab.status, row.opslab.peak_bytes) == ("ok", None)
    assert row.copy_share > 0
