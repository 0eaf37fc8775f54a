"""From the entries of tables or of photo folders to labelled rows of features."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from common.data import categories
from common.data.arrays import Features, as_features, take
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.source import Source
from common.data.vocabulary import vocabulary
from common.errors import InputError, about
from common.names import match_columns, plain
from common.readers.labelling import Ids, Labelling
from common.readers.npy import read_array, read_source
from common.reading import Reading


class Entries(NamedTuple):
    """Rows as their files give them.

    Attributes:
        rows: Each one's `label`, its `item` (a text, a photo's path or a row's number), and its
            `part`: one of `dataset.PARTS`, `labelled`, or `aside` if it is not to be used.
            Its `input` and `id` name it to the user.
        places: Where each label first stands, for messages.
        numbers, words: The columns of features.
        ids: The numbers that the files themselves have for their labels.
    """

    rows: pd.DataFrame
    places: dict[str, str]
    numbers: pd.DataFrame
    words: pd.DataFrame
    ids: Ids

    @classmethod
    def joined(cls, each: Sequence[Entries], paths: Sequence[Path]) -> Entries:
        """Columns are matched to the first's by header."""
        if len(each) == 1:
            return each[0]

        def aligned(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
            headers, blocks = frames[0].columns, []
            for frame, path in zip(frames, paths, strict=True):
                with about(path):
                    columns = match_columns(frame, headers, "feature")
                blocks.append(frame.iloc[:, columns].set_axis(headers, axis=1))
            return pd.concat(blocks)

        return cls(
            pd.concat([entries.rows for entries in each]),
            {label: place for entries in each[::-1] for label, place in entries.places.items()},
            aligned([entries.numbers for entries in each]),
            aligned([entries.words for entries in each]),
            {key: name for entries in each for key, name in entries.ids.items()},
        )


class Samples(NamedTuple):
    """Rows, each in a part as `Entries` have, with the classes that their labels refer to."""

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


def as_samples(
    entries: Entries, labelling: Labelling, backbone: Any, reading: Reading, array: Path | None
) -> Samples:
    """`backbone` encodes photos and texts. If it is a run's `Source`, its categories hold too."""
    is_kept = (entries.rows["part"] != "aside").to_numpy()
    rows = entries.rows[is_kept]
    if rows.empty:
        raise InputError("Every row is empty, or is a test row with no label.")
    is_labelled = (rows["part"] != "unlabelled").to_numpy()
    labels, positions = rows["label"][is_labelled], np.zeros(len(rows), np.int32)
    if labelling.classes is None and labels.empty:
        raise InputError("Nothing has a label, and no class is listed. List them in classes.txt.")
    classes, found, ids = labelling.resolve({n: entries.places[n] for n in labels.unique()})
    positions[is_labelled] = labels.map(found)
    items = rows["item"].to_numpy()
    if array or items.dtype != object:
        known = backbone.feature_names if isinstance(backbone, Source) else None
        features, source = (
            _stored(array, len(is_kept), reading) if array else _tabled(entries, known, reading)
        )
        features = features if is_kept.all() else take(features, np.flatnonzero(is_kept))
    else:
        is_test = (rows["part"] == "test").to_numpy()
        features, source = _encoded(items.tolist(), backbone, items[~is_test].tolist(), classes)
    own = {key: name for key, name in entries.ids.items() if classes.index.find(name) is not None}
    source = dataclasses.replace(source, class_ids=own or dict(ids))
    return Samples(
        classes,
        Rows(features, positions, items, rows[["input", "id"]].to_numpy(object)),
        rows["part"].to_numpy(str),
        source,
    )


def _stored(array: Path, count: int, reading: Reading) -> tuple[Features, Source]:
    features = read_array(array)
    if len(features) != count:
        raise InputError(f"{array}: There are {len(features)} rows of features and {count} labels.")
    reading.read(array, f"{features.shape[1]:,} features")
    return features, read_source(array, reading)


def _encoded(
    items: list[Any], backbone: Any, training: list[Any], classes: Classes
) -> tuple[Features, Source]:
    """The `training` items and the classes say which language a default text model must read."""
    from common.encoders.backbone import Backbones
    from common.encoders.texts import TextEncoder

    if isinstance(items[0], Path):
        backbones = Backbones(backbone)
        return np.concatenate(list(backbones.features(items))), backbones.source
    encoder = TextEncoder.for_rows(backbone, training, classes.wording)
    encoder.warn_of_language(items)
    return encoder.all_features(items), encoder.source


def _tabled(
    entries: Entries, known: Sequence[str] | None, reading: Reading
) -> tuple[Features, Source]:
    """Only training rows say which categories there are, and whether they repeat the label."""
    is_training = ~entries.rows["part"].isin(["test", "unlabelled", "aside"]).to_numpy()
    labels, frames = entries.rows["label"][is_training], []
    for header, column in entries.words.items():
        pairs = set(zip(labels, column[is_training], strict=True))
        if not known and 3 < len(pairs) == labels.nunique() == column[is_training].nunique():
            reading.pass_over(header, "the label again")
            continue
        names = vocabulary(known or ()).get(plain(header))
        frames.append(
            categories.one_hot(column, names or categories.names_for(column[is_training]), 0)
        )
    names = [*entries.numbers, *(name for frame in frames for name in frame)]
    features = np.hstack([entries.numbers, *frames]) if frames else entries.numbers.to_numpy()
    return as_features(np.require(features, np.float32, ["C", "W"])), Source(names)
