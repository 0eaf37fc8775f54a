"""The `isOfClass` predicate, and its two groundings. They compute log-truths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import keras
import ltn
import tensorflow as tf
from ltn.core import Formula, Term

from common.errors import InputError
from common.geometry import squared_distances

RELATION_UNITS = 128


class Distance(keras.layers.Layer):
    """Eq. 16: log isOfClass = -alpha d^2, with d Euclidean, or between directions (`cosine`)."""

    def __init__(self, alpha: float, cosine: bool) -> None:
        super().__init__()
        self.alpha, self.cosine = alpha, cosine

    def call(self, pair: Sequence[tf.Tensor]) -> tf.Tensor:
        """Two `[n, units]` tensors, row by row, to `[n]`."""
        points, prototypes = (tf.math.l2_normalize(x, -1) if self.cosine else x for x in pair)
        return -self.alpha * tf.reduce_sum(tf.square(points - prototypes), -1)

    def table(self, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        """`[n, units]` and `[m, units]` to `[n, m]`."""
        return -self.alpha * squared_distances(points, prototypes, self.cosine)


class Relation(keras.layers.Layer):
    """Eq. 17: a perceptron on the concatenated pair, with a sigmoid output.

    Its first layer is kept as two halves, so that a table applies each half once, not per pair.
    """

    def __init__(self, units: int, seed: int) -> None:
        super().__init__()
        sizes = [(units, RELATION_UNITS), (units, RELATION_UNITS), (RELATION_UNITS, 1)]
        self.of_point, self.of_prototype, self.last = layers = [
            keras.layers.Dense(size, kernel_initializer=keras.initializers.GlorotUniform(seed + n))
            for n, (_, size) in enumerate(sizes)
        ]
        for layer, (inputs, _) in zip(layers, sizes, strict=True):
            layer.build((None, inputs))

    def call(self, pair: Sequence[tf.Tensor]) -> tf.Tensor:
        hidden = tf.nn.relu(self.of_point(pair[0]) + self.of_prototype(pair[1]))
        return tf.math.log_sigmoid(self.last(hidden)[..., 0])

    def table(self, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        return self.call([points[:, None], prototypes[None]])


class IsOfClass(ltn.Predicate):
    """`isOfClass([points, prototypes])`.

    Over two different variables, `ltn` would tile both to points x prototypes x units. This
    hands it the grounding's table instead, which has the same values.
    """

    def __call__(
        self, terms: Sequence[Term], log: bool = False, exclusive: bool = False
    ) -> Formula:
        """With `log`, log-truths. With `exclusive`, each point's truths sum to one."""
        points, prototypes = terms
        variables = [*points.free_vars, *prototypes.free_vars]
        if len(points.free_vars) == len(prototypes.free_vars) == 1 and len(set(variables)) == 2:
            logs = self.model.table(points.tensor, prototypes.tensor)
            logs = tf.nn.log_softmax(logs) if exclusive else logs
        elif exclusive:
            raise InputError("An exclusive isOfClass needs two different variables.")
        else:
            pairs: Any = super().__call__([points, prototypes])
            logs, variables = pairs.tensor, pairs.free_vars
        return Formula(logs if log else tf.exp(logs), variables)
