"""The grounded variables that an axiom speaks about (Eq. 5 to 15)."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import ltn
import numpy as np
import tensorflow as tf

from common.data.graph import LabelGraph
from common.errors import InputError
from proto_ltn.predicates import IsOfClass, Prototypes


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
    """

    prototypes: ltn.Variable
    classes: ltn.Variable

    def __init__(self, is_of_class: IsOfClass, queries: ltn.Variable, labels: Any) -> None:
        self.is_of_class, self.queries, self._labels = is_of_class, queries, labels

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
        model: A `ProtoLTN`.
        log_priors: `[classes]`, from its calibration. Training goes without.
    """

    def __init__(
        self, model: Any, features: tf.Tensor, labels: Any, unlabelled: Any, log_priors: Any = None
    ) -> None:
        self._model, self._unlabelled, self._log_priors = model, unlabelled, log_priors
        self._seen = np.flatnonzero(model.trained)
        super().__init__(model.knowledge.is_of_class, self._embedded("query", features), labels)

    def _embedded(self, label: str, features: tf.Tensor) -> ltn.Variable:
        get_embedding = ltn.Function(self._model.embed_examples)
        return ltn.Variable(label, get_embedding(ltn.Variable(label, features)).tensor)

    def _prototypes(self, label: str, classes: Any) -> Prototypes:
        get_prototypes = ltn.Function(lambda n: self._model.prototypes(tf.cast(n[:, 0], tf.int32)))
        points = get_prototypes(ltn.Variable(label, classes)).tensor
        log_priors = None if self._log_priors is None else tf.gather(self._log_priors, classes)
        return Prototypes(label, points, log_priors)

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
        """The prototype of one class, by name."""
        return self._prototypes("named", np.array([self._model.classes.index[name]])).only()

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
