"""The label graph: any directed acyclic graph over class names, from parent to child."""

import functools
import logging
from collections.abc import Iterable, Sequence

import networkx as nx
import numpy as np
from scipy import sparse

from common.errors import InputError, suggestion
from common.limits import check_limit
from common.names import NameIndex, plain

Edge = tuple[str, str]
_log = logging.getLogger("gzsl")


class LabelGraph:
    """Is-a relations over the classes and the inner nodes above them.

    Nodes are numbered with the classes first, in their own order, and then the inner nodes.
    A leaf that matches no class is left out, with a note.

    Attributes:
        edges: The (parent, child) pairs that were kept.
        nodes: The names of all nodes.
        ancestors: The transitive closure, a sparse `[nodes, nodes]` table of ones in which
            row i marks every ancestor of node i.
    """

    def __init__(self, edges: Iterable[Edge], class_names: Sequence[str]) -> None:
        edges = list(edges)
        check_limit("graph edges", len(edges))
        graph = nx.DiGraph(_with_one_spelling(edges, class_names))
        graph.add_nodes_from(class_names)
        if not nx.is_directed_acyclic_graph(graph):
            cycle = [parent for parent, _ in nx.find_cycle(graph)]
            raise InputError(f"The graph has a cycle: {' -> '.join([*cycle, cycle[0]])}.")
        _drop_stray_leaves(graph, class_names)
        self.class_count = len(class_names)
        self.nodes = (*class_names, *sorted(set(graph) - set(class_names)))
        self.edges: list[Edge] = sorted(graph.edges)
        self.ancestors = _closure(graph, self.nodes)

    def __repr__(self) -> str:
        groups = len(self.nodes) - self.class_count
        return f"<LabelGraph: {self.class_count:,} classes, {groups:,} groups above them>"

    @classmethod
    def flat(cls, class_names: Sequence[str]) -> LabelGraph:
        """The uninformative graph: every class is a child of one root."""
        return cls([("(all classes)", name) for name in class_names], class_names)

    @functools.cached_property
    def lineages(self) -> sparse.csr_array:
        """Sparse `[classes, nodes]`: ones at each class itself and at its ancestors."""
        itself = sparse.eye_array(self.class_count, len(self.nodes), dtype=np.float32)
        return sparse.csr_array(self.ancestors[: self.class_count] + itself)

    @functools.cached_property
    def averaging(self) -> sparse.csr_array:
        """Sparse `[inner nodes, classes]`: takes the mean over the classes beneath each node."""
        beneath = self.lineages[:, self.class_count :].T
        return sparse.csr_array(beneath / beneath.sum(axis=1)[:, None], dtype=np.float32)

    @functools.cached_property
    def ancestor_lists(self) -> np.ndarray:
        """`[nodes, most ancestors]`: each node's ancestors, padded with -1, for compiled steps."""
        counts = np.diff(self.ancestors.indptr)
        lists = np.full((len(counts), counts.max()), -1, np.int32)
        lists[np.arange(counts.max()) < counts[:, None]] = self.ancestors.indices
        return lists

    def kinship(self, labels: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """The cosine between sets of ancestors, each with the class itself and without any root."""
        is_below_root = self.lineages[seen].sum(axis=0) < len(seen)
        lineages = sparse.csr_array(self.lineages.multiply(is_below_root), dtype=float)
        lengths = np.sqrt(np.maximum(lineages.sum(axis=1), 1))
        shared = (lineages[labels] @ lineages[seen].T).toarray()
        return shared / lengths[labels, None] / lengths[seen]

    def node_attributes(self, class_attributes: np.ndarray) -> np.ndarray:
        """`[nodes, attributes]`: an inner node has the mean of the classes beneath it."""
        return np.vstack([class_attributes, self.averaging @ class_attributes])


def _with_one_spelling(edges: list[Edge], class_names: Sequence[str]) -> list[Edge]:
    """Spells classes as the attribute table does, and inner nodes as they first appear.

    An edge from a node to its namesake, as from a family to its one genus, is dropped.
    """
    classes = NameIndex(class_names, "class")
    inner: dict[str, str] = {}
    pairs = set(edges)

    def spell(name: str) -> str:
        found = classes.find(name)
        if found is None:
            return inner.setdefault(plain(name).rstrip("."), name)
        # The genus "Gorilla" above the class "gorilla" is a node of its own.
        return name if (name, class_names[found]) in pairs else class_names[found]

    spelled = ((spell(parent), spell(child)) for parent, child in edges)
    return [(parent, child) for parent, child in spelled if parent != child]


def _drop_stray_leaves(graph: nx.DiGraph, class_names: Sequence[str]) -> None:
    kept = set(class_names)
    for node in reversed(list(nx.topological_sort(graph))):
        if node in kept:
            kept.update(graph.predecessors(node))
    strays = sorted(node for node in graph if node not in kept and not graph.out_degree(node))
    notes = [
        f"The graph's leaf {name!r} matches no class.{suggestion(name, class_names, cutoff=0)}"
        for name in strays[:5]
    ]
    if len(strays) > len(notes):
        notes.append(f"Nor do {len(strays) - len(notes)} more.")
    graph.remove_nodes_from(set(graph) - kept)
    if not graph.number_of_edges():
        raise InputError(" ".join(["No edge of the graph leads to a class.", *notes]))
    if notes:
        _log.warning("%s Left out of the graph.", " ".join(notes))


def _closure(graph: nx.DiGraph, nodes: Sequence[str]) -> sparse.csr_array:
    position = {name: number for number, name in enumerate(nodes)}
    above: dict[str, set[int]] = {}
    for node in nx.topological_sort(graph):
        parents = list(graph.predecessors(node))
        above[node] = {position[p] for p in parents}.union(*(above[p] for p in parents))
        check_limit("ancestors of one node", len(above[node]))
    columns = np.array([number for node in nodes for number in sorted(above[node])])
    starts = np.cumsum([0, *(len(above[node]) for node in nodes)])
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, starts), shape=(len(nodes), len(nodes)))
