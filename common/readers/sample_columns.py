"""Which of a table's columns is the label, and which hold a row's texts or its photo.

The user's word comes first, then a run's, then the header, then the cells. Where that leaves a
doubt, the message names the flag that settles it.
"""

import functools
import re
from collections.abc import Callable, Collection, Sequence
from statistics import median

import pandas as pd

from common.data import roles
from common.data.dataset import PARTS
from common.errors import InputError, listing
from common.names import label_form, plain
from common.numerals import are_answers, is_number, is_unknown, is_value
from common.readers.labelling import SEVERAL_LABELS
from common.readers.photos import are_photo_names, locate_photo
from common.readers.tables.chunk import Chunk
from common.readers.tables.table import Table

LABEL_HEADERS = (
    *("class", "class name", "classname", "label", "labels", "class label", "target", "targets"),
    *("classes", "category", "class id", "label text", "label name"),
)
KEYS = (*LABEL_HEADERS, "split", "text", "id")
_SPLIT_HEADERS = ("split", "set", "subset", "partition")
_LABEL_STUDIO = {"annotator", "lead time"}  # and beside these, ids and dates
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|\S+")  # Some scripts have no spaces.


def named_columns(table: Table, role: str) -> list[int]:
    """The columns that the user gave this role, or else those that the run did, if it has them."""

    def headers(columns: object) -> list[str]:
        names = getattr(columns, role) or ()
        return [plain(name) for name in ([names] if isinstance(names, str) else names)]

    told, remembered = headers(table.reading.told), headers(table.reading.remembered)
    if not told and all(table.find(name) is None for name in remembered):
        return []
    return [table.require(name) for name in told or remembered]


def split_column(table: Table) -> int | None:
    """Under a header other than `split`, the cells must show that it is one."""
    column = table.find(*_SPLIT_HEADERS)
    if column is None or table.find("split") is not None:
        return column
    return column if set(map(plain, table.cells(column))) <= set(PARTS) else None


def bookkeeping(table: Table) -> list[int]:
    """Label Studio's columns on who labelled a row, and how fast."""
    found = [c for c in table.columns if plain(table.header[c]) in _LABEL_STUDIO]
    return found if len(found) == len(_LABEL_STUDIO) else []


def label_column(
    table: Table, listed: Callable[[], Collection[str]], taken: Collection[int | None]
) -> int | None:
    """The column whose cells are the `listed` classes, or else the one headed as a label.

    Args:
        listed: Gives the classes' names and ids, in `label_form`.
        taken: Columns that are something else.
    """
    if named := named_columns(table, "label"):
        return named[0]
    headed = [c for c in map(table.find, LABEL_HEADERS) if c is not None and c not in taken]
    words = [c for c in table.columns if c not in taken and not _are_numbers(table.cells(c))]
    if len({*headed, *words}) == len(headed) == 1:
        return headed[0]
    classes = listed()

    def share_listed(column: int) -> float:
        cells = [label_form(cell) for cell in table.cells(column) if not is_unknown(cell)]
        return sum(cell in classes for cell in cells) / max(len(cells), 1)

    matching = [column for column in words if share_listed(column) > 0.5]
    if both := [column for column in headed if column in matching]:
        return both[0]
    if headed and (share_listed(headed[0]) or not matching):
        # Names say more than the numbers that stand for them.
        names = [c for c in (*headed, *matching) if c in words and go_together(table, headed[0], c)]
        return (names or headed)[0]
    if any(label_form(table.header[column]) in classes for column in matching):
        raise InputError(f"{table.path} has no header. Add a row such as: class,text")
    rivals = [*headed[:1], *matching]
    if not all(go_together(table, rivals[0], column) for column in matching):
        raise InputError(
            f"{table.path}: any of {listing(table.header[c] for c in rivals)} could be the label. "
            "Say which with --label_column."
        )
    return matching[0] if matching else None


def go_together(table: Table, first: int, second: int) -> bool:
    """Whether each value of one column always stands beside the same value of the other."""
    left, right = table.cells(first), table.cells(second)
    return len(set(zip(left, right, strict=True))) == len(set(left)) == len(set(right))


def raw_columns(table: Table, taken: Collection[int | None]) -> tuple[list[int], int | None]:
    """The columns of texts, or else that of photos' paths. With neither, the rows are features."""
    texts, photos = named_columns(table, "text"), named_columns(table, "photo")
    told = table.reading.told
    if told.text or told.photo:
        texts, photos = texts if told.text else [], photos if told.photo else []
    if not texts and not photos:
        taken = {*taken, *bookkeeping(table)}
        others = [column for column in table.columns if column not in taken]
        photos = _photo_columns(table, others)
        texts = _text_columns(table, [c for c in others if c not in photos], bool(photos))
    if len(photos) + bool(texts) > 1:
        raise InputError(
            f"{table.path}: any of {listing(table.header[c] for c in (*texts, *photos))} could be "
            "the input. Say which with --photo_column or --text_column."
        )
    return texts, photos[0] if photos else None


def input_columns(table: Table, of_texts: bool) -> list[int]:
    """For a run that takes texts, their columns. For one that takes photos, their column if any."""
    found = named_columns(table, "text" if of_texts else "photo")
    labels = [*map(table.find, (*LABEL_HEADERS, plain(table.reading.remembered.label or "class")))]
    others = [c for c in table.columns if c not in (*labels, split_column(table))]
    if not of_texts:
        found = found or _photo_columns(table, others)
        if len(found) > 1:
            raise InputError(f"{table.path} has several columns of photos. Give --photo_column.")
        return found
    if not found and (headed := table.find("text")) is not None:
        return [headed]
    if not found and len(table.columns) > 1:  # A lone column's header could be its first text.
        found = _text_columns(table, others, has_photos=False)
    if not found:
        raise InputError(
            f"{table.path} needs a 'text' column, or another named with --text_column. "
            "A file of bare lines ends in .txt."
        )
    return found


def _photo_columns(table: Table, columns: Sequence[int]) -> list[int]:
    """Photos' names beside other data are only ids, unless the photos are there."""
    cells = {column: list(filter(None, table.cells(column))) for column in columns}
    named = [c for c in columns if are_photo_names(cells[c])]
    there = [c for c in named if any(locate_photo(n, table.path.parent) for n in cells[c][:20])]
    return there or ([] if not named or unexplained(table, columns) else named)


def _text_columns(table: Table, columns: Sequence[int], has_photos: bool) -> list[int]:
    """The one headed `text`, or else free text that has no other data beside it."""
    headed = table.find("text")
    if headed is not None and headed in columns and not _are_numbers(table.cells(headed)):
        return [headed]
    if has_photos or all(_are_numbers(table.cells(column)) for column in columns):
        return []
    data = unexplained(table, columns) or [c for c in columns if _is_prose(table.cells(c))]
    if len(data) == 1 and (_is_prose(cells := table.cells(data[0])) or _is_free(cells)):
        return data
    if free := [c for c in data if _is_free(table.cells(c))]:
        raise InputError(
            f"{table.path}: {listing(table.header[c] for c in free)} holds free text, beside "
            "other columns. Name the input with --text_column, or leave the text out with "
            "--ignore_columns."
        )
    return []


def unexplained(table: Table, columns: Sequence[int]) -> list[int]:
    """Those that are not ids, dates, file names or notes."""

    def is_data(column: int) -> bool:
        header, cells = table.header[column], table.cells(column)
        try:
            return any(cells) and not roles.reason_to_pass_over(header, cells, leading=False)
        except InputError:
            return True

    others = [c for c in columns if not roles.is_id_header(table.header[c])]
    return [c for c in others if c not in bookkeeping(table) and is_data(c)]


def refuse_missing_label(table: Table, others: Sequence[int]) -> None:
    """For a table with no column that is known to be the label, and `others` that could be."""
    flags = [c for c in others if set(map(plain, table.cells(c))) <= {"0", "1", ""}]
    flags += [c for c in others if c not in flags and are_answers(set(table.cells(c)) - {""})]
    if len(flags) > 1:
        names = listing(table.header[column] for column in flags)
        raise InputError(f"{table.path} has a column for each of {names}. {SEVERAL_LABELS}")
    raise InputError(
        f"{table.path} has no 'class' column. Name it with --label_column, or leave "
        f"{listing(table.header[c] for c in others or table.columns)} out with --ignore_columns."
    )


def _are_numbers(cells: Sequence[str]) -> bool:
    first = list(filter(None, cells))[:3]
    return bool(first) and all(map(is_number, first))


def _is_prose(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells[:100] if cell]
    are_words = bool(filled) and not is_value(filled[0])
    return are_words and median(len(_WORD.findall(cell)) for cell in filled) >= 3


def _is_free(cells: Sequence[str]) -> bool:
    """Whether words repeat too seldom to be categories, as prose, or in many rows."""
    if _are_numbers(cells):
        return False
    words = [cell for cell in cells if cell and not is_value(cell)]
    enough = 2 if _is_prose(cells) else 20
    return len(set(words)) >= max(enough, 0.8 * sum(map(bool, cells)))


def require_headers(table: Table) -> None:
    """Cells to the right of the last header are pieces of a text that the delimiter cut."""
    if not table.header[table.columns[-1]] and any(table.header):
        raise InputError(f"{table.path}, column {table.columns[-1] + 1}: {table.no_header}")


def texts_in(chunk: Chunk, columns: Sequence[int]) -> pd.Series:
    cells = (chunk.text(column, required=False) for column in columns)
    return functools.reduce(lambda left, right: (left + " " + right).str.strip(), cells)


def photos_in(chunk: Chunk, column: int) -> pd.Series:
    """Each row's `Path`, or the empty text."""
    folder, paths = chunk.table.path.parent, {}
    for row, cell in chunk.text(column, required=False).items():
        paths[row] = cell and locate_photo(cell, folder)
        if paths[row] is None:
            raise chunk.error(row, column, f"There is no photo {cell!r} in {folder}.")
    return pd.Series(paths, dtype=object)
