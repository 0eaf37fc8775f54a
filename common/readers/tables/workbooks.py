"""Workbooks as delimited text."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from common.errors import InputError, listing
from common.limits import check_limit
from common.names import plain
from common.numerals import is_value
from common.reading import Reading

Span = tuple[tuple[int, int], tuple[int, int]]  # a range's first and last row and column
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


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
