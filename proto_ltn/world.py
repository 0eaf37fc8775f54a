"""The grounded variables that an axiom speaks about (Eq. 5 to 15)."""

import functools
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import ltn
import numpy as np
import tensorflow as tf

from common.base import PrototypeModel
from common.data.graph import LabelGraph
from common.data.rules import Rule
from common.errors import InputError
from common.layers.attributes import degrees
from common.names import NameIndex
from proto_ltn.attributes import AttributePredicates
from proto_ltn.circuit import Circuit
from proto_ltn.predicates import GroundedRows, IsNear, IsOfClass, Prototypes
from proto_ltn.rules import Rules


class Predicates(Protocol):
    is_near: IsNear
    is_of_class: IsOfClass


class World:
    """One training step, as `ltn` sees it.

    Variables that describe the same things share a label, which keeps them aligned as `ltn.diag`
    would: `queries` and `labels` are one variable, and so are `prototypes` and `classes`.

    Attributes:
        queries: The embedded examples.
        labels: Each query's class number.
        prototypes: One for each class in training, or in the episode.
        classes: Each prototype's class number.
        is_of_class: The predicate, over a variable of points and one of prototypes.
        is_near: The same as the paper states it, by Eq. 16 or 17 alone. Its own axioms use this.
    """

    prototypes: ltn.Variable
    classes: ltn.Variable

    def __init__(self, predicates: Predicates, queries: ltn.Variable, labels: Any) -> None:
        self.is_near, self.is_of_class = predicates.is_near, predicates.is_of_class
        self.queries, self._labels = queries, labels

    @cached_property
    def labels(self) -> ltn.Variable:
        if self._labels is None:
            raise InputError("The formula reads `labels`, but none were given.")
        return ltn.Variable("query", self._labels)

    @cached_property
    def own_prototypes(self) -> ltn.Variable:
        """The prototype of each query's own class."""
        return ltn.Variable("own", tf.gather(self.prototypes.tensor, self._labels))

    def reset(self) -> None:
        """Undoes any `ltn.diag`, which changes variables in place."""
        ltn.undiag(*(value for value in vars(self).values() if isinstance(value, ltn.Variable)))


class ZeroShotWorld(World):
    """Adds the attributes, the unseen classes, the graph and unlabelled rows.

    Each is computed only if an axiom reads it.

    Args:
        offset: In place of the calibrated one, in training.
    """

    def __init__(
        self,
        model: PrototypeModel,
        predicates: Predicates,
        readers: AttributePredicates,
        features: tf.Tensor,
        labels: Any,
        unlabelled: Any,
        offset: float | None = None,
    ) -> None:
        self._model, self._readers, self._unlabelled = model, readers, unlabelled
        self._seen, self._offset = np.flatnonzero(model.trained), offset
        super().__init__(predicates, self._embedded("query", features), labels)

    def _embedded(self, label: str, features: tf.Tensor) -> GroundedRows:
        model, get_embedding = self._model, ltn.Function(self._model.embed_examples)
        points = get_embedding(ltn.Variable(label, features)).tensor

        @functools.cache
        def logs() -> tf.Tensor:
            """The model's scores, less what keeps every truth at 1 or below."""
            table = model.class_table(self._offset)
            scores = model.score_points(model.embed(features), table)
            highest = tf.maximum(tf.reduce_max(table.bias), tf.reduce_max(scores, 1, keepdims=True))
            return scores - tf.stop_gradient(highest)

        readings = functools.partial(self._readers.truths, features, points)
        return GroundedRows(label, points, features, readings, logs)

    def _prototypes(self, label: str, classes: Any) -> Prototypes:
        get_prototypes = ltn.Function(lambda n: self._model.prototypes(tf.cast(n[:, 0], tf.int32)))
        return Prototypes(label, get_prototypes(ltn.Variable(label, classes)).tensor, classes)

    def has(self, subjects: Any, name: str | None = None) -> ltn.core.Formula:
        """`has(x, name)`: how true it is that rows or classes have an attribute.

        For a class or an inner node of the graph, it is how true it is that they are of it.
        """
        subjects, name = subjects if name is None else (subjects, name)
        classes, is_rows = self._model.classes, isinstance(subjects, GroundedRows)
        if not is_rows and getattr(subjects, "numbers", None) is None:
            raise InputError("has takes rows, such as world.queries, or classes' prototypes.")
        column = classes.attribute_index.find(str(name)) if classes.has_attributes else None
        if column is not None:
            trained = self._model.trained
            wanted = degrees(classes.attributes, classes.attributes[trained | ~trained.any()])
            truths = (
                subjects.readings()[:, column]
                if is_rows
                else tf.gather(wanted[:, column], subjects.numbers)
            )
        else:
            beneath = classes.beneath(str(name)).astype(np.float32)
            truths = (
                tf.linalg.matvec(self._chances(subjects), beneath)
                if is_rows
                else tf.gather(beneath, subjects.numbers)
            )
        return ltn.core.Formula(truths if subjects.free_vars else truths[0], subjects.free_vars)

    def obeys(self, rows: GroundedRows, rule: str) -> ltn.core.Formula:
        """How true a rule is of each row."""
        return ltn.core.Formula(self.rule_truths(rows, [Rule(rule)])[:, 0], rows.free_vars)

    def rule_truths(self, rows: GroundedRows, parsed: Sequence[Rule]) -> tf.Tensor:
        """`[rows, rules]`."""
        if not isinstance(rows, GroundedRows):
            raise InputError("A rule is about rows, such as world.queries.")
        rules = Rules(parsed, self._model.classes, self._model.source.feature_names)
        compared = rules.compare(tf.gather(rows.features, rules.columns, axis=1))
        facts = rules.truths_of_facts(compared, rows.readings, lambda: self._chances(rows))
        return Circuit(parsed, rules.facts.names)(facts)

    def _chances(self, rows: GroundedRows) -> tf.Tensor:
        """`[rows, classes]`. In training, the temperature too is yet to be fitted."""
        fitted, chosen = self._model.calibrator.temperature.value, self._model.chosen.temperature
        return tf.nn.softmax(rows.logs() / (fitted if self._offset is None else chosen or 1.0))

    @cached_property
    def prototypes(self) -> ltn.Variable:
        return self._prototypes("class", self._seen)

    @cached_property
    def classes(self) -> ltn.Variable:
        return ltn.Variable("class", self._seen)

    @cached_property
    def attributes(self) -> ltn.Variable:
        """The attributes of each of `classes`, as the user gave them."""
        return ltn.Variable("class", self._model.classes.attributes[self._seen])

    @cached_property
    def own_attributes(self) -> ltn.Variable:
        """The attributes of each query's own class."""
        numbers = tf.cast(self.labels.tensor[:, 0], tf.int32)
        return ltn.Variable("query", tf.gather(self._model.classes.attributes, numbers))

    @cached_property
    def own_prototypes(self) -> ltn.Variable:
        return self._prototypes("own", self._labels)

    @cached_property
    def all_prototypes(self) -> ltn.Variable:
        """As `prototypes`, for seen and unseen classes alike."""
        return self._prototypes("any_class", np.arange(len(self._model.classes)))

    @cached_property
    def all_classes(self) -> ltn.Variable:
        return ltn.Variable("any_class", np.arange(len(self._model.classes)))

    @cached_property
    def all_attributes(self) -> ltn.Variable:
        return ltn.Variable("any_class", self._model.classes.attributes)

    def prototype(self, name: str) -> ltn.core.Term:
        """The prototype of one class, or the mean of those beneath an inner node, by name."""
        classes = self._model.classes
        if (label := classes.index.find(name)) is not None:
            return self._prototypes("named", np.array([label])).only()
        points = self._prototypes("named", np.flatnonzero(classes.beneath(name))).tensor
        return ltn.core.Term(tf.reduce_mean(points, axis=0), free_vars=[])

    def node(self, name: str) -> ltn.Constant:
        """The number of a class or of an inner node, by name, for `is_a` and `equal`."""
        return ltn.Constant(NameIndex(self.graph.nodes, "graph node")[name], trainable=False)

    @cached_property
    def unlabelled(self) -> ltn.Variable:
        """A batch of embedded rows that have no label."""
        if self._unlabelled is None:
            raise InputError("An axiom reads `unlabelled`. Pass fit(..., unlabelled=features).")
        return self._embedded("unlabelled", self._unlabelled)

    @property
    def graph(self) -> LabelGraph:
        if self._model.classes.graph is None:
            raise InputError("An axiom reads the label graph, but the classes have none.")
        return self._model.classes.graph

    @cached_property
    def groups(self) -> ltn.Variable:
        """The node number of each inner node of the graph."""
        return ltn.Variable("group", np.arange(self.graph.class_count, len(self.graph.nodes)))

    @cached_property
    def group_prototypes(self) -> ltn.Variable:
        """For each of `groups`, the mean prototype of the classes beneath it."""
        averaging = self.graph.averaging.tocoo()
        parts = tf.gather(self.all_prototypes.tensor, averaging.col) * averaging.data[:, None]
        means = tf.math.unsorted_segment_sum(parts, averaging.row, averaging.shape[0])
        return ltn.Variable("group", means)

    @cached_property
    def is_a(self) -> ltn.Predicate:
        """`is_a([lower, upper])`, on class or node numbers: whether `upper` is an ancestor."""

        def holds(pair: list[tf.Tensor]) -> tf.Tensor:
            lower, upper = (tf.cast(numbers, tf.int32) for numbers in pair)
            return tf.reduce_any(tf.gather(self.graph.ancestor_lists, lower[:, 0]) == upper, -1)

        return ltn.Predicate(holds)
