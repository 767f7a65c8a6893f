"""The one visual style: colours with fixed meanings, panels, grids of numbers and arrows.

Text takes its size and colour from ``rcParams``, which nothing here changes.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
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
INK = "#222222"  # text on a fill, and exact or theoretical curves
MUTED = "#8A8A8A"  # guides, and whatever takes no part

#: For things that only need telling apart, such as threads.
SERIES = (INPUT, GRADIENT, OUTPUT, RANDOM, SECOND, WRONG)

WIDTH = 9.0  # inches: a figure this wide fills a notebook's column
TITLE_SIZE, TEXT_SIZE, SMALL_SIZE = "large", "medium", "small"  # relative to rcParams' font.size

Point = tuple[float, float]


def preferred(key: Any, otherwise: Any) -> Any:
    """Give the user's setting of an rcParam, if it is not matplotlib's default."""
    return otherwise if rcParams[key] == rcParamsDefault[key] else rcParams[key]


def ink() -> Any:
    """Give the colour for what stands on the figure's own background."""
    return preferred("text.color", INK)


def points(size: float | str = TEXT_SIZE) -> float:
    """Convert a font size, such as "small", to points."""
    return FontProperties(size=size).get_size_in_points()


def room(ax: Axes) -> Point:
    """Estimate the width and height of `ax`, in points, once the figure is laid out."""
    figure, slot = ax.figure, ax.get_subplotspec()
    if slot and isinstance(figure.figure.get_layout_engine(), ConstrainedLayoutEngine):
        share = np.multiply(slot.get_position(figure.figure).size, 1.2)  # it wins back the margins
    else:
        share = np.array(ax.get_position(original=True).size)
    width, height = share * figure.bbox.size * 72 / figure.dpi
    return width, height


def scale(ax: Axes, width: float, height: float) -> float:
    """Estimate the points to a unit, when `ax` spans so many square units."""
    across, down = room(ax)
    return min(across / width, down / height)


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
    ax.spines[["left", "bottom"]].set_color(preferred("axes.edgecolor", MUTED))
    _small_ticks(ax)
    return ax


def _small_ticks(ax: Axes) -> None:
    for axis, ticks in ((ax.xaxis, "xtick"), (ax.yaxis, "ytick")):
        axis.set_tick_params(labelsize=preferred(f"{ticks}.labelsize", SMALL_SIZE))


def sized(size: Point) -> Point:
    """Scale a figure's `size` to the width that rcParams asks for, if it asks."""
    width = preferred("figure.figsize", size)[0]
    return width, size[1] * width / size[0]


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
    return panels(size=sized(size))[1] if ax is None else style(ax)


def label(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Set a left-aligned title, which wraps before it reaches a neighbour, and the axis labels."""
    # A given `y` spares matplotlib a search for the title's place, which slows the explorers.
    size = preferred("axes.titlesize", 1.1 * points())
    text = ax.set_title(title, loc="left", y=1.0, fontsize=size, wrap="$" not in title)
    # Left to itself, matplotlib wraps at the edge of the figure.
    vars(text)["_get_wrap_line_width"] = partial(_title_width, ax)
    ax.xaxis.set_label_text(x)
    ax.yaxis.set_label_text(y)


def _title_width(ax: Axes) -> float:
    """Measure from the left of `ax` to the next panel, or to the figure's edge, in pixels."""
    box = ax.bbox
    others = (other.bbox for other in ax.figure.axes)
    walls = [it.x0 for it in others if it.x0 >= box.x1 and it.y0 < box.y1 and it.y1 > box.y0]
    em = points() * ax.figure.dpi / 72
    limit = min(walls) - 3 * em if walls else ax.figure.bbox.x1 - em / 2  # clear of its ticks
    return max(box.width, limit - box.x0)


def legend(ax: Axes, **options: Any) -> None:
    """Add a small legend with no frame."""
    size = preferred("legend.fontsize", SMALL_SIZE)
    ax.legend(**{"frameon": False, "fontsize": size, **options})


def colorbar(ax: Axes, image: ScalarMappable, text: str) -> Colorbar:
    """Add a labelled colour bar, as tall as `ax`, on its right."""
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    bar.set_label(text, fontsize=SMALL_SIZE)
    _small_ticks(bar.ax)
    bar.ax.spines["outline"].set_edgecolor(MUTED)
    return bar


def whole_ticks(ax: Axes, most: int = 5) -> None:
    """Tick both axes at a few whole numbers, as indices need."""
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def widen(ax: Axes, extra: float, least_height: float = 0) -> float:
    """Add blank room to the right of a picture in `ax`, and return the share that it keeps.

    Insets placed there stay inside the panel, whatever lays the figure out.
    """
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    share = (right - left) / (right - left + extra)
    ax.spines["bottom"].set_position(("data", bottom))
    whole_ticks(ax, 4)
    for axis, side in (ax.xaxis, "bottom"), (ax.yaxis, "left"):
        low, high = sorted(axis.get_view_interval())
        axis.set_ticks([at for at in axis.get_ticklocs() if max(low, 0) <= at <= high])
        ax.spines[side].set_bounds(low, high)
    ax.set(xlim=(left, right + extra), ylim=(max(bottom, top + least_height), top))
    ax.xaxis.label.set_x(share / 2)
    return share


def caption(ax: Axes, text: str) -> None:
    """Give an inset a small title."""
    ax.set_title(text, loc="left", y=1.0, pad=0.3 * points(), fontsize=SMALL_SIZE, parse_math=False)


def note(ax: Axes, at: Point, text: str, color: str | None = None, **options: Any) -> None:
    """Write `text`, centred on a point in data coordinates unless `options` say otherwise."""
    defaults = {"ha": "center", "va": "center", "fontsize": TEXT_SIZE}
    ax.text(*at, text, color=color or ink(), **{**defaults, **options})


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
    fontsize: float | str = TEXT_SIZE,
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
        note(ax, point(row, column), text(value), INK, fontsize=fontsize)
    if title:
        note(ax, (left, top - 0.12), title, shade(color), ha="left", va="bottom")
        ax.update_datalim([(left, top - 0.6)])
    ax.autoscale_view()
    return point


def outline(ax: Axes, corner: Point, size: Sequence[float], color: str, width: float = 2) -> None:
    """Frame the rectangle with this top left `corner` and (width, height)."""
    ax.add_patch(Rectangle(corner, size[0], size[1], fill=False, ec=color, lw=width, zorder=3))


def arrow(
    ax: Axes, start: Point, end: Point, color: str = "", *, bend: float = 0, **options: Any
) -> None:
    """Draw an arrow between points in data coordinates. A `bend` of 0.2 curves it gently."""
    color, em = color or ink(), points()
    defaults = {"arrowstyle": "-|>", "mutation_scale": 1.2 * em, "linewidth": em / 7, "zorder": 4}
    ax.add_artist(
        FancyArrowPatch(
            start, end, color=color, connectionstyle=f"arc3,rad={bend}", **{**defaults, **options}
        )
    )
