"""Imports run one way, and change nothing in the process."""

import ast

import networkx as nx

from tests.support import ROOT, python

RANKS = {"common": 0, "proto_ltn": 1, "graph_prior_vae": 1, "experiments": 2}


def imports():
    """An edge from each module to each of gzsl's that it imports, anywhere in its text."""
    paths = [path for package in RANKS for path in (ROOT / package).rglob("*.py")]
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}
    graph = nx.DiGraph()
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    targets = [
                        f"{node.module}.{alias.name}",
                        node.module,
                        f"{node.module}.__init__",
                    ]
                    graph.add_edges_from([(name, t) for t in targets if t in modules][:1])
    return graph


def test_imports_run_one_way_with_no_circle():
    graph = imports()
    assert len(graph) > 80
    assert not list(nx.simple_cycles(graph))
    for importer, imported in ((a.partition(".")[0], b.partition(".")[0]) for a, b in graph.edges):
        assert importer == imported or RANKS[importer] > RANKS[imported]


def test_importing_and_fitting_set_no_environment_variable():
    script = """
import os, tensorflow, sklearn
before = dict(os.environ)
import common, graph_prior_vae, proto_ltn
data = common.load_dataset()
proto_ltn.ProtoLTN(data.classes, folds=0).fit(data.train.features, data.train.labels)
assert dict(os.environ) == before
"""
    process = python("-c", script, env={})
    assert process.returncode == 0, process.stderr
