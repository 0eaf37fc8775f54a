"""A classifier for each attribute."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

_VECTOR, _MATRIX = np.zeros(0), np.zeros((0, 0))


def degrees(attributes: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each value from 0 to 1, between the lowest and the highest among the `reference` classes.

    An attribute that does not vary there is 1 where it is positive.
    """
    lowest, span = reference.min(axis=0), np.ptp(reference, axis=0)
    scaled = np.clip((attributes - lowest) / np.where(span > 0, span, 1), 0, 1)
    return np.where(span > 0, scaled, attributes > 0).astype(np.float32)


class NaiveBayes(NamedTuple):
    """Takes each column as Gaussian among the rows that have an attribute, and among the others.

    With z the standardised row, the log-odds are `z @ linear + z**2 @ quadratic + bias`.
    """

    centre: Any = _VECTOR
    scale: Any = _VECTOR
    linear: Any = _MATRIX
    quadratic: Any = _MATRIX
    bias: Any = _VECTOR

    @classmethod
    def of(cls, means: np.ndarray, variances: np.ndarray, has: np.ndarray) -> NaiveBayes:
        """From each class's moments `[classes, columns]`, and its degrees of the attributes."""
        centre = means.mean(axis=0, dtype=float).astype(np.float32)
        means = means.astype(float) - centre
        total = (variances + means**2).mean(axis=0)
        scale = 1 / np.sqrt(np.where(total > 1e-12 * centre**2 + 1e-30, total, np.inf))
        moments = np.hstack([means * scale, (variances + means**2) * scale**2])
        varies = np.ptp(has, axis=0) > 0

        def log_density(weights: np.ndarray) -> np.ndarray:
            """The coefficients of z, of z**2 and of 1, for the Gaussian of the weighted classes."""
            shares = np.where(varies, weights, 1) / np.where(varies, weights, 1).sum(axis=0)
            middles, squares = np.split(moments.T @ shares, 2)
            spreads = np.maximum(squares - middles**2, 0) + 1e-4
            constant = -(middles**2 / spreads + np.log(spreads)).sum(axis=0) / 2
            return np.vstack([middles / spreads, -0.5 / spreads, constant])

        odds = (log_density(has) - log_density(1 - has)).astype(np.float32)
        linear, quadratic = np.split(odds[:-1], 2)
        return cls(centre, scale.astype(np.float32), linear, quadratic, odds[-1])

    def log_odds(self, values: tf.Tensor) -> tf.Tensor:
        """`[rows, attributes]`, at even prior odds. Large terms cancel, so it works in float64."""
        standard = tf.cast((values - self.centre) * self.scale, tf.float64)
        linear, quadratic = (tf.cast(part, tf.float64) for part in (self.linear, self.quadratic))
        return tf.cast(standard @ linear + tf.square(standard) @ quadratic, tf.float32) + self.bias


class LinearProbe(NamedTuple):
    """Ridge regression from a class's prototype to its attributes, applied to a row's point."""

    slopes: Any = _MATRIX
    bias: Any = _VECTOR

    @classmethod
    def of(cls, prototypes: np.ndarray, has: np.ndarray) -> LinearProbe:
        centre, usual = prototypes.mean(axis=0), has.mean(axis=0)
        points = (prototypes - centre).astype(float)
        is_wide = len(points) < points.shape[1]
        gram = points @ points.T if is_wide else points.T @ points
        gram += (0.2 * gram.trace() / len(points) + 1e-12) * np.eye(len(gram))
        if is_wide:
            slopes = points.T @ np.linalg.solve(gram, has - usual)
        else:
            slopes = np.linalg.solve(gram, points.T @ (has - usual))
        return cls(slopes.astype(np.float32), (usual - centre @ slopes).astype(np.float32))

    def truths(self, points: tf.Tensor) -> tf.Tensor:
        """`[rows, attributes]`, from 0 to 1."""
        return tf.clip_by_value(tf.matmul(points, self.slopes) + self.bias, 0, 1)
