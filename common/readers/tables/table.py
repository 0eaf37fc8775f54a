"""A table's headers and first rows, and then its contents a block at a time."""

from __future__ import annotations

import dataclasses
import functools
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from common import numerals
from common.data import categories, roles
from common.data.arrays import LARGEST
from common.errors import InputError, about, decoding, listing
from common.names import plain
from common.readers.charsets import read_text
from common.readers.tables import formats
from common.readers.tables.layout import find_layout
from common.reading import Reading

_CHUNK_CELLS = 8_000_000


class Table:
    """A file in any of `formats.SUFFIXES`.

    Args:
        keys: Headers that, where present, tell the header row from a title above it.

    Attributes:
        header: The text above each column, which is empty for some.
        columns: The positions of the columns that hold anything.
        sample: The first rows beneath the header, as text.
    """

    def __init__(
        self, path: Path, keys: Collection[str] = (), reading: Reading | None = None
    ) -> None:
        self.path, self.reading = path, reading or Reading()
        self.delimiter, self._header_row = ",", 1
        self._text: bytes | None = None
        with decoding(path, "a table"):
            if path.suffix.lower() in formats.FRAMES:
                self._open_frame()
            else:
                self._open_text(keys)
        rows = (self.header, *self.sample)
        self.columns = [c for c in range(len(self.header)) if any(row[c] for row in rows)]

    def _open_frame(self) -> None:
        frame = next(formats.frames(self.path, _CHUNK_CELLS // 16), None)
        if frame is None:
            raise InputError(f"{self.path} is empty.")
        self.header = [str(name).strip() for name in frame]
        self.sample = _as_text(frame.head(100)).to_numpy().tolist()

    def _open_text(self, keys: Collection[str]) -> None:
        is_workbook = self.path.suffix.lower() in formats.WORKBOOKS
        text = (
            formats.workbook_text(self.path, self.reading) if is_workbook else read_text(self.path)
        )
        encoded = (
            text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        ).encode()
        layout = find_layout(encoded, keys, "," if is_workbook else None)
        if layout is None:
            raise InputError(f"{self.path} is empty.")
        self.delimiter, self.header, self._header_row, self.sample, notes, end = layout
        self._text = encoded[:end]
        for note in notes:
            self.reading.pass_over(note, "a note", self.path)

    def find(self, *names: str) -> int | None:
        """The position of the column with the first of these headers that any has."""
        for name in names:
            found = [column for column in self.columns if self._plain_header[column] == name]
            if len(found) > 1:
                raise InputError(f"{self.path} has more than one {name!r} column.")
            if found:
                return found[0]
        return None

    @functools.cached_property
    def _plain_header(self) -> list[str]:
        return list(map(plain, self.header))

    def require(self, *names: str) -> int:
        column = self.find(*names)
        if column is None:
            raise InputError(
                f"{self.path} has no {names[0]!r} column. "
                f"Its header, on row {self._header_row}, has {listing(self.header)}."
            )
        return column

    def names(self, columns: Sequence[int]) -> list[str]:
        """The headers of these columns, which must all have one, and each its own."""
        names = [self.header[column] for column in columns]
        if "" in names:
            raise InputError(f"{self.path}: column {columns[names.index('')] + 1} has no header.")
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{self.path} has more than one column called {listing(twice)}.")
        return names

    def cells(self, column: int) -> list[str]:
        """A column's cells in the sample, less any row of totals."""
        return [row[column] for row in self._plain_rows]

    @functools.cached_property
    def _plain_rows(self) -> list[list[str]]:
        def is_summary(row: list[str]) -> bool:
            first = plain(next(filter(None, row), ""))
            return bool(roles.TOTAL.fullmatch(first) or roles.STATISTIC.fullmatch(first))

        return [row for row in self.sample if not is_summary(row)] or self.sample

    def data_columns(
        self, reserved: Collection[int | None], known: Collection[str] = ()
    ) -> list[int]:
        """The columns of features or attributes: not `reserved`, and always those `known`."""
        sure = {*map(plain, known), *categories.vocabulary(list(known))}
        candidates, kept = [c for c in self.columns if c not in reserved], list[int]()
        for column in candidates:
            header, leading = self.header[column], not kept and column != candidates[-1]
            with about(self.path):
                is_sure = self._plain_header[column] in sure
                reason = not is_sure and roles.reason_to_pass_over(
                    header, self.cells(column), leading
                )
            if reason and (header or not kept):  # Only an index goes without a header.
                self.reading.pass_over(header or f"column {column + 1}", reason, self.path)
            else:
                kept.append(column)
        return kept

    def categorical(self, columns: Sequence[int], known: Sequence[str] = ()) -> list[int]:
        """Those of `columns` that hold categories, by their cells or a model's `known` names."""
        if known:
            headers = categories.vocabulary(known)
            return [c for c in columns if self._plain_header[c] in headers]
        return [
            c
            for c in columns
            if not all(numerals.is_number(cell) for cell in self.cells(c)[:2])
            and not {cell.lower() for cell in self.cells(c)}
            <= set(self.ticks) | numerals.CROSSES | {""}
            and categories.are_categories(self.cells(c))
        ]

    def header_is_data(self, columns: Sequence[int]) -> bool:
        """Whether what stands above these columns is like what stands in them."""

        def is_like_its_column(column: int) -> bool:
            header = self.header[column]
            if numerals.is_word_value(header) or not header:
                return not any(map(numerals.is_number, self.cells(column)))
            return numerals.is_number(header)

        return self._text is not None and all(map(is_like_its_column, columns))

    def header_is_count(self, columns: Sequence[int]) -> bool:
        """Whether these columns are headed 0, 1, 2 or 1, 2, 3, as pandas and people do."""
        names = [self.header[column] for column in columns]
        return any(names == [str(start + n) for n in range(len(names))] for start in (0, 1))

    def read_header_as_data(self) -> None:
        self.sample.insert(0, self.header)
        self._header_row -= 1

    def chunks(self, numeric: Sequence[int]) -> Iterator[Chunk]:
        """Blocks of rows, with the `numeric` columns as numbers and the others as text."""
        mark = numerals.settled_mark(row[column] for row in self.sample for column in numeric)
        unheaded = sorted(set(range(len(self.header) + 1)) - set(self.columns))
        with decoding(self.path, "a table"):
            for cells in self._parse(numeric, mark) if self._text else self._frames():
                cells = cells.copy()  # which joins the parser's many arrays into one for each type
                cells.index += self._header_row + 1
                chunk = Chunk(self, cells.dropna(how="all"), numeric, mark)
                for column in cells.columns.intersection(unheaded):
                    if len(stray := cells[column].dropna()):
                        raise chunk.error(stray.index[0], column, "This cell has no header.")
                if len(chunk.cells):
                    yield chunk

    def _frames(self) -> Iterator[pd.DataFrame]:
        done = 0
        for frame in formats.frames(self.path, _CHUNK_CELLS):
            frame.index, frame.columns = frame.index + done, pd.RangeIndex(frame.shape[1])
            done += len(frame)
            yield frame

    def _parse(self, numeric: Sequence[int], mark: str | None) -> Iterator[pd.DataFrame]:
        """pandas reads the numbers itself once their decimal mark is beyond doubt."""
        width = len(self.header)
        native = set(numeric) if mark or self.delimiter == "," else set()
        return pd.read_csv(
            io.BytesIO(self._text or b""),
            sep=self.delimiter,
            skiprows=self._header_row,
            names=range(width + 1),
            dtype={column: str for column in range(width + 1) if column not in native},
            decimal=mark or ".",
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=max(1, _CHUNK_CELLS // width),
        )

    @functools.cached_property
    def ticks(self) -> dict[str, float]:
        """The value of each mark, blank included, in the table's columns of ticks, if any."""
        marks = numerals.TICKS | numerals.LETTER_X | numerals.CROSSES | {""}
        columns = ({cell.lower() for cell in self.cells(column)} for column in self.columns)
        used = set[str]().union(*(cells for cells in columns if cells <= marks))
        if used & numerals.TICKS and used & numerals.LETTER_X and "" in used:
            raise InputError(f"{self.path} has ticks, blanks and x, which could mean yes or no.")
        ticks = numerals.TICKS if used & numerals.TICKS else numerals.LETTER_X
        return {mark: float(mark in ticks) for mark in marks} if used & ticks else {}


def _as_text(cells: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return cells.astype(str).mask(cells.isna(), "")


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Some rows of a table, indexed by their numbers in a spreadsheet."""

    table: Table
    cells: pd.DataFrame
    numeric: Sequence[int]
    mark: str | None

    def error(self, row: int, column: int, problem: str) -> InputError:
        name = self.table.header[column] if column < len(self.table.header) else ""
        where = repr(name) if name else column + 1
        return InputError(f"{self.table.path}, row {row}, column {where}: {problem}")

    def without_summaries(self, pattern: re.Pattern[str], spared: pd.Series | bool) -> Chunk:
        """Less the rows, other than those `spared`, whose first cell matches `pattern`."""
        leading = [_as_text(self.cells[column]) for column in self.table.columns[:3]]
        names = functools.reduce(lambda left, right: left.mask(left == "", right), leading)
        found = [name for name in names.unique() if pattern.fullmatch(plain(name))]
        dropped = names.isin(found) & np.logical_not(spared)
        for name in names[dropped]:
            self.table.reading.pass_over(name, "a summary row", self.table.path)
        return dataclasses.replace(self, cells=self.cells[~dropped]) if dropped.any() else self

    def text(self, column: int, required: bool = True) -> pd.Series:
        texts = _as_text(self.cells[column]).str.strip()
        if required and (texts == "").any():
            raise self.error(texts.index[texts == ""][0], column, "The cell is empty.")
        return texts

    def numbers(self, blanks: bool = False) -> np.ndarray:
        """`[rows, numeric columns]` as float32: all finite, but for NaN in any `blanks`."""
        cells = self.cells[list(self.numeric)]
        native = np.array([dtype.kind in "biuf" for dtype in cells.dtypes], bool)
        values = np.empty(cells.shape, order="F")  # as pandas holds them
        values[:, native] = cells.loc[:, native].to_numpy(float, na_value=np.nan)
        texts = {n: _as_text(cells.iloc[:, n]) for n in np.flatnonzero(~native).tolist()}
        distinct = {cell for column in texts.values() for cell in column.unique()}
        mark = self.mark or numerals.settled_mark(sorted(distinct))
        mark = mark or numerals.customary_mark(distinct, self.table.delimiter)
        for position, column in texts.items():
            values[:, position] = self._parsed(
                column.mask(column.map(numerals.is_unknown), "") if blanks else column,
                self.numeric[position],
                mark,
            )
        if values.min(initial=0) > -LARGEST and values.max(initial=0) < LARGEST:
            return values.astype(np.float32, order="C")
        if np.isnan(values).any() and self.table.ticks:
            values[:, np.isnan(values).all(axis=0)] = 0  # a column of ticks that has none
        faults = np.argwhere(~(np.abs(values) < LARGEST) & ~(np.isnan(values) & blanks))
        if len(faults):
            row, position = faults[0]
            empty = np.isnan(values[row, position])
            problem = "The cell is empty." if empty else f"The number is not below {LARGEST:g}."
            raise self.error(cells.index[row], self.numeric[position], problem)
        return values.astype(np.float32, order="C")

    def _parsed(self, texts: pd.Series, column: int, mark: str | None) -> pd.Series:
        distinct = texts.drop_duplicates()
        marks = [cell.strip().lower() for cell in distinct]
        if not any(map(numerals.is_number, marks)) and set(marks) <= set(self.table.ticks):
            return texts.str.strip().str.lower().map(self.table.ticks)
        values = {}
        for row, cell in distinct.items():
            try:
                values[cell] = numerals.parse_number(cell, mark) if cell.strip() else np.nan
            except InputError as error:
                raise self.error(row, column, str(error)) from None
        return texts.map(values)
