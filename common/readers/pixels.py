"""Decoding a photo as a viewer shows it."""

import contextlib
import io
import warnings

import numpy as np
import tifffile
from PIL import Image, ImageOps

from common.errors import about, decoding, optional
from common.limits import check_limit

_FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF"]
_ORIENTATION = 0x0112
WHOLE_WHITES = [2.0**bits - 1 for bits in (8, 12, 16)]


def decode(content: bytes, name: object) -> Image.Image:
    """An upright RGB image, with anything transparent shown on white."""
    with decoding(name, "a photo"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        image = _deep_tiff(content, name) or _opened(content, name)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")


def _opened(content: bytes, name: object) -> Image.Image:
    try:
        image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
    except Image.UnidentifiedImageError:
        image = _heif(content)
    with about(name):
        check_limit("pixels in one photo", image.width * image.height)
    if image.format == "PNG" and content[24] == 16:
        image = _deep_png(content, image)
    image = ImageOps.exif_transpose(image)
    return _in_8_bits(np.asarray(image)) if image.mode[0] in "IF" else image


def _heif(content: bytes) -> Image.Image:
    with contextlib.suppress(SyntaxError):  # which is how Pillow's readers decline a file
        return optional("pillow_heif").HeifImageFile(io.BytesIO(content))
    raise ValueError(f"it is not one of {', '.join(_FORMATS)}, HEIC")


def _deep_png(content: bytes, opened: Image.Image) -> Image.Image:
    """Pillow keeps each value's highest byte, so the lowest are decoded in a second pass."""

    def decoded(layout: str) -> np.ndarray:
        part = Image.open(io.BytesIO(content), formats=["PNG"])
        part.tile = [tile._replace(args=layout) for tile in part.tile]
        return np.asarray(part).astype(np.uint16)

    layout = str(opened.tile[0].args)  # type: ignore[attr-defined]
    if layout.startswith("I"):
        values = np.asarray(opened)[..., None]
    elif layout.startswith("LA"):
        both = decoded("RGBA")
        values = both[..., ::2] << 8 | both[..., 1::2]
    else:
        values = decoded(layout) << 8 | decoded(layout.replace("16B", "16L"))
    if values.shape[-1] % 2:  # With no alpha, one colour may be marked as transparent.
        is_shown = np.not_equal(values, opened.info.get("transparency", -1.0)).any(axis=-1)
        values = np.dstack([values, np.uint16(65535) * is_shown])
    values = values[..., [0, 0, 0, 1]] if values.shape[-1] == 2 else values
    image = _in_8_bits(values[..., :3])
    image.putalpha(Image.fromarray(np.round(values[..., 3] / 257).astype(np.uint8)))
    image.getexif()[_ORIENTATION] = opened.getexif().get(_ORIENTATION, 1)
    return image


def _deep_tiff(content: bytes, name: object) -> Image.Image | None:
    """A TIFF of the kinds that Pillow refuses, or cuts to each value's highest byte."""
    if not content.startswith((b"II*\0", b"MM\0*")):
        return None
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        is_deep = page.bitspersample > (8 if page.photometric == tifffile.PHOTOMETRIC.RGB else 16)
        if not is_deep or page.compression not in tifffile.TIFF.DECOMPRESSORS:
            return None
        with about(name):
            check_limit("pixels in one photo", page.imagewidth * page.imagelength)
        values = page.asarray()
        if "S" in page.axes:
            values = np.moveaxis(values, page.axes.index("S"), -1)[..., :3]
        image = _in_8_bits(values)
        image.getexif()[_ORIENTATION] = page.tags.valueof(_ORIENTATION, 1)
    return ImageOps.exif_transpose(image)


def _in_8_bits(values: np.ndarray) -> Image.Image:
    """White is the top of the smallest usual range that holds the values, or else the largest."""
    tops = [1.0, 255.0] if values.dtype.kind == "f" else WHOLE_WHITES
    values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
    lowest, highest = values.min(), values.max()
    slack = 0.1  # Filters leave floats a little outside 0 to 1.
    black, white = 0.0, next((top for top in tops if highest <= top + slack), None)
    if white is None or lowest < -slack:
        black, white = min(lowest, 0.0), max(highest, 1e-30)
    scaled = np.clip((values - black) / (white - black), 0, 1)
    return Image.fromarray(np.round(255 * scaled).astype(np.uint8))
