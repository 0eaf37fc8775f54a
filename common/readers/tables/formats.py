"""Workbooks as delimited text, and .parquet and .npz files as data frames."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from common.errors import InputError, listing
from common.limits import check_limit
from common.names import plain
from common.numerals import is_value
from common.readers.npy import read_npz
from common.reading import Reading

TEXTS, WORKBOOKS, FRAMES = (".csv", ".tsv", ".txt"), (".xlsx", ".xls", ".ods"), (".parquet", ".npz")
SUFFIXES = (*TEXTS, *WORKBOOKS, *FRAMES)
Span = tuple[tuple[int, int], tuple[int, int]]  # a range's first and last row and column
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_INDEX = "__index_level_"  # how pandas saves an index that has no name


def workbook_text(path: Path, reading: Reading) -> str:
    """The workbook's one visible table, as CSV."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_limit("unpacked bytes", sum(member.file_size for member in archive.infolist()))
    is_ods = path.suffix.lower() == ".ods"
    with CalamineWorkbook.from_path(path) as book:
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in visible
        }
        everything = book.sheet_names
    tables = [name for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1]
    chosen = [name for name in tables if plain(name) == plain(path.stem)] or tables or visible[:1]
    if len(chosen) > 1:
        raise InputError(
            f"{path} has several sheets: {listing(chosen)}. Call the one to read {path.stem!r}."
        )
    for name in everything:
        if name != chosen[0]:
            reading.pass_over(name, "another sheet", path)
    text = io.StringIO()
    sheet = sheets[chosen[0]]
    merged = _ods_merges(path, chosen[0]) if is_ods else sheet.merged_cell_ranges
    csv.writer(text).writerows(_cells(sheet, merged or ()))
    return text.getvalue()


def _ods_merges(path: Path, sheet: str) -> Iterator[Span]:
    """calamine gives the merged cells of Excel's formats only."""

    def count(element: ElementTree.Element, attribute: str) -> int:
        return int(element.get(f"{_ODS}number-{attribute}", 1)) or 1

    with zipfile.ZipFile(path) as archive:
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_ODS}table")
    top = 0
    for row in next(t for t in tables if t.get(f"{_ODS}name") == sheet).iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if max(height, width) > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")


def _cells(sheet: Any, merged: Iterable[Span]) -> list[list[str]]:
    """A merged cell fills the rows that it spans and, if it holds a value, the columns too."""
    check_limit("cells in a sheet", (sheet.total_height + 1) * (sheet.total_width + 1))
    rows = [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, right) in merged:
        if top < len(rows) and left < len(rows[top]):
            cell = rows[top][left]
            span = min(right + 1, len(rows[top])) - left if is_value(cell) else 1
            for row in rows[top : bottom + 1]:
                if row[left] not in ("", cell):  # pandas overstates its spans in .ods files.
                    break
                row[left : left + span] = [cell] * span
    return rows


def _as_text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())


def frames(path: Path, cells: int) -> Iterator[pd.DataFrame]:
    """A .parquet file about `cells` cells at a time, or a whole .npz file."""
    if path.suffix.lower() == ".npz":
        yield _npz_frame(path)
        return
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        for batch in file.iter_batches(max(1, cells // len(file.schema_arrow))):
            columns = [column for _, column in batch.to_pandas(ignore_metadata=True).items()]
            index = [c.rename("") for c in columns if c.name.startswith(_INDEX)]
            others = [_unpacked(c) for c in columns if not c.name.startswith(_INDEX)]
            yield pd.concat([*index, *others], axis=1)


def _unpacked(column: pd.Series) -> pd.Series | pd.DataFrame:
    """A column of vectors as a column for each position."""
    if isinstance(column.iloc[0], np.ndarray):
        return pd.DataFrame(np.stack(column.tolist())).add_prefix(f"{column.name}_")
    return column


def _npz_frame(path: Path) -> pd.DataFrame:
    """Each vector is a column under its key, and the one matrix has numbered columns."""
    arrays = read_npz(path)
    matrices = [key for key, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1]
    if len(matrices) != 1:
        raise InputError(f"{path} must hold one matrix. It has {listing(matrices) or 'none'}.")
    matrix = pd.DataFrame(arrays.pop(matrices[0]))
    headers = [key for key in arrays if plain(key) in ("attribute names", "feature names")]
    if headers:
        matrix.columns = pd.Index(arrays.pop(headers[0]).astype(str))
    if odd := [key for key, array in arrays.items() if array.size != len(matrix)]:
        raise InputError(f"{path}: {listing(odd)} must have a value for each of the matrix's rows.")
    vectors = {
        key: array.ravel().astype(str) if array.dtype.kind == "S" else array.ravel()
        for key, array in arrays.items()
    }
    return pd.concat([pd.DataFrame(vectors), matrix], axis=1)
