"""Distances between points and prototypes.

Each function takes any leading axes, such as one of episodes, and a setting has those axes alone.
"""

from typing import Any

import tensorflow as tf

_NO_TAIL = 2.0**-60  # With this, log1p is exact for any float32 that matters, and needs no branch.


def lengths(points: tf.Tensor) -> tf.Tensor:
    """The length of each row. It is never quite zero, which keeps gradients finite."""
    return tf.sqrt(tf.maximum(tf.reduce_sum(tf.square(points), -1), 1e-12))


def over(setting: Any, axes: int = 1) -> tf.Tensor:
    """A setting, ready to multiply a tensor that has so many more axes."""
    for _ in range(axes):
        setting = tf.expand_dims(setting, -1)
    return setting


def for_rows(values: Any) -> tf.Tensor:
    """`[n]` as `[1, n]`, to go with each row of a table."""
    return tf.expand_dims(values, -2)


def towards_unit(points: tf.Tensor, cosine: Any) -> tf.Tensor:
    """x / |x|^cosine: unchanged at 0 or False, and at length one at 1 or True."""
    if cosine is False:
        return points
    return points * over(lengths(points) ** -over(tf.cast(cosine, points.dtype)))


def squared_distances(points: tf.Tensor, others: tf.Tensor, cosine: Any = False) -> tf.Tensor:
    """`[n, m]` from one matrix product, between the vectors `towards_unit`."""
    points, others = towards_unit(points, cosine), towards_unit(others, cosine)
    ours, theirs = (tf.reduce_sum(tf.square(side), -1) for side in (points, others))
    products = tf.matmul(points, 2 * others, transpose_b=True)
    return tf.nn.relu(over(ours) + for_rows(theirs) - products)


def paired_distances(points: tf.Tensor, others: tf.Tensor, cosine: Any = False) -> tf.Tensor:
    """`[n]`: the squared distances of two `[n, units]` tensors, row by row."""
    return tf.reduce_sum(tf.square(towards_unit(points, cosine) - towards_unit(others, cosine)), -1)


def heavy_tailed(squares: tf.Tensor, tail: tf.Tensor) -> tf.Tensor:
    """log(1 + tail d^2) / log(1 + tail), as in a Student's t. At a tail of 0 that is d^2."""
    tail = tf.maximum(tail, _NO_TAIL)
    return tf.math.log1p(tail * squares) * (1 / tf.math.log1p(tail))
