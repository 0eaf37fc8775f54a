"""The last step of every score."""

import numpy as np
import tensorflow as tf

from common.layers.geometry import lengths
from common.layers.state import State


class Calibrator(State):
    """A score is `(raw - offset x (1 - novelty)) / temperature`. Its softmax is a probability.

    A row is known if its best score, before the temperature, is at least `least_score`, and its
    point is no longer than `longest`, or than a prototype that examples took further out.
    The second catches what a cosine cannot see.
    """

    def __init__(self) -> None:
        super().__init__(offset=0, temperature=1, least_score=-np.inf, longest=np.inf)

    def is_known(
        self, points: tf.Tensor, raw_scores: tf.Tensor, prototypes: tf.Tensor
    ) -> tf.Tensor:
        near = tf.reduce_max(raw_scores, axis=1) >= self.least_score.value
        longest = tf.maximum(self.longest.value, 1.5 * tf.reduce_max(lengths(prototypes)))
        return near & (lengths(points) <= longest)
