"""Training, `predict` and the export see a photo as a viewer does."""

import importlib.util
import io
import struct

import numpy as np
import pytest
import tensorflow as tf
import tifffile
from PIL import Image, PngImagePlugin

from common.encoders import export_pixels
from common.readers.pixels import decode
from tests import support

NOISE = np.random.default_rng(0).integers(256, size=(8, 16, 4), dtype="u1")
XMP = '<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
upright_pixels = tf.function(
    export_pixels.upright_pixels, input_signature=[tf.TensorSpec((), tf.string)], autograph=False
)


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("L", (4, 4), 90), "PNG", (90, 90, 90)),
        (Image.new("I;16", (4, 4), 90 * 256), "PNG", (90, 90, 90)),
        (Image.new("I;16", (4, 4), 90 * 16 + 5), "TIFF", (90, 90, 90)),
        (Image.new("I", (4, 4), 90), "TIFF", (90, 90, 90)),
        (Image.new("F", (4, 4), 90 / 255), "TIFF", (90, 90, 90)),
        (Image.new("RGB", (4, 4), (90, 90, 90)), "AVIF", (90, 90, 90)),
        (Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "JPEG", (255, 0, 0)),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
    ],
)
def test_a_photo_has_the_colour_a_viewer_shows(image, kind, colour):
    assert decode(encoded(image, kind), "photo").getpixel((1, 1)) == pytest.approx(colour, abs=2)


@pytest.mark.parametrize(("dtype", "white"), [("f4", 1), ("f8", 1), ("u2", 4095), ("u2", 65535)])
def test_a_colour_tiff_of_many_bits(dtype, white):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.full((4, 5, 3), [0.2 * white, white, 0], dtype), photometric="rgb")
    assert decode(buffer.getvalue(), "photo").getpixel((1, 1)) == (51, 255, 0)


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert decode(encoded(Image.new("RGB", (8, 4)), "JPEG", exif=exif), "photo").size == (4, 8)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("turn", range(1, 9))
def test_an_export_turns_a_photo_as_predict_does(turn, byte_order):
    exif, values = Image.Exif(), np.random.default_rng(0).integers(256, size=(8, 16, 3), dtype="u1")
    exif[0x0112], exif.endian = turn, byte_order
    content = encoded(Image.fromarray(values), "JPEG", exif=exif.tobytes(), subsampling=0)
    np.testing.assert_allclose(upright_pixels(tf.constant(content)), decode(content, ""), atol=2)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("L", "JPEG"), ("CMYK", "JPEG"), *((mode, "PNG") for mode in ("L", "LA", "P", "RGB", "RGBA"))],
)
def test_an_export_sees_the_colours_that_predict_does(mode, kind):
    content = encoded(Image.new("RGBA", (8, 4), (200, 40, 90, 100)).convert(mode), kind)
    np.testing.assert_allclose(upright_pixels(tf.constant(content)), decode(content, ""), atol=2)


def assert_seen_alike(content):
    np.testing.assert_allclose(
        upright_pixels(content).numpy().astype(int), decode(content, ""), atol=2
    )


@pytest.mark.parametrize("colours", [2, 4, 16, 200])
@pytest.mark.parametrize("options", [{}, {"transparency": 1}])
def test_a_png_of_few_colours(colours, options):
    assert_seen_alike(encoded(Image.fromarray(NOISE[..., :3]).quantize(colours), **options))


@pytest.mark.parametrize("mode", ["1", "L", "RGB"])
@pytest.mark.parametrize("is_keyed", [False, True])
def test_a_png_with_one_transparent_colour(mode, is_keyed):
    image = Image.fromarray(NOISE[..., :3]).convert(mode)
    assert_seen_alike(
        encoded(image, **({"transparency": image.getpixel((0, 0))} if is_keyed else {}))
    )


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_a_png_of_16_bits(channels, white):
    values = np.full((4, 5, channels), white // 5, "u2")
    if channels % 2 == 0:
        values[..., -1] = 65535
    content = tf.io.encode_png(values).numpy()
    assert decode(content, "").getpixel((1, 1)) == (51, 51, 51)
    assert_seen_alike(content)


def exif(first, thumbnail=()):
    """Little-endian, with these entries of tag, type and value in its two directories."""

    def directory(entries, following):
        packed = (struct.pack("<HHII", tag, kind, 1, value) for tag, kind, value in entries)
        return struct.pack("<H", len(entries)) + b"".join(packed) + struct.pack("<I", following)

    start = b"Exif\0\0II*\0\x08\0\0\0" + directory(first, 14 + 12 * len(first))
    return start + directory(thumbnail, 0)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("block", "xmp", "is_turned"),
    [
        (exif([(0x0112, 4, 6)]), "", True),
        (exif([(0x0100, 3, 16)], [(0x0112, 3, 6)]), "", False),
        (exif([(0x0112, 3, 1)], [(0x0112, 3, 6)]), XMP, False),
        (exif([(0x0100, 3, 16)]), XMP, True),
        (b"", "é<tiff:Orientation>8</tiff:Orientation>", True),
        (exif([(0x0112, 3, 6)])[:15], "", False),
    ],
)
def test_orientations_in_other_places(kind, block, xmp, is_turned):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", xmp)
    options = {"exif": block, "xmp": xmp.encode(), "pnginfo": chunks, "subsampling": 0}
    content = encoded(Image.fromarray(NOISE[..., :3]), kind, **options)
    assert decode(content, "").size == ((8, 16) if is_turned else (16, 8))
    assert_seen_alike(content)


def test_an_export_refuses_what_it_cannot_decode_rightly():
    image, chunks = Image.fromarray(NOISE), PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", XMP, zip=True)
    for content in (
        encoded(image, "BMP"),
        encoded(image, "GIF"),
        encoded(image, pnginfo=chunks),
        b"",
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"JPEG or PNG|cannot be read"):
            upright_pixels(content)


def test_heic():
    support.require(importlib.util.find_spec("pillow_heif"), "the images extra")
    import pillow_heif

    buffer, turned = io.BytesIO(), Image.Exif()
    turned[0x0112] = 6
    photo = pillow_heif.from_pillow(Image.new("RGB", (128, 64), (200, 40, 90)))
    photo.save(buffer, exif=turned.tobytes(), quality=95)
    image = decode(buffer.getvalue(), "photo")
    assert (image.size, image.getpixel((9, 9))) == ((64, 128), pytest.approx((200, 40, 90), abs=4))
