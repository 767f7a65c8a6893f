"""A small model of threads that share one memory cell. It explains races; it is not a GPU.

A thread is a generator. Each ``yield`` is one indivisible access to the cell, and gives back
what the cell held just before. Between two accesses, any other thread may run.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

NAMES = ascii_uppercase + ascii_lowercase
MAX_ACCESSES = 60  # per thread; one that needs more is taken to loop for ever
MAX_SCHEDULES = 20_000


class Access(NamedTuple):
    """What a thread asks of the cell."""

    kind: str
    value: Any = None
    expected: Any = None


Thread = Generator[Access, Any, None]
Program = Callable[[Any], Thread]


def load() -> Access:
    """Read the cell."""
    return Access("load")


def store(value: Any) -> Access:
    """Overwrite the cell, whatever it holds."""
    return Access("store", value)


def atomic_add(value: Any) -> Access:
    """Read, add and write in one step."""
    return Access("add", value)


def compare_and_swap(expected: Any, value: Any) -> Access:
    """Write `value` only if the cell still holds the bits of `expected`."""
    return Access("swap", value, expected)


def bits(number: Any) -> Any:
    """The bit pattern of a number, as an integer: equal for a NaN and itself."""
    if isinstance(number, np.ndarray):  # np.where gives a 0-d array for two numbers
        number = number[()]
    if isinstance(number, float | np.floating):
        return int(np.float64(number).view(np.uint64))
    return number


class Step(NamedTuple):
    """One access as it happened. `outcome` is "read", "wrote", "overwrote" or "refused"."""

    thread: int
    access: Access
    before: Any
    after: Any
    outcome: str


@dataclass(frozen=True)
class Trace:
    """What happened in one run: the threads' arguments, the steps, and who has work left."""

    start: Any
    values: tuple[Any, ...]
    steps: tuple[Step, ...]
    unfinished: tuple[int, ...]

    @property
    def result(self) -> Any:
        """What the cell holds after the last step."""
        return self.steps[-1].after if self.steps else self.start

    @property
    def schedule(self) -> str:
        """The order in which the threads ran, one letter a step."""
        return "".join(NAMES[step.thread] for step in self.steps)

    def __repr__(self) -> str:
        return f"Trace(schedule={self.schedule!r}, result={self.result})"


def _apply(access: Access, cell: Any, last_seen: Any) -> tuple[Any, str]:
    if not isinstance(access, Access):
        raise TypeError(
            f"a thread yielded {access!r}; yield load(), store(value), atomic_add(value) "
            "or compare_and_swap(expected, value)"
        )
    if access.kind == "load":
        return cell, "read"
    if access.kind == "add":
        return cell + access.value, "wrote"
    if access.kind == "store":
        return access.value, "wrote" if bits(last_seen) == bits(cell) else "overwrote"
    return (access.value, "wrote") if bits(access.expected) == bits(cell) else (cell, "refused")


def _play(program: Program, values: Sequence[Any], start: Any, turns: Iterable[int]) -> Trace:
    """Give one step to each thread named in `turns`; a finished thread passes."""
    if not 1 <= len(values) <= len(NAMES):
        raise ValueError(f"the model runs 1 to {len(NAMES)} threads, got {len(values)} values")
    threads = [program(value) for value in values]
    if not isinstance(threads[0], Generator):
        raise TypeError("program must be a generator function: write `old = yield load()`")
    waiting = {t: first for t, thread in enumerate(threads) for first in islice(thread, 1)}
    cell, steps = start, []
    seen: dict[int, Any] = {}  # what each thread last knew the cell to hold
    for t in turns:
        if t in waiting:
            access, before = waiting.pop(t), cell
            cell, outcome = _apply(access, before, seen.get(t, before))
            steps.append(Step(t, access, before, cell, outcome))
            seen[t] = cell
            try:
                waiting[t] = threads[t].send(before)
            except StopIteration:
                continue
    return Trace(start, tuple(values), tuple(steps), tuple(sorted(waiting)))


def run(program: Program, values: Sequence[Any], start: Any = 0, schedule: str = "") -> Trace:
    """Run ``program(value)`` as threads A, B, ..., one for each value, on one shared cell.

    Parameters
    ----------
    program : generator function
        The code of one thread.
    values : sequence
        Each thread's argument.
    start : number
        What the cell holds at first.
    schedule : str
        Who takes each step, such as ``"ABBA"``. When it runs out, the threads take turns.

    Returns
    -------
    Trace
        For `opslab.viz.thread_timeline`. ``unfinished`` names the threads that never end.

    Examples
    --------
    >>> run(plain_add, [1, 2], start=10, schedule="AABB").result
    13
    >>> run(plain_add, [1, 2], start=10, schedule="ABAB").result
    12
    """
    names = NAMES[: len(values)]
    if not set(schedule) <= set(names):
        raise ValueError(f"schedule {schedule!r} may only name the threads {', '.join(names)}")
    return _play(program, values, start, map(names.index, schedule + names * MAX_ACCESSES))


def every_run(program: Program, values: Sequence[Any], start: Any = 0) -> Iterator[Trace]:
    """Run the threads under every possible schedule, in alphabetical order.

    Examples
    --------
    >>> {trace.schedule: trace.result for trace in every_run(plain_add, [1, 2], start=10)}
    {'AABB': 13, 'ABAB': 12, 'ABBA': 11, 'BAAB': 12, 'BABA': 11, 'BBAA': 13}
    """
    prefixes: list[tuple[int, ...]] = [()]
    for _ in range(MAX_SCHEDULES):
        while prefixes:
            turns = prefixes.pop()
            trace = _play(program, values, start, turns)
            if not trace.unfinished or any(
                turns.count(t) >= MAX_ACCESSES for t in trace.unfinished
            ):
                yield trace
                break
            prefixes += [(*turns, t) for t in reversed(trace.unfinished)]
        if not prefixes:
            return
    raise ValueError(f"there are over {MAX_SCHEDULES} schedules; use fewer threads, or call run()")


def plain_add(value: Any) -> Thread:
    """`cell += value`, as the two accesses that it really is."""
    old = yield load()
    yield store(old + value)


def single_step_add(value: Any) -> Thread:
    """`atomicAdd(&cell, value)`."""
    yield atomic_add(value)


def retrying_multiply(value: Any) -> Thread:
    """`cell *= value`, tried again until no other thread got in between."""
    old = yield load()
    while True:
        found = yield compare_and_swap(old, old * value)
        if bits(found) == bits(old):
            return
        old = found
