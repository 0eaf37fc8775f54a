"""Finding photos, and decoding them as a viewer shows them."""

import io
import itertools
import os
import re
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np
import tifffile
from PIL import Image, ImageOps

from common.errors import InputError, about, counted, decoding
from common.files import is_hidden
from common.limits import check_limit
from common.reading import Reading

_FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF"]
# .heic is listed so that such a photo is reported as unreadable, not passed over.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif"),
)
_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")  # macOS spells accents the second way
_ORIENTATION = 0x0112


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def are_photo_names(cells: Iterable[str]) -> bool:
    """Whether most of those that are filled end as a photo's name does."""
    ends = [cell.lower().endswith(SUFFIXES) for cell in cells if cell]
    return sum(ends) > len(ends) / 2


def find_photos(folder: Path, reading: Reading, others: Collection[Path] = ()) -> list[Path]:
    """Every photo in and beneath `folder`. Any visible file but `others` goes in the log."""
    files = sorted(set(_files(folder, frozenset())) - set(others))
    for path in itertools.filterfalse(is_photo, files):
        reading.pass_over(path.relative_to(folder).as_posix(), "not a photo", folder)
    photos = list(filter(is_photo, files))
    if not photos:
        raise InputError(f"{folder} holds no photos.")
    reading.read(folder, counted(len(photos), "photo"))
    return photos


def _files(folder: Path, above: frozenset[Path]) -> list[Path]:
    """Follows links to folders, except back to one it is already in."""
    if folder.resolve() in above:
        return []
    inside = above | {folder.resolve()}
    entries = [path for path in folder.iterdir() if not is_hidden(path)]
    return [
        file for path in entries for file in (_files(path, inside) if path.is_dir() else [path])
    ]


def locate_photo(cell: str, folder: Path) -> Path | None:
    """The file that a table in `folder` names, there or in its `images/`.

    An address or an absolute path is from elsewhere, and any end of it may be the path here.
    """
    parts = re.split(r"[/\\]|\?d=", cell)
    is_foreign = not parts[0] or parts[0].endswith(":")
    ends = ["/".join(parts[n:]) for n in range(len(parts) if is_foreign else 1)]
    ends += map(unquote, list(ends))
    for end in (*ends, *(normalize(form, end) for form in _FORMS for end in ends)):
        for path in (folder / end, folder / "images" / end):
            if os.path.isfile(path):  # noqa: PTH113, as Path's raises on a name that is too long
                return path
    return None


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
        raise ValueError(f"it is not one of {', '.join(_FORMATS)}") from None
    with about(name):
        check_limit("pixels in one photo", image.width * image.height)
    image = ImageOps.exif_transpose(image)
    return _in_8_bits(np.asarray(image)) if image.mode[0] in "IF" else image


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
    tops = [1.0, 255.0] if values.dtype.kind == "f" else [2.0**bits - 1 for bits in (8, 12, 16)]
    values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
    lowest, highest = values.min(), values.max()
    slack = 0.1  # Filters leave floats a little outside 0 to 1.
    black, white = 0.0, next((top for top in tops if highest <= top + slack), None)
    if white is None or lowest < -slack:
        black, white = min(lowest, 0.0), max(highest, 1e-30)
    scaled = np.clip((values - black) / (white - black), 0, 1)
    return Image.fromarray(np.round(255 * scaled).astype(np.uint8))
