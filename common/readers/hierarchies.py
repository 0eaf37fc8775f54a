"""The published label graphs of CUB and SUN, fetched and converted to edges by class name."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from common.data.graph import Edge
from common.errors import InputError
from common.files import cache_folder
from common.readers.download import fetch

_CUB = (
    "https://raw.githubusercontent.com/cvjena/semantic-embeddings/"
    "0d4177422bafbba685fb6a0f976675864f31e09f/CUB-Hierarchy/"
)
_SUN = "https://raw.githubusercontent.com/banyuanhao/daam/7844d5103691d052f397a238e6346033b8f4ac65/"

# For each benchmark, the address and SHA-256 of its files.
SOURCES = {
    "CUB": {
        _CUB + "cub_wikispecies.parent-child.txt": (
            "b7f69521687b57d804352708ffabd7a973d8b31b3d5b4121db1e444bd678f085"
        ),
        _CUB + "classes_wikispecies-hierarchy.txt": (
            "c3034f92e69814bb1993f0112d587d16fe5d6244f7d0599bb526e17b32f9ff49"
        ),
    },
    "SUN": {
        _SUN + "Scene%20hierarchy.xlsx": (
            "a12d13c6c5f1dc63e77087a5a537b2dd10d9e5e65d1dbcf152b45eee7344b969"
        ),
    },
}


def published_edges(name: str, class_names: Sequence[str]) -> list[Edge] | None:
    """The edges of a benchmark's published graph, or None if it has none."""
    if name not in SOURCES:
        return None
    try:
        files = [
            fetch(url, cache_folder() / "graphs" / url.rpartition("/")[2], sha256)
            for url, sha256 in SOURCES[name].items()
        ]
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not fetch {name}'s label graph: {error}\n"
            "Pass --graph=none to train without it, or --graph=FILE to use your own."
        ) from None
    if name == "CUB":
        return cub_edges(files[0], files[1], class_names)
    return sun_edges(files[0], class_names)


def cub_edges(pairs: Path, taxa: Path, class_names: Sequence[str]) -> list[Edge]:
    """The Wikispecies tree. A leaf's id is the number in its class's name, not its label."""
    lines = taxa.read_text(encoding="utf-8").splitlines()
    names = dict(line.strip().split(" ", 1) for line in lines)
    names |= {name.partition(".")[0].lstrip("0"): name for name in class_names}
    numbered = map(str.split, pairs.read_text(encoding="utf-8").splitlines())
    return sorted((names[parent], names[child]) for parent, child in numbered)


def sun_edges(workbook: Path, class_names: Sequence[str]) -> list[Edge]:
    """The 16 groups on the second level of the SUN908 sheet."""
    sheet = pd.read_excel(workbook, "SUN908", header=1, index_col=0, engine="calamine").iloc[:, 3:]
    scenes = {"_".join(path.strip("'").split("/")[2:]): row for path, row in sheet.iterrows()}
    return sorted(
        (group, name)
        for name in class_names
        if name in scenes
        for group in sheet.columns[scenes[name] == 1]
    )
