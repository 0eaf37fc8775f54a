import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from common import InputError, LabelGraph


def test_a_cycle_is_listed():
    with pytest.raises(InputError, match="cycle: a -> b -> c -> a"):
        LabelGraph([("a", "b"), ("b", "c"), ("c", "a"), ("c", "cat")], ["cat", "dog"])


def test_an_inner_node_has_the_mean_of_the_classes_beneath_it():
    edges = [("pet", "cat"), ("pet", "dog"), ("feline", "cat"), ("all", "pet"), ("all", "feline")]
    graph = LabelGraph(edges, ["cat", "dog", "orphan"])
    values = dict(
        zip(graph.nodes, graph.node_attributes(np.array([[2.0], [6], [9]]))[:, 0], strict=True)
    )
    assert values == {"cat": 2, "dog": 6, "orphan": 9, "all": 4, "feline": 2, "pet": 4}


def test_a_stray_leaf_is_named_with_the_nearest_class(caplog):
    graph = LabelGraph([("pet", "cat"), ("stripy", "zebrra")], ["cat", "zebra"])
    assert "'zebrra' matches no class. The nearest name is 'zebra'" in caplog.text
    assert graph.nodes == ("cat", "zebra", "pet")


def test_a_graph_that_names_no_class_is_refused():
    with pytest.raises(InputError, match="No edge"):
        LabelGraph([("1", "2")], ["cat", "dog"])


def test_spellings_are_joined_but_a_genus_stays_above_its_namesake():
    edges = [("Apes", "Gorilla"), ("Gorilla", "gorilla"), ("apes", "Pygmy_Chimp")]
    graph = LabelGraph(edges, ["gorilla", "pygmy chimp"])
    assert graph.edges == [("Apes", "Gorilla"), ("Apes", "pygmy chimp"), ("Gorilla", "gorilla")]


def test_a_graph_deeper_than_the_limit_is_refused():
    with pytest.raises(InputError, match="ancestors of one node"):
        LabelGraph([(str(n + 1), str(n)) for n in range(600)], ["0", "other"])


@given(st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda e: e[0] > e[1])))
def test_the_closure_is_that_of_networkx(pairs):
    edges = [("11", "0"), *((str(parent), str(child)) for parent, child in pairs)]
    graph, reference = LabelGraph(edges, ["0", "1", "2", "3"]), nx.DiGraph(edges)
    for name, row in zip(graph.nodes, graph.ancestor_lists, strict=True):
        expected = nx.ancestors(reference, name) if name in reference else set()
        assert {graph.nodes[number] for number in row if number >= 0} == expected


def test_an_edge_from_a_node_to_its_namesake_is_dropped():
    graph = LabelGraph([("Pica", "pica"), ("Pica", "magpie"), ("crow", "crow")], ["magpie", "crow"])
    assert graph.edges == [("Pica", "magpie")]
