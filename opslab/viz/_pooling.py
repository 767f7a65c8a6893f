"""Fractional pooling's windows along one axis, and on a picture."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

import opslab
from opslab.viz import _picture
from opslab.viz import _style as st
from opslab.viz._picture import Picture

GRAHAM_RATIO = 2**-0.5
_MOST_STEPS = 40
_MOST_WINDOWS_A_SIDE = 14
_MOST_PIXELS_A_SIDE = 96


def pooling_sequence(
    input_size: int | Picture,
    output_size: int | None = None,
    kernel_size: int | None = None,
    random_u: float | None = None,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw the windows along one axis as a staircase, one step for each output.

    Parameters
    ----------
    input_size : int, path, PIL.Image.Image or array_like
        The length of the axis, or a picture, whose width is taken.
    output_size, kernel_size, random_u, **options
        As for `opslab.pooling_regions`, or ``regions=``, whose last axis is drawn. With no size
        at all, ``output_ratio`` is 1/√2. Only the first 40 windows are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> pooling_sequence(25, 18, random_u=0.3).get_title("left")
    '25 → 18, u = 0.3'
    """
    length = isinstance(input_size, int | float | np.number)
    size = (input_size,) if length else _picture.load(input_size).shape[1:2]
    regions = _regions(size, output_size, kernel_size, random_u, **options)
    n, m = regions.input_size[-1], regions.output_size[-1]
    starts, stops = regions.starts[-1][:_MOST_STEPS], regions.stops[-1][:_MOST_STEPS]
    title = f"{n} → {m}" + (f", u = {random_u:.3g}" if isinstance(random_u, float) else "")
    if len(starts) < m:
        title += f" (first {len(starts)} windows)"

    ax = st.panel(ax, (5.0, 3.6))
    steps = [
        [(start, i), (stop, i), (stop, i + 1), (start, i + 1)]
        for i, (start, stop) in enumerate(zip(starts, stops, strict=True))
    ]
    lengths = stops - starts
    fills = np.where(lengths > np.median(np.unique(lengths)), st.RANDOM, st.tint(st.RANDOM, 0.35))
    ax.add_collection(PolyCollection(steps, fc=fills.tolist(), ec=st.shade(st.RANDOM), lw=0.8))
    ax.plot([0, n], [0, m], ":", color=st.INK, lw=1, label="even spacing")
    ax.set(xlim=(0, n if len(starts) == m else stops.max()), ylim=(0, len(starts)))
    st.whole_ticks(ax)
    st.label(ax, title, "input position", "window")
    st.legend(ax, loc="upper left")
    return ax


def pooling_regions(
    picture: Picture,
    output_size: Any = None,
    kernel_size: Any = None,
    random_u: Any = None,
    *,
    centre: tuple[int, int] | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw the windows on a picture, with a dot on each window's brightest pixel.

    The bars above and on the left are the windows of each axis. Where there are more than 14 a
    side, the figure shows those around `centre`, and a thumbnail says where that is.

    Parameters
    ----------
    picture : path, PIL.Image.Image or array_like
        Grey or colour, of any depth and size, with the channels first or last.
    output_size, kernel_size, random_u, **options
        As for `opslab.pooling_regions`, or ``regions=``. With no size at all, ``output_ratio``
        is 1/√2.
    centre : (row, column), optional
        The pixel to look at. By default, the middle one.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> pooling_regions(np.eye(12), 8, random_u=0.3).get_title("left")
    '12 by 12 → 8 by 8'
    """
    pixels = _picture.load(picture)
    regions = _regions(pixels.shape[:2], output_size, kernel_size, random_u, **options)
    nearest = [
        np.sort(np.argsort(abs(starts + stops - 2 * at), kind="stable")[:_MOST_WINDOWS_A_SIDE])
        for starts, stops, at in zip(
            regions.starts, regions.stops, _centre(pixels, centre), strict=True
        )
    ]
    crop, local = _cut(regions, nearest)
    rows, columns = _winners(_picture.brightness(pixels[crop]), local)
    top, left = crop[0].start, crop[1].start

    title = "{} by {} → {} by {}".format(*regions.input_size, *regions.output_size)
    cropped = local.output_size != regions.output_size
    ax = st.panel(ax, (6.8 if cropped else 5.0, 4.6))
    if cropped:
        title += " (cropped)"
        _locator(ax, pixels, crop)
    view = crop if cropped else np.s_[0:, 0:]
    _picture.show(ax, pixels[view], _picture.levels(pixels), (view[0].start, view[1].start))
    _draw_windows(ax, local, top, left)
    size = min(6, 0.22 * ax.bbox.height / ax.figure.dpi * 72 / max(local.output_size))
    dots: dict[str, Any] = {"ms": size, "mfc": st.HIGHLIGHT, "mec": st.INK, "mew": 0.5}
    ax.plot(left + columns + 0.5, top + rows + 0.5, "o", scalex=False, scaley=False, **dots)
    st.whole_ticks(ax)
    st.label(ax, title, "column", "row")
    return ax


def pooling_coverage(
    picture: Picture,
    output_size: Any = None,
    kernel_size: Any = None,
    random_u: Any = None,
    *,
    draws: int = 200,
    rng: Any = None,
    centre: tuple[int, int] | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Map how often each pixel wins a window, and so gets gradient, as the windows are redrawn.

    Parameters
    ----------
    picture : path, PIL.Image.Image or array_like
        As for `pooling_regions`. Colours compete by brightness. At most 96 pixels a side are
        shown, and the title says so.
    output_size, kernel_size, random_u, centre, ax, **options
        As for `pooling_regions`.
    draws : int
        How many times to draw the windows.
    rng : seed or numpy.random.Generator, optional
        The source of all the draws.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = pooling_coverage(np.arange(16).reshape(4, 4), 2)
    >>> float(ax.images[0].get_array().mean())  # one pixel in four always wins
    0.25
    """
    if draws < 1:
        raise ValueError(f"draws must be at least 1; got {draws}")
    pixels = _picture.load(picture)
    light = _picture.brightness(pixels)
    shape = np.minimum(light.shape, _MOST_PIXELS_A_SIDE)
    low = np.clip(_centre(pixels, centre) - shape // 2, 0, light.shape - shape)
    high = low + shape
    if rng is not None:  # a seed would give the same windows every time
        options["rng"] = np.random.default_rng(rng)

    wins = np.zeros(shape)
    for _ in range(draws):
        regions = _regions(pixels.shape[:2], output_size, kernel_size, random_u, **options)
        touching = [
            np.flatnonzero((regions.stops[axis] > low[axis]) & (regions.starts[axis] < high[axis]))
            for axis in (0, 1)
        ]
        if all(windows.size for windows in touching):
            crop, local = _cut(regions, touching)
            places = np.transpose(_winners(light[crop], local))
            places += (crop[0].start, crop[1].start) - low
            inside = ((places >= 0) & (places < shape)).all(axis=1)
            wins[*places[inside].T] += 1  # once, however many windows a pixel won

    ax = st.panel(ax, (5.6, 4.2))
    extent = (low[1], high[1], high[0], low[0])
    colours = st.ramp(st.GRADIENT)
    image = ax.imshow(wins / draws, colours, vmin=0, vmax=1, extent=extent, interpolation="nearest")
    st.colorbar(ax, image, "share of draws with gradient").formatter = PercentFormatter(1)
    title = f"{(wins > 0).mean():.0%} of pixels ever win"
    st.whole_ticks(ax)
    st.label(ax, title + (" (cropped)" if wins.size < light.size else ""), "column", "row")
    return ax


def _regions(
    input_size: tuple[Any, ...],
    output_size: Any,
    kernel_size: Any,
    random_u: Any,
    regions: opslab.Regions | None = None,
    **options: Any,
) -> opslab.Regions:
    """Take the caller's regions, or draw some."""
    if regions is None:
        if output_size is None and options.get("output_ratio") is None:
            output_size = [max(1, int(n * GRAHAM_RATIO)) for n in input_size]
        regions = opslab.pooling_regions(input_size, output_size, kernel_size, random_u, **options)
    elif options or any(given is not None for given in (output_size, kernel_size, random_u)):
        raise ValueError("regions fixes the windows, so give nothing else that shapes them")
    if regions.planes:
        raise ValueError(f"a figure shows one plane's windows; got planes {regions.planes}")
    if regions.input_size[-len(input_size) :] != input_size:
        raise ValueError(f"regions are for size {regions.input_size}, not {input_size}")
    return regions


def _centre(pixels: NDArray[Any], centre: tuple[int, int] | None) -> NDArray[np.int64]:
    size = np.array(pixels.shape[:2])
    if centre is None:
        return size // 2
    if np.shape(centre) != (2,) or not ((np.array(centre) >= 0) & (centre < size)).all():
        raise ValueError(f"centre must be a (row, column) within {pixels.shape[:2]}; got {centre}")
    return np.array(centre, np.int64)


def _cut(
    regions: opslab.Regions, chosen: list[NDArray[np.intp]]
) -> tuple[tuple[slice, ...], opslab.Regions]:
    """Find the pixels that the chosen windows cover, and those windows relative to them."""
    crop, starts, stops = [], [], []
    for axis, windows in enumerate(chosen):
        start, stop = regions.starts[axis][windows], regions.stops[axis][windows]
        crop.append(slice(start.min(), stop.max()))
        starts.append(start - start.min())
        stops.append(stop - start.min())
    return tuple(crop), opslab.Regions([span.stop - span.start for span in crop], starts, stops)


def _winners(light: NDArray[Any], regions: opslab.Regions) -> tuple[NDArray[np.intp], ...]:
    _, mask = opslab.fractional_max_pool2d(light, regions=regions, return_mask=True)
    return np.unravel_index(mask.ravel(), light.shape)


def _draw_windows(ax: Axes, regions: opslab.Regions, top: int, left: int) -> None:
    """Rule the windows' edges, and stagger a bar for each in the margin, so overlaps show."""
    (height, width), (x0, x1), (y1, y0) = regions.input_size, ax.get_xlim(), ax.get_ylim()
    lane = max(x1 - x0, y1 - y0) / 45
    pairs = zip(regions.starts, regions.stops, strict=True)
    lanes = 2 if all((stops[:-2] < starts[2:]).all() for starts, stops in pairs) else 3
    edges, bars = [], []
    for i, (start, stop) in enumerate(zip(regions.starts[0], regions.stops[0], strict=True)):
        edges += [[(left, top + y), (left + width, top + y)] for y in (start, stop)]
        bars += [[(x0 - lane * (1 + i % lanes), top + y) for y in (start, stop)]]
    for i, (start, stop) in enumerate(zip(regions.starts[1], regions.stops[1], strict=True)):
        edges += [[(left + x, top), (left + x, top + height)] for x in (start, stop)]
        bars += [[(left + x, y0 - lane * (1 + i % lanes)) for x in (start, stop)]]
    ax.add_collection(LineCollection(edges, color="white", lw=0.9))
    ax.add_collection(LineCollection(bars, color=st.RANDOM, lw=3, capstyle="butt"))
    ax.set(xlim=(x0 - (lanes + 1) * lane, x1), ylim=(y1, y0 - (lanes + 1) * lane))


def _locator(ax: Axes, pixels: NDArray[Any], crop: tuple[slice, ...]) -> None:
    """Put the whole picture beside `ax`, with the crop framed."""
    inset = ax.inset_axes((1.04, 0.55, 0.42, 0.42), anchor="NW")
    small = _picture.thinned(pixels, 240)
    _picture.show(inset, small)
    scale = len(small) / len(pixels)
    height, width = (max(4, scale * (span.stop - span.start)) for span in crop)
    st.outline(inset, (scale * crop[1].start, scale * crop[0].start), (width, height), st.HIGHLIGHT)
    inset.set_axis_off()
