"""Figures for the lesson on fractional pooling."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from numpy.typing import ArrayLike, NDArray

import opslab
from opslab.viz import _picture
from opslab.viz import _style as st
from opslab.viz._picture import Picture
from opslab.viz._pooling import GRAHAM_RATIO, pooling_coverage, pooling_sequence

_LONGEST_SIDE = 512


def _working_copy(picture: Picture, figure: Figure) -> NDArray[Any]:
    """Load a picture, thinned to a size that can be pooled on screen, and say if it was."""
    pixels = _picture.load(picture)
    small = _picture.thinned(pixels, _LONGEST_SIDE)
    if small.shape != pixels.shape:
        notice = "First reduced from {} by {} pixels".format(*pixels.shape)
        figure.supxlabel(notice, fontsize=st.SMALL_SIZE, color=st.MUTED)
    return small


def _shrink(pixels: NDArray[Any], pool: Any, ratio: float, **scheme: Any) -> NDArray[Any]:
    size = [max(1, int(n * ratio)) for n in pixels.shape[:2]]
    return pool(pixels, size, axes=(0, 1), **scheme)


def pyramids(picture: Picture, *, rng: Any = 0) -> Figure:
    """Max-pool a picture to an eighth of its width, by halves and by steps of √2, to scale."""
    figure, axes = st.panels(2, 1, (st.WIDTH, 4.3), sharex=True)
    pixels, rng = _working_copy(picture, figure), np.random.default_rng(rng)
    scale, gap = _picture.levels(pixels), 0.03 * pixels.shape[1]
    rows = (("Halving: 3 layers", 0.5, 3), ("Shrinking by √2: 6 layers", GRAHAM_RATIO, 6))
    for ax, (title, ratio, depth) in zip(axes, rows, strict=True):
        layer, left = pixels, 0.0
        for _ in range(depth + 1):
            height, width = layer.shape[:2]
            _picture.show(ax, layer, scale, (len(pixels) - height, left))
            st.note(ax, (left + width / 2, 1.03 * len(pixels)), str(width), va="top")
            left += width + gap
            layer = _shrink(layer, opslab.fractional_max_pool2d, ratio, rng=rng)
        ax.set(xlim=(0, left), ylim=(1.15 * len(pixels), 0))
        ax.set_axis_off()
        st.label(ax, f"{title} (widths in pixels)")
    return figure


def size_against_depth(n: int = 256, *, ax: Axes | None = None) -> Axes:
    """Plot the side of a picture after each pooling layer, for three ratios."""
    ax = st.panel(ax, (6.5, 3.2))
    ratios = {"2": (2, st.INPUT), "√2": (2**0.5, st.RANDOM), "∛2": (2 ** (1 / 3), st.SECOND)}
    for (name, (factor, color)), marker in zip(ratios.items(), "so^", strict=True):
        sizes = [n]
        while round(sizes[-1] / factor) >= 4 and round(sizes[-1] / factor) < sizes[-1]:
            sizes.append(round(sizes[-1] / factor))
        text = f"shrink by {name}: {len(sizes) - 1} layers"
        ax.plot(sizes, marker=marker, ms=5, color=color, label=text)
    st.whole_ticks(ax)
    ax.set_yscale("log", base=2)
    ax.yaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
    st.label(ax, f"From {n} pixels down to 4", "pooling layers", "side, in pixels")
    st.legend(ax)
    return ax


def row_by_hand(
    x: ArrayLike,
    starts: Sequence[int],
    stops: Sequence[int],
    g: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Max-pool a short row by the given windows or, given `g`, send that back to the winners."""
    x = np.asarray(x)
    winners = [start + np.argmax(x[start:stop]) for start, stop in zip(starts, stops, strict=True)]
    ax = st.diagram(st.panel(ax, (6.0, 2.7 if g is None else 3.4)))
    won, indent = np.isin(np.arange(len(x)), winners), (len(x) - len(winners)) / 2

    def row(name: str, values: ArrayLike, at: st.Point, color: str, lit: ArrayLike = False) -> Any:
        st.note(ax, (at[0] - 0.15, at[1] + 0.4), name, st.shade(color), ha="right")
        fills = np.where(lit, st.HIGHLIGHT, st.tint(color))
        return st.grid(ax, values, at, color=color, fills=fills, cell=(1, 0.8))

    top = row("x", x, (0, 0), st.INPUT, won)
    if g is None:
        bottom = row("y", x[winners], (indent, 2), st.OUTPUT)
    else:
        top = row("grad_x", np.bincount(winners, np.asarray(g), len(x)), (0, 0.95), st.GRADIENT)
        bottom = row("g", g, (indent, 2.9), st.GRADIENT)
    for i, (start, stop, winner) in enumerate(zip(starts, stops, winners, strict=True)):
        lane = -0.18 - 0.2 * (i % 2)
        ax.hlines(lane, start + 0.08, stop - 0.08, color=st.RANDOM, lw=4)
        if g is None:
            st.arrow(ax, top(0, winner, "bottom"), bottom(0, i, "top"), st.INPUT)
        else:
            aside = 0.3 * (winners[:i].count(winner) - (winners.count(winner) - 1) / 2)
            st.arrow(ax, bottom(0, i, "top"), top(0, winner + aside, "bottom"), st.GRADIENT)
    st.note(ax, (-0.15, -0.28), "windows", st.shade(st.RANDOM), ha="right")
    ax.update_datalim([(-1.3, -0.5)])
    ax.autoscale_view()
    return ax


def plane_by_hand(x: ArrayLike, regions: opslab.Regions, *, ax: Axes | None = None) -> Axes:
    """Draw a small plane with its windows and winners, then the output and the mask."""
    x = np.asarray(x)
    y, mask = opslab.fractional_max_pool2d(x, regions=regions, return_mask=True)
    ax = st.diagram(st.panel(ax, (8.0, 3.2)))
    won = np.isin(np.arange(x.size), mask).reshape(x.shape)
    st.grid(ax, x, fills=np.where(won, st.HIGHLIGHT, st.tint(st.INPUT, 0.15)), title="x")
    for top, bottom in zip(regions.starts[0], regions.stops[0], strict=True):
        for left, right in zip(regions.starts[1], regions.stops[1], strict=True):
            st.outline(ax, (left, top), (right - left, bottom - top), st.RANDOM, 3)
    (height, width), down = x.shape, (len(x) - len(y)) / 2
    st.arrow(ax, (width + 0.2, height / 2), (width + 1.3, height / 2))
    st.grid(ax, y, (width + 1.5, down), color=st.OUTPUT, title="y")
    st.grid(ax, mask, (width + y.shape[1] + 2.2, down), color=st.MUTED, title="mask")
    return ax


def ruler(n: int, m: int, shifts: Sequence[float], *, ax: Axes | None = None) -> Axes:
    """Lay marks n / m apart on a row of pixels, and round them down to edges, for each shift."""
    ax = st.diagram(st.panel(ax, (7.5, 0.3 + 1.35 * len(shifts))))
    for row, shift in enumerate(shifts):
        top = 1.7 * row
        marks = (np.arange(m + 1) + shift) * n / m
        marks -= np.floor(marks[0])
        edges = np.floor(marks).astype(int)
        st.grid(ax, [""] * n, (0, top), color=st.MUTED, fills="white", cell=(1, 0.5))
        for start, length in zip(edges, np.diff(edges), strict=False):
            fill = st.tint(st.RANDOM, 0.7 if length > n // m else 0.25)
            st.grid(ax, [length], (start, top), color=st.RANDOM, fills=fill, cell=(length, 0.5))
        ax.plot(marks, np.full(m + 1, top - 0.55), "o-", color=st.INK, ms=4, lw=0.8)
        for mark, edge in zip(marks, edges, strict=True):
            st.note(ax, (mark, top - 0.8), f"{mark:.2f}", fontsize=st.SMALL_SIZE)
            st.arrow(ax, (mark, top - 0.55), (edge, top), st.INK, lw=0.9, shrinkB=0)
        st.note(ax, (-0.3, top + 0.25), f"$v$ = {shift:g}", ha="right")
    for edge in range(n + 1):
        st.note(ax, (edge, top + 0.75), str(edge), st.MUTED, fontsize=st.SMALL_SIZE)
    st.note(ax, (-0.3, top + 0.75), "position", st.MUTED, ha="right", fontsize=st.SMALL_SIZE)
    ax.update_datalim([(-1.5, -1), (n + 1.2, top + 0.9)])
    ax.autoscale_view()
    return ax


def staircases(n: int, m: int, schemes: Mapping[str, Mapping[str, Any]]) -> Figure:
    """Draw `opslab.viz.pooling_sequence` for each named set of its arguments."""
    figure, axes = st.panels(1, len(schemes), (st.WIDTH, 2.9), sharey=True, squeeze=False)
    for ax, (name, scheme) in zip(axes[0], schemes.items(), strict=True):
        pooling_sequence(n, m, ax=ax, **scheme)
        st.label(ax, name, "input position", "window" if ax is axes[0, 0] else "")
        if ax is not axes[0, 0]:
            ax.get_legend().remove()
    return figure


def variants(picture: Picture, depth: int = 6, *, seed: int = 0) -> Figure:
    """Average-pool a picture `depth` times by √2, in each of Graham's four ways."""
    figure, axes = st.panels(2, 3, (st.WIDTH, 4.7))
    pixels = _working_copy(picture, figure)
    scale = _picture.levels(pixels)
    _picture.show(axes[0, 0], pixels, scale)
    st.label(axes[0, 0], "Original, {} by {}".format(*pixels.shape))
    for row, sequence in enumerate(("pseudorandom", "random")):
        for column, overlapping in enumerate((False, True), start=1):
            rng = np.random.default_rng(seed)  # the same edges along a row, to isolate overlap
            scheme = {"sequence": sequence, "overlapping": overlapping, "rng": rng}
            layer = pixels
            for _ in range(depth):
                layer = _shrink(layer, opslab.fractional_avg_pool2d, GRAHAM_RATIO, **scheme)
            _picture.show(axes[row, column], layer, scale)
            st.label(
                axes[row, column], f"{sequence}, {'overlapping' if overlapping else 'disjoint'}"
            )
    summary = "The other four are {} by {},\nafter {} layers.".format(*layer.shape[:2], depth)
    st.note(axes[1, 0], (0.5, 0.5), summary)
    for ax in axes.flat:
        ax.set_axis_off()
    return figure


def coverages(picture: Picture, *, centre: tuple[int, int] | None = None, rng: Any = 0) -> Figure:
    """Compare who gets gradient under fixed halving, and under redrawn fractional windows."""
    pixels = _picture.load(picture)
    halves = [max(1, n // 2) for n in pixels.shape[:2]]
    figure, (original, fixed, redrawn) = st.panels(1, 3, (st.WIDTH, 3.3), sharey=True)
    pooling_coverage(pixels, halves, random_u=0.5, draws=1, centre=centre, ax=fixed)
    fixed.child_axes[0].remove()  # one colour bar serves both
    pooling_coverage(pixels, centre=centre, rng=rng, ax=redrawn)
    left, right, bottom, top = map(int, fixed.images[0].get_extent())
    _picture.show(original, pixels[top:bottom, left:right], _picture.levels(pixels), (top, left))
    st.label(original, "Picture", "column", "row")
    for ax, name in ((fixed, "Fixed halving"), (redrawn, "Shrinking by √2, redrawn")):
        st.label(ax, f"{name}\n{ax.get_title('left')}", "column")
    return figure


def slices(volume: ArrayLike, pooled: ArrayLike, count: int = 5) -> Figure:
    """Show evenly spaced slices of a volume above those of its pooled version."""
    volume, pooled = np.asarray(volume), np.asarray(pooled)
    figure, axes = st.panels(2, count, (st.WIDTH, 4.0), squeeze=False)
    scale = _picture.levels(volume.reshape(len(volume), -1))
    for row, name, cube in zip(axes, "xy", (volume, pooled), strict=True):
        for ax, share in zip(row, np.linspace(0.16, 0.84, count), strict=True):
            depth = int(share * len(cube))
            _picture.show(ax, cube[depth], scale)
            ax.set(xticks=[], yticks=[])
            st.label(ax, f"{name}[{depth}]", y=f"shape {cube.shape}" if ax is row[0] else "")
    return figure
