"""Romera-Paredes and Torr, "An embarrassingly simple approach to zero-shot learning", 2015."""

import numpy as np
import tensorflow as tf
from scipy import linalg

from common.data.arrays import unit
from common.data.dataset import Rows
from common.layers.moments import Moments
from common.model import ZeroShotModel
from experiments.baselines.bilinear import Standardiser, inner_products
from experiments.baselines.settings import ESZSLSettings


class ESZSL(ZeroShotModel):
    """Scores are x V s, with V = (X'X + gamma I)^-1 X'Y S (S'S + lambda I)^-1.

    Each ridge is given in units of its matrix's mean eigenvalue, so one grid serves any data.
    """

    SETTINGS = ESZSLSettings
    compare = inner_products

    def build(self, input_shape: tuple[None, int]) -> None:
        self.standardiser = Standardiser()
        shape = (self.width, len(self.classes.attribute_names))
        self.mapping = self.add_weight(shape=shape, initializer="zeros", trainable=False)

    def describe(self, attributes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return unit(attributes)

    def embed_examples(self, features: tf.Tensor) -> tf.Tensor:
        return tf.matmul(self.standardiser.call(features), self.mapping)

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        return descriptions

    def solve(self, rows: Rows) -> None:
        self.standardiser.adapt(rows)
        moments = Moments.of(rows, self.standardiser.call)
        counts, means, within = moments.counts, moments.means, moments.within
        sums, signatures = (
            counts[:, None] * means,
            self.descriptions.numpy()[np.unique(rows.labels)],
        )
        by_class = _ridge_solve(
            len(rows) * within + means.T @ sums, sums.T, self.chosen.feature_ridge
        )
        by_attribute = _ridge_solve(
            signatures.T @ signatures, signatures.T, self.chosen.attribute_ridge
        )
        self.mapping.assign(by_class @ by_attribute.T)


def _ridge_solve(gram: np.ndarray, right: np.ndarray, ridge: float) -> np.ndarray:
    gram[np.diag_indices_from(gram)] += ridge * (gram.diagonal().mean() or 1)
    return linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True, check_finite=False), right)
