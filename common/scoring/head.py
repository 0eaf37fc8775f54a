"""The head that every model shares: it weighs where a description points against examples."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from common.layers.geometry import squared_distances
from common.layers.state import State

USUAL_STRENGTH = 8.0  # of a description, where validation cannot measure it


class Evidence(NamedTuple):
    """Examples of each class. Unlabelled rows make fractional counts."""

    counts: Any  # [classes]
    sums: Any  # [classes, units], of embedded rows


class PrototypeHead(State):
    """prototype = (strength x prior + sum of examples) / (strength + count of examples).

    That is the posterior mean of a class's centre, where the prior is the point that a model gives
    its description, and is worth `strength` examples.

    Attributes:
        counts, sums: The `Evidence` of the training rows.
        added_counts, added_sums: That of whatever came later, which another `fit` leaves alone.
        trained_labels: Of the classes that the priors learnt from.
        strengths: `[classes]`.
        description_strength: The strength of a whole description, for a class that did not train.
        usual_count: The median count of the classes that did.
        cosine: 1 if points are compared by their directions, and 0 if by their positions.
        crowding: The weight of `isolation` in a score.
        is_centred: Whether priors are measured from the centre of all the evidence.
        noise: A row's usual squared distance from the prototype of a class that trained.
        spread: How many times more that is, less one, for a class known by its description alone.
    """

    def __init__(self) -> None:
        vector, matrix = np.zeros(0), np.zeros((0, 0))
        super().__init__(
            counts=vector,
            sums=matrix,
            added_counts=vector,
            added_sums=matrix,
            trained_labels=vector,
            strengths=vector,
            description_strength=USUAL_STRENGTH,
            usual_count=1,
            cosine=0,
            crowding=0,
            noise=0,
            spread=0,
        )
        self.is_centred = False

    def start(self, evidence: Evidence, trained: np.ndarray, mean_share: float) -> None:
        """A `trained` class of the usual count moves `mean_share` of the way to its own mean."""
        counts, sums = evidence
        usual = usual_count(counts[trained])
        if mean_share:
            strengths = np.full(len(counts), usual * (1 - mean_share) / mean_share)
        else:  # The priors have learnt from these rows, and stand for them.
            strengths = np.maximum(counts, 1)
            counts, sums = counts * ~trained, sums * ~trained[:, None]
        state = {"counts": counts, "sums": sums, "strengths": strengths, "usual_count": usual}
        if self.added_sums.shape != sums.shape:
            state |= {"added_counts": np.zeros(len(counts)), "added_sums": np.zeros(sums.shape)}
        self.store(trained_labels=np.flatnonzero(trained), **state)

    def weigh_descriptions(self, trained: np.ndarray, described: np.ndarray) -> None:
        """Sets the other classes' strengths, by the known share of each one's description."""
        strengths = self.description_strength.numpy() * np.maximum(described, 1e-4)
        self.store(strengths=np.where(trained, self.strengths.numpy(), strengths))

    def add(self, evidence: Evidence) -> None:
        counts, sums = self.added_counts + evidence.counts, self.added_sums + evidence.sums
        self.store(added_counts=counts, added_sums=sums)

    def grow(self, count: int) -> None:
        """Appends classes that have no examples."""
        vectors = {
            name: getattr(self, name).numpy() for name in ("counts", "added_counts", "strengths")
        }
        matrices = {name: getattr(self, name).numpy() for name in ("sums", "added_sums")}
        self.store(
            **{name: np.pad(vector, (0, count)) for name, vector in vectors.items()},
            **{name: np.pad(matrix, ((0, count), (0, 0))) for name, matrix in matrices.items()},
        )

    def evidence(self, labels: Any = None, trial: Evidence | None = None) -> Evidence:
        """All that the classes `labels` have, and for all classes any `trial` evidence too."""
        parts = [self.counts, self.added_counts, self.sums, self.added_sums]
        values = [p.value if labels is None else tf.gather(p.value, labels) for p in parts]
        counts, sums = values[0] + values[1], values[2] + values[3]
        return (
            Evidence(counts + trial.counts, sums + trial.sums) if trial else Evidence(counts, sums)
        )

    def centre(self, trial: Evidence | None = None) -> tf.Tensor:
        counts, sums = self.evidence(None, trial)
        return tf.math.divide_no_nan(tf.reduce_sum(sums, 0), tf.reduce_sum(counts))

    def posterior(
        self, priors: tf.Tensor, labels: Any = None, trial: Evidence | None = None
    ) -> tf.Tensor:
        """The prototypes `[n, units]` of the classes `labels`, or of all, from their priors."""
        if self.is_centred:
            priors += self.centre(trial)
        counts, sums = self.evidence(labels, trial)
        strengths = (
            self.strengths.value if labels is None else tf.gather(self.strengths.value, labels)
        )
        return priors + (sums - counts[:, None] * priors) / (counts + strengths)[:, None]

    def novelty(self, trial: Evidence | None = None) -> tf.Tensor:
        """`[classes]`: 1 for a description alone, falling to 0 for as much as trained classes had.

        It follows the posterior's variance, 1 / (strength + count).
        """
        counts = self.counts.value + self.added_counts.value + (trial.counts if trial else 0)
        most = 1 / self.description_strength.value
        least = 1 / (self.description_strength.value + self.usual_count.value)
        share = (1 / (counts + self.strengths.value) - least) / (most - least)
        trained = tf.cast(self.trained_labels.value, tf.int32)
        return tf.tensor_scatter_nd_update(
            tf.clip_by_value(share, 0, 1), trained[:, None], tf.zeros_like(trained, tf.float32)
        )

    def isolation(self, prototypes: tf.Tensor, neighbours: int) -> tf.Tensor:
        """`[classes]`: each prototype's mean squared distance to the nearest trained ones.

        A novel prototype that crowds trained ones takes rows from all around it, so the others
        get a little of this added to their scores.
        """
        if not self.trained_labels.shape[0]:
            return tf.zeros_like(self.counts.value)
        others = tf.gather(prototypes, tf.cast(self.trained_labels.value, tf.int32))
        nearness = -squared_distances(prototypes, others, self.cosine.value)
        nearest = tf.math.top_k(nearness, tf.minimum(neighbours, tf.shape(others)[0])).values
        return -tf.reduce_mean(nearest, axis=1)


def usual_count(counts: np.ndarray) -> float:
    """The median count among the classes that have rows."""
    return float(np.median(counts[counts > 0])) if counts.any() else 1.0
