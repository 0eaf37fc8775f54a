"""A label graph, as a table of parents and children."""

from collections.abc import Sequence
from pathlib import Path

from common.data.graph import Edge
from common.errors import InputError, counted
from common.limits import check_limit
from common.names import plain
from common.readers.tables.table import Table
from common.reading import Reading


def read_graph(
    path: Path, reading: Reading | None = None, class_names: Sequence[str] = ()
) -> list[Edge]:
    """The (parent, child) pairs. A row with no parent only mentions a root, and adds none.

    Two columns need no header, as long as the classes show which of them holds the children.
    """
    table = Table(path, ["parent", "child"], reading)
    headed = len(table.columns) != 2 or any(plain(h) in ("parent", "child") for h in table.header)
    if headed:
        parents, children = table.require("parent"), table.require("child")
    else:
        table.read_header_as_data()
        parents, children = table.columns
    edges: list[Edge] = []
    for chunk in table.chunks(numeric=[]):
        sides = chunk.text(parents, required=False), chunk.text(children, required=headed)
        edges += [(parent, child) for parent, child in zip(*sides, strict=True) if parent and child]
        check_limit("graph edges", len(edges))
    table.reading.read(path, counted(len(edges), "edge"))
    return edges if headed else _pointing_at_classes(path, edges, class_names)


def _pointing_at_classes(path: Path, pairs: list[Edge], class_names: Sequence[str]) -> list[Edge]:
    classes = set(map(plain, class_names))
    left, right = (len(classes & {plain(pair[side]) for pair in pairs}) for side in (0, 1))
    if left == right:
        raise InputError(f"{path} needs the headers 'parent' and 'child'.")
    return pairs if right > left else [(parent, child) for child, parent in pairs]
