"""What unlabelled rows add to a fitted model's head.

"Every unlabelled row is of some class" is, in log-truths, the likelihood of a mixture. It is
climbed as EM does (Nigam et al., 2000): rows are shared out among the classes, and the posterior
follows. One number, the pile's `worth` from 0 to 1, says how far it is believed.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import optimize

from common.data.arrays import chunks
from common.data.hashes import row_hashes
from common.scoring.familiarity import Familiarity
from common.scoring.ranks import is_strange
from common.scoring.scorer import Scorer
from common.scoring.table import Embedded, Evidence

Blocks = Callable[[], Iterable[np.ndarray]]  # a pile's features, afresh at each call

USUAL_WORTH = 0.25  # where held-out rows cannot measure it
_SAMPLE_VALUES, _SAMPLE_ROWS = 2**26, 30_000  # at most, in the features or scores that are read
_ROUNDS = 8
_MOST_STRENGTHS = 4  # At full worth, a class gains at most so many times a description's strength.
_PRESENT = 0.5  # A class with this share of a typical class's rows is fully trusted.
_SURE = 1 / 3  # the share of a pile's count that makes a class less novel
_ANCHOR = 0.4  # At no worth, this share of a row's logits stays as it was before the pile.


def sample_of(
    blocks: Iterable[np.ndarray], width: int, classes: int, met: np.ndarray
) -> np.ndarray:
    """The rows of lowest hash, each once, but for those whose hashes were `met` before."""
    size = min(_SAMPLE_ROWS, _SAMPLE_VALUES // max(width, classes))
    parts = [(np.zeros((0, width), np.float32), np.zeros(0, np.uint64))]

    def pruned() -> tuple[np.ndarray, np.ndarray]:
        features, hashes = map(np.concatenate, zip(*parts, strict=True))
        lowest, rows = (part[:size] for part in np.unique(hashes, return_index=True))
        return features[rows], lowest

    for block in blocks:
        hashes = row_hashes(block)
        is_new = ~np.isin(hashes, met)
        if len(parts[0][1]) == size:
            is_new &= hashes < parts[0][1][-1]
        parts.append((block[is_new], hashes[is_new]))
        if sum(len(hashes) for _, hashes in parts) > 1.5 * size:
            parts = [pruned()]
    return pruned()[0]


def known_rows(scorer: Scorer, features: np.ndarray) -> Embedded:
    """Those that may be of some class."""
    table, parts = scorer.class_table(), []
    for _, block in chunks(features):
        rows = scorer.embed(tf.constant(block))
        novelty = scorer.novelty(rows, table, scorer.raw_scores(rows, table))
        parts.append(rows.take(tf.where(~is_strange(novelty))[:, 0]))
    return Embedded.join(parts)


def familiarity(scorer: Scorer, rows: Embedded, worth: float) -> Familiarity:
    """Of the pile's own rows. Each half is scored as if only the other had been added."""
    if len(rows.points) < 4:
        return Familiarity()
    halves = [rows.take(np.arange(start, len(rows.points), 2)) for start in range(2)]
    tables = [scorer.class_table(trial=read_pile(scorer, half, worth)) for half in halves[::-1]]
    fits = [scorer.best_fit(half, table) for half, table in zip(halves, tables, strict=True)]
    return Familiarity.of([(np.concatenate(fits), len(rows.points), 1)])


def logits(scorer: Scorer, rows: Embedded, trial: Evidence | None = None) -> tf.Tensor:
    scores = scorer.raw_scores(rows, scorer.class_table(trial=trial))
    return scores / scorer.calibrator.temperature.value


def read_pile(scorer: Scorer, rows: Embedded, worth: float, competing: Any = True) -> Evidence:
    """Assumes nothing about the pile: it may be skewed, or lack most classes.

    Args:
        competing: A mask of the classes that may have rows in it.
    """
    before = logits(scorer, rows) + np.where(competing, 0, -1e4).astype(np.float32)
    shift, anchor = log_priors(before, ~scorer.trained), _ANCHOR * (1 - worth)
    halves = [np.arange(start, len(rows.points), 2) for start in range(2)]
    parts = [(rows.take(half), tf.gather(before, half)) for half in halves]
    shift += np.where(competing, 0, -1e4).astype(np.float32)
    most = _MOST_STRENGTHS * max(float(scorer.head.description_strength.numpy()), 1.0)
    tallies = [tally(first + shift, part.points) for part, first in parts]
    for _ in range(_ROUNDS):
        # A row is shared out by prototypes that it had no part in, or it would confirm itself.
        trials = [believed(other, scorer.trained, worth, most) for other in tallies[::-1]]
        tallies = [
            tally(anchor * first + (1 - anchor) * logits(scorer, part, trial) + shift, part.points)
            for (part, first), trial in zip(parts, trials, strict=True)
        ]
    return believed(Evidence(*map(sum, zip(*tallies, strict=True))), scorer.trained, worth, most)


def log_priors(logits: tf.Tensor, novel: np.ndarray) -> np.ndarray:
    """`[classes]`: favours trained classes or the others, as far as the pile seems to."""
    of_novel = np.clip(tf.nn.softmax(logits).numpy() @ novel.astype(float), 1e-6, 1 - 1e-6)
    share = 0.5  # The offset balances the two kinds, so the model's own prior is even.
    for _ in range(50):
        posterior = share * of_novel / (share * of_novel + (1 - share) * (1 - of_novel))
        share = (posterior.sum() + 0.5) / (len(posterior) + 1)
    return np.log(np.where(novel, share, 1 - share)).astype(np.float32)


def tally(logits: tf.Tensor, points: tf.Tensor) -> Evidence:
    """A row counts for each class by its probability."""
    shares = tf.nn.softmax(logits)
    sums = tf.matmul(shares, points, transpose_a=True)
    return Evidence(tf.reduce_sum(shares, 0).numpy(), sums.numpy())


def believed(tally: Evidence, trained: np.ndarray, worth: float, most: float) -> Evidence:
    """A row is `worth` examples, of which a class gains `worth x most` at most.

    A class that the pile lacks still draws a few of its neighbours' rows, and must not move. So
    its rows count only as far as their number nears that of a typical row's class.
    """
    counts = tally.counts + 1e-6
    typical = max(
        counts[kind] @ counts[kind] / counts[kind].sum()
        for kind in (trained, ~trained)
        if kind.any()
    )
    trust = np.where(trained, 1, np.minimum(counts / typical / _PRESENT, 1))
    weights = (worth * trust * np.minimum(1, most / np.maximum(counts, typical))).astype(np.float32)
    return Evidence(
        weights * tally.counts, weights[:, None] * tally.sums, (1 - _SURE) * weights * tally.counts
    )


def warming(before: tf.Tensor, after: tf.Tensor) -> float:
    """The factor on the temperature at which the pile's rows gain half the confidence they would.

    Prototypes that moved towards rows are surer of them than they are right, by about that much.
    """

    def confidence(logits: tf.Tensor) -> float:
        return float(tf.reduce_mean(tf.reduce_max(tf.nn.softmax(logits), axis=1)))

    wanted = (confidence(before) + confidence(after)) / 2
    if confidence(after) <= wanted + 1e-4 or confidence(after / 20) >= wanted:
        return 1.0
    return float(
        optimize.brentq(lambda factor: confidence(after / factor) - wanted, 1, 20, rtol=1e-3)
    )
