"""The one visual style: colours with fixed meanings, panels, grids of numbers and arrows.

Nothing here touches ``rcParams``. Each artist is styled as it is made.
"""

from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
INPUT = "#0072B2"  # blue: what goes into an operator
OUTPUT = "#009E73"  # green: what comes out, and a right answer
GRADIENT = "#E69F00"  # orange: whatever flows backward
RANDOM = "#CC79A7"  # pink: a draw, such as a slope or a region's edge
WRONG = "#D55E00"  # vermilion: an error, a fault, a lost update
SECOND = "#56B4E9"  # sky blue: a second input, or the alternative in a comparison
HIGHLIGHT = "#F0E442"  # yellow, as a fill: the winner, the element under discussion
INK = "#222222"  # text, and exact or theoretical curves
MUTED = "#8A8A8A"  # guides, and whatever takes no part

#: For things that only need telling apart, such as threads.
SERIES = (INPUT, GRADIENT, OUTPUT, RANDOM, SECOND, WRONG)

WIDTH = 9.0  # inches: a figure this wide fills a notebook's column
TITLE_SIZE, TEXT_SIZE, SMALL_SIZE = 11, 10, 9

Point = tuple[float, float]


def tint(color: str, strength: float = 0.25) -> str:
    """Mix `color` with white, for a fill that dark text can stand on."""
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(color))
    return to_hex((red, green, blue))


def shade(color: str, strength: float = 0.72) -> str:
    """Mix `color` with black, for coloured text on white."""
    red, green, blue = (strength * part for part in to_rgb(color))
    return to_hex((red, green, blue))


def ramp(color: str) -> LinearSegmentedColormap:
    """Make a colour map for amounts of one thing: white, then `color`, then darker."""
    return LinearSegmentedColormap.from_list("ramp", ["white", color, shade(color, 0.4)])


def style(ax: Axes) -> Axes:
    """Give `ax` light spines and small ticks."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(color=MUTED, labelcolor=INK, labelsize=SMALL_SIZE, length=3)
    return ax


def panels(
    rows: int = 1, columns: int = 1, size: Point = (WIDTH, 3.2), **options: Any
) -> tuple[Figure, Any]:
    """Open a figure of styled panels, as ``plt.subplots`` does."""
    figure, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", **options)
    for ax in figure.axes:
        style(ax)
    return figure, axes


def panel(ax: Axes | None, size: Point = (6.0, 3.4)) -> Axes:
    """Style the caller's `ax`, or open a figure of one panel."""
    return panels(size=size)[1] if ax is None else style(ax)


def label(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Set a left-aligned title and the axis labels."""
    # A given `y` spares matplotlib a search for the title's place, which slows the explorers.
    ax.set_title(title, loc="left", y=1.0, fontsize=TITLE_SIZE, color=INK)
    ax.set_xlabel(x, fontsize=TEXT_SIZE, color=INK)
    ax.set_ylabel(y, fontsize=TEXT_SIZE, color=INK)


def legend(ax: Axes, **options: Any) -> None:
    """Add a small legend with no frame."""
    ax.legend(**{"frameon": False, "fontsize": SMALL_SIZE, **options})


def colorbar(ax: Axes, image: ScalarMappable, text: str) -> Colorbar:
    """Add a labelled colour bar, as tall as `ax`, on its right."""
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    bar.set_label(text, fontsize=SMALL_SIZE, color=INK)
    bar.ax.tick_params(color=MUTED, labelcolor=INK, labelsize=SMALL_SIZE, length=3)
    bar.ax.spines["outline"].set_edgecolor(MUTED)
    return bar


def whole_ticks(ax: Axes) -> None:
    """Tick both axes at a few whole numbers, as indices need."""
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def note(ax: Axes, at: Point, text: str, color: str = INK, **options: Any) -> None:
    """Write `text`, centred on a point in data coordinates unless `options` say otherwise."""
    defaults = {"ha": "center", "va": "center", "fontsize": TEXT_SIZE}
    ax.text(*at, text, color=color, **{**defaults, **options})


def diagram(ax: Axes) -> Axes:
    """Turn `ax` into a blank sheet for grids and arrows: square units, and y running down."""
    ax.set_axis_off()
    ax.set_aspect("equal")
    ax.yaxis.set_inverted(True)
    ax.margins(0.02)
    return ax


def number(value: Any) -> str:
    """Format a cell: three significant digits, and a true minus sign."""
    if isinstance(value, str):
        return value
    text = str(value) if isinstance(value, int | np.integer) else f"{value + 0:.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def grid(
    ax: Axes,
    values: ArrayLike,
    at: Point = (0, 0),
    *,
    color: str = INPUT,
    fills: ArrayLike | None = None,
    title: str = "",
    cell: Point = (1, 1),
    text: Callable[[Any], str] = number,
    fontsize: float = TEXT_SIZE,
) -> Callable[..., Point]:
    """Draw a 1-D or 2-D array as boxes of numbers, on a `diagram`.

    `at` is the top left corner and `cell` a box's width and height. `fills` gives each box a
    colour of its own, in place of a tint of `color`.

    Returns ``point(row, column, side="centre")``, which locates a box for `arrow`. The other
    sides are "top", "bottom", "left" and "right".
    """
    table = np.atleast_2d(np.asarray(values))
    (left, top), (width, height) = at, cell

    def point(row: float, column: float, side: str = "centre") -> Point:
        across = {"left": 0, "right": 1}.get(side, 0.5)
        down = {"top": 0, "bottom": 1}.get(side, 0.5)
        return left + (column + across) * width, top + (row + down) * height

    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (width / 2, height / 2)
    boxes = [corners + point(*index) for index in np.ndindex(table.shape)]
    faces = np.broadcast_to(tint(color) if fills is None else fills, table.shape)
    ax.add_collection(PolyCollection(boxes, fc=faces.ravel().tolist(), ec=color, lw=0.8))
    for (row, column), value in np.ndenumerate(table):
        note(ax, point(row, column), text(value), fontsize=fontsize)
    if title:
        note(ax, (left, top - 0.12), title, shade(color), ha="left", va="bottom")
        ax.update_datalim([(left, top - 0.6)])
    ax.autoscale_view()
    return point


def outline(ax: Axes, corner: Point, size: Sequence[float], color: str, width: float = 2) -> None:
    """Frame the rectangle with this top left `corner` and (width, height)."""
    ax.add_patch(Rectangle(corner, size[0], size[1], fill=False, ec=color, lw=width, zorder=3))


def arrow(
    ax: Axes, start: Point, end: Point, color: str = INK, *, bend: float = 0, **options: Any
) -> None:
    """Draw an arrow between points in data coordinates. A `bend` of 0.2 curves it gently."""
    defaults = {"arrowstyle": "-|>", "mutation_scale": 12, "linewidth": 1.4, "zorder": 4}
    ax.add_artist(
        FancyArrowPatch(
            start, end, color=color, connectionstyle=f"arc3,rad={bend}", **{**defaults, **options}
        )
    )
