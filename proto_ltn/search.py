"""Chooses the kernel grounding's settings on validation folds of the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from common.evaluation.search import Search
from common.layers.conditioning import first_guess
from common.scoring.head import usual_count
from proto_ltn import kernel, views
from proto_ltn.settings import ProtoLTNSettings
from proto_ltn.validation import KernelValidation

START = {
    "ridge": 0.15,
    "kernel_width": 0.5,
    "graph_weight": 0.0,
    "miss_shrinkage": 0.3,
    "crowding": 0.1,
    "mean_share": 0.5,
    "neighbours": 3,
    "spread": 0.0,
    "stray_share": 0.0,
    "attribute_weight": 0.0,
}
# Settings of the prototypes take milliseconds to try. Those of the embedding need a new whitening.
PROTOTYPE_GRID: dict[str, tuple[Any, ...]] = {
    "directions": (True, False),
    "spread": (0.0, 0.3, 1.0),
    "attribute_scaling": ("rows", "columns", "none"),
    "kernel_width": (0.02, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0),
    "ridge": (0.003, 0.015, 0.05, 0.15, 0.4, 1.0, 3.0),
    "graph_weight": (0.0, 0.1, 0.3, 1.0, 3.0),
    "attribute_power": (0.5, 0.65, 1.0),
    "crowding": (0.0, 0.05, 0.1, 0.2, 0.3),
    "miss_shrinkage": (0.0, 0.3, 1.0, 3.0),
    "mean_share": (0.2, 0.5, 0.9),
}
EMBEDDING_GRID: dict[str, tuple[Any, ...]] = {
    "shrinkage": (0.01, 0.04, 0.15, 0.5, 1.5, 5.0, 20.0),
    "power": (0.5, 1.0),
    "scaling": ("rows", "columns"),
}
STRAY_SHARES = (0.0, 0.3, 0.7, 1.0)
VIEW_WEIGHTS = (0, 0.1, 0.3, 1, 3, 10)
NAME_WEIGHTS = (0.0, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)
TEXT_WEIGHTS = (0.0, 0.1, 0.3, 1.0, 3.0)
ATTRIBUTE_WEIGHTS = (0.0, 0.3, 1.0, 3.0)

_DEAR_WIDTH = 512


def neutral_crowding(count: float) -> float:
    """The crowding at which Euclidean scores need about no offset, for `count` rows a class.

    It puts the boundary between a seen prototype and an unseen one a fixed share of the way across.
    The mean of few rows lies further out than their class does, so the boundary then moves in.
    """
    return round(0.35 - 0.65 / count**0.5, 2)


def starting_point(validation: KernelValidation, given: ProtoLTNSettings) -> ProtoLTNSettings:
    """What serves best across data sets, by the number of classes and of columns."""
    classes, features = validation.model.classes, validation.rows.features
    signed = validation.fold_rows.signed
    start = given if len(signed) == 1 or all(signed) else given.filled(power=0.5)
    start = first_guess(start, features, classes.attributes[validation.among])
    if validation.is_small:
        crowding = neutral_crowding(usual_count(np.bincount(validation.rows.labels)))
        start = start.filled(
            directions=False, crowding=crowding, neighbours=1, miss_shrinkage=0, spread=0.3
        )
        has_rows = len(validation.rows) >= 10 * validation.among.sum()
        if features.shape[1] < views.MEASUREMENTS and has_rows and validation.can_search:
            start = start.filled(stray_share=0.3, attribute_weight=float(classes.has_attributes))
    if len(signed) > 1:
        start = start.filled(view_weights=",".join("1" * len(signed)))
    if validation.model.source.worded_view:
        start = start.filled(name_weight=1.0)
    if kernel.further_embeddings(classes):
        start = start.filled(text_weight=0.1)
    if classes.rules:
        start = start.filled(attribute_weight=0.3)
    return start.filled(**START, directions=features.shape[1] >= 64)


def search(validation: KernelValidation, given: ProtoLTNSettings) -> Search[ProtoLTNSettings]:
    """Finds the `best` values for whatever `given` leaves to the data."""
    start, grid = starting_point(validation, given), dict(PROTOTYPE_GRID)
    width, graph = validation.rows.features.shape[1], validation.model.classes.graph
    may_weigh_graph = graph and validation.measures_harmonic and given.graph_weight is None
    if may_weigh_graph and validation.graph_helps(start):
        start = start.replace(graph_weight=0.3)
    else:
        del grid["graph_weight"]
    if start.text_weight is not None:
        grid["text_weight"] = TEXT_WEIGHTS
    ascent, view_count = Search(validation, given, start), len(validation.fold_rows.widths)

    def weigh_blocks() -> None:
        if validation.model.source.worded_view:
            ascent.sweep({"name_weight": NAME_WEIGHTS})
        if width < views.MEASUREMENTS:
            ascent.sweep({"stray_share": STRAY_SHARES})
        for view in range(view_count) if view_count > 1 else ():
            weights = ascent.best.weights_of_views(view_count)
            trials = [[*weights[:view], weight, *weights[view + 1 :]] for weight in VIEW_WEIGHTS]
            ascent.sweep({"view_weights": [_as_text(trial) for trial in trials if any(trial)]})

    weigh_blocks()
    ascent.sweep(grid)
    ascent.sweep(EMBEDDING_GRID, neighbours_only=True, race=width > _DEAR_WIDTH)
    weigh_blocks()
    ascent.sweep(grid)
    if validation.model.classes.has_attributes:
        ascent.sweep({"attribute_weight": ATTRIBUTE_WEIGHTS}, neighbours_only=True)
    return ascent


def evidence_switches(model: Any) -> dict[str, dict[str, Any]]:
    classes, switches = model.classes, dict[str, dict[str, Any]]()
    switches["The seen classes' own means, beyond their descriptions"] = {"mean_share": 0}
    if classes.graph:
        switches["The label graph"] = {"graph_weight": 0}
    if kernel.further_embeddings(classes):
        switches["Names and sentences, in placing prototypes"] = {"text_weight": 0}
    if model.names:
        switches["A row's match with each name"] = {"name_weight": 0}
    if classes.has_attributes:
        switches["The attributes that a row shows"] = {"attribute_weight": 0}
    if model.width < views.MEASUREMENTS:
        switches["How far readings stray"] = {"stray_share": 0}
    weights = model.chosen.weights_of_views(len(model.source.views))
    for number, (_, view) in enumerate(model.source.views):
        if any(others := [*weights[:number], 0, *weights[number + 1 :]]):
            name = view.feature_file or view.backbone
            switches[f"The view {name}"] = {"view_weights": _as_text(others)}
    return switches


def _as_text(view_weights: Sequence[float]) -> str:
    return ",".join(f"{weight:g}" for weight in view_weights)
