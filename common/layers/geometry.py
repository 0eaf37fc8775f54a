"""Distances between points and prototypes."""

from typing import Any

import tensorflow as tf


def lengths(points: tf.Tensor) -> tf.Tensor:
    """The length of each row. It is never quite zero, which keeps gradients finite."""
    return tf.sqrt(tf.maximum(tf.reduce_sum(tf.square(points), -1), 1e-12))


def unit_if(cosine: Any, points: tf.Tensor) -> tf.Tensor:
    """The rows at length one where `cosine`, a bool or a variable, holds. Otherwise unchanged."""
    if cosine is False:
        return points
    return points / tf.where(tf.cast(cosine, tf.bool), lengths(points), 1.0)[..., None]


def squared_distances(points: tf.Tensor, others: tf.Tensor, cosine: Any = False) -> tf.Tensor:
    """`[n, m]` from one matrix product. With `cosine`, between the vectors at length one."""
    points, others = unit_if(cosine, points), unit_if(cosine, others)
    squares = tf.reduce_sum(tf.square(points), -1)[:, None] + tf.reduce_sum(tf.square(others), -1)
    return tf.maximum(squares - 2 * tf.matmul(points, others, transpose_b=True), 0.0)
