"""Figures for the training experiment."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

import opslab
from opslab.course.experiment import Results, fashion_mnist, interval, mnist
from opslab.course.experiment.design import NETWORKS, SIDE
from opslab.course.experiment.images import CLOTHES
from opslab.viz import _style as st

_VERDICTS = {"better": st.OUTPUT, "worse": st.WRONG}


def handwriting(per_class: int = 3) -> Figure:
    """Show the first training images of each digit."""
    return _gallery(mnist("train")[0][: 10 * per_class], list("0123456789"))


def wardrobe(per_class: int = 3) -> Figure:
    """Show the first training images of each kind of clothing."""
    return _gallery(fashion_mnist("train")[0][: 10 * per_class], CLOTHES)


def distortions(draws: int = 7) -> Figure:
    """Show a digit and a shirt after two layers of regions. A maximum would blot their strokes."""
    rng, pictures = np.random.default_rng(0), []
    for image in mnist("train")[0][3], fashion_mnist("train")[0][6]:
        pictures.append(image)
        for _ in range(draws):
            x = image[None, None].astype(float)
            for side in NETWORKS["deep"].fractional[:2]:
                x = opslab.fractional_avg_pool2d(x, output_size=side, rng=rng)
            pictures.append(x[0, 0])
    return _gallery(pictures, ["the image", *(f"draw {n + 1}" for n in range(draws))])


def _gallery(images: Sequence[NDArray] | NDArray, titles: Sequence[str]) -> Figure:
    rows, columns = len(images) // len(titles), len(titles)
    size = st.WIDTH, st.WIDTH / columns * rows + 0.3
    figure, axes = st.panels(rows, columns, size, squeeze=False)
    for ax, image in zip(axes.flat, images, strict=True):
        ax.imshow(image, cmap="gray_r")
        ax.set_axis_off()
    for ax, title in zip(axes[0], titles, strict=True):
        ax.set_title(title, fontsize=st.TEXT_SIZE, color=st.INK)
    return figure


def two_ways_down(ax: Axes | None = None, network: str = "shallow") -> Axes:
    """Draw a network's feature maps to scale, under 2x2 and under fractional pooling."""
    layout, step = NETWORKS[network], 40
    right = step * len(layout.channels) + 14
    ax = st.diagram(st.panel(ax, (st.WIDTH, 90 * st.WIDTH / (right + 46))))
    ways = {
        "2\N{MULTIPLICATION SIGN}2\npooling": (layout.halved, st.INPUT),
        "fractional\npooling": (layout.fractional, st.RANDOM),
    }
    for y, (name, (pooled, color)) in zip((0, 40), ways.items(), strict=True):
        st.note(ax, (-18, y), name, st.shade(color), ha="right")
        sides = (SIDE, *pooled)
        for depth, side in enumerate(sides):
            x = step * depth
            st.outline(ax, (x - side / 2, y - side / 2), (side, side), color)
            st.note(ax, (x, y if side > 9 else y + side / 2 + 4), str(side))
            if depth:
                start = x - step + 1 + sides[depth - 1] / 2
                st.arrow(ax, (start, y), (x - 1 - side / 2, y), st.MUTED)
    for depth, channels in enumerate(layout.channels, 1):
        st.note(ax, (step * depth, -23), f"after layer {depth}\n{channels} channels")
    st.note(ax, (0, -23), "the image\n1 channel")
    ax.set(xlim=(-46, right), ylim=(56, -30))
    return ax


def comparison(results: Results) -> Figure:
    """Plot each seed's test error, and its change from the baseline with a 95% interval."""
    names = list(results.runs)
    size = st.WIDTH, 1.3 + 0.42 * len(names)
    figure, (left, right) = st.panels(1, 2, size, sharey=True)
    errors = [results.errors(name) for name in names]
    for of_one_seed in zip(*errors, strict=False):
        left.plot(of_one_seed, range(len(names)), color=st.tint(st.MUTED, 0.5))
    for row, name in enumerate(names):
        left.plot(errors[row], np.full(errors[row].size, row), "o", color=st.INPUT, markersize=4)
        _change(right, row, results, name)
    right.axvline(0, color=st.MUTED, linewidth=1)
    left.set_yticks(range(len(names)), names)
    left.set_ylim(len(names) - 0.5, -0.5)
    st.label(left, "A grey line joins one seed's networks", "test error (%)")
    st.label(right, "Paired with the baseline", "change in test error (points)")
    return figure


def side_by_side(settings: Mapping[str, Results]) -> Figure:
    """Plot the same variants' changes from the baseline in several settings, two to a row."""
    names = list(next(iter(settings.values())).runs)[1:]
    rows = -(-len(settings) // 2)
    size = st.WIDTH, rows * (1.0 + 0.42 * len(names))
    figure, axes = st.panels(rows, 2, size, sharey=True)
    for ax, (title, results) in zip(axes.flat, settings.items(), strict=False):
        for row, name in enumerate(names):
            _change(ax, row, results, name)
        ax.axvline(0, color=st.MUTED, linewidth=1)
        ax.set_yticks(range(len(names)), names)
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.tick_params(left=False)
        st.label(ax, title, "change in test error (points)")
    return figure


def _change(ax: Axes, row: int, results: Results, name: str) -> None:
    changes, verdict = results.changes(name), results.verdict(name)
    color = _VERDICTS.get(verdict, st.INK)
    if verdict != "baseline":
        mean, half_width = interval(changes)
        ax.plot(changes, np.full(changes.size, row + 0.2), ".", color=st.MUTED)
        if np.isfinite(half_width):
            ax.errorbar(mean, row, xerr=half_width, fmt="D", color=color, capsize=3, ms=5)
    beside = {"transform": ax.get_yaxis_transform(), "fontsize": st.SMALL_SIZE}
    st.note(ax, (1.02, row), verdict, color, ha="left", **beside)


def averaging(results: Results, ax: Axes | None = None) -> Axes:
    """Plot the mean test error against the number of passes whose predictions are averaged."""
    ax = st.panel(ax, (7.5, 3.4))
    for place, (name, runs) in enumerate(results.runs.items()):
        if any(run.failure for run in runs):
            ax.plot([], [], " ", label=f"{name}: {results.verdict(name)}")
            continue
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


def regions_on_an_image(
    draws: Mapping[str, opslab.Regions], image: NDArray | None = None
) -> Figure:
    """Draw the edges of each set of regions over a 28x28 image, by default a pullover."""
    image = fashion_mnist("train")[0][2] if image is None else image
    figure, axes = st.panels(1, len(draws), (st.WIDTH, st.WIDTH / len(draws) + 0.3), squeeze=False)
    for ax, (name, regions) in zip(axes.flat, draws.items(), strict=True):
        ax.imshow(image, cmap="gray_r", extent=(0, SIDE, SIDE, 0), vmax=600)
        ax.hlines([*regions.starts[0], SIDE], 0, SIDE, st.shade(st.RANDOM), linewidth=0.8)
        ax.vlines([*regions.starts[1], SIDE], 0, SIDE, st.shade(st.RANDOM), linewidth=0.8)
        ax.set_axis_off()
        st.label(ax, name)
    return figure
