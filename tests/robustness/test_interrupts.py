"""Ctrl-C stops a loop of calls, and leaves no memory behind."""

import sys
from importlib.util import find_spec

import pytest

import opslab
from tests.robustness import child, workload

SCATTER_MEAN = """
    import numpy as np, opslab

    cells, index = np.zeros(1 << 20, np.float32), np.arange(1 << 16) * 16
    step = lambda: opslab.put_along_axis(cells, index, 1.0, 0, "mean")
"""
TRAINING = """
    import torch, opslab, opslab.torch as ops

    x = torch.randn(16, 8, 48, 48, requires_grad=True)
    pool = lambda y: ops.fractional_max_pool2d(y, output_ratio=0.7)
    step = lambda: torch.autograd.grad(pool(ops.rrelu(x, training=True)).sum(), x)
"""
INTERRUPT = """
    import queue, signal, threading, time, tracemalloc

    def press_ctrl_c():
        while True:
            time.sleep(delays.get())
            os.kill(os.getpid(), signal.SIGINT)
            pressed.append(True)

    def is_stopped(delay):
        before = len(pressed)
        try:
            delays.put(delay)
            while len(pressed) == before:
                step()
            time.sleep(1)  # a signal that is still on its way arrives here
        except KeyboardInterrupt:
            while len(pressed) == before:
                time.sleep(1e-3)
            return True
        return False

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    delays, pressed = queue.SimpleQueue(), []
    threading.Thread(target=press_ctrl_c, daemon=True).start()
    step()
    opslab.release_memory()
    tracemalloc.start()
    stopped = [is_stopped(0.002 + turn / 5000) for turn in range(30)]
    opslab.release_memory()
    report([stopped.count(False), tracemalloc.get_traced_memory()[0]])
"""
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")


@child.linux_only
@pytest.mark.parametrize(
    "loop",
    [SCATTER_MEAN, pytest.param(TRAINING, marks=[pytest.mark.slow, needs_torch])],
    ids=["scatter mean", "training"],
)
def test_every_sigint_stops_a_loop_and_no_block_leaks(loop):
    lost, held = child.run(loop, INTERRUPT)
    assert lost == 0
    assert held < opslab.backends.cpu.memory.SMALLEST


@pytest.mark.parametrize("name", workload.NAMES)
def test_dropping_results_runs_no_python_code(name):
    """Python swallows a KeyboardInterrupt that is raised in a finaliser."""
    op, args, options = workload.calls(workload.THREADED)[name]
    held, called = list(opslab.vjp(op, *args, **options)), []
    held.append(held[1](held[0]))
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code))
    held.clear()
    sys.setprofile(None)
    assert called == []
