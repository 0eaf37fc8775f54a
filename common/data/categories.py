"""A column of categories is one column for each: `colour` gives `colour=red` and `colour=blue`."""

import logging
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from common.data.vocabulary import category_index, values_in, vocabulary
from common.errors import about, listing
from common.limits import check_limit
from common.names import label_form, plain
from common.numerals import are_answers, is_number, is_unknown

_QUANTITY = re.compile(
    r"[$€£<>~≈]?\s*-?\d[\d.,]*\s*[^\d\s.,-][^\d]{0,11}|[$€£<>~≈]\s*[\d.,]+|#.+[!?]"
)
_log = logging.getLogger("gzsl")


def are_categories(cells: Collection[str]) -> bool:
    """Whether cells are words: not numbers, nor yes and no, nor quantities such as 12 kg."""
    filled = [cell for cell in cells if not is_unknown(cell)]
    if any(map(is_number, filled)) or are_answers(filled):
        return False
    return sum(bool(_QUANTITY.fullmatch(cell.strip())) for cell in filled) < len(filled) / 2


def names_for(column: pd.Series) -> list[str]:
    """One for each category, spelled as it first appears. Two letters keep their case: Mb, MB."""
    values = [value for cell in column.dropna().astype(str).unique() for value in values_in(cell)]
    spellings = {(label_form(v), v if len(v) == 2 else ""): v for v in reversed(values)}
    with about(f"The column {column.name!r}"):
        check_limit("categories in a column", len(spellings))
    return [f"{column.name}={spellings[form]}" for form in sorted(spellings)]


def one_hot(column: pd.Series, names: Sequence[str], blank: float) -> pd.DataFrame:
    """A cell may hold several categories, parted by bars or semicolons."""
    index = category_index(names)
    codes, cells = pd.factorize(column.astype(object).fillna("").astype(str))
    table, strangers = np.zeros((len(cells), len(names)), np.float32), []
    for row, values in enumerate(map(values_in, cells)):
        found = {value: index.find(value) for value in values}
        table[row, [position for position in found.values() if position is not None]] = 1
        strangers += [value for value, position in found.items() if position is None]
        if not values:
            table[row] = blank
    if strangers:
        _log.warning("%r was never %s in training.", column.name, listing(strangers))
    return pd.DataFrame(table[codes], column.index, names)


def expanded(frame: Any, known: Sequence[str] | None, blank: float) -> Any:
    """A data frame with its categories as numbers. Anything else stays as it is.

    Args:
        known: A fitted model's names, whose categories alone are then used.
        blank: The value where a cell is blank.
    """
    if not isinstance(frame, pd.DataFrame):
        return frame
    given, parts = vocabulary(known or ()), []
    if not given and all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame
    for header, column in frame.items():
        names = given.get(plain(str(header)))
        if not known and column.dtype.kind not in "biuf":
            is_words = are_categories(column.dropna().astype(str).unique().tolist())
            names = names_for(column) if is_words else None
        parts.append(one_hot(column, names, blank) if names else column)
    return pd.concat(parts, axis=1)
