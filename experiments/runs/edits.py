"""The changes that `gzsl update` makes to a run's classes and to the rows that it keeps."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from common.data import editing
from common.data.arrays import as_features
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.hashes import row_hashes
from common.data.source import Source
from common.errors import InputError, about, counted, listing
from common.readers import inputs as python_inputs
from common.readers.labelled import read_labelled
from common.reading import Reading
from experiments.runs.kept import KeptRows, joined, kept_pile
from experiments.shared import cli, inputs


@dataclasses.dataclass
class Edits:
    """Without `kept` rows, only classes that are new can be added.

    Attributes:
        source: Its `class_ids` follow the classes.
    """

    classes: Classes
    source: Source
    width: int
    reading: Reading
    kept: KeptRows | None

    @property
    def _rows(self) -> KeptRows:
        if self.kept is None:
            raise InputError(
                "This run keeps no evidence to edit, as it trains by epochs or is of an earlier "
                "format. It takes only new classes, examples and unlabelled rows. Train again."
            )
        return self.kept

    def _adopt(self, classes: Classes, becomes: dict[str, str | None]) -> None:
        """`becomes` has each changed name's new one, or None if it has gone with its rows."""
        names = [becomes.get(name, name) for name in self.classes.names]
        labels = np.array([-1 if name is None else classes.index[name] for name in names])
        ids = {key: becomes.get(name, name) for key, name in self.source.class_ids.items()}
        self.source = dataclasses.replace(
            self.source, class_ids={k: v for k, v in ids.items() if v}
        )
        self.classes, self.kept = classes, self._rows.relabelled(labels)

    def remove(self, names: Sequence[str]) -> None:
        names = [self.classes.names[self.classes.index[name.strip()]] for name in names if name]
        before = len(self._rows.labels)
        self._adopt(editing.without(self.classes, names), dict.fromkeys(names))
        cli.say(
            f"Removed {listing(names)}, with {counted(before - len(self._rows.labels), 'row')}."
        )

    def rename(self, assignment: str) -> None:
        """A name may itself have an equals sign."""
        parts, index = assignment.split("="), self.classes.index
        pairs = [
            ("=".join(parts[:n]).strip(), "=".join(parts[n:]).strip()) for n in range(1, len(parts))
        ]
        if not pairs:
            raise InputError(f"--rename takes OLD=NEW. Received {assignment!r}.")
        old, new = next((pair for pair in pairs if index.find(pair[0]) is not None), pairs[0])
        old, other = self.classes.names[index[old]], index.find(new)
        if other is None or self.classes.names[other] == old:
            self._adopt(editing.renamed(self.classes, old, new), {old: new})
        else:
            self._adopt(editing.without(self.classes, [old]), {old: self.classes.names[other]})
            cli.say(f"Merged {old!r} into {new!r}, which keeps its own description.")

    def describe(self, path: Path) -> None:
        table = inputs.class_table_for(self.classes, path, self.reading.afresh())
        names, before = list(map(str, table.attributes.index)), self.classes
        with about(path):
            if known := [name for name in names if before.index.find(name) is not None]:
                _ = self._rows
                cli.say(f"Described afresh: {listing(known)}.")
            self.classes = editing.described(before, table.attributes, table.parents)
        if self.source.class_ids and table.ids:  # An id that the run has keeps its class.
            ids = {**table.id_names[0], **self.source.class_ids}
            self.source = dataclasses.replace(self.source, class_ids=ids)

    def forget(self, path: Path) -> None:
        kept, reading = self._rows, self.reading.afresh()
        blocks = inputs.feature_blocks(
            inputs.open_input(path, self.source, reading), self.source, self.width
        )
        hashes = np.unique(np.concatenate([kept.hashes[:0], *map(row_hashes, blocks)]))
        reading.announce()
        is_gone = np.isin(kept.hashes, hashes)
        if not is_gone.any():
            raise InputError(f"--forget: the run keeps none of the rows of {path}.")
        self.kept, missing = kept.take(~is_gone), (~np.isin(hashes, kept.hashes)).sum()
        others = f" The run does not keep the other {missing:,}." if missing else ""
        cli.say(f"Forgot {counted(is_gone.sum(), 'row')}.{others}")

    def read_examples(self, path: Path) -> Rows:
        """Any new name becomes a class. They join the kept rows, if there are any."""
        samples = read_labelled(path, self.classes, self.source, self.reading.afresh())
        self.classes, rows = samples.classes, samples.part("train")
        with about(path):
            features = python_inputs.read_features(samples.framed(rows), self.source, self.width)
            rows = Rows(as_features(features), rows.labels, rows.items)
        if self.kept is not None:
            self._label(KeptRows.of(rows))
        return rows

    def _label(self, new: KeptRows) -> None:
        kept, names = self._rows, self.classes.names
        is_again = np.isin(kept.hashes, new.hashes) & kept.is_labelled
        now = dict(zip(new.hashes.tolist(), new.labels.tolist(), strict=True))
        given = set(zip(new.hashes.tolist(), new.labels.tolist(), strict=True))
        earlier = zip(kept.hashes[is_again].tolist(), kept.labels[is_again].tolist(), strict=True)
        changes = Counter((label, now[key]) for key, label in earlier if (key, label) not in given)
        for (old, label), count in changes.most_common():
            cli.say(f"Relabelled {counted(count, 'row')} from {names[old]!r} to {names[label]!r}.")
        if repeated := is_again.sum() - changes.total():
            cli.say(f"The run already had {counted(repeated, 'row')} of these. Each counts once.")
        self.kept = joined([kept.take(~is_again), new])

    def add_pile(self, path: Path) -> None:
        self.kept = joined(
            [self._rows, kept_pile(path, self.source, self.width, self.reading.afresh())]
        )
