"""The one form that all data takes, wherever it came from."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from common.data import categories
from common.data.alignment import headers, in_row_order
from common.data.arrays import Features, as_features, chunks, take, traced
from common.data.classes import Classes
from common.data.graph import Edge
from common.data.labels import Positions
from common.data.roles import without_ids
from common.data.source import Source
from common.data.statements import RULE_HEADERS, TEXT_HEADERS
from common.errors import InputError, listing
from common.names import plain

# What people call the parts of a split. Validation rows train too, as gzsl draws its own folds.
PARTS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "test seen", "test unseen"], "test"),
    **dict.fromkeys(["unlabelled", "unlabeled"], "unlabelled"),
}


@dataclasses.dataclass(frozen=True)
class Rows:
    """Examples: features `[rows, width]`, and labels `[rows]` that are positions.

    Attributes:
        items: What each came from, if known: a photo's `Path`, a text, or its row in a table.
        keys: `[rows, 2]`, if known: each one's `input` and `id`, as `predict` would give them.
    """

    features: Features
    labels: np.ndarray
    items: np.ndarray | None = None
    keys: np.ndarray | None = None

    def __post_init__(self) -> None:
        if len(self.features) != len(self.labels):
            raise InputError(
                f"There are {len(self.features)} rows of features and {len(self.labels)} labels."
            )
        object.__setattr__(self, "labels", Positions(self.labels))

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        classes, width = len(np.unique(self.labels)), self.features.shape[1]
        return f"<Rows: {len(self):,} of {classes:,} classes, with {width:,} features>"

    def take(self, rows: np.ndarray) -> Rows:
        items, keys = (None if part is None else part[rows] for part in (self.items, self.keys))
        return Rows(take(self.features, rows), self.labels[rows], items, keys)

    def joined(self, others: Rows) -> Rows:
        features = np.concatenate([self.features, others.features])
        items = (
            None if self.items is None or others.items is None else np.r_[self.items, others.items]
        )
        return Rows(features, np.concatenate([self.labels, others.labels]), items)

    def split_off_shots(
        self, seen: np.ndarray, shots: int, seed: int, names: Sequence[str]
    ) -> tuple[Rows, Rows]:
        """The rest, and `shots` rows of each class that is not `seen`."""
        labels, chosen = self.labels, np.zeros(len(self), bool)
        if not shots:
            return self, self.take(np.flatnonzero(chosen))
        order = np.random.default_rng(seed).permutation(len(labels))
        for label in np.unique(labels[~seen[labels]]):
            rows = order[labels[order] == label]
            if len(rows) <= shots:
                raise InputError(
                    f"{names[label]!r} has {len(rows)} test rows, "
                    f"and {shots} shots would leave none to test."
                )
            chosen[rows[:shots]] = True
        if not chosen.any():
            raise InputError("Shots are test rows of unseen classes, and the data has none.")
        return self.take(np.flatnonzero(~chosen)), self.take(np.flatnonzero(chosen))

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.labels.astype("<i4").tobytes())
        for _, block in chunks(self.features):
            digest.update(block.data)
        return digest.hexdigest()


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Classes, training rows, and test rows (possibly none) that only evaluation receives."""

    classes: Classes
    train: Rows
    test: Rows
    source: Source = dataclasses.field(default_factory=Source)
    description: str = "arrays"
    origin: dict[str, Any] | None = None  # the arguments with which `load_dataset` finds it again
    unlabelled: Features | None = None  # rows that the data itself marks so
    unlabelled_items: Any = None  # theirs, as in `Rows`

    def __post_init__(self) -> None:
        if self.source.backbone or self.source.views:
            for part in ("train", "test"):
                rows = getattr(self, part)
                features = traced(rows.features, self.source)
                object.__setattr__(self, part, dataclasses.replace(rows, features=features))
            if self.unlabelled is not None:
                object.__setattr__(self, "unlabelled", traced(self.unlabelled, self.source))

    def __repr__(self) -> str:
        pile = "" if self.unlabelled is None else f", {len(self.unlabelled):,} unlabelled"
        unseen = [self.classes.names[label] for label in np.flatnonzero(~self.seen)]
        return (
            f"Dataset: {self.description}\n"
            f"  {self.classes.contents}\n"
            f"  {self.seen.sum():,} seen, {len(unseen):,} unseen: {listing(unseen) or 'none'}\n"
            f"  {len(self.train):,} training rows, {len(self.test):,} test{pile}, "
            f"of {self.train.features.shape[1]:,} features"
        )

    @property
    def seen(self) -> np.ndarray:
        """`[classes]`: whether each class has a training row."""
        return np.bincount(self.train.labels, minlength=len(self.classes)) > 0

    def fingerprint(self, test: bool = True) -> str:
        """A hash of the classes and of the rows in each part of the split."""
        parts = [self.train, self.test] if test else [self.train]
        classes = self.classes.get_config()
        if self.source.feature_file and self.classes.has_attributes:
            # A benchmark's files number the attributes. gzsl names them.
            classes["attribute_names"] = list(map(str, range(len(self.classes.attribute_names))))
        contents: list[Any] = [classes, *(rows.fingerprint() for rows in parts)]
        if self.unlabelled is not None:
            contents.append(
                Rows(self.unlabelled, np.zeros(len(self.unlabelled), int)).fingerprint()
            )
        return hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:16]

    def with_graph(self, graph: Any) -> Dataset:
        return dataclasses.replace(self, classes=self.classes.with_graph(graph))

    def with_other_unseen(self, seed: int) -> Dataset:
        """As many unseen classes, drawn at random. A fifth of the others' rows are for testing."""
        rows, random = self.train.joined(self.test), np.random.default_rng(seed)
        present = np.unique(rows.labels)
        unseen = random.choice(present, (~self.seen[present]).sum(), replace=False)
        test, order = np.isin(rows.labels, unseen), random.permutation(len(rows))
        for label in present:
            own = order[rows.labels[order] == label]
            test[own[: len(own) // 5]] = True
        train, tested = split(rows, test)
        return dataclasses.replace(self, train=train, test=tested)

    def split_off_shots(self, shots: int, seed: int = 0) -> tuple[Dataset, Rows]:
        """Takes `shots` test rows of each unseen class. More shots include those of fewer."""
        rest, examples = self.test.split_off_shots(self.seen, shots, seed, self.classes.names)
        return dataclasses.replace(self, test=rest), examples

    @classmethod
    def from_arrays(
        cls,
        features: Any,
        labels: Any,
        attributes: Any,
        class_names: Iterable[object] | None = None,
        graph: Iterable[Edge] | pd.DataFrame | None = None,
        test: Any = None,
    ) -> Dataset:
        """A data set from arrays or data frames.

        Args:
            features: `[rows, width]`.
            labels: `[rows]` of class names, or of positions in `attributes`.
            attributes: `[classes, attributes]`. A data frame gives the class names in its
                `class` column, or else in its index.
            class_names: The names, where `attributes` is a plain array.
            graph: (parent, child) pairs, or a data frame with those two columns.
            test: `[rows]` of booleans, true for rows kept for testing.
        """
        if isinstance(graph, pd.DataFrame):
            frame = graph.rename(columns=lambda column: plain(str(column)))
            if not {"parent", "child"} <= set(frame):
                raise InputError("graph needs the columns 'parent' and 'child'.")
            graph = zip(frame["parent"], frame["child"], strict=True)
        edges = None if graph is None else [(str(parent), str(child)) for parent, child in graph]
        classes = classes_of_table(attributes, class_names, edges)
        features = categories.expanded(without_ids(features), None, 0)
        labels = in_row_order(labels, features, "labels")
        classes = classes.with_classes_of(labels)
        rows = Rows(as_features(features), classes.encode(labels))
        parts = split(rows, in_row_order(test, features, "test"))
        return cls(classes, *parts, Source(headers(features)))


def classes_of_table(table: Any, names: Any = None, edges: Any = None) -> Classes:
    """A data frame gives the `names` in its `class` column, or else in its index."""
    if isinstance(table, pd.DataFrame):
        named = [column for column in table if plain(str(column)) == "class"]
        table = without_ids(
            table.set_index(named[0]) if named else table, TEXT_HEADERS + RULE_HEADERS
        )
        names = table.index if names is None else names
    return Classes(range(len(table)) if names is None else names, table, graph=edges)


def split(rows: Rows, test: Any) -> tuple[Rows, Rows]:
    """The training and the test part of `rows`, by a boolean mask of the test rows."""
    mask = np.zeros(len(rows), bool) if test is None else np.asarray(test)
    if mask.dtype != bool or mask.shape != (len(rows),):
        raise InputError(
            f"test must be {len(rows)} booleans. Received {mask.shape} of type {mask.dtype}."
        )
    if mask.all():
        raise InputError("There are no training rows.")
    return rows.take(np.flatnonzero(~mask)) if mask.any() else rows, rows.take(np.flatnonzero(mask))
