"""Matching names as people type them: `Polar_Bear` is `polar bear`."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, KeysView

from common.errors import InputError, listing, suggestion

_SYMBOL = re.compile(r"\b[a-zµμ][A-Z][a-z]?\b")  # such as mW, pH and mAh


@functools.lru_cache(2**16)
def plain(name: str) -> str:
    """The name without letter case, with one space between its words, and 1.0 as 1.

    `_` is a space, and so is a `+` between two words, as in `killer+whale`.
    """
    folded = unicodedata.normalize("NFKC", name).casefold()
    folded = re.sub(r"^'(?=\s*[-+=@])", "", folded)  # as gzsl escapes a formula in its own CSV
    if whole := re.fullmatch(r"(-?\d+)(\.0+|,00?)", folded):
        return whole[1]
    return spaced(folded) or folded


def spaced(name: str) -> str:
    return re.sub(r"([\s_]|(?<=[^\W\d]{2})\+(?=[^\W\d]{2}))+", " ", name).strip()


def label_form(name: str) -> str:
    """The plain form of a class or a category. A symbol keeps its case: `mW` is not `MW`."""
    return " ".join([plain(name), *_SYMBOL.findall(spaced(name))])


class NameIndex:
    """Finds a name's position: by its exact spelling, or else by its plain form."""

    def __init__(self, names: Iterable[str], kind: str) -> None:
        self._kind, self._form = kind, label_form if kind in ("class", "category") else plain
        self._exact: dict[str, int] = {}
        self._alike: dict[str, list[str]] = defaultdict(list)
        for position, name in enumerate(names):
            if name in self._exact:
                raise InputError(f"The {kind} {name!r} appears twice.")
            self._exact[name] = position
            self._alike[self._form(name)].append(name)

    @property
    def plain_forms(self) -> KeysView[str]:
        return self._alike.keys()

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        alike = self._alike.get(self._form(name), [])
        if len(alike) > 1:
            raise InputError(f"The {self._kind} {name!r} could be any of {listing(alike)}.")
        return self._exact[alike[0]] if alike else None

    def __getitem__(self, name: str) -> int:
        position = self.find(name)
        if position is None:
            raise InputError(f"There is no {self._kind} {name!r}.{suggestion(name, self._exact)}")
        return position


def match_columns(given: Iterable[str], wanted: Iterable[str], kind: str) -> list[int]:
    """The position among the `given` headers of each `wanted` one."""
    index = NameIndex(given, kind if kind == "class" else f"{kind} column")
    positions = [index[name] for name in wanted]
    if len(set(positions)) < len(positions):
        raise InputError(f"One column matches two {kind}s. Spell the headers as in training.")
    return positions
