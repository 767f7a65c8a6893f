"""Draw pooling's windows and their winners on a signal, a picture or a slab of a volume."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

import opslab
from opslab.viz import _closeup, _picture
from opslab.viz import _style as st
from opslab.viz._arrays import Place
from opslab.viz._closeup import Box

Windows = tuple[NDArray[Any], NDArray[Any]]  # the starts and the stops, along one axis


def of_plane(regions: opslab.Regions, place: Place) -> opslab.Regions:
    """Pick the windows of one plane, from regions that may differ between the planes."""
    size = tuple(place.shape[axis] for axis in place.axes)
    if regions.input_size != size:
        raise ValueError(f"regions are for size {regions.input_size}, not {size}")
    if not regions.planes:
        return regions
    batch = tuple(place.shape[axis] for axis in place.fixed)
    pairs = list(zip(regions.planes[::-1], batch[::-1], strict=False))
    if len(pairs) < len(regions.planes) or any(n not in (1, m) for n, m in pairs):
        raise ValueError(
            f"a figure shows one plane's windows, but regions has planes {regions.planes} and"
            f" the array has {batch}"
        )
    position = list(place.fixed.values())[-len(pairs) :]
    return plane_at(regions, tuple(np.mod(position, regions.planes)))


def plane_at(regions: opslab.Regions, at: tuple[int, ...]) -> opslab.Regions:
    starts, stops = ([edges[at] for edges in side] for side in (regions.starts, regions.stops))
    return opslab.Regions(regions.input_size, starts, stops)


def sizes(regions: opslab.Regions) -> str:
    both = regions.input_size, regions.output_size
    return " → ".join(" by ".join(map(str, size)) for size in both)


def spans(regions: opslab.Regions, whole_up_to: int, otherwise: int) -> NDArray[np.int64]:
    """Choose how much to show: everything if the windows are few, or else some of them."""
    size, counts = np.array(regions.input_size), np.array(regions.output_size)
    if counts.max() <= whole_up_to:
        return size
    return np.minimum(size, np.ceil(otherwise * size / counts).astype(np.int64))


def touching(regions: opslab.Regions, box: Box) -> list[Windows]:
    """List the windows that reach into `box`, for each axis."""
    windows = []
    for starts, stops, span in zip(regions.starts, regions.stops, box, strict=True):
        near = (stops > span.start) & (starts < span.stop)
        windows.append((starts[near], stops[near]))
    return windows


def winners(light: NDArray[Any], regions: opslab.Regions, box: Box) -> NDArray[np.intp]:
    """Find the elements of `box` that win a window, as one row of positions for each axis."""
    windows = touching(regions, box)
    if not all(starts.size for starts, _ in windows):
        return np.zeros((light.ndim, 0), np.intp)
    corner = np.array([[starts.min()] for starts, _ in windows])
    part = light[tuple(slice(starts.min(), stops.max()) for starts, stops in windows)]
    local = [np.array(each) - low for each, low in zip(windows, corner, strict=True)]
    pool = opslab.fractional_max_pool1d if part.ndim == 1 else opslab.fractional_max_pool2d
    cut = opslab.Regions(part.shape, *zip(*local, strict=True))
    _, mask = pool(part, regions=cut, return_mask=True)
    places = np.unravel_index(np.unique(mask), part.shape) + corner
    inside = [(span.start <= at) & (at < span.stop) for at, span in zip(places, box, strict=True)]
    return places[:, np.all(inside, axis=0)]


def on_picture(
    ax: Axes, windows: list[Windows], box: Box, dots: NDArray[Any] | None, share: float = 1
) -> None:
    """Rule the windows on a picture's `box`, which will fill this `share` of the panel's width.

    Each window also gets a bar in the margin, staggered so that overlaps show.
    """
    (rows, columns), (height, width) = box, _closeup.sides(box)
    lane, lanes = max(height, width) / 45, max(map(_lanes, windows))
    unit = st.scale(ax, width / share, height)
    pitch = unit * min(n / max(len(w[0]), 1) for n, w in zip((height, width), windows, strict=True))
    edges, bars = [], []
    for each, along, across, order in (
        (windows[0], rows, columns, -1),
        (windows[1], columns, rows, 1),
    ):
        ends = np.clip(each, along.start, along.stop)
        for at in np.unique(each)[np.isin(np.unique(each), ends)]:
            edges.append([(at, end)[::order] for end in (across.start, across.stop)])
        for i, pair in enumerate(ends.T):
            bars.append([(end, across.start - lane * (1 + i % lanes))[::order] for end in pair])
    rule(ax, edges, pitch)
    ax.add_collection(LineCollection(bars, color=st.RANDOM, lw=0.6 * lane * unit, capstyle="butt"))
    if dots is not None:
        _dots(ax, dots[1] + 0.5, dots[0] + 0.5, min(0.3 * pitch, 0.7 * st.points()))
    margin = (lanes + 0.6) * lane
    ax.set(xlim=(columns.start - margin, columns.stop), ylim=(rows.stop, rows.start - margin))
    ax.set_aspect("equal")


def rule(ax: Axes, lines: list[Any], pitch: float) -> None:
    """Draw a grid whose lines are about `pitch` points apart."""
    thickness = float(np.clip(pitch / 20, 0.2, 1.2))
    # Every dark line lies under every light one, so the grid shows on any ground, unbroken.
    ax.add_collection(LineCollection(lines, color=st.INK, lw=2 * thickness, alpha=0.75))
    ax.add_collection(LineCollection(lines, color=st.tint(st.RANDOM, 0.65), lw=thickness))


def outline_signal(ax: Axes, signal: NDArray[Any], box: Box) -> None:
    """Draw the whole of a signal, however long, and mark `box` on it if that is only a part."""
    starts = np.arange(0, len(signal), -(-len(signal) // 1000))
    lows, highs = (extreme.reduceat(signal, starts).astype(float) for extreme in (np.fmin, np.fmax))
    ax.fill_between(starts + 0.5, lows, highs, color=st.INPUT, lw=0.6)
    if _closeup.sides(box) != signal.shape:
        ax.axvspan(box[0].start, box[0].stop, color=st.HIGHLIGHT, ec=st.INK, lw=0.5, alpha=0.7)
    ax.set_xlim(0, len(signal))


def on_signal(
    ax: Axes, signal: NDArray[Any], regions: opslab.Regions, box: Box, maxima: bool = True
) -> None:
    """Draw a stretch of a signal as steps, with its windows as bars below and its winners."""
    (span,), (windows,) = box, touching(regions, box)
    part = np.where(np.isfinite(signal[span]), signal[span], np.nan)
    ax.stairs(part, np.arange(span.start, span.stop + 1), baseline=None, color=st.INPUT)
    low, high = _picture.levels(part)
    lane, lanes = (high - low) / 25, _lanes(windows)
    heights = low - lane * (2 + np.arange(len(windows[0])) % lanes)
    ax.hlines(heights, *windows, color=st.RANDOM, lw=0.3 * st.points(), capstyle="butt")
    ax.vlines(np.unique(windows), low - lane * (lanes + 1), high, st.tint(st.RANDOM, 0.6), lw=0.5)
    if maxima:
        (places,) = winners(signal, regions, box)
        pitch = st.room(ax)[0] / max(len(heights), 1)
        _dots(ax, places + 0.5, signal[places], min(0.6 * pitch, 0.6 * st.points()))
    ax.set(xlim=(span.start, span.stop), ylim=(low - lane * (lanes + 2.5), high + 1.5 * lane))


def slab(regions: opslab.Regions, axis: int, at: int) -> tuple[int, slice]:
    """Find the window along `axis` that holds `at` most centrally: its number and its span."""
    starts, stops = regions.starts[axis], regions.stops[axis]
    i = int(np.maximum(starts - at, at + 1 - stops).argmin())
    return i, slice(int(starts[i]), int(stops[i]))


def flattened(
    volume: NDArray[Any], regions: opslab.Regions, axis: int, span: slice
) -> tuple[NDArray[Any], opslab.Regions]:
    """Look along `axis` through a slab of a volume: its largest values, and the windows on them."""
    face = np.moveaxis(volume, axis, 0)[span].max(axis=0)
    starts, stops = (side[:axis] + side[axis + 1 :] for side in (regions.starts, regions.stops))
    return face, opslab.Regions(face.shape, starts, stops)


def _lanes(windows: Windows) -> int:
    starts, stops = windows
    return 2 if (stops[:-2] < starts[2:]).all() else 3


def _dots(ax: Axes, x: NDArray[Any], y: NDArray[Any], size: float) -> None:
    look: dict[str, Any] = {"ms": size, "mfc": st.HIGHLIGHT, "mec": st.INK, "mew": size / 9}
    ax.plot(x, y, "o", scalex=False, scaley=False, zorder=3, **look)
