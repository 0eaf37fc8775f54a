"""Skorokhodov and Elhoseiny, "Class normalization for (continual)? generalized ZSL", 2021."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common.data.arrays import unit
from common.layers.geometry import towards_unit
from common.model import ZeroShotModel
from experiments.baselines.settings import ClassNormSettings

_SCALE = 5.0  # of both the rows and the prototypes
_DECAY = 1e-4


class ClassNorm(ZeroShotModel):
    """A perceptron from attributes to prototypes, whose hidden units are standardised over the
    seen classes. Scores are scaled cosines."""

    SETTINGS = ClassNormSettings

    def build(self, input_shape: tuple[None, int]) -> None:
        hidden = self.chosen.hidden_units
        self.first, self.second = keras.layers.Dense(hidden, "relu"), keras.layers.Dense(hidden)
        limit = (
            3 / (hidden * self.width)
        ) ** 0.5  # keeps the logits' variance that of the features
        self.last = keras.layers.Dense(
            self.width, "relu", kernel_initializer=keras.initializers.RandomUniform(-limit, limit)
        )

    def describe(self, attributes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return unit(attributes) * attributes.shape[1] ** 0.5

    def _trained_descriptions(self) -> np.ndarray:
        return self.describe(self.classes.attributes[self.trained], np.flatnonzero(self.trained))

    def _perceptron(self, descriptions: tf.Tensor) -> tf.Tensor:
        """The first rows must be the trained classes', which give the statistics."""

        def standardised(units: tf.Tensor) -> tf.Tensor:
            mean, variance = tf.nn.moments(units[: self.trained.sum()], axes=0)
            return (units - mean) * tf.math.rsqrt(variance + 1e-5)

        hidden = standardised(self.second(self.first(descriptions)))
        return self.last(standardised(tf.nn.relu(hidden)))

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        both = tf.concat([self._trained_descriptions(), descriptions], axis=0)
        return self._perceptron(both)[self.trained.sum() :]

    def compare(self, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        cosines = tf.matmul(
            towards_unit(points, True), towards_unit(prototypes, True), transpose_b=True
        )
        return _SCALE**2 * cosines

    def loss_terms(self, features: tf.Tensor, labels: tf.Tensor, key: tf.Tensor) -> dict[str, Any]:
        logits = self.compare(features, self._perceptron(tf.constant(self._trained_descriptions())))
        positions = tf.gather(self.trained.cumsum() - 1, labels)
        entropy = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(positions, logits))
        decay = _DECAY * tf.add_n([tf.nn.l2_loss(weight) for weight in self.trainable_weights])
        return {"loss": entropy + decay}
