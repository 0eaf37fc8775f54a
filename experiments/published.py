"""The papers' tables as data: each row's recipe, and its published figures on ResNet-101."""

from typing import NamedTuple

from experiments.recipes import Recipe

Figures = tuple[float | None, float, float, float]  # T1, U, S, H


class Row(NamedTuple):
    label: str
    folder: str
    recipe: Recipe
    graph: str
    published: dict[str, Figures]


def _paper(model: str, **changes: float) -> Recipe:
    return Recipe(model, "paper", {"folds": 0, **changes})  # No figure needs the temperature.


PROTO_LTN = Row(
    "PROTO-LTN",
    "proto_ltn",
    _paper("proto_ltn"),
    "none",
    {
        "AWA2": (67.6, 32.0, 83.7, 46.2),
        "CUB": (48.8, 20.8, 54.3, 30.0),
        "APY": (35.0, 17.1, 66.2, 27.21),
        "SUN": (60.4, 20.4, 36.8, 26.2),
    },
)
CADA_VAE = Row(
    "CADA-VAE",
    "cada_vae",
    _paper("cada_vae"),
    "none",
    {"CUB": (None, 51.6, 53.5, 52.4), "SUN": (None, 47.2, 35.7, 40.6)},
)
FLAT_GRAPH = Row(
    "Flat graph",
    "flat_graph",
    _paper("graph_prior_vae"),
    "flat",
    {"CUB": (None, 47.8, 59.0, 52.8), "SUN": (None, 44.0, 38.3, 40.9)},
)
FULL_GRAPH = Row(
    "Full graph",
    "full_graph",
    _paper("graph_prior_vae"),
    "auto",
    {"CUB": (None, 51.4, 58.3, 54.6), "SUN": (None, 45.0, 38.0, 41.2)},
)


def _without(row: Row, terms: list[str], unseen: float, seen: float, harmonic: float) -> Row:
    words = {"cross": "cross-alignment", "wasserstein": "distribution alignment"}
    return Row(
        f"{row.label}, no {' or '.join(words[term] for term in terms)}",
        "-no_".join([row.folder, *terms]),
        row.recipe.changed(**{f"{term}_rate": 0 for term in terms}),
        row.graph,
        {"CUB": (None, unseen, seen, harmonic)},
    )


TABLES = {
    "proto_ltn": [PROTO_LTN],
    "graph_prior": [CADA_VAE, FLAT_GRAPH, FULL_GRAPH],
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


def paper_figures(model: str, benchmark: str | None, informative_graph: bool) -> Figures | None:
    """What the model's paper reports on this benchmark, if anything."""
    with_graph = FULL_GRAPH if informative_graph else FLAT_GRAPH
    row = {"proto_ltn": PROTO_LTN, "cada_vae": CADA_VAE, "graph_prior_vae": with_graph}[model]
    return row.published.get(benchmark or "")
