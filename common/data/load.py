"""The one door to all data."""

import dataclasses
from pathlib import Path

from common.data import catalogue
from common.data.dataset import Dataset
from common.data.folder import find_table, read_folder, read_graph
from common.data.xlsa17 import SPLITS, read_xlsa17
from common.errors import about
from common.graph import LabelGraph


def load_dataset(
    data: str | Path = catalogue.EMBEDDED,
    features: str = "res101",
    graph: str | Path = "auto",
    backbone: str = catalogue.DEFAULT_BACKBONE,
) -> Dataset:
    """Loads a data set by name, or from a folder.

    Args:
        data: `digit_pairs`, a benchmark (`AWA2`, `CUB`, `APY`, `SUN`, `AWA1`), or a folder.
        features: The stem of the feature file in a benchmark's folder.
        graph: `auto` for the data set's own graph if it has one, `none`, `flat`, or a file.
        backbone: The keras-hub preset that turns a folder's photos into features.
    """
    place = catalogue.locate(data, features, graph)
    if place == catalogue.EMBEDDED:
        from common.data.digit_pairs import digit_pairs

        dataset, folder = digit_pairs(), None
    elif isinstance(place, Path):
        is_benchmark = (place / SPLITS).exists()
        dataset = read_xlsa17(place, features) if is_benchmark else read_folder(place, backbone)
        folder = place
    else:
        from common.data.download import benchmark_folder

        folder = benchmark_folder(place)
        catalogue.locate(folder, features)
        dataset = read_xlsa17(folder, features)

    classes = dataset.classes
    if graph == "auto" and folder:
        graph = find_table(folder, "graph") or graph
    if graph == "none":
        classes = classes.with_graph(None)
    elif graph == "flat":
        classes = classes.with_graph(LabelGraph.flat(classes.names))
    elif graph != "auto":
        edges = read_graph(Path(graph).expanduser())
        with about(graph):
            classes = classes.with_graph(edges)
    elif place in catalogue.BENCHMARKS:
        from common.data.hierarchies import published_edges

        classes = classes.with_graph(published_edges(str(place), classes.names))
    origin = {
        "data": str(place.resolve() if isinstance(place, Path) else place),
        "features": features,
    }
    return dataclasses.replace(dataset, classes=classes, origin=origin)
