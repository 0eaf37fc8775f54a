"""PROTO-LTN for generalized zero-shot learning (section III-D)."""

from __future__ import annotations

import functools
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from common import devices
from common.data.arrays import as_features
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.rules import Rule
from common.errors import InputError
from common.evaluation.scoring import ClassTable, Embedded
from common.model import ZeroShotModel
from common.readers.inputs import repeatable_blocks
from common.scoring.head import Evidence, usual_count
from proto_ltn import format_1, knowledge, rules, views
from proto_ltn.attributes import AttributePredicates, among_novel
from proto_ltn.axioms import taxonomy
from proto_ltn.groundings import KernelGrounding, NetworkGrounding
from proto_ltn.names import NameGrounding, NamePredicate
from proto_ltn.predicates import RELATION_UNITS, Examples, Prototypes
from proto_ltn.regression import Regression
from proto_ltn.search import evidence_switches, search
from proto_ltn.settings import ProtoLTNSettings
from proto_ltn.validation import KernelValidation
from proto_ltn.world import ZeroShotWorld

_FEW_CLASSES = 200
_SEARCHED_CLASSES = 700  # Each trial is cubic in the seen classes, so of more it takes a sample.
_ENOUGH_CLASSES, _ENOUGH_ROWS = 15, 5
_LED_BY_NAMES = {"name_weight": 1.0, "description_strength": 1.0, "crowding": 0.6}


@keras.saving.register_keras_serializable("gzsl")
class ProtoLTN(ZeroShotModel):
    """Each class is a prototype, and a row's score is the log-truth of `isOfClass`.

    The `paper` recipe grounds `getPrototypes` on a network, and trains it. The `tuned` recipe
    grounds it on a kernel, and starts from the affirmative axiom's exact maximum: it needs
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

    @property
    def planned_epochs(self) -> int:
        settings = self.settings
        if settings.epochs is not None:
            return settings.epochs
        if settings.grounding == "network":
            return 30
        is_plain = settings.predicate == "euclidean" and not settings.exclusive
        return 0 if is_plain and self.knowledge.names == ["affirmative"] else 10

    def starts_untrained(self, counts: np.ndarray) -> bool:
        """Names lead until enough classes have rows for a kernel to do better."""
        asked, has_names = self.settings.grounding, self.source.worded_view is not None
        if asked == "names" and not has_names:
            raise InputError("grounding=names needs rows of text, or SigLIP's features.")
        if self.classes.has_attributes:
            is_small = (counts > 0).sum() < 2
        else:
            is_small = (counts >= _ENOUGH_ROWS).sum() < _ENOUGH_CLASSES and not self.planned_epochs
        return asked == "names" or (
            asked == "kernel" and has_names and is_small and not self.is_twin
        )

    def choose_settings(self, rows: Rows) -> ProtoLTNSettings:
        if not self.trained.any():
            settings = self.settings.replace(grounding="names", epochs=0, attribute_weight=0)
            return settings.filled(**_LED_BY_NAMES)
        settings = self.settings.filled(epochs=self.planned_epochs)
        if settings.predicate != "euclidean" or settings.grounding == "network":
            settings = settings.replace(directions=settings.predicate == "cosine")
        if settings.grounding == "network" or self.is_twin:
            return settings
        # A learned predicate cannot be solved for, so its prototypes are those of a distance.
        predicate = "euclidean" if settings.predicate == "relation" else settings.predicate
        validation = searched = KernelValidation(self, rows)
        order = np.random.default_rng(self.seed).permutation(np.flatnonzero(self.trained))
        kept = np.isin(np.arange(len(self.classes)), order[:_SEARCHED_CLASSES])
        if len(self.classes) > 2 * kept.sum() + _FEW_CLASSES or len(order) > kept.sum():
            smaller = self.twin(settings, classes=self.classes.subset(kept), axioms=())
            some = rows.take(np.flatnonzero(kept[rows.labels]))
            labels = (kept.cumsum() - 1)[some.labels]
            searched = KernelValidation(smaller, Rows(some.features, labels))
        given = settings.replace(predicate=predicate, taxonomy_weight=0)
        self.fitter.search = search(searched, given)
        best = self.fitter.search.best
        if settings.predicate == "relation":
            best = best.replace(crowding=0, spread=0)
        elif not self.planned_epochs:
            self.fitter.validation = validation
        return best.replace(predicate=settings.predicate, taxonomy_weight=settings.taxonomy_weight)

    def evidence_switches(self) -> dict[str, dict[str, Any]]:
        return evidence_switches(self)

    def build(self, input_shape: tuple[None, int]) -> None:
        self.grounding: Any
        usual = "bayes" if self.width < views.MEASUREMENTS else "linear"
        self.predicates = AttributePredicates((self.chosen.attribute_model or usual) == "bayes")
        view = self.source.worded_view
        is_led, self.names = self.chosen.grounding == "names", None
        if view and self.chosen.name_weight is not None:
            self.names = NamePredicate(*view, is_led)
        if is_led and self.names:
            self.grounding = NameGrounding(self.source.view_widths(self.width))
            self.knowledge.build(input_shape)
            self.head.is_centred = True
            weight = self.chosen.name_weight or 1.0
            self.untrained_temperature = self.chosen.alpha * weight / self.names.nearness_scale
        elif self.chosen.grounding == "kernel":
            self.grounding = KernelGrounding(
                self.chosen,
                np.flatnonzero(self.trained),
                self._looks(),
                self.source.backbone if self.source.text else None,
            )
            self.knowledge.build(input_shape, cosine=lambda: self.head.cosine.value)
        else:
            seed = int(np.random.default_rng(self.seed).integers(2**30))
            attributes = len(self.classes.attribute_names)
            self.grounding = NetworkGrounding(self.chosen, attributes, self.width, seed)
            self.knowledge.build(input_shape)

    def embed_examples(self, features: tf.Tensor) -> tf.Tensor:
        return self.grounding.embed(features)

    def describe(self, attributes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self.grounding.describe(self.classes, labels, attributes)

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        return self.grounding.place(descriptions)

    def describe_classes(self) -> None:
        super().describe_classes()
        self.predicates.describe(self.classes, self.trained)
        if self.names:
            self.names.describe(self.classes)

    def _looks(self, rows: Rows | None = None) -> dict[views.Look, float]:
        widths = self.source.view_widths(self.width)
        signed = views.signed_views(rows.features, widths) if rows else [False] * len(widths)
        return views.looks(self.chosen, widths, signed)

    def solve(self, rows: Rows) -> None:
        if self.predicates.bayes and len(rows):
            self.predicates.bayes.adapt(rows, self.predicates.conjunct.wanted.numpy())
        if self.chosen.grounding == "kernel":
            if len(np.unique(rows.labels)) < self.trained.sum():
                raise InputError("These rows lack some of the seen classes. Make a new model.")
            whitened = self.grounding.whiten(rows, self._looks(rows))
            self.place_prototypes(Regression(self.descriptions.numpy()[self.trained], whitened))
        else:
            super().fit_head(rows)
        self.adapt_predicates()

    def place_prototypes(self, regression: Regression) -> None:
        """The closed form, from the trained classes' counts and whitened means."""
        counts, means, noise, _ = regression.whitened
        shrunk = self.grounding.regress(regression)
        all_counts, sums = (
            np.zeros(len(self.trained)),
            np.zeros((len(self.trained), means.shape[1]), "f4"),
        )
        all_counts[self.trained], sums[self.trained] = counts, counts[:, None] * shrunk
        super().start_head(Evidence(all_counts, sums))
        chosen, spread = self.chosen, 0.0
        if chosen.spread and noise and not chosen.directions:
            count = usual_count(counts)
            between = max(shrunk.var(axis=0, ddof=1).sum() - noise / count, 0)
            misses = self.prototypes(np.flatnonzero(self.trained)).numpy() - shrunk
            noise = noise * (1 + 1 / count) + np.square(misses).sum(axis=1).mean()
            spread = chosen.spread * between / noise
        self.head.store(
            crowding=chosen.alpha * (chosen.crowding or 0.0),
            noise=chosen.alpha * noise,
            spread=spread,
        )

    def weigh_names(self) -> None:
        if self.names:
            self.names.store(weight=self.chosen.alpha * self.chosen.name_weight * self.names.scale)

    def adapt_predicates(self) -> None:
        self.weigh_names()
        if not self.trained.any():
            return
        prototypes, chosen = self.prototypes(np.flatnonzero(self.trained)).numpy(), self.chosen
        weight = chosen.alpha * (chosen.attribute_weight or 0.0)
        self.predicates.adapt(prototypes, self.trained, weight, bool(chosen.directions))

    def reconfigure(self, settings: ProtoLTNSettings) -> None:
        """For the search: takes other settings, for which `place_prototypes` must then solve."""
        is_first, previous = not len(self.descriptions), self.chosen
        self.chosen = self.grounding.settings = settings
        if is_first:
            self.describe_classes()
        elif settings.of_kernel != previous.of_kernel:
            super().describe_classes()  # The predicates' descriptions depend on no setting.

    def fit_head(self, rows: Rows) -> None:
        if self.chosen.grounding != "kernel":  # The kernel's embedding never changes.
            super().fit_head(rows)
        self.adapt_predicates()

    def start_head(self, evidence: Evidence) -> None:
        super().start_head(evidence)
        self.head.store(crowding=self.chosen.alpha * (self.chosen.crowding or 0.0))

    @property
    def reads_attributes(self) -> bool:
        return bool(self.chosen.attribute_weight)

    def embed(self, features: tf.Tensor) -> Embedded:
        points = tf.convert_to_tensor(self.embed_examples(features))
        has = self.predicates.truths(features, points) if self.reads_attributes else points[:, :0]
        return Embedded(
            points, tf.concat([has, self.names.read(features)], 1) if self.names else has
        )

    def class_table(self, calibrated: bool = True, trial: Evidence | None = None) -> ClassTable:
        table = super().class_table(calibrated, trial)
        if self.head.is_centred:  # A class with examples would also take its neighbours' rows.
            moves = tf.reduce_sum(tf.square(table.prototypes - self.head.centre(trial)), axis=1)
            table = table._replace(bias=table.bias - self.head.crowding.value * moves)
        if not self.reads_attributes and not self.names:
            return table
        labels = tf.range(len(self.classes), dtype=tf.float32)
        return table._replace(others=(labels, self.head.novelty(trial)))

    def conjuncts(self, rows: Embedded, table: ClassTable) -> tf.Tensor:
        """`[rows, classes]`: the log-truths of all that `isOfClass` conjoins with Eq. 16."""
        labels, novelty = tf.cast(table.others[0], tf.int32), table.others[1]
        matches = self.names.matches(rows.readings, labels) if self.names else 0.0
        if not self.reads_attributes:
            return matches
        conjunct, has = (
            self.predicates.conjunct,
            rows.readings[:, : len(self.classes.attribute_names)],
        )
        near = table.sharpness * self.compare(rows.points, table.prototypes) + table.bias + matches
        errors = self.predicates.errors(has, labels)
        if self.classes.rules:
            temperature = self.calibrator.temperature.value
            errors = rules.with_rules(
                errors, self.classes, self.trained, labels, has, near / temperature
            )
        shows = -table.sharpness * conjunct.weight.value * errors
        return matches + among_novel(near, shows, novelty, tf.gather(conjunct.rivals.value, labels))

    def compare(self, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        return self.knowledge.similarity.table(points, prototypes)

    def score_points(self, rows: Embedded, table: ClassTable) -> tf.Tensor:
        """The log-truth of `isOfClass`, but for what keeps every truth at 1 or below."""
        conjuncts = functools.partial(self.conjuncts, rows, table) if table.others else None
        examples = Examples("query", rows.points, conjuncts=conjuncts)
        classes = Prototypes("class", table.prototypes, table)
        return self.knowledge.is_of_class([examples, classes], log=True).tensor

    def loss_terms(self, features: tf.Tensor, labels: tf.Tensor, key: tf.Tensor) -> dict[str, Any]:
        size, unlabelled = tf.shape(labels)[0], self.unlabelled
        if unlabelled is not None:
            drawn = tf.random.stateless_uniform([size], key, 0, unlabelled.shape[0], tf.int32)
            unlabelled = tf.gather(unlabelled, drawn)
        world = ZeroShotWorld(self, features, labels, unlabelled)
        terms = self.knowledge.terms(world, 1 / devices.replicas())
        penalty = self.grounding.penalty(self, tf.cast(size, tf.float32))
        return terms | {"loss": terms["loss"] + penalty}

    def trains_on_unlabelled(self, unlabelled: Any) -> bool:
        rows = tf.zeros((2, self.width))
        world = ZeroShotWorld(self, rows, tf.constant(np.flatnonzero(self.trained)[:2]), rows)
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
            rows, labels = tf.zeros((2, self.width)), tf.constant(np.flatnonzero(self.trained)[:2])
            unlabelled = (
                None if self.unlabelled is None else self.read_features(self.unlabelled[:2])
            )
            for axiom in self.knowledge.axioms:
                knowledge.check_axiom(
                    axiom, lambda: ZeroShotWorld(self, rows, labels, unlabelled), self.weights
                )
        super().prepare_to_train()

    def twin(self, settings: Any, held_out: Rows | None = None, **arguments: Any) -> Self:
        arguments.setdefault("axioms", self.knowledge.copied_axioms()[self._own_axioms])
        twin = super().twin(settings, **arguments)
        if self.transductive and held_out:
            twin.unlabelled = tf.constant(np.asarray(held_out.features, np.float32))
        return twin

    def truth(self, formula: knowledge.Axiom | str, x: Any = None, y: Any = None) -> Any:
        """How true `formula` is: a number, or an array with an axis for each free variable.

        `x` grounds both `queries` and `unlabelled`, and `y` grounds `labels`. Text is a rule,
        whose truth is given for each row.
        """
        if isinstance(formula, str):
            formula = rules.as_formula(Rule(formula))
        features = as_features(
            self.read_features(np.zeros((0, self.width or 1)) if x is None else x)
        )
        labels = None if y is None else self.read_rows(x, y).labels
        rows, table = tf.constant(np.asarray(features, np.float32)), self.class_table()
        table = table._replace(bias=table.bias - tf.reduce_max(table.bias))

        def world() -> ZeroShotWorld:
            unlabelled = None if x is None else rows
            grounded = ZeroShotWorld(self, rows, labels, unlabelled, table)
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

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"axioms": self.knowledge.saved_axioms()[self._own_axioms]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        axioms = knowledge.deserialize_axioms(config["axioms"])
        return super().from_config(config | {"axioms": axioms})

    def migrate_format_1(self, values: dict[str, np.ndarray], store: Any) -> None:
        format_1.rescale_calibration(self)
        super().migrate_format_1(values, store)
        format_1.restore_grounding(self, store)
