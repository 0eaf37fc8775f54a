"""Where the table lies in a text: its delimiter, its header, and any notes beneath it."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from statistics import median
from typing import NamedTuple

import pandas as pd

from common.names import plain
from common.numerals import is_value

Lines = dict[int, list[str]]  # the rows that hold anything, by their number in a spreadsheet

_DELIMITERS = "\t;,| "
_NO_DELIMITER = "\x1f"  # for a table of one column
_TITLE_ROWS = 20  # above the header, or beneath the table, at most
_SAMPLE_CELLS = 20_000
SAMPLE_CHARACTERS = 500  # of each cell: enough to tell what its column holds
_NOTE = re.compile(r"[*†‡]+ ?\w+ |# |(notes?|sources?|legend|key|n\.?b\.?) ?:", re.I)


class Layout(NamedTuple):
    """Rows are numbered from 1, as in a spreadsheet, and all are padded to one width.

    Attributes:
        sample: The first rows beneath the header.
        notes: The start of each line above or beneath the table.
        end: The position in the text at which those beneath it begin.
    """

    delimiter: str
    header: list[str]
    header_row: int
    sample: list[list[str]]
    notes: list[str]
    end: int


class Keys(NamedTuple):
    """Headers to look for, in plain form. Those of `texts` stand above cells of any content."""

    others: Collection[str]
    texts: Collection[str] = ()


def find_layout(
    text: bytes, keys: Keys, delimiter: str | None, every_row: bool = False
) -> Layout | None:
    """`text` is UTF-8 whose lines end in a line feed.

    Args:
        every_row: Whether any line beneath the header could be a row, so that none is a
            sub-heading or a note.
    """
    with _cells_of_any_length():
        layout = _find_layout(text, keys, delimiter or _delimiter(text, keys), every_row)
        if layout and every_row:
            _check_quotes(text, layout.delimiter)
    return layout


@contextlib.contextmanager
def _cells_of_any_length() -> Iterator[None]:
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _delimiter(text: bytes, keys: Keys) -> str:
    top = next(iter(_first_lines(text, _NO_DELIMITER, 1).values()), [""])
    if plain(top[0]) in keys.texts:
        return _NO_DELIMITER
    return max(_DELIMITERS, key=lambda d: _regularity(text, d, {*keys.others, *keys.texts}))


def _check_quotes(text: bytes, delimiter: str) -> None:
    """A stray quotation mark would join all the rows up to the next one into one cell."""
    lines = io.StringIO(text.decode() if b'"' in text else "").readlines()
    records, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    for _ in records:
        if records.line_num > start + 1:
            try:
                next(csv.reader(lines[start : records.line_num], records.dialect, strict=True))
            except csv.Error:
                raise ValueError(
                    f"a quotation mark on line {start + 1} is not closed. Put that cell in "
                    "quotation marks, and double those within it"
                ) from None
        start = records.line_num


def _find_layout(text: bytes, keys: Keys, delimiter: str, every_row: bool) -> Layout | None:
    lines = _first_lines(text, delimiter, 2 * _TITLE_ROWS)
    if not lines:
        return None
    first = header_row = _header_row(lines, keys)
    while not every_row and _continues_header(lines, header_row + 1, lines[first]):
        header_row += 1
    while first - 1 in lines and _heads_groups(lines[first - 1], lines[first]):
        first -= 1
    header = _joined([lines[row] for row in range(first, header_row + 1)])
    titles = [next(filter(None, cells))[:30] for row, cells in lines.items() if row < first]
    body = [cells for row, cells in lines.items() if row > header_row]
    if delimiter in " \t" and body and all(_extent(cells) == len(header) + 1 for cells in body):
        header = ["", *header]  # R writes no header above its row names.
    notes, end = ([], len(text)) if every_row else _footer(text, delimiter, body)
    count = header_row + min(max(_SAMPLE_CELLS // len(header), 30), 1000)
    lines = _first_lines(text, delimiter, count, end)
    sample = [cells for row, cells in lines.items() if row > header_row]
    width = max(map(len, [header, *sample]))
    header, *sample = (cells + [""] * (width - len(cells)) for cells in [header, *sample])
    return Layout(delimiter, header, header_row, sample, titles + notes, end)


def _first_lines(text: bytes, delimiter: str, count: int, end: int | None = None) -> Lines:
    file = io.BytesIO(text)

    def lines() -> Iterator[str]:
        while (end is None or file.tell() < end) and (line := file.readline()):
            yield line.decode()

    records = enumerate(csv.reader(lines(), delimiter=delimiter, skipinitialspace=True), 1)
    filled = (
        (row, [cell.strip()[:SAMPLE_CHARACTERS] for cell in cells])
        for row, cells in records
        if "".join(cells).strip()
    )
    return dict(itertools.islice(filled, count))


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _extent(cells: list[str]) -> int:
    return next(n for n in range(len(cells), 0, -1) if cells[n - 1])


def _values(cells: list[str]) -> int:
    return sum(map(is_value, cells[:16]))


def _has_key(cells: list[str], keys: Collection[str]) -> bool:
    return any(plain(cell) in keys for cell in cells[:8] + cells[-8:])


def _regularity(text: bytes, delimiter: str, keys: Collection[str]) -> tuple[bool, bool, int]:
    """The right delimiter shows a key, and gives rows of one width. A space comes last."""
    try:
        rows = list(_first_lines(text, delimiter, _TITLE_ROWS + 5).values())
    except csv.Error:
        return False, False, -2
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    keyed = [cells for cells in rows if _has_key(cells, keys)]
    if delimiter == " ":  # Under a header of one word, the spaces are within names.
        splits = width > 1 and len((keyed or rows)[0]) > 1
        return (bool(keyed), False, 1) if splits else (False, False, -1)
    return bool(keyed), width > 1, widths[width] if width > 1 else 0


def _header_row(lines: Lines, keys: Keys) -> int:
    """The first row about as wide as the table, by preference one with a key."""

    def heads(row: int, names: Collection[str]) -> bool:
        """A key that stands in its column twice is one of that column's values."""
        cells, others = lines[row], [lines[other] for other in lines if other != row]
        return _has_key(cells, names) and any(
            plain(cell) in names and not any(other[n : n + 1] == [cell] for other in others)
            for n, cell in enumerate(cells)
        )

    usual = median(map(_filled, lines.values()))
    wide = [row for row, cells in lines.items() if _filled(cells) > usual / 2][:_TITLE_ROWS]
    extent = Counter(map(_extent, lines.values())).most_common(1)[0][0]
    keyed = [
        row
        for row in list(lines)[:_TITLE_ROWS]
        if heads(row, keys.texts) or (row in wide and heads(row, keys.others))
    ]
    keyed.sort(key=lambda row: _extent(lines[row]) < extent)
    whole = [row for row in wide if _extent(lines[row]) >= extent and _filled(lines[row]) > 1]
    top, beneath = lines[wide[0]], lines.get(wide[0] + 1, [])
    if _filled(top) > 2 or (_filled(top) > 1 and _values(beneath) > 1 > _values(top)):
        whole.insert(0, wide[0])
    row = (keyed or whole or wide)[0]
    # Directly beneath a row as full as itself, one that is more like data is data.
    is_beneath = all(_filled(lines.get(n, [])) == _filled(lines[row]) for n in range(wide[0], row))
    likeness = [(_values(cells), len("".join(cells))) for cells in (top, lines[row])]
    is_titled = not is_beneath or len(set(top)) < len(top) or likeness[0] >= likeness[1]
    return row if is_titled else min(row, wide[0])


def _continues_header(lines: Lines, row: int, header: list[str]) -> bool:
    """Whether it holds sub-headings or units: no values and no name, above rows of values."""
    if row not in lines:
        return False
    cells, name = lines[row], next(n for n, cell in enumerate(header) if cell)
    unnamed = cells[name : name + 1] in ([""], [header[name]]) or not cells[0] + header[0]
    beneath = [cells for number, cells in lines.items() if number > row][:3]
    return unnamed and not _values(cells) and bool(beneath) and all(map(_values, beneath[1:]))


def _heads_groups(cells: list[str], header: list[str]) -> bool:
    """Whether a row above the header names what the header leaves unnamed, or names twice."""
    below = [*header, *[""] * len(cells)]
    repeats = len(set(header) - {""}) < _filled(header)
    fills_gaps = any(cell and not below[n] for n, cell in enumerate(cells))
    return _filled(cells) > 1 and not _values(cells) and (repeats or fills_gaps)


def _joined(rows: list[list[str]]) -> list[str]:
    """One header from several rows: the most telling one, with the others' help where needed."""
    if len(rows) == 1:
        return rows[0]
    columns = list(itertools.zip_longest(*rows, fillvalue=""))
    main = max(range(len(rows)), key=lambda n: (len(set(rows[n][1:]) - {""}), _filled(rows[n])))
    names = [column[main] or next(filter(None, column), "") for column in columns]
    groups = pd.Series([column[0] or None for column in columns]).ffill().fillna("")
    counts = Counter(names)
    return [
        f"{group} {name}" if name and counts[name] > 1 and main else name
        for group, name in zip(groups, names, strict=True)
    ]


def _footer(text: bytes, delimiter: str, body: list[list[str]]) -> tuple[list[str], int]:
    notes: list[str] = []
    end = position = len(text)
    if not body:
        return notes, end
    for _ in range(_TITLE_ROWS):
        start = text.rfind(b"\n", 0, max(position - 1, 0)) + 1
        line, position = text[start:position].decode().strip("\n"), start
        if line.count('"') % 2 or len(line) > 2_000 or not start:
            break
        cells = [c.strip() for c in next(csv.reader([line], delimiter=delimiter), [])]
        if _filled(cells):
            above = text[text.rfind(b"\n", 0, start - 1) + 1 : start].decode()
            cells = [line.strip()] if delimiter == " " and not _values(cells[-1:]) else cells
            if not _is_note(cells, body, set_apart=not above.strip(f"{delimiter} \n")):
                break
            notes.insert(0, next(filter(None, cells))[:30])
            end = start
    return notes, end


def _is_note(cells: list[str], body: list[list[str]], set_apart: bool) -> bool:
    """Whether a row is emptier than the table's, and reads as prose and not as a name."""
    sparse = _filled(cells) < median(map(_filled, body))
    usual = median(map(_values, body))
    if _values(cells) >= usual and (usual or not sparse):
        return False
    if _values(cells) and 2 < len(cells) == len(body[0]):  # a whole row
        return False
    text = next(filter(None, cells))
    words = len(text.split())
    punctuated = ": " in text or " = " in text or (text.endswith(".") and words > 2)
    prose = (set_apart and words > 2) or (usual > 0 and (punctuated or words > 4))
    return bool(_NOTE.match(text)) or (prose and (_filled(cells) == 1 or not _values(cells)))
