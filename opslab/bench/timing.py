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
from opslab.backends.cuda import driver

TURN = 0.024  # seconds, unless one call takes longer
SHORTEST_SAMPLE = {"cpu": 5e-4, "cuda": 5e-3}  # long beside the wait for a GPU that ends it


def _seconds(timer: timeit.Timer, calls: int, device: str) -> float:
    """The time of some calls in a row, until the device has finished them."""
    if device == "cpu":
        return timer.timeit(calls)
    wait = functools.partial(driver.call, "cuCtxSynchronize")  # for any library's work
    wait()
    began = timeit.default_timer()
    timer.timeit(calls)
    wait()
    return timeit.default_timer() - began


def seconds_per_call(call: Callable[[], object], device: str = "cpu") -> float:
    """The median time of a call that has already run once, in the second half of one turn.

    In the first half the caches fill, and the threads of whoever ran before stop spinning.
    """
    timer = timeit.Timer(call)
    samples = [spent := _seconds(timer, 1, device)]
    while spent < TURN:
        calls = math.ceil(SHORTEST_SAMPLE[device] / samples[-1])
        samples.append(_seconds(timer, calls, device) / calls)
        spent += samples[-1] * calls
    return statistics.median_low(samples[len(samples) // 2 :])


@functools.cache
def copy_seconds(moved: int) -> float:
    """The time of a plain copy between existing arrays that reads and writes `moved` bytes in all.

    It uses one thread or all of them, whichever is faster.
    """
    source = np.ones(moved // 2, np.uint8)
    target = source.copy()

    def copy(threads: int) -> None:
        edges = [source.size * thread // threads for thread in range(threads + 1)]
        own, *shares = map(slice, edges, edges[1:])
        others = [pool.submit(np.copyto, target[share], source[share]) for share in shares]
        target[own] = source[own]
        for other in others:
            other.result()

    with ThreadPoolExecutor(opslab.get_num_threads()) as pool:
        counts = {1, opslab.get_num_threads()}
        return min(seconds_per_call(functools.partial(copy, threads)) for threads in counts)


@functools.cache
def gpu_copy_seconds(moved: int) -> float:
    """The same within a GPU's memory."""
    source, target = (opslab.cuda.to_gpu(np.zeros(moved // 2, np.uint8)) for _ in range(2))
    copy = functools.partial(driver.pycuda().memcpy_dtod_async, target.ptr, source.ptr, moved // 2)
    return seconds_per_call(copy, "cuda")


def peak_bytes(call: Callable[[], object]) -> int:
    """The most memory that a call holds at once, from NumPy's and Python's allocators."""
    opslab.release_memory()  # or a result could reuse a block from before the count began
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
