"""The categories that a model's column names stand for, and those that a cell holds."""

import re
from collections.abc import Sequence

from common.names import NameIndex, plain
from common.numerals import is_unknown


def vocabulary(names: Sequence[str]) -> dict[str, list[str]]:
    """The expanded `names`, under the plain form of the header that they came from."""
    found: dict[str, list[str]] = {}
    for name in names:
        if "=" in name:
            found.setdefault(plain(name.partition("=")[0]), []).append(name)
    return found


def values_in(cell: str) -> list[str]:
    values = (value.strip().rstrip(".") for value in re.split("[|;]", cell))
    return [] if is_unknown(cell) else list(filter(None, values))


def category_index(names: Sequence[str]) -> NameIndex:
    """Finds `red` among names such as `colour=red`."""
    return NameIndex((name.partition("=")[2] for name in names), "category")
