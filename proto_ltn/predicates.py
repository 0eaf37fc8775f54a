"""The `isOfClass` predicate, and its two groundings. They compute log-truths."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import keras
import ltn
import tensorflow as tf
from ltn.core import Formula, Term

from common.errors import InputError
from common.layers.geometry import lengths, squared_distances, unit_if

RELATION_UNITS = 128


class Prototypes(ltn.Variable):
    """Classes, as `isOfClass` sees them.

    Attributes:
        table: Their rows of a fitted model's `ClassTable`, or None in training.
        numbers: Their positions among the classes, or None for all of them.
    """

    def __init__(
        self, label: str, points: tf.Tensor, table: Any = None, numbers: Any = None
    ) -> None:
        super().__init__(label, points)
        self.table, self.numbers = table, numbers

    def only(self) -> Term:
        """The first of them, as a term with no free variable."""
        term = Term(self.tensor[0], free_vars=[])
        term.table, term.numbers = self.table, self.numbers
        return term


class Examples(ltn.Variable):
    """Rows, as `isOfClass` sees them.

    Attributes:
        readings: A function that gives `has` for each row and attribute.
        conjuncts: A function that gives the log-truths `[rows, classes]` of the other predicates,
            or None.
    """

    def __init__(
        self, label: str, points: tf.Tensor, readings: Any = None, conjuncts: Any = None
    ) -> None:
        super().__init__(label, points)
        self.readings, self.conjuncts = readings, conjuncts


class Distance(keras.layers.Layer):
    """Eq. 16: log isOfClass = -alpha d^2, with d Euclidean, or between the vectors at length one.

    Args:
        cosine: Whether it is the second, or a function that reads that from a variable.
    """

    def __init__(self, alpha: float, cosine: bool | Callable[[], Any]) -> None:
        super().__init__()
        self.alpha, self.cosine = alpha, cosine if callable(cosine) else lambda: cosine

    def call(self, pair: Sequence[tf.Tensor]) -> tf.Tensor:
        """Two `[n, units]` tensors, row by row, to `[n]`."""
        points, prototypes = (unit_if(self.cosine(), x) for x in pair)
        return -self.alpha * tf.reduce_sum(tf.square(points - prototypes), -1)

    def table(self, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        """`[n, units]` and `[m, units]` to `[n, m]`."""
        return -self.alpha * squared_distances(points, prototypes, self.cosine())

    def with_lengths(self, logs: tf.Tensor, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        """Paired log-truths, weighted by both lengths, and conjoined with "the lengths are equal".

        For a cosine predicate that restores the Euclidean Eq. 16, whose maximum has a closed form:
        |x - p|^2 = |x| |p| |x / |x| - p / |p||^2 + (|x| - |p|)^2.
        """
        if self.cosine() is False:
            return logs
        first, second = lengths(points), lengths(prototypes)
        conjoined = first * second * logs - self.alpha * tf.square(first - second)
        return tf.where(tf.cast(self.cosine(), tf.bool), conjoined, logs)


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
    """`isOfClass([points, prototypes])`: near the prototype, and whatever else is conjoined.

    For a fitted model's classes, that is their priors and, for rows, the other predicates.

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
            logs = Formula(self.model.table(points.tensor, prototypes.tensor), variables)
        elif exclusive:
            raise InputError("An exclusive isOfClass needs two different variables.")
        else:
            logs = super().__call__([points, prototypes])
        if getattr(prototypes, "table", None) is not None:
            logs = _conjoined(logs, points, prototypes)
        values = tf.nn.log_softmax(logs.tensor) if exclusive else logs.tensor
        return Formula(values if log else tf.exp(values), logs.free_vars)


def _conjoined(near: Formula, points: Any, classes: Any) -> Formula:
    """Product logic's weighted conjunction, in log-truths."""
    shape = [-1 if variable in classes.free_vars else 1 for variable in near.free_vars]
    sharpness, prior = (
        tf.reshape(part, shape) for part in (classes.table.sharpness, classes.table.bias)
    )
    logs = sharpness * near.tensor + prior
    if getattr(points, "conjuncts", None):
        others = points.conjuncts()
        if classes.numbers is not None:
            is_paired = points.free_vars == classes.free_vars
            others = tf.gather(others, classes.numbers, axis=1, batch_dims=int(is_paired))
        logs += tf.reshape(others, tf.shape(logs))
    return Formula(logs, near.free_vars)
