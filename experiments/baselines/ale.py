"""ALE: Akata, Perronnin, Harchaoui and Schmid, "Label-embedding for image classification", 2016."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common.data.arrays import unit
from common.data.dataset import Rows
from common.model import ZeroShotModel
from experiments.baselines.bilinear import Standardiser, inner_products
from experiments.baselines.settings import ALESettings


class ALE(ZeroShotModel):
    """Scores are x W s, trained by the weighted approximate ranking loss, and stopped early."""

    SETTINGS = ALESettings
    compare = inner_products

    def build(self, input_shape: tuple[None, int]) -> None:
        self.standardiser = Standardiser()
        attributes = len(self.classes.attribute_names)
        self.mapping = keras.layers.Dense(attributes, use_bias=False, kernel_initializer="zeros")
        self.mapping.build(input_shape)

    def solve(self, rows: Rows) -> None:
        self.standardiser.adapt(rows)

    def describe(self, attributes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return unit(attributes - self.classes.attributes[self.trained].mean(axis=0))

    def embed_examples(self, features: tf.Tensor) -> tf.Tensor:
        return self.mapping(self.standardiser.call(features))

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        return descriptions

    def loss_terms(self, features: tf.Tensor, labels: tf.Tensor, key: tf.Tensor) -> dict[str, Any]:
        """A row with r classes inside its margin costs their mean hinge, times 1 + ... + 1/r."""
        scores = self.compare(self.embed_examples(features), self.descriptions)
        rivals = (1 - tf.one_hot(labels, len(self.classes))) * self.trained.astype(np.float32)
        hinges = rivals * tf.nn.relu(1 + scores - tf.gather(scores, labels, batch_dims=1)[:, None])
        ranks = tf.reduce_sum(tf.cast(hinges > 0, tf.int32), axis=1)
        steps = np.arange(1, len(self.classes) + 1, dtype=np.float32)
        weights = tf.gather(np.pad(np.cumsum(1 / steps) / steps, (1, 0)), ranks)
        return {"loss": tf.reduce_mean(weights * tf.reduce_sum(hinges, axis=1))}
