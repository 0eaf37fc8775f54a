"""A block of a table's rows, as text and as numbers."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from common import numerals
from common.data import roles
from common.data.arrays import LARGEST
from common.errors import InputError
from common.reading import Reading


class Heading(Protocol):
    """What a chunk needs of its table."""

    path: Path
    reading: Reading
    header: list[str]
    columns: list[int]
    delimiter: str

    @property
    def ticks(self) -> Mapping[str, float]: ...


def as_text(cells: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return cells.astype(str).mask(cells.isna(), "")


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Some rows of a table, indexed by their numbers in a spreadsheet."""

    table: Heading
    cells: pd.DataFrame
    numeric: Sequence[int]
    mark: str | None

    def error(self, row: int, column: int, problem: str) -> InputError:
        name = self.table.header[column] if column < len(self.table.header) else ""
        where = repr(name) if name else column + 1
        return InputError(f"{self.table.path}, row {row}, column {where}: {problem}")

    def rows(self, kept: pd.Series | np.ndarray) -> Chunk:
        return self if kept.all() else dataclasses.replace(self, cells=self.cells[kept])

    def without_summaries(
        self, spared: pd.Series | None = None, worded: Sequence[int] = ()
    ) -> Chunk:
        """Less the rows that begin as a summary does, with `Total` or the like, and are no sample.

        Such a row's numbers cannot be read, or are the sum or a statistic of those above it.

        Args:
            spared: Whether each row is known to be a sample.
            worded: Columns of categories, in which such a name is one of them.
        """
        suspects = self.begins_as_summary(worded)
        if spared is not None:
            suspects = suspects & ~spared[self.cells.index].to_numpy()
        if not self.numeric or not suspects.any():
            return self
        names, kept, start = self._leading(worded), np.ones(len(self.cells), bool), 0
        values = np.zeros((len(names), len(self.numeric)))
        values[~suspects] = self.rows(~suspects).numbers(blanks=True)
        for row in np.flatnonzero(suspects).tolist():
            try:
                values[row] = self.rows(np.arange(len(names)) == row).numbers(blanks=True)[0]
                spans = (values[first:row][kept[first:row]] for first in (0, start))
                kept[row] = not any(
                    roles.summarises(names.iloc[row], values[row], s) for s in spans
                )
            except InputError:
                kept[row] = False
            if not kept[row]:
                self.table.reading.pass_over(names.iloc[row], "a summary row", self.table.path)
                start = row + 1
        return self.rows(kept)

    def begins_as_summary(self, worded: Sequence[int] = ()) -> np.ndarray:
        names = self._leading(worded)
        return names.isin(list(filter(roles.is_summary_name, names.unique().tolist()))).to_numpy()

    def _leading(self, worded: Sequence[int] = ()) -> pd.Series:
        """Each row's first filled cell, or a space if that is a category or a number."""

        def names(column: int) -> pd.Series:
            cells = self.cells[column]
            is_name = column not in worded and cells.dtype.kind not in "biuf"
            return as_text(cells) if is_name else cells.notna().map({True: " ", False: ""})

        cells = map(names, self.table.columns[:3])
        return functools.reduce(lambda left, right: left.mask(left == "", right), cells)

    def text(self, column: int, required: bool = True) -> pd.Series:
        texts = as_text(self.cells[column]).str.strip()
        if required and (texts == "").any():
            raise self.error(texts.index[texts == ""][0], column, "The cell is empty.")
        return texts

    def numbers(self, blanks: bool = False) -> np.ndarray:
        """`[rows, numeric columns]` as float32: all finite, but for NaN in any `blanks`."""
        cells = self.cells[list(self.numeric)]
        native = np.array([dtype.kind in "biuf" for dtype in cells.dtypes], bool)
        values = np.empty(cells.shape, order="F")  # as pandas holds them
        values[:, native] = cells.loc[:, native].to_numpy(float, na_value=np.nan)
        texts = {n: as_text(cells.iloc[:, n]) for n in np.flatnonzero(~native).tolist()}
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
