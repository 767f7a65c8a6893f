"""Figures for the lesson on atomics. None of them is a measurement of a GPU."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from opslab.course.threads import Trace
from opslab.viz import _style as st


def lost_counts(right: ArrayLike, got: ArrayLike, ax: Axes | None = None) -> Axes:
    """Compare a histogram with what is left of it after lost updates."""
    right, got = np.asarray(right), np.asarray(got)
    ax = st.panel(ax, (7.0, 2.9))
    ax.stairs(
        right, fill=True, color=st.tint(st.OUTPUT), label=f"one by one: {right.sum():,} pixels"
    )
    ax.stairs(right, color=st.OUTPUT)
    ax.stairs(got, fill=True, color=st.WRONG, label=f"many at once: {got.sum():,} pixels")
    st.label(ax, "Two histograms of one photograph", "brightness", "pixels counted")
    st.legend(ax, loc="upper right")
    return ax


def outcomes(runs: Mapping[str, Sequence[Trace]], right: float) -> Figure:
    """Count, for each named set of runs, the schedules that lead to each result."""
    figure, axes = st.panels(1, len(runs), (st.WIDTH, 2.7), squeeze=False, sharex=True)
    for ax, (name, traces) in zip(axes.flat, runs.items(), strict=True):
        counts = Counter(trace.result for trace in traces)
        colors = [st.OUTPUT if result == right else st.WRONG for result in counts]
        labels = [f"{n}\nright" if result == right else n for result, n in counts.items()]
        ax.bar_label(ax.bar(list(counts), list(counts.values()), color=colors), labels, fontsize=9)
        ax.margins(y=0.3)
        st.label(ax, f"{name}: {len(traces)} schedules", "the cell's final value", "schedules")
    return figure


def as_bytes(word: int) -> str:
    """Write a 32-bit word as its four bytes, the highest first.

    >>> as_bytes(0x0102)
    '0 0 1 2'
    """
    return " ".join(map(str, int(word).to_bytes(4, "big")))


def byte_in_word(word: int, byte: int, value: int, ax: Axes | None = None) -> Axes:
    """Follow the shifts and masks that add `value` to one byte of a word."""
    shift = 8 * byte
    mine = word >> shift & 0xFF
    new = (mine + value) & 0xFF
    rest = word & ~(0xFF << shift)
    rows = [
        ("the word, as loaded", "old", word, byte),
        ("my byte, shifted down", f"mine = (old >> {shift}) & 0xFF", mine, 0),
        ("the sum, wrapped to a byte", f"new = (mine + {value}) & 0xFF", new, 0),
        ("the word without my byte", f"rest = old & ~(0xFF << {shift})", rest, byte),
        ("the word to swap in", f"rest | new << {shift}", rest | new << shift, byte),
    ]
    ax = st.diagram(st.panel(ax, (st.WIDTH, 3.0)))
    for k, (meaning, code, number, lit) in enumerate(rows):
        fills = [st.tint(st.HIGHLIGHT, 0.7) if b == lit else "white" for b in (3, 2, 1, 0)]
        st.grid(ax, as_bytes(number).split(), (0, k), color=st.MUTED, fills=fills, cell=(1.2, 0.75))
        st.note(ax, (-0.3, k + 0.38), meaning, ha="right")
        st.note(ax, (5.1, k + 0.38), code, ha="left", family="monospace")
    for k in range(4):
        st.note(ax, (1.2 * k + 0.6, -0.3), f"byte {3 - k}", st.shade(st.MUTED), fontsize=9)
    ax.set(xlim=(-4.4, 10.4), ylim=(4.9, -0.6))
    return ax


def sum_orders(values: ArrayLike, orders: int = 1000, seed: int = 0) -> Figure:
    """Add the same floats one by one in many random orders, and show where the sums land."""
    values, rng = np.ravel(values), np.random.default_rng(seed)
    figure, (left, right) = st.panels(1, 2, (st.WIDTH, 3.0), sharey=True, width_ratios=[2, 1])
    final = []
    for k in range(orders):
        shuffled = rng.permutation(values)
        running = np.cumsum(shuffled)
        final.append(float(running[-1]))
        if k < 12:
            drift = running - np.cumsum(shuffled, dtype=np.float64)
            left.plot(np.arange(1, values.size + 1), drift, color=st.RANDOM, lw=0.8)
    errors, counts = np.unique(np.array(final) - math.fsum(values), return_counts=True)
    right.hlines(errors, 0, counts, color=st.RANDOM, lw=2)
    for ax in (left, right):
        ax.axhline(0, color=st.INK, lw=1, ls="--")
    st.label(
        left, "Twelve orders, addition by addition", "values added so far", "sum minus exact sum"
    )
    st.label(right, f"{len(errors)} different totals", f"orders, of {orders:,}")
    return figure


def contention(
    threads: ArrayLike, attempts: Mapping[str, ArrayLike], ax: Axes | None = None
) -> Axes:
    """Plot the model's count of attempted writes against the threads that want one cell."""
    ax = st.panel(ax, (6.5, 3.2))
    threads = np.asarray(threads)
    for (name, counts), color in zip(
        attempts.items(), (st.WRONG, st.OUTPUT, st.SECOND), strict=False
    ):
        last = np.asarray(counts)[-1]
        ax.plot(threads, counts, "o-", color=color, markersize=3)
        st.note(ax, (threads[-1] + 0.4, last), f"{name}: {last}", st.shade(color), ha="left")
    ax.set(xlim=(0, 1.5 * threads[-1]), xticks=threads[3::4])
    ax.spines.bottom.set_bounds(0, threads[-1])
    st.label(
        ax, "Cost of contention (a Python model)", "threads on one cell", "attempted writes, in all"
    )
    return ax


def sort_then_reduce(indices: ArrayLike, values: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw a scatter-add with no atomics: a stable sort by cell, then one owner for each cell."""
    indices, values = np.asarray(indices), np.asarray(values)
    order = np.argsort(indices, kind="stable")
    colors = np.array([st.INPUT, st.OUTPUT, st.RANDOM])[indices % 3]
    fills = np.array([st.tint(color) for color in colors])
    ax = st.diagram(st.panel(ax, (7.5, 3.5)))
    sent = st.grid(ax, [indices, values], fills=fills, color=st.MUTED, cell=(1, 0.6))
    ranked = st.grid(
        ax,
        [indices[order], values[order]],
        (0, 2.5),
        fills=fills[order],
        color=st.MUTED,
        cell=(1, 0.6),
    )
    for place, k in enumerate(order):
        st.arrow(ax, sent(1, k, "bottom"), ranked(0, place, "top"), colors[k])
    for cell, first, count in zip(
        *np.unique(indices[order], return_index=True, return_counts=True), strict=True
    ):
        total = f"cell {cell}: {values[indices == cell].sum()}"
        fill = fills[order][first]
        owner = st.grid(
            ax, [total], (first + 0.05, 4.5), fills=fill, color=st.MUTED, cell=(count - 0.1, 0.6)
        )
        st.arrow(ax, (owner(0, 0)[0], 3.7), owner(0, 0, "top"), colors[order][first])
    names = {
        0.3: "indices",
        0.9: "values",
        1.85: "stable sort",
        2.8: "indices",
        3.4: "values",
        4.8: "one thread each",
    }
    for y, name in names.items():
        st.note(ax, (-0.2, y), name, ha="right")
    ax.set_xlim(-2.6, len(indices) + 0.1)
    return ax
