"""The picture of a gradient check. Only ``report.plot()`` imports this, and so matplotlib."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.figure import Figure

from opslab.autodiff._comparison import Comparison
from opslab.autodiff._probe import Coordinates, Indices

_SIGNED = LinearSegmentedColormap.from_list("signed", ["#0072B2", "white", "#E69F00"])
_LARGEST = 64  # rows or columns: with more, a cell is too small to see


def plot_jacobians(found: Comparison, title: str) -> Figure:
    """Draw the analytic and numeric Jacobians and their difference, on one colour scale."""
    rows, columns = map(_window, found.ranked()[0], found.analytic.shape)
    analytic, numeric = found.analytic[rows, columns], found.numeric[rows, columns]
    if found.sampled or analytic.size < found.analytic.size:
        title += f" ({len(analytic)} outputs and {analytic.shape[1]} inputs are shown)"
    both = np.abs([analytic, numeric])
    norm = CenteredNorm(halfrange=both[np.isfinite(both)].max(initial=0) or 1)
    with np.errstate(invalid="ignore"):
        difference = analytic - numeric
    largest = np.abs(difference[np.isfinite(difference)]).max(initial=0)
    panels = {
        "Analytic: the backward rule": analytic,
        "Numeric: finite differences": numeric,
        f"Difference: at most {largest:.2g}": difference,
    }

    figure, axes = plt.subplots(1, 3, figsize=(9, 3.4), sharey=True, layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, parse_math=False)
    for ax, (name, matrix) in zip(axes, panels.items(), strict=True):
        image = ax.imshow(matrix, cmap=_SIGNED.with_extremes(bad="0.6"), norm=norm, aspect="auto")
        ax.set_title(name, loc="left", fontsize=10)
        ax.set_xlabel(f"element of {found.inputs.name}", fontsize=10)
        ax.set_xticks(*_ticks(found.inputs, found.columns[columns]), rotation=90, fontsize=8)
        if matrix.shape[1] <= 6 and len(matrix) <= 12:
            for (row, column), value in np.ndenumerate(matrix):
                if abs(value) > 1e-6 * norm.halfrange:
                    ax.text(column, row, f"{value:.2g}", ha="center", va="center", fontsize=8)
    axes[0].set_ylabel("element of the output", fontsize=10)
    axes[0].set_yticks(*_ticks(found.outputs, found.rows[rows]), fontsize=8)
    for row, column in np.argwhere(found.failed[rows, columns])[:200]:
        corner = column - 0.5, row - 0.5
        axes[2].add_patch(plt.Rectangle(corner, 1, 1, fill=False, ec="#D55E00", lw=1.5))
    figure.colorbar(image, ax=axes, pad=0.02).ax.tick_params(labelsize=8)
    return figure


def _window(centre: int, length: int) -> slice:
    start = max(0, min(centre - _LARGEST // 2, length - _LARGEST))
    return slice(start, start + _LARGEST)


def _ticks(space: Coordinates, coordinates: Indices) -> tuple[range, list[str]]:
    places = range(0, coordinates.size, -(-coordinates.size // 14))
    return places, [space.label(coordinates[i]).removeprefix(space.name) for i in places]
