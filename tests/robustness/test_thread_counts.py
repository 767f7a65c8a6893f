"""How many threads the kernels really start, as the operating system counts them."""

import os

import pytest
from opslab.backends.cpu._machine import has_openmp

from tests.robustness import child

pytestmark = [
    child.linux_only,
    pytest.mark.skipif(not has_openmp, reason="this build has no OpenMP"),
]

IMPORT = """
    import opslab
    from tests.robustness.workload import fingerprint

    def count():
        before = len(os.listdir("/proc/self/task"))
        bits = fingerprint()
        return [opslab.get_num_threads(), 1 + len(os.listdir("/proc/self/task")) - before, bits]
"""


@pytest.mark.parametrize("threads", [1, 3])
def test_omp_num_threads_sets_the_default(threads, fingerprint):
    found = child.run(IMPORT, "report(count())", OMP_NUM_THREADS=str(threads))
    assert found == [threads, threads, fingerprint]


def test_the_default_is_the_cores_that_the_process_may_use(fingerprint):
    pin = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    assert child.run(pin, IMPORT, "report(count())") == [1, 1, fingerprint]
    assert child.run(IMPORT, "report(opslab.get_num_threads())") == len(os.sched_getaffinity(0))


def test_threadpoolctl_limits_the_threads_and_gives_them_back(fingerprint):
    script = """
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "openmp"):
            limited = count()
        report([limited, count()])
    """
    found = child.run(IMPORT, script, OMP_NUM_THREADS="3")
    assert found == [[1, 1, fingerprint], [3, 3, fingerprint]]


def test_set_num_threads_holds_in_every_python_thread(fingerprint):
    script = """
        from concurrent.futures import ThreadPoolExecutor

        opslab.set_num_threads(1)
        report(ThreadPoolExecutor().submit(count).result())
    """
    assert child.run(IMPORT, script, OMP_NUM_THREADS="3") == [1, 1, fingerprint]


def test_small_inputs_start_no_thread():
    script = """
        before = len(os.listdir("/proc/self/task"))
        fingerprint(planes=1)
        report(len(os.listdir("/proc/self/task")) - before)
    """
    assert child.run(IMPORT, script, OMP_NUM_THREADS="3") == 0


def test_a_team_smaller_than_asked_for_still_does_all_the_work(fingerprint):
    found = child.run(IMPORT, "report(count())", OMP_NUM_THREADS="4", OMP_THREAD_LIMIT="2")
    assert found[1:] == [2, fingerprint]
