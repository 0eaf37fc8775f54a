"""Labelled photos or rows for a model that is already fitted. They need no class table."""

import functools
from pathlib import Path

import numpy as np

from common.data.classes import Classes
from common.data.source import Source
from common.errors import InputError, about, counted
from common.names import label_form
from common.readers.examples import Examples, find_examples
from common.readers.folder import Folder, has_class_table, read_classes
from common.readers.labelling import Labelling
from common.readers.samples import Samples
from common.reading import Reading


def read_labelled(path: Path, classes: Classes | None, source: Source, reading: Reading) -> Samples:
    """Examples, of the model's `classes` or of others. `source` is the model's."""
    examples, folder = _find(path, classes, source, reading)
    labelling = Labelling(classes, [source.class_ids] if classes else [], "all")

    def are_examples(parts: np.ndarray) -> np.ndarray:
        for part in ("unlabelled", "test"):
            if count := int((parts == part).sum()):
                reading.pass_over(counted(count, f"{part} row"), "not examples", path)
        if not (found := ~np.isin(parts, ["unlabelled", "test", "aside"])).any():
            raise InputError(f"{path} has no examples: no row or photo has a class to learn from.")
        return found

    return _checked(examples.read(labelling, source, are_examples), source, path, folder, reading)


def read_tested(path: Path, classes: Classes, source: Source, reading: Reading) -> Samples:
    """The rows marked `test` or, where none is marked as anything, all that have a label."""
    examples, folder = _find(path, classes, source, reading)
    ids = [source.class_ids]
    if folder and has_class_table(path):
        ids = [*read_classes(folder, examples.first_labels())[0].id_names, *ids]
    labelling = Labelling(Classes(classes.names), ids, "none")
    samples = examples.read(labelling, source, functools.partial(_is_tested, path=path))
    return _checked(samples, source, path, folder, reading)


def _find(
    path: Path, classes: Classes | None, source: Source, reading: Reading
) -> tuple[Examples, Folder | None]:
    def listed() -> set[str]:
        return set(map(label_form, [*classes.names, *source.class_ids] if classes else ()))

    known = source.feature_names or ()
    if path.is_file():
        return Examples.of_tables([(path, "labelled")], reading, listed, known), None
    folder = Folder(path, reading)
    return find_examples(folder, listed, known), folder


def _is_tested(parts: np.ndarray, path: Path) -> np.ndarray:
    for wanted in ("test", "labelled", "val" if "train" not in parts else ""):
        if (parts == wanted).any():
            return parts == wanted
    raise InputError(
        f"{path} has no test rows. Give photos in a folder for each class, or rows with a class "
        "and no 'split' column, or mark some as 'test' in that column."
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
