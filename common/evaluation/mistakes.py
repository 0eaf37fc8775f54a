"""How near the wrong answers come: in rank, and in the label graph."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from common.data.graph import LabelGraph
from common.evaluation.metrics import class_weights

_DISTANCES_AT_ONCE = 2**23


def ranks_of(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`[rows]`: the place of each row's own class, from 1. A tie goes to the earlier class."""
    own = scores[np.arange(len(labels)), labels][:, None]
    is_earlier = np.arange(scores.shape[1]) < labels[:, None]
    return 1 + np.where(is_earlier, scores >= own, scores > own).sum(axis=1)


def top_accuracies(ranks: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """How often a row's class is first, and among the first five, averaged over classes."""
    return {f"top{k}": float(class_weights(labels) @ (ranks <= k)) for k in (1, 5)}


def graph_distances(
    graph: LabelGraph | None, labels: np.ndarray, predictions: np.ndarray
) -> dict[str, float | None]:
    """The mean number of edges from a mistaken row's class to the one given, and to any other."""
    wrong = labels != predictions
    if graph is None or not wrong.any():
        return {"graph_distance": None, "graph_distance_by_chance": None}
    links, count = _links(graph), graph.class_count
    sources, source_of_row = np.unique(labels[wrong], return_inverse=True)
    given, actual, chance = predictions[wrong], 0.0, 0.0
    size = max(1, _DISTANCES_AT_ONCE // len(graph.nodes))
    for start in range(0, len(sources), size):
        edges = csgraph.dijkstra(links, False, sources[start : start + size], unweighted=True)
        rows = (start <= source_of_row) & (source_of_row < start + size)
        actual += edges[source_of_row[rows] - start, given[rows]].sum()
        chance += edges[:, :count].sum(axis=1)[source_of_row[rows] - start].sum() / (count - 1)
    return {
        "graph_distance": round(float(actual / len(given)), 3),
        "graph_distance_by_chance": round(float(chance / len(given)), 3),
    }


def _links(graph: LabelGraph) -> sparse.csr_matrix:
    """The edges, and one more node above those that have no parent, so that all are joined."""
    position, top = {name: number for number, name in enumerate(graph.nodes)}, len(graph.nodes)
    pairs = [(position[parent], position[child]) for parent, child in graph.edges]
    pairs += [(top, int(root)) for root in np.flatnonzero(np.diff(graph.ancestors.indptr) == 0)]
    return sparse.csr_matrix((np.ones(len(pairs)), np.transpose(pairs)), (top + 1, top + 1))
