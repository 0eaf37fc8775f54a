"""A user's own folder: an attribute table, examples as a table, an array or photos, a graph."""

from pathlib import Path

import numpy as np
import pandas as pd

from common.arrays import as_features
from common.classes import Classes
from common.data.dataset import Dataset, Rows, Source, split
from common.data.npy import read_npy, read_source
from common.data.numbers import is_number
from common.data.tables import SUFFIXES, Chunk, Table
from common.errors import InputError, about, listing
from common.graph import Edge
from common.limits import check_limit, check_memory
from common.names import plain

SAMPLE_KEYS = ("class", "split", "id")


def read_folder(folder: Path, backbone: str) -> Dataset:
    attributes = find_table(folder, "attributes")
    if attributes is None:
        raise InputError(f"{folder} has no attributes.csv (or .tsv, .xlsx), nor att_splits.mat.")
    table, parents = read_attributes(attributes)
    with about(attributes):
        edges = [(parent, child) for child, above in parents.items() for parent in above]
        classes = Classes(table.index, table, graph=edges or None)

    samples, images = find_table(folder, "samples"), _find(folder, "images")
    if samples:
        train, test, source = _read_samples(samples, _find(folder, "features.npy"), classes)
    elif images:
        train, test, source = _read_photos(images, classes, backbone)
    else:
        raise InputError(f"{folder} has no samples.csv (or .tsv, .xlsx), and no images folder.")
    made_by = f", {source.backbone} features" if source.backbone else ""
    return Dataset(classes, train, test, source, folder.resolve().name + made_by)


def find_table(folder: Path, stem: str) -> Path | None:
    return _find(folder, *(stem + suffix for suffix in SUFFIXES))


def _find(folder: Path, *names: str) -> Path | None:
    found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(found) > 1:
        raise InputError(f"{folder} has {listing(path.name for path in found)}. Keep only one.")
    return found[0] if found else None


def read_attributes(path: Path) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The attributes, indexed by class name, and the parents in an optional `parents` column."""
    table = Table(path, keys=["class"])
    names, parents = _name_column(table), table.find("parents", "parent")
    numeric = [column for column in table.columns if column not in (names, parents)]
    check_limit("attributes", len(numeric))
    if not numeric or not table.sample:
        raise InputError(f"{path} needs a header, then a row for each class: a name and numbers.")
    if table.header_is_data(numeric) and table.header[names] and table.find("class") is None:
        raise InputError(f"{path} has no header. Add a row: 'class', then the attributes' names.")
    headers = table.names(numeric)
    parts, above = [], {}
    for chunk in table.chunks(numeric):
        parts.append(pd.DataFrame(chunk.numbers(), chunk.text(names), headers))
        check_limit("classes", sum(map(len, parts)))
        if parents is not None:
            for name, cell in zip(chunk.text(names), chunk.text(parents, False), strict=True):
                above[name] = [parent.strip() for parent in cell.split("|") if parent.strip()]
    attributes = pd.concat(parts)
    if len(attributes) > 2 and plain(attributes.index[-1]) in ("total", "totals", "sum"):
        raise InputError(f"{path} ends in a {attributes.index[-1]!r} row. Remove it.")
    return attributes, above


def _name_column(table: Table) -> int:
    if (named := table.find("class")) is not None:
        return named
    first = table.columns[0]
    if table.indices and all(is_number(row[first]) for row in table.sample):
        return table.indices[-1]  # pandas saved the names as the index
    return first


def read_graph(path: Path) -> list[Edge]:
    """The (parent, child) pairs. A row with no parent only mentions a root, and adds none."""
    table = Table(path, keys=["parent", "child"])
    parents, children = table.require("parent"), table.require("child")
    edges: list[Edge] = []
    for chunk in table.chunks(numeric=[]):
        pairs = zip(chunk.text(parents, required=False), chunk.text(children), strict=True)
        edges += [(parent, child) for parent, child in pairs if parent]
        check_limit("graph edges", len(edges))
    return edges


def feature_columns(table: Table) -> list[int]:
    reserved = [table.find(key) for key in SAMPLE_KEYS]
    return [column for column in table.columns if column not in reserved]


def _read_samples(path: Path, array: Path | None, classes: Classes) -> tuple[Rows, Rows, Source]:
    table = Table(path, keys=["class"])
    names, parts, numeric = table.require("class"), table.find("split"), feature_columns(table)
    check_limit("features per row", len(numeric))
    check_memory(f"Reading {path}", 2 * path.stat().st_size)
    if not table.sample:
        raise InputError(f"{path} has no rows beneath its header.")
    if array and numeric:
        raise InputError(
            f"{path} has the feature columns {listing(table.names(numeric))}, "
            f"and there is {array.name} too. Keep the features in one place."
        )
    if not array and not numeric:
        raise InputError(f"{path} has no feature columns, and there is no features.npy.")
    source = read_source(array) if array else Source(table.names(numeric))
    blocks, labels, test = [], [], []
    for chunk in table.chunks(numeric):
        blocks.append(chunk.numbers())
        labels.append(_labels(chunk, names, classes))
        test.append(np.zeros(len(chunk.cells), bool) if parts is None else _is_test(chunk, parts))
        check_limit("rows", sum(map(len, labels)))
    features = read_npy(array) if array else as_features(np.concatenate(blocks))
    with about(f"{path} and {array.name}" if array else path):
        return *split(Rows(features, np.concatenate(labels)), np.concatenate(test)), source


def _labels(chunk: Chunk, column: int, classes: Classes) -> np.ndarray:
    names, positions = chunk.text(column), {}
    for row, name in names.drop_duplicates().items():
        try:
            positions[name] = classes.index[name]
        except InputError as error:
            raise chunk.error(row, column, f"{error} Add it to the attribute table.") from None
    return names.map(positions).to_numpy(np.int32)


def _is_test(chunk: Chunk, column: int) -> np.ndarray:
    parts = chunk.text(column).str.lower()
    for row, part in parts[~parts.isin(["train", "test"])][:1].items():
        raise chunk.error(row, column, f"The split must be 'train' or 'test', not {part!r}.")
    return (parts == "test").to_numpy(bool)


def _read_photos(images: Path, classes: Classes, backbone: str) -> tuple[Rows, Rows, Source]:
    from common.data.backbone import Backbone
    from common.data.photos import class_photos

    names, paths = class_photos(images)
    with about(images):
        labels = classes.encode(names)
    extractor = Backbone(backbone)
    features = np.concatenate(list(extractor.features(paths)))
    return *split(Rows(features, labels), None), extractor.source
