"""Checkers for the lesson on fast kernels. They count bytes and elements, and time nothing."""

import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

from opslab.course._checking import Hint, exercise, expect, matches


@exercise
def least_time(answer: Callable[..., Any]) -> str:
    for operations, moved in [(2e6, 12e6), (9e8, 8e6)]:
        compute, memory = operations / 1e11, moved / 2e10
        mistakes = {
            "The two overlap: a core computes while memory streams. Take the longer.": compute
            + memory,
            "The kernel must wait for the slower of its two limits.": min(compute, memory),
        }
        hint = "Work out the seconds for the arithmetic and for the bytes, each by itself."
        expect(
            answer(operations, moved, 1e11, 2e10), max(compute, memory), mistakes, otherwise=hint
        )
    return "A kernel near this bound needs a new algorithm, not more tuning."


@exercise
def no_temporaries(answer: Callable[..., Any]) -> str:
    rng = np.random.default_rng(0)
    x, slopes = rng.standard_normal(100_000), rng.uniform(1 / 8, 1 / 3, 100_000)
    right, inputs, y = np.where(x < 0, x * slopes, x), np.stack([x, slopes]), np.zeros_like(x)
    tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        got = answer(x, slopes, y)
        peak = tracemalloc.get_traced_memory()[1] - before
    finally:
        if not tracing:
            tracemalloc.stop()
    if not matches([x, slopes], inputs):
        raise Hint("You changed `x` or `slopes`. Write only into `y`.")
    expect(got, right, otherwise="With a slope of at most 1, which is larger, `x` or `x * slope`?")
    if peak > x.size // 2 or not matches(y, right):
        raise Hint(f"Right values, but you allocated {peak:,} bytes. Give each call `out=y`.")
    return "Two passes, no mask and no branch. This is about the best that NumPy can do."


@exercise
def my_share(answer: Callable[..., Any]) -> str:
    for n, threads in [(12, 3), (10, 4), (11, 4), (2, 5)]:
        runs = [range(*answer(n, threads, t)) for t in range(threads)]
        taken, case = [i for run in runs for i in run], f"With `n={n}` and {threads} threads"
        if any(not 0 <= i < n for i in taken):
            raise Hint(f"{case}, a run leaves the array. In a kernel, nothing would stop it.")
        if len(set(taken)) < len(taken):
            raise Hint(f"{case}, two threads take the same element. `stop` is exclusive.")
        if len(taken) < n:
            raise Hint(f"{case}, nobody takes element {min(set(range(n)) - set(taken))}.")
        if max(map(len, runs)) - min(map(len, runs)) > 1:
            raise Hint(
                f"{case}, the runs have lengths {[*map(len, runs)]}. All wait for the longest."
            )
    return "Multiplying before dividing spreads the remainder evenly."
