"""The class table: a name for each class, and any attributes, sentence, rule or parents."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from common.data import roles
from common.data.statements import RULE_HEADERS, TEXT_HEADERS
from common.errors import InputError, counted
from common.limits import check_limit
from common.names import label_form, plain
from common.numerals import is_number, is_value
from common.readers.name_list import read_list
from common.readers.tables.formats import FRAMES, TEXTS
from common.readers.tables.table import Table
from common.reading import Reading

_NAME_HEADERS = ("class", "class name", "classname", "classes", "class names", "name", "names")
_LIST_HEADERS = (
    *_NAME_HEADERS,
    *("label", "labels", "category", "categories", "intent", "intents", "topic", "topics"),
    *("species", "label text", "label name"),
)
_PARENTS_HEADER = re.compile(r"parents?( ?\d+)?")


@dataclasses.dataclass(frozen=True)
class ClassFile:
    """What a class table says.

    Attributes:
        attributes: Indexed by name, as `Classes` takes it: with any categories, `description`
            and `rule` as text.
        parents: Each class's parents, where the table gives any.
        ids: Other columns that identify the classes, by which samples may be labelled.
    """

    attributes: pd.DataFrame
    parents: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    ids: Sequence[Sequence[str]] = ()

    @property
    def id_names(self) -> list[dict[str, str]]:
        return [dict(zip(column, self.attributes.index, strict=True)) for column in self.ids]

    @property
    def possible_labels(self) -> set[str]:
        """The cells of each column that could name the classes, in `label_form`."""
        words = [cells for _, cells in self.attributes.items() if cells.dtype.kind != "f"]
        columns = [self.attributes.index, *self.ids, *(cells for cells in words if cells.is_unique)]
        return {label_form(cell) for column in columns for cell in column}


def read_class_table(
    path: Path,
    reading: Reading | None = None,
    labels: Collection[str] = (),
    known: Sequence[str] = (),
) -> ClassFile:
    """A row for each class or, where `labels` head the columns, a column for each.

    Args:
        labels: Some of the samples' labels.
        known: Headers that are attributes, whatever they look like.
    """
    table = Table(path, [*_NAME_HEADERS, "id"], reading)
    if listed := _bare_list(table):
        table.reading.read(path, counted(len(listed.attributes), "name"))
        return listed
    if not table.sample:
        raise InputError(f"{path} needs a header, then a row for each class.")
    names, wanted = _name_column(table), set(map(label_form, labels))
    words = [c for c in table.columns if not is_number(table.sample[0][c]) and _is_unique(table, c)]
    words = [column for column in words if _holds_names(table.cells(column))]
    shared = {c: len(wanted & set(map(label_form, table.cells(c)))) for c in (names, *words)}
    matching = max([names, *words], key=shared.__getitem__)
    in_header = len(wanted & set(map(label_form, table.header)))
    if in_header > max(shared[matching], len(wanted) / 2) and not table.header_is_count(
        table.columns
    ):
        result = _by_columns(table)
    elif matching == names or _are_ids(table, matching):
        result = _by_rows(table, names, wanted, known)
    else:
        table.reading.pass_over(table.header[names], "other names of the classes", path)
        result = _by_rows(table, matching, wanted, known, synonyms=[names])
    table.reading.read(path, _contents(result.attributes))
    return result


def _is_unique(table: Table, column: int) -> bool:
    return len(set(cells := table.cells(column))) == len(cells)


def _are_ids(table: Table, column: int) -> bool:
    return roles.reason_to_pass_over(table.header[column], table.cells(column), False) == "an id"


def _bare_list(table: Table) -> ClassFile | None:
    """Just a name on each line, under a header or not. A name may hold commas and spaces."""
    suffix, numbers = table.path.suffix.lower(), list[str]()
    columns = [list(filter(None, table.cells(column))) for column in table.columns[1:]]
    has_values = any(all(map(is_value, cells)) and len(cells) > 1 for cells in columns)
    is_headed = any(plain(header) in (*_LIST_HEADERS, *TEXT_HEADERS) for header in table.header)
    is_list = suffix == ".txt" or (suffix in TEXTS and table.header[0].isdecimal())
    if not columns:
        if suffix not in FRAMES:
            table.keep_every_row()
            table.read_header_as_data()
        cells = (chunk.text(table.columns[0], required=False) for chunk in table.chunks([]))
        names = [name for each in cells for name in each if name]
    elif not has_values and (table.delimiter == " " or (is_list and not is_headed)):
        names, numbers = read_list(table.path, table.reading)
    else:
        return None
    start = int(suffix not in FRAMES and plain(names[0]) in _LIST_HEADERS)
    return ClassFile(pd.DataFrame(index=names[start:]), ids=[numbers[start:]] if numbers else [])


def _contents(attributes: pd.DataFrame) -> str:
    classes, width = attributes.shape
    kind = "attribute" if all(dtype.kind == "f" for dtype in attributes.dtypes) else "column"
    return f"{counted(classes, 'class', 'classes')}, {counted(width, kind)}"


def _name_column(table: Table) -> int:
    """The column headed as such, or else the first of text, or else the ids that lead."""
    if (named := table.find(*_NAME_HEADERS)) is not None:
        return named
    names = table.columns[0]
    for following in table.columns[1:]:
        header, cells = table.header[names], table.cells(names)
        numbers_names = {plain(header), plain(table.header[following])} <= set(_LIST_HEADERS)
        if not (roles.is_id_header(header) or numbers_names) or not (
            header or all(map(is_number, cells))
        ):
            break
        is_text = _holds_names(table.cells(following))
        if _PARENTS_HEADER.fullmatch(plain(table.header[following])):
            break
        if is_text or plain(table.header[following]) in ("id", "label"):
            names = following
        elif not roles.is_id_header(table.header[following]) or header:
            break
    return names


def _holds_names(cells: Sequence[str]) -> bool:
    return all(cells) and sum(map(is_value, cells)) < len(cells) / 2


def _by_rows(
    table: Table, names: int, labels: set[str], known: Sequence[str], synonyms: Sequence[int] = ()
) -> ClassFile:
    parents = [c for c in table.columns if _PARENTS_HEADER.fullmatch(plain(table.header[c]))]
    others = [column for column in table.columns if column not in (names, *parents)]
    if others and table.header[names] and table.find(*_NAME_HEADERS) is None:
        counted_columns = len(others) > 3 and table.header_is_count(others)
        if table.header_is_data(others) and not counted_columns:
            raise InputError(
                f"{table.path} has no header. Add a row: 'class', then the attributes' names."
            )
    worded = [c for c in (table.find(*TEXT_HEADERS), table.find(*RULE_HEADERS)) if c in others]
    worded = [c for c in worded if not all(map(is_value, table.cells(c)))]
    numbered = [c for c in others if plain(table.header[c]) == "label" and _is_unique(table, c)]
    columns = table.data_columns({names, *synonyms, *numbered, *parents, *worded}, known)
    check_limit("attributes", len(columns))
    worded += table.categorical(columns, known)
    numeric = [column for column in columns if column not in worded]
    headers = table.names(numeric)
    textual = sorted(set(table.columns) - set(numeric))
    values, texts = [], []
    for chunk in table.chunks(numeric):
        chunk = chunk.without_summaries(
            chunk.text(names, required=False).map(label_form).isin(labels), worded
        )
        values.append(pd.DataFrame(chunk.numbers(blanks=True), chunk.text(names), headers))
        texts.append(pd.DataFrame({c: chunk.text(c, required=False) for c in textual}))
        check_limit("classes", sum(map(len, values)))
    attributes, text = pd.concat(values), pd.concat(texts)
    kept = _rows_of_classes(table, attributes, labels)
    attributes, text = _without_total_column(table, attributes[kept], known), text[kept]
    attributes = attributes.assign(
        **dict(zip(table.names(worded), (text[c].to_numpy() for c in worded), strict=True))
    )
    unused = [c for c in textual if c not in (names, *parents, *worded)]
    unused.sort(key=lambda column: not table.header[column])  # pandas's own index comes last
    ids = [text[c].tolist() for c in unused if text[c].is_unique]
    return ClassFile(attributes, _parents(attributes.index, text[parents]), ids)


def _rows_of_classes(table: Table, attributes: pd.DataFrame, labels: set[str]) -> np.ndarray:
    """Leaves out each row that summarises those above it, or those since the last summary."""
    values, kept = np.nan_to_num(attributes.to_numpy(float)), np.ones(len(attributes), bool)
    group = 0
    for row, name in enumerate(attributes.index if values.size else ()):
        suspect = re.search(r"\btotal\b", plain(name)) or roles.STATISTIC.fullmatch(plain(name))
        if (suspect or row == len(kept) - 1) and label_form(name) not in labels:
            spans = [values[start:row][kept[start:row]] for start in (0, group)]
            if any(roles.summarises(name, values[row], above) for above in spans):
                table.reading.pass_over(name, "a summary row", table.path)
                kept[row], group = False, row + 1
    return kept


def _without_total_column(
    table: Table, attributes: pd.DataFrame, known: Sequence[str]
) -> pd.DataFrame:
    if attributes.empty:
        return attributes
    last, values = attributes.columns[-1], attributes.to_numpy()
    if roles.TOTAL.fullmatch(plain(last)) and plain(last) not in map(plain, known):  # noqa: SIM102
        if np.allclose(values[:, -1], values[:, :-1].sum(axis=1), rtol=0.01):
            table.reading.pass_over(last, "a sum of the other columns", table.path)
            return attributes.iloc[:, :-1]
    return attributes


def _parents(names: Sequence[str], columns: pd.DataFrame) -> dict[str, list[str]]:
    """Bars and semicolons part parents. A comma does if one side stands alone in another cell."""
    if columns.empty:
        return {}
    cells = [
        [part.strip() for part in re.split("[|;]", "|".join(row)) if part.strip()]
        for row in columns.to_numpy()
    ]
    whole = {plain(parent) for row in cells for parent in row}

    def parted(parent: str) -> list[str]:
        parts = [part.strip() for part in parent.split(",") if part.strip()]
        return parts if whole & set(map(plain, parts)) else [parent]

    return {
        name: [part for parent in row for part in parted(parent)]
        for name, row in zip(names, cells, strict=True)
    }


def _by_columns(table: Table) -> ClassFile:
    first = table.columns[0]
    named = _holds_names(table.cells(first))
    numeric = table.data_columns([first] if named else [])
    check_limit("classes", len(numeric))
    chunks = [chunk.without_summaries() for chunk in table.chunks(numeric)]
    values = np.concatenate([chunk.numbers(blanks=True) for chunk in chunks]).T
    headers = [name for chunk in chunks for name in chunk.text(first)] if named else None
    attributes = pd.DataFrame(values, table.names(numeric), headers).rename(columns=str)
    totals = [name for name in attributes.index if roles.TOTAL.fullmatch(plain(name))]
    for name in totals:
        table.reading.pass_over(name, "a sum of the other columns", table.path)
    return ClassFile(attributes.drop(index=totals))


def is_bare_matrix(path: Path) -> bool:
    """Whether a table holds numbers alone, with no header and no names."""
    try:
        table = Table(path)
    except InputError:
        return False
    return len(table.columns) > 1 and all(is_number(table.header[c]) for c in table.columns)


def read_lists_and_matrix(
    classes: Path, attributes: Path | None, matrices: Sequence[Path], reading: Reading
) -> tuple[ClassFile, Path]:
    """Attributes as AwA and CUB publish them. Also returns which of `matrices` fits the lists."""
    names, numbers = read_list(classes, reading)
    fitting = {}
    for path in matrices:
        table = Table(path, reading=reading)
        table.read_header_as_data()
        matrix = np.concatenate([chunk.numbers() for chunk in table.chunks(table.columns)])
        if len(names) in matrix.shape:
            fitting[path] = pd.DataFrame(matrix if len(matrix) == len(names) else matrix.T, names)
    if len(fitting) != 1:
        raise InputError(
            f"{classes.parent} must have one matrix of {len(names)} classes. It has "
            f"{len(fitting)}, among {', '.join(path.name for path in matrices)}."
        )
    ((path, frame),) = fitting.items()
    frame, lists = frame.rename(columns=str), classes.name
    if attributes and len(headers := read_list(attributes, reading)[0]) == frame.shape[1]:
        frame, lists = frame.set_axis(headers, axis=1), f"{lists} and {attributes.name}"
    elif attributes:  # Beyond the gap, wherever it is, every name would be a neighbour's.
        reason = f"{len(headers)} names for {frame.shape[1]} attributes, which stay numbered"
        reading.pass_over(attributes.name, reason)
    reading.read(path, f"{_contents(frame)}, named by {lists}")
    return ClassFile(frame, ids=[numbers] if numbers else []), path
