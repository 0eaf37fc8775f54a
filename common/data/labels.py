"""The one rule for labels: when an integer is a class's name, and when its position."""

import contextlib
import difflib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from common.errors import InputError, listing
from common.names import NameIndex, label_form


class Positions(np.ndarray):
    """Labels that are positions among the classes, whatever those are called.

    `data.train.labels` is one, and so is any selection from it. Arithmetic gives a plain array.
    """

    def __new__(cls, labels: Any) -> Positions:
        return np.asarray(labels).view(cls)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        def unmarked(values: Sequence[Any]) -> tuple[Any, ...]:
            return tuple(np.asarray(v) if isinstance(v, Positions) else v for v in values)

        if "out" in options:
            options["out"] = unmarked(options["out"])
        return getattr(ufunc, method)(*unmarked(inputs), **options)


def encode(labels: Any, names: Sequence[str], index: NameIndex) -> Positions:
    """Text is a name. Numbers are names or positions, whichever all of them can be."""
    marked, labels = isinstance(labels, Positions), np.asarray(labels)
    labels = labels[:, 0] if labels.ndim == 2 and labels.shape[1] == 1 else labels
    if labels.ndim != 1:
        raise InputError(f"labels must have the shape [rows]. Received {labels.shape}.")
    inverse, distinct = pd.factorize(pd.Series(labels).infer_objects(), use_na_sentinel=False)
    if distinct.dtype.kind in "iuf":
        positions = _of_numbers(distinct.to_numpy(), names, marked)
    else:
        texts = (name.decode() if isinstance(name, bytes) else str(name) for name in distinct)
        positions = np.array([index[text] for text in texts])
    return Positions(positions.astype(np.int32)[inverse])


def _of_numbers(numbers: np.ndarray, names: Sequence[str], marked: bool) -> np.ndarray:
    is_position = np.isin(numbers, np.arange(len(names)))
    named = {} if marked else _numbered_classes(names)
    by_name = np.array([named.get(number, -1) for number in numbers.tolist()], int)
    if (by_name >= 0).all():
        if is_position.all() and (by_name != numbers).any():
            raise InputError(
                f"The labels {listing(np.sort(numbers).tolist())} could be the classes' names or "
                "their positions, and the two differ. Give names as text, such as "
                "labels.astype(str), or positions as common.Positions(labels)."
            )
        return by_name
    if is_position.all():
        return numbers
    wrong = numbers[np.argmin(is_position.astype(int) + (by_name >= 0))]
    raise InputError(
        f"labels must all be class names, or all be integers from 0 to {len(names) - 1}. "
        f"Received {wrong}."
    )


def _numbered_classes(names: Sequence[str]) -> dict[float, int]:
    """The position of each class whose name is a number that no other's is."""
    positions: dict[float, int] = {}
    for position, name in enumerate(names):
        with contextlib.suppress(ValueError):
            number = int(name) if name.isdecimal() else float(name)
            positions[number] = -1 if number in positions else position
    return positions


def new_names(labels: Any, names: Sequence[str], index: NameIndex) -> list[str]:
    """The texts among `labels` that name no class. One that looks mistyped is refused."""
    distinct = pd.unique(np.ravel(np.asarray(labels, object)))
    texts = [label.decode() if isinstance(label, bytes) else label for label in distinct]
    new = {
        label_form(text): text
        for text in texts
        if isinstance(text, str) and index.find(text) is None
    }
    for form, text in new.items():
        for near in difflib.get_close_matches(form, list(index.plain_forms), n=1, cutoff=0.85):
            if re.sub(r"[\d+#-]", "", near) != re.sub(r"[\d+#-]", "", form):
                nearest = next(name for name in names if label_form(name) == near)
                raise InputError(
                    f"There is no class {text!r}. The nearest name is {nearest!r}. "
                    "If it is another class, list it in a class table, even with no attributes."
                )
    return list(new.values())
