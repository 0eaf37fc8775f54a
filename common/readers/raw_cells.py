"""A table's texts, and the photos that it names."""

import functools
from collections.abc import Sequence

import pandas as pd

from common.errors import InputError
from common.readers.photos import locate_photo
from common.readers.tables.chunk import Chunk
from common.readers.tables.table import Table


def require_headers(table: Table) -> None:
    """Cells to the right of the last header are pieces of a text that the delimiter cut."""
    if not table.header[table.columns[-1]] and any(table.header):
        raise InputError(f"{table.path}, column {table.columns[-1] + 1}: {table.no_header}")


def texts_in(chunk: Chunk, columns: Sequence[int]) -> pd.Series:
    cells = (chunk.text(column, required=False) for column in columns)
    return functools.reduce(lambda left, right: (left + " " + right).str.strip(), cells)


def photos_in(chunk: Chunk, column: int) -> pd.Series:
    """Each row's `Path`, or the empty text."""
    folder, paths = chunk.table.path.parent, {}
    for row, cell in chunk.text(column, required=False).items():
        paths[row] = cell and locate_photo(cell, folder)
        if paths[row] is None:
            raise chunk.error(row, column, f"There is no photo {cell!r} in {folder}.")
    return pd.Series(paths, dtype=object)
