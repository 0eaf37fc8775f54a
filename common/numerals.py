"""Values as spreadsheets write them: decimal commas, grouped thousands, percent, yes and no."""

import contextlib
import functools
import re
from collections.abc import Iterable

from babel.numbers import parse_decimal

from common.errors import InputError

TICKS, CROSSES = {"✓", "✔", "☑", "✅", "●", "•"}, {"✗", "✘", "☐", "❌", "-", "\N{EN DASH}"}
LETTER_X = {"x", "\N{MULTIPLICATION SIGN}"}  # A tick, unless real ticks stand beside it.
_YES = {"true", "t", "yes", "y", "ja", "oui", "sí", "да", "wahr", "vrai"}
_NO = {"false", "f", "no", "n", "nein", "non", "нет", "falsch", "faux"}
_UNKNOWN = {"", "?", "??", "n/a", "#n/a", "na", "nan", "null", "unknown"}
_LOCALES = {".": ("en", "en_IN"), ",": ("de",)}  # for each decimal mark
_GROUPED_OR_FRACTION = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}%?")  # such as 1,234
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")


def _tidy(cell: str) -> str:
    text = cell.strip().replace("\N{MINUS SIGN}", "-").removeprefix("+")
    return re.sub(r"\s%$", "%", _SPACED_THOUSANDS.sub("", text))


@functools.lru_cache(2**16)
def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number."""
    text, readings = _tidy(cell), {}
    if re.fullmatch(r"[-+.,\deE]+%?", text):
        scale = 100 if text.endswith("%") else 1
        for mark, locales in _LOCALES.items():
            for locale in locales:
                with contextlib.suppress(ValueError, ArithmeticError):
                    number = parse_decimal(text.removesuffix("%"), locale, strict=True)
                    readings[mark] = float(number / scale)
    return readings


def is_number(cell: str) -> bool:
    return bool(_readings(cell))


def is_word_value(cell: str) -> bool:
    word = cell.strip().lower()
    return any(word in words for words in (_YES, _NO, TICKS, LETTER_X))


def are_answers(cells: Iterable[str]) -> bool:
    """Whether all say yes or no. Single letters must be a pair: `N` beside `T` says neither."""
    words = {cell.strip().lower() for cell in cells}
    letters = {word for word in words if len(word) == 1 and word.isascii() and word.isalpha()}
    is_paired = any(letters <= pair for pair in ({"y", "n"}, {"t", "f"}, LETTER_X))
    return is_paired and all(is_word_value(word) or word in CROSSES for word in words)


def is_unknown(cell: str) -> bool:
    return cell.strip().lower() in _UNKNOWN


def is_value(cell: str) -> bool:
    return is_word_value(cell) or is_number(cell)


def settled_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that is a number under one mark only."""
    for cell in cells:
        if ("." in cell or "," in cell) and len(readings := _readings(cell)) == 1:
            return next(iter(readings))
    return None


def customary_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """The decimal mark where no cell settles it, or None if a guess could be wrong."""
    numbers = [_tidy(cell) for cell in cells if is_number(cell)]
    doubtful = [found for found in map(_GROUPED_OR_FRACTION.fullmatch, numbers) if found]
    marks = {found[1] for found in doubtful}
    if delimiter == ";":  # Spreadsheets write semicolons because the comma is their decimal mark.
        return None if marks else ","
    if "," in marks:
        return None
    # A program that writes 210 with no decimals would write 1.48, not 1.480.
    padded = any(found[0].endswith("0") for found in doubtful) and len(doubtful) < len(numbers)
    return None if padded and delimiter != "," else "."


def parse_number(cell: str, mark: str | None) -> float:
    word = cell.strip().lower()
    if word in _YES or word in _NO:
        return float(word in _YES)
    readings = _readings(cell)
    if not readings:
        raise InputError(f"{cell!r} is not a number." if word else "The cell is empty.")
    if mark is None and len(set(readings.values())) > 1:
        raise InputError(
            f"{cell!r} could be a fraction or thousands. Save the table with commas between "
            "cells, decimal points and no thousands separator."
        )
    if mark and mark not in readings:
        raise InputError(f"{cell!r} does not use {mark!r} as its decimal mark, as others do.")
    return readings[mark] if mark else next(iter(readings.values()))
