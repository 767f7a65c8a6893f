"""A timeline of threads that share a memory cell, from the model in `opslab.course.threads`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from opslab.course.threads import NAMES, Step, Trace
from opslab.viz import _style as st

MOST_STEPS = 10
_THREAD_COLORS = (st.INPUT, st.OUTPUT, st.SECOND, st.RANDOM)
_ROW = 1.15
_EMS_TO_A_STEP = 3.3  # the least that keeps its words legible
_WARNINGS = {"overwrote": "update\nlost", "refused": "swap\nrefused"}


def thread_timeline(
    trace: Trace,
    upto: int | None = None,
    *,
    text: Callable[[Any], str] = st.number,
    title: str = "",
    ax: Axes | None = None,
) -> Axes:
    """Draw each thread's accesses, step by step, above the cell that they share.

    The trace comes from a Python model, and the picture says so. Of a long trace, the ten steps
    that end at `upto` are drawn, or as many as fit in `ax`.

    Parameters
    ----------
    trace : Trace
        What `opslab.course.threads.run` returned for your thread program.
    upto : int, optional
        Stop after this many steps, to go through a run one step at a time.
    text : callable, optional
        Turns the cell's contents into a label.
    title : str, optional
    ax : Axes, optional

    Examples
    --------
    >>> from opslab.course import threads
    >>> ax = thread_timeline(threads.run(threads.plain_add, [1, 2], start=10, schedule="ABAB"))
    """
    if not isinstance(trace, Trace):
        raise TypeError(f"trace must come from opslab.course.threads.run, got {type(trace)}")
    total = len(trace.steps)
    fitting = MOST_STEPS if ax is None else int(st.room(ax)[0] / (_EMS_TO_A_STEP * st.points())) - 2
    most = int(np.clip(fitting, 4, MOST_STEPS))
    upto = min(total, most) if upto is None else upto
    if not 0 <= upto <= total:
        raise ValueError(f"upto must be from 0 to the trace's {total} steps, got {upto}")
    first = max(0, upto - most)
    window = trace.steps[first : first + most]
    rows = sorted({step.thread for step in window})
    contents = [window[0].before if window else trace.start, *(step.after for step in window)]
    labels = [_describe(step, text) for step in window]
    longest = max(map(len, "\n".join([*labels, *map(text, contents)]).splitlines()))
    pitch = max(1.35, 0.15 * longest + 0.3)
    right, floor = pitch * len(contents), _ROW * len(rows) + 0.45

    bottom = floor + (1.4 if any(step.outcome in _WARNINGS for step in window) else 0.7)
    inches = min(0.62, st.WIDTH / (right + 1.6))
    ax = st.diagram(st.panel(ax, (inches * (right + 1.6), inches * (bottom + 0.6) + 0.5)))
    unit = st.scale(ax, right + 1.6, bottom + 0.6)
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    size = min(0.9 * st.points(), unit * min(1.5 * (pitch - 0.2) / longest, 0.75 / lines, 0.3))
    for row, thread in enumerate(rows):
        y, color = _ROW * row + 0.5, _THREAD_COLORS[thread % len(_THREAD_COLORS)]
        ax.plot([0, right], [y, y], color=st.tint(color, 0.4), lw=1, zorder=0)
        name = f"thread {NAMES[thread]}"
        st.note(ax, (-0.15, y), name, st.shade(color), ha="right", fontsize=size)
    st.note(ax, (-0.15, floor + 0.3), "the cell", ha="right", fontsize=size)
    st.note(ax, (-0.15, -0.3), "step", st.shade(st.MUTED), ha="right", fontsize=size)

    done = window[: upto - first]
    fills = ["white", *(_fill(step) for step in done)]
    cell = st.grid(
        ax,
        [text(each) for each in contents[: len(fills)]],
        (0, floor),
        color=st.MUTED,
        fills=fills,
        cell=(pitch, 0.6),
        fontsize=1.1 * size,
    )
    for column, (step, label) in enumerate(zip(done, labels, strict=False), start=1):
        color = _THREAD_COLORS[step.thread % len(_THREAD_COLORS)]
        at = (pitch * column + 0.06, _ROW * rows.index(step.thread))
        box = st.grid(ax, [label], at, color=color, cell=(pitch - 0.12, 1), fontsize=size)
        ends = [box(0, 0, "bottom"), cell(0, column, "top")]
        if step.outcome in ("read", "refused"):
            ends.reverse()
        st.arrow(ax, ends[0], ends[1], st.WRONG if step.outcome in _WARNINGS else color)
        x = cell(0, column)[0]
        st.note(ax, (x, -0.3), str(first + column), st.shade(st.MUTED), fontsize=size)
        if step.outcome in _WARNINGS:
            st.note(
                ax, (x, floor + 0.7), _WARNINGS[step.outcome], st.WRONG, va="top", fontsize=size
            )

    caption = "a Python model"
    if total > most:
        caption += f"; steps {first + 1} to {first + len(window)} of {total}"
    st.label(ax, f"{title or 'Threads and one cell'} ({caption})")
    ax.set(xlim=(-1.55, right + 0.05), ylim=(bottom, -0.6))
    return ax


def _describe(step: Step, text: Callable[[Any], str]) -> str:
    kind, value, expected = step.access
    if kind == "swap":
        return f"if {text(expected)}\nswap in\n{text(value)}"
    if kind == "load":
        return f"load\n{text(step.before)}"
    return ("atomic\nadd " if kind == "add" else "store\n") + text(value)


def _fill(step: Step) -> str:
    fills = {"wrote": st.tint(st.HIGHLIGHT, 0.5), "overwrote": st.tint(st.WRONG, 0.35)}
    return fills.get(step.outcome, "white")
