"""Whatever `predict` is given, as a stream of feature tables."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from common.data import photos
from common.data.class_table import ClassTable, read_class_table
from common.data.log import ReadLog
from common.data.npy import npy_blocks, read_source
from common.data.queries import Queries, read_queries
from common.data.source import Source
from common.data.tables.formats import SUFFIXES
from common.errors import InputError, about


def open_input(path: Path, source: Source, log: ReadLog) -> Queries:
    if path.is_dir() or photos.is_photo(path):
        from common.data.backbone import Backbones

        paths, names = photos_at(path, log)
        return Queries(Backbones(source).features(paths), names=names)
    if path.suffix.lower() in (".npy", ".npz"):
        with about(path):
            source.require_same(read_source(path, log))
    if path.suffix.lower() == ".npy":
        log.read(path, "an array")
        return Queries(npy_blocks(path))
    if path.suffix.lower() in SUFFIXES:
        return read_queries(path, source, log)
    raise InputError(f"{path} is not a .npy file, a table ({', '.join(SUFFIXES)}) or a photo.")


def photos_at(path: Path, log: ReadLog) -> tuple[list[Path], list[str]]:
    """One photo or a folder's, and what to call each."""
    paths, root = (photos.find_photos(path, log), path) if path.is_dir() else ([path], path.parent)
    return paths, [photo.relative_to(root).as_posix() for photo in paths]


def repeatable_input(path: Path, source: Source) -> Callable[[], Iterator[np.ndarray]]:
    """A function that reads the input afresh at each call. Only the first says what it read."""
    logs = [ReadLog()]
    opened = [open_input(path, source, logs[0]).blocks]

    def blocks() -> Iterator[np.ndarray]:
        yield from opened.pop() if opened else open_input(path, source, ReadLog()).blocks
        if logs:
            logs.pop().announce()

    return blocks


def class_table_for(model: Any, path: Path) -> ClassTable:
    log = ReadLog()
    table = read_class_table(path, log, known=model.classes.attribute_names)
    log.announce()
    return table


def files_digest(path: Path) -> str:
    """Changes when a file at or beneath `path` does."""
    files = sorted(file for file in [path, *path.rglob("*")] if file.is_file())
    facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def read_scores(path: Path, class_names: Sequence[str]) -> np.ndarray:
    """`[rows, classes]`. A table's columns are matched to the classes by header, if it has one."""
    log = ReadLog()
    blocks = list(open_input(path, Source(feature_names=class_names), log).blocks)
    log.announce()
    return np.concatenate(blocks) if blocks else np.zeros((0, len(class_names)))
