"""Numbers as spreadsheets write them: decimal commas, grouped thousands, percent, yes and no."""

import re
from collections.abc import Iterable

from common.errors import InputError

_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}%?")  # 1,234: a fraction, or thousands?
_SPELLED = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?"
        r"([eE][-+]?\d+)?%?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_TYPOGRAPHY = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{NO-BREAK SPACE}": " ",
        "\N{NARROW NO-BREAK SPACE}": " ",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    }
)


def _tidy(cell: str) -> str:
    return cell.translate(_TYPOGRAPHY).strip().replace(" %", "%")


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_tidy(cell)) for pattern in _SPELLED.values())


def is_value(cell: str) -> bool:
    return is_number(cell) or _tidy(cell).lower() in _WORDS


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """The decimal mark that the cells show, or None if none of them settles it."""
    doubtful = set()
    for cell in map(_tidy, cells):
        marks = [mark for mark, pattern in _SPELLED.items() if pattern.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
        if _EITHER.fullmatch(cell):
            doubtful.add("," if "," in cell else ".")
    # Spreadsheets write semicolons because the comma is their decimal mark.
    return "," if delimiter == ";" and doubtful == {","} else None


def parse_number(cell: str, decimal: str | None) -> float:
    text = _tidy(cell)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if decimal is None and "," in text and _EITHER.fullmatch(text):
        raise InputError(
            f"{cell!r} could be a fraction or thousands. "
            "Save the table with decimal points and no thousands separator."
        )
    mark = decimal or "."
    if not _SPELLED[mark].fullmatch(text):
        if is_number(text):
            raise InputError(f"{cell!r} does not use {mark!r} as its decimal mark, as others do.")
        raise InputError(f"{cell!r} is not a number." if text else "The cell is empty.")
    value = float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
    return value / 100 if text.endswith("%") else value
