"""Columns and rows that are not data: counters, ids, dates, file names, notes and totals."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from common.errors import InputError
from common.names import plain
from common.numerals import is_value
from common.reading import Reading

# Headers, matched whole against their plain form.
_ID = re.compile(
    r"(.+[ .-])?(id|uuid|guid)|(\w+ )?(no\.|nr\.?|#|n°)|(class|image|row|sample|record)id"
    r"|(class|image|row|sample|serial|record|item|line) (no|num|number|index|idx)"
    r"|unnamed: \d+(\.\d+)?|level \d|"  # as pandas heads an index, or with nothing
)
_PERHAPS_ID = re.compile(r"no|n|i|num|number|index|idx|row|line|sample|item|record|serial|seq|obs")
_DATE = re.compile(r"(.+ )?(date|datum|datetime|timestamp)|(created|updated|modified)( at| on)?")
_FILE = re.compile(r"(\w+ )?(file|filename|file name|path|filepath|url)s?|image|photo")
_NOTES = re.compile(r"(note|remark|comment|description)s?|(\w+ )?name")
# Cells.
_WHOLE = re.compile(r"\d{1,15}([.,]0+)?")
_DATE_CELL = re.compile(
    r"(\d{1,4}([-/.])(\d\d?|[a-z]{3})\2\d{1,4}|\d\d? [a-z]{3,9} \d{4}|[a-z]{3,9} \d\d?, \d{4})"
    r"([ T]\d\d?:\d\d.*)?|\d\d?:\d\d:\d\d(\.\d+)?",
    re.I,
)
_FILE_CELL = re.compile(r".+\.[a-z][a-z\d]{1,4}|.+[/\\].+[/\\].+", re.I)
_CODE_CELL = re.compile(r"[a-z][\w:./-]*\d|[\da-f-]{16,}", re.I)
TOTAL = re.compile(r"((grand|sub|overall) ?-?)?totals?:?|sum:?|summe|gesamt\w*|итого|всего|合计")
STATISTIC = re.compile(r"(average|avg|mean|median|min|max|minimum|maximum|std|stdev|count)\W?")

_SURE = 20  # This many rows do not count upwards by chance.


def reason_to_pass_over(header: str, cells: Sequence[str], leading: bool) -> str | None:
    """Why a column is neither a feature nor an attribute, or None if it is one.

    Args:
        cells: Its first cells, as text.
        leading: Whether no feature or attribute stands to its left.

    Raises:
        InputError: If it could be either.
    """
    name, cells = plain(header), [cell for cell in cells if cell]
    if name == "id":
        return "an id"
    if cells and all(map(_WHOLE.fullmatch, cells)):
        numbers = np.array([int(re.split("[.,]", cell)[0]) for cell in cells])
        return _reason_for_whole_numbers(header, numbers, leading)
    if any(map(is_value, cells)):
        is_date = _DATE.fullmatch(name) and not all(map(str.isalpha, cells))
        return "a date" if is_date or (name == "time" and _rises(cells)) else None
    if _NOTES.fullmatch(name):
        return "text"
    if not cells:
        return None
    if _DATE.fullmatch(name) or all(map(_DATE_CELL.fullmatch, cells)):
        return "a date"
    if _FILE.fullmatch(name) or all(map(_FILE_CELL.fullmatch, cells)):
        return "a file name"
    codes = len(set(cells)) == len(cells) > 2 and all(map(_CODE_CELL.fullmatch, cells))
    return "an id" if codes or is_id_header(header) else None


def is_id_header(header: str) -> bool:
    return bool(_ID.fullmatch(plain(header)) or _PERHAPS_ID.fullmatch(plain(header)))


def _rises(cells: Sequence[str]) -> bool:
    numbers = pd.to_numeric(pd.Series(cells).str.replace(",", "."), errors="coerce")
    return len(cells) >= _SURE and bool((np.diff(numbers) > 0).all())


def _reason_for_whole_numbers(header: str, numbers: np.ndarray, leading: bool) -> str | None:
    name, count, steps = plain(header), len(numbers), np.diff(numbers)
    flags = count > 2 and numbers.max() <= 1
    if _ID.fullmatch(name) and not (flags and name):
        return "an id"
    if _DATE.fullmatch(name) and not flags:
        return "a date"
    if count < 3:
        return "a running number" if header in ("index", "No") else None
    distinct = len(set(numbers.tolist())) == count
    counts_up = np.mean(steps == 1) >= 0.75
    consecutive = distinct and np.ptp(numbers) == count - 1
    ordered = bool((steps > 0).all() or (steps < 0).all())
    if _PERHAPS_ID.fullmatch(name):
        if counts_up or consecutive or (ordered and count > 5) or (distinct and header == "index"):
            return "a running number"
        doubtful = distinct and (ordered or count >= _SURE)
    elif count >= _SURE:
        if consecutive or (ordered and (counts_up or name == "time")):
            return "a running number"
        doubtful = ordered
    else:
        doubtful = leading and count >= 6 and numbers[0] <= 1 and bool((steps == 1).all())
    if doubtful:
        raise InputError(
            f"The column {header!r} could be data, or could only number the rows. If it numbers "
            "them, name it in --ignore_columns. If not, sort the rows another way."
        )
    return None


def is_summary_name(name: str) -> bool:
    is_words = len(name) < 20 and not name[-1:].isdigit()  # which spares most ids the rest
    return is_words and any(kind.fullmatch(plain(name)) for kind in (TOTAL, STATISTIC))


def summarises(name: str, row: np.ndarray, above: np.ndarray) -> bool:
    """Whether `row` sums the rows `above` it or, named as a statistic, is that of theirs.

    NaN is a blank.
    """
    row, above = row[~np.isnan(row)], np.nan_to_num(above[:, ~np.isnan(row)])
    if len(above) < 2 or not row.any():
        return False
    tolerance = 0.02 * np.abs(above).max(axis=0)
    if np.allclose(row, above.sum(axis=0), atol=tolerance):
        unmistakable = len(above) > 3 and (row > above.max(axis=0) + tolerance).sum() > 2
        is_named = TOTAL.fullmatch(plain(name)) or re.search(r"\b(total|all)\b", plain(name))
        return bool(unmistakable or is_named)
    if not STATISTIC.fullmatch(plain(name)):
        return False
    statistics: list[Any] = [f(above, axis=0) for f in (np.mean, np.median, np.min, np.max, np.std)]
    statistics += [above.std(axis=0, ddof=1), np.count_nonzero(above, axis=0), len(above)]
    return any(np.allclose(row, value, atol=tolerance + 0.05) for value in statistics)


def without_ids(values: Any, spared: Sequence[str] = ()) -> Any:
    """A data frame less the columns that are not data, which are named. An array is unchanged."""
    if not isinstance(values, pd.DataFrame) or values.columns.dtype.kind in "iu":
        return values
    reading, kept = Reading(), list[int]()
    for position, cells in enumerate(values.head(100).to_numpy(object).T):
        header, leading = str(values.columns[position]), not kept and position + 1 < values.shape[1]
        texts = ["" if pd.isna(cell) else str(cell) for cell in cells]
        if plain(header) not in spared and (reason := reason_to_pass_over(header, texts, leading)):
            reading.pass_over(header, reason)
        else:
            kept.append(position)
    reading.announce()
    return values if len(kept) == values.shape[1] else values.iloc[:, kept]
