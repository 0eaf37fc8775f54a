"""Tables of rows that a fitted model is to classify."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from common.data import categories, roles
from common.data.source import Source
from common.errors import InputError, about
from common.names import match_columns, plain
from common.readers.charsets import read_text
from common.readers.samples import LABEL_HEADERS, split_column, text_column
from common.readers.tables.table import Chunk, Table
from common.reading import Reading, counted


class Queries(NamedTuple):
    """Blocks of features.

    Attributes:
        ids: The cells of the `id` column, if there is one. It grows as the blocks are read.
        names: What to call each row, where that is not its number.
    """

    blocks: Iterator[np.ndarray]
    ids: list[str] | None = None
    names: Sequence[str] | None = None


def read_queries(path: Path, source: Source, reading: Reading) -> Queries:
    """Columns are matched by header where both sides have any."""
    if source.text and (texts := _read_texts(path, source, reading)):
        return texts
    wanted = source.feature_names or ()
    table = Table(path, {*LABEL_HEADERS, "split", "id", *map(plain, wanted)}, reading)
    headers, worded = [table.header[column] for column in table.columns], list[int]()
    is_data = table.header_is_data(table.columns) and not table.header_is_count(table.columns)
    if is_data and sorted(headers) != sorted(wanted):
        table.read_header_as_data()
        columns = table.columns
    elif wanted and not _is_numbered(table, wanted):
        worded = table.categorical(table.columns, wanted)
        columns = _columns_by_header(table, wanted, worded)
    else:
        columns = table.data_columns({table.find(*LABEL_HEADERS), split_column(table)})
    reading.read(path, counted(len(columns) + len(worded), "feature"))
    identifier, ids = table.find("id"), list[str]()

    def features(chunk: Chunk) -> np.ndarray:
        chunk = chunk.without_summaries(roles.TOTAL, spared=False)
        if identifier is not None:
            ids.extend(chunk.text(identifier, required=False))
        if not worded:
            return chunk.numbers()
        frame = pd.DataFrame(chunk.numbers(), chunk.cells.index, table.names(columns))
        frame = frame.assign(**{table.header[c]: chunk.text(c, required=False) for c in worded})
        frame = categories.expanded(frame, wanted, 0)
        return frame.iloc[:, match_columns(frame, wanted, "feature")].to_numpy(np.float32)

    return Queries(map(features, table.chunks(columns)), None if identifier is None else ids)


def _read_texts(path: Path, source: Source, reading: Reading) -> Queries | None:
    """A .txt file's lines, or a table's `text` column. None for an archive of features."""
    from common.encoders.texts import TextEncoder

    if path.suffix.lower() == ".npz":
        return None
    ids = names = None
    if path.suffix.lower() == ".txt":
        lines = read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        numbered = {str(number): line.strip() for number, line in enumerate(lines) if line.strip()}
        names, texts = list(numbered), list(numbered.values())
    else:
        table = Table(path, {"text", "id"}, reading)
        column, identifier, chunks = text_column(table), table.find("id"), list(table.chunks([]))
        if column is None:
            raise InputError(f"{path} needs a 'text' column. A file of bare lines ends in .txt.")
        texts = [text for chunk in chunks for text in chunk.text(column)]
        if identifier is not None:
            ids = [cell for chunk in chunks for cell in chunk.text(identifier, required=False)]
    reading.read(path, counted(len(texts), "text"))
    return Queries(TextEncoder.for_rows(source).features(texts), ids, names)


def _is_numbered(table: Table, wanted: Sequence[str]) -> bool:
    """Whether it is an .npz file's bare matrix, which has no headers to match."""
    last = table.columns[-len(wanted) :]
    return table.path.suffix.lower() == ".npz" and table.header_is_count(last)


def _columns_by_header(table: Table, wanted: Sequence[str], worded: Sequence[int]) -> list[int]:
    """The columns of numbers among the `wanted`, less those that `worded` columns expand to."""
    expanded = {n for c in worded for n in categories.vocabulary(wanted)[plain(table.header[c])]}
    headed = [column for column in table.columns if table.header[column] and column not in worded]
    names, wanted = table.names(headed), [name for name in wanted if name not in expanded]
    with about(f"{table.path} ({counted(len(names), 'column')}, for a model of {len(wanted)})"):
        columns = [headed[n] for n in match_columns(names, wanted, "feature")]
    for column in sorted(set(headed) - set(columns)):
        if plain(table.header[column]) != "id":
            table.reading.pass_over(table.header[column], "not a feature of the model", table.path)
    return columns
