"""Checkers for the lesson on fast kernels. They count bytes and elements, and time nothing."""

import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

from opslab.course._checking import Attempt, Hint, compare, exercise, matches, numbers, shown


@exercise
def least_time(answer: Attempt) -> str:
    """Check ``answer(operations, moved, peak, bandwidth)``, the roofline's bound in seconds."""
    kernels = [(2e6, 12e6, 1e11, 2e10), (9e8, 8e6, 1e11, 2e10), (5e9, 1e9, 3e12, 9e11)]
    compare(
        answer,
        lambda work, moved, peak, bandwidth: max(work / peak, moved / bandwidth),
        {"The arithmetic takes some seconds, and so do the bytes. Which decides?": kernels},
        {
            "The two overlap: a core computes while memory streams. Take the longer.": (
                lambda work, moved, peak, bandwidth: work / peak + moved / bandwidth
            ),
            "The kernel must wait for the slower of its two limits.": (
                lambda work, moved, peak, bandwidth: min(work / peak, moved / bandwidth)
            ),
            "That is the roof, in operations a second. The question asks for seconds.": (
                lambda work, moved, peak, bandwidth: min(peak, bandwidth * work / moved)
            ),
        },
        atol=0,
    )
    return "A kernel near this bound needs a new algorithm, not more tuning."


def _allocating(call: Callable[[], Any]) -> tuple[Any, int]:
    """Return what `call` returns, and the most bytes that it held at once."""
    tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        return call(), tracemalloc.get_traced_memory()[1] - before
    finally:
        if not tracing:
            tracemalloc.stop()


@exercise
def no_temporaries(answer: Attempt) -> str:
    """Check ``answer(x, slopes, y)``, RReLU into `y` with no other array."""
    small = np.array([-2.0, 3.0, 0.0]), np.array([0.25, 0.5, 0.1]), np.full(3, 9.0)
    hint = "With a slope of at most 1, which is larger, `x` or `x * slope`?"
    compare(answer, lambda x, slopes, y: np.where(x < 0, x * slopes, x), {hint: [small]})

    rng = np.random.default_rng(0)
    inputs = np.stack([rng.standard_normal(100_000), rng.random(100_000)])
    (x, slopes), y = inputs.copy(), np.full(inputs.shape[1], np.nan)
    right = np.where(x < 0, x * slopes, x)
    _, allocated = _allocating(lambda: answer.function(x, slopes, y))
    if not matches([x, slopes], inputs):
        raise Hint(
            "You changed `x` or `slopes`, which the caller still needs. Write only into `y`."
        )
    if not matches(y, right):
        raise Hint("`y` does not hold the result. `y = ...` only rebinds the name; use `out=y`.")
    if allocated > x.size // 2:
        raise Hint(
            f"Right values, but you allocated {allocated:,} bytes. Each `*` or `<` on arrays makes"
            " a new one, and so does each call without `out=y`."
        )
    return "Two passes, no mask and no branch. This is about the best that NumPy can do."


@exercise
def my_share(answer: Attempt) -> str:
    """Check ``answer(n, threads, t)``, the ``(start, stop)`` of one thread."""
    for n, threads in [(12, 3), (10, 4), (11, 4), (2, 5), (100, 7), (5, 1), (0, 2)]:
        case, runs = f"With `n={n}` and `threads={threads}`", []
        for t in range(threads):
            ends = numbers(got := answer(n, threads, t))
            if ends.shape != (2,):
                raise Hint(f"{answer} gives {shown(got)}. Return a pair, `(start, stop)`.")
            if ends.dtype.kind == "f":
                raise Hint(f"{answer} gives {shown(got)}, but an index is an integer. Use `//`.")
            runs.append(range(*ends))
        if any(run and (run.start < 0 or run.stop > n) for run in runs):
            raise Hint(f"{case}, a run leaves the array. In a kernel, nothing would stop it.")
        taken = [i for run in runs for i in run]
        if len(set(taken)) < len(taken):
            raise Hint(f"{case}, two threads take the same element. `stop` is exclusive.")
        if len(taken) < n:
            raise Hint(f"{case}, nobody takes element {min(set(range(n)) - set(taken))}.")
        if max(map(len, runs)) - min(map(len, runs)) > 1:
            raise Hint(
                f"{case}, the runs have lengths {[*map(len, runs)]}. All wait for the longest."
            )
    return "No thread has more than one element over the others to do."
