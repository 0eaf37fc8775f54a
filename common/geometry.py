"""Distances between points and prototypes."""

import numpy as np
import tensorflow as tf


def squared_distances(points: tf.Tensor, others: tf.Tensor, cosine: bool | None) -> tf.Tensor:
    """`[n, m]` from one matrix product. With `cosine`, between the vectors at length one."""
    if cosine:
        points, others = tf.math.l2_normalize(points, -1), tf.math.l2_normalize(others, -1)
    lengths = tf.reduce_sum(tf.square(points), -1)[:, None] + tf.reduce_sum(tf.square(others), -1)
    return tf.maximum(lengths - 2 * tf.matmul(points, others, transpose_b=True), 0.0)


def isolation(prototypes: tf.Tensor, seen: np.ndarray, cosine: bool | None) -> tf.Tensor:
    """`[classes]`: each unseen prototype's squared distance to the nearest seen one, else 0.

    A little of it is added to the scores, because an unseen prototype that crowds a seen one
    would otherwise take rows from all around it.
    """
    distances = squared_distances(prototypes, tf.gather(prototypes, np.flatnonzero(seen)), cosine)
    return tf.reduce_min(distances, axis=1) * (~seen).astype(np.float32)
