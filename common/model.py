"""The base of every zero-shot model."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from common import fitting, objective
from common.calls.predicting import Predicting
from common.calls.saving import Saving
from common.calls.training import Training
from common.calls.updating import Updating
from common.data.alignment import in_row_order
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.source import Source
from common.errors import InputError
from common.evaluation import scoring
from common.evaluation.calibration import Calibration
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.metrics import FIGURES
from common.evaluation.scoring import ClassTable, Embedded
from common.evaluation.search import Search
from common.layers.geometry import squared_distances
from common.layers.state import State
from common.readers import inputs, raw
from common.replicated import ReplicatedModel
from common.scoring.calibrator import Calibrator
from common.scoring.head import Evidence, PrototypeHead
from common.scoring.moments import class_sums
from common.settings import ZeroShotSettings


class ZeroShotModel(Training, Predicting, Updating, Saving, ReplicatedModel):
    """Scores a row by how near its embedding lies to each class's prototype.

    A subclass says where a description points (`embed_classes`) and how that is learnt
    (`loss_terms` or `solve`), and makes its layers in Keras's `build`. See docs/models.md.
    The calls that users make, such as `fit` and `classify`, are in `common/calls/`.

    Args:
        classes: Names, attributes and graph of all classes, seen and unseen.
        recipe: `tuned` or `paper`.
        seed: Fixes the initial weights, the folds, the shuffling and every draw.
        source: Where the features come from, such as `data.source`.
        **settings: Changes to the recipe.

    Attributes:
        settings: As given, always.
        chosen: The same, with whatever they left to the data filled in by `fit`.
        seen: `[classes]`, whether each had training rows.
        trained: The seen classes that the weights learnt from. The others' rows went to the head.
        shown: The classes that `add_examples` was given.
        calibration: What validation found, with its `estimate` of the figures.
        transductive: Whether an axiom was trained on unlabelled rows.
        pile_hashes, labelled_hashes: Tell the rows that it was given, without and with labels.
    """

    SETTINGS: ClassVar[type[ZeroShotSettings]] = ZeroShotSettings
    VALIDATION: ClassVar[type[CrossValidation]] = CrossValidation  # on which a `GRID` is searched
    untrained_temperature = 1.0  # of a model that `starts_untrained`, which no fold can measure
    cost_per_score = 1  # how many values `compare` holds in memory for each score

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.partition(".")[0] not in ("proto_ltn", "graph_prior_vae"):
            keras.saving.register_keras_serializable(cls.__module__)(cls)

    def __init__(
        self,
        classes: Classes,
        recipe: str = "tuned",
        *,
        seed: int = 0,
        source: Source | None = None,
        name: str | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(classes, Classes):
            raise InputError(
                f"classes must be a Classes, such as data.classes. Received {type(classes)}."
            )
        super().__init__(name)
        self.classes, self.source = classes, source or Source()
        self.seed = objective.checked_seed(seed)
        self.settings: Any = self.SETTINGS.from_recipe(recipe).replace(**settings)
        self.chosen: Any = self.settings
        self.seen = self.trained = self.shown = np.zeros(len(classes), bool)
        self.pile_hashes = self.labelled_hashes = np.zeros(0, np.uint64)
        self.width = 0
        self.calibration: Calibration | None = None
        self.transductive = self.is_twin = False
        self.optimizer: Any = None  # A closed form never has one.
        self.epochs_done = keras.Variable(0, dtype="int64", trainable=False, name="epochs_done")
        self.described = State(descriptions=np.zeros((0, 0)))
        self.head, self.calibrator = PrototypeHead(), Calibrator()
        self.fitter, self._scorer = fitting.Fitter(self), scoring.CompiledScorer(self)

    def __repr__(self) -> str:
        name = type(self).__name__
        if not self.width:
            return f"<{name}, not fitted: {self.classes.contents}>"
        estimate = (self.calibration and self.calibration.estimate) or {}
        figures = [
            f"{short} {100 * estimate[k]:.1f}" for k, short in FIGURES.items() if k in estimate
        ]
        return (
            f"<{name} on {self.width:,} features: {self.seen.sum():,} seen and "
            f"{(~self.seen).sum():,} unseen classes; estimate: {', '.join(figures) or 'none'}>"
        )

    # Hooks.

    def build(self, input_shape: tuple[None, int]) -> None:
        """Makes the layers. `width`, `seen` and `chosen` are final by now."""

    def embed_examples(self, features: tf.Tensor) -> tf.Tensor:
        """Features `[rows, width]` as points `[rows, units]`."""
        return features

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        """Where classes' descriptions `[n, attributes]` point, as `[n, units]`."""
        raise NotImplementedError(f"{type(self).__name__} must implement embed_classes.")

    def loss_terms(self, features: tf.Tensor, labels: tf.Tensor, key: tf.Tensor) -> dict[str, Any]:
        """`loss`, and whatever else is worth logging. `key` seeds this step's random draws."""
        raise InputError(f"{type(self).__name__} has no loss: it is solved in closed form by fit.")

    def solve(self, rows: Rows) -> None:
        """Sets the weights that come straight from the rows."""

    def compare(self, points: tf.Tensor, prototypes: tf.Tensor) -> tf.Tensor:
        """`[rows, n]`: higher where a point suits a prototype better."""
        return -squared_distances(points, prototypes, self.head.cosine.value)

    def describe(self, attributes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """What `embed_classes` takes for the classes `labels`, were these their attributes."""
        return attributes

    def starts_untrained(self, counts: np.ndarray) -> bool:
        """Whether, with these rows in each class, it learns nothing and all go to the head."""
        return False

    def choose_settings(self, rows: Rows) -> ZeroShotSettings:
        """Fills in what `settings` leaves to the data. By default, searches the `GRID`."""
        grid = self.SETTINGS.GRID
        start = self.settings.filled(**{k: values[len(values) // 2] for k, values in grid.items()})
        if start == self.settings:
            return start
        self.fitter.validation = self.VALIDATION(self, rows, self.planned_epochs)
        self.fitter.search = Search(self.fitter.validation, self.settings, start)
        return self.fitter.search.sweep(grid, neighbours_only=True)

    def evidence_switches(self) -> dict[str, dict[str, Any]]:
        """For the report: each kind of evidence that it has, and the settings that leave it out."""
        return {}

    # Scores.

    @property
    def descriptions(self) -> tf.Tensor:
        """`describe`'s result for every class."""
        return tf.convert_to_tensor(self.described.descriptions.value)

    def prototypes(self, labels: Any = None) -> tf.Tensor:
        """`[n, units]`, for the classes `labels` or for all."""
        descriptions = self.descriptions if labels is None else tf.gather(self.descriptions, labels)
        return self.head.posterior(self.embed_classes(descriptions), labels)

    def class_table(self, calibrated: bool = True, trial: Evidence | None = None) -> ClassTable:
        """With `trial`, as it would be if the head had that evidence too."""
        self.require_fitted()
        prototypes = self.head.posterior(self.embed_classes(self.descriptions), trial=trial)
        novelty = self.head.novelty(trial)
        isolation = self.head.isolation(prototypes, self.chosen.neighbours or 3)
        offset = self.calibrator.offset.value if calibrated else 0.0
        # As for a Gaussian that is wider by this factor, about a less certain prototype.
        widening = 1 + self.head.spread.value * novelty
        bias = novelty * self.head.crowding.value * isolation / widening - (1 - novelty) * offset
        return ClassTable(
            prototypes, bias - self.head.noise.value * tf.math.log(widening), 1 / widening
        )

    def embed(self, features: tf.Tensor) -> Embedded:
        points = tf.convert_to_tensor(self.embed_examples(features))
        return Embedded(points, points[:, :0])

    def score_points(self, rows: Embedded, table: ClassTable) -> tf.Tensor:
        return table.sharpness * self.compare(rows.points, table.prototypes) + table.bias

    def score(self, features: tf.Tensor, table: ClassTable) -> tuple[tf.Tensor, tf.Tensor]:
        """Calibrated scores `[rows, classes]`, and whether each row is of any known class."""
        rows = self.embed(features)
        scores = self.score_points(rows, table)
        known = self.calibrator.is_known(rows.points, scores, table.prototypes)
        return scores / self.calibrator.temperature.value, known

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self.score(tf.cast(features, tf.float32), self.class_table())[0]

    # What fitting needs.

    @property
    def has_loss(self) -> bool:
        return type(self).loss_terms is not ZeroShotModel.loss_terms

    @property
    def planned_epochs(self) -> int:
        """How long `fit` trains unless it is told."""
        if not self.has_loss:
            return 0
        return 10 if self.settings.epochs is None else self.settings.epochs

    def describe_classes(self) -> None:
        everyone = np.arange(len(self.classes))
        self.described.store(descriptions=self.describe(self.classes.attributes, everyone))

    def fit_head(self, rows: Any) -> None:
        """Gives the head each class's rows, as the present weights embed them."""
        self.start_head(class_sums(rows, self.embed_examples, len(self.classes)))

    def start_head(self, evidence: Evidence) -> None:
        chosen = self.chosen
        self.head.start(evidence, self.trained, chosen.mean_share or 0.0)
        self.head.store(cosine=bool(chosen.directions), crowding=chosen.crowding or 0.0)
        self.head.weigh_descriptions(self.trained, self.classes.described)

    def follow_head(self, changed: np.ndarray) -> None:
        """Refits whatever else depends on the prototypes of the classes in the mask `changed`."""

    def twin(self, settings: Any, held_out: Rows | None = None, **arguments: Any) -> Self:
        """An untrained model of this kind for a fold. Only a transductive one reads `held_out`."""
        known = {"classes": self.classes, "seed": self.seed, "source": self.source}
        arguments = {**known, **settings.as_dict(), **arguments}
        twin = type(self)(**arguments)
        twin.is_twin, twin.history = True, None
        if self.compiled:
            twin.compile(type(self.optimizer).from_config(self.optimizer.get_config()))
        return twin

    def forget_compiled(self) -> None:
        """Compiled functions hold the variables that they were traced with."""
        self._scorer, self.train_function = scoring.CompiledScorer(self), None

    # Input.

    def require_fitted(self) -> None:
        if not self.width:
            raise InputError("The model has seen no data. Call fit(features, labels) first.")

    def read_features(self, x: Any, *steps: int | None) -> Any:
        self.require_fitted()
        return inputs.read_features(x, self.source, self.width, *steps)

    def read_rows(self, x: Any, y: Any, *steps: int | None) -> Rows:
        if not self.width:
            y = in_row_order(y, x, "labels")
            x = self._first_input(x)
        return inputs.read_rows(x, y, self.classes, self.source, self.width, *steps)

    def _first_input(self, x: Any) -> Any:
        """The first rows say what kind of features the model takes, and so how names are read."""
        if not self.source.feature_names and (items := raw.raw_items(x, self.source)):
            source = self.source if self.source.backbone else None
            x, self.source = raw.encoded(items, source, self.classes)
        elif self.source == Source():
            self.source = getattr(x, "made_by", None) or self.source
        self.source = inputs.with_feature_names(self.source, x)
        self.classes = self.classes.embedded(self.source)
        return x
