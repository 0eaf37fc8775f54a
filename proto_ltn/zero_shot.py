"""PROTO-LTN for generalized zero-shot learning (section III-D)."""

from __future__ import annotations

from typing import Any, Self

import keras
import ltn
import numpy as np
import tensorflow as tf

from common.arrays import as_features
from common.classes import Classes
from common.data.dataset import Rows
from common.errors import InputError
from common.geometry import isolation, squared_distances
from common.model import ZeroShotModel
from common.recipes import ProtoLTNSettings
from proto_ltn import knowledge
from proto_ltn.axioms import taxonomy
from proto_ltn.groundings import KernelGrounding, NetworkGrounding
from proto_ltn.predicates import RELATION_UNITS
from proto_ltn.search import Search
from proto_ltn.world import ZeroShotWorld


@keras.saving.register_keras_serializable("gzsl")
class ProtoLTN(ZeroShotModel):
    """Each class is a prototype, and `isOfClass` falls with an example's distance from it.

    The `paper` recipe grounds `getPrototypes` on a network, and trains it. The `tuned` recipe
    grounds it on a kernel, and starts from the affirmative axiom's exact maximum: it needs
    epochs only to satisfy other axioms.

    Args:
        axioms: The user's own, as `{axiom: weight}`. See docs/axioms.md.
    """

    SETTINGS = ProtoLTNSettings

    def __init__(
        self, classes: Classes, recipe: str = "tuned", axioms: knowledge.Axioms = (), **kwargs: Any
    ) -> None:
        super().__init__(classes, recipe, **kwargs)
        s = self.settings
        axioms = list(axioms.items() if isinstance(axioms, dict) else axioms)
        shipped = [(taxonomy, s.taxonomy_weight)] if s.taxonomy_weight else []
        self.knowledge = knowledge.KnowledgeBase(s, [*axioms, *shipped], self.seed)
        self._own_axioms = slice(len(axioms))  # The settings bring back the shipped one.
        plain = s.predicate == "euclidean" and not s.exclusive and len(self.knowledge.names) == 1
        self.is_solved = plain and s.grounding == "kernel"
        if s.epochs is None:
            epochs = 0 if self.is_solved else 10 if s.grounding == "kernel" else 30
            self.settings = s.replace(epochs=epochs)
        self.unlabelled: tf.Tensor | None = None

    def choose_settings(self, rows: Rows) -> None:
        if self.settings.grounding == "kernel":
            self.settings, calibration = Search(self.classes, rows, self.settings, self.seed).run()
            if self.is_solved:
                self.calibration = self.calibration or calibration

    def create_layers(self, random: np.random.Generator) -> None:
        if self.settings.grounding == "kernel":
            self.grounding = KernelGrounding(self.settings, np.flatnonzero(self.seen), self.width)
        else:
            attributes, seed = len(self.classes.attribute_names), int(random.integers(2**30))
            self.grounding = NetworkGrounding(self.settings, attributes, self.width, seed)
        self.knowledge.build((None, self.width))
        self.get_embedding = ltn.Function(self.grounding.embedding)
        self.get_prototypes = ltn.Function(self.grounding.prototypes)

    def adapt_layers(self, rows: Rows) -> None:
        self.class_weights = self.grounding.adapt(self.classes, rows).astype(np.float32)

    def describe_classes(self) -> None:
        everyone = np.arange(len(self.classes))
        descriptions = self.grounding.describe(self.classes, everyone, self.classes.attributes)
        self.descriptions = tf.constant(descriptions)

    def term_names(self) -> list[str]:
        return ["loss", *self.knowledge.names]

    def loss_terms(self, features: tf.Tensor, labels: tf.Tensor, key: tf.Tensor) -> dict[str, Any]:
        size, unlabelled = tf.shape(labels)[0], self.unlabelled
        if unlabelled is not None:
            drawn = tf.random.stateless_uniform([size], key, 0, unlabelled.shape[0], tf.int32)
            unlabelled = tf.gather(unlabelled, drawn)
        terms = self.knowledge.terms(ZeroShotWorld(self, features, labels, unlabelled))
        return terms | {"loss": terms["loss"] + self.grounding.penalty(tf.cast(size, tf.float32))}

    def fit(self, *args: Any, unlabelled: Any = None, **kwargs: Any) -> keras.callbacks.History:
        """As the base class's. `unlabelled` rows, for axioms to read, make it transductive."""
        if unlabelled is not None:
            self.unlabelled = tf.constant(np.asarray(as_features(unlabelled), np.float32))
            self.transductive, self.train_function = True, None
        return super().fit(*args, **kwargs)

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is None:
            rows, labels = tf.zeros((2, self.width)), tf.constant(np.flatnonzero(self.seen)[:2])
            unlabelled = None if self.unlabelled is None else self.as_inputs(self.unlabelled[:2])
            for axiom in self.knowledge.axioms:
                knowledge.check_axiom(
                    axiom, lambda: ZeroShotWorld(self, rows, labels, unlabelled), self.weights
                )
        super().make_train_function(force)

    def twin(self, held_out: Rows, **arguments: Any) -> Self:
        twin = super().twin(
            held_out, axioms=self.knowledge.copied_axioms()[self._own_axioms], **arguments
        )
        if self.transductive:
            twin.unlabelled = tf.constant(np.asarray(held_out.features, np.float32))
        return twin

    def truth(self, formula: knowledge.Axiom, x: Any = None, y: Any = None) -> Any:
        """How true `formula` is: a number, or an array with an axis for each free variable.

        `x` grounds both `queries` and `unlabelled`, and `y` grounds `labels`.
        """
        features = as_features(self.as_inputs(np.zeros((0, self.width or 1)) if x is None else x))
        labels = None if y is None else self.as_rows(x, y).labels
        rows = tf.constant(np.asarray(features, np.float32))

        def world() -> ZeroShotWorld:
            grounded = ZeroShotWorld(self, rows, labels, None if x is None else rows)
            if x is None:
                del grounded.queries
            return grounded

        knowledge.check_axiom(formula, world, weights=None)
        truth = knowledge.evaluate(formula, world()).tensor.numpy()
        if np.isnan(truth).any():
            raise InputError(
                "The formula's truth is NaN, as ltn's quantifiers give over an empty variable. "
                "Use proto_ltn.Forall or proto_ltn.Exists."
            )
        return truth if truth.ndim else float(truth)

    @property
    def _by_kernel(self) -> bool:
        return self.settings.grounding == "kernel" and self.settings.predicate != "relation"

    @property
    def cost_per_score(self) -> int:
        return RELATION_UNITS if self.settings.predicate == "relation" else 1

    def embed(self, features: tf.Tensor) -> tf.Tensor:
        return self.grounding.embedding(features)

    def place(self, attributes: np.ndarray, labels: np.ndarray) -> tf.Tensor:
        return self.grounding.prototypes(self.grounding.describe(self.classes, labels, attributes))

    def class_table(self) -> tuple[tf.Tensor, tf.Tensor]:
        prototypes = self.grounding.prototypes(self.descriptions)
        if self._by_kernel:
            bias = isolation(prototypes, self.seen, self.settings.directions)
            return prototypes, self.settings.crowding * bias
        return prototypes, tf.zeros(len(self.classes))

    def compare(self, points: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
        if self._by_kernel:  # The regression shortens unseen prototypes, so directions may serve.
            return -squared_distances(points, vectors, self.settings.directions)
        return self.knowledge.similarity.table(points, vectors)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"axioms": self.knowledge.saved_axioms()[self._own_axioms]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        axioms = knowledge.deserialize_axioms(config["axioms"])
        return super().from_config(config | {"axioms": axioms})

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        if self.built:
            store["class_weights"] = self.class_weights

    def load_own_variables(self, store: Any) -> None:
        super().load_own_variables(store)
        if self.built:
            self.class_weights = np.array(store["class_weights"])
