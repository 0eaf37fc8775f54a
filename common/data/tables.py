"""The one table reader: CSV, TSV and .xlsx, as people really save them."""

from __future__ import annotations

import contextlib
import csv
import dataclasses
import functools
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from common.arrays import LARGEST
from common.data.numbers import decimal_mark, is_number, is_value, parse_number
from common.errors import InputError, decoding, listing
from common.limits import check_limit
from common.names import plain

SUFFIXES = (".csv", ".tsv", ".xlsx")
_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 100
_CHUNK_CELLS = 4_000_000
_INDEX_HEADER = re.compile(r"unnamed: 0(\.\d+)?|index|level 0")
_NOTES_HEADER = re.compile(r"(note|remark|comment|description)s?")
_WITHOUT_MARK = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}


class Table:
    """A table's layout, found from its first rows. `chunks` then streams its contents.

    Args:
        path: The file.
        keys: Headers that, where present, tell the header row from a title above it.

    Attributes:
        header: The text above each column, which is empty for some.
        columns: The positions of the columns that hold anything, less notes and pandas indices.
        indices: The positions of the last: a table gains one each time pandas saves it.
        sample: The first rows beneath the header, as text.
    """

    def __init__(self, path: Path, keys: Collection[str] = ()) -> None:
        self.path = path
        with decoding(path, "a table"):
            self._open = _text_opener(path)
            self._delimiter, rows = max(
                ((delimiter, self._first_rows(delimiter)) for delimiter in _DELIMITERS),
                key=lambda split: _regularity(split[1], keys),
            )
        if not rows:
            raise InputError(f"{path} is empty.")
        self._header_line = _header_line(rows, keys)
        width = max(len(cells) for line, cells in rows.items() if line >= self._header_line)
        padded = [cells + [""] * (width - len(cells)) for cells in rows.values()]
        self.header, *self.sample = padded[list(rows).index(self._header_line) :]
        self._skip = self._header_line
        self.columns = [c for c in range(width) if any(r[c] for r in (self.header, *self.sample))]
        self._notes = [column for column in self.columns[1:] if self._is_notes(column)]
        self.columns = [column for column in self.columns if column not in self._notes]
        self.indices: list[int] = []
        while len(self.columns) > 1 and self._is_index(plain(self.header[self.columns[0]])):
            self.indices.append(self.columns.pop(0))

    def _is_notes(self, column: int) -> bool:
        """Whether it is headed as notes and holds no value, as a count of comments would."""
        named = _NOTES_HEADER.fullmatch(plain(self.header[column]))
        return bool(named) and not any(is_value(row[column]) for row in self.sample)

    def _is_index(self, header: str) -> bool:
        return bool(_INDEX_HEADER.fullmatch(header)) if header else not self.indices

    def _first_rows(self, delimiter: str) -> dict[int, list[str]]:
        """The first rows that hold anything, by their number in a spreadsheet."""
        with self._open() as text, contextlib.suppress(csv.Error):
            records = enumerate(csv.reader(text, delimiter=delimiter, skipinitialspace=True), 1)
            filled = ((n, [c.strip() for c in r]) for n, r in records if "".join(r).strip())
            return dict(itertools.islice(filled, _SAMPLE_ROWS))
        return {}

    def find(self, *names: str) -> int | None:
        """The position of the column with one of these headers."""
        found = [column for column in self.columns if plain(self.header[column]) in names]
        if len(found) > 1:
            raise InputError(f"{self.path} has more than one {names[0]!r} column.")
        return found[0] if found else None

    def require(self, name: str) -> int:
        column = self.find(name)
        if column is None:
            raise InputError(
                f"{self.path} has no {name!r} column. "
                f"Its header, on row {self._header_line}, has {listing(self.header)}."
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

    def header_is_data(self, columns: Sequence[int]) -> bool:
        """Whether numbers stand above these columns, other than the columns' own count."""
        names = [self.header[column] for column in columns]
        counts = [[str(start + n) for n in range(len(names))] for start in (0, 1)]
        return all(map(is_number, names)) and names not in counts

    def read_header_as_data(self) -> None:
        self.sample.insert(0, self.header)
        self._skip -= 1

    def chunks(self, numeric: Sequence[int]) -> Iterator[Chunk]:
        """Blocks of rows, with the `numeric` columns as numbers and the others as text."""
        decimal = decimal_mark((row[c] for row in self.sample for c in numeric), self._delimiter)
        width = len(self.header)
        textual = sorted(set(range(width)) - set(numeric))
        unused = sorted(set(textual) - {*self.columns, *self.indices, *self._notes})
        with decoding(self.path, "a table"), self._open() as text:
            for _ in itertools.islice(csv.reader(text, delimiter=self._delimiter), self._skip):
                pass
            for cells in pd.read_csv(
                text,
                sep=self._delimiter,
                names=range(width + 1),
                dtype=dict.fromkeys([*textual, width], str),
                decimal=decimal or ".",
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=max(1, _CHUNK_CELLS // width),
            ):
                cells.index += self._skip + 1
                cells = cells.dropna(how="all")
                chunk = Chunk(self, cells, numeric, decimal)
                for column in [*unused, width]:
                    if len(stray := cells[column].dropna()):
                        raise chunk.error(stray.index[0], column, "This cell has no header.")
                if len(cells):
                    yield chunk


@dataclasses.dataclass
class Chunk:
    """Some rows of a table, indexed by their numbers in a spreadsheet."""

    table: Table
    cells: pd.DataFrame
    numeric: Sequence[int]
    decimal: str | None

    def error(self, row: int, column: int, problem: str) -> InputError:
        name = self.table.header[column] if column < len(self.table.header) else ""
        where = repr(name) if name else column + 1
        return InputError(f"{self.table.path}, row {row}, column {where}: {problem}")

    def text(self, column: int, required: bool = True) -> pd.Series:
        values = self.cells[column].fillna("").str.strip()
        if required and (values == "").any():
            raise self.error(values.index[values == ""][0], column, "The cell is empty.")
        return values

    def numbers(self) -> np.ndarray:
        """`[rows, numeric columns]` as float32, all finite."""
        cells = self.cells[list(self.numeric)]
        for column, dtype in cells.dtypes.items():
            if dtype.kind not in "biuf":  # Not all as pandas expects, so read it cell by cell.
                cells[column] = [self._parse(row, column, x) for row, x in cells[column].items()]
        values = cells.to_numpy(float)
        for row, column in np.argwhere(~(np.abs(values) < LARGEST))[:1]:
            empty = np.isnan(values[row, column])
            problem = "The cell is empty." if empty else f"The number is not below {LARGEST:g}."
            raise self.error(cells.index[row], self.numeric[column], problem)
        return np.ascontiguousarray(values, np.float32)

    def _parse(self, row: int, column: int, cell: object) -> float:
        try:
            return parse_number("" if pd.isna(cell) else str(cell), self.decimal)
        except InputError as error:
            raise self.error(row, column, str(error)) from None


def _text_opener(path: Path) -> Callable[[], TextIO]:
    if path.suffix.lower() == ".xlsx":
        return functools.partial(io.StringIO, _sheet(path).to_csv(header=False, index=False))
    with path.open("rb") as file:
        start = file.read(2**20) + file.readline(2**20)
    start += b"\n" * (len(start) % 2)  # whole UTF-16 units
    encoding = UnicodeDammit(start, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"
    return functools.partial(path.open, "r", encoding=_WITHOUT_MARK.get(encoding, encoding))


def _sheet(path: Path) -> pd.DataFrame:
    with zipfile.ZipFile(path) as archive:
        check_limit("unpacked bytes", sum(member.file_size for member in archive.infolist()))
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    tables = {name: sheet for name, sheet in sheets.items() if min(sheet.shape) > 1} or sheets
    chosen = [name for name in tables if plain(name) == plain(path.stem)] or list(tables)
    if len(chosen) > 1:
        raise InputError(
            f"{path} has several sheets: {listing(chosen)}. Call the one to read {path.stem!r}."
        )
    return tables[chosen[0]]


def _extent(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells, 1) if cell)


def _has_key(cells: list[str], keys: Collection[str]) -> bool:
    return any(plain(cell) in keys for cell in cells[:8] + cells[-8:])


def _regularity(rows: dict[int, list[str]], keys: Collection[str]) -> tuple[bool, bool, int]:
    """How table-like rows look. The right delimiter shows the keys and gives rows of one width."""
    width, count = max(Counter(map(len, rows.values())).items(), key=_by_count, default=(0, 0))
    keyed = any(_has_key(cells, keys) for cells in list(rows.values())[:20])
    return keyed, bool(rows), count if width > 1 else 0


def _by_count(item: tuple[int, int]) -> tuple[int, int]:
    return item[::-1]


def _header_line(rows: dict[int, list[str]], keys: Collection[str]) -> int:
    """The first row that is about as wide as the table, by preference one that has a key."""
    extent, _ = max(Counter(map(_extent, rows.values())).items(), key=_by_count)
    filled = {line: sum(map(bool, cells)) for line, cells in rows.items()}
    usual = float(np.median(list(filled.values())))
    wide = [line for line in rows if filled[line] > usual / 2] or list(rows)
    keyed = [line for line in wide[:20] if _has_key(rows[line], keys)]
    whole = [line for line in wide[:1] if filled[line] > 2] + [
        line for line in wide if _extent(rows[line]) >= extent
    ]
    return (keyed or whole or wide)[0]
