"""Labelled photos or rows for a model that is already fitted. They need no class table."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from common.data.classes import Classes
from common.data.dataset import PARTS
from common.data.source import Source
from common.errors import InputError, about, listing, suggestion
from common.readers.folder import Examples, Folder, find_examples, has_class_table, read_classes
from common.readers.photos import Photos, class_photos
from common.readers.samples import Samples, SampleTable
from common.reading import Reading


def read_labelled(path: Path, classes: Classes | None, source: Source) -> Samples:
    """Examples, of the model's `classes` or of others. `source` is the model's."""
    reading, folder = Reading(), None
    if path.is_file():
        examples = Examples({"samples": SampleTable(path, reading)})
    elif Folder(path, reading).matching("|".join(["samples", "features", *PARTS])):
        examples = find_examples(folder := Folder(path, reading))
    else:
        images = path / "images" if (path / "images").is_dir() else path
        examples = Examples(photos=class_photos(images, reading))
    samples = examples.read(classes, (), source, source.feature_names or ())
    return _checked(samples, source, path, folder, reading)


def read_tested(path: Path, classes: Classes, source: Source) -> Samples:
    """The rows marked `test` or, where none is marked as anything, all that have a label."""
    reading = Reading()
    folder, ids = Folder(path, reading) if path.is_dir() else None, []
    examples = (
        find_examples(folder) if folder else Examples({"samples": SampleTable(path, reading)})
    )
    if examples.photos:
        photos = np.array(list(zip(*examples.photos, strict=True)), object)
        kept = photos[_is_tested(np.where(photos[:, 1] == "", "unlabelled", photos[:, 2]), path)]
        examples = Examples(photos=Photos(*kept.T.tolist()))
        _require_classes(sorted(examples.first_labels()), classes, path)
    elif folder and has_class_table(path):
        table, _ = read_classes(folder, examples.first_labels())
        for column in table.ids:
            by_name = dict(zip(table.attributes.index, column, strict=True))
            ids.append([by_name.get(name, f"no id for {name}") for name in classes.names])
    names = Classes(classes.names)  # A label that the model lacks is refused below, undescribed.
    samples = examples.read(names, ids, source, source.feature_names or ())
    is_tested = _is_tested(samples.parts, path)
    rows = samples.rows if is_tested.all() else samples.rows.take(np.flatnonzero(is_tested))
    _require_classes([samples.classes.names[n] for n in np.unique(rows.labels)], classes, path)
    samples = samples._replace(rows=rows, parts=samples.parts[is_tested])
    return _checked(samples, source, path, folder, reading)


def _is_tested(parts: np.ndarray, path: Path) -> np.ndarray:
    for wanted in (["test"], ["labelled", ""], ["val"] if "train" not in parts else []):
        if (found := np.isin(parts, wanted)).any():
            return found
    raise InputError(
        f"{path} has no test rows. Give photos in a folder for each class, or rows with a class "
        "and no 'split' column, or mark some as 'test' in that column."
    )


def _require_classes(names: list[str], classes: Classes, path: Path) -> None:
    if lacking := [name for name in names if classes.index.find(name) is None]:
        raise InputError(
            f"{path}: the run has no class {listing(lacking)}."
            f"{suggestion(lacking[0], classes.names)} Add it with gzsl update, or leave it out."
        )


def _checked(
    samples: Samples, source: Source, path: Path, folder: Folder | None, reading: Reading
) -> Samples:
    with about(path):
        source.require_same(samples.source)
    if folder:
        folder.pass_over_the_rest()
    reading.announce()
    return samples
