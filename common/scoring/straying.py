"""How far a reading strays, whichever way."""

import numpy as np
import tensorflow as tf

from common.data.arrays import Features, take
from common.layers.state import State

_ROWS = 20_000  # on which the quartiles are measured, at most


class Straying(State):
    """log(1 + z^2), with z each column's distance from its median, in interquartile ranges."""

    def __init__(self) -> None:
        super().__init__(median=np.zeros(0), scale=np.zeros(0))

    def adapt(self, features: Features) -> None:
        sample = np.asarray(
            take(features, np.arange(0, len(features), 1 + len(features) // _ROWS)), float
        )
        low, median, high = np.quantile(sample, [0.25, 0.5, 0.75], axis=0)
        spread = np.where(high > low, high - low, np.ptp(sample, axis=0))
        self.store(median=median, scale=1 / np.where(spread > 0, spread, np.inf))

    def call(self, features: tf.Tensor) -> tf.Tensor:
        distances = tf.minimum(tf.abs(features - self.median.value) * self.scale.value, 1e15)
        return tf.math.log1p(tf.square(distances))
