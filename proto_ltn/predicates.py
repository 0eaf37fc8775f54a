"""The `isOfClass` predicate, and the two groundings of its nearness. They compute log-truths."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import ltn
import tensorflow as tf
from ltn.core import Formula, Term

from common.errors import InputError
from common.layers.geometry import heavy_tailed, over, paired_distances, squared_distances

RELATION_UNITS = 128


class Prototypes(ltn.Variable):
    """Classes, as `isOfClass` sees them. Their `numbers` are their positions among all."""

    def __init__(self, label: str, points: tf.Tensor, numbers: Any) -> None:
        super().__init__(label, points)
        self.numbers = numbers

    def only(self) -> Term:
        """The first of them, as a term with no free variable."""
        term = Term(self.tensor[0], free_vars=[])
        term.numbers = self.numbers
        return term


class GroundedRows(ltn.Variable):
    """Rows, as `isOfClass` sees them.

    Attributes:
        features: The rows as they were given.
        readings: A function that gives `has` for each row and attribute.
        logs: A function that gives the whole conjunction, for each row and each of all the classes.
    """

    def __init__(
        self,
        label: str,
        points: tf.Tensor,
        features: tf.Tensor,
        readings: Callable[[], Any],
        logs: Callable[[], Any],
    ) -> None:
        super().__init__(label, points)
        self.features, self.readings, self.logs = features, readings, logs


def nearness(points: Any, prototypes: Any, alpha: Any, cosine: Any, tail: Any) -> tf.Tensor:
    """`[n, m]`: Eq. 16's log-truth, -alpha d^2, with a heavy `tail` unless that is None."""
    squares = squared_distances(points, prototypes, cosine)
    return -over(alpha, 2) * (squares if tail is None else heavy_tailed(squares, over(tail, 2)))


class Distance(keras.layers.Layer):
    """Eq. 16, as `nearness`.

    Args:
        shape: A function that gives its `cosine` and `tail`, which may be variables.
    """

    def __init__(self, alpha: float, shape: Callable[[], tuple[Any, Any]]) -> None:
        super().__init__()
        self.alpha, self.shape = alpha, shape

    def call(self, pair: Sequence[tf.Tensor]) -> tf.Tensor:
        """Two `[n, units]` tensors, row by row, to `[n]`."""
        cosine, tail = self.shape()
        squares = paired_distances(pair[0], pair[1], cosine)
        return -self.alpha * (squares if tail is None else heavy_tailed(squares, tail))

    def table(self, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        return nearness(points, prototypes, self.alpha, *self.shape())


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


class IsNear(ltn.Predicate):
    """The paper's `isOfClass([points, prototypes])`, which is nearness alone.

    Over two different variables, `ltn` would tile both to points x prototypes x units. This
    hands it the grounding's table instead, which has the same values.
    """

    def __call__(
        self, terms: Sequence[Term], log: bool = False, exclusive: bool = False
    ) -> Formula:
        """With `log`, log-truths. With `exclusive`, each point's truths sum to one."""
        points, prototypes = terms
        variables = list(dict.fromkeys([*points.free_vars, *prototypes.free_vars]))
        is_table = len(points.free_vars) == len(prototypes.free_vars) == 1 < len(variables)
        if exclusive and not is_table:
            raise InputError("An exclusive isOfClass needs two different variables.")
        logs = self.logs(points, prototypes, is_table)
        logs = tf.nn.log_softmax(logs) if exclusive else logs
        return Formula(logs if log else tf.exp(logs), variables)

    def logs(self, points: Term, prototypes: Term, is_table: bool) -> tf.Tensor:
        if is_table:
            return self.model.table(points.tensor, prototypes.tensor)
        return super().__call__([points, prototypes]).tensor


class IsOfClass(IsNear):
    """Of rows and classes it is the whole of `conjuncts`. Other points can only be near."""

    def logs(self, points: Term, prototypes: Term, is_table: bool) -> tf.Tensor:
        if not isinstance(points, GroundedRows) or not hasattr(prototypes, "numbers"):
            return super().logs(points, prototypes, is_table)
        is_paired = points.free_vars == prototypes.free_vars
        numbers = prototypes.numbers if prototypes.free_vars else prototypes.numbers[0]
        return tf.gather(points.logs(), numbers, axis=1, batch_dims=int(is_paired))
