"""The stopwatch, and the measurements that need no peer."""

import functools
import math
import os
import statistics
import subprocess
import sys
import timeit
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import opslab

BUDGET = 0.06  # seconds of samples for one form, unless its five calls take longer
SHORTEST_SAMPLE = 5e-4
HOPELESS = 3  # times the time to beat


def seconds_per_call(call: Callable[[], object], to_beat: float = math.inf) -> float:
    """The median time of a call that has already run once.

    Sampling stops early for a call that is too slow ever to be the fastest.
    """
    timer = timeit.Timer(call)
    first = timer.timeit(1)
    calls = math.ceil(SHORTEST_SAMPLE / first)
    samples, spent = [first], first
    while len(samples) < 5 or spent < BUDGET:
        if spent > BUDGET and min(samples) > HOPELESS * to_beat:
            break
        elapsed = timer.timeit(calls)
        samples.append(elapsed / calls)
        spent += elapsed
    return statistics.median_low(samples)


@functools.cache
def copy_seconds(moved: int, allocated: int) -> float:
    """The time of a plain copy that reads and writes `moved` bytes in all.

    Like an operator, it writes `allocated` of them to a new array. It uses one thread or all of
    them, whichever is faster.
    """
    source = np.ones(moved // 2, np.uint8)
    head, tail = source[:allocated], source[allocated:]
    rest = tail.copy()

    def copy(threads: int) -> None:
        pairs = [(np.empty_like(head), head), (rest, tail)]

        def copy_share(thread: int) -> None:
            for to, origin in pairs:
                share = slice(to.size * thread // threads, to.size * (thread + 1) // threads)
                to[share] = origin[share]

        others = [pool.submit(copy_share, thread) for thread in range(1, threads)]
        copy_share(0)
        for other in others:
            other.result()

    with ThreadPoolExecutor(opslab.get_num_threads()) as pool:
        counts = {1, opslab.get_num_threads()}
        return min(seconds_per_call(functools.partial(copy, threads)) for threads in counts)


def peak_bytes(call: Callable[[], object]) -> int:
    """The most memory that a call holds at once, from NumPy's and Python's allocators."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def import_seconds() -> float:
    """What `import opslab` adds to NumPy's own import: the median of three new processes."""
    script = "import numpy, timeit; print(timeit.timeit('import opslab', number=1))"
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # an installed package has its bytecode
    runs = [subprocess.check_output([sys.executable, "-c", script], env=cached) for _ in range(3)]
    return statistics.median(map(float, runs))
