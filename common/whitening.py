"""Conditioning features and attributes, so that plain distances between them mean something."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import keras
import numpy as np
import tensorflow as tf
from scipy import linalg, sparse

from common.arrays import Features, chunks
from common.data.dataset import Rows
from common.recipes import ZeroShotSettings

S = TypeVar("S", bound=ZeroShotSettings)


def first_guess(settings: S, features: Features, attributes: np.ndarray) -> S:
    """Fills in the conditioning that `settings` leaves open, from the look of the data.

    Many non-negative columns are a network's activations: they gain from a root, and a row's
    length says little. A few columns are measurements, each in its own unit.
    """
    _, block = next(chunks(features))
    wide, many = features.shape[1] >= 64, attributes.shape[1] >= 12
    guess = {
        "power": 0.5 if wide and block.min() >= 0 else 1.0,
        "scaling": "rows" if wide else "columns",
        "shrinkage": 0.5,
        "attribute_power": 0.65 if many and attributes.min() >= -0.05 * attributes.max() else 1.0,
        "attribute_scaling": "rows" if many else "columns",
    }
    return settings.replace(**{k: v for k, v in guess.items() if getattr(settings, k) is None})


def compress(values: Any, power: Any, scaling: Any) -> tf.Tensor:
    """The signed power of each value and, under `rows` scaling, each row at length one."""
    if power != 1:
        sizes = tf.abs(values)
        values = tf.sign(values) * (tf.sqrt(sizes) if power == 0.5 else sizes**power)
    return tf.math.l2_normalize(values, axis=-1) if scaling == "rows" else tf.identity(values)


def condition_attributes(
    attributes: np.ndarray, reference: np.ndarray, settings: ZeroShotSettings
) -> np.ndarray:
    """Centred, and scaled so that `reference` has a mean squared length of one."""
    attributes, reference = (
        compress(values, settings.attribute_power, settings.attribute_scaling).numpy().astype(float)
        for values in (attributes, reference)
    )
    variance = reference.var(axis=0)
    if settings.attribute_scaling == "columns":
        varies = np.ptp(reference, axis=0) > 0
        scale = np.where(varies, np.sqrt(variance * varies.sum()), np.inf)
    else:
        scale = np.array(np.sqrt(variance.sum()) or 1.0)
    return (attributes - reference.mean(axis=0)) / scale


def class_means(rows: Rows, transform: Callable[[np.ndarray], tf.Tensor]) -> np.ndarray:
    """The mean of transformed rows for each class that has any, in the order of their labels."""
    _, labels, sizes = np.unique(rows.labels, return_inverse=True, return_counts=True)
    shares = sparse.csc_array((1 / sizes[labels], (labels, np.arange(len(rows)))))
    parts = (shares[:, place] @ transform(block).numpy() for place, block in chunks(rows.features))
    return np.asarray(sum(parts), np.float32)


class Moments(NamedTuple):
    """Of compressed rows: the class means `[classes, width]`, and the covariance within classes."""

    means: np.ndarray
    within: np.ndarray

    @classmethod
    def of(cls, rows: Rows, power: Any = 1, scaling: Any = "none") -> Moments:
        means = class_means(rows, lambda block: compress(block, power, scaling))
        labels = np.unique(rows.labels, return_inverse=True)[1]
        scatter = np.zeros((means.shape[1],) * 2, np.float32)
        for place, block in chunks(rows.features):
            residuals = compress(block, power, scaling).numpy() - means[labels[place]]
            residuals /= np.sqrt(len(rows), dtype=np.float32)
            scatter += residuals.T @ residuals
        return cls(means, scatter)

    @property
    def centre(self) -> np.ndarray:
        return self.means.mean(axis=0)

    def whitening(self, shrinkage: Any, scaling: Any) -> np.ndarray:
        """`[width, width]`: takes the shrunken covariance within classes to the identity.

        The covariance is shrunk towards its mean eigenvalue or, under `columns` scaling,
        towards its diagonal, which makes the result independent of each column's unit.
        """
        # The spread between classes sets the scale where each class has a single row.
        variance = self.within.diagonal() + 1e-3 * self.means.var(axis=0, dtype=float)
        if scaling != "columns":
            variance = np.full_like(variance, variance.mean())
        constant = variance <= 1e-12 * np.square(self.centre, dtype=float) + 1e-30
        scale = np.where(constant, 0, 1 / np.sqrt(np.maximum(variance, 1e-30))).astype(np.float32)
        shrunken = self.within * scale * scale[:, None]
        shrunken[np.diag_indices_from(shrunken)] += shrinkage
        root = linalg.cholesky(shrunken.T, overwrite_a=True, check_finite=False)
        return linalg.lapack.strtri(root, overwrite_c=True)[0] * scale[:, None]


@keras.saving.register_keras_serializable("gzsl")
class Whitening(keras.layers.Layer):
    """`(compress(x) - centre) @ matrix`, from `[rows, width]` to `[rows, units]`."""

    def __init__(self, power: Any, scaling: Any, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.power, self.scaling, self.units = power, scaling, units

    def build(self, input_shape: Any) -> None:
        width = input_shape[-1]
        self.centre = self.add_weight(shape=(width,), initializer="zeros", trainable=False)
        self.matrix = self.add_weight(
            shape=(width, self.units), initializer="zeros", trainable=False
        )

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return (compress(features, self.power, self.scaling) - self.centre) @ self.matrix

    def adapt(self, rows: Rows, shrinkage: Any) -> None:
        """Whitens within classes, and keeps the `units` directions in which rows vary most."""
        moments = Moments.of(rows, self.power, self.scaling)
        matrix = moments.whitening(shrinkage, self.scaling)
        means = (moments.means - moments.centre) @ matrix
        total = matrix.T @ moments.within @ matrix + means.T @ means / len(means)
        variances, directions = linalg.eigh(total, driver="evd")
        scale = np.sqrt(variances[-self.units :].mean()) or 1.0
        self.set_weights([moments.centre, matrix @ directions[:, -self.units :] / scale])

    def get_config(self) -> dict[str, Any]:
        own = {"power": self.power, "scaling": self.scaling, "units": self.units}
        return super().get_config() | own
