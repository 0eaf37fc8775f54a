"""The paper's grounding of `getEmbedding` and `getPrototypes` for zero-shot learning.

Like the kernel's, it can `embed` features, `describe` classes, `place` those descriptions, and give
the regulariser of Eq. 2 as its `penalty`.
"""

import keras
import numpy as np
import tensorflow as tf

from common import devices
from common.data.classes import Classes
from common.scoring.head import PrototypeHead
from proto_ltn.settings import ProtoLTNSettings


class NetworkGrounding(keras.layers.Layer):
    """The paper's: features as they are, and two ReLU layers from attributes to a prototype."""

    def __init__(self, settings: ProtoLTNSettings, attributes: int, width: int, seed: int) -> None:
        super().__init__(name="grounding")
        self.l2 = settings.l2
        layers = [
            keras.layers.Dense(
                units,
                "relu",
                kernel_initializer=keras.initializers.TruncatedNormal(0, 0.01, seed + n),
            )
            for n, units in enumerate([settings.hidden_units, width])
        ]
        self.prototypes = keras.Sequential([keras.Input((attributes,)), *layers])
        self.built = True

    def embed(self, features: tf.Tensor) -> tf.Tensor:
        return features

    def describe(self, classes: Classes, labels: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        return attributes

    def place(self, descriptions: tf.Tensor) -> tf.Tensor:
        return self.prototypes(descriptions)

    def penalty(
        self, head: PrototypeHead, descriptions: tf.Tensor, batch_size: tf.Tensor
    ) -> tf.Tensor:
        squares = tf.add_n([tf.nn.l2_loss(w) for w in self.prototypes.trainable_weights])
        return self.l2 * squares / devices.replicas()
