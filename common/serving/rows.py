"""A request's rows, which are objects by column name, as features or as texts."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from common.data.arrays import LARGEST
from common.data.vocabulary import category_index, values_in, vocabulary
from common.errors import InputError, about
from common.limits import check_limit
from common.names import match_columns, plain
from common.numerals import parse_number


class RowReader:
    """
    Attributes:
        headers: The columns that a row must have, each with its categories or None.
    """

    def __init__(self, names: Sequence[str] | None, width: int, texts: Sequence[str]) -> None:
        self.width, self._texts = width, list(texts) or ["text"]
        places, worded = {name: n for n, name in enumerate(names or ())}, vocabulary(names or ())
        self._places, self.headers = places, dict[str, list[str] | None]()
        for name in places:
            header = name.partition("=")[0]
            self.headers[header] = worded[plain(header)] if "=" in name else None
        self._indexes = {h: category_index(own) for h, own in self.headers.items() if own}
        self._matched = functools.lru_cache(1)(self._match)

    def _match(self, keys: tuple[str, ...]) -> list[str]:
        return [keys[n] for n in match_columns(keys, self.headers, "feature")]

    def features(self, row: Any) -> np.ndarray:
        if isinstance(row, list):
            if len(row) != self.width:
                raise InputError(f"It has {len(row)} values, and the model takes {self.width}.")
            return np.array([_number(value) for value in row], np.float32)
        if not isinstance(row, dict) or not self.headers:
            named = "an object by column name, or " if self.headers else ""
            raise InputError(f"A row for this model is {named}a list of {self.width} features.")
        features = np.zeros(self.width, np.float32)
        if row.keys() >= self._places.keys():  # Any categories are columns already.
            return self.features([row[name] for name in self._places])
        for (header, own), key in zip(self.headers.items(), self._matched(tuple(row)), strict=True):
            with about(f"The column {header!r}"):
                if own is None:
                    features[self._places[header]] = _number(row[key])
                    continue
                if isinstance(row[key], list | dict):
                    raise InputError("A category is a text.")
                for value in values_in("" if row[key] is None else _short(row[key])):
                    if (found := self._indexes[header].find(value)) is not None:
                        features[self._places[own[found]]] = 1
        return features

    def text(self, item: Any) -> str:
        if isinstance(item, dict):
            cells = list(item.values())
            parts = [cells[n] for n in match_columns(item, self._texts, "text")]
            item = " ".join(str(part).strip() for part in parts if part is not None)
        if not isinstance(item, str) or not item.strip():
            raise InputError("It is empty." if isinstance(item, str) else "It is not a text.")
        check_limit("characters read of a text", len(item))
        return item.strip()


def _short(value: Any) -> str:
    check_limit("characters in a cell of a request", len(text := str(value)))
    return text


def _number(value: Any) -> float:
    if not isinstance(value, int | float):
        value = parse_number("" if value is None else _short(value), ".")
    if not abs(value) < LARGEST:
        raise InputError(f"A value must be finite and below {LARGEST:g}.")
    return value
