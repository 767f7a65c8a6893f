"""One sheet of a record: each layer's real input, beside the noise or the regions that it got."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from opslab import Draw, Regions
from opslab._checks import integer
from opslab.viz import _closeup, _rrelu, _windows
from opslab.viz import _style as st
from opslab.viz._arrays import Choice, Place, locate
from opslab.viz._closeup import Box
from opslab.viz._picture import Colours

MOST_DRAWS = 36
_MOST_SLOPES_A_SIDE = 96
_WINDOWS_A_SIDE = 16, 10  # how many are still shown whole, and how many a close-up has


def draws(
    draws: Sequence[Draw],
    *,
    plane: Choice = None,
    axes: Choice = None,
    columns: int = 3,
    cmap: Colours = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw a record layer by layer: a real feature map, and the slopes or windows that it got.

    Each draw is a pair of panels. Where the right one is a close-up, a frame on the left says of
    what. Of a volume, the middle slab is shown.

    Parameters
    ----------
    draws : sequence of Draw
        From `opslab.record`, or a slice of it. At most 36 are shown, and the sheet says so.
    plane : int or sequence of int, optional
        Which map of each input: its number, counting in C order, or its index. By default, the
        first sample's channel that varies most, in value and in sign.
    axes : (int, int), optional
        The axes of rows and columns in RReLU's inputs. By default, those that the record's
        pooling layers pool, or else the last two.
    columns : int
        How many draws go in a row.
    cmap : str or Colormap, optional
        The colours of the feature maps.
    figure : matplotlib.figure.Figure or SubFigure, optional
        Where to draw.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import opslab
    >>> x = np.random.default_rng(0).normal(size=(1, 8, 12, 12))
    >>> with opslab.record() as record:
    ...     y = opslab.fractional_max_pool2d(opslab.rrelu(x), 8)
    >>> [ax.get_title("left") for ax in draws(record).axes[:4]]
    ['0: rrelu', 'slopes', '1: max_pool2d', '12x12 → 8x8']
    """
    if isinstance(draws, Draw):
        draws = [draws]
    if not is_record(draws):
        raise TypeError(f"draws must come from opslab.record, not be {type(draws).__name__}")
    if not draws:
        raise ValueError(
            "the record is empty: no rrelu or fractional pooling of opslab's ran in it"
        )
    shown = draws[:MOST_DRAWS]
    columns = min(integer(columns, "columns", 1), len(shown))
    rows = -(-len(shown) // columns)
    if figure is None:
        width = min(st.WIDTH, 4.5 * columns)
        size = width, rows * (width / columns / 2 + 0.4) + 0.6
        figure = plt.figure(figsize=st.sized(size), layout="constrained")
    widths, heights = ([1, 1, 0.1] * columns)[:-1], [1] * rows + [0.06]  # the last row is the key
    grid = figure.add_gridspec(
        len(heights), len(widths), width_ratios=widths, height_ratios=heights
    )
    pooled = {len(draw.shape): draw.axes for draw in draws if len(draw.axes or ()) == 2}
    slopes = Normalize(np.inf, -np.inf)  # one scale for all, which each RReLU widens

    for number, draw in enumerate(shown):
        row, column = divmod(number, columns)
        left, right = (figure.add_subplot(grid[row, 3 * column + k], anchor="NW") for k in (0, 1))
        name = draw.module or draw.operator.removeprefix("fractional_")
        name = f"{number}: {'model.' * name[0].isdigit()}{name}"  # a Sequential's names are numbers
        if 0 in draw.shape or not draw.shape:
            text, where = "nothing to draw", f"shape {draw.shape}"
        else:
            spanned = draw.axes or (axes if len(draw.shape) > 2 else None)
            place = _place(draw, plane, spanned or pooled.get(len(draw.shape)), name)
            x = None if draw.input is None else place.take(draw.input).astype(float)
            if (noise := draw.noise) is not None:
                text = _slopes(left, right, x, place.take(noise), slopes, cmap)
            elif draw.regions is not None:
                regions = _windows.of_plane(draw.regions, place)
                text = _regions(left, right, x, regions, "max" in draw.operator, cmap)
            where = place.name() if x is not None else f"{place.name()} not kept".lstrip()
        letters = max(8, int(st.room(left)[0] / (0.52 * st.points(st.SMALL_SIZE))))
        for ax, words in (left, name), (right, text):
            _closeup.plain(ax, textwrap.fill(words, letters))
        left.set_xlabel(where, fontsize=st.SMALL_SIZE, labelpad=2)

    if slopes.vmin <= slopes.vmax:  # type: ignore[operator]
        key = ScalarMappable(slopes, _rrelu.SLOPES)
        bar = figure.colorbar(key, figure.add_subplot(grid[-1, :2]), orientation="horizontal")
        bar.set_label("RReLU's slope (white: x ≥ 0)", fontsize=st.SMALL_SIZE)
        st.style(bar.ax).locator_params("x", nbins=4)
    if len(shown) < len(draws):
        notice = f"The first {len(shown)} of {len(draws):,} draws; slice the record to see others"
        figure.suptitle(notice, fontsize=st.TEXT_SIZE)
    return figure


def is_record(value: Any) -> bool:
    return isinstance(value, Sequence) and all(isinstance(draw, Draw) for draw in value)


def _place(draw: Draw, plane: Choice, axes: Choice, name: str) -> Place:
    rank = len(draw.axes) if draw.axes else min(len(draw.shape), 2)
    if len(draw.shape) == rank:  # such as a dense layer's, among convolutions: it is one plane
        return locate(draw.shape, None, axes, rank)
    try:
        place = locate(draw.shape, plane, axes, rank)
    except IndexError as error:
        raise IndexError(f"in draw {name}, {error}") from None
    if plane is None and draw.input is not None:
        *samples, channels = place.fixed
        maps = Place(draw.shape, (channels, *place.axes), dict.fromkeys(samples, 0)).take(
            draw.input
        )
        rows = np.nan_to_num(maps.astype(float), posinf=0, neginf=0).reshape(len(maps), -1)
        mixed = (rows < 0).std(axis=1) + 0.01  # so that RReLU has both signs to work on
        place.fixed[channels] = int((rows.std(axis=1) * mixed).argmax())
    return place


def _input(ax: Axes, x: NDArray[Any] | None, box: Box, cmap: Colours) -> None:
    """Draw a whole map, and frame the part of it that the next panel shows."""
    if x is not None:
        _closeup.thumbnail(ax, x, "", cmap)
        ax.set_aspect(_rrelu.aspect(x.shape))
        if _closeup.sides(box) != x.shape:
            _closeup.mark(ax, box, least=min(x.shape) / 25)


def _slopes(
    left: Axes,
    right: Axes,
    x: NDArray[Any] | None,
    noise: NDArray[Any],
    scale: Normalize,
    cmap: Colours,
) -> str:
    slopes = np.atleast_2d(noise if x is None else _rrelu.used_slopes(x, noise))
    x = None if x is None else np.atleast_2d(x)
    box = _closeup.frame(slopes if x is None else x, _MOST_SLOPES_A_SIDE)
    part = slopes[box].astype(float)
    scale.vmin = np.fmin.reduce(part, axis=None, initial=scale.vmin)
    scale.vmax = np.fmax.reduce(part, axis=None, initial=scale.vmax)
    _input(left, x, box, cmap)
    _rrelu.show_slopes(right, part, scale, None)
    return "slopes" + " (close-up)" * (part.shape != slopes.shape)


def _regions(
    left: Axes, right: Axes, x: NDArray[Any] | None, regions: Regions, maxima: bool, cmap: Colours
) -> str:
    text = _windows.sizes(regions).replace(" by ", "x")
    maxima &= x is not None
    values = np.full(regions.input_size, np.nan) if x is None else x
    if values.ndim == 3:
        _, middle = _windows.slab(regions, 0, len(values) // 2)
        values, regions = _windows.flattened(values, regions, 0, middle)
    box = _closeup.frame(values, _windows.spans(regions, *_WINDOWS_A_SIDE))
    if values.ndim == 1:
        if x is not None:
            _windows.outline_signal(left, x, box)
        _windows.on_signal(right, values, regions, box, maxima)
        return text
    if x is not None:
        _input(left, values, box, cmap)
        _closeup.show(right, values, box, cmap)
    dots = _windows.winners(values, regions, box) if maxima else None
    _windows.on_picture(right, _windows.touching(regions, box), box, dots)
    return text
