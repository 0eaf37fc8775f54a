"""What unlabelled rows add to a fitted model's head.

"Every unlabelled row is of some class" is, in log-truths, the likelihood of a mixture. It is
climbed as EM does: rows are shared out among the classes, and the head's posterior follows.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from common.data.arrays import chunks
from common.errors import InputError
from common.scoring.scorer import Scorer
from common.scoring.table import ClassTable, Embedded, Evidence

Blocks = Callable[[], Iterable[np.ndarray]]  # the pile's features, afresh at each call

_SAMPLE_VALUES = 2**26  # The rounds work on a sample of this many features, or scores, at most.
_SAMPLE_ROWS = 30_000
_PARTS, _ROUNDS = 5, 12
_ROW_WORTH = 0.7  # of a labelled example, for a row whose class is beyond doubt
_MOST_WORTH = 3.0  # A well-stocked class takes at most this many times a description's strength.
_PRESENT = 0.3  # A class with this share of such a class's rows is fully trusted.
_DOUBT = 1.5
_LEAST_KNOWN = 0.05  # The threshold lets about this share of junk through, so less is no evidence.
_log = logging.getLogger("gzsl")


class Sample(NamedTuple):
    features: np.ndarray
    total: int  # rows in the whole pile


def sample_of(blocks: Iterable[np.ndarray], size: int, seed: int) -> Sample:
    """A uniform sample in a random order, from one pass."""
    random, total = np.random.default_rng(seed), 0
    kept: list[np.ndarray] = []
    keys, bar = np.zeros(0), 1.0
    for block in blocks:
        total, drawn = total + len(block), random.random(len(block))
        kept.append(block[drawn < bar])
        keys = np.r_[keys, drawn[drawn < bar]]
        if len(keys) > 1.5 * size:
            best = np.argsort(keys)[:size]
            kept, keys, bar = [np.concatenate(kept)[best]], keys[best], keys[best[-1]]
    if not total:
        raise InputError("There are no unlabelled rows.")
    return Sample(np.concatenate(kept)[np.argsort(keys)[:size]], total)


def read_pile(scorer: Scorer, blocks: Blocks, seed: int) -> Evidence:
    """Assumes nothing about the pile: it may be skewed, lack most classes, or be junk."""
    size = min(_SAMPLE_ROWS, _SAMPLE_VALUES // max(scorer.width, len(scorer.trained)))
    sample, table = sample_of(blocks(), size, seed), scorer.class_table()
    known_rows, tally = (
        tf.function(functools.partial(step, scorer), autograph=False, reduce_retracing=True)
        for step in (_known_rows, _tally)
    )
    rows = Embedded.join(known_rows(block, table) for _, block in chunks(sample.features))
    count = len(rows.points)
    known = count / len(sample.features)
    _log.info("%s unlabelled rows, of which %.0f%% look known.", f"{sample.total:,}", 100 * known)
    if known < _LEAST_KNOWN:
        return Evidence(0.0, 0.0)
    shift = _log_priors(scorer, rows, table)
    parts = [rows.take(np.arange(start, count, _PARTS)) for start in range(min(_PARTS, count))]
    tallies = [tally(part, table, shift) for part in parts]
    for _ in range(_ROUNDS):
        # A row is shared out by prototypes that it had no part in, or it would confirm itself.
        for number, part in enumerate(parts):
            others = tallies[:number] + tallies[number + 1 :]
            trial = _trusted(scorer, _summed(others)) if others else None
            tallies[number] = tally(part, scorer.class_table(trial=trial), shift)
    total = _summed(tallies)
    if sample.total > len(sample.features):
        climbed, total = scorer.class_table(trial=_trusted(scorer, total)), Evidence(0.0, 0.0)
        for block in (part for whole in blocks() for _, part in chunks(whole, max(1, size // 8))):
            total = _summed([total, tally(known_rows(block, table), climbed, shift)])
    return _trusted(scorer, total)


def _known_rows(scorer: Scorer, features: tf.Tensor, table: ClassTable) -> Embedded:
    rows = scorer.embed(features)
    known = scorer.calibrator.is_known(
        rows.points, scorer.raw_scores(rows, table), table.prototypes
    )
    return rows.take(tf.where(known)[:, 0])


def _log_priors(scorer: Scorer, rows: Embedded, table: ClassTable) -> tf.Tensor:
    """`[classes]`: favours trained classes or the others, as far as the pile seems to."""
    novel = ~scorer.trained
    if not novel.any():
        return tf.zeros(len(novel))
    chances = tf.nn.softmax(scorer.raw_scores(rows, table) / scorer.calibrator.temperature.value)
    of_novel = np.clip(tf.linalg.matvec(chances, novel.astype("f4")).numpy(), 1e-6, 1 - 1e-6)
    share = 0.5  # The offset balances the two kinds, so the model's own prior is even.
    for _ in range(50):
        weighted = share * of_novel.astype(float)
        posterior = weighted / (weighted + (1 - share) * (1 - of_novel))
        share = (posterior.sum() + 0.5) / (len(posterior) + 1)
    return tf.constant(np.log(np.where(novel, share, 1 - share)), tf.float32)


def _tally(scorer: Scorer, rows: Embedded, table: ClassTable, shift: tf.Tensor) -> Evidence:
    """A row counts for a class by a power of its probability, so doubtful rows count little."""
    logits = scorer.raw_scores(rows, table) / scorer.calibrator.temperature.value + shift
    shares = tf.exp(_DOUBT * tf.nn.log_softmax(logits))
    return Evidence(tf.reduce_sum(shares, 0), tf.matmul(shares, rows.points, transpose_a=True))


def _summed(tallies: list[Evidence]) -> Evidence:
    return Evidence(sum(tally.counts for tally in tallies), sum(tally.sums for tally in tallies))


def _trusted(scorer: Scorer, tally: Evidence) -> Evidence:
    """A class that the pile lacks still draws a few of its neighbours' rows, and must not move.

    So a class's rows count only as far as their number nears that of the well-stocked classes.
    """
    counts, trained = tally.counts, scorer.trained
    kinds = [tf.boolean_mask(counts, kind) + 1e-6 for kind in (trained, ~trained) if kind.any()]
    # The count of a typical row's class.
    stocked = tf.reduce_max([tf.reduce_sum(kind**2) / tf.reduce_sum(kind) for kind in kinds])
    trust = tf.where(trained, 1.0, tf.minimum(counts / stocked / _PRESENT, 1))
    most = _MOST_WORTH * tf.maximum(scorer.head.description_strength.value, 1.0)
    weights = trust * tf.minimum(_ROW_WORTH, most / tf.maximum(counts, stocked))
    return Evidence(weights * tally.counts, weights[:, None] * tally.sums)
