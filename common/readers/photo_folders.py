"""Which of the folders above a photo is its class, and which its part."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from common.data.dataset import PARTS
from common.errors import InputError, listing
from common.names import plain
from common.readers.labelling import Labelling
from common.readers.photos import find_photos
from common.reading import Reading

_CONTAINERS = {*PARTS, "data", "images", "photos"}


class Photos(NamedTuple):
    """Each photo's path, its class's name, and its part. A name or a part may be empty."""

    paths: list[Path]
    names: list[str]
    parts: list[str]


def printable(path: str | Path) -> str:
    """A file's name need not be UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def sort_photos(images: Path, paths: Sequence[Path], labelling: Labelling) -> Photos:
    """A photo's class is the deepest folder above it that is a listed class.

    Failing that, it is the folder that lies as deep as the classes do, beneath any such as
    `train/` and `data/`.
    """
    above = [tuple(map(printable, path.relative_to(images).parent.parts)) for path in paths]
    distinct = list(dict.fromkeys(above))
    depths = {
        folders: max((n for n, name in enumerate(folders) if labelling.knows(name)), default=None)
        for folders in distinct
    }
    tops = {plain(folders[0]) for folders in distinct if folders} - {"unlabelled", "unlabeled"}
    has_containers = labelling.classes or tops <= _CONTAINERS or len(tops & set(PARTS)) > 1

    def start(folders: Sequence[str]) -> int:
        inner = (n for n, name in enumerate(folders) if plain(name) not in _CONTAINERS)
        return next(inner, len(folders)) if has_containers else 0

    levels = [n - start(folders[:n]) for folders, n in depths.items() if n is not None]
    placed = {}
    for folders, depth in depths.items():
        depth = start(folders) + min(levels, default=0) if depth is None else depth
        parts = [PARTS[plain(name)] for name in folders[:depth] if plain(name) in PARTS]
        name = folders[depth] if depth < len(folders) and "unlabelled" not in parts else ""
        placed[folders] = ("" if labelling.is_blank(name) else name, parts[0] if parts else "")
    _check(images, placed, labelling)
    names, parts = map(list, zip(*(placed[folders] for folders in above), strict=True))
    return Photos(list(paths), names, parts)


def _check(images: Path, placed: dict[tuple[str, ...], tuple[str, str]], labels: Labelling) -> None:
    parts = {part: folders for folders, (name, part) in placed.items() if name}
    if "" in parts and "train" in parts:
        stray = "/".join(parts[""])
        raise InputError(f"{images} is split into parts, but {stray} is not in PART/CLASS/.")
    folders = {each[-1] for each in placed if each and not labels.is_blank(each[-1])}
    if labels.classes and labels.new == "some" and folders and not parts:
        raise InputError(
            f"{images}: no folder is a listed class, and {listing(sorted(folders))} cannot be one. "
            "Put photos in a folder for each class. Leave those with no label loose, or in "
            "unlabelled/."
        )


def sorted_photos(images: Path, reading: Reading) -> Photos:
    """Where no class is listed."""
    return sort_photos(images, find_photos(images, reading), Labelling())


def class_photos(images: Path, reading: Reading) -> Photos:
    """As `sorted_photos`, where every photo must have a class."""
    photos = sorted_photos(images, reading)
    if loose := [path.name for path, name in zip(*photos[:2], strict=True) if not name]:
        raise InputError(f"{images} has photos outside any class's folder: {listing(loose)}.")
    return photos
