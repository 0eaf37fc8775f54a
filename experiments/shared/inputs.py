"""Whatever `predict` is given, as a stream of feature tables."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from common.data import photos
from common.data.log import ReadLog
from common.data.npy import npy_blocks, read_source
from common.data.samples import unlabelled_blocks
from common.data.source import Source
from common.data.tables.formats import SUFFIXES
from common.errors import InputError, about


def open_input(
    path: Path, source: Source, log: ReadLog
) -> tuple[Iterator[np.ndarray], list[str] | None]:
    """The blocks of features and, for photos, the name of each."""
    if path.is_dir() or photos.is_photo(path):
        if source.backbone is None:
            raise InputError(
                "This model cannot take photos: it was trained on features that gzsl did not "
                "extract, and another network's features would give meaningless answers. "
                "Give features made in the same way, or train on a folder of photos."
            )
        from common.data.backbone import Backbone

        paths, root = (
            (photos.find_photos(path, log), path) if path.is_dir() else ([path], path.parent)
        )
        blocks = Backbone(source).features(paths)
        return blocks, [photo.relative_to(root).as_posix() for photo in paths]
    if path.suffix.lower() in (".npy", ".npz"):
        with about(path):
            source.require_same(read_source(path, log))
    if path.suffix.lower() == ".npy":
        log.read(path, "an array")
        return npy_blocks(path), None
    if path.suffix.lower() in SUFFIXES:
        return unlabelled_blocks(path, source, log), None
    raise InputError(f"{path} is not a .npy file, a table ({', '.join(SUFFIXES)}) or a photo.")
