"""A user's own folder as a data set."""

import contextlib
import dataclasses
import functools
from pathlib import Path
from typing import Any

import pandas as pd

from common.data.classes import Classes
from common.data.dataset import Dataset
from common.data.statements import RULE_HEADERS, without_words
from common.encoders.language import usual_backbones
from common.encoders.words import spoken
from common.errors import InputError, about
from common.readers.class_table import ClassFile, read_class_table
from common.readers.examples import find_examples
from common.readers.folder import Folder, has_class_table, read_classes
from common.readers.labelling import Labelling


def read_folder(
    folder: Folder, backbone: Any, attributes: Path | None = None, names_only: bool = False
) -> tuple[Dataset, Any]:
    """The data set, and the classes' rules, which may name parents that only a graph file has.

    The graph is that of the class table's parents. `attributes` is the table, if there is none.
    """
    has_table, untouched = has_class_table(folder.path), folder.copy()

    def class_table(where: Folder, labels: set[str]) -> tuple[ClassFile, Path]:
        if attributes and not has_table:
            return read_class_table(attributes, where.reading, labels), attributes
        return read_classes(where, labels)

    @functools.cache
    def listed() -> set[str]:
        with contextlib.suppress(InputError):  # Any fault is reported when it is read in earnest.
            return class_table(untouched, set())[0].possible_labels
        return set()

    examples, classes, rules = find_examples(folder, listed), None, dict[str, str]()
    if (examples.are_raw or names_only) and not (has_table or attributes):
        table, path = ClassFile(pd.DataFrame(index=examples.class_names)), folder.path
    else:
        table, path = class_table(folder, examples.first_labels())
    if names := list(table.attributes.index):
        frame, rules = without_words(table.attributes, RULE_HEADERS, names)
        edges = [(parent, child) for child, above in table.parents.items() for parent in above]
        with about(path):
            classes = Classes(names, frame, graph=edges or None)
    if examples.are_photos and not backbone:
        has_attributes = bool(rules or (classes and classes.has_attributes))
        wording = classes.wording if classes else sorted(map(spoken, examples.first_labels()))
        backbone = usual_backbones(has_attributes and not names_only, wording)
    samples = examples.read(Labelling(classes, table.id_names), backbone)
    train, test, unlabelled = map(samples.part, ("train", "test", "unlabelled"))
    if not len(train) and not samples.source.worded_view:
        raise InputError(f"{folder.path} has no training rows.")
    made_by = f", {samples.source.backbone} features" if samples.source.backbone else ""
    description, pile = folder.path.resolve().name + made_by, unlabelled.features
    data = Dataset(samples.classes, train, test, samples.source, description)
    return dataclasses.replace(
        data, unlabelled=pile if len(pile) else None, unlabelled_items=unlabelled.items
    ), rules
