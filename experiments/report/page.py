"""Gathers what the report shows, and fills in its template."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from common.data.arrays import unit
from common.data.dataset import Dataset
from common.data.graph import LabelGraph
from common.data.xlsa17 import benchmark_name
from common.evaluation.folds import balanced_sample
from common.evaluation.metrics import FIGURES, Verdicts
from experiments.report import plots
from experiments.report.template import fill

_MAP_CLASSES, _MAP_EXAMPLES, _GRAPH_CLASSES, _LISTED_CLASSES = 20, 240, 50, 2_000


def render(
    results: Mapping[str, Any],
    data: Dataset,
    model: Any,
    verdicts: Verdicts | None,
    curves: Sequence[Mapping[str, float]],
) -> str:
    """A zero-shot run's page. Without test `verdicts`, it shows those of the validation folds."""
    names, offset, graph = np.array(model.classes.names, object), 0.0, model.classes.graph
    if verdicts is None and model.calibration and model.calibration.held_out:
        verdicts, offset = model.calibration.held_out, model.calibration.offset
    informative = graph is not None and len(graph.nodes) > graph.class_count + 1
    published = model.SETTINGS.published(benchmark_name(data), informative)
    content: dict[str, Any] = {
        "lookalikes": model.classes.lookalikes(model.seen)[:_LISTED_CLASSES],
        "published": published and dict(zip(FIGURES, published, strict=True)),
    }
    with plots.style():
        if verdicts is not None:
            content |= _mistakes(verdicts, offset, names)
            if len(set(verdicts.of_seen_class)) == 2:
                content["curve"] = plots.seen_unseen_curve(verdicts, offset)
        if graph and model.SETTINGS.PLOT == "graph":
            content["graph_map"] = _graph_map(model, graph)
        elif model.trained.any():
            content["prototype_map"] = _prototype_map(model, data)
        if curves:
            content["losses"] = plots.loss_curves(curves)
    return fill(results, **content)


def _mistakes(verdicts: Verdicts, offset: float, names: np.ndarray) -> dict[str, Any]:
    predictions, labels = verdicts.predictions(offset), verdicts.labels
    right = predictions == labels
    # In validation folds one class plays both parts, and each part gets a line.
    groups, group_of_row, rows = np.unique(
        2 * labels + verdicts.of_seen_class, return_inverse=True, return_counts=True
    )
    accuracy = 100 * np.bincount(group_of_row, right) / rows
    pairs = Counter(zip(labels[~right].tolist(), predictions[~right].tolist(), strict=True))
    return {
        "classes": [
            (names[groups[g] // 2], "seen" if groups[g] % 2 else "unseen", rows[g], accuracy[g])
            for g in np.argsort(accuracy, kind="stable")[:_LISTED_CLASSES]
        ],
        "unlisted": max(0, len(groups) - _LISTED_CLASSES),
        "confusions": [(names[a], names[b], count) for (a, b), count in pairs.most_common(15)],
    }


def _prototype_map(model: Any, data: Dataset) -> str:
    rows, random = data.test if len(data.test) else data.train, np.random.default_rng(0)
    halves = [random.permutation(np.flatnonzero(model.seen == kind)) for kind in (False, True)]
    unseen = halves[0][: _MAP_CLASSES // 2]
    shown = np.sort(np.r_[unseen, halves[1][: _MAP_CLASSES - len(unseen)]])
    candidates = np.flatnonzero(np.isin(rows.labels, shown))
    rows = rows.take(candidates[balanced_sample(rows.labels[candidates], _MAP_EXAMPLES)])
    points = np.asarray(model.embed_examples(np.asarray(rows.features, np.float32)))
    places = model.prototypes(shown).numpy()
    if model.chosen.directions:
        # As the model scores: by direction, and only along what the prototypes span.
        span = np.linalg.qr(places.T)[0]
        points, places = unit(points @ span), unit(places @ span)
    names = [model.classes.names[label] for label in shown]
    owners = np.searchsorted(shown, rows.labels)
    return plots.prototypes_among_examples(places, points, owners, names, model.seen[shown])


def _graph_map(model: Any, graph: LabelGraph) -> str:
    """The largest branch that is small enough to read, or else the first classes."""
    beneath, count = graph.averaging, graph.class_count
    sizes = np.diff(beneath.indptr)
    sizes = np.where(sizes <= _GRAPH_CLASSES, sizes, 0)
    leaves = np.arange(min(count, _GRAPH_CLASSES))
    if count > _GRAPH_CLASSES and sizes.max(initial=0) > _GRAPH_CLASSES // 3:
        leaves = np.sort(beneath[[sizes.argmax()]].indices)
    inner = np.setdiff1d(graph.ancestors[leaves].indices, range(count))[: 2 * _GRAPH_CLASSES]
    attributes = graph.node_attributes(model.classes.attributes)[np.r_[leaves, inner]]
    means = model.attribute_encoder(model.describe(attributes)).mean.numpy()
    names = [graph.nodes[node] for node in (*leaves, *inner)]
    position = {name: number for number, name in enumerate(names)}
    edges = [(position[a], position[b]) for a, b in graph.edges if a in position and b in position]
    kinds = np.r_[np.where(model.seen[leaves], "seen", "unseen"), ["ancestor"] * len(inner)]
    return plots.graph_of_means(means, edges, names, kinds)
