"""What closed forms need from the rows: each class's count and sum, and the spread within."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import linalg

from common.data.arrays import chunks
from common.data.dataset import Rows
from common.layers.head import Evidence

Transform = Callable[[tf.Tensor], tf.Tensor]


def class_sums(rows: Rows, transform: Transform, classes: int) -> Evidence:
    """The count `[classes]` and the sum `[classes, units]` of each class's transformed rows."""
    total = 0
    for place, block in chunks(rows.features) if len(rows) else [(slice(0), rows.features[:0])]:
        points = transform(tf.constant(block, tf.float32))
        total += tf.cast(
            tf.math.unsorted_segment_sum(points, rows.labels[place], classes), tf.float64
        )
    counts = np.bincount(rows.labels, minlength=classes).astype(np.float32)
    return Evidence(counts, np.asarray(total, np.float32))


@tf.function(autograph=False, reduce_retracing=True)
def _scatter(points: tf.Tensor, means: tf.Tensor, labels: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    residuals = (points - tf.gather(means, labels)) * tf.math.rsqrt(count)
    return tf.matmul(residuals, residuals, transpose_a=True)


class Moments(NamedTuple):
    """Of the classes that have rows, in the order of their labels.

    Attributes:
        counts: `[classes]`.
        means: `[classes, width]`.
        within: `[width, width]`, the covariance of rows about their class's mean.
    """

    counts: np.ndarray
    means: np.ndarray
    within: np.ndarray

    @classmethod
    def of(cls, rows: Rows, transform: Transform) -> Moments:
        present, labels = np.unique(rows.labels, return_inverse=True)
        counts, sums = class_sums(Rows(rows.features, labels), transform, len(present))
        means, within = (sums / counts[:, None]).astype(np.float32), 0
        for place, block in chunks(rows.features):
            within += _scatter(
                transform(tf.constant(block)), means, labels[place], np.float32(len(rows))
            )
        return cls(counts, means, np.asarray(within))

    @property
    def centre(self) -> np.ndarray:
        return self.means.mean(axis=0)

    def whitening(self, shrinkage: float, by_column: bool) -> tuple[np.ndarray, float]:
        """`[width, width]`: takes the shrunken covariance within classes to the identity.

        The covariance is shrunk towards its mean eigenvalue or, `by_column`, towards its
        diagonal, which makes the result independent of each column's unit.

        Also returns a new row's squared distance from its class's true mean under that matrix,
        or 0 if no class has two rows.
        """
        # Few rows say little of the spread within classes. That between them then sets the scale,
        # and the covariance is shrunk the more.
        rows, width = self.counts.sum(), len(self.within)
        freedom = rows - len(self.counts)
        within = self.within.diagonal() * rows / max(freedom, 1)
        variance = within + max(1e-3, 1 / (1 + freedom) ** 2) * self.means.var(axis=0, dtype=float)
        asked, shrinkage = shrinkage, shrinkage * max(1, width / max(freedom, 1)) ** 0.5
        if not by_column:
            variance = np.full_like(variance, variance.mean())
        constant = variance <= 1e-12 * np.square(self.centre, dtype=float) + 1e-30
        scale = np.where(constant, 0, 1 / np.sqrt(np.maximum(variance, 1e-30))).astype(np.float32)
        shrunken = self.within * scale
        shrunken *= scale[:, None]
        shrunken[np.diag_indices_from(shrunken)] += shrinkage
        # LAPACK works in place on a transpose, and TensorFlow then needs no copy of the result.
        root = linalg.cholesky(shrunken.T, lower=True, overwrite_a=True, check_finite=False)
        matrix = linalg.lapack.strtri(root, lower=True, overwrite_c=True)[0].T
        # The training rows' own squared distance is too small, as the matrix was fitted to them.
        fitted = max(
            width - shrinkage * float(np.einsum("ij,ij->i", matrix, matrix).sum(dtype=float)), 0
        )
        noise = fitted * rows / freedom / max(1 - fitted / freedom, 0.02) if freedom else 0.0
        rescaling = (1 + shrinkage) / (1 + asked)  # keeps folds and the whole on one scale
        matrix *= scale[:, None] * np.float32(rescaling**0.5)
        return matrix, noise * rescaling
