"""The pooling figures draw the same thing however a picture is held or saved."""

import io
import struct
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import ExifTags, Image

from opslab import viz
from opslab.viz import _picture

# Distinct levels that bfloat16 holds exactly, so that no winner hangs on a tie or a rounding.
GREY = np.random.default_rng(0).permutation(256)[:96].reshape(8, 12).astype(np.uint8)
RGB = np.dstack([GREY] * 3)
OPAQUE = np.full_like(GREY, 255)


def turned():
    image = Image.fromarray(np.rot90(RGB))
    exif = image.getexif()
    exif[ExifTags.Base.Orientation] = 6
    image.info["exif"] = exif.tobytes()
    return image


def palette():
    image = Image.fromarray(255 - GREY)
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    return image


IMAGES = {
    "grey.png": lambda: Image.fromarray(GREY),
    "rgb.bmp": lambda: Image.fromarray(RGB),
    "rgba.png": lambda: Image.fromarray(np.dstack([RGB, OPAQUE])),
    "grey-alpha.png": lambda: Image.fromarray(np.dstack([GREY, OPAQUE])),
    "palette.gif": palette,
    "16-bit.png": lambda: Image.fromarray(GREY.astype(np.uint16) * 257),
    "12-bit-big-endian.tif": lambda: Image.fromarray((GREY.astype(np.uint16) * 16).astype(">u2")),
    "float.tif": lambda: Image.fromarray(GREY / np.float32(255)),
    "cmyk.tif": lambda: Image.fromarray(RGB).convert("CMYK"),
    "turned.png": turned,
}
ARRAYS = {
    "list": GREY.tolist(),
    "one channel": GREY[..., None],
    "channels first": np.moveaxis(RGB, -1, 0),
    "float rgba": np.dstack([RGB, OPAQUE]) / 255,
    "int64 rgba": np.dstack([RGB, OPAQUE]).astype(np.int64),
    "bfloat16": RGB.astype(ml_dtypes.bfloat16),
    "fortran": np.asfortranarray(RGB),
}


@pytest.fixture(scope="module")
def shared_axes():
    return Figure().subplots()


def assert_draws_like_grey(picture, ax):
    drawings = []
    for each in (picture, GREY):
        viz.pooling_regions(each, (5, 7), random_u=0.3, ax=ax)
        drawings.append((np.atleast_3d(ax.images[-1].get_array())[..., 0], ax.lines[-1].get_data()))
    np.testing.assert_allclose(drawings[0][0], drawings[1][0], atol=1e-6)
    np.testing.assert_array_equal(drawings[0][1], drawings[1][1])


@pytest.mark.parametrize("name", IMAGES)
def test_a_pillow_image_and_its_file(name, tmp_path, shared_axes):
    image = IMAGES[name]()
    image.save(tmp_path / name, exif=image.getexif())
    for picture in (image, tmp_path / name, str(tmp_path / name)):
        assert_draws_like_grey(picture, shared_axes)


# How each value of the orientation tag stores an upright picture.
STORED = {
    1: np.asarray,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize(
    ("name", "options"), [("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"}), ("a.png", {})]
)
def test_every_orientation_is_read_upright(orientation, name, options, tmp_path):
    exif, path = Image.Exif(), tmp_path / name
    exif[ExifTags.Base.Orientation] = orientation
    for pixels in (GREY, GREY.astype(np.uint16), RGB, np.dstack([RGB, OPAQUE])):
        Image.fromarray(STORED[orientation](pixels)).save(path, exif=exif, **options)
        with Image.open(path) as opened:
            for picture in (path, opened, opened):
                np.testing.assert_array_equal(np.atleast_3d(_picture.load(picture))[..., 0], GREY)
            assert opened.filename == str(path)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_tiff_whose_zero_is_white_is_no_negative(dtype):
    file = io.BytesIO()
    Image.fromarray(np.array([[0, 55, 255]], dtype)).save(file, "tiff")
    black_is_zero = struct.pack("<HHII", ExifTags.Base.PhotometricInterpretation, 3, 1, 1)
    relabelled = file.getvalue().replace(black_is_zero, black_is_zero[:8] + bytes(4))
    assert _picture.load(io.BytesIO(relabelled)).tolist() == [[255, 200, 0]]


def test_the_transparent_level_of_a_deep_png_is_white(tmp_path):
    Image.fromarray(np.uint16([[7, 300, 9000]])).save(tmp_path / "a.png", transparency=7)
    assert _picture.load(tmp_path / "a.png").tolist() == [[9000, 300, 9000]]


def test_a_thumbnail_keeps_thin_strokes():
    page = np.full((1000, 1000), 255, np.uint8)
    page[1::10] = 0
    assert (_picture.thinned(page, 100) == 229.5).all()


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array(name, shared_axes):
    assert_draws_like_grey(ARRAYS[name], shared_axes)


def test_what_is_transparent_is_white_and_not_its_hidden_colour():
    rgba = np.array([[[10, 20, 30, 0], [10, 20, 30, 255]]], np.uint8)
    indexed = Image.fromarray(rgba[..., 3])
    indexed.putpalette([10, 20, 30] * 256)
    indexed.info["transparency"] = 0
    for picture in (rgba, Image.fromarray(rgba), indexed):
        np.testing.assert_array_equal(_picture.load(picture), [[[255] * 3, [10, 20, 30]]])


@pytest.mark.parametrize(
    ("picture", "error", "words"),
    [
        (np.zeros((0, 8)), ValueError, r"\(0, 8\)"),
        (np.zeros((8, 8), complex), TypeError, "complex128"),
        (np.ma.zeros((8, 8)), TypeError, "masked"),
        (None, TypeError, "NoneType"),
        ("no such cat.png", FileNotFoundError, "no such cat.png"),
    ],
)
def test_what_is_no_picture_is_refused_by_name(picture, error, words):
    with pytest.raises(error, match=words):
        viz.pooling_regions(picture)


@pytest.mark.slow
def test_a_24_megapixel_photograph_is_cropped_and_says_so(tmp_path):
    path = tmp_path / "large.jpg"
    Image.fromarray(RGB).resize((6000, 4000)).save(path)
    tracemalloc.start()
    try:
        title = viz.pooling_regions(path).get_title("left")
        assert title == "4000 by 6000 → 2828 by 4242 (cropped, contrast raised)"
        assert "cropped" not in viz.pooling_regions(path, 12).get_title("left")
        assert "cropped" in viz.pooling_coverage(path).get_title("left")
        assert "first 40" in viz.pooling_sequence(path).get_title("left")
        assert "4000 by 6000" in viz.lessons.pooling.variants(path).get_supxlabel()
        assert viz.explore("pooling", path).picture.value
        assert tracemalloc.get_traced_memory()[1] < 6 * (6000 * 4000 * 3)
    finally:
        tracemalloc.stop()
