"""Choose the part of a large plane to look at, and show where that part lies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.patheffects import AbstractPathEffect, withStroke
from numpy.typing import ArrayLike, NDArray

from opslab.viz import _picture
from opslab.viz import _style as st

Box = tuple[slice, ...]

THUMBNAIL_PIXELS = 500


def frame(light: NDArray[Any], spans: ArrayLike, centre: Any = None) -> Box:
    """Frame `spans` elements of `light` around `centre`, or else where it has the most detail."""
    size = np.array(light.shape)
    sides = np.minimum(spans, size)
    if centre is None:
        at = detail(light, sides) if (sides < size).any() else size // 2
    else:
        at = np.atleast_1d(centre).astype(np.int64)
        if at.shape != size.shape or not ((at >= 0) & (at < size)).all():
            raise ValueError(f"centre must be a position within {light.shape}; got {centre}")
    low = np.clip(at - sides // 2, 0, size - sides)
    return tuple(map(slice, low.tolist(), (low + sides).tolist()))


def detail(light: NDArray[Any], sides: ArrayLike) -> NDArray[np.intp]:
    """Find the middle of the tile that varies most. Varying along every axis counts extra."""
    tile = np.maximum(np.minimum(sides, light.shape) * 2 // 3, 1)
    counts = -(-np.array(light.shape) // tile)
    padded = np.pad(light, [(0, extra) for extra in counts * tile - light.shape], "edge")
    tiles = padded.reshape(np.column_stack([counts, tile]).ravel().tolist())
    within = tuple(range(1, tiles.ndim, 2))
    score = np.zeros(counts)
    with np.errstate(all="ignore"):
        for axis in within:
            spread = tiles.max(axis, keepdims=True).astype(float) - tiles.min(axis, keepdims=True)
            score += np.sqrt(np.nan_to_num(spread, posinf=0).mean(within))
    if not score.any():
        return np.array(light.shape) // 2
    for offsets in np.ix_(*((np.arange(n) + 0.5) / n - 0.5 for n in counts)):
        score *= 1 - offsets**2  # a picture's subject is seldom at its rim
    middle = np.unravel_index(score.argmax(), score.shape) * tile + tile // 2
    return np.minimum(middle, np.array(light.shape) - 1)


def sides(box: Box) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in box)


def show(ax: Axes, pixels: NDArray[Any], box: Box, cmap: _picture.Colours) -> bool:
    """Draw a part of a picture. If it would look flat, spread its brightness out, and say so."""
    part, scale = pixels[box], _picture.levels(pixels)
    light = _picture.brightness(part)
    low, high = float(light.min()), float(light.max())
    faint = 0 < (high - low) * light.size / part.size < (scale[1] - scale[0]) / 10
    corner = box[0].start, box[1].start
    _picture.show(ax, light if faint else part, (low, high) if faint else scale, corner, cmap)
    return faint


def casing(width: float) -> list[AbstractPathEffect]:
    """Make a dark border for a light line of this width, so that it shows on any ground."""
    return [withStroke(linewidth=1.9 * width, foreground=st.INK)]


def mark(ax: Axes, box: Box, least: float = 0) -> None:
    """Frame `box` on a picture, enlarged to `least` elements a side if it is smaller."""
    height, width = np.maximum(sides(box), least)
    y, x = ((span.start + span.stop) / 2 for span in box)
    thickness = st.points() / 8
    look: dict[str, Any] = {"ec": st.HIGHLIGHT, "lw": thickness, "path_effects": casing(thickness)}
    corner = (x - width / 2, y - height / 2)
    ax.add_artist(Rectangle(corner, width, height, fill=False, clip_on=False, zorder=4, **look))


def thumbnail(ax: Axes, pixels: NDArray[Any], text: str, cmap: _picture.Colours) -> None:
    """Fill `ax` with a whole picture, under a caption."""
    _picture.show(ax, _picture.thinned(pixels, THUMBNAIL_PIXELS), cmap=cmap, size=pixels.shape)
    tall = pixels.shape[0] / pixels.shape[1]
    ax.set_aspect(np.clip(tall, 1 / 6, 6) / tall)  # a thin strip would be only a line
    plain(ax, text)


def plain(ax: Axes, text: str) -> None:
    """Dress a small picture: no ticks, a caption, and a border that shows a white page's edge."""
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color=st.MUTED, linewidth=0.5)
    st.caption(ax, text)


def beside(ax: Axes, shape: Sequence[int]) -> list[Axes]:
    """Open two insets for pictures of this shape, to the right of the picture in `ax`."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    side, upright = max(right - left, bottom - top), shape[0] > shape[1]
    extra = side * (1.15 if upright else 0.8)
    start = st.widen(ax, extra, side) + 0.03
    title = 1.3 * st.points() / (side * st.scale(ax, right - left + extra, side))
    if upright:
        width = (1 - start) / 2
        places = [(start + k * (width + 0.01), 0.0, width - 0.01, 1 - title) for k in (0, 1)]
    else:
        places = [(start, y, 1 - start, max(0.5 - title, 0.2)) for y in (0.5, 0)]
    return [ax.inset_axes(place, anchor="W") for place in places]
