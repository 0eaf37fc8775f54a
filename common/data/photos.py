"""Finding photos, and decoding them as a viewer shows them."""

import io
import logging
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from common.errors import InputError, about, decoding, listing
from common.files import is_hidden
from common.limits import check_limit

_FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF"]
# .heic is listed so that such a photo is reported as unreadable, not passed over.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif"),
)
_log = logging.getLogger("gzsl")


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def find_photos(folder: Path) -> list[Path]:
    """Every photo in and beneath `folder`. Any other visible file is named in a note."""
    files = sorted(_files(folder, frozenset()))
    if others := [str(path.relative_to(folder)) for path in files if not is_photo(path)]:
        _log.warning("Passed over in %s, as not photos: %s.", folder, listing(others))
    if len(others) == len(files):
        raise InputError(f"{folder} holds no photos.")
    return [path for path in files if is_photo(path)]


def _files(folder: Path, above: frozenset[Path]) -> list[Path]:
    """Follows links to folders, except back to one it is already in."""
    if folder.resolve() in above:
        return []
    inside = above | {folder.resolve()}
    entries = [path for path in folder.iterdir() if not is_hidden(path)]
    return [
        file for path in entries for file in (_files(path, inside) if path.is_dir() else [path])
    ]


def class_photos(images: Path) -> tuple[list[str], list[Path]]:
    """The class name and the path of each photo in `images/CLASS/`."""
    paths = find_photos(images)
    if loose := [path.name for path in paths if path.parent == images]:
        raise InputError(f"{images} has photos outside any class's folder: {listing(loose)}.")
    return [path.relative_to(images).parts[0] for path in paths], paths


def decode(content: bytes, name: object) -> Image.Image:
    """An upright RGB image, with anything transparent shown on white."""
    with decoding(name, "a photo"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
        except Image.UnidentifiedImageError:
            raise ValueError(f"it is not one of {', '.join(_FORMATS)}") from None
        with about(name):
            check_limit("pixels in one photo", image.width * image.height)
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")
