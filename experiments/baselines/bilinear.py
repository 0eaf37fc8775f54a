"""What the baselines share."""

import numpy as np
import tensorflow as tf

from common.data.dataset import Rows
from common.layers.state import State
from common.scoring.moments import class_sums


def inner_products(_: object, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
    """A model's `compare`."""
    return tf.matmul(points, prototypes, transpose_b=True)


class Standardiser(State):
    """Gives each column a mean of 0 and the same variance, and rows a mean squared length of 1."""

    def __init__(self) -> None:
        super().__init__(centre=np.zeros(0), scale=np.zeros(0))

    def adapt(self, rows: Rows) -> None:
        together = Rows(rows.features, 0 * rows.labels)
        centre = class_sums(together, tf.identity, 1).sums[0] / len(rows)
        variance = class_sums(together, lambda block: tf.square(block - centre), 1).sums[0] / len(
            rows
        )
        varies = variance > 1e-12 * centre**2
        self.store(
            centre=centre, scale=1 / np.sqrt(np.where(varies, variance * varies.sum(), np.inf))
        )

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return (features - self.centre.value) * self.scale.value
