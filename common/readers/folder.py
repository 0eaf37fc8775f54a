"""A user's own folder: which file is the class table, the examples and the graph."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common.catalogue import usual_backbones
from common.data import categories
from common.data.classes import Classes
from common.data.dataset import PARTS, Dataset, Rows
from common.data.statements import RULE_HEADERS, without_words
from common.errors import InputError, about, listing
from common.files import is_hidden
from common.names import match_columns, plain
from common.readers import class_table
from common.readers.photos import Photos, is_photo, sorted_photos
from common.readers.samples import Samples, SampleTable
from common.readers.tables.formats import SUFFIXES, TEXTS
from common.reading import Reading

_USUAL_SUFFIXES = (".csv", ".tsv", ".xlsx")
_NAME_LISTS = "(class )?names"


class Folder:
    """Finds files by name, and remembers which were used."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self.unused = sorted(entry for entry in path.iterdir() if not is_hidden(entry))

    def matching(self, pattern: str, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
        """The unused files whose stem, in plain form, matches `pattern`."""
        return [
            path
            for path in self.unused
            if path.suffix.lower() in suffixes and re.fullmatch(pattern, plain(path.stem))
        ]

    def take(self, *patterns: str, suffixes: tuple[str, ...] = SUFFIXES) -> Path | None:
        """The one file for the first pattern that matches any."""
        for pattern in patterns:
            found = self.matching(pattern, suffixes)
            found = [path for path in found if path.suffix.lower() in _USUAL_SUFFIXES] or found
            if len(found) > 1:
                raise InputError(
                    f"{self.path} has {listing(p.name for p in found)}. Keep only one."
                )
            if found:
                self.unused.remove(found[0])
                return found[0]
        return None

    def take_graph(self) -> Path | None:
        return self.take("graph", r".*parent.child")

    def pass_over_the_rest(self) -> None:
        for path in sorted(self.unused, key=lambda path: path.suffix == ".txt"):
            self.reading.pass_over(f"{path.name}/" if path.is_dir() else path.name, "not used")


def has_class_table(path: Path) -> bool:
    return bool(
        Folder(path, Reading()).matching(rf"classes|{_NAME_LISTS}|.*(attribute|predicate).*")
    )


def read_folder(
    folder: Folder, backbone: Any, attributes: Path | None = None, names_only: bool = False
) -> tuple[Dataset, Any]:
    """The data set, and the classes' rules, which may name parents that only a graph file has.

    The graph is that of the class table's parents. `attributes` is the table, if there is none.
    """
    examples = find_examples(folder)
    labels, classes, rules = examples.first_labels(), None, dict[str, str]()
    if attributes and not has_class_table(folder.path):
        table, path = class_table.read_class_table(attributes, folder.reading, labels), attributes
    elif (examples.are_raw or names_only) and not has_class_table(folder.path):
        table, path = class_table.ClassTable(pd.DataFrame()), folder.path
    else:
        table, path = read_classes(folder, labels)
    if names := list(table.attributes.index):
        frame, rules = without_words(table.attributes, RULE_HEADERS, names)
        edges = [(parent, child) for child, above in table.parents.items() for parent in above]
        with about(path):
            classes = Classes(names, frame, graph=edges or None)
    if examples.photos and not backbone:
        has_attributes = bool(rules or (classes and classes.has_attributes))
        backbone = usual_backbones(has_attributes and not names_only)
    samples = examples.read(classes, table.ids, backbone)
    train, test, unlabelled = map(samples.part, ("train", "test", "unlabelled"))
    if not len(train) and not samples.source.worded_view:
        raise InputError(f"{folder.path} has no training rows.")
    made_by = f", {samples.source.backbone} features" if samples.source.backbone else ""
    description, pile = folder.path.resolve().name + made_by, unlabelled.features
    data = Dataset(samples.classes, train, test, samples.source, description)
    return dataclasses.replace(data, unlabelled=pile if len(pile) else None), rules


@dataclasses.dataclass(frozen=True)
class Examples:
    """A folder's tables by part and the array of their features, or else its photos."""

    tables: dict[str, SampleTable] = dataclasses.field(default_factory=dict)
    array: Path | None = None
    photos: Photos | None = None

    @property
    def are_raw(self) -> bool:
        """Whether they are photos or texts, for which the labels' own words describe a class."""
        has_texts = any(table.text is not None for table in self.tables.values())
        return bool(self.photos) or (has_texts and not self.array)

    def first_labels(self) -> set[str]:
        labels = {label for table in self.tables.values() for label in table.first_labels}
        return set(self.photos.names) - {""} if self.photos else labels

    def read(
        self,
        classes: Classes | None,
        ids: Sequence[Sequence[str]],
        backbone: Any,
        known: Sequence[str] = (),
    ) -> Samples:
        """Without `classes`, they are those that the labels name."""
        if self.photos is None:
            parts: dict[str, Samples] = {}
            for word, table in self.tables.items():
                parts[word] = table.read(classes, ids, self.array, known, backbone)
                classes, headers = parts[word].classes, parts[word].source.feature_names or ()
                known = known or (headers if categories.vocabulary(headers) else ())
            return _joined(parts)
        from common.encoders.backbone import Backbones

        paths, names = self.photos.paths, np.array(self.photos.names)
        kinds = np.where(names == "", "unlabelled", self.photos.parts)
        labelled, labels = kinds != "unlabelled", np.zeros(len(paths), np.int32)
        if classes is None and not labelled.any():
            raise InputError("The photos are in no class's folder. List the names in classes.txt.")
        first = {plain(name): name for name in reversed(names[labelled].tolist())}
        classes = (classes or Classes(sorted(first.values()))).with_classes_of(names[labelled])
        labels[labelled] = classes.encode(names[labelled])
        extractor = Backbones(backbone)
        features = np.concatenate(list(extractor.features(paths)))
        rows = Rows(features, labels, np.array(paths, object))
        return Samples(classes, rows, kinds, extractor.source)


def find_examples(folder: Folder) -> Examples:
    if samples := folder.take("samples"):
        array = folder.take("features", suffixes=(".npy", ".npz"))
        if array:
            folder.take("features", suffixes=(".json",))
        return Examples({"samples": SampleTable(samples, folder.reading)}, array)
    if images := folder.take("images", suffixes=("",)):
        return Examples(photos=sorted_photos(images, folder.reading))
    paths = {word: folder.take(word) for word in PARTS if PARTS[word] != "unlabelled"}
    paths |= {"samples": folder.take("features")}
    if tables := {word: SampleTable(path, folder.reading) for word, path in paths.items() if path}:
        return Examples(tables)
    if not any(map(is_photo, folder.path.rglob("*"))):
        raise InputError(f"{folder.path} has no samples.csv (or such a table), and no photos.")
    folder.unused = [path for path in folder.unused if path.is_file() and not is_photo(path)]
    return Examples(photos=sorted_photos(folder.path, folder.reading, folder.unused))


def _joined(parts: dict[str, Samples]) -> Samples:
    """One set of samples from the tables `train`, `val` and `test`, matched by header."""
    first, *others = parts.values()
    if not others:
        return first
    headers, blocks, kinds = first.source.feature_names or (), [], []
    for word, part in parts.items():
        with about(f"The {word} table"):
            columns = match_columns(part.source.feature_names or (), headers, "feature")
        blocks.append(np.asarray(part.rows.features)[:, columns if headers else slice(None)])
        kinds.append(np.full(len(part.parts), "test") if PARTS.get(word) == "test" else part.parts)
    labels = np.concatenate([part.rows.labels for part in parts.values()])
    items: Any = [part.rows.items for part in parts.values()]
    rows = Rows(np.concatenate(blocks), labels, np.concatenate(items))
    return Samples(others[-1].classes, rows, np.concatenate(kinds), first.source)


def read_classes(folder: Folder, labels: set[str]) -> tuple[class_table.ClassTable, Path]:
    has_table = folder.matching("attributes", tuple(set(SUFFIXES) - {".txt"}))
    if folder.matching("classes", TEXTS) and not has_table:
        candidates = folder.matching(r"(?!.*(parent.child|graph)).*", TEXTS)
        matrices = list(filter(class_table.is_bare_matrix, candidates))
        if matrices:
            folder.unused = [path for path in folder.unused if path not in matrices]
            classes = folder.take("classes", suffixes=TEXTS) or folder.path
            names = folder.take("attributes", "predicates", "attribute names", suffixes=TEXTS)
            table, path = class_table.read_lists_and_matrix(
                classes, names, matrices, folder.reading
            )
            folder.unused += [other for other in matrices if other != path]
            return table, path
    found = folder.take("attributes", "classes", r".*attribute.*", _NAME_LISTS)
    if found is None:
        raise InputError(
            f"{folder.path} has no attributes.csv (or such a table), nor att_splits.mat."
        )
    return class_table.read_class_table(found, folder.reading, labels), found
