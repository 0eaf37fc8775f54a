"""The figures that are made of a fitted model's scores."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from common import devices
from common.base import PrototypeModel
from common.data.dataset import Rows
from common.errors import InputError
from common.evaluation.metrics import FIGURES, Outcomes, calibration_error
from common.evaluation.mistakes import ranks_of
from common.scoring.table import ClassTable

EVALUATED = ("loss", *FIGURES, "curve_area", "calibration_error")


def direct_monitors(callbacks: Iterable[Any]) -> None:
    """Tells each callback that watches a figure whether more of it is better, as Keras cannot."""
    for callback in callbacks:
        name = str(getattr(callback, "monitor", "")).removeprefix("val_")
        if name in EVALUATED and getattr(callback, "mode", None) == "auto":
            callback.mode = "min" if name in ("loss", "calibration_error") else "max"


class Evaluation(NamedTuple):
    outcomes: Outcomes
    figures: dict[str, float]  # those `EVALUATED`
    ranks: np.ndarray  # [rows], of each row's own class
    chances: np.ndarray | None = None  # [rows], the winners' probabilities


def evaluate_rows(model: PrototypeModel, rows: Rows, table: ClassTable | None = None) -> Evaluation:
    """Scores `rows` once."""
    if not len(rows):
        raise InputError("There are no rows to evaluate.")
    parts, ranks, confidences, log_loss = [], [], [], 0.0
    for place, scores, _ in model.scorer.blocks(rows.features, table):
        labels, logs = np.asarray(rows.labels[place]), special.log_softmax(scores, axis=1)
        parts.append(Outcomes.of(scores, labels, model.seen))
        ranks.append(ranks_of(scores, labels))
        confidences.append(np.exp(logs.max(axis=1)))
        log_loss -= float(logs[np.arange(len(labels)), labels].sum())
        if model.compiled:
            devices.alone(functools.partial(model.compute_metrics, None, labels, np.exp(logs)))
    outcomes = Outcomes.join(parts)
    error = calibration_error(np.concatenate(confidences), outcomes.predictions() == rows.labels)
    figures = {"loss": log_loss / len(rows), **outcomes.figures(), "calibration_error": error}
    return Evaluation(outcomes, figures, np.concatenate(ranks), np.concatenate(confidences))
