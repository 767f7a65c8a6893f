"""Checkers for the lesson on atomics. They try a thread program under every schedule."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, pairwise, permutations
from typing import Any

import numpy as np

from opslab.course import threads
from opslab.course._checking import Attempt, Hint, Unsolved, exercise, matches, shown

_ACCESSES = ("load", "store", "atomic_add", "compare_and_swap")
_NO_YIELD = "A `yield` is missing. An access happens only when you yield it: `old = yield load()`."
_MOST_STATES = 1500  # enough for a loop that retries; waiting for a lock has no end of them


@exercise
def worst_schedule(answer: Any) -> str:
    """Check for a schedule of three plain adds that loses B's update alone."""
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


@exercise
def atomic_max(answer: Attempt) -> str:
    """Check the thread program ``answer(value)``, which keeps the maximum in the cell."""
    cases = {
        "The cell must end as the largest of its start and all the values.": [
            (1.0, [5.0]),
            (8.0, [2.0, 3.0]),
            (-9.0, [-3.0, -7.5]),
            (1.0, [5.0, 3.0, 4.0]),
        ],
        "NaN must win. A comparison, as in Python's `max`, lets it lose; `np.maximum` does not.": [
            (1.0, [np.nan, 5.0]),
            (np.nan, [5.0, 3.0]),
        ],
    }
    _always(answer, cases, lambda start, values: np.max([start, *values]), lambda cell: cell)
    return "Right under every schedule, NaN included."


@exercise
def last_write_wins(answer: Attempt) -> str:
    """Check the thread program ``answer((position, value))``: the highest position must win."""
    cases = {
        "Only the position may decide, so the cell must remember it as well as the value.": [
            (0, [(1, 200), (2, 7)]),
            (0, [(1, 7), (2, 200)]),
            (0, [(1, 200), (9, 90), (4, 7)]),
        ],
        "Position 0 must be able to write into the fresh cell.": [(0, [(0, 5)])],
        "Both numbers run from 0 to 255, so each needs eight bits of its own.": [
            (0, [(254, 255), (255, 0)]),
        ],
    }
    _always(answer, cases, lambda start, tasks: max(tasks)[1], lambda cell: cell % 256)
    return "The order now comes from the data, and the schedule cannot change it."


def _always(
    answer: Attempt,
    cases: Mapping[str, Sequence[tuple[Any, list[Any]]]],
    right: Callable[[Any, list[Any]], Any],
    read: Callable[[Any], Any],
) -> None:
    """Raise a `Hint` unless ``read(cell)`` ends as ``right(start, values)`` on every schedule."""
    if any(a.argval is ... and b.opname == "YIELD_VALUE" for a, b in pairwise(answer.steps)):
        raise Unsolved
    accesses = sum(step.argval in _ACCESSES for step in answer.steps)
    yields = sum(step.opname == "YIELD_VALUE" for step in answer.steps)
    if accesses and not yields:  # a loop that waits for its swap might never end
        raise Hint(_NO_YIELD)
    try:
        for hint, group in cases.items():
            for start, values in group:
                wanted = right(start, values)
                # If it fails with one thread at a time, the fault is no race.
                for order in permutations(values):
                    turns = "".join(name * threads.MAX_ACCESSES for name in "ABC"[: len(order)])
                    _judge(threads.run(answer.function, order, start, turns), wanted, read, hint)
                for trace in islice(_runs(answer.function, values, start), _MOST_STATES):
                    _judge(trace, wanted, read, _race(trace))
    except Exception:
        if accesses > yields:
            raise Hint(_NO_YIELD) from None
        raise


def _judge(trace: threads.Trace, wanted: Any, read: Callable[[Any], Any], hint: str) -> None:
    case = f"With `start={trace.start}` and `values={list(trace.values)}`"
    for step in trace.steps:
        if np.asarray(step.after, object).ndim or np.asarray(step.after).dtype.kind not in "iufO":
            raise Hint(f"{case}, you write {shown(step.after)}. The cell holds one number.")
    if trace.unfinished:
        advice = "Stop once a swap succeeds, and otherwise go on from what it found."
        if np.isnan(wanted):
            advice = "NaN never equals itself, so compare `bits`."
        raise Hint(f"{case}, a thread never ends. {advice}")
    if not matches(got := read(trace.result), wanted):
        schedule = f'schedule `"{trace.schedule}"`'
        raise Hint(f"{case}, {schedule} leaves the value {got}, not {wanted}. {hint}")


def _race(trace: threads.Trace) -> str:
    if any(step.outcome == "overwrote" for step in trace.steps):
        return "A plain `store` overwrote another thread's work: use `compare_and_swap`."
    if any(step.outcome == "refused" for step in trace.steps):
        return "A swap was refused. Compute again from what it found, and retry until one succeeds."
    return "The cell changed between two of one thread's steps, and the thread did not notice."


def _runs(program: threads.Program, values: list[Any], start: Any) -> Iterator[threads.Trace]:
    """Bring the threads into each state that they can reach, and let them finish from there.

    A thread's state is what it has read. There are far fewer states than schedules.
    """
    openings, seen = deque([""]), set()
    while openings:
        opening = openings.popleft()
        trace = threads.run(program, values, start, opening)
        done, rest = trace.steps[: len(opening)], trace.steps[len(opening) :]
        reads = [(step.thread, step.before) for step in sorted(done, key=lambda step: step.thread)]
        state = repr((reads, [step.after for step in done[-1:]]))
        if state not in seen:
            seen.add(state)
            yield trace
            openings += sorted({opening + threads.NAMES[step.thread] for step in rest})
