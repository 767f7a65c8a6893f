"""Fractional pooling's windows along one axis, and on a signal, a picture or a volume."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

import opslab
from opslab._checks import integer
from opslab.viz import _closeup, _picture, _windows
from opslab.viz import _style as st
from opslab.viz._arrays import Choice, Place, locate
from opslab.viz._closeup import Box
from opslab.viz._picture import Colours, Picture

GRAHAM_RATIO = 2**-0.5
_MOST_STEPS = 40
_MOST_PIXELS_A_SIDE = 96
# By rank: how many windows a side are still shown whole, and how many a close-up has.
_WINDOWS_A_SIDE = {1: (80, 40), 2: (40, 14), 3: (24, 12)}


def pooling_sequence(
    input_size: int | Picture,
    output_size: int | None = None,
    kernel_size: int | None = None,
    random_u: float | None = None,
    *,
    plane: Choice = None,
    axes: Choice = None,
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
    plane, axes
        As for `pooling_regions`.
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
    if isinstance(input_size, int | float | np.number):
        size: tuple[Any, ...] = (input_size,)
    else:
        shape = _picture.array(input_size).shape
        size = (shape[locate(shape, None, axes, _rank(shape, axes), colour=True).axes[-1]],)
    regions = _regions(size, output_size, kernel_size, random_u, **options)
    if regions.input_size[-1:] != size:
        raise ValueError(f"regions are for size {regions.input_size}, not {size}")
    own = locate((*regions.planes, 1), plane if regions.planes else None, rank=1).fixed
    regions = _windows.plane_at(regions, tuple(own.values()))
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
    ax.plot([0, n], [0, m], ":", color=st.ink(), lw=1, label="even spacing")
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
    centre: Choice = None,
    span: int | None = None,
    plane: Choice = None,
    axes: Choice = None,
    cmap: Colours = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Draw the windows on a picture, a signal or a volume, with a dot on each window's winner.

    The bars in the margin are the windows of each axis. A picture with over 40 windows a side is
    shown close up, beside the whole of it and its pooled result. A volume is shown as the three
    slabs, each one window thick, that meet at `centre`, by their largest values.

    Parameters
    ----------
    picture : path, PIL.Image.Image or array_like
        Grey or colour, of any depth and size, with the channels first or last; or a batch of
        feature maps. It is pooled along one axis or three if `axes`, ``regions`` or a size names
        so many.
    output_size, kernel_size, random_u, **options
        As for `opslab.pooling_regions`, or ``regions=``. With no size at all, ``output_ratio``
        is 1/√2.
    centre : (row, column), optional
        The position to look at. By default, where there is the most detail.
    span : int, optional
        How many elements a side the close-up has.
    plane : int or sequence of int, optional
        Which picture or map of a batch: its number, counting in C order, or its index.
    axes : int or sequence of int, optional
        The pooled axes, as for the operators.
    cmap : str or Colormap, optional
        The colours for data that has none.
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
    pixels, place, draw = _prepare(
        picture, plane, axes, output_size, kernel_size, random_u, options
    )
    regions, rank = draw(), len(place.axes)
    light = _picture.brightness(pixels, rank)
    spans = _windows.spans(regions, *_WINDOWS_A_SIDE[rank])
    box = _closeup.frame(light, spans if span is None else integer(span, "span", 1), centre)
    cropped = _closeup.sides(box) != light.shape
    notes = ["cropped"] * cropped

    if rank == 1:
        ax = st.panel(ax, (7.5, 3.4))
        _on_signal(ax, light, regions, box)
    elif rank == 2:
        context = cropped or max(light.shape) > _MOST_PIXELS_A_SIDE
        ax = st.panel(ax, (8.5, 4.6) if context else (5.0, 4.6))
        notes += ["contrast raised"] * _closeup.show(ax, pixels, box, cmap)
        dots = _windows.winners(light, regions, box)
        _windows.on_picture(ax, _windows.touching(regions, box), box, dots, 0.5 if context else 1)
        st.whole_ticks(ax)
        if context:
            _add_whole_and_pooled(ax, pixels, regions, box if cropped else None, cmap)
    else:
        ax = st.panel(ax, (6.4, 6.2))
        middle = [(side.start + side.stop) // 2 for side in box] if centre is None else centre
        _on_volume(ax, light, regions, box, middle, cmap)
    names = {1: ("position", "value"), 2: ("column", "row"), 3: ()}[rank]
    st.label(ax, _title(place, _windows.sizes(regions), notes), *names)
    return ax


def pooling_coverage(
    picture: Picture,
    output_size: Any = None,
    kernel_size: Any = None,
    random_u: Any = None,
    *,
    draws: int = 200,
    rng: Any = None,
    centre: Choice = None,
    span: int = _MOST_PIXELS_A_SIDE,
    plane: Choice = None,
    axes: Choice = None,
    cmap: Colours = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Map how often each pixel wins a window, and so gets gradient, as the windows are redrawn.

    Parameters
    ----------
    picture : path, PIL.Image.Image or array_like
        As for `pooling_regions`. Colours compete by brightness. At most `span` pixels a side are
        shown, and the title says so.
    output_size, kernel_size, random_u, centre, span, plane, axes, cmap, ax, **options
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
    if rng is not None:  # a seed would give the same windows every time
        options["rng"] = np.random.default_rng(rng)
    pixels, place, draw = _prepare(
        picture, plane, axes, output_size, kernel_size, random_u, options
    )
    if len(place.axes) == 3:
        raise ValueError("coverage is drawn for signals and pictures; pool two of the three axes")
    light = _picture.brightness(pixels, len(place.axes))
    box = _closeup.frame(light, integer(span, "span", 1), centre)
    wins, corner = np.zeros(_closeup.sides(box)), [[side.start] for side in box]
    for _ in range(draws):
        wins[*(_windows.winners(light, draw(), box) - corner)] += 1

    signal = light.ndim == 1
    ax = st.panel(ax, (5.6, 1.9 if signal else 4.2))
    rows, columns = (slice(0, 1), *box)[-2:]
    image = ax.imshow(
        np.atleast_2d(wins / draws),
        cmap or st.ramp(st.GRADIENT),
        vmin=0,
        vmax=1,
        origin="upper",
        extent=(columns.start, columns.stop, rows.stop, rows.start),
        aspect="auto" if signal else "equal",
        interpolation="none",
    )
    st.colorbar(ax, image, "share of draws with gradient").formatter = PercentFormatter(1)
    text = f"{(wins > 0).mean():.0%} of {'elements' if signal else 'pixels'} ever win"
    st.whole_ticks(ax)
    st.label(ax, _title(place, text, ["cropped"] * (wins.size < light.size)), "column", "row")
    ax.yaxis.set_visible(not signal)
    return ax


def _prepare(
    picture: Picture,
    plane: Choice,
    axes: Choice,
    output_size: Any,
    kernel_size: Any,
    random_u: Any,
    options: dict[str, Any],
) -> tuple[NDArray[Any], Place, Callable[[], opslab.Regions]]:
    """Choose the plane to draw. Return it, its place, and a function that draws its windows."""
    values, own = _picture.array(picture), options.get("regions")
    if own is not None and not isinstance(own, opslab.Regions):
        raise TypeError(f"regions must be opslab.Regions, not {type(own).__name__}")
    sizes = own and own.input_size, output_size, kernel_size, options.get("output_ratio")
    rank = _rank(values.shape, axes, *sizes)
    # A colour picture whose channels have windows of their own is shown a channel at a time.
    shared = not (own.planes if own else options.get("planes") or np.ndim(random_u) > 1)
    pixels, place = _picture.choose(values, plane, axes, rank, colour=shared)

    def draw() -> opslab.Regions:
        regions = _regions(pixels.shape[:rank], output_size, kernel_size, random_u, **options)
        return _windows.of_plane(regions, place)

    return pixels, place, draw


def _rank(shape: tuple[int, ...], axes: Choice, *sizes: Any) -> int:
    """Count the pooled axes: as `axes` or a size per axis says, or else two if there are two."""
    said = [np.size(axes)] if axes is not None else [len(each) for each in sizes if np.ndim(each)]
    rank = said[0] if said else 2 if len(shape) > 1 else 1
    if not 1 <= rank <= 3:
        raise ValueError(f"pooling is along one, two or three axes, not {rank}")
    return rank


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
        return opslab.pooling_regions(input_size, output_size, kernel_size, random_u, **options)
    if options or any(given is not None for given in (output_size, kernel_size, random_u)):
        raise ValueError("regions fixes the windows, so give nothing else that shapes them")
    return regions


def _title(place: Place, text: str, notes: list[str]) -> str:
    name = f"{place.name()}: " if place.fixed else ""
    return name + text + (f" ({', '.join(notes)})" if notes else "")


def _add_whole_and_pooled(
    ax: Axes, pixels: NDArray[Any], regions: opslab.Regions, box: Box | None, cmap: Colours
) -> None:
    whole, result = _closeup.beside(ax, pixels.shape)
    _closeup.thumbnail(whole, pixels, "whole", cmap)
    if box:
        _closeup.mark(whole, box, least=max(pixels.shape[:2]) / 25)
    pooled = opslab.fractional_max_pool2d(pixels, regions=regions, axes=(0, 1))
    _closeup.thumbnail(result, pooled, "pooled", cmap)


def _on_signal(ax: Axes, signal: NDArray[Any], regions: opslab.Regions, box: Box) -> None:
    """Draw the windows and, above a close-up, the outline of the whole signal."""
    _windows.on_signal(ax, signal, regions, box)
    ax.locator_params("x", integer=True, nbins=5)
    if _closeup.sides(box) == signal.shape:
        return
    low, high = ax.get_ylim()
    ax.set_yticks([at for at in ax.get_yticks() if low <= at <= high])
    ax.set_ylim(low, low + (high - low) / 0.75)
    strip = ax.inset_axes((0, 0.8, 1, 0.2))
    _windows.outline_signal(strip, signal, box)
    _closeup.plain(strip, "")


def _on_volume(
    ax: Axes, volume: NDArray[Any], regions: opslab.Regions, box: Box, middle: Any, cmap: Colours
) -> None:
    """Draw three slabs that meet at `middle`, and what the first of them is pooled to."""
    ax.set_axis_off()
    across, down = (st.points() / length for length in st.room(ax))
    size = max(0.5 - 2.2 * across, 0.2), max(0.5 - 3.6 * down, 0.2)
    corners = [(x + 2.2 * across, y + 2 * down) for y in (0.5, 0) for x in (0, 0.5)]
    *faces, result = (st.style(ax.inset_axes((*at, *size), anchor="NW")) for at in corners)
    scale = _picture.levels(volume)
    for axis, inset in enumerate(faces):
        number, span = _windows.slab(regions, axis, middle[axis])
        face, windows = _windows.flattened(volume, regions, axis, span)
        part = box[:axis] + box[axis + 1 :]
        _picture.show(inset, face[part], scale, (part[0].start, part[1].start), cmap)
        dots = _windows.winners(face, windows, part)
        _windows.on_picture(inset, _windows.touching(windows, part), part, dots)
        index = [f"{span.start}:{span.stop}" if k == axis else ":" for k in range(3)]
        st.caption(inset, f"[{', '.join(index)}]")
        if axis == 0:
            pooled = opslab.fractional_max_pool2d(face, regions=windows)
            _picture.show(result, pooled, scale, cmap=cmap)
            st.caption(result, f"pooled[{number}]")
    for inset in (*faces, result):
        st.whole_ticks(inset, 2)
