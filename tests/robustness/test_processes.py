"""Forked and spawned workers, as data loaders make them."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest

import opslab
from tests.robustness import child, workload

IN_FORK = """
    import multiprocessing

    def in_fork(function):
        context = multiprocessing.get_context("fork")
        results = context.SimpleQueue()
        worker = context.Process(target=lambda: results.put(function()))
        worker.start()
        worker.join()
        assert worker.exitcode == 0
        return results.get()
"""
IMPORT = "import opslab\nfrom tests.robustness.workload import *"


@child.linux_only
def test_children_and_grandchildren_run_after_the_parent_used_its_threads(fingerprint):
    script = """
        def family():
            return [fingerprint(), in_fork(fingerprint)]

        report([fingerprint(), *in_fork(family), fingerprint()])
    """
    assert child.run(IMPORT, IN_FORK, script, OMP_NUM_THREADS="2") == [fingerprint] * 4


@child.linux_only
def test_a_child_may_ask_for_threads_again(fingerprint):
    script = """
        fingerprint()
        report(in_fork(lambda: (opslab.set_num_threads(2), fingerprint())[1]))
    """
    assert child.run(IMPORT, IN_FORK, script, OMP_NUM_THREADS="2") == fingerprint


@pytest.mark.slow
@child.linux_only
@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("in_parent", [IMPORT, ""], ids=["imported before", "imported after"])
def test_a_child_runs_after_the_parent_used_only_pytorch_s_threads(in_parent, fingerprint):
    script = """
        def work():
            from tests.robustness.workload import fingerprint
            return fingerprint()

        torch.ones(1 << 22).sin()
        report(in_fork(work))
    """
    assert child.run("import torch", in_parent, IN_FORK, script, OMP_NUM_THREADS="2") == fingerprint


@child.linux_only
def test_a_fork_in_the_middle_of_another_thread_s_call_runs():
    script = """
        import threading

        def keep_busy():
            x = np.ones((THREADED, 48, 48), np.float32)
            while not finished.is_set():
                opslab.fractional_max_pool2d(opslab.rrelu(x), 30, sequence="random", per_plane=True)

        finished = threading.Event()
        busy = threading.Thread(target=keep_busy)
        busy.start()
        draws = [in_fork(unseeded_draws) for _ in range(20)]
        finished.set()
        report(len(set(draws)))
    """
    assert child.run(IMPORT, IN_FORK, script, OMP_NUM_THREADS="2") == 20


@child.linux_only
def test_forked_workers_draw_distinct_streams_that_a_seed_repeats():
    script = """
        def draws():
            opslab.seed(7)
            workers = [in_fork(unseeded_draws) for _ in range(3)]
            return [*workers, in_fork(lambda: in_fork(unseeded_draws)), unseeded_draws()]

        report([draws(), draws()])
    """
    first, second = child.run(IMPORT, IN_FORK, script)
    slopes, edges = zip(*first, strict=True)
    assert len(set(slopes)) == len(set(edges)) == 5
    assert first == second


def test_a_spawned_worker_runs_and_a_layer_arrives_with_its_state(fingerprint):
    layer, x = opslab.nn.RReLU(rng=3), -np.ones(8)
    layer(x)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        assert worker.submit(workload.fingerprint).result() == fingerprint
        np.testing.assert_array_equal(worker.submit(layer, x).result(), layer(x))
