"""Checkers for the lesson on atomics. They try a thread program under every schedule."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opslab.course import threads
from opslab.course._checking import Hint, exercise


@exercise
def worst_schedule(answer: Any) -> str:
    if not isinstance(answer, str) or sorted(answer) != list("AABBCC"):
        raise Hint('A schedule is a string with two turns for each thread, such as `"ABCABC"`.')
    result = threads.run(threads.plain_add, [1, 10, 100], 0, answer).result
    if result == 111:
        raise Hint("Nothing was lost. Let another thread run between a load and its store.")
    if result != 101:
        raise Hint(
            f"That ends at {result}. Only B's update may be lost: one thread must store over "
            "it, and the third must have a quiet run."
        )
    return "One unlucky pair of steps is enough, however well the rest behaves."


def _always(
    program: threads.Program, values: Sequence[Any], start: Any, right: Any, hint: str
) -> None:
    """Raise a `Hint` that names a schedule on which `program` fails."""
    case = f"With `start={start}` and `values={list(values)}`"
    # Threads that spin for ever would have too many schedules to list, so look for them first.
    if threads.run(program, values, start).unfinished:
        raise Hint(f"{case}, a thread never ends. Retry from what you found, and compare `bits`.")
    for trace in threads.every_run(program, values, start):
        if not np.array_equal(trace.result, right, equal_nan=True):
            raise Hint(
                f'{case}, schedule `"{trace.schedule}"` ends at {trace.result}, not {right}. '
                + _cause(trace, hint)
            )


def _cause(trace: threads.Trace, otherwise: str) -> str:
    last_outcomes = {step.thread: step.outcome for step in trace.steps}.values()
    if "overwrote" in last_outcomes:
        return "A plain `store` overwrote another thread's work: use `compare_and_swap`."
    if "refused" in last_outcomes:
        return "A swap was refused. Compute again from what it found, and retry."
    return otherwise


@exercise
def atomic_max(answer: Callable[..., Any]) -> str:
    nan = float("nan")
    _always(answer, [5.0], 1.0, 5.0, "Swap in the larger of the two.")
    _always(answer, [5.0, 3.0, -2.0], 1.0, 5.0, "Swap in the larger of the two.")
    for start, values in [(1.0, [nan, 5.0]), (nan, [5.0, 3.0])]:
        _always(
            answer,
            values,
            start,
            nan,
            "NaN must win. Python's `max` lets it lose; `np.maximum` does not.",
        )
    return "Right under every schedule, NaN included."


@exercise
def last_write_wins(answer: Callable[..., Any]) -> str:
    tasks = [(1, 200), (2, 7), (0, 90)]
    if threads.run(answer, tasks).unfinished:
        raise Hint("A thread never ends. After a refused swap, go on from what you found.")
    for trace in threads.every_run(answer, tasks):
        if trace.result % 256 != 7:
            raise Hint(
                f'With the tasks `{tasks}`, schedule `"{trace.schedule}"` leaves the value '
                f"{trace.result % 256}, not 7. "
                + _cause(
                    trace, "Keep the position in the cell too, so that threads can compare it."
                )
            )
    return "The order now comes from the data, and the schedule cannot change it."
