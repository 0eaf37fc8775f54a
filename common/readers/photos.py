"""Finding photos."""

import itertools
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal
from unicodedata import normalize
from urllib.parse import unquote

from common.errors import InputError, counted
from common.files import is_hidden
from common.reading import Reading

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif"),
)
_FORMS: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")  # macOS spells accents the second way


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
