"""The rows that a run keeps beside its model, so that `update` can edit them and fit again."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from common.data.arrays import chunks
from common.data.dataset import Rows
from common.data.hashes import row_hashes
from common.data.sampling import ranks_in_runs
from common.data.source import Source
from common.errors import InputError, decoding
from common.files import atomic
from common.limits import check_memory
from common.reading import Reading
from experiments.shared import inputs

FILE = "evidence.npz"
MOST_VALUES = 2**25  # of the labelled rows, and as many of the unlabelled ones
UNLABELLED = -1
_CHARACTERS = 400  # of a text, by which the report shows it


class KeptRows(NamedTuple):
    """Each field has an entry for each row.

    Attributes:
        labels: Positions among the run's classes, or `UNLABELLED`.
        is_shot: Whether `--shots` took it from the test rows.
        items: As those of `Rows`, or None.
    """

    features: np.ndarray
    labels: np.ndarray
    is_shot: np.ndarray
    items: np.ndarray
    hashes: np.ndarray

    @classmethod
    def of(cls, rows: Rows, is_shot: bool = False) -> KeptRows:
        """Each once. Only the sample is ever read into memory."""
        hashes, labels = row_hashes(rows.features), np.asarray(rows.labels, np.int32)
        kept = _sample(hashes, labels, rows.features.shape[1])
        items = np.full(len(kept), None) if rows.items is None else rows.items[kept].astype(object)
        features = np.asarray(rows.features[kept], np.float32)
        return cls(features, labels[kept], np.full(len(kept), is_shot), items, hashes[kept])

    @classmethod
    def of_pile(cls, blocks: Iterable[Any], width: int, items: Sequence[Any] | None) -> KeptRows:
        """`items` may grow as the `blocks` are read."""
        parts, done = [cls.of(Rows(np.zeros((0, width), np.float32), np.zeros(0, int)))], 0
        for block in (part for whole in blocks for _, part in chunks(whole)):
            own = None if items is None else np.array(items[done : done + len(block)], object)
            parts.append(cls.of(Rows(block, np.full(len(block), UNLABELLED), own)))
            done += len(block)
            if sum(part.features.size for part in parts) > 2 * MOST_VALUES:
                parts = [joined(parts)]
        return joined(parts)

    def take(self, rows: np.ndarray) -> KeptRows:
        return KeptRows(*(field[rows] for field in self))

    def rows(self, mask: np.ndarray) -> Rows:
        items = self.items[mask]
        has_items = any(item is not None for item in items)
        return Rows(self.features[mask], self.labels[mask], items if has_items else None)

    @property
    def is_labelled(self) -> np.ndarray:
        return self.labels != UNLABELLED

    def relabelled(self, labels: np.ndarray) -> KeptRows:
        """With class n as `labels[n]`. The rows of a class that becomes negative go."""
        new = np.where(self.is_labelled, labels[self.labels], UNLABELLED).astype(np.int32)
        return joined([self._replace(labels=new).take((new >= 0) | ~self.is_labelled)])

    def save(self, folder: Path) -> None:
        items = np.frombuffer(json.dumps(list(map(_as_json, self.items))).encode(), np.uint8)
        with atomic(folder / FILE) as draft, draft.open("wb") as file:
            np.savez(
                file, features=self.features, labels=self.labels, is_shot=self.is_shot, items=items
            )

    @classmethod
    def load(cls, folder: Path, width: int, classes: int) -> KeptRows:
        check_memory("The run's evidence", 3 * (folder / FILE).stat().st_size)
        with decoding(folder / FILE, "a run's evidence"), np.load(folder / FILE) as saved:
            features, labels, is_shot = (saved[name] for name in cls._fields[:3])
            items = [_from_json(item) for item in json.loads(saved["items"].tobytes())]
            if features.shape != (len(labels), width) or labels.max(initial=0) >= classes:
                raise ValueError("it belongs to another run")
        return cls(features, labels, is_shot, np.array(items, object), row_hashes(features))


def joined(parts: Sequence[KeptRows]) -> KeptRows:
    """Each row once. One that has a label is no longer unlabelled."""
    every = KeptRows(*map(np.concatenate, zip(*parts, strict=True)))
    is_superseded = ~every.is_labelled & np.isin(every.hashes, every.hashes[every.is_labelled])
    every = every.take(~is_superseded) if is_superseded.any() else every
    kept = _sample(every.hashes, every.labels, every.features.shape[1])
    return every if len(kept) == len(every.labels) else every.take(kept)


def kept_pile(path: Path, source: Source, width: int, reading: Reading) -> KeptRows:
    """Of anything that `predict` reads."""
    queries = inputs.open_input(path, source, reading)
    items = (
        queries.items
        if queries.items is not None
        else range(2**62)
        if queries.names is None
        else queries.names
    )
    rows = KeptRows.of_pile(inputs.feature_blocks(queries, source, width), width, items)
    reading.announce()
    if not len(rows.labels):
        raise InputError("There are no unlabelled rows.")
    return rows


def _sample(hashes: np.ndarray, labels: np.ndarray, width: int) -> np.ndarray:
    """Row numbers. Those of each class's lowest hashes, so that no order of updates matters."""
    order = np.lexsort((hashes, labels))
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(hashes[order]) != 0) | (np.diff(labels[order]) != 0)
    order, most = order[is_first], MOST_VALUES // width
    ranks, is_labelled = ranks_in_runs(labels[order] + 1), labels[order] != UNLABELLED
    each = np.searchsorted(np.bincount(ranks[is_labelled]).cumsum(), most, side="right")
    return np.sort(order[ranks < np.where(is_labelled, max(int(each), 1), most)])


def _as_json(item: Any) -> Any:
    if isinstance(item, Path):
        return {"photo": str(item.absolute())}
    return item[: _CHARACTERS + 1] if isinstance(item, str) else item if item is None else int(item)


def _from_json(item: Any) -> Any:
    return Path(item["photo"]) if isinstance(item, dict) else item
