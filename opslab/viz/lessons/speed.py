"""Figures for the lesson on fast kernels. They draw the timings that they are given."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from numpy.typing import ArrayLike

from opslab.viz import _style as st

_PLAIN = FuncFormatter(lambda value, _: f"{value:,g}")


def ladder(nanoseconds: Mapping[str, float], ax: Axes | None = None) -> Axes:
    """Plot each rung's time per element, from the bottom up, and its gain over the first."""
    ax = st.panel(ax, (8.0, 1.1 + 0.42 * len(nanoseconds)))
    times = np.array(list(nanoseconds.values()))
    ax.plot(times, list(nanoseconds), "o", color=st.INPUT, markersize=9)
    ax.grid(axis="y", color=st.tint(st.MUTED))
    for rung, time in enumerate(times):
        gain = f", {times[0] / time:,.0f} times as fast" if rung else ""
        backing = {"fc": "white", "ec": "none", "pad": 2}
        st.note(ax, (1.25 * time, rung), f"{time:.3g} ns{gain}", ha="left", bbox=backing)
    ax.set(xscale="log", xlim=(times.min() / 3, times.max() * 5), ylim=(-0.5, len(times) - 0.5))
    ax.xaxis.set_major_formatter(_PLAIN)
    st.label(ax, "The ladder", "nanoseconds per element (further left is faster)")
    return ax


def roofline(
    bandwidth: float,
    peak: float,
    rungs: Mapping[str, st.Point],
    probes: ArrayLike = (),
    ax: Axes | None = None,
) -> Axes:
    """Place (operations per byte, 10^9 operations per second) points under a machine's roof.

    `bandwidth` is in GB/s, and `peak` in 10^9 operations per second.
    """
    ax = st.panel(ax, (8.0, 4.8))
    probes = np.reshape(probes, (-1, 2))
    points = np.array([*rungs.values(), *probes])
    ridge = peak / bandwidth
    x = np.array([points[:, 0].min() / 2, ridge, max(points[:, 0].max(), ridge) * 2])
    roof = np.minimum(bandwidth * x, peak)
    low, high = points[:, 1].min() / 3, 4 * max(peak, points[:, 1].max())
    ax.loglog(x, roof, color=st.INK)
    ax.fill_between(x, low, roof, color=st.tint(st.MUTED, 0.12), zorder=0)
    slope = np.sqrt(x[0] * ridge)
    st.note(
        ax,
        (slope, 1.2 * bandwidth * slope),
        f"memory: {bandwidth:.0f} GB/s",
        ha="right",
        va="bottom",
    )
    st.note(ax, (x[2], 1.2 * peak), f"arithmetic: {peak:.0f} GFLOP/s", ha="right", va="bottom")
    if len(probes):
        ax.plot(*probes.T, "s", color=st.SECOND, label="polynomials of rising degree")
        st.legend(ax, loc="lower right")

    # Rungs of like speed would write over each other, so each label keeps below the last.
    spacing, height = (high / low) ** 0.05, np.inf
    for name, (across, up) in sorted(rungs.items(), key=lambda item: -item[1][1]):
        height = min(up / spacing**0.5, height / spacing)
        ax.plot(across, up, "o", color=st.INPUT, mec="white")
        leader = {"arrowstyle": "-", "color": st.MUTED, "lw": 0.7, "relpos": (0, 0.5)}
        ax.annotate(
            name,
            (across, up),
            (1.9 * across, height),
            va="center",
            fontsize=st.SMALL_SIZE,
            arrowprops=leader,
        )
    ax.set(xlim=x[[0, 2]], ylim=(low, high))
    ax.xaxis.set_major_formatter(_PLAIN)
    ax.yaxis.set_major_formatter(_PLAIN)
    st.label(ax, "The roofline", "operations per byte moved", "GFLOP/s (10⁹ operations a second)")
    return ax


def curves(
    x: ArrayLike,
    nanoseconds: Mapping[str, ArrayLike],
    title: str,
    label: str,
    *,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot the time per element of a few kernels against something that was varied."""
    ax = st.panel(ax, (7.0, 3.2))
    styles = zip((st.INPUT, st.OUTPUT, st.RANDOM), "os^", strict=True)
    for (name, times), (color, marker) in zip(nanoseconds.items(), styles, strict=False):
        ax.plot(x, times, marker=marker, color=color, markersize=4, label=name)
    if log:
        ax.set(xscale="log", yscale="log")
        ax.yaxis.set_major_formatter(_PLAIN)
    else:
        ax.set_ylim(bottom=0)
    st.label(ax, title, label, "nanoseconds per element")
    st.legend(ax)
    return ax


def passes() -> Figure:
    """Draw the arrays that NumPy's three passes read and write, beside a fused loop's."""
    figure, axes = st.panels(
        1, 2, (st.WIDTH, 2.7), width_ratios=[7.4, 6.1], gridspec_kw={"wspace": 0.12}
    )
    numpy = [
        ("x < 0", {"x": 4}, {"mask": 1}),
        ("x * slopes", {"x": 4, "slopes": 4}, {"product": 4}),
        ("np.where", {"mask": 1, "product": 4, "x": 4}, {"y": 4}),
    ]
    fused = [("one loop", {"x": 4, "slopes": 4}, {"y": 4})]
    for ax, name, steps in [(axes[0], "NumPy", numpy), (axes[1], "Fused", fused)]:
        most = max(len(reads) for _, reads, _ in steps)
        for k, (action, reads, writes) in enumerate(steps):
            for arrays, left, color in [
                (reads, -1.3 * len(reads), st.INPUT),
                (writes, 2, st.OUTPUT),
            ]:
                text = [f"{array}\n{size} B" for array, size in arrays.items()]
                fills = [
                    st.tint(st.WRONG if array in ("mask", "product") else color) for array in arrays
                ]
                st.grid(
                    st.diagram(ax),
                    text,
                    (left, 1.3 * k),
                    color=st.MUTED,
                    fills=fills,
                    cell=(1.3, 1),
                    fontsize=st.SMALL_SIZE,
                )
            st.arrow(ax, (0.1, 1.3 * k + 0.7), (1.9, 1.3 * k + 0.7))
            st.note(ax, (1, 1.3 * k + 0.35), action, fontsize=st.SMALL_SIZE)
        moved = sum(sum(reads.values()) + sum(writes.values()) for _, reads, writes in steps)
        st.label(ax, f"{name}: {moved} bytes per element")
        ax.set_anchor("N")
        ax.set(xlim=(-1.3 * most - 0.1, 3.4), ylim=(3.8, -0.2))
    return figure


def vector_lanes(x: ArrayLike, slopes: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw RReLU with no branch, as whole-register instructions."""
    x, slopes = np.asarray(x), np.asarray(slopes)
    ax = st.diagram(st.panel(ax, (st.WIDTH, 3.0)))
    negative, factor = x < 0, np.where(x < 0, slopes, 1)
    rows = [
        ("load", "x", x, st.INPUT),
        ("load", "slopes", slopes, st.RANDOM),
        ("compare", "x < 0", np.where(negative, "yes", "no"), st.MUTED),
        ("select", "slope or 1", factor, st.RANDOM),
        ("multiply, store", "y", x * factor, st.OUTPUT),
    ]
    for k, (instruction, name, row, color) in enumerate(rows):
        fills = np.where(negative | (k not in (2, 3)), st.tint(color), "white")
        st.grid(ax, row, (0, 0.85 * k), color=color, fills=fills, cell=(1, 0.65))
        st.note(ax, (-0.2, 0.85 * k + 0.33), name, st.shade(color), ha="right")
        st.note(ax, (len(x) + 0.2, 0.85 * k + 0.33), instruction, ha="left")
    st.label(ax, f"{len(x)} elements at a time: each row is one register")
    ax.set_xlim(-1.6, len(x) + 2.2)
    return ax


def shares(n: int, threads: int) -> Figure:
    """Show which thread takes which element, on a CPU and on a GPU."""
    figure, axes = st.panels(2, 1, (st.WIDTH, 2.3))
    place = np.arange(n)
    colors = np.array([st.tint(c, 0.35) for c in (st.INPUT, st.OUTPUT, st.RANDOM, st.MUTED)])
    for ax, title, owner in [
        (
            axes[0],
            "CPU: each thread takes one long run, and keeps out of the others' way",
            place * threads // n,
        ),
        (
            axes[1],
            "GPU: neighbouring threads take neighbouring elements, fetched together",
            place % threads,
        ),
    ]:
        st.grid(
            st.diagram(ax),
            [chr(ord("A") + t) for t in owner],
            color=st.MUTED,
            fills=colors[owner % 4],
        )
        st.note(
            ax,
            (0, 1.5),
            "the elements, in memory order →",
            st.shade(st.MUTED),
            ha="left",
            fontsize=st.SMALL_SIZE,
        )
        st.label(ax, title)
        ax.set_ylim(1.9, -0.1)
    return figure
