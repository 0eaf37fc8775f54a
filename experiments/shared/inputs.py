"""Whatever `predict` is given, as a stream of feature tables."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from common.data.classes import Classes
from common.data.source import Source
from common.errors import InputError, about
from common.readers import photos
from common.readers.class_table import ClassFile, read_class_table
from common.readers.inputs import repeatable_blocks
from common.readers.npy import npy_blocks, read_source
from common.readers.photo_folders import printable
from common.readers.queries import InputStream, read_queries
from common.readers.tables.formats import SUFFIXES
from common.reading import Reading


def open_input(path: Path, source: Source, reading: Reading) -> InputStream:
    if path.is_dir() or photos.is_photo(path):
        from common.encoders.backbone import Backbones

        paths, names = photos_at(path, reading)
        return InputStream(Backbones(source).features(paths), names=names, items=paths)
    if path.suffix.lower() in (".npy", ".npz"):
        with about(path):
            source.require_same(read_source(path, reading))
    if path.suffix.lower() == ".npy":
        reading.read(path, "an array")
        return InputStream(npy_blocks(path))
    if path.suffix.lower() in SUFFIXES:
        return read_queries(path, source, reading)
    raise InputError(f"{path} is not a .npy file, a table ({', '.join(SUFFIXES)}) or a photo.")


def photos_at(path: Path, reading: Reading) -> tuple[list[Path], list[str]]:
    """One photo or a folder's, and what to call each."""
    paths, root = (
        (photos.find_photos(path, reading), path) if path.is_dir() else ([path], path.parent)
    )
    return paths, [printable(photo.relative_to(root).as_posix()) for photo in paths]


def repeatable_input(
    path: Path, source: Source, reading: Reading
) -> Callable[[], Iterator[np.ndarray]]:
    """A function that reads the input afresh at each call. Only the first says what it read."""
    readings = [reading]
    opened = [open_input(path, source, reading).blocks]

    def blocks() -> Iterator[np.ndarray]:
        yield from opened.pop() if opened else open_input(path, source, reading.afresh()).blocks
        if readings:
            readings.pop().announce()

    return blocks


def feature_blocks(queries: InputStream, source: Source, width: int) -> Iterator[np.ndarray]:
    """Checked, and in the order of a model's columns."""
    return repeatable_blocks(lambda: queries.blocks, source, width)()


def class_table_for(classes: Classes, path: Path, reading: Reading) -> ClassFile:
    table = read_class_table(path, reading, known=classes.attribute_names)
    reading.announce()
    return table


def files_digest(path: Path) -> str:
    """Changes when a file at or beneath `path` does."""
    files = sorted(file for file in [path, *path.rglob("*")] if file.is_file())
    facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def read_scores(path: Path, class_names: Sequence[str], reading: Reading) -> np.ndarray:
    """`[rows, classes]`. A table's columns are matched to the classes by header, if it has one."""
    blocks = list(open_input(path, Source(feature_names=class_names), reading).blocks)
    reading.announce()
    return np.concatenate(blocks) if blocks else np.zeros((0, len(class_names)))
