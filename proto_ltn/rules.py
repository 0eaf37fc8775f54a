"""The truth of rules, and the conjunct "obeys the rule"."""

import functools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from common.data.classes import Classes
from common.data.facts import Facts
from common.data.rules import Rule
from common.data.sampling import Survey
from common.layers.attributes import degrees
from common.layers.state import State
from common.scoring.table import ClassTable, Embedded
from proto_ltn.attributes import AttributePredicates
from proto_ltn.circuit import Circuit
from proto_ltn.conjuncts import Conjunct

DOUBT = 0.1  # the share of a class's rows that may break its rule
_CLASSES, _VALUES = 300, 2**20  # `UsualReadings` holds so many at most
_LEVELS = np.linspace(0, 1, 9)  # of its quantiles


class Rules:
    """Some rules, with the predicates that their facts name."""

    def __init__(
        self, rules: Collection[Rule], classes: Classes, columns: Sequence[str] | None
    ) -> None:
        self.facts = facts = Facts.of(rules, classes, columns)
        self.columns = np.array([column for column, _ in facts.readings.values()], np.int32)
        self._tests = np.reshape([t[1:] for _, t in facts.readings.values()], (-1, 3)).astype("f4")
        self.attributes = np.array(list(facts.attributes.values()), np.int32)
        self.groups = np.reshape(list(facts.groups.values()), (-1, len(classes))).T.astype("f4")

    def compare(self, readings: Any) -> tf.Tensor:
        """For readings of the `columns`, which are exact, 1 or 0."""
        low, high, outside = self._tests.T
        return tf.abs(outside - tf.cast((low <= readings) & (readings <= high), tf.float32))

    def truths_of_facts(self, compared: Any, has: Any, chances: Any) -> tf.Tensor:
        """`[rows, facts]`. The last two are functions, called only if a fact needs them."""
        parts = [compared]
        if len(self.attributes):
            parts.append(tf.gather(has(), self.attributes, axis=1))
        if self.groups.size:
            parts.append(tf.minimum(tf.matmul(chances(), self.groups), 1.0))
        return tf.concat(parts, 1)


class UsualReadings(State):
    """What the training rows are like, so that a rule that comes later can be weighed too.

    Attributes:
        rows, labels: How many it describes, and their classes.
        quantiles: `[the first labels, quantiles, columns]`, if the columns have names.
        former: Has an entry for each class whose rule, if any, is of format 2.
    """

    def __init__(self) -> None:
        super().__init__(
            rows=0, labels=np.zeros(0), quantiles=np.zeros((0, 0, 0)), former=np.zeros(0)
        )

    def fit(self, survey: Survey, has_names: bool) -> None:
        features, width = survey.sample.features, survey.sample.features.shape[1] * has_names
        labels = survey.classes[: np.clip(_VALUES // (len(_LEVELS) * width + 1), 2, _CLASSES)]
        quantiles = np.zeros((len(labels), len(_LEVELS), width), np.float32)
        of_all = functools.cache(lambda: _quantiles(features[:, :width]))
        for number, label in enumerate(labels):
            own = features[survey.sample.labels == label, :width]
            # A few rows' quantiles would be those rows, which a model must not hold.
            quantiles[number] = _quantiles(own) if len(own) > 2 * len(_LEVELS) else of_all()
        self.store(rows=len(features), labels=survey.classes, quantiles=quantiles)


def _quantiles(rows: np.ndarray) -> np.ndarray:
    return np.sort(rows, axis=0)[np.rint(_LEVELS * (len(rows) - 1)).astype(int)]


class ClassRules:
    """The classes' own rules, as evidence beyond the class table.

    An attribute that a rule always needs is written in the table, and does not count again here.
    What no trained class can teach counts as half true.
    """

    def __init__(
        self,
        classes: Classes,
        columns: Sequence[str] | None,
        trained: np.ndarray,
        predicates: AttributePredicates,
        usual: UsualReadings,
    ) -> None:
        self.classes, self._predicates, self._usual = classes, predicates, usual
        own = {classes.index[name]: rule for name, rule in classes.rules.items()}
        own = {label: rule for label, rule in own.items() if label >= usual.former.shape[0]}
        self.rules = rules = Rules(own.values(), classes, columns)
        self.joined = Circuit(own.values(), rules.facts.names, granted=rules.facts.attributes)
        self.numbers = np.full(len(classes), -1, np.int32)  # of each class's rule
        self.numbers[list(own)] = range(len(own))
        self._degrees = degrees(classes.attributes, classes.attributes[trained | ~trained.any()])
        taught = np.hstack([self._degrees[:, rules.attributes], rules.groups])[trained]
        varies = (taught != taught[:1]).any(axis=0)
        self._readable = np.r_[np.ones(len(rules.columns)), varies].astype(np.float32)

    def __bool__(self) -> bool:
        return bool((self.numbers >= 0).any())

    @property
    def _labels(self) -> tf.Tensor:
        return tf.cast(self._usual.labels.value, tf.int32)

    def had_rows(self, labels: tf.Tensor) -> tf.Tensor:
        """Whether these classes had training rows."""
        marks = tf.scatter_nd(
            self._labels[:, None], tf.ones_like(self._labels), [len(self.classes)]
        )
        return tf.gather(marks, labels) > 0

    def _read(self, compared: Any, has: Any, chances: Any) -> tf.Tensor:
        truths = self.rules.truths_of_facts(
            compared, lambda: self._predicates.calibrated(has()), chances
        )
        return 0.5 + self._readable * (truths - 0.5)

    def facts_of_rows(self, rows: Embedded, labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        """A row is of a group as far as its `logits` give it to the seen classes there."""

        def chances() -> tf.Tensor:
            shares = tf.nn.softmax(tf.where(self.had_rows(labels), logits, -1e30))
            return tf.transpose(
                tf.math.unsorted_segment_sum(tf.transpose(shares), labels, len(self.classes))
            )

        return self._read(rows.readings.compared, lambda: rows.readings.has, chances)

    def _facts_of_classes(self) -> tf.Tensor:
        """`[some seen classes, facts]`: how far each holds on their rows."""
        labels, quantiles = self._labels, self._usual.quantiles
        labels = labels[: quantiles.shape[0] or _CLASSES]
        compared = tf.fill((labels.shape[0], len(self.rules.columns)), 0.5)
        if quantiles.shape[-1]:
            readings = tf.gather(quantiles.value, self.rules.columns, axis=-1)
            holds = self.rules.compare(readings)
            compared = tf.reduce_mean(holds[:, 1:] + holds[:, :-1], 1) / 2
        return self._read(
            compared,
            lambda: tf.gather(self._degrees, labels),
            lambda: tf.one_hot(labels, len(self.classes)),
        )

    def usual_facts(self) -> tf.Tensor:
        """`[1, facts]`. One that no training row has is taken to hold of half a row."""
        rows = self._usual.rows.value
        return (rows * _mean(self._facts_of_classes())[None] + 0.5) / (rows + 1)

    def usual_truths(self) -> tf.Tensor:
        """`[rules]`: the mean over those classes or, if more, what independent facts would give."""
        truths = self.joined(tf.concat([self.usual_facts(), self._facts_of_classes()], 0))
        return tf.maximum(tf.maximum(truths[0], _mean(truths[1:])), 1e-30)

    def untried(self, usual_truths: tf.Tensor) -> tf.Tensor:
        """1 for a rule that no training row obeys, and soon 0 as some do."""
        return tf.exp(-tf.nn.relu(self._usual.rows.value * usual_truths - 0.5))


def _mean(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values, 0) / max(values.shape[0], 1)


def log_ratio(truths: Any, usual: Any) -> tf.Tensor:
    """How much likelier a row is for the rule. One that holds everywhere says nothing."""
    return tf.math.log(DOUBT + (1 - DOUBT) * truths / usual)


class ObeysRule(Conjunct):
    """The rule's `log_ratio`, in log-odds. Like a description, it fades as a class gains rows.

    Where a rule holds of no training row, they cannot place its prototype. So a row that obeys it
    is at least as much of its class as of any that had rows.
    """

    name = "obeys the rule"

    def __init__(self, rules: ClassRules, temperature: Any) -> None:
        super().__init__(temperature)
        self.rules = rules

    def logs(self, rows: Embedded, table: ClassTable, so_far: Any) -> tf.Tensor:
        logits = so_far / self.weight
        return self._logs_of(
            self.rules.facts_of_rows(rows, table.others.labels, logits), logits, table
        )

    def _logs_of(self, facts: tf.Tensor, logits: tf.Tensor, table: ClassTable) -> tf.Tensor:
        labels, usual = table.others.labels, table.others.usual_truth
        own = tf.gather(self.rules.numbers, labels)
        truths = tf.gather(self.rules.joined(facts), tf.maximum(own, 0), axis=1)
        best = tf.math.top_k(tf.where(self.rules.had_rows(labels), logits, -1e30), 1).values
        made_up = self.rules.untried(usual) * truths * tf.nn.relu(best - logits)
        return tf.where(own >= 0, table.novelty, 0.0) * (log_ratio(truths, usual) + made_up)

    def supports(
        self, row: Embedded, table: ClassTable, so_far: Any, pair: np.ndarray
    ) -> pd.Series:
        """For each fact of a pair's rules, the lead that is lost if it is only as true as usual."""
        classes, names = self.rules.classes, self.rules.rules.facts.names
        rules = [classes.rules.get(classes.names[label]) for label in pair]
        own = np.flatnonzero(np.isin(names, [name for r in rules if r for name in r.names]))
        facts = self.rules.facts_of_rows(row, table.others.labels, so_far / self.weight)
        usual = self.rules.usual_facts()
        trials = tf.where(np.r_[-1, own][:, None] == np.arange(len(names)), usual, facts)
        logs = self.weight * self._logs_of(trials, so_far / self.weight, table)
        lead = np.subtract(*logs.numpy()[:, pair].T)
        return pd.Series(lead[0] - lead[1:], np.array(names)[own])
