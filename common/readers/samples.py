"""Tables of examples: a label, perhaps a split, and features for each row."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from common.data import categories, roles
from common.data.arrays import as_features
from common.data.classes import Classes
from common.data.dataset import PARTS, Rows
from common.data.labels import new_names
from common.data.source import Source
from common.errors import InputError, about, listing
from common.limits import check_limit, check_memory
from common.names import NameIndex, plain
from common.numerals import is_value
from common.readers.npy import read_array, read_source
from common.readers.tables.table import Chunk, Table
from common.reading import Reading, counted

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

    def __init__(self, path: Path, reading: Reading) -> None:
        self.table = table = Table(path, {*LABEL_HEADERS, "split", "text"}, reading)
        self.text = text_column(table)
        is_optional = self.text is not None
        self.labels = (table.find if is_optional else table.require)(*LABEL_HEADERS, "y")
        self.split = split_column(table)
        if not table.sample:
            raise InputError(f"{path} has no rows beneath its header.")

    @property
    def first_labels(self) -> set[str]:
        return set() if self.labels is None else set(self.table.cells(self.labels)) - {""}

    def read(
        self,
        classes: Classes | None,
        ids: Sequence[Sequence[str]] = (),
        array: Path | None = None,
        known: Sequence[str] = (),
        backbone: Any = None,
    ) -> Samples:
        """Labels are the classes' names, or one of their `ids`. `array` holds the features.

        A label that is neither becomes a class with no description. The `known` headers are
        features, whatever they look like. `backbone` encodes texts.
        """
        table, path = self.table, self.table.path
        text = None if array or known else self.text
        numeric, worded = self._feature_columns(text, array, known)
        plain_forms = classes.index.plain_forms if classes else set[str]()
        blocks, cells, names, parts = [], [], [], []
        for chunk in table.chunks(numeric):
            labels = self._labels(chunk)
            found = [name for name in labels.unique() if plain(name) in plain_forms]
            if text is None and not (is_class := labels.isin(found)).all():
                chunk = chunk.without_summaries(_SUMMARY, spared=is_class)
            blocks.append(chunk.numbers())
            cells.append(pd.DataFrame({table.header[c]: chunk.text(c, c == text) for c in worded}))
            parts.append(self._parts(chunk))
            labelled = dataclasses.replace(chunk, cells=chunk.cells[parts[-1] != "unlabelled"])
            names.append(self._labels(labelled, required=True))
            check_limit("rows", sum(map(len, parts)))
        part, name = pd.concat(parts), pd.concat(names)
        positions = np.zeros(len(part), np.int32)
        classes = classes or Classes(name.unique())
        classes, positions[part != "unlabelled"] = self._encode(name, classes, ids)
        items = part.index.to_numpy()
        if array:
            features, source = read_array(array), read_source(array, table.reading)
        elif text is not None:
            from common.encoders.texts import TextEncoder

            encoder = TextEncoder.for_rows(backbone)
            items = pd.concat(cells).iloc[:, 0].to_numpy(object)
            features, source = encoder.all_features(items.tolist()), encoder.source
        else:
            frames = self._categories(pd.concat(cells), name, part, known)
            source = Source([*table.names(numeric), *(n for frame in frames for n in frame)])
            features = np.concatenate(blocks)
            features = as_features(np.hstack([features, *frames]) if frames else features)
        contents = [f"{size:,} {name}" for name, size in part.value_counts(sort=False).items()]
        kind = "texts" if text is not None else counted(features.shape[1], "feature")
        table.reading.read(path, f"{', '.join(contents)} rows, {kind}")
        if array:
            table.reading.read(array, "those features")
        with about(f"{path} and {array.name}" if array else path):
            return Samples(classes, Rows(features, positions, items), part.to_numpy(str), source)

    def _feature_columns(
        self, text: int | None, array: Path | None, known: Sequence[str]
    ) -> tuple[list[int], list[int]]:
        """Those of numbers, and those of words: the `text`, or else any categories."""
        table, path = self.table, self.table.path
        check_memory(f"Reading {path}", 2 * path.stat().st_size)
        if text is not None:
            for column in sorted(set(table.columns) - {text, self.labels, self.split}):  # type: ignore[type-var]
                table.reading.pass_over(table.header[column], "beside the text", path)
            return [], [text]
        reserved = {self.labels, self.split, self.text, *self._repeated_labels()}
        columns = table.data_columns(reserved, known)
        check_limit("features per row", len(columns))
        if array and columns:
            raise InputError(
                f"{path} has the feature columns {listing(table.names(columns))}, "
                f"and there is {array.name} too. Keep the features in one place."
            )
        if not array and not columns:
            raise InputError(f"{path} has no feature columns, and there is no features.npy.")
        worded = table.categorical(columns, known)
        return sorted(set(columns) - set(worded)), worded

    def _categories(
        self, cells: pd.DataFrame, labels: pd.Series, parts: pd.Series, known: Sequence[str]
    ) -> list[pd.DataFrame]:
        """Only training rows say which categories there are, and whether they repeat the label."""
        frames, training = [], parts.index[~parts.isin(["test", "unlabelled"])]
        labels = labels[training]
        for header, column in cells.items():
            pairs = set(zip(labels, column[training], strict=True))
            if not known and 3 < len(pairs) == labels.nunique() == column[training].nunique():
                self.table.reading.pass_over(header, "the label again", self.table.path)
                continue
            with about(self.table.path):
                names = categories.vocabulary(known).get(plain(header))
                names = names or categories.names_for(column[training])
            frames.append(categories.one_hot(column, names, 0))
        return frames

    def _labels(self, chunk: Chunk, required: bool = False) -> pd.Series:
        if self.labels is None:
            return pd.Series("", chunk.cells.index, str)
        return chunk.text(self.labels, required)

    def _repeated_labels(self) -> list[int]:
        """Columns headed as labels that go hand in hand with the labels, and would leak them."""
        table, repeats = self.table, []
        labels = table.cells(self.labels or 0)
        for column in table.columns:
            if column != self.labels and plain(table.header[column]) in LABEL_HEADERS:  # noqa: SIM102
                if len(set(zip(labels, table.cells(column), strict=True))) == len(set(labels)):
                    table.reading.pass_over(table.header[column], "the label again", table.path)
                    repeats.append(column)
        return repeats

    def _parts(self, chunk: Chunk) -> pd.Series:
        if self.split is None or self.labels is None:
            is_labelled = (self._labels(chunk) != "") | (self.text is None)
            return is_labelled.map({True: "labelled", False: "unlabelled"})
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
            with about(
                f"{self.table.path}, row {row}, column {self.table.header[self.labels or 0]!r}"
            ):
                new_names([name], classes.names, classes.index)
        with about(self.table.path):
            classes = classes.with_classes_of(distinct)
        return classes, names.map({name: classes.index[name] for name in distinct}).to_numpy(
            np.int32
        )


def text_column(table: Table) -> int | None:
    column = table.find("text")
    return None if column is None or all(map(is_value, table.cells(column))) else column


def split_column(table: Table) -> int | None:
    """Under a header other than `split`, the cells must show that it is one."""
    column = table.find(*_SPLIT_HEADERS)
    if column is None or table.find("split") is not None:
        return column
    return column if set(map(plain, table.cells(column))) <= set(PARTS) else None
