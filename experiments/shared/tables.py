"""Tables of results, as Markdown, CSV and LaTeX. The first row is the header."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TextIO

Table = Iterable[Iterable[object]]
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {mark: f"{{{mark}}}" for mark in "*["}  # At a row's start, these would belong to \\.


def write_csv(rows: Table, file: TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    csv.writer(file, lineterminator="\n").writerows(map(inert, row) for row in rows)


def as_csv(rows: Table) -> str:
    text = io.StringIO()
    write_csv(rows, text)
    return text.getvalue()


def markdown(rows: Table) -> str:
    def escaped(cell: object) -> str:
        marks = r"[\\|<*`\[\]~&$]|(?<![^\W_])_|_(?![^\W_])"  # Within a word, _ marks nothing.
        return re.sub(marks, r"\\\g<0>", " ".join(str(cell).splitlines()))

    header, *body = (list(map(escaped, row)) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def latex(rows: Table) -> str:
    """A `tabular` that needs no package."""

    def escaped(cell: object) -> str:
        return re.sub(r"[\\~^±<>|*\[&%$#_{}]", lambda m: _LATEX.get(m[0], f"\\{m[0]}"), str(cell))

    header, *body = (" & ".join(map(escaped, row)) + r" \\" for row in rows)
    columns = "l" * (header.count(" & ") + 1)
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", header, r"\hline", *body, r"\end{tabular}"]
    )
