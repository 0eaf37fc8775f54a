"""Romera-Paredes and Torr, "An embarrassingly simple approach to zero-shot learning", 2015."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy import linalg

from common.data.arrays import unit
from common.data.dataset import Rows
from common.evaluation.cross_validation import CrossValidation, FoldModel
from common.limits import check_memory
from common.model import ZeroShotModel
from common.scoring.moments import Moments
from experiments.baselines.bilinear import Standardiser, inner_products
from experiments.baselines.settings import ESZSLSettings


class RidgeValidation(CrossValidation):
    """Each fold's rows are summed once, however many ridges are tried."""

    def __init__(self, model: ZeroShotModel, rows: Rows, epochs: int, **training: Any) -> None:
        super().__init__(model, rows, epochs, **training)
        check_memory("ESZSL's search", 4 * rows.features.shape[1] ** 2 * (len(self.folds) + 2))
        self._held_out: dict[int, tf.Tensor] = {}

    def fold_model(
        self, number: int, settings: Any, epochs: int = 0, callbacks: Sequence[Any] = ()
    ) -> FoldModel:
        rows = self.folds[number].held_out
        if number not in self._held_out:
            super().fold_model(number, settings)
            self._held_out[number] = tf.constant(np.asarray(self.rows.features[rows], np.float32))
        clone = self._clones[number]
        clone.chosen = settings
        clone.set_mapping()
        return FoldModel(clone, clone.embed(self._held_out[number]), self.rows.labels[rows])


class ESZSL(ZeroShotModel):
    """Scores are x V s, with V = (X'X + gamma I)^-1 X'Y S (S'S + lambda I)^-1.

    Each ridge is given in units of its matrix's mean eigenvalue, so one grid serves any data.
    """

    SETTINGS = ESZSLSettings
    VALIDATION = RidgeValidation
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
        sums = counts[:, None] * means
        gram = len(rows) * within + means.T @ sums
        self._by_class = functools.cache(functools.partial(_ridge_solve, gram, sums.T))
        self._signatures = self.descriptions.numpy()[np.unique(rows.labels)]
        self.set_mapping()

    def set_mapping(self) -> None:
        """V, for the `chosen` ridges."""
        signatures, chosen = self._signatures, self.chosen
        by_attribute = _ridge_solve(signatures.T @ signatures, signatures.T, chosen.attribute_ridge)
        self.mapping.assign(self._by_class(chosen.feature_ridge) @ by_attribute.T)


def _ridge_solve(gram: np.ndarray, right: np.ndarray, ridge: float) -> np.ndarray:
    ridged = gram.copy()
    ridged[np.diag_indices_from(gram)] += ridge * (gram.diagonal().mean() or 1)
    return linalg.cho_solve(linalg.cho_factor(ridged, overwrite_a=True, check_finite=False), right)
