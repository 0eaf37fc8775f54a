"""A table's headers and first rows, and then its contents a block at a time."""

import functools
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pandas as pd

from common import numerals
from common.data import categories, roles
from common.data.vocabulary import vocabulary
from common.errors import InputError, about, decoding, listing
from common.names import plain
from common.readers.charsets import read_text
from common.readers.tables import formats, frames
from common.readers.tables.chunk import Chunk, as_text
from common.readers.tables.layout import SAMPLE_CHARACTERS, Keys, find_layout
from common.readers.tables.workbooks import workbook_text
from common.reading import Reading

_CHUNK_CELLS = 8_000_000


class Table:
    """A file in any of `formats.SUFFIXES`.

    Args:
        keys: Headers that, where present, tell the header row from a title above it.

    Attributes:
        header: The text above each column, which is empty for some.
        columns: The positions of the columns that hold anything, and are not to be ignored.
        sample: The first rows beneath the header, as text.
    """

    def __init__(
        self, path: Path, keys: Collection[str] = (), reading: Reading | None = None
    ) -> None:
        self.path, self.reading = path, reading or Reading()
        self.delimiter, self._header_row = ",", 0
        self._text: bytes | None = None
        self._end, self._notes = 0, list[str]()
        named = (self.reading.told, self.reading.remembered)
        self._keys = Keys(
            {*keys, *(plain(name) for each in named for name in (*each.used, *each.ignored))},
            {*{"text"}.intersection(keys), *(plain(name) for each in named for name in each.text)},
        )
        suffix = path.suffix.lower()
        with decoding(path, "a table"):
            if suffix in formats.FRAMES:
                self._open_frame()
            elif suffix in formats.WORKBOOKS:
                self._text = workbook_text(path, self.reading).replace("\r\n", "\n").encode()
                self._lay_out(",")
            else:
                self._text = read_text(path, self.reading).rstrip("\n").encode() + b"\n"
                self._lay_out(None)

    def _open_frame(self) -> None:
        frame = next(self._frames(_CHUNK_CELLS // 16), None)
        if frame is None or frame.empty:
            raise InputError(f"{self.path} is empty.")
        rows = as_text(frame.head(100)).to_numpy().tolist()
        self._take([str(name).strip() for name in frame], rows)

    def _lay_out(self, delimiter: str | None, every_row: bool = False) -> None:
        layout = find_layout(self._text or b"", self._keys, delimiter, every_row)
        if layout is None:
            raise InputError(f"{self.path} is empty.")
        self.delimiter, header, self._header_row, sample, self._notes, self._end = layout
        self._take(header, sample)

    def _take(self, header: list[str], sample: list[list[str]]) -> None:
        self.header, self._plain_header = header, list(map(plain, header))
        self.sample = [[cell[:SAMPLE_CHARACTERS] for cell in row] for row in sample]
        self._filled = [c for c in range(len(header)) if any(row[c] for row in (header, *sample))]
        ignored = self.reading.ignored
        self.columns = [c for c in self._filled if self._plain_header[c] not in ignored]
        if not self.columns:
            raise InputError(f"{self.path} has no column that is not ignored.")
        self.reading.headers.update(self._plain_header)
        self._plain_rows = [
            row for row in self.sample if not roles.is_summary_name(next(filter(None, row), ""))
        ] or self.sample

    def keep_every_row(self) -> None:
        """For a table whose rows need no number, so that any line could be one."""
        if self._text:
            with decoding(self.path, "a table"):
                self._lay_out(self.delimiter, every_row=True)

    def needs_numbers(self, columns: Sequence[int]) -> bool:
        """Whether every row has a value in one of these columns, as a note does not."""
        return any(all(self.cells(column)) for column in columns)

    def places(self, chunk: Chunk) -> pd.Index:
        """Where each row stands beneath the header, counting from 0."""
        return chunk.cells.index - self._header_row - 1

    def find(self, *names: str) -> int | None:
        """The position of the column with the first of these headers that any has."""
        for name in names:
            found = [column for column in self.columns if self._plain_header[column] == name]
            if len(found) > 1:
                raise InputError(f"{self.path} has more than one {name!r} column.")
            if found:
                return found[0]
        return None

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

    def data_columns(
        self, reserved: Collection[int | None], known: Collection[str] = ()
    ) -> list[int]:
        """The columns of features or attributes: not `reserved`, and always those `known`."""
        sure = {*map(plain, known), *vocabulary(list(known))}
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
            headers = vocabulary(known)
            return [c for c in columns if self._plain_header[c] in headers]
        words = [c for c in columns if not any(map(numerals.is_number, self.cells(c)[:2]))]
        cells = {column: set(self.cells(column)) for column in words}
        if answers := [c for c in words if numerals.are_answers(cells[c] - {""})]:
            for chunk in self.chunks(
                sorted(set(columns) - set(words))
            ):  # A column of F could go on with M.
                is_row = ~chunk.begins_as_summary()
                for column in answers:
                    cells[column].update(chunk.text(column, required=False)[is_row].unique())
        return [column for column in words if categories.are_categories(cells[column])]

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
        self._take(self.header, [self.header, *self.sample])
        self._header_row -= 1

    def chunks(self, numeric: Sequence[int], blank_rows: bool = False) -> Iterator[Chunk]:
        """Blocks of rows, with the `numeric` columns as numbers and the others as text."""
        mark = numerals.settled_mark(row[column] for row in self.sample for column in numeric)
        unheaded, done = sorted(set(range(len(self.header) + 1)) - set(self._filled)), 0
        for note in self._notes:
            self.reading.pass_over(note, "a note", self.path)
        with decoding(self.path, "a table"):
            for cells in self._parse(numeric, mark) if self._text else self._frames(_CHUNK_CELLS):
                cells = cells.copy()  # which joins the parser's many arrays into one for each type
                cells.columns = pd.RangeIndex(cells.shape[1])
                cells.index = pd.RangeIndex(len(cells)) + done + self._header_row + 1
                done += len(cells)
                chunk = Chunk(self, cells if blank_rows else cells.dropna(how="all"), numeric, mark)
                for column in cells.columns.intersection(unheaded):
                    if len(stray := cells[column].dropna()):
                        raise chunk.error(stray.index[0], column, self.no_header)
                if len(chunk.cells):
                    yield chunk

    @property
    def no_header(self) -> str:
        mark = "commas" if self.delimiter == "," else repr(self.delimiter)
        return f"This cell has no header. A text that holds {mark} goes in quotation marks."

    def _frames(self, cells: int) -> Iterator[pd.DataFrame]:
        if self.path.suffix.lower() == ".parquet":
            return frames.parquet_frames(self.path, cells, self.reading)
        return iter([self._whole_frame])

    @functools.cached_property
    def _whole_frame(self) -> pd.DataFrame:
        if self.path.suffix.lower() in formats.JSON:
            return frames.json_frame(self.path, self.reading)
        return frames.npz_frame(self.path)

    def _parse(self, numeric: Sequence[int], mark: str | None) -> Iterator[pd.DataFrame]:
        """pandas reads the numbers itself once their decimal mark is beyond doubt."""
        width = len(self.header)
        native = set(numeric) if mark or self.delimiter == "," else set()
        return pd.read_csv(
            io.BytesIO((self._text or b"")[: self._end]),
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
