"""Figures for the lesson on RReLU."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

import opslab
from opslab import reference
from opslab.viz import _style as st
from opslab.viz._rrelu import rrelu_noise

_MOST_DOTS = 2000


def evaluation_slope(lower: float, upper: float, sample: str = "slope") -> float:
    """Ask the operator which slope it uses in evaluation."""
    return float(-opslab.rrelu(np.array([-1.0]), lower, upper, False, sample=sample)[0])


def _slopes(count: int, lower: float, upper: float, sample: str, rng: Any) -> NDArray[Any]:
    return -opslab.rrelu(np.full(count, -1.0), lower, upper, sample=sample, rng=rng)


def fan(
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    sample: str = "slope",
    *,
    rng: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw one line for each of 30 drawn slopes, and the one line that evaluation uses."""
    ax = st.panel(ax, (5.0, 3.4))
    lines = [[(-3, -3 * slope), (0, 0)] for slope in _slopes(30, lower, upper, sample, rng)]
    ax.add_collection(LineCollection(lines, color=st.RANDOM, lw=0.8, label="training draws"))
    slope = evaluation_slope(lower, upper, sample)
    ax.plot([-3, 0], [-3 * slope, 0], "--", color=st.INK, label=f"evaluation: {slope:.3f}")
    ax.plot([0, 1.5], [0, 1.5], color=st.INPUT, lw=2)
    _cross(ax, min(-1.2, -3.1 * upper))
    st.label(ax, "RReLU: a random slope", "x", "y")
    st.legend(ax, loc="upper left")
    return ax


def _cross(ax: Axes, bottom: float) -> None:
    ax.axhline(0, color=st.MUTED, lw=0.5, zorder=0)
    ax.axvline(0, color=st.MUTED, lw=0.5, zorder=0)
    ax.set(xlim=(-3, 1.5), ylim=(bottom, 1.5))


def family() -> Figure:
    """Put ReLU, leaky ReLU and RReLU side by side."""
    figure, axes = st.panels(1, 3, (st.WIDTH, 3.0), sharey=True)
    titles = {0: "ReLU: no slope", 0.1: "Leaky ReLU: a fixed slope"}
    for ax, (slope, title) in zip(axes, titles.items(), strict=False):
        ax.plot([-3, 0, 1.5], [-3 * slope, 0, 1.5], color=st.INPUT, lw=2)
        _cross(ax, -1.2)
        st.label(ax, title, "x", "y")
    fan(ax=axes[2])
    return figure


def _rows(ax: Axes, rows: list[tuple[str, ArrayLike, str]], lit: ArrayLike) -> None:
    """Stack named rows of numbers, with the `lit` columns in colour."""
    st.diagram(ax)
    for row, (name, values, color) in enumerate(rows):
        fills = np.where(lit, st.tint(color, 0.35), "white")
        st.grid(ax, values, (0, row), color=color, fills=fills, cell=(1.3, 0.8))
        st.note(ax, (-0.2, row + 0.4), name, st.shade(color), ha="right")
    ax.update_datalim([(-1.9, 0)])
    ax.autoscale_view()


def by_hand(x: ArrayLike, noise: ArrayLike, g: ArrayLike | None = None) -> Axes:
    """Draw ``y = x * noise`` as a sum on paper or, given `g`, ``grad_x = g * noise``."""
    ax = st.panel(None, (6.0, 1.9))
    x, noise = np.asarray(x), np.asarray(noise)
    middle = ("\N{MULTIPLICATION SIGN} noise", noise, st.RANDOM)
    if g is None:
        rows = [("x", x, st.INPUT), middle, ("= y", x * noise, st.OUTPUT)]
    else:
        rows = [("g", g, st.GRADIENT), middle, ("= grad_x", np.asarray(g) * noise, st.GRADIENT)]
    _rows(ax, rows, x < 0)
    return ax


def training_and_evaluation(
    x: ArrayLike, lower: float = 1 / 8, upper: float = 1 / 3, *, rng: Any = 0
) -> Figure:
    """Plot outputs against inputs in both modes."""
    values = np.ravel(x)[:_MOST_DOTS].astype(float)
    cropped = f" (first {_MOST_DOTS} values)" if np.size(x) > _MOST_DOTS else ""
    figure, axes = st.panels(1, 2, sharex=True, sharey=True)
    modes = (("Training", True, st.RANDOM), ("Evaluation", False, st.INK))
    for ax, (name, training, color) in zip(axes, modes, strict=True):
        y = opslab.rrelu(values, lower, upper, training, rng=rng)
        ax.axhline(0, color=st.MUTED, lw=0.5)
        ax.scatter(values, y, s=6, c=np.where(values < 0, color, st.INPUT).tolist(), lw=0)
        st.label(ax, name + cropped, "x", "y")
    return figure


def feature_and_noise(feature: ArrayLike, *, rng: Any = 0) -> Figure:
    """Show a 2-D feature map beside `opslab.viz.rrelu_noise` of it."""
    figure, (left, right) = st.panels(1, 2, (st.WIDTH, 3.2), sharex=True, sharey=True)
    left.imshow(np.asarray(feature, float), "gray", interpolation="nearest")
    st.label(left, "x: dark is negative", "column", "row")
    rrelu_noise(feature, rng=rng, ax=right).set_ylabel("")
    return figure


def density(
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    sample: str = "slope",
    *,
    draws: int = 50_000,
    rng: Any = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram of the operator's slopes under their exact density."""
    ax = st.panel(ax, (5.0, 3.2))
    if lower < upper:
        slopes = _slopes(draws, lower, upper, sample, rng)
        heights, edges = np.histogram(slopes, 30, (lower, upper), density=True)
        ax.stairs(heights, edges, fill=True, color=st.tint(st.RANDOM, 0.6), label="drawn")
        a = np.linspace(lower, upper, 200)
        exact = (np.ones_like(a) if sample == "slope" else lower * upper / a**2) / (upper - lower)
        ax.plot(a, exact, color=st.INK, label="exact density")
        ax.set_ylim(0, 1.45 * max(heights))
    slope = evaluation_slope(lower, upper, sample)
    ax.axvline(slope, ymax=0.72, ls="--", color=st.INK, label=f"evaluation: {slope:.3f}")
    st.label(ax, f'sample="{sample}"', "slope", "density")
    st.legend(ax, loc="upper right")
    return ax


def densities(lower: float = 1 / 8, upper: float = 1 / 3) -> Figure:
    """Compare a uniform slope with a uniform divisor."""
    figure, axes = st.panels(1, 2, sharey=True)
    for ax, sample in zip(axes, ("slope", "divisor"), strict=True):
        density(lower, upper, sample, ax=ax)
    return figure


def quantiles(samples: Mapping[str, ArrayLike], lower: float, upper: float) -> Figure:
    """Draw a Q-Q plot of each named sample against the uniform law on [lower, upper]."""
    size = (min(st.WIDTH, 3.4 * len(samples)), 3.1)
    figure, axes = st.panels(1, len(samples), size, sharey=True, squeeze=False)
    shares = np.linspace(0.0125, 0.9875, 40)
    for ax, (name, slopes) in zip(axes[0], samples.items(), strict=True):
        ax.plot([lower, upper], [lower, upper], color=st.INK, lw=1)
        drawn = np.quantile(np.asarray(slopes, float), shares)
        ax.plot(lower + (upper - lower) * shares, drawn, "o", ms=4, color=st.RANDOM)
        st.label(ax, name, "quantile if uniform")
    axes[0, 0].set_ylabel("quantile of the sample", fontsize=st.TEXT_SIZE)
    return figure


def counters(key: int, lower: float = 1 / 8, upper: float = 1 / 3) -> Axes:
    """Trace eight float32 positions through Philox to their slopes."""
    ax = st.diagram(st.panel(None, (8.0, 3.5)))
    positions, cell = np.arange(8), (1.3, 0.7)
    u = reference.uniform(key, len(positions))
    position = st.grid(ax, positions, cell=cell)
    word = st.grid(ax, u, (0, 3), color=st.RANDOM, cell=cell, text="{:.2f}".format)
    slopes = lower + (upper - lower) * u
    slope = st.grid(ax, slopes, (0, 4.3), color=st.RANDOM, cell=cell, text="{:.3f}".format)
    for block in range(2):
        call, corner = [f"philox(counter={block}, key)"], (5.2 * block + 0.3, 1.45)
        st.grid(ax, call, corner, color=st.INK, fills="white", cell=(4.6, 0.8))
    for p in positions:
        across = position(0, p)[0]
        st.arrow(ax, position(0, p, "bottom"), (across, 1.45), st.INPUT)
        st.arrow(ax, (across, 2.25), word(0, p, "top"), st.RANDOM)
        st.arrow(ax, word(0, p, "bottom"), slope(0, p, "top"), st.RANDOM)
    for name, down in (("position", 0.35), ("u in [0, 1)", 3.35), ("slope", 4.65)):
        st.note(ax, (-0.2, down), name, ha="right")
    ax.update_datalim([(-1.9, 0)])
    ax.autoscale_view()
    return ax
