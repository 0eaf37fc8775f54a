"""The papers' tables as data: each row's recipe, and its published figures on ResNet-101."""

from typing import NamedTuple

from common.settings import Figures
from experiments.shared.recipes import Recipe


class Row(NamedTuple):
    label: str
    folder: str
    recipe: Recipe
    graph: str
    published: dict[str, Figures | None]
    is_tuned: bool = False  # by the graph paper's procedure


def _row(label: str, folder: str, model: str, graph: str) -> Row:
    recipe = Recipe(model, "paper", {"folds": 0})  # No figure needs the temperature.
    settings = recipe.settings()
    published = {name: settings.published(name, graph == "auto") for name in settings.PUBLISHED}
    return Row(label, folder, recipe, graph, published)


PROTO_LTN = _row("PROTO-LTN", "proto_ltn", "proto_ltn", "none")
CADA_VAE = _row("CADA-VAE", "cada_vae", "cada_vae", "none")
FLAT_GRAPH = _row("Flat graph", "flat_graph", "graph_prior_vae", "flat")
FULL_GRAPH = _row("Full graph", "full_graph", "graph_prior_vae", "auto")


def _without(row: Row, terms: list[str], unseen: float, seen: float, harmonic: float) -> Row:
    words = {"cross": "cross-alignment", "wasserstein": "distribution alignment"}
    return Row(
        f"{row.label}, no {' or '.join(words[term] for term in terms)}",
        "-no_".join([row.folder, *terms]),
        row.recipe.changed(**{f"{term}_rate": 0 for term in terms}),
        row.graph,
        {"CUB": (None, unseen, seen, harmonic)},
    )


_TABLE_2 = (CADA_VAE, FLAT_GRAPH, FULL_GRAPH)
TABLES = {
    "proto_ltn": [PROTO_LTN],
    "graph_prior": [
        *(row._replace(folder=f"{row.folder}-tuned", is_tuned=True) for row in _TABLE_2),
        *(row._replace(label=f"{row.label}, at the paper's values") for row in _TABLE_2),
    ],
    "ablation": [
        _without(CADA_VAE, ["cross", "wasserstein"], 0.13, 67.1, 0.27),
        _without(CADA_VAE, ["wasserstein"], 48.1, 52.6, 50.2),
        _without(CADA_VAE, ["cross"], 43.8, 48.1, 45.8),
        CADA_VAE,
        _without(FULL_GRAPH, ["cross", "wasserstein"], 9.88, 60.8, 17.0),
        _without(FULL_GRAPH, ["wasserstein"], 13.6, 69.3, 22.8),
        _without(FULL_GRAPH, ["cross"], 39.3, 40.8, 40.1),
        FULL_GRAPH,
    ],
}

TABLES["classifier_epochs"] = [
    row._replace(
        folder=f"{row.folder}-chosen", recipe=row.recipe.changed(folds=1, classifier_epochs=None)
    )
    for row in (*TABLES["ablation"], FLAT_GRAPH)
]
