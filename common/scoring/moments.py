"""What closed forms need from the rows: each class's count and sum, and the spread within."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from common import devices
from common.data.arrays import CHUNK_VALUES, chunks
from common.data.dataset import Rows
from common.scoring.table import Evidence
from common.scoring.whiteners import Whitener, by_cholesky, in_span

Transform = Callable[[tf.Tensor], tf.Tensor]
_NARROW = 256  # Up to this width, a whole covariance is always cheap.
_KEPT_VALUES = 2**25  # Up to this many, transformed rows are kept between the two passes.
_STRIPS = 4  # of columns, whose products are the blocks of the scatter
_ROWS, _LABELS = tf.TensorSpec((None, None)), tf.TensorSpec((None,), tf.int32)


def class_sums(rows: Rows, transform: Transform, classes: int) -> Evidence:
    """The count `[classes]` and the sum `[classes, units]` of each class's transformed rows."""

    def sums(block: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(transform(block), labels, classes)

    width = rows.features.shape[1]
    nothing = sums(tf.zeros((0, width)), tf.zeros(0, tf.int32))
    if len(rows) * width > CHUNK_VALUES:  # On one block, tracing costs more than it saves.
        function = tf.function(sums, autograph=False)
        sums = function.get_concrete_function(tf.TensorSpec((None, width)), _LABELS)
    total = _total(sums, _blocks(rows), nothing)
    return Evidence(np.bincount(rows.labels, minlength=classes).astype(np.float32), total)


def column_moments(rows: Rows, transform: Transform) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance `[classes, units]`, in each class that has rows."""
    _, labels, counts = np.unique(rows.labels, return_inverse=True, return_counts=True)
    totals: Any = 0.0
    for values, numbers in _blocks(Rows(rows.features, labels), transform):
        values = tf.cast(values, tf.float64)
        powers = tf.concat([values, tf.square(values)], axis=1)
        totals += tf.math.unsorted_segment_sum(powers, numbers, len(counts)).numpy()
    means, squares = np.split(totals / counts[:, None], 2, axis=1)
    return means, np.maximum(squares - means**2, 0)


def _blocks(
    rows: Rows, transform: Transform = tf.identity
) -> Iterator[tuple[tf.Tensor, tf.Tensor]]:
    for place, block in chunks(rows.features):
        yield transform(tf.constant(block)), tf.constant(rows.labels[place], tf.int32)


def _total(step: Callable[..., tf.Tensor], blocks: Iterable[Any], start: Any = 0.0) -> np.ndarray:
    """The sum of `step` over the blocks, and over any replicas."""
    total = tf.cast(start, tf.float64)
    for block in blocks:
        total += tf.cast(devices.summed(step, *block), tf.float64)
    return tf.cast(total, tf.float32).numpy()


@tf.function(input_signature=[_ROWS, _LABELS, _ROWS], autograph=False)
def _residuals(values: tf.Tensor, labels: tf.Tensor, means: tf.Tensor) -> tf.Tensor:
    return values - tf.gather(means, labels)


@tf.function(input_signature=[_ROWS, _LABELS, _ROWS], autograph=False)
def _scatter(values: tf.Tensor, labels: tf.Tensor, means: tf.Tensor) -> tf.Tensor:
    """It is symmetric, so only the blocks on and below the diagonal are multiplied."""
    width, strips = tf.shape(values)[1], range(_STRIPS)
    sizes = tf.stack([(width + n) // _STRIPS for n in strips])
    parts = tf.split(_residuals(values, labels, means), sizes, axis=1, num=_STRIPS)
    lower = [
        [tf.matmul(parts[i], part, transpose_a=True) for part in parts[: i + 1]] for i in strips
    ]
    rows = [[*lower[i], *(tf.transpose(row[i]) for row in lower[i + 1 :])] for i in strips]
    return tf.concat([tf.concat(row, axis=1) for row in rows], axis=0)


@dataclasses.dataclass(frozen=True)
class Moments:
    """Of the classes that have rows, in the order of their labels.

    Attributes:
        counts: `[classes]`.
        means: `[classes, width]`.
        scatter: The covariance of rows about their class's mean, `[width, width]`. Where rows are
            far fewer than columns, it is `[rows, width]`, whose product with itself is that.
    """

    counts: np.ndarray
    means: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, rows: Rows, transform: Transform) -> Moments:
        _, labels, counts = np.unique(rows.labels, return_inverse=True, return_counts=True)
        blocks = functools.partial(_blocks, Rows(rows.features, labels), transform)
        if math.prod(rows.features.shape) > _KEPT_VALUES:
            return cls._of_blocks(blocks, counts)
        kept = list(blocks())
        return cls._of_blocks(lambda: kept, counts)

    @classmethod
    def of_tensor(cls, values: tf.Tensor, labels: np.ndarray) -> Moments:
        """Of rows that are on the device already."""
        _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
        return cls._of_blocks(lambda: [(values, tf.constant(labels, tf.int32))], counts)

    @classmethod
    def _of_blocks(cls, blocks: Callable[[], Iterable[Any]], counts: np.ndarray) -> Moments:
        """Passes twice over the `blocks`, each of which holds values and labels."""
        rows, counts = int(counts.sum()), counts.astype(np.float32)
        sums = functools.partial(tf.math.unsorted_segment_sum, num_segments=len(counts))
        means = _total(sums, blocks()) / counts[:, None]
        centres = tf.constant(means)
        if max(2 * rows, _NARROW) < means.shape[1]:
            residuals = np.concatenate([_residuals(*block, centres) for block in blocks()])
            return cls(counts, means, residuals / np.float32(rows**0.5))
        scatters = (devices.summed(lambda *b: _scatter(*b, centres), *block) for block in blocks())
        return cls(counts, means, (functools.reduce(tf.add, scatters) / rows).numpy())

    @property
    def centre(self) -> np.ndarray:
        return self.means.mean(axis=0)

    @property
    def freedom(self) -> float:
        return float(self.counts.sum()) - len(self.counts)

    @property
    def is_factored(self) -> bool:
        return len(self.scatter) < self.scatter.shape[1]

    @property
    def within(self) -> np.ndarray:
        return self.scatter.T @ self.scatter if self.is_factored else self.scatter

    def whitening(self, shrinkage: float, by_column: bool) -> tuple[Whitener, float]:
        """The map that takes the shrunken covariance within classes to the identity.

        The covariance is shrunk towards its mean eigenvalue or, `by_column`, towards its
        diagonal, which makes the result independent of each column's unit.

        Also returns a new row's squared distance from its class's true mean under that map, or 0
        if no class has two rows.
        """
        rows, freedom = self.counts.sum(), self.freedom
        within = np.square(self.scatter).sum(0) if self.is_factored else self.scatter.diagonal()
        variance = within * rows / max(freedom, 1)
        # Few rows say little of the spread within classes. That between them then sets the scale.
        variance += max(1e-3, 1 / (1 + freedom) ** 2) * self.means.var(axis=0, dtype=float)
        varies = variance > 1e-12 * np.square(self.centre, dtype=float) + 1e-30
        # A column's own scale needs six rows. With fewer, its inverse has no finite variance.
        if not (by_column and rows >= 6) and varies.any():
            variance, varies = np.full_like(variance, variance[varies].mean()), np.ones_like(varies)
        scale = np.where(varies, 1 / np.sqrt(np.maximum(variance, 1e-30)), 0).astype(np.float32)
        factorise = in_span if self.is_factored else by_cholesky
        whitener, fitted = factorise(self.scatter, scale, shrinkage)
        # The training rows' own squared distance is too small, as the map was fitted to them.
        noise = fitted * rows / freedom / max(1 - fitted / freedom, 0.02) if freedom else 0.0
        return whitener, float(noise)
