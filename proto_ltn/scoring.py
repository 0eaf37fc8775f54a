"""How PROTO-LTN scores: what its conjuncts read from rows and from classes."""

from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from common.data.rules import Rule
from common.layers.state import State
from common.model import ZeroShotModel
from common.scoring.table import ClassTable, Embedded, Evidence, Variants
from proto_ltn import conjuncts
from proto_ltn.attributes import AttributePredicates, Wanted
from proto_ltn.conjuncts import Described, Readings
from proto_ltn.format_2_rules import ObeysFormerRule
from proto_ltn.kernel.grounding import KernelGrounding
from proto_ltn.knowledge import KnowledgeBase
from proto_ltn.network import NetworkGrounding
from proto_ltn.rules import ClassRules, ObeysRule, UsualReadings


class ConjunctionModel(ZeroShotModel):
    """The scoring hooks of `ProtoLTN`, which makes and fits these parts."""

    knowledge: KnowledgeBase
    grounding: KernelGrounding | NetworkGrounding
    predicates: AttributePredicates
    names: State
    usual: UsualReadings
    _class_rules: ClassRules | None

    def embed_examples(self, features: tf.Tensor) -> tf.Tensor:
        return self.grounding.embed(features)

    def describe(self, attributes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self.grounding.describe(self.classes, labels, attributes)

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        return self.grounding.place(descriptions)

    def compare(self, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        return self.knowledge.similarity.table(points, prototypes)

    def _wanted(self, variants: Variants | None = None) -> Wanted:
        attributes, known = self.classes.attributes, self.classes.known
        reference = attributes[self.trained | ~self.trained.any()]
        if variants:
            attributes = np.vstack([attributes, variants.attributes])
            known = np.vstack([known, known[variants.labels]])
        return Wanted.of(attributes, known, reference)

    @property
    def _reads_attributes(self) -> bool:
        return bool(self.chosen.attribute_weight) and self.predicates.can_read

    @property
    def _worded_view(self) -> Any:
        return self.source.worded_view if self.chosen.name_weight else None

    @property
    def _rules(self) -> ClassRules | None:
        """A fold's clone has none, as its temperature is yet to be fitted."""
        if self.is_clone or not self.classes.rules:
            return None
        if self._class_rules is None or self._class_rules.classes is not self.classes:
            parts = self.trained, self.predicates, self.usual
            self._class_rules = ClassRules(self.classes, self.source.feature_names, *parts)
        return self._class_rules or None

    @property
    def _former_rules(self) -> dict[int, Rule]:
        rules = {self.classes.index[name]: rule for name, rule in self.classes.rules.items()}
        return {label: rule for label, rule in rules.items() if label < self.usual.former.shape[0]}

    def embed(self, features: tf.Tensor) -> Embedded:
        points = tf.convert_to_tensor(self.embed_examples(features))
        view, rules = self._worded_view, self._rules and self._rules.rules
        has: Any = ()
        if self._reads_attributes or (rules and len(rules.attributes)):
            has = self.predicates.read(features, points)
        words = tf.math.l2_normalize(features[:, view[0]], axis=1) if view else ()
        compared = rules.compare(tf.gather(features, rules.columns, axis=1)) if rules else ()
        return Embedded(points, Readings(has, words, compared))

    def class_table(
        self, offset: Any = None, trial: Evidence | None = None, variants: Variants | None = None
    ) -> ClassTable:
        table, count = super().class_table(offset, trial, variants), len(self.classes)
        labels = np.r_[np.arange(count), variants.labels if variants else []].astype(np.int32)
        others = dict.fromkeys(Described._fields, ()) | {"labels": labels}
        if view := self._worded_view:
            others["names"] = self.classes.embeddings[str(view[1].backbone)][labels].astype("f4")
        if self._reads_attributes:
            wanted, rivals = self._wanted(variants), self.predicates.conjunct.rivals
            has_rule = np.isin(labels, list(self._former_rules))[:, None]
            others |= {
                "untrained": (~self.trained)[labels].astype(np.float32),
                "rivals": tf.pad(rivals.value, [[0, len(labels) - rivals.shape[0]]]),
                "wanted": wanted.wanted,
                "importance": wanted.importance * ~has_rule,
            }
        if rules := self._rules:
            others["usual_truth"] = tf.gather(rules.usual_truths(), rules.numbers[labels].clip(0))
        return table._replace(
            others=tf.nest.map_structure(tf.convert_to_tensor, Described(**others))
        )

    def conjuncts(self) -> list[conjuncts.Conjunct]:
        """Those of `isOfClass`."""
        of_name = self.names.weight.value if self._worded_view else None
        of_attributes = self.predicates.conjunct.weight.value if self._reads_attributes else None
        found = conjuncts.conjuncts_of(self.compare, of_name, of_attributes)
        temperature = self.calibrator.temperature.value
        if self._reads_attributes and (former := self._former_rules):
            found.append(
                ObeysFormerRule(of_attributes, former, self.classes, self.trained, temperature)
            )
        return [*found, ObeysRule(self._rules, temperature)] if self._rules else found

    def score_points(self, rows: Embedded, table: ClassTable) -> tf.Tensor:
        return conjuncts.conjoined(self.conjuncts(), rows, table).tensor

    def score_parts(self, rows: Embedded, table: ClassTable) -> dict[str, tf.Tensor]:
        parts = conjuncts.parts(self.conjuncts(), rows, table)
        return {name: part.tensor for name, part in parts.items()}

    def fact_supports(self, row: Embedded, table: ClassTable, pair: np.ndarray) -> pd.DataFrame:
        *others, last = self.conjuncts()
        if not isinstance(last, ObeysRule):
            return pd.DataFrame()
        so_far = conjuncts.conjoined(others, row, table).tensor
        return last.supports(row, table, so_far, pair).to_frame(last.name)

    def best_fit(self, rows: Embedded, table: ClassTable) -> tf.Tensor:
        """Nearness alone, as it has one scale in every episode."""
        return tf.reduce_max(self.compare(rows.points, table.prototypes), 1)
