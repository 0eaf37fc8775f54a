"""One posterior over prototypes: a description gives a class's prior, and its rows move it.

These are plain functions, which a fitted model and the episodes that train its settings share.
Each takes any leading axes.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from common.layers.geometry import heavy_tailed, over, paired_distances, squared_distances
from common.scoring.table import ClassTable, Evidence


class Head(NamedTuple):
    """The numbers that turn priors and evidence into a `ClassTable`."""

    strengths: Any  # [classes]: how many examples each prior is worth
    standing: Any  # [classes]: 1 for a whole description, and less for a part of one
    fade: Any  # the count at which a class is half novel
    least_novelty: Any  # Novelty this low counts as none.
    cosine: Any  # 0 compares positions, and 1 directions.
    tail: Any  # of `heavy_tailed`
    noise: Any  # a row's usual `heavy_tailed` distance from its own prototype
    blur: Any  # the part of the squared distance that lies within the class
    crowding: Any  # the weight of `isolation`
    spread: Any  # how much wider a novel class is, as a share
    lift: Any  # a bonus for being novel
    restraint: Any  # the weight of how far a prototype has left its prior
    centring: Any  # 1 if priors are measured from the centre of all the evidence


def centred(priors: tf.Tensor, evidence: Evidence, centring: Any) -> tf.Tensor:
    """Until a class has trained, only the evidence says where the rows' centre is."""
    total = over(tf.reduce_sum(evidence.counts, -1), 2)
    centre = tf.math.divide_no_nan(tf.reduce_sum(evidence.sums, -2, keepdims=True), total)
    return priors + over(centring, 2) * centre


def posterior(priors: tf.Tensor, evidence: Evidence, strengths: tf.Tensor) -> tf.Tensor:
    """(strength x prior + sum of examples) / (strength + count of examples)."""
    counts, sums = evidence.counts, evidence.sums
    return priors + (sums - over(counts) * priors) / over(counts + strengths)


def novelty(counts: tf.Tensor, head: Head) -> tf.Tensor:
    """`[classes]`: 1 / (1 + count / fade), from 1 for a description alone towards 0."""
    share, least = 1 / (head.standing + counts / over(head.fade)), over(head.least_novelty)
    return tf.clip_by_value((share - least) / (1 - least), 0, 1)


def isolation(
    prototypes: tf.Tensor, labels: tf.Tensor, trained: tf.Tensor, head: Head, neighbours: Any
) -> tf.Tensor:
    """`[classes]`: how far a class's rows should lie from the nearest other `trained` prototypes.

    A novel prototype that crowds trained ones takes rows from all around it, so the others get a
    little of this added to their scores.
    """
    squares = squared_distances(prototypes, tf.gather(prototypes, trained, axis=-2), head.cosine)
    squares = tf.pad(squares, [[0, 0]] * (squares.shape.rank - 1) + [[0, 1]])  # never empty
    farthest = tf.stop_gradient(tf.reduce_max(squares, -1, keepdims=True))
    is_other = tf.pad(labels[:, None] != trained, [[0, 0], [0, 1]])
    count = tf.clip_by_value(tf.size(trained), 1, neighbours)
    nearest = -tf.math.top_k(-tf.where(is_other, squares, farthest), count).values
    blur, tail = over(head.blur, 2), over(head.tail, 2)
    return tf.reduce_mean(heavy_tailed(nearest + blur, tail) - heavy_tailed(blur, tail), -1)


def class_table(
    priors: tf.Tensor,
    evidence: Evidence,
    head: Head,
    labels: tf.Tensor,
    trained: tf.Tensor,
    offset: Any,
    neighbours: Any,
) -> ClassTable:
    """Of the classes `labels`, which begin with all the classes in order.

    Args:
        priors: `[n, units]`, already `centred`.
        trained: The labels of the classes that the priors learnt from.
    """
    prototypes = posterior(priors, evidence, head.strengths)
    sure = tf.nn.relu(evidence.counts - evidence.unsure)
    novel = novelty(sure, head)
    # As for a Gaussian that is wider by this factor, about a less certain prototype.
    widening = 1 + over(head.spread) * novel
    apart = isolation(prototypes, labels, trained, head, neighbours)
    moved = heavy_tailed(paired_distances(prototypes, priors, head.cosine), over(head.tail))
    # Examples move a prototype by their noise too, which a pile's many rows do not.
    moved *= tf.math.divide_no_nan(sure, evidence.counts)
    bias = (
        novel * (over(head.crowding) * apart / widening + over(head.lift))
        - (1 - novel) * over(offset)
        - over(head.noise) * tf.math.log(widening)
        - over(head.restraint) * moved
    )
    return ClassTable(prototypes, bias, 1 / widening, novel)
