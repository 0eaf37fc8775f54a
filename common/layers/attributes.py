"""A classifier for each attribute."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from common.data.arrays import chunks
from common.data.dataset import Rows
from common.layers.state import State
from common.scoring.moments import class_sums


def degrees(attributes: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Each value from 0 to 1, between the lowest and the highest among the `reference` classes.

    An attribute that does not vary there is 1 where it is positive.
    """
    lowest, span = reference.min(axis=0), np.ptp(reference, axis=0)
    scaled = np.clip((attributes - lowest) / np.where(span > 0, span, 1), 0, 1)
    return np.where(span > 0, scaled, attributes > 0).astype(np.float32)


class NaiveBayes(State):
    """Takes each column as Gaussian among the rows that have an attribute, and among the others.

    With z the standardised row, the log-odds are `z @ linear + z**2 @ quadratic + bias`.
    """

    def __init__(self) -> None:
        vector, matrix = np.zeros(0), np.zeros((0, 0))
        super().__init__(centre=vector, scale=vector, linear=matrix, quadratic=matrix, bias=vector)

    def adapt(
        self, rows: Rows, transform: Callable[[tf.Tensor], tf.Tensor], has: np.ndarray
    ) -> None:
        """`has` `[classes, attributes]` is from 0 to 1. All classes with rows weigh the same."""
        _, first = next(chunks(rows.take(np.arange(0, len(rows), 1 + len(rows) // 4096)).features))
        sample = np.asarray(transform(tf.constant(first)), float)
        self.store(
            centre=sample.mean(axis=0),
            scale=1 / np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), np.inf),
        )

        def powers(block: tf.Tensor) -> tf.Tensor:
            standard = self.standardise(transform(block))
            return tf.concat([standard, tf.square(standard)], axis=1)

        counts, sums = class_sums(rows, powers, len(has))
        moments, has = sums[counts > 0].astype(float) / counts[counts > 0, None], has[counts > 0]
        varies = np.ptp(has, axis=0) > 0

        def log_density(weights: np.ndarray) -> np.ndarray:
            """The coefficients of z, of z**2 and of 1, for the Gaussian of the weighted classes."""
            shares = np.where(varies, weights, 1) / np.where(varies, weights, 1).sum(axis=0)
            means, squares = np.split(moments.T @ shares, 2)
            variances = np.maximum(squares - means**2, 0) + 1e-4
            constant = -(means**2 / variances + np.log(variances)).sum(axis=0) / 2
            return np.vstack([means / variances, -0.5 / variances, constant])

        odds = log_density(has) - log_density(1 - has)
        linear, quadratic = np.split(odds[:-1], 2)
        self.store(linear=linear, quadratic=quadratic, bias=odds[-1])

    def standardise(self, values: tf.Tensor) -> tf.Tensor:
        return (values - self.centre.value) * self.scale.value

    def log_odds(self, values: tf.Tensor) -> tf.Tensor:
        """`[rows, attributes]`, at even prior odds. Large terms cancel, so it works in float64."""
        standard = tf.cast(self.standardise(values), tf.float64)
        linear, quadratic = (tf.cast(v.value, tf.float64) for v in (self.linear, self.quadratic))
        return (
            tf.cast(standard @ linear + tf.square(standard) @ quadratic, tf.float32)
            + self.bias.value
        )


class LinearProbe(State):
    """Ridge regression from a class's prototype to its attributes, applied to a row's point."""

    def __init__(self) -> None:
        super().__init__(slopes=np.zeros((0, 0)), bias=np.zeros(0))

    def adapt(self, prototypes: np.ndarray, has: np.ndarray) -> None:
        centre, usual = prototypes.mean(axis=0), has.mean(axis=0)
        points = (prototypes - centre).astype(float)
        ridge = 0.2 * np.square(points).sum() / min(points.shape) + 1e-12
        if len(points) < points.shape[1]:
            slopes = points.T @ np.linalg.solve(
                points @ points.T + ridge * np.eye(len(points)), has - usual
            )
        else:
            slopes = np.linalg.solve(
                points.T @ points + ridge * np.eye(len(centre)), points.T @ (has - usual)
            )
        self.store(slopes=slopes, bias=usual - centre @ slopes)

    def truths(self, points: tf.Tensor) -> tf.Tensor:
        """`[rows, attributes]`, from 0 to 1."""
        return tf.clip_by_value(tf.matmul(points, self.slopes.value) + self.bias.value, 0, 1)
