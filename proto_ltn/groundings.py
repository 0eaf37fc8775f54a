"""The two ways to ground `getEmbedding` and `getPrototypes` for zero-shot learning.

Each has an `embedding` layer and a `prototypes` layer. `describe` gives the input of the second,
`adapt` sets what comes straight from the data, and `penalty` is the regulariser of Eq. 2.
"""

from __future__ import annotations

import functools

import keras
import numpy as np
import tensorflow as tf
from scipy import linalg

from common.classes import Classes
from common.data.dataset import Rows
from common.recipes import ProtoLTNSettings
from common.whitening import Moments, Whitening
from proto_ltn.kernel import class_kernel, regress, shrinker


class NetworkGrounding(keras.layers.Layer):
    """The paper's: features as they are, and two ReLU layers from attributes to a prototype."""

    def __init__(self, settings: ProtoLTNSettings, attributes: int, width: int, seed: int) -> None:
        super().__init__(name="grounding")
        self.l2 = settings.l2
        self.embedding = keras.layers.Identity()
        layers = [
            keras.layers.Dense(
                units,
                "relu",
                kernel_initializer=keras.initializers.TruncatedNormal(0, 0.01, seed + n),
            )
            for n, units in enumerate([settings.hidden_units, width])
        ]
        self.prototypes = keras.Sequential([keras.Input((attributes,)), *layers])

    def describe(self, classes: Classes, labels: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        return attributes

    def adapt(self, classes: Classes, rows: Rows) -> np.ndarray:
        """Returns the weight of each class's rows."""
        return np.ones(len(classes))

    def penalty(self, batch_size: tf.Tensor) -> tf.Tensor:
        return self.l2 * tf.add_n([tf.nn.l2_loss(w) for w in self.prototypes.trainable_weights])


class KernelGrounding(keras.layers.Layer):
    """A whitening embedding, and prototypes that are linear in a class's kernel features.

    With classes weighted equally and this penalty, the affirmative axiom is kernel ridge
    regression onto the class means, so `adapt` can put the weights at its maximum.
    """

    def __init__(self, settings: ProtoLTNSettings, seen: np.ndarray, width: int) -> None:
        super().__init__(name="grounding")
        self.settings, self.seen = settings, seen
        self.embedding = Whitening(settings.power, settings.scaling, width)
        self.embedding.build((None, width))
        # A GPU rounds float32 products to 10 bits, and a wide kernel's values differ by less.
        linear = functools.partial(
            keras.layers.Dense, use_bias=False, kernel_initializer="zeros", dtype="float64"
        )
        # The fixed layer takes a class's kernel values to features whose products are the kernel.
        self.prototypes = keras.Sequential(
            [
                keras.Input((len(seen),)),
                linear(len(seen), trainable=False),
                linear(width),
                keras.layers.Identity(),
            ]
        )

    def describe(self, classes: Classes, labels: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        return class_kernel(classes, labels, self.seen, self.settings, attributes).astype("f4")

    def adapt(self, classes: Classes, rows: Rows) -> np.ndarray:
        """Solves for every weight. Returns the weight of each class's rows."""
        s, ridge = self.settings, self.settings.ridge or 0.0
        moments = Moments.of(rows, s.power, s.scaling)
        matrix, means = moments.whitening(s.shrinkage, s.scaling), moments.means - moments.centre
        kernel = class_kernel(classes, self.seen, self.seen, s)
        _, misses = regress(kernel, means @ matrix, ridge)
        matrix = shrinker(misses, s.miss_shrinkage or 0.0)(matrix) / len(matrix) ** 0.5
        self.embedding.set_weights([moments.centre, matrix])

        values, vectors = linalg.eigh(kernel, driver="evd")
        basis = vectors / np.sqrt(np.where(values > 1e-6, values, np.inf))
        weights = (kernel @ basis).T @ (means @ matrix) / (values + ridge)[:, None]
        self.prototypes.set_weights([basis, weights])
        sizes = np.bincount(rows.labels, minlength=len(classes))
        return len(rows) / len(self.seen) / np.maximum(sizes, 1)

    def penalty(self, batch_size: tf.Tensor) -> tf.Tensor:
        s = self.settings
        share = batch_size / len(self.seen) * s.alpha / s.p_forall
        squares = tf.reduce_sum(tf.square(self.prototypes.layers[-2].kernel))
        return share * s.ridge * tf.cast(squares, tf.float32)
