"""`getPrototypes` in closed form: a Gaussian process from descriptions to the classes' means.

These are plain functions, which episodes and the final fit share. Each takes any leading axes.
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from common.layers.geometry import for_rows, heavy_tailed, over
from common.scoring.posterior import Head
from common.scoring.whiteners import shrunk
from proto_ltn.kernel.values import Values


class Seen(NamedTuple):
    """The classes that train, in the whitened views side by side, before any setting."""

    counts: Any  # [seen]
    usual_count: Any
    means: Any  # [seen, units]
    words: Any  # [seen, units]: for rows of text, where each class's own words lie; otherwise 0
    view_of_unit: Any  # [units]
    noise: Any  # [views], of `Whitened`
    widths: Any  # [views]


class Solution(NamedTuple):
    """The rest of the embedding, and the regression in it."""

    scales: tf.Tensor  # [units]
    axes: tf.Tensor  # [any, units]
    duals: tf.Tensor  # [any, units]
    coefficients: tf.Tensor  # [seen, units] in float64, of the kernel
    noise: tf.Tensor  # a row's squared distance from its class's mean
    miss: tf.Tensor  # that of a class's mean from what its description alone gives

    def embed(self, whitened: Any) -> tf.Tensor:
        return shrunk(whitened * for_rows(self.scales), self.axes, self.duals)


def ridges(seen: Seen, values: Values) -> tf.Tensor:
    """`[seen]`: how far each class's mean may lie from its prior. It is more for few rows."""
    share = over(values.mean_share)
    return over(values.ridge) * (share + (1 - share) * over(seen.usual_count) / seen.counts)


def regress(kernel: Any, targets: Any, ridges: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """The coefficients, and by how much each target is missed when its class is left out."""
    ridged = tf.linalg.set_diag(kernel, tf.linalg.diag_part(kernel) + tf.cast(ridges, tf.float64))
    # For thousands of classes, LAPACK takes a fifth of the time.
    inverse = np.linalg.inv(ridged) if tf.executing_eagerly() else tf.linalg.inv(ridged)
    coefficients = tf.matmul(inverse, tf.cast(targets, tf.float64))
    return coefficients, coefficients / over(tf.linalg.diag_part(inverse))


def shrinking(misses: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The axes and duals with which `shrunk` gives the metric (I + misses' misses)^-1.

    It is Andrews's square root (1968), which unlike an eigendecomposition has a steady gradient.
    """
    if tf.executing_eagerly() and misses.shape[-2] > misses.shape[-1]:
        misses = tf.constant(np.linalg.qr(misses, mode="r"))  # the same metric, from fewer axes
    identity = tf.eye(tf.shape(misses)[-2], dtype=tf.float64)
    root = tf.linalg.cholesky(identity + tf.matmul(misses, misses, transpose_b=True))
    axes, duals = (tf.linalg.triangular_solve(lower, misses) for lower in (root, root + identity))
    return tf.cast(axes, tf.float32), tf.cast(duals, tf.float32)


def solve(seen: Seen, kernel: Any, values: Values) -> Solution:
    """From the `kernel` `[seen, seen]`. A row's usual squared length is then 1."""
    weights = values.weights_of_views
    scales = tf.gather(tf.sqrt(weights + 1e-12), seen.view_of_unit, axis=-1)
    noise, width = (tf.reduce_sum(weights * part, -1) for part in (seen.noise, seen.widths))
    count = tf.cast(tf.maximum(tf.shape(seen.counts)[-1], 1), tf.float32)
    means = seen.means * for_rows(scales)
    targets = means - seen.words * for_rows(over(values.word_share) * scales)
    coefficients, misses = regress(kernel, targets, ridges(seen, values))
    # Directions in which descriptions miss count for less.
    strength = tf.sqrt(values.miss_shrinkage * width / (count * noise) + 1e-12)
    axes, duals = shrinking(misses * over(tf.cast(strength, tf.float64), 2))
    miss, between = (
        tf.reduce_sum(tf.square(shrunk(part, axes, duals)), [-2, -1]) / count
        for part in (tf.cast(misses, tf.float32), means)
    )
    squared_length = noise + between
    factor = tf.math.rsqrt(squared_length)
    coefficients = shrunk(coefficients, *(tf.cast(part, tf.float64) for part in (axes, duals)))
    return Solution(
        scales * over(factor),
        axes,
        duals,
        coefficients * over(tf.cast(factor, tf.float64), 2),
        noise / squared_length,
        miss / squared_length,
    )


def head_of(solution: Solution, seen: Seen, values: Values, trained: Any, described: Any) -> Head:
    """The numbers of the posterior, for classes with the mask `trained` and shares `described`."""
    error, share = solution.noise + solution.miss, values.mean_share
    of_trained = seen.usual_count * (1 - share) / tf.maximum(share, 1e-6)
    standing, tail = tf.where(trained, 1.0, tf.maximum(described, 1e-4)), values.tail / error
    of_others = over(values.description_strength) * standing
    return Head(
        strengths=tf.where(trained, over(of_trained), of_others),
        standing=standing,
        fade=values.fade,
        least_novelty=tf.zeros_like(error),
        cosine=values.cosine,
        tail=tail,
        noise=values.alpha * heavy_tailed(error, tail),
        blur=solution.noise,
        crowding=values.alpha * values.crowding,
        spread=values.spread,
        lift=values.alpha * values.miss_bonus * tf.math.log1p(solution.miss / solution.noise),
        restraint=values.alpha * values.restraint,
        centring=tf.zeros_like(error) + tf.cast(tf.size(seen.counts) == 0, tf.float32),
    )
