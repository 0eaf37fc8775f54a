"""The last step of every score."""

import numpy as np
import tensorflow as tf

from common.layers.geometry import lengths
from common.layers.state import State
from common.scoring.familiarity import Familiarity


class Calibrator(State):
    """A score is `(raw - offset x (1 - novelty)) / temperature`. Its softmax is a probability.

    It also holds the fields of `Familiarity`. In format 2 that is `of_scores`, and not of fits.
    """

    def __init__(self) -> None:
        super().__init__(
            offset=0, temperature=1, longest=np.inf, of_scores=0, **Familiarity()._asdict()
        )

    def novelty(self, points: tf.Tensor, fits: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        """Of rows. A cosine cannot see length, so one that lies too far out has a novelty of 1.

        That is beyond `longest`, and beyond any prototype that examples took further out.
        """
        novelty = self.read(Familiarity).novelty(fits)
        longest = tf.maximum(self.longest.value, 1.5 * tf.reduce_max(lengths(prototypes)))
        return tf.where(lengths(points) > longest, 1.0, novelty)
