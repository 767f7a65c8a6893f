"""Read a picture however the user holds it, and prepare it for the screen."""

import os
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps
from PIL.TiffImagePlugin import TiffImageFile

Picture = str | os.PathLike[str] | Image.Image | ArrayLike

_SCREEN_PIXELS = 1200


def load(picture: Picture) -> NDArray[Any]:
    """Return upright pixels of shape (rows, columns) or (rows, columns, 3), at full depth.

    Transparent parts are laid on white.
    """
    if isinstance(picture, str | os.PathLike):
        with Image.open(os.path.expanduser(picture)) as opened:
            return load(opened)
    if isinstance(picture, Image.Image):
        image = _upright(picture)
        if not image.mode.startswith(("I", "F")):  # Pillow would clip these deep greys to 8 bits
            plain = "L" if image.mode in ("1", "L") else "RGB"
            image = image.convert("RGBA" if image.has_transparency_data else plain)
        return load(np.asarray(image))
    if np.ma.isMaskedArray(picture):
        raise TypeError("picture is a masked array, whose mask would be lost; use its .filled()")
    pixels = np.asarray(picture)
    if not np.can_cast(pixels.dtype, np.float64):
        raise TypeError(
            "picture must be a path, a Pillow image or an array of real numbers;"
            f" got {type(picture).__name__} of dtype {pixels.dtype}"
        )
    if pixels.ndim == 3 and pixels.shape[2] > 4 and pixels.shape[0] in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, -1)  # channels first, as in PyTorch and Paddle
    if pixels.ndim not in (2, 3) or pixels.size == 0 or np.atleast_3d(pixels).shape[2] > 4:
        raise ValueError(
            "picture must have rows and columns, with up to 4 channels before or after them;"
            f" got shape {pixels.shape}. From a batch, pass one picture."
        )
    pixels = np.atleast_3d(pixels.astype(np.uint8) if pixels.dtype == bool else pixels)
    if pixels.shape[2] in (2, 4):
        pixels = _on_white(pixels[..., :-1], pixels[..., -1:])
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def _upright(image: Image.Image) -> Image.Image:
    """Decode `image`, and turn it as its orientation tag says."""
    if isinstance(image, TiffImageFile):
        # Given a name, Pillow maps the file, and cuts a sideways TIFF's rows at the wrong length.
        name, image.filename = image.filename, ""
        try:
            image.load()
        finally:
            image.filename = name
    return ImageOps.exif_transpose(image)


def _on_white(colour: NDArray[Any], alpha: NDArray[Any]) -> NDArray[Any]:
    if alpha.dtype.kind == "u" and alpha.itemsize <= 2:
        white = np.iinfo(alpha.dtype).max
    else:  # the dtype does not say which scale is in use
        white = 1 if alpha.max() <= 1 else 255
    if (alpha == white).all():
        return colour
    opacity = alpha.astype(np.float32) / white
    return colour * opacity + white * (1 - opacity)


def brightness(pixels: NDArray[Any]) -> NDArray[Any]:
    """Add the channels up, exactly for 8 and 16 bits, so that ties stay ties."""
    if pixels.ndim == 2:
        return pixels
    total: NDArray[Any] = pixels[..., 0].astype(np.float32 if pixels.itemsize <= 2 else np.float64)
    total += pixels[..., 1]
    total += pixels[..., 2]
    return total


def thinned(pixels: NDArray[Any], longest: int = _SCREEN_PIXELS) -> NDArray[Any]:
    """Skip rows and columns until neither side is longer than `longest`."""
    step = -(-max(pixels.shape[:2]) // longest)
    return pixels[::step, ::step]


def levels(pixels: NDArray[Any]) -> tuple[float, float]:
    """Choose the values to show as black and white, so that the dtype's scale does not matter."""
    sample = thinned(pixels, 600).astype(np.float64)
    finite = sample[np.isfinite(sample)]
    black, white = finite.min(initial=0), finite.max(initial=-np.inf)
    return black, white if white > black else black + 1


def show(
    ax: Axes,
    pixels: NDArray[Any],
    scale: tuple[float, float] | None = None,
    corner: tuple[float, float] = (0, 0),
) -> None:
    """Draw pixels from the (row, column) `corner`. Pixel i covers [i, i + 1), as windows do."""
    black, white = scale or levels(pixels)
    values = (thinned(pixels).astype(np.float64) - black) / (white - black)
    (top, left), (height, width) = corner, pixels.shape[:2]
    ax.imshow(
        np.nan_to_num(values).clip(0, 1),
        cmap="gray",
        vmin=0,
        vmax=1,
        extent=(left, left + width, top + height, top),
        interpolation="nearest" if max(height, width) <= 200 else "antialiased",
    )
