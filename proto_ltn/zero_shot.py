"""PROTO-LTN for generalized zero-shot learning (section III-D)."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from common import devices, workers
from common.data.arrays import as_features
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.rules import Rule
from common.data.sampling import Survey
from common.errors import InputError
from common.layers.state import State
from common.migrations import format_2
from common.readers.inputs import repeatable_blocks
from common.scoring.moments import class_sums
from proto_ltn import knowledge, migrations
from proto_ltn.attributes import AttributePredicates
from proto_ltn.axioms import taxonomy
from proto_ltn.kernel import choosing
from proto_ltn.kernel.grounding import KernelGrounding
from proto_ltn.kernel.training import Training
from proto_ltn.kernel.validation import EpisodeValidation
from proto_ltn.network import NetworkGrounding
from proto_ltn.predicates import RELATION_UNITS
from proto_ltn.rules import UsualReadings
from proto_ltn.scoring import ConjunctionModel
from proto_ltn.settings import ProtoLTNSettings
from proto_ltn.world import ZeroShotWorld


@keras.saving.register_keras_serializable("gzsl")
class ProtoLTN(ConjunctionModel):
    """Each class is a prototype, and a row's score is the log-truth of `isOfClass`.

    The `paper` recipe grounds `getPrototypes` on a network, and trains it. The `tuned` recipe
    grounds it on a kernel, solves it in closed form, and trains its settings on episodes. It needs
    epochs only to satisfy other axioms.

    Args:
        axioms: The user's own, as `{axiom: weight}`. See docs/axioms.md.
    """

    SETTINGS = ProtoLTNSettings

    def __init__(
        self, classes: Classes, recipe: str = "tuned", axioms: knowledge.Axioms = (), **options: Any
    ) -> None:
        super().__init__(classes, recipe, **options)
        settings = self.settings
        axioms = list(axioms.items() if isinstance(axioms, dict) else axioms)
        shipped = [(taxonomy, settings.taxonomy_weight)] if settings.taxonomy_weight else []
        self.knowledge = knowledge.KnowledgeBase(settings, [*axioms, *shipped], self.seed)
        self._own_axioms = slice(len(axioms))  # The settings bring back the shipped one.
        self.cost_per_score = RELATION_UNITS if settings.predicate == "relation" else 1
        self.unlabelled: tf.Tensor | None = None
        self.has_axioms = bool(axioms)
        self._class_rules = None

    # Fitting.

    @property
    def has_kernel(self) -> bool:
        return self.settings.grounding != "network"

    @property
    def planned_epochs(self) -> int:
        settings = self.settings
        if settings.epochs is not None:
            return settings.epochs
        if not self.has_kernel:
            return 30
        is_plain = settings.predicate == "euclidean" and not settings.exclusive
        return 0 if is_plain and self.knowledge.names == ["affirmative"] else 10

    def classes_that_train(self, counts: np.ndarray) -> np.ndarray:
        """The kernel learns from a class of any size. Names need no class to have trained."""
        asked, has_names = self.settings.grounding, self.source.worded_view is not None
        if asked == "names" and not has_names:
            raise InputError("grounding=names needs rows of text, or SigLIP's features.")
        described = (counts > 0) & (self.classes.described > 0)
        if asked == "names" or (asked == "kernel" and has_names and described.sum() < 2):
            return np.zeros(len(counts), bool)
        if self.has_kernel and self.settings.few_rows is None and described.sum() >= 2:
            return described
        return super().classes_that_train(counts)

    def choose_settings(self, rows: Rows) -> ProtoLTNSettings:
        settings = self.settings.filled(epochs=self.planned_epochs if self.trained.any() else 0)
        if settings.predicate != "euclidean" or not self.has_kernel:
            settings = settings.replace(directions=settings.predicate == "cosine")
        if not self.has_kernel:
            return settings.filled(bayes_share=float(settings.attribute_model == "bayes"))
        settings = choosing.narrowed(settings, self.classes, self.source)
        if self.is_clone and choosing.is_complete(settings, self.source):
            return settings
        survey = self.fitter.survey
        given = settings.replace(folds=0) if self.is_clone else settings
        training = Training(rows, survey, self.classes, self.seen, self.source, given)
        self.fitter.choice, best = training, training.best.replace(folds=settings.folds)
        if settings.predicate == "relation":  # Its scores are no distances, so only folds can tell.
            calibration = {"offset": settings.offset, "temperature": settings.temperature}
            return best.replace(**calibration, **choosing.NO_PRIOR)
        if not training.is_whole:
            return best.replace(offset=settings.offset)
        if not settings.epochs:
            self.fitter.validation = EpisodeValidation(self, survey, training)
        return best

    def evidence_switches(self) -> dict[str, dict[str, Any]]:
        return choosing.evidence_switches(self.chosen, self.classes, self.source)

    def build(self, input_shape: tuple[None, int]) -> None:
        self.predicates, self.names = AttributePredicates(), State(weight=0)
        self.usual = UsualReadings()
        if self.has_kernel:
            seen = np.flatnonzero(self.trained)
            self.grounding = KernelGrounding(self.chosen, seen, self.source, self.width)
            head = self.head
            self.knowledge.build(
                (None, self.grounding.units), lambda: (head.cosine.value, head.tail.value)
            )
        else:
            seed = int(np.random.default_rng(self.seed).integers(2**30))
            attributes = len(self.classes.attribute_names)
            self.grounding = NetworkGrounding(self.chosen, attributes, self.width, seed)
            self.knowledge.build(input_shape)

    def solve(self, rows: Rows) -> None:
        survey = self.fitter.survey
        if isinstance(self.grounding, KernelGrounding):
            if len(np.unique(rows.labels)) < self.trained.sum():
                raise InputError("These rows lack some of the seen classes. Make a new model.")
            given = choosing.narrowed(self.chosen, self.classes, self.source)
            if not choosing.is_complete(
                given, self.source
            ):  # An earlier format had fewer settings.
                given = given.replace(folds=0).filled(column_share=0, stray_share=0)
                self.chosen = Training(
                    rows, survey, self.classes, self.seen, self.source, given
                ).best
            views = choosing.weighted_views(survey, self.source, self.chosen)
            values = choosing.values_of(self.chosen, self.source)
            self.grounding.fit(rows, self.classes, views, self.chosen, values, self.head)
            self.describe_classes()
            worded, variance = self.source.worded_view, self._wanted().variance
            scale = (worded and worded[1].cosine_scale) or 1
            of_name, of_attributes = values.weights_of_conjuncts(scale, variance)
            self.names.store(weight=of_name)
            rivals = ~self.trained | self.trained.all()
            self.predicates.conjunct.store(weight=of_attributes, rivals=rivals)
        else:
            self.fit_head(rows)
        if self.classes.has_attributes and len(rows):
            has = self._wanted().wanted[np.unique(rows.labels)]
            self.predicates.fit_bayes(survey.sample, has, self.chosen.bayes_share or 0)
            shrinkage = (
                workers.from_chief(self._shrinkage) if self.planned_epochs else self._shrinkage()
            )
            self.predicates.shrinkage.store(**shrinkage)
        self._fit_probe()
        if not self.is_clone:
            whole = Survey.of(survey.sample.joined(few)) if len(few := self.fitter.few) else survey
            self.usual.fit(whole, bool(self.source.feature_names))

    def _shrinkage(self) -> dict[str, list[float]]:
        choice = self.fitter.choice
        lines = (
            choice.shrinkage((~self.seen).sum())._asdict() if isinstance(choice, Training) else {}
        )
        return {name: values.tolist() for name, values in lines.items()}

    def fit_head(self, rows: Rows) -> None:
        if not self.has_kernel:  # The kernel's embedding never changes.
            sums = class_sums(rows, self.embed_examples, len(self.classes))
            self.start_head(sums, self.chosen.alpha)
        self._fit_probe()

    def _fit_probe(self) -> None:
        if self.classes.has_attributes and self.trained.any():
            prototypes = self.prototypes(np.flatnonzero(self.trained)).numpy()
            self.predicates.fit_probe(prototypes, self._wanted().wanted[self.trained])

    # The knowledge base.

    def _world(self, features: Any, labels: Any, unlabelled: Any, training: bool) -> ZeroShotWorld:
        """In training, an offset that folds are yet to fit is 0."""
        offset = (self.chosen.offset or 0.0) if training else None
        parts = self.knowledge, self.predicates
        return ZeroShotWorld(self, *parts, features, labels, unlabelled, offset)

    def _trial_world(self, unlabelled: Any) -> ZeroShotWorld:
        labels = tf.constant(np.flatnonzero(self.trained)[:2])
        return self._world(tf.zeros((2, self.width)), labels, unlabelled, training=True)

    def loss_terms(self, features: tf.Tensor, labels: tf.Tensor, key: tf.Tensor) -> dict[str, Any]:
        size, unlabelled = tf.shape(labels)[0], self.unlabelled
        if unlabelled is not None:
            drawn = tf.random.stateless_uniform([size], key, 0, unlabelled.shape[0], tf.int32)
            unlabelled = tf.gather(unlabelled, drawn)
        world = self._world(features, labels, unlabelled, training=True)
        terms = self.knowledge.terms(world, 1 / devices.replicas())
        penalty = self.grounding.penalty(self.head, self.descriptions, tf.cast(size, tf.float32))
        return terms | {"loss": terms["loss"] + penalty}

    def trains_on_unlabelled(self, unlabelled: Any) -> bool:
        world = self._trial_world(tf.zeros((2, self.width)))
        for axiom in self.knowledge.axioms:
            knowledge.evaluate(axiom, world)
        if "unlabelled" not in vars(world):
            return False
        blocks = repeatable_blocks(unlabelled, self.source, self.width)
        self.unlabelled = tf.constant(np.concatenate(list(blocks())))
        self.transductive, self.train_function = True, None
        return True

    def prepare_to_train(self) -> None:
        if self.train_function is None:
            some = None if self.unlabelled is None else self.read_features(self.unlabelled[:2])
            for axiom in self.knowledge.axioms:
                knowledge.check_axiom(axiom, lambda: self._trial_world(some), self.weights)
        super().prepare_to_train()

    def clone(self, settings: Any, held_out: Rows | None = None, **arguments: Any) -> Self:
        arguments.setdefault("axioms", self.knowledge.copied_axioms()[self._own_axioms])
        clone = super().clone(settings, **arguments)
        if self.transductive and held_out:
            clone.unlabelled = tf.constant(np.asarray(held_out.features, np.float32))
        return clone

    def truth(self, formula: knowledge.Axiom | str, x: Any = None, y: Any = None) -> Any:
        """How true `formula` is: a number, or an array with an axis for each free variable.

        `x` grounds both `queries` and `unlabelled`, and `y` grounds `labels`. Text is a rule,
        whose truth is given for each row.
        """
        if isinstance(formula, str):
            return self.truth(lambda world: world.obeys(world.queries, formula), x, y)
        features = self.read_features(np.zeros((0, self.width or 1)) if x is None else x)
        labels = None if y is None else self.read_rows(x, y).labels
        rows = tf.constant(np.asarray(as_features(features), np.float32))

        def world() -> ZeroShotWorld:
            grounded = self._world(rows, labels, None if x is None else rows, training=False)
            if x is None:
                del grounded.queries
            return grounded

        return knowledge.truth_of(formula, world)

    def rule_truths(self, x: Any, rules: Sequence[Rule]) -> np.ndarray:
        """`[rows, rules]`: as `truth`, for many at once."""
        rows = tf.constant(np.asarray(self.read_features(x), np.float32))
        world = self._world(rows, None, None, training=False)
        return world.rule_truths(world.queries, rules).numpy()  # type: ignore[arg-type]

    # Saving.

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"axioms": self.knowledge.saved_axioms()[self._own_axioms]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        axioms = knowledge.deserialize_axioms(config["axioms"])
        return super().from_config(config | {"axioms": axioms})

    def migrate(self, version: int, values: dict[str, np.ndarray], store: Any) -> None:
        if not self.width:
            return super().migrate(version, values, store)
        migrations.restore_usual_readings(self.usual, self)
        if isinstance(self.grounding, KernelGrounding):
            migrations.restore_kernel(self.grounding, self.chosen)
        if version == 1:
            migrations.rescale_format_1(self)
            super().migrate(version, values, store)
            migrations.restore_format_1(self, self.grounding, store)
            return self._fit_probe()
        super().migrate(version, values, store)
        if isinstance(self.grounding, KernelGrounding):
            migrations.restore_format_2_grounding(self, self.grounding, store)
        migrations.restore_format_2_predicates(self.predicates, self.width, store)
        format_2.fill(self.names, store, "layers/name_predicate")
        return None
