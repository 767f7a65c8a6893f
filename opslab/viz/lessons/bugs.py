"""Figures for the lesson on bugs in the wild."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from opslab.viz import _style as st
from opslab.viz.lessons.exp import errors
from opslab.viz.lessons.views import pictures

__all__ = [
    "bad_sizes",
    "compare",
    "drift",
    "errors",
    "failures",
    "misplaced",
    "pictures",
    "windows",
    "winners",
]

_BAD = st.tint(st.WRONG, 0.45)


def failures(broken: ArrayLike, x: str, y: str, title: str, ax: Axes | None = None) -> Axes:
    """Map the inputs, ``broken[y, x]``, on which a property fails."""
    broken = np.asarray(broken)
    ax = st.panel(ax, (4.8, 3.8))
    ax.imshow(
        broken,
        origin="lower",
        cmap=ListedColormap([st.tint(st.OUTPUT), _BAD]),
        vmin=0,
        vmax=1,
        interpolation="none",
    )
    for where, name in [(broken, "fails"), (~broken, "holds")]:
        if where.any():
            row, column = np.argwhere(where).mean(axis=0)
            st.note(ax, (column, row), f"{name}\n{where.mean():.0%} of inputs")
    st.label(ax, title, x, y)
    return ax


def windows(n: int, starts: Mapping[str, NDArray], kernel: int) -> Figure:
    """Draw each set of pooling windows under ``arange(n)``, and mark what none of them covers."""
    figure, axes = st.panels(1, len(starts), (st.WIDTH, 1.9), squeeze=False)
    for ax, (name, first) in zip(axes.flat, starts.items(), strict=True):
        covered = np.isin(np.arange(n), first[:, None] + np.arange(kernel))
        fills = np.where(covered, st.tint(st.INPUT), _BAD)
        st.grid(st.diagram(ax), np.arange(n), fills=fills, cell=(1, 0.8))
        for k, start in enumerate(first):
            at, size = (start + 0.05, 1 + 0.6 * (k % 2)), (kernel - 0.1, 0.5)
            st.grid(ax, [f"max {start + kernel - 1}"], at, color=st.RANDOM, cell=size)
        missed = ", ".join(map(str, np.flatnonzero(~covered)))
        st.label(ax, f"{name}: " + (f"no window covers {missed}" if missed else "all covered"))
    return figure


def bad_sizes(tried: Sequence[st.Point], failed: Mapping[str, Sequence[st.Point]]) -> Figure:
    """Mark the failures among the (inputs, outputs) sizes that were tried."""
    figure, axes = st.panels(1, len(failed), (st.WIDTH, 3.4), squeeze=False)
    for ax, (name, sizes) in zip(axes.flat, failed.items(), strict=True):
        ax.plot(
            *np.transpose(tried), ".", color=st.tint(st.OUTPUT, 0.5), markersize=2, label="right"
        )
        ax.plot(*np.reshape(sizes, (-1, 2)).T, "x", color=st.WRONG, markersize=4, label="wrong")
        st.label(ax, f"With {name}: {len(sizes)} of {len(tried):,} fail", "inputs, n", "outputs, m")
        st.legend(ax, loc="upper left", markerscale=2)
    return figure


def compare(x: NDArray, got: NDArray, right: NDArray, what: str, ax: Axes | None = None) -> Axes:
    """Set a small input, a faulty result and the right one side by side, a row per channel."""
    ax = st.diagram(st.panel(ax, (8.0, 1.7)))
    tables = [
        ("input", x, st.INPUT, None),
        (f"{what}, rebuilt", got, st.GRADIENT, np.where(got == right, st.tint(st.GRADIENT), _BAD)),
        (f"{what}, opslab", right, st.GRADIENT, None),
    ]
    for k, (title, table, color, fills) in enumerate(tables):
        left = k * (x.shape[1] + 1.4)
        st.grid(ax, table, (left, 0), color=color, fills=fills, title=title, cell=(1, 0.7))
        for row in range(len(x)):
            y = 0.7 * row + 0.35
            if k:
                total = table[row].sum()
                color = st.INK if total == right[row].sum() else st.WRONG
                st.note(ax, (left + x.shape[1] + 0.1, y), f"sum {total:g}", color, ha="left")
            else:
                st.note(ax, (-0.1, y), f"channel {row}", ha="right")
    ax.set_xlim(-1.5, 3 * (x.shape[1] + 1.4))
    return ax


def misplaced(memory: NDArray, right: NDArray, got: NDArray, ax: Axes | None = None) -> Axes:
    """Draw two views under the bytes of `memory` that each of them really reads."""
    ax = st.diagram(st.panel(ax, (st.WIDTH, 2.1)))
    rows = [("memory", memory, st.INPUT), ("opslab", right, st.OUTPUT), ("rebuilt", got, st.WRONG)]
    for k, (name, array, color) in enumerate(rows):
        start = array.ctypes.data - memory.ctypes.data
        st.grid(ax, array, (start, 1.1 * k), color=color, cell=(array.itemsize, 0.85))
        st.note(
            ax, (start - 0.2, 1.1 * k + 0.42), f"{name}, {array.dtype}", st.shade(color), ha="right"
        )
    for byte in range(0, memory.nbytes, memory.itemsize):
        st.note(
            ax, (byte, -0.35), f"byte {byte}", st.shade(st.MUTED), ha="left", fontsize=st.SMALL_SIZE
        )
    ax.set(xlim=(-2.8, memory.nbytes + 0.1), ylim=(3.2, -0.7))
    return ax


def drift(means: Mapping[str, NDArray], ax: Axes | None = None) -> Axes:
    """Plot running means, a faulty and a right one, against the number of values so far."""
    ax = st.panel(ax, (7.0, 3.0))
    for (name, mean), color in zip(means.items(), (st.WRONG, st.OUTPUT), strict=True):
        counts = np.geomspace(1, len(mean), 400).astype(int)
        ax.semilogx(counts, mean[counts - 1], color=color, lw=2, label=name)
    st.label(ax, "The mean of equal values", "values in the cell", "mean")
    st.legend(ax, loc="upper left")
    return ax


def winners(x: NDArray, y: NDArray, gradient: NDArray, ax: Axes | None = None) -> Axes:
    """Mark the distinct values of `x` that won a place in `y`, and those that got a gradient."""
    ax, won = st.diagram(st.panel(ax, (7.0, 3.1))), np.isin(x, y)
    st.grid(ax, x, fills=np.where(won, st.HIGHLIGHT, "white"), title="x, and its winners")
    left, fills = x.shape[1] + 1, np.where(gradient, st.tint(st.GRADIENT), "white")
    st.grid(ax, gradient, (left, 0), color=st.GRADIENT, fills=fills, title="gradient of x")
    for row, column in np.argwhere(won != (gradient != 0)):
        st.outline(ax, (left + column + 0.1, row + 0.1), (0.8, 0.8), st.WRONG)
    return ax
