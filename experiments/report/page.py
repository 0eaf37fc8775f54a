"""Gathers what a zero-shot report shows, and fills in its template."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from common.data.dataset import Rows
from common.evaluation.metrics import FIGURES, Outcomes
from common.evaluation.ranking import answered_rightly
from common.model import ZeroShotModel
from common.scoring.decisions import Reliability
from common.scoring.ranks import THRESHOLDS, threshold_for
from experiments.report import advice, gallery, plots
from experiments.report.template import fill
from experiments.runs.summary import in_words

_PRECISIONS = (0.8, 0.9, 0.95, 0.99)
_LISTED_CLASSES, _CONFUSIONS, _MAPPED_ROWS = 2_000, 15, 20_000


def render(
    results: Mapping[str, Any],
    model: ZeroShotModel,
    rows: Rows,
    tested: Outcomes | None,
    curves: Sequence[Mapping[str, float]] = (),
    benchmark: str | None = None,
    pile: Rows | None = None,
) -> str:
    """`tested` are the outcomes on `rows`. Without them, those are the training rows."""
    graph, calibration = model.classes.graph, model.calibration
    informative = graph is not None and len(graph.nodes) > graph.class_count + 1
    published = model.SETTINGS.published(benchmark, informative)
    content = advice.content(model)
    content["suggestions"] = gallery.of_pile(model, pile) if pile else []
    content["sentences"] = in_words(results)
    content["published"] = published and dict(zip(FIGURES, published, strict=True))
    outcomes, offset = tested, 0.0
    if tested:
        content["cards"] = gallery.of_test_rows(model, rows, tested.predictions())
    elif calibration and calibration.held_out:
        outcomes, offset = calibration.held_out, calibration.offset
        content["cards"] = gallery.of_held_out_rows(model, rows)
    if outcomes:
        content |= _by_class(outcomes, offset, model)
        if len(set(outcomes.of_seen_class)) == 2:
            content["curve"] = plots.curve_of(outcomes, offset).address
            content["area"] = 100 * outcomes.curve().area()
    with ThreadPoolExecutor(1) as thread:  # A map takes only one core.
        automation = thread.submit(_automation, model, rows if tested else None)
        if graph and model.SETTINGS.PLOT == "graph":
            content["graph_map"] = plots.graph_map(model).address
        elif model.trained.any():
            some = rows.take(np.arange(0, len(rows), len(rows) // _MAPPED_ROWS + 1))
            content["prototype_map"] = plots.prototype_map(
                model, some.features, some.labels
            ).address
    content["automation"] = automation.result()
    if curves:
        content["losses"] = plots.loss_curves(curves).address
    return fill(results, **content)


def _automation(model: ZeroShotModel, tested: Rows | None) -> list[dict[str, float]]:
    """For a few precisions: the share that should be answered, and what any test rows gave."""
    if not (model.calibration and model.calibration.reliability):
        return []
    curve = Reliability(*model.calibration.reliability)
    thresholds, shares = (
        [threshold_for(asked, curve.precision) for asked in _PRECISIONS],
        [*curve.answered, 0],
    )
    found = answered_rightly(model, tested, thresholds) if tested else [{}] * len(thresholds)
    return [
        {"asked": asked, "expected": shares[np.searchsorted(THRESHOLDS, threshold)], **figures}
        for asked, threshold, figures in zip(_PRECISIONS, thresholds, found, strict=True)
    ]


def _by_class(outcomes: Outcomes, offset: float, model: ZeroShotModel) -> dict[str, Any]:
    """A line for each class, with its accuracy as a seen class and as an unseen one."""
    predictions, labels, names = outcomes.predictions(offset), outcomes.labels, model.classes.names
    right, present = predictions == labels, np.unique(labels)

    def accuracies(rows: np.ndarray) -> list[float | None]:
        hits, counts = (np.bincount(labels[n], minlength=len(names)) for n in (rows & right, rows))
        return [float(100 * hits[n] / counts[n]) if counts[n] else None for n in present]

    lines = zip(
        [names[label] for label in present],
        np.where(model.seen[present], "seen", "unseen"),
        np.bincount(labels)[present],
        accuracies(np.ones(len(labels), bool)),
        accuracies(outcomes.of_seen_class),
        accuracies(~outcomes.of_seen_class),
        strict=True,
    )
    pairs = Counter(zip(labels[~right].tolist(), predictions[~right].tolist(), strict=True))
    return {
        "classes": sorted(lines, key=lambda line: line[3] or 0)[:_LISTED_CLASSES],
        "unlisted": max(0, len(present) - _LISTED_CLASSES),
        "confusions": [(names[a], names[b], n) for (a, b), n in pairs.most_common(_CONFUSIONS)],
    }
