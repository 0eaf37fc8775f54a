"""Tables of examples: a label, perhaps a split, and features for each row."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from common.data.arrays import as_features
from common.data.classes import Classes
from common.data.dataset import PARTS, Rows
from common.data.labels import new_names
from common.data.log import ReadLog, counted
from common.data.npy import read_array, read_source
from common.data.source import Source
from common.data.tables import roles
from common.data.tables.table import Chunk, Table
from common.errors import InputError, about, listing
from common.limits import check_limit, check_memory
from common.names import NameIndex, match_columns, plain

LABEL_HEADERS = (
    *("class", "class name", "classname", "label", "labels", "class label", "target", "targets"),
    *("classes", "category", "class id"),
)
_SPLIT_HEADERS = ("split", "set", "subset", "partition")
_SUMMARY = re.compile(f"{roles.TOTAL.pattern}|{roles.STATISTIC.pattern}")


class Samples(NamedTuple):
    """Rows, each in one of `dataset.PARTS`, with the classes that their labels refer to."""

    classes: Classes
    rows: Rows
    parts: np.ndarray
    source: Source

    def part(self, name: str) -> Rows:
        """`test`, `unlabelled`, or `train`, which is all the others."""
        chosen = (
            self.parts == name if name != "train" else ~np.isin(self.parts, ["test", "unlabelled"])
        )
        return self.rows if chosen.all() else self.rows.take(np.flatnonzero(chosen))

    def framed(self, rows: Rows) -> Any:
        """The rows' features under their headers, if they have any."""
        names = self.source.feature_names
        return pd.DataFrame(np.asarray(rows.features), columns=names) if names else rows.features


class SampleTable:
    """A table of labelled rows."""

    def __init__(self, path: Path, log: ReadLog) -> None:
        self.table = table = Table(path, {*LABEL_HEADERS, "split"}, log)
        self.labels = table.require(*LABEL_HEADERS, "y")
        self.split = _split_column(table)
        if not table.sample:
            raise InputError(f"{path} has no rows beneath its header.")

    @property
    def first_labels(self) -> set[str]:
        return set(self.table.cells(self.labels)) - {""}

    def read(
        self,
        classes: Classes,
        ids: Sequence[Sequence[str]] = (),
        array: Path | None = None,
        known: Sequence[str] = (),
    ) -> Samples:
        """Labels are the classes' names, or one of their `ids`. `array` holds the features.

        A label that is neither becomes a class with no description. The `known` headers are
        features, whatever they look like.
        """
        table, path = self.table, self.table.path
        numeric = table.data_columns({self.labels, self.split, *self._repeated_labels()}, known)
        check_limit("features per row", len(numeric))
        check_memory(f"Reading {path}", 2 * path.stat().st_size)
        if array and numeric:
            raise InputError(
                f"{path} has the feature columns {listing(table.names(numeric))}, "
                f"and there is {array.name} too. Keep the features in one place."
            )
        if not array and not numeric:
            raise InputError(f"{path} has no feature columns, and there is no features.npy.")
        source = read_source(array, table.log) if array else Source(table.names(numeric))
        blocks, names, parts = [], [], []
        for chunk in table.chunks(numeric):
            labels = chunk.text(self.labels, required=False)
            found = [name for name in labels.unique() if plain(name) in classes.index.plain_forms]
            if not (is_class := labels.isin(found)).all():
                chunk = chunk.without_summaries(_SUMMARY, spared=is_class)
            blocks.append(chunk.numbers())
            parts.append(self._parts(chunk))
            labelled = dataclasses.replace(chunk, cells=chunk.cells[parts[-1] != "unlabelled"])
            names.append(labelled.text(self.labels))
            check_limit("rows", sum(map(len, parts)))
        part = pd.concat(parts)
        positions = np.zeros(len(part), np.int32)
        classes, positions[part != "unlabelled"] = self._encode(pd.concat(names), classes, ids)
        features = read_array(array) if array else as_features(np.concatenate(blocks))
        contents = [f"{size:,} {name}" for name, size in part.value_counts(sort=False).items()]
        table.log.read(path, f"{', '.join(contents)} rows, {counted(features.shape[1], 'feature')}")
        if array:
            table.log.read(array, "those features")
        with about(f"{path} and {array.name}" if array else path):
            return Samples(classes, Rows(features, positions), part.to_numpy(str), source)

    def _repeated_labels(self) -> list[int]:
        """Columns headed as labels that go hand in hand with the labels, and would leak them."""
        table, repeats = self.table, []
        labels = table.cells(self.labels)
        for column in table.columns:
            if column != self.labels and plain(table.header[column]) in LABEL_HEADERS:  # noqa: SIM102
                if len(set(zip(labels, table.cells(column), strict=True))) == len(set(labels)):
                    table.log.pass_over(table.header[column], "the label again", table.path)
                    repeats.append(column)
        return repeats

    def _parts(self, chunk: Chunk) -> pd.Series:
        if self.split is None:
            return pd.Series("labelled", chunk.cells.index)
        words, parts = chunk.text(self.split), {}
        for row, word in words.drop_duplicates().items():
            if plain(word) not in PARTS:
                problem = f"The split must be 'train', 'val', 'test' or 'unlabelled', not {word!r}."
                raise chunk.error(row, self.split, problem)
            parts[word] = PARTS[plain(word)]
        return words.map(parts)

    def _encode(
        self, names: pd.Series, classes: Classes, ids: Sequence[Sequence[str]]
    ) -> tuple[Classes, np.ndarray]:
        distinct = names.drop_duplicates()
        wanted = set(map(plain, distinct))
        for index in (NameIndex(column, "class") for column in ids):
            if wanted <= index.plain_forms and not wanted <= classes.index.plain_forms:
                return classes, names.map({name: index[name] for name in distinct}).to_numpy(
                    np.int32
                )
        for row, name in distinct.items():
            with about(f"{self.table.path}, row {row}, column {self.table.header[self.labels]!r}"):
                new_names([name], classes.names, classes.index)
        with about(self.table.path):
            classes = classes.with_classes_of(distinct)
        return classes, names.map({name: classes.index[name] for name in distinct}).to_numpy(
            np.int32
        )


def _split_column(table: Table) -> int | None:
    """Under a header other than `split`, the cells must show that it is one."""
    column = table.find(*_SPLIT_HEADERS)
    if column is None or table.find("split") is not None:
        return column
    return column if set(map(plain, table.cells(column))) <= set(PARTS) else None


def unlabelled_blocks(path: Path, source: Source, log: ReadLog) -> Iterator[np.ndarray]:
    """A table's features, a block at a time. Columns are matched by header where both have any."""
    wanted = source.feature_names or ()
    table = Table(path, {*LABEL_HEADERS, "split", "id", *map(plain, wanted)}, log)
    headers = [table.header[column] for column in table.columns]
    is_data = table.header_is_data(table.columns) and not table.header_is_count(table.columns)
    if is_data and sorted(headers) != sorted(wanted):
        table.read_header_as_data()
        columns = table.columns
    elif wanted and not _is_numbered(table, wanted):
        columns = _columns_by_header(table, wanted)
    else:
        columns = table.data_columns({table.find(*LABEL_HEADERS), _split_column(table)})
    log.read(path, counted(len(columns), "feature"))
    chunks = (chunk.without_summaries(roles.TOTAL, spared=False) for chunk in table.chunks(columns))
    return (chunk.numbers() for chunk in chunks)


def _is_numbered(table: Table, wanted: Sequence[str]) -> bool:
    """Whether it is an .npz file's bare matrix, which has no headers to match."""
    last = table.columns[-len(wanted) :]
    return table.path.suffix.lower() == ".npz" and table.header_is_count(last)


def _columns_by_header(table: Table, wanted: Sequence[str]) -> list[int]:
    headed = [column for column in table.columns if table.header[column]]
    names = table.names(headed)
    with about(f"{table.path} ({counted(len(names), 'column')}, for a model of {len(wanted)})"):
        columns = [headed[n] for n in match_columns(names, wanted, "feature")]
    for column in sorted(set(headed) - set(columns)):
        table.log.pass_over(table.header[column], "not a feature of the model", table.path)
    return columns
