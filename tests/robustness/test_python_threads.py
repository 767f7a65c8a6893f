"""Calls from many Python threads at once."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opslab
from opslab.backends.cpu import elementwise, pooling, scatter
from tests.robustness import workload


@pytest.fixture
def switch_interval():
    usual = sys.getswitchinterval()
    yield sys.setswitchinterval
    sys.setswitchinterval(usual)


@pytest.mark.parametrize(("planes", "jobs"), [(1, 64), (workload.THREADED, 8)])
def test_concurrent_calls_give_the_same_bits(planes, jobs, switch_interval):
    alone = workload.fingerprint(planes)
    switch_interval(1e-5)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(workload.fingerprint, [planes] * jobs)) == {alone}


@pytest.mark.parametrize("rng", [None, 5], ids=["global generator", "layer's generator"])
def test_threads_that_share_a_generator_neither_repeat_nor_lose_a_draw(rng, switch_interval):
    def draws(run):
        opslab.seed(5)
        layer = opslab.nn.RReLU(rng=rng)
        return sorted(y.tobytes() for y in run(layer, -np.ones((400, 4))))

    switch_interval(1e-5)
    with ThreadPoolExecutor(8) as pool:
        together = draws(pool.map)
    assert together == draws(map)
    assert len(set(together)) == 400


def test_a_gradient_check_does_not_freeze_another_thread_s_draws():
    seen = []

    @opslab.differentiable
    def double(x):
        with ThreadPoolExecutor(1) as other:
            seen.append(other.submit(workload.unseeded_draws).result())
        return 2 * x, lambda grad: (2 * grad,)

    assert opslab.gradcheck(double, np.ones(2))
    assert len(set(seen)) == len(seen) > 1


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("name", [name for name in workload.NAMES if name != "view"])
def test_kernels_release_the_gil(name, direction, switch_interval):
    op, args, options = workload.calls(workload.THREADED)[name]
    out, pullback = opslab.vjp(op, *args, **options)
    caller, stop = threading.get_ident(), threading.Event()
    callers = {module.__file__ for module in (elementwise, pooling, scatter)}

    def watch():
        while not stop.wait(1e-5):
            code = sys._current_frames()[caller].f_code
            if code.co_filename in callers and "windows" not in code.co_name:
                return True
        return False

    # With no forced switches, the watcher finds the caller in a kernel only if that let go.
    switch_interval(1000)
    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            for _ in range(2000):
                op(*args, **options) if direction == "forward" else pullback(out)
                if watcher.done():
                    break
        finally:
            stop.set()
        assert watcher.result()
