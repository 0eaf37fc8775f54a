"""How far a reading strays, whichever way."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

_ROWS = 2_000  # on which the quartiles are measured, at most


class Straying(NamedTuple):
    """log(1 + z^2), with z each column's distance from its median, in interquartile ranges."""

    median: Any = np.zeros(0)
    scale: Any = np.zeros(0)

    @classmethod
    def of(cls, sample: np.ndarray) -> Straying:
        ordered = np.sort(np.array(sample[:: 1 + len(sample) // _ROWS].T, order="C"))
        places = np.array([0.25, 0.5, 0.75]) * (ordered.shape[1] - 1)
        below, above = (ordered[:, end(places).astype(int)] for end in (np.floor, np.ceil))
        low, median, high = (below + (above - below) * (places % 1)).T
        spread = np.where(high > low, high - low, np.ptp(sample, axis=0))
        spread *= len(sample) > 3  # Fewer rows stray as their own quartiles make them.
        return cls(median.astype("f4"), (1 / np.where(spread > 0, spread, np.inf)).astype("f4"))

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        distances = tf.minimum(tf.abs(features - self.median) * self.scale, 1e15)
        return tf.math.log1p(tf.square(distances))
