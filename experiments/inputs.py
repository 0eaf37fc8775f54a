"""Whatever `predict` is given, as a stream of feature tables."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from common.data import photos, tables
from common.data.dataset import Source
from common.data.folder import SAMPLE_KEYS, feature_columns
from common.data.npy import npy_blocks
from common.errors import InputError, about
from common.names import match_columns, plain


def open_input(path: Path, source: Source) -> tuple[Iterator[np.ndarray], list[str] | None]:
    """The blocks of features and, for photos, the name of each."""
    if path.is_dir() or photos.is_photo(path):
        if source.backbone is None:
            raise InputError(
                "This model cannot take photos: it was trained on features that gzsl did not "
                "extract, and another network's features would give meaningless answers. "
                "Give features made in the same way, or train on a folder of photos."
            )
        from common.data.backbone import Backbone

        paths, root = (photos.find_photos(path), path) if path.is_dir() else ([path], path.parent)
        blocks = Backbone(source.backbone, source.preprocessing).features(paths)
        return blocks, [photo.relative_to(root).as_posix() for photo in paths]
    if path.suffix.lower() == ".npy":
        return npy_blocks(path), None
    if path.suffix.lower() in (*tables.SUFFIXES, ".txt"):
        return _table_blocks(path, source), None
    raise InputError(
        f"{path} is not a .npy file, a table ({', '.join(tables.SUFFIXES)}) or a photo."
    )


def _table_blocks(path: Path, source: Source) -> Iterator[np.ndarray]:
    wanted = source.feature_names or ()
    table = tables.Table(path, keys={*SAMPLE_KEYS, *map(plain, wanted)})
    columns = feature_columns(table)
    headers = [table.header[column] for column in columns]
    if table.header_is_data(columns) and sorted(headers) != sorted(wanted):
        table.read_header_as_data()
    elif wanted:
        names = table.names(columns)
        counts = f"{path} ({len(names)} feature columns, for a model of {len(wanted)})"
        with about(path if len(names) == len(wanted) else counts):
            columns = [columns[n] for n in match_columns(names, wanted, "feature")]
    return (chunk.numbers() for chunk in table.chunks(columns))
