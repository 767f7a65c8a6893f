"""Figures for the lesson on scatter reductions."""

from string import ascii_lowercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

import opslab
from opslab.viz import _style as st
from opslab.viz._scatter import scatter
from opslab.viz.lessons.views import pictures


def mosaics(picture: NDArray, *names: str, tiles: int = 1000, seed: int = 0) -> Figure:
    """Send each pixel to the nearest of some random points, and paint it with their reduction."""
    height, width, channels = picture.shape
    rows, columns = np.ogrid[:height, :width]
    owner, least = np.zeros((height, width), int), np.full((height, width), np.inf)
    points = np.random.default_rng(seed).random((tiles, 2)) * (height, width)
    for k, (row, column) in enumerate(points):
        distance = (rows - row) ** 2 + (columns - column) ** 2
        closer = distance < least
        owner[closer], least[closer] = k, distance[closer]
    nearest = owner.reshape(-1, 1)
    blank, pixels = np.zeros((tiles, channels), picture.dtype), picture.reshape(-1, channels)
    painted = {"the pixels": picture}
    for name in names:
        colors = opslab.put_along_axis(blank, nearest, pixels, 0, name, include_self=False)
        painted[name] = opslab.take_along_axis(colors, nearest, 0).reshape(picture.shape)
    return pictures(painted)


def reductions(
    arr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    *names: str,
    include_self: bool = True,
    grad: ArrayLike | None = None,
) -> Figure:
    """Draw one scatter under each of several reductions, three to a row."""
    rows = -(-len(names) // 3)
    figure, axes = st.panels(rows, min(3, len(names)), (st.WIDTH, 2.8 * rows), squeeze=False)
    for ax, name in zip(axes.flat, names, strict=False):
        scatter(arr, indices, values, -1, name, include_self, grad=grad, ax=ax)
    for ax in axes.flat[len(names) :]:
        ax.remove()
    return figure


def both_ways(
    arr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    reduce: str,
    include_self: bool = True,
    grad: ArrayLike = 1,
) -> Figure:
    """Draw a scatter's forward and backward passes side by side."""
    figure, axes = st.panels(1, 2, (st.WIDTH, 3.1))
    for ax, g in zip(axes, (None, grad), strict=True):
        scatter(arr, indices, values, -1, reduce, include_self, grad=g, ax=ax)
    return figure


def lanes(indices: ArrayLike) -> Figure:
    """Send lettered values through the same square of indices, along each axis in turn."""
    indices = np.asarray(indices)
    n = len(indices)
    letters = np.array(list(ascii_lowercase[: indices.size])).reshape(n, n)
    figure, axes = st.panels(1, 2, (st.WIDTH, 1.8), gridspec_kw={"wspace": 0.1})
    for axis, ax in enumerate(axes):
        result = np.full((n, n), "", object)
        for position, index in np.ndenumerate(indices):
            cell = (index, position[1]) if axis == 0 else (position[0], index)
            result[cell] = f"{result[cell]}+{letters[position]}".lstrip("+")
        lane = np.indices((n, n))[1 - axis]
        for k, (name, table, color) in enumerate(
            [
                ("values", letters, st.SECOND),
                ("indices", indices, st.MUTED),
                ("result", result, st.OUTPUT),
            ]
        ):
            fills = np.where(lane == 0, st.tint(st.HIGHLIGHT, 0.7), st.tint(color))
            cell_size = (1.3 if name == "result" else 1, 1)
            st.grid(
                st.diagram(ax),
                table,
                (k * (n + 0.5), 0),
                color=color,
                fills=fills,
                title=name,
                cell=cell_size,
            )
        st.label(ax, f"axis={axis}: values stay in their {'row' if axis else 'column'}")
    return figure


def collisions(cells: int, seed: int = 0) -> Figure:
    """Send values to random cells, and show how soon they meet."""
    rng = np.random.default_rng(seed)
    figure, (left, right) = st.panels(1, 2, (st.WIDTH, 3.0))
    counts = np.bincount(rng.integers(cells, size=cells), minlength=cells)
    left.bar(np.arange(cells), np.minimum(counts, 1), color=st.SECOND, label="first to arrive")
    left.bar(
        np.arange(cells), np.maximum(counts - 1, 0), bottom=1, color=st.WRONG, label="collision"
    )
    left.set(yticks=range(counts.max() + 1), ylim=(0, counts.max() + 0.9))
    st.label(left, f"{cells} values into {cells} cells", "cell", "values received")
    st.legend(left, ncols=2, loc="upper left")

    sent = np.arange(1, 3 * cells + 1)
    right.plot(
        sent, 100 * (1 - np.cumprod(1 - np.minimum(sent - 1, cells) / cells)), color=st.WRONG
    )
    right.set(xscale="log", xticks=[1, 3, 10, 30, 100], xticklabels=[1, 3, 10, 30, 100])
    st.label(
        right, "Chance of at least one collision", f"values sent into {cells} cells", "per cent"
    )
    return figure


def product_of_others(members: ArrayLike, mark: int, ax: Axes | None = None) -> Axes:
    """Lay out the running products from each end, whose product leaves one member out."""
    members = np.asarray(members, float)
    before = np.cumprod([1, *members[:-1]])
    after = np.cumprod([1, *members[:0:-1]])[::-1]
    ax = st.diagram(st.panel(ax, (7.0, 2.7)))
    n, place = len(members), np.arange(len(members))
    rows = [
        ("members", members, st.SECOND),
        ("product of those before", before, st.INPUT),
        ("product of those after", after, st.INPUT),
        ("before \N{MULTIPLICATION SIGN} after", before * after, st.GRADIENT),
    ]
    for k, (name, row, color) in enumerate(rows):
        fills = np.where(place == mark, st.tint(st.HIGHLIGHT, 0.7), st.tint(color))
        st.grid(ax, row, (0, 1.1 * k), color=color, fills=fills, cell=(1, 0.7))
        st.note(ax, (-0.2, 1.1 * k + 0.35), name, st.shade(color), ha="right")
    st.arrow(ax, (0.1, 0.95), (n - 0.1, 0.95), st.INPUT)
    st.arrow(ax, (n - 0.1, 2.05), (0.1, 2.05), st.INPUT)
    ax.set_xlim(-3.6, n + 0.1)
    return ax


def tie(old: float) -> Figure:
    """Slide one value past a cell's old value, and follow amax and its two gradients."""
    v = old + np.arange(-100, 101) / 50
    arr, at = np.full_like(v, old), np.arange(len(v))
    result, pullback = opslab.vjp(opslab.put_along_axis, arr, at, v, 0, "amax")
    grad_arr, _, grad_values = pullback(np.ones_like(v))[:3]
    figure, axes = st.panels(1, 3, (st.WIDTH, 2.6))
    axes[0].plot(v, result, color=st.OUTPUT)
    axes[0].plot(old, old, "o", color=st.OUTPUT)
    st.label(axes[0], f"amax of {old:g} and v", "v", "result")
    for ax, grad, name in [(axes[1], grad_values, "v"), (axes[2], grad_arr, "the old value")]:
        ax.plot(v, np.where(v == old, np.nan, grad), color=st.GRADIENT)
        ax.plot(old, grad[v == old], "o", color=st.GRADIENT)
        st.note(ax, (old + 0.15, 0.5), "a tie", ha="left")
        ax.set_yticks([0, 0.5, 1])
        st.label(ax, f"Gradient of {name}", "v", "share of g")
    return figure
