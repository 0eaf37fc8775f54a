"""The head that every model shares: it weighs where a description points against examples."""

from typing import Any

import numpy as np
import tensorflow as tf

from common.layers.geometry import squared_distances
from common.layers.state import State


class PrototypeHead(State):
    """prototype = (strength x prior + sum of examples) / (strength + count of examples).

    That is the posterior mean of a class's centre, where the prior is the point that a model gives
    its description, and is worth `strength` examples.

    Attributes:
        counts, strengths: `[classes]`.
        sums: `[classes, units]`, of embedded examples.
        cosine: 1 if points are compared by their directions, and 0 if by their positions.
        crowding: The weight of `isolation` in a score.
    """

    def __init__(self) -> None:
        empty = np.zeros(0)
        super().__init__(counts=empty, sums=np.zeros((0, 0)), strengths=empty, cosine=0, crowding=0)

    def start(self, counts: np.ndarray, sums: np.ndarray, mean_share: float) -> None:
        """A class with the usual count moves `mean_share` of the way from its prior to its mean."""
        if mean_share:
            strength = usual_count(counts) * (1 - mean_share) / mean_share
            self.store(counts=counts, sums=sums, strengths=np.full(len(counts), strength))
        else:  # The priors have learnt from these rows, and stand for them.
            self.store(counts=0 * counts, sums=0 * sums, strengths=np.maximum(counts, 1))

    def grow(self, count: int) -> None:
        """Appends classes that have no examples."""
        self.store(
            counts=np.pad(self.counts, (0, count)),
            sums=np.pad(self.sums, ((0, count), (0, 0))),
            strengths=np.pad(self.strengths, (0, count), constant_values=1),
        )

    def posterior(self, priors: tf.Tensor, labels: Any = None) -> tf.Tensor:
        """The prototypes `[n, units]` of the classes `labels`, or of all, from their priors."""
        state = [variable.value for variable in (self.counts, self.sums, self.strengths)]
        counts, sums, strengths = state if labels is None else (tf.gather(s, labels) for s in state)
        return priors + (sums - counts[:, None] * priors) / (counts + strengths)[:, None]

    def isolation(self, prototypes: tf.Tensor, seen: np.ndarray, neighbours: int) -> tf.Tensor:
        """`[classes]`: each prototype's mean squared distance to the nearest seen ones.

        An unseen prototype that crowds seen ones takes rows from all around it, so the others
        get a little of this added to their scores.
        """
        others = tf.gather(prototypes, np.flatnonzero(seen))
        nearness = -squared_distances(prototypes, others, self.cosine.value)
        return -tf.reduce_mean(tf.math.top_k(nearness, min(neighbours, seen.sum())).values, axis=1)


def usual_count(counts: np.ndarray) -> float:
    """The median count among the classes that have rows."""
    return float(np.median(counts[counts > 0]))
