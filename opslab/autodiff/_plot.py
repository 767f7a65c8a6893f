"""The picture of a gradient check. Only ``report.plot()`` imports this, and so matplotlib."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.figure import Figure

from opslab.autodiff._comparison import Comparison, Matrix
from opslab.autodiff._probe import Coordinates, Indices

_SIGNED = LinearSegmentedColormap.from_list("signed", ["#0072B2", "white", "#E69F00"])
_LARGEST = 64  # rows or columns: with more, a cell is too small to see


def plot_jacobians(found: Comparison, title: str) -> Figure:
    """Draw a comparison around its worst entry, and frame the entries that failed."""
    rows, columns = map(_window, found.ranked()[0], found.analytic.shape)
    analytic, numeric = found.analytic[rows, columns], found.numeric[rows, columns]
    if found.sampled or analytic.size < found.analytic.size:
        title += f" ({len(analytic)} outputs and {analytic.shape[1]} inputs are shown)"
    outputs = _labels(found.outputs, found.rows[rows])
    inputs = _labels(found.inputs, found.columns[columns])
    figure = jacobian_panels(analytic, numeric, outputs, inputs, found.inputs.name)
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, parse_math=False)
    for row, column in np.argwhere(found.failed[rows, columns])[:200]:
        frame = plt.Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, ec="#D55E00", lw=1.5)
        figure.axes[2].add_patch(frame)
    return figure


def jacobian_panels(
    analytic: Matrix,
    numeric: Matrix,
    outputs: Sequence[object] = (),
    inputs: Sequence[object] = (),
    name: str = "the input",
) -> Figure:
    """Draw two Jacobians and their difference on one colour scale, with labelled elements."""
    both = np.abs([analytic, numeric])
    scale = both[np.isfinite(both)].max(initial=0) or 1
    with np.errstate(invalid="ignore"):
        difference = analytic - numeric
    largest = np.abs(difference[np.isfinite(difference)]).max(initial=0)
    panels = {
        "Analytic: the backward rule": analytic,
        "Numeric: finite differences": numeric,
        f"Difference: at most {largest:.2g}": difference,
    }
    colours, norm = _SIGNED.with_extremes(bad="0.6"), CenteredNorm(halfrange=scale)
    places, labels = _ticks(inputs or range(analytic.shape[1]))
    crowded = len(labels) * (1 + max(map(len, labels))) > 38

    figure, axes = plt.subplots(1, 3, figsize=(9, 3.4), sharey=True, layout="constrained")
    for ax, (title, matrix) in zip(axes, panels.items(), strict=True):
        image = ax.imshow(matrix, cmap=colours, norm=norm, aspect="auto")
        ax.set_title(title, loc="left", fontsize=10)
        ax.set_xlabel(f"element of {name}", fontsize=10)
        ax.set_xticks(places, labels, rotation=90 if crowded else 0, fontsize=8)
        if matrix.shape[1] <= (6 if 0.01 <= scale < 1000 else 4) and len(matrix) <= 12:
            for row, column in np.argwhere(np.abs(matrix) > 1e-3 * scale):
                value = matrix[row, column]
                ink = "white" if value < -0.7 * scale else "black"
                ax.text(column, row, f"{value:.3g}", ha="center", va="center", size=8, color=ink)
    axes[0].set_ylabel("element of the output", fontsize=10)
    axes[0].set_yticks(*_ticks(outputs or range(len(analytic))), fontsize=8)
    figure.colorbar(image, ax=axes, pad=0.02).ax.tick_params(labelsize=8)
    return figure


def _window(centre: int, length: int) -> slice:
    start = max(0, min(centre - _LARGEST // 2, length - _LARGEST))
    return slice(start, start + _LARGEST)


def _labels(space: Coordinates, coordinates: Indices) -> list[str]:
    return [space.label(coordinate).removeprefix(space.name) for coordinate in coordinates]


def _ticks(labels: Sequence[object]) -> tuple[range, list[str]]:
    places = range(0, len(labels), -(-len(labels) // 14))
    return places, [str(labels[place]) for place in places]
