"""From scores to the table that `classify` and `predict` give."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import special

from common.base import PrototypeModel
from common.data.dataset import Rows
from common.errors import InputError
from common.evaluation.drift import Drift
from common.scoring.decisions import NO_ANSWER, Answers, Reliability, check_precision
from common.scoring.familiarity import is_strange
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
    answers = Answers.of(model.classes, candidates) if threshold else None
    names, drift = np.array(model.classes.names, object)[candidates], Drift()
    for _, scores, novelty in (block for x in parts for block in model.scorer.blocks(x, table)):
        strange = is_strange(novelty, false_alarms)
        if len(candidates) < len(model.classes):
            strange |= special.softmax(scores, axis=1)[:, candidates].sum(axis=1) < 0.5
            scores = scores[:, candidates]
        ranks = next(ranked([scores], names, top_k))
        rows, is_blank = ranks["input"].to_numpy(), np.isnan(novelty) & ~strange
        known = np.where(is_blank, None, ~strange) if is_blank.any() else ~strange  # type: ignore[call-overload]
        ranks = ranks.assign(input=rows + drift.rows, known=known[rows], novelty=novelty[rows])
        if answers:
            found = _answered(answers, scores, strange, [threshold])[:, 0]
            ranks["answer"] = np.append(answers.names, "")[found][rows]
        drift.add(novelty)
        yield ranks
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


def threshold_of(model: PrototypeModel, precision: float, quietly: bool = False) -> float:
    """The probability at which an answer is that reliable."""
    check_precision(precision)
    curve = model.calibration and model.calibration.reliability
    threshold = Reliability(*curve).threshold(precision) if curve else np.inf
    if threshold > 1 and not quietly:
        most = max(Reliability(*curve).precision) if curve else 0
        _log.warning(
            "No input is answered: %s. More labelled rows would help.",
            f"held-out rows vouch for a precision of {np.floor(1000 * most) / 1000} at most"
            if most > 0
            else "this model has no held-out rows to vouch for a precision",
        )
    return threshold


def _answered(answers: Answers, scores: np.ndarray, strange: np.ndarray, thresholds: Any) -> Any:
    """A row that is not known gets no answer."""
    found = answers.at(special.softmax(scores.astype(float), axis=1), thresholds)
    return np.where(strange[:, None], NO_ANSWER, found)


def answered_rightly(
    model: PrototypeModel, rows: Rows, thresholds: Sequence[float]
) -> list[dict[str, float]]:
    """At each threshold, the share of rows that is `answered`, and those answers' `precision`."""
    answers = Answers.of(model.classes, np.arange(len(model.classes)))
    given, right = np.zeros((2, len(thresholds)))
    for place, scores, novelty in model.scorer.blocks(rows.features):
        found = _answered(answers, scores, is_strange(novelty), thresholds)
        given += (found != NO_ANSWER).sum(axis=0)
        right += answers.are_right(found, np.asarray(rows.labels[place])).sum(axis=0)
    return [
        {"answered": count / len(rows), "precision": hits / count if count else np.nan}
        for count, hits in zip(given, right, strict=True)
    ]


def ranked(blocks: Iterable[np.ndarray], names: np.ndarray, top_k: int) -> Iterator[pd.DataFrame]:
    """From blocks of scores `[rows, names]`. `known` and `novelty` are left blank."""
    if top_k < 1:
        raise InputError(f"top_k must be at least 1. Received {top_k}.")
    top_k, done = min(top_k, len(names)), 0
    for scores in blocks:
        best = tf.math.top_k(scores, top_k)
        chances = tf.exp(best.values - tf.reduce_logsumexp(scores, axis=1, keepdims=True))
        yield pd.DataFrame(
            {
                "input": np.arange(done, done + len(scores)).repeat(top_k),
                "rank": np.tile(np.arange(1, top_k + 1), len(scores)),
                "class": names[best.indices.numpy().ravel()],
                "probability": chances.numpy().ravel(),
                "known": None,
                "novelty": np.nan,
            }
        )
        done += len(scores)
