"""What scoring needs of the classes, and of the rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf


class Evidence(NamedTuple):
    """Examples of each class. Unlabelled rows make fractional counts."""

    counts: Any  # [classes]
    sums: Any  # [classes, units], of embedded rows
    unsure: Any = 0.0  # [classes]: the part of the counts that leaves a class as novel as it was


class ClassTable(NamedTuple):
    """All that scoring needs of the classes, so that one computation serves any number of rows.

    A raw score is `sharpness x compare(point, prototype) + bias`.
    """

    prototypes: tf.Tensor  # [classes, units]
    bias: tf.Tensor  # [classes]
    sharpness: tf.Tensor  # [classes]
    novelty: Any = ()  # [classes]
    others: Any = ()  # tensors [classes, ...]: whatever else a model keeps for each class

    def take(self, labels: np.ndarray) -> ClassTable:
        return tf.nest.map_structure(lambda part: tf.gather(part, labels), self)


class Embedded(NamedTuple):
    """All that scoring needs of the rows."""

    points: tf.Tensor  # [rows, units], in the space of the prototypes
    readings: Any = ()  # tensors [rows, ...]: whatever else a model reads from them

    def take(self, rows: Any) -> Embedded:
        return tf.nest.map_structure(lambda part: tf.gather(part, rows), self)

    @classmethod
    def join(cls, parts: Iterable[Embedded]) -> Embedded:
        return tf.nest.map_structure(lambda *sides: tf.concat(sides, axis=0), *parts)


class Variants(NamedTuple):
    """Classes as they would be with other attributes. A table lists them after the real ones."""

    labels: np.ndarray  # [n]
    attributes: np.ndarray  # [n, attributes]
