"""Figures for the training experiment."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from opslab.course.experiment import Results, design, fashion_mnist, interval
from opslab.ops.regions import Regions
from opslab.viz import _style as st

_VERDICTS = {"better": st.OUTPUT, "worse": st.WRONG, "no clear difference": st.INK}


def wardrobe(per_class: int = 3) -> Figure:
    """Show the first training images of each class."""
    images, _ = fashion_mnist("train")
    figure, axes = st.panels(per_class, 10, (st.WIDTH, 0.9 * per_class + 0.3), squeeze=False)
    for ax, image in zip(axes.flat, images, strict=False):
        ax.imshow(image, cmap="gray_r")
        ax.set_axis_off()
    for ax, name in zip(axes[0], design.CLASSES, strict=True):
        ax.set_title(name, fontsize=st.TEXT_SIZE, color=st.INK)
    return figure


def two_ways_down(ax: Axes | None = None) -> Axes:
    """Draw the feature maps to scale, under 2x2 and under fractional pooling."""
    ax = st.diagram(st.panel(ax, (st.WIDTH, 3.6)))
    ways = {
        "2\N{MULTIPLICATION SIGN}2\npooling": (design.HALVED_SIDES, st.INPUT),
        "fractional\npooling": (design.FRACTIONAL_SIDES, st.RANDOM),
    }
    for y, (name, (pooled, color)) in zip((0, 40), ways.items(), strict=True):
        st.note(ax, (-18, y), name, st.shade(color), ha="right")
        sides = (28, *pooled)
        for depth, side in enumerate(sides):
            x = 42 * depth
            st.outline(ax, (x - side / 2, y - side / 2), (side, side), color)
            st.note(ax, (x, y), str(side))
            if depth:
                st.arrow(ax, (x - 41 + sides[depth - 1] / 2, y), (x - 1 - side / 2, y), st.MUTED)
    for depth, channels in enumerate(design.CHANNELS, 1):
        st.note(ax, (42 * depth, -21), f"after layer {depth}\n{channels} channels")
    st.note(ax, (0, -21), "the image\n1 channel")
    ax.set(xlim=(-42, 184), ylim=(56, -28))
    return ax


def comparison(results: Results) -> Figure:
    """Plot each seed's test error, and its change from the baseline with a 95% interval."""
    names = list(results.runs)
    size = st.WIDTH, 1.3 + 0.42 * len(names)
    figure, (left, right) = st.panels(1, 2, size, sharey=True)
    rows = np.arange(len(names))
    left.plot(np.array([results.errors(name) for name in names]), rows, c=st.tint(st.MUTED, 0.5))
    right.axvline(0, color=st.MUTED, linewidth=1)
    for row, name in enumerate(names):
        errors, changes = results.errors(name), results.changes(name)
        left.plot(errors, np.full(errors.size, row), "o", color=st.INPUT, markersize=4)
        if row:
            verdict, (mean, half_width) = results.verdict(name), interval(changes)
            color = _VERDICTS[verdict]
            right.plot(changes, np.full(changes.size, row + 0.2), ".", color=st.MUTED)
            right.errorbar(mean, row, xerr=half_width, fmt="D", color=color, capsize=3, ms=5)
            beside = {"transform": right.get_yaxis_transform(), "fontsize": st.SMALL_SIZE}
            st.note(right, (1.02, row), verdict, color, ha="left", **beside)
    left.set_yticks(rows, names)
    left.set_ylim(len(names) - 0.5, -0.5)
    st.label(left, "A grey line joins one seed's networks", "test error (%)")
    st.label(right, "Paired with the baseline", "change in test error (points)")
    return figure


def averaging(results: Results, ax: Axes | None = None) -> Axes:
    """Plot the mean test error against the number of passes whose predictions are averaged."""
    ax = st.panel(ax, (7.5, 3.4))
    for place, (name, runs) in enumerate(results.runs.items()):
        errors = np.mean([run.test_errors for run in runs], axis=0)
        if errors.size == 1:
            ax.axhline(errors[0], color=st.INK, linestyle="--", linewidth=1, label=name)
        else:
            color, marker = st.SERIES[(place - 1) % len(st.SERIES)], "os^Dv<"[(place - 1) % 6]
            ax.plot(np.arange(errors.size) + 1, errors, color=color, marker=marker, label=name)
    ax.locator_params(axis="x", integer=True)
    st.label(ax, "Averaging over random regions", "test passes averaged", "test error (%)")
    st.legend(ax, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def regions_on_an_image(draws: Mapping[str, Regions]) -> Figure:
    """Draw the edges of each set of regions over a training image."""
    image = fashion_mnist("train")[0][2]
    figure, axes = st.panels(1, len(draws), (st.WIDTH, st.WIDTH / len(draws) + 0.3), squeeze=False)
    for ax, (name, regions) in zip(axes.flat, draws.items(), strict=True):
        ax.imshow(image, cmap="gray_r", extent=(0, 28, 28, 0), vmax=600)
        ax.hlines([*regions.starts[0], 28], 0, 28, st.shade(st.RANDOM), linewidth=0.8)
        ax.vlines([*regions.starts[1], 28], 0, 28, st.shade(st.RANDOM), linewidth=0.8)
        ax.set_axis_off()
        st.label(ax, name)
    return figure
