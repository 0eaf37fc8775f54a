"""The one door to all data."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from common import catalogue
from common.data.classes import Classes
from common.data.columns import Columns
from common.data.dataset import Dataset
from common.data.facts import check_rules
from common.data.source import Source
from common.encoders.words import checked_prompts
from common.errors import InputError, about, counted, listing
from common.names import NameIndex
from common.readers.class_table import read_class_table
from common.readers.folder import Folder, has_class_table
from common.readers.graph_table import read_graph
from common.readers.matfile import MatFile
from common.readers.user_data import read_folder
from common.readers.xlsa17 import SPLITS, read_xlsa17
from common.reading import Reading


def load_dataset(
    data: str | Path = catalogue.EMBEDDED,
    features: str | Sequence[str] = "res101",
    graph: str | Path = "auto",
    backbone: str | Sequence[str] | Source | None = None,
    attributes: str | Path | None = None,
    *,
    label_column: str | None = None,
    text_column: str | Sequence[str] | None = None,
    photo_column: str | None = None,
    ignore_columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    prompt: str | Sequence[str] | None = None,
) -> Dataset:
    """Loads a data set by name, or from a folder.

    Args:
        data: `digit_pairs`, a benchmark (`AWA2`, `CUB`, `APY`, `SUN`, `AWA1`), or a folder.
        features: The stem of the feature file in a benchmark's folder.
        graph: `auto` for the data set's own graph if it has one, `none`, `flat`, or a file.
        backbone: The pretrained model that turns a folder's photos or texts into features, or a
            model's `source`, to make them as that model's were made. Several feature files or
            backbones are several views of each row.
        attributes: A class table, a splits file or `names`, in place of the classes' descriptions.
        label_column, text_column, photo_column: Headers in the samples' table, where they are not
            plain to see. Several text columns are joined in order.
        ignore_columns: Headers to leave out of every table.
        encoding: That of the text files, such as `cp1250`. By default it is detected.
        prompt: One or several, such as `a satellite photo of {}`, in which names are embedded.
    """
    reading = Reading(Columns.of(label_column, text_column, photo_column, ignore_columns), encoding)
    prompts = checked_prompts(prompt or ())
    place = catalogue.locate(data, features, graph)
    folder, stems, rules = None, catalogue.several(features), None
    table = None if attributes in (None, "", "names") else Path(str(attributes)).expanduser()
    if place == catalogue.EMBEDDED:
        from common.readers.digit_pairs import digit_pairs

        dataset = digit_pairs()
    else:
        folder = Folder(place if isinstance(place, Path) else _downloaded(place, features), reading)
        if (folder.path / SPLITS).exists():
            dataset = read_xlsa17(folder.path, stems, reading)
            used = [SPLITS, *(f"{stem}.mat" for stem in stems)]
            folder.unused = [p for p in folder.unused if p.name not in used]
        else:
            dataset, rules = read_folder(folder, backbone, table, attributes == "names")
            table = table if has_class_table(folder.path) else None

    classes = dataset.classes
    if graph in ("none", "flat"):
        classes = classes.with_graph(graph)
    elif graph != "auto":
        if classes.graph:
            reading.pass_over("the data's own parents", f"replaced by {Path(graph).name}")
        classes = _with_edges(classes.with_graph(None), Path(graph).expanduser(), reading)
    elif folder and (path := folder.take_graph()):
        classes = _with_edges(classes, path, reading)
    elif place in catalogue.BENCHMARKS:
        from common.readers.hierarchies import published_edges

        classes = classes.with_graph(published_edges(str(place), classes.names))
    if attributes == "names":
        classes = Classes(classes.names, graph=classes.graph)
    elif table:
        classes = redescribed(classes, table, reading)
    with about(folder.path if folder else place):
        classes = (
            classes.replace(rules=rules)
            if rules and not table and attributes != "names"
            else classes
        )
        classes = classes.replace(prompts=prompts) if prompts else classes
        check_rules(classes, dataset.source.feature_names)
        classes.require_evidence(dataset.seen)
    if folder:
        named = {Path(path).expanduser().resolve() for path in (graph, attributes) if path}
        folder.unused = [path for path in folder.unused if path.resolve() not in named]
        folder.pass_over_the_rest()
    reading.require_told_columns()
    reading.announce()
    origin = {
        "data": str(place.resolve() if isinstance(place, Path) else place),
        "features": stems if stems[1:] else stems[0],
        **({"encoding": encoding} if encoding else {}),
    }
    return dataclasses.replace(dataset, classes=classes, origin=origin)


def _downloaded(name: str, features: str | Sequence[str]) -> Path:
    from common.readers.download import benchmark_folder

    folder = benchmark_folder(name)
    catalogue.locate(folder, features)
    return folder


def _with_edges(classes: Classes, path: Path, reading: Reading) -> Classes:
    """Adds a file's edges to those that the classes have."""
    edges = read_graph(path, reading, classes.names)
    with about(path):
        return classes.with_graph([*edges, *(classes.graph.edges if classes.graph else [])])


def redescribed(classes: Classes, path: Path, reading: Reading) -> Classes:
    """From a class table, or from a splits file's `att`. Classes are matched by name."""
    if path.suffix.lower() == ".mat":
        file = MatFile(path, ["allclasses_names", "att"])
        names = file.texts("allclasses_names") if "allclasses_names" in file else classes.names
        table = pd.DataFrame(file.matrix("att", len(names), "classes"), names).rename(columns=str)
        reading.read(path, counted(table.shape[1], "attribute"))
    else:
        table = read_class_table(path, reading, classes.names).attributes
    with about(path):
        index = NameIndex(table.index, "class")
        if missing := [name for name in classes.names if index.find(name) is None]:
            raise InputError(f"It lacks {listing(missing)}.")
        rows = [index[name] for name in classes.names]
        for name in table.index.delete(rows):
            reading.pass_over(name, "not a class of the data", path)
        return Classes(classes.names, table.iloc[rows].set_axis(classes.names), graph=classes.graph)
