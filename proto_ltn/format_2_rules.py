"""Format 2 gave a class's rule another meaning. Runs that were saved in it keep their scores."""

import functools
import math
import statistics
from typing import Any

import ltn
import numpy as np
import tensorflow as tf
from ltn.core import Formula

from common.data import blanks
from common.data.classes import Classes
from common.data.rules import Rule
from common.layers.attributes import degrees
from common.scoring.table import ClassTable, Embedded
from proto_ltn.conjuncts import Conjunct
from proto_ltn.operators import And

_Either = ltn.Wrapper_Connective(ltn.fuzzy_ops.Or_Max())


class ObeysFormerRule(Conjunct):
    """For a class with a rule, the rule's log-truth for each of its facts.

    A fact's truth is exp(-d^2), where `has` falls d short of its usual degree among the classes of
    which the fact holds. That puts a rule on the scale of a whole row of attributes.
    A row is of a parent as far as the other conjuncts give it to the trained classes beneath.
    """

    name, among_novel = "obeys its former rule", True

    def __init__(
        self,
        weight: Any,
        rules: dict[int, Rule],
        classes: Classes,
        trained: np.ndarray,
        temperature: Any,
    ) -> None:
        super().__init__(weight)
        self.rules, self.classes = rules, classes
        self.trained, self.temperature = trained, temperature

    def logs(self, rows: Embedded, table: ClassTable, so_far: Any) -> tf.Tensor:
        labels, near = table.others.labels, so_far / self.temperature
        return _log_truths(self.rules, self.classes, self.trained, labels, rows.readings.has, near)


def _log_truths(
    rules: dict[int, Rule],
    classes: Classes,
    trained: np.ndarray,
    labels: tf.Tensor,
    has: tf.Tensor,
    near: tf.Tensor,
) -> tf.Tensor:
    reference = classes.attributes[trained]
    low, high = degrees(np.stack(blanks.levels(reference)), reference)

    chances = tf.nn.softmax(tf.where(tf.gather(trained, labels), near, -1e30))

    def literal(name: str, affirmed: bool) -> Formula:
        column = classes.attribute_index.find(name)
        if column is None:
            beneath = classes.beneath(name) & trained
            of_parent = tf.linalg.matvec(chances, tf.gather(beneath.astype("f4"), labels))
            short = (1 - of_parent if affirmed and beneath.any() else of_parent) / 2
        else:
            short = high[column] - has[:, column] if affirmed else has[:, column] - low[column]
        return Formula(tf.exp(-tf.square(tf.nn.relu(short))), ["row"])

    joins = [functools.partial(functools.reduce, op) for op in (And, _Either)]
    truths = tf.stack([rule.fold(literal, *joins).tensor for rule in rules.values()], 1)
    sizes = np.array(
        [rule.fold(lambda *_: 1.0, math.fsum, statistics.fmean) for rule in rules.values()],
        np.float32,
    )
    numbers = np.full(len(classes), -1)
    numbers[list(rules)] = range(len(sizes))
    own = tf.gather(numbers, labels)
    logs = tf.math.log(tf.maximum(truths, 1e-30)) / sizes
    return tf.where(own >= 0, tf.gather(logs, tf.maximum(own, 0), axis=1), 0.0)
