"""Read a picture however the user holds it, and prepare it for the screen."""

import os
from typing import IO, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION, TiffImageFile

from opslab.viz import _style as st
from opslab.viz._arrays import Choice, Place, host, locate

Picture = str | os.PathLike[str] | IO[bytes] | Image.Image | ArrayLike
Colours = str | Colormap | None

_SCREEN_PIXELS = 1200


def load(picture: Picture, plane: Choice = None, axes: Choice = None) -> NDArray[Any]:
    """Return upright pixels of shape (rows, columns) or (rows, columns, 3), at full depth."""
    return choose(array(picture), plane, axes)[0]


def array(picture: Any) -> NDArray[Any]:
    """Decode a file or a Pillow image, or fetch an array of real numbers, of any shape."""
    if isinstance(picture, str | os.PathLike):
        picture = os.path.expanduser(picture)
    if isinstance(picture, str) or hasattr(picture, "read"):
        with Image.open(picture) as opened:
            return _decoded(opened)
    if isinstance(picture, Image.Image):
        return _decoded(picture)
    values = host(picture, "picture")
    if not np.can_cast(values.dtype, np.float64):
        raise TypeError(
            "picture must be a path, a Pillow image or an array of real numbers;"
            f" got {type(picture).__name__} of dtype {values.dtype}"
        )
    return values


def choose(
    values: NDArray[Any], plane: Choice, axes: Choice, rank: int = 2, colour: bool = True
) -> tuple[NDArray[Any], Place]:
    """Cut one plane from `values`, and say where it lies. Transparent parts are laid on white."""
    place = locate(values.shape, plane, axes, rank, colour)
    pixels = place.take(values)
    if pixels.dtype.kind not in "iuf" or pixels.dtype == np.float16:
        pixels = pixels.astype(np.float32)
    if pixels.shape[rank:] in ((2,), (4,)):
        if pixels.min() < 0:  # feature maps, then, since no opacity is negative
            return choose(values, plane, place.axes, rank, colour=False)
        pixels = _on_white(pixels[..., :-1], pixels[..., -1:])
    return (pixels[..., 0] if pixels.shape[rank:] == (1,) else pixels), place


def _decoded(image: Image.Image) -> NDArray[Any]:
    negative = False
    if isinstance(image, TiffImageFile):
        negative = image.tag_v2.get(PHOTOMETRIC_INTERPRETATION) == 0  # "white is zero"
        # Given a name, Pillow maps the file, and cuts a sideways TIFF's rows at the wrong length.
        name, image.filename = image.filename, ""
        try:
            image.load()
        finally:
            image.filename = name
    image = ImageOps.exif_transpose(image)
    if not image.mode.startswith(("I", "F")):
        plain = "L" if image.mode in ("1", "L") else "RGB"
        return np.asarray(image.convert("RGBA" if image.has_transparency_data else plain))
    # Converting these deep greys would clip them to 8 bits, so their tags are ours to obey.
    grey = np.asarray(image)
    if image.has_transparency_data:
        grey = np.where(grey == image.info["transparency"], grey.max(), grey)
    return np.nanmax(grey) - grey if negative else grey


def _on_white(colour: NDArray[Any], alpha: NDArray[Any]) -> NDArray[Any]:
    if alpha.dtype.kind == "u" and alpha.itemsize <= 2:
        white = np.iinfo(alpha.dtype).max
    else:  # the dtype does not say which scale is in use
        white = 1 if alpha.max() <= 1 else 255
    if (alpha == white).all():
        return colour
    opacity = alpha.astype(np.float32) / white
    return colour * opacity + white * (1 - opacity)


def brightness(pixels: NDArray[Any], rank: int = 2) -> NDArray[Any]:
    """Add any channels up, exactly for 8 and 16 bits, so that ties stay ties."""
    if pixels.ndim == rank:
        return pixels
    total: NDArray[Any] = pixels[..., 0].astype(np.float32 if pixels.itemsize <= 2 else np.float64)
    total += pixels[..., 1]
    total += pixels[..., 2]
    return total


def thinned(pixels: NDArray[Any], longest: int = _SCREEN_PIXELS) -> NDArray[Any]:
    """Average blocks of pixels until neither side is longer than `longest`.

    Skipping pixels instead would lose a screenshot's thin strokes.
    """
    step = -(-max(pixels.shape[:2]) // longest)
    if step == 1:
        return pixels
    wide = np.promote_types(pixels.dtype, np.float32)
    for _ in "rows", "columns":
        block = min(step, len(pixels))
        blocks = pixels[: len(pixels) // block * block].reshape(-1, block, *pixels.shape[1:])
        pixels = np.ascontiguousarray(blocks.mean(axis=1, dtype=wide).swapaxes(0, 1))
    return pixels


def levels(pixels: NDArray[Any]) -> tuple[float, float]:
    """Choose the values to show as black and white, so that the dtype's scale does not matter."""
    finite = pixels if pixels.dtype.kind in "iu" else pixels[np.isfinite(pixels)]
    black = float(finite.min(initial=0))
    white = float(finite.max()) if finite.size else black
    return black, white if white > black else black + 1


def show(
    ax: Axes,
    pixels: NDArray[Any],
    scale: tuple[float, float] | None = None,
    corner: tuple[float, float] = (0, 0),
    cmap: Colours = None,
    size: tuple[float, ...] | None = None,
) -> None:
    """Draw pixels from the (row, column) `corner`, stretched to `size` if that is given.

    Pixel i covers [i, i + 1), as windows do.
    """
    small = thinned(pixels)
    black, white = scale or levels(small)
    (top, left), (height, width) = corner, (size or pixels.shape)[:2]
    ax.imshow(
        np.nan_to_num((small.astype(np.float64) - black) / (white - black)).clip(0, 1),
        cmap=cmap or st.preferred("image.cmap", "gray"),
        vmin=0,
        vmax=1,
        origin="upper",
        aspect="equal",
        extent=(left, left + width, top + height, top),
        interpolation="none" if max(small.shape[:2]) <= 128 else "antialiased",
    )
    ax.grid(False)
