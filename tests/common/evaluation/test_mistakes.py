import numpy as np
import pytest

from common import LabelGraph
from common.evaluation.mistakes import graph_distances, ranks_of, top_accuracies


def test_equal_scores_do_not_all_come_first():
    assert ranks_of(np.zeros((3, 8)), np.array([0, 4, 7])).tolist() == [1, 5, 8]


def test_top_accuracies_are_means_over_classes():
    figures = top_accuracies(np.array([1, 1, 6, 5]), np.array([0, 0, 0, 1]))
    assert figures == pytest.approx({"top1": 1 / 3, "top5": 5 / 6})


def test_graph_distances_count_edges_even_between_separate_trees(monkeypatch):
    monkeypatch.setattr("common.evaluation.mistakes._DISTANCES_AT_ONCE", 1)
    graph = LabelGraph([("pet", "cat"), ("pet", "dog"), ("wild", "elk")], ["cat", "dog", "elk"])
    figures = graph_distances(graph, np.array([0, 1, 2]), np.array([1, 1, 0]))
    assert figures == {"graph_distance": (2 + 4) / 2, "graph_distance_by_chance": (3 + 4) / 2}
