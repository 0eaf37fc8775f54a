"""The benchmark folders of Xian et al.: `att_splits.mat` beside a feature file."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from common.data.arrays import as_features, check_finite
from common.data.classes import Classes
from common.data.dataset import Dataset, Rows
from common.data.source import Source
from common.encoders import hub, photo_steps
from common.errors import InputError, about, listing
from common.readers.attribute_names import ATTRIBUTE_NAMES
from common.readers.matfile import MatFile
from common.reading import Reading

SPLITS = "att_splits.mat"
_PARTS = ("trainval_loc", "test_seen_loc", "test_unseen_loc")

# Attributes, classes, and rows in each of the three parts.
COUNTS = {
    "AWA1": (85, 50, 19_832, 4_958, 5_685),
    "AWA2": (85, 50, 23_527, 5_882, 7_913),
    "CUB": (312, 200, 7_057, 1_764, 2_967),
    "APY": (64, 32, 5_932, 1_483, 7_924),
    "SUN": (102, 717, 10_320, 2_580, 1_440),
}


def read_xlsa17(
    folder: Path, features: Sequence[str] = ("res101",), reading: Reading | None = None
) -> Dataset:
    """Training is `trainval_loc`; test is `test_seen_loc`, then `test_unseen_loc`."""
    splits = MatFile(folder / SPLITS, ["allclasses_names", "att", "train_loc", *_PARTS])
    if "allclasses_names" in splits:
        names = splits.texts("allclasses_names")
    else:  # The classes are known by their labels, and `att` has a column for each.
        names = [str(label + 1) for label in range(splits.numbers("att").shape[-1])]
    attributes = splits.matrix("att", len(names), "classes")
    with about(splits.path):
        check_finite(attributes, "'att'")
        classes = Classes(names, attributes)
    reading = reading or Reading()
    reading.read(splits.path, f"{len(classes):,} classes, {attributes.shape[1]:,} attributes")

    read = [_read_view(folder / f"{stem}.mat", len(classes), reading) for stem in features]
    views = [view for view, _ in read]
    labels = views[0].labels
    for stem, view in zip(features, views, strict=True):
        if not np.array_equal(view.labels, labels):
            raise InputError(f"{folder}: {stem}.mat and {features[0]}.mat have different rows.")
    rows = Rows(np.hstack([view.features for view in views]), labels) if views[1:] else views[0]
    source = Source.joined([(view.features.shape[1], source) for view, source in read])

    parts = {
        key: splits.indices(key, len(rows))
        if key in splits or key != "test_seen_loc"
        else np.zeros(0, np.int32)
        for key in _PARTS
    }
    _check_parts(splits, parts, labels, classes)
    train, test_seen, test_unseen = parts.values()
    data = Dataset(
        classes,
        rows.take(train),
        rows.take(np.r_[test_seen, test_unseen]),
        source,
        description=f"{folder.resolve().name}, {source.feature_file} features, "
        f"split release {_release(splits, test_seen)}",
    )
    attribute_names = ATTRIBUTE_NAMES.get(benchmark_name(data) or "")
    return dataclasses.replace(data, classes=Classes(names, attributes, attribute_names))


def _maker(name: str, path: Path, reading: Reading) -> Source:
    """The model that a file names, if it is one that matches photos with names."""
    try:
        if "/" not in name or hub.kind_on_hub(name) != "siglip":
            return Source()
    except InputError:
        reading.pass_over(
            name, "a backbone that cannot be reached, so names are not matched,", path
        )
        return Source()
    files = hub.find(f"hf://{name}", is_described=True)
    scale = photo_steps.cosine_scale(files)
    return Source(backbone=files.name, revision=files.revision, cosine_scale=scale)


def _read_view(path: Path, classes: int, reading: Reading) -> tuple[Rows, Source]:
    """A file of SigLIP's features says so under `backbone`, and names can then be matched."""
    file = MatFile(path, ["features", "labels", "backbone"])
    named = file.texts("backbone")[0].removeprefix("hf://") if "backbone" in file else ""
    source = dataclasses.replace(_maker(named, path, reading), feature_file=path.stem)
    labels = file.indices("labels", classes)
    matrix = file.matrix("features", len(labels), "labels")
    if matrix.shape[0] == matrix.shape[1]:
        raise file.error("features", "is square, so it is unclear which side is the rows")
    reading.read(path, f"{len(labels):,} rows, {matrix.shape[1]:,} features")
    with about(path):
        return Rows(as_features(matrix, "'features'"), labels), source


def benchmark_name(data: Dataset) -> str | None:
    """The benchmark whose sizes `data` has, if any."""
    classes, attributes = data.classes.attributes.shape
    test_seen = int(data.seen[data.test.labels].sum())
    counts = (attributes, classes, len(data.train), test_seen, len(data.test) - test_seen)
    return next((name for name, known in COUNTS.items() if known == counts), None)


def _check_parts(
    splits: MatFile, parts: dict[str, np.ndarray], labels: np.ndarray, classes: Classes
) -> None:
    train, test_seen, test_unseen = parts.values()
    if not len(train):
        raise splits.error("trainval_loc", "is empty")
    for key, rows in parts.items():
        if len(np.unique(rows)) < len(rows):
            raise splits.error(key, f"lists row {np.bincount(rows).argmax() + 1} more than once")
    for first, second in itertools.combinations(parts, 2):
        if len(shared := np.intersect1d(parts[first], parts[second])):
            raise splits.error(first, f"overlaps {second!r}, at row {shared[0] + 1}")
    for key, stray, problem in [
        ("test_unseen_loc", np.intersect1d(labels[test_unseen], labels[train]), "are in"),
        ("test_seen_loc", np.setdiff1d(labels[test_seen], labels[train]), "are not in"),
    ]:
        if len(stray):
            names = listing(classes.names[label] for label in stray)
            raise splits.error(key, f"has classes that {problem} 'trainval_loc': {names}")


def _release(splits: MatFile, test_seen: np.ndarray) -> str:
    """The 2018 release leaks test rows into `train_loc`, so that key is used for nothing else."""
    if "train_loc" not in splits:
        return "2019"
    return "2018" if np.isin(test_seen + 1, splits.numbers("train_loc")).any() else "2.0"
