"""From scores to the table that `classify` and `predict` give."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from common.base import PrototypeModel
from common.data.dataset import Rows
from common.errors import InputError
from common.evaluation.drift import Drift
from common.scoring.decisions import Reliability, answers_among
from common.scoring.ranks import NO_ANSWER, Answers, is_strange, ranks, threshold_for
from common.settings import FALSE_ALARMS

_log = logging.getLogger("gzsl")


def rank_batches(
    model: PrototypeModel,
    parts: Iterable[Any],
    top_k: int,
    among: str | Sequence[str],
    precision: float | None = None,
    false_alarms: float = FALSE_ALARMS,
) -> Iterator[pd.DataFrame]:
    """`classify` for a stream of feature tables, whose rows are numbered throughout."""
    table, candidates = model.class_table(), _candidates(model, among)
    threshold = None if precision is None else threshold_of(model, precision)
    answers, drift = Answers(np.array(model.classes.names, object)[candidates], None), Drift()
    answers = answers_among(model.classes, candidates) if threshold else answers
    for _, scores, novelty in (block for x in parts for block in model.scorer.blocks(x, table)):
        strange = is_strange(novelty, false_alarms)
        if len(candidates) < len(model.classes):
            strange |= special.softmax(scores, axis=1)[:, candidates].sum(axis=1) < 0.5
            scores = scores[:, candidates]
        columns = ranks(scores, novelty, strange, answers, top_k, threshold)
        yield pd.DataFrame(columns | {"input": columns["input"] + drift.rows})
        drift.add(novelty)
    drift.warn()


def _candidates(model: PrototypeModel, among: str | Sequence[str]) -> np.ndarray:
    """A name is a class's, or a node's that stands for all the classes beneath it."""
    classes = model.classes
    if not isinstance(among, str):
        mask = np.zeros(len(classes), bool)
        for name in map(str, among):
            if classes.index.find(name) is None and classes.node_index.find(name) is not None:
                mask |= classes.beneath(name)
            else:
                mask[classes.index[name]] = True
    elif among in ("all", "unseen"):
        mask = ~model.seen | (among == "all")
    else:
        raise InputError(f"among must be 'all', 'unseen' or a list of names. Received {among!r}.")
    if not mask.any():
        raise InputError("No class competes: the list is empty, or the model has no unseen one.")
    return np.flatnonzero(mask)


def measured_precisions(model: PrototypeModel) -> list[float]:
    """At each of `THRESHOLDS`, or none."""
    curve = model.calibration and model.calibration.reliability
    return Reliability(*curve).precision if curve else []


def threshold_of(model: PrototypeModel, precision: float) -> float:
    """The probability at which an answer is that reliable."""
    threshold = threshold_for(precision, measured := measured_precisions(model))
    if threshold > 1:
        most = max(measured, default=0)
        _log.warning(
            "No input is answered: %s. More labelled rows would help.",
            f"held-out rows vouch for a precision of {np.floor(1000 * most) / 1000} at most"
            if most > 0
            else "this model has no held-out rows to vouch for a precision",
        )
    return threshold


def answered_rightly(
    model: PrototypeModel, rows: Rows, thresholds: Sequence[float]
) -> list[dict[str, float]]:
    """At each threshold, the share of rows that is `answered`, and those answers' `precision`."""
    answers = answers_among(model.classes, np.arange(len(model.classes)))
    given, right = np.zeros((2, len(thresholds)))
    for place, scores, novelty in model.scorer.blocks(rows.features):
        found = answers.given(scores, is_strange(novelty), thresholds)
        given += (found != NO_ANSWER).sum(axis=0)
        right += answers.are_right(found, np.asarray(rows.labels[place])).sum(axis=0)
    return [
        {"answered": count / len(rows), "precision": hits / count if count else np.nan}
        for count, hits in zip(given, right, strict=True)
    ]


def ranked(blocks: Iterable[np.ndarray], names: np.ndarray, top_k: int) -> Iterator[pd.DataFrame]:
    """From blocks of scores `[rows, names]`. `known` and `novelty` are left blank."""
    done = 0
    for scores in map(np.asarray, blocks):
        blank = np.full(len(scores), np.nan)
        columns = ranks(scores, blank, is_strange(blank), Answers(names, None), top_k)
        yield pd.DataFrame(columns | {"input": columns["input"] + done})
        done += len(scores)
