"""Figures for the lesson on chains and second derivatives."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from opslab.viz import _style as st


def two_fits() -> Figure:
    """Fit the same noisy points by least squares, without and with a fine on the curve's slope."""
    x, line, centres = np.linspace(-1, 1, 21), np.linspace(-1, 1, 400), np.linspace(-1, 1, 30)
    y = np.tanh(3 * x) + np.random.default_rng(5).normal(0, 0.35, len(x))
    at_points, on_line = (np.exp(-(((at[:, None] - centres) / 0.15) ** 2)) for at in (x, line))
    slopes = np.gradient(on_line, line, axis=0)
    figure, axes = st.panels(1, 2, (st.WIDTH, 2.9), sharey=True)
    for ax, title, fine in zip(
        axes, ("error", "error + a fine for steepness"), (0, 0.05), strict=True
    ):
        weights = np.linalg.lstsq(np.vstack([at_points, fine * slopes]), np.append(y, 0 * line))[0]
        ax.plot(line, on_line @ weights, color=st.OUTPUT, lw=2)
        ax.plot(x, y, "o", color=st.INPUT)
        st.label(ax, f"loss = {title}", "input", "" if fine else "output")
    return figure


def chain(
    values: Mapping[str, ArrayLike],
    steps: Sequence[str],
    derivatives: Sequence[ArrayLike],
    derivative_steps: Sequence[str],
    *,
    backward: bool,
    ax: Axes | None = None,
) -> Axes:
    """Draw a chain's values, and under each its gradient or its tangent."""
    ax = st.diagram(st.panel(ax, (st.WIDTH, 2.5)))
    color = st.GRADIENT if backward else st.SECOND
    names = [f"{'gradient' if backward else 'tangent'} of {name}" for name in values]
    rows = (
        (values, steps, st.INPUT, False),
        (dict(zip(names, derivatives, strict=True)), derivative_steps, color, backward),
    )
    for row, (arrays, labels, color, leftward) in enumerate(rows):
        left, ends = 0.0, []
        for name, array in arrays.items():
            point = st.grid(ax, np.ravel(array), (left, 2.2 * row), color=color, title=name)
            ends.append((point(0, 0, "left"), point(0, np.size(array) - 1, "right")))
            left += np.size(array) + 2.6
        for text, ((_, start), (end, _)) in zip(labels, pairwise(ends), strict=True):
            st.arrow(ax, *((end, start) if leftward else (start, end)), color=color)
            st.note(ax, ((start[0] + end[0]) / 2, start[1] + 0.4), text, fontsize=st.SMALL_SIZE)
    ax.update_datalim([(left - 1, 0)])
    ax.autoscale_view()
    return ax


def modes(outputs: int, inputs: int) -> Figure:
    """Show the part of a Jacobian that one pass of each mode measures."""
    figure, axes = st.panels(1, 2, (st.WIDTH, 2.2))
    rows, columns = np.indices((outputs, inputs))
    sides = (
        (f"Forward mode: a column a pass, {inputs} passes", columns == 0, st.SECOND),
        (f"Reverse mode: a row a pass, {outputs} passes", rows == 0, st.GRADIENT),
    )
    for ax, (title, measured, color) in zip(axes, sides, strict=True):
        fills = np.where(measured, color, "white")
        st.grid(st.diagram(ax), np.full(rows.shape, ""), color=st.MUTED, fills=fills)
        st.note(ax, (inputs / 2, outputs + 0.4), f"{inputs} inputs", st.INPUT)
        st.note(ax, (-0.4, outputs / 2), f"{outputs} outputs", st.shade(st.OUTPUT), rotation=90)
        ax.update_datalim([(-0.8, outputs + 0.8)])
        ax.autoscale_view()
        st.label(ax, title)
    return figure


def matrices(named: Mapping[str, NDArray], *, ax: Axes | None = None) -> Axes:
    """Set small matrices side by side, with their entries that are not zero picked out."""
    ax, left = st.diagram(st.panel(ax, (6.0, 2.9))), 0.0
    for name, matrix in named.items():
        fills = np.where(matrix, st.HIGHLIGHT, "white")
        st.grid(ax, matrix, (left, 0), color=st.INK, fills=fills, title=name)
        left += matrix.shape[1] + 1.5
    return ax


def derivatives(functions: Mapping[str, Callable[[float], float]], x: NDArray) -> Figure:
    """Plot functions of one number, each in a panel of its own."""
    figure, axes = st.panels(1, len(functions), (st.WIDTH, 2.5))
    for ax, (name, f) in zip(axes, functions.items(), strict=True):
        ax.axhline(0, color=st.MUTED, lw=0.6)
        ax.plot(x, [f(at) for at in x], color=st.GRADIENT if ax is not axes[0] else st.OUTPUT, lw=2)
        st.label(ax, name, "input")
    return figure


def decisions(
    scorers: Mapping[str, Callable[[NDArray], NDArray]], points: NDArray, labels: NDArray
) -> Figure:
    """Paint the plane by each classifier's confidence, under the points with labels of ±1."""
    figure, axes = st.panels(1, len(scorers), (4.4 * len(scorers) + 0.4, 3.8), squeeze=False)
    side = np.linspace(-1, 1, 150) * 1.1 * np.abs(points).max()
    plane = np.stack(np.meshgrid(side, side), axis=-1)
    colours = [st.tint(st.GRADIENT, 0.6), "white", st.tint(st.INPUT, 0.6)]
    cmap = LinearSegmentedColormap.from_list("classes", colours)
    for ax, (name, score) in zip(axes.flat, scorers.items(), strict=True):
        blue = (1 + np.tanh(score(plane.reshape(-1, 2)).reshape(len(side), -1) / 2)) / 2
        image = ax.contourf(side, side, blue, np.linspace(0, 1, 11), cmap=cmap)
        ax.contour(side, side, blue, [0.5], colors=st.INK, linewidths=1)
        for label, marker, color in (1, "o", st.INPUT), (-1, "^", st.GRADIENT):
            ax.plot(*points[labels == label].T, marker, color=color, mec=st.INK, mew=0.5, ms=5)
        ax.set_aspect("equal")
        st.label(ax, name, "first coordinate", "second coordinate")
    st.colorbar(ax, image, "probability of a blue dot")
    return figure
