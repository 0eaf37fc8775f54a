"""Tables of rows that a fitted model is to classify."""

import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from common.data import categories
from common.data.source import Source
from common.data.vocabulary import vocabulary
from common.errors import InputError, about, counted, listing
from common.names import match_columns, plain
from common.readers import sample_columns
from common.readers.charsets import read_text
from common.readers.photos import are_photo_names, locate_photo
from common.readers.sample_columns import photos_in, require_headers, texts_in
from common.readers.tables.chunk import Chunk
from common.readers.tables.table import Table
from common.reading import Reading


class InputStream(NamedTuple):
    """Blocks of features. Both lists grow as the blocks are read.

    Attributes:
        ids: The cells of the `id` column, if there is one.
        names: What to call each row: its photo's path, or its place in a table, from 0.
        items: The photos' paths or the texts, if it has those.
    """

    blocks: Iterator[np.ndarray]
    ids: list[str] | None = None
    names: Sequence[str | int] | None = None
    items: Sequence[Any] | None = None

    def named(self, answers: pd.DataFrame) -> pd.DataFrame:
        """With each `input`, a row's number, as its name, and with its `id` if it has one."""
        rows = answers["input"].tolist()
        if self.ids is not None:
            answers = answers.assign(id=[self.ids[row] for row in rows])
        return answers.assign(input=[self.names[row] for row in rows]) if self.names else answers


def read_queries(path: Path, source: Source, reading: Reading) -> InputStream:
    """Texts or photos, where the run took those and the file has them, or else features."""
    suffix, wanted = path.suffix.lower(), source.feature_names or ()
    if source.backbone and suffix == ".txt" and (lines := _read_lines(path, source, reading)):
        return lines
    table = Table(path, {*sample_columns.KEYS, *map(plain, wanted), *vocabulary(wanted)}, reading)
    if source.backbone and suffix != ".npz" and (raw := _read_raw(table, source)):
        return raw
    return _read_features(table, wanted)


def _read_lines(path: Path, source: Source, reading: Reading) -> InputStream | None:
    """A text or a photo's path on each line."""
    lines = enumerate(map(str.strip, read_text(path, reading).split("\n")))
    items: dict[int, Any] = {place: line for place, line in lines if line}
    names = list(items.values())
    if not source.text:
        if not are_photo_names(names):
            return None
        items = {place: locate_photo(name, path.parent) for place, name in items.items()}
        if missing := [
            name for name, found in zip(names, items.values(), strict=True) if not found
        ]:
            raise InputError(f"{path}: there is no photo {listing(missing)} in {path.parent}.")
    return _encoded(
        pd.Series(items, dtype=object), None if source.text else names, path, source, reading
    )


def _read_raw(table: Table, source: Source) -> InputStream | None:
    """Every row is a row. One that is empty gets no answer, and is named."""
    if len(table.columns) == 1 and are_photo_names(table.header):
        table.keep_every_row()
        table.read_header_as_data()
        columns = table.columns
    else:
        columns = sample_columns.input_columns(table, source.text)
        if not columns:
            return None
        table.keep_every_row()
        require_headers(table)
    identifier, items, ids = table.find("id"), [], []
    identifier = columns[0] if identifier is None and not source.text else identifier
    for chunk in table.chunks([], blank_rows=True):
        cells = texts_in(chunk, columns) if source.text else photos_in(chunk, columns[0])
        for place in table.places(chunk)[cells == ""]:
            table.reading.pass_over(f"input {place}", "empty, so with no answer,", table.path)
        items.append(cells.set_axis(table.places(chunk))[(cells != "").to_numpy()])
        if identifier is not None:
            ids += chunk.text(identifier, required=False)[cells != ""].tolist()
    found = pd.concat(items) if items else pd.Series()
    return _encoded(found, None if identifier is None else ids, table.path, source, table.reading)


def _encoded(
    items: pd.Series, ids: list[str] | None, path: Path, source: Source, reading: Reading
) -> InputStream:
    from common.encoders.backbone import Backbones
    from common.encoders.texts import TextEncoder

    reading.read(path, counted(len(items), "text" if source.text else "photo"))
    encoder = TextEncoder.for_rows(source) if source.text else Backbones(source)
    if not isinstance(encoder, Backbones):
        encoder.warn_of_language(items.tolist())
    return InputStream(encoder.features(items.tolist()), ids, items.index.tolist(), items.tolist())


def _read_features(table: Table, wanted: Sequence[str]) -> InputStream:
    """Columns are matched by header where both sides have any."""
    headers, worded = [table.header[column] for column in table.columns], list[int]()
    is_data = table.header_is_data(table.columns) and not table.header_is_count(table.columns)
    if is_data and not set(headers) <= {name.partition("=")[0] for name in wanted}:
        table.read_header_as_data()
        columns = table.columns
    elif wanted and not _is_numbered(table, wanted):
        worded = table.categorical(table.columns, wanted)
        columns = _columns_by_header(table, wanted, worded)
        if not table.needs_numbers(columns):
            table.keep_every_row()
    else:
        label = table.find(*sample_columns.LABEL_HEADERS)
        columns = table.data_columns({label, sample_columns.split_column(table)})
    table.reading.read(table.path, counted(len(columns) + len(worded), "feature"))
    identifier, ids, places = table.find("id"), list[str](), array.array("q")

    def features(chunk: Chunk) -> np.ndarray:
        chunk = chunk.without_summaries(worded=worded)
        places.extend(table.places(chunk))
        if identifier is not None:
            ids.extend(chunk.text(identifier, required=False))
        if not worded:
            return chunk.numbers()
        frame = pd.DataFrame(chunk.numbers(), chunk.cells.index, table.names(columns))
        frame = frame.assign(**{table.header[c]: chunk.text(c, required=False) for c in worded})
        frame = categories.expanded(frame, wanted, 0)
        return frame.iloc[:, match_columns(frame, wanted, "feature")].to_numpy(np.float32)

    return InputStream(
        map(features, table.chunks(columns)), None if identifier is None else ids, places
    )


def _is_numbered(table: Table, wanted: Sequence[str]) -> bool:
    """Whether it is an .npz file's bare matrix, which has no headers to match."""
    last = table.columns[-len(wanted) :]
    return table.path.suffix.lower() == ".npz" and table.header_is_count(last)


def _columns_by_header(table: Table, wanted: Sequence[str], worded: Sequence[int]) -> list[int]:
    """The columns of numbers among the `wanted`, less those that `worded` columns expand to."""
    expanded = {n for c in worded for n in vocabulary(wanted)[plain(table.header[c])]}
    headed = [column for column in table.columns if table.header[column] and column not in worded]
    names, wanted = table.names(headed), [name for name in wanted if name not in expanded]
    with about(f"{table.path} ({counted(len(names), 'column')}, for a model of {len(wanted)})"):
        columns = [headed[n] for n in match_columns(names, wanted, "feature")]
    for column in sorted(set(headed) - set(columns)):
        if plain(table.header[column]) != "id":
            table.reading.pass_over(table.header[column], "not a feature of the model", table.path)
    return columns
