"""What a zero-shot model is made of: its hooks, its state, and the `Scorer` that they make."""

from typing import Any, ClassVar, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from common import objective
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.source import Source
from common.errors import InputError
from common.evaluation.calibration import Calibration
from common.layers.geometry import squared_distances
from common.layers.state import State
from common.replicated import ReplicatedModel
from common.scoring.calibrator import Calibrator
from common.scoring.head import PrototypeHead
from common.scoring.moments import class_sums
from common.scoring.scorer import Scorer
from common.scoring.table import ClassTable, Embedded, Evidence, Variants
from common.settings import ZeroShotSettings

NEAR, PRIOR = "near the prototype", "the class's prior"
_ENOUGH_ROWS = 15  # A class with this many always trains.


class PrototypeModel(ReplicatedModel):
    """Scores a row by how near its embedding lies to each class's prototype.

    `ZeroShotModel` adds the calls that users make, and is the class to subclass.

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
    untrained_temperature = 1.0  # where no class trains, so that no fold can measure one
    has_axioms = False  # of the user's, which may read unlabelled rows in training
    cost_per_score = 1  # how many values `compare` holds in memory for each score

    def __init__(
        self, classes: Classes, settings: ZeroShotSettings, seed: int, source: Source, name: Any
    ) -> None:
        super().__init__(name)
        self.classes, self.source, self.seed = classes, source, objective.checked_seed(seed)
        self.settings: Any = settings
        self.chosen: Any = settings
        self.seen = self.trained = self.shown = np.zeros(len(classes), bool)
        self.pile_hashes = self.labelled_hashes = np.zeros(0, np.uint64)
        self.width = 0
        self.calibration: Calibration | None = None
        self.transductive = self.is_clone = False
        self.optimizer: Any = None  # A closed form never has one.
        self.epochs_done = keras.Variable(0, dtype="int64", trainable=False, name="epochs_done")
        self.described = State(descriptions=np.zeros((0, 0)))
        self.head, self.calibrator = PrototypeHead(), Calibrator()
        self._scorer: Scorer | None = None

    # Hooks: see docs/models.md.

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

    def choose_settings(self, rows: Rows) -> ZeroShotSettings:
        """Fills in what `settings` leaves to the data."""
        return self.settings

    def evidence_switches(self) -> dict[str, dict[str, Any]]:
        """For the report: each kind of evidence that it has, and the settings that leave it out."""
        return {}

    def classes_that_train(self, counts: np.ndarray) -> np.ndarray:
        """A mask, from each class's count of rows. The others' rows move only the head.

        By default, those that have a description, and not far fewer rows than the others.
        """
        seen, least = counts > 0, self.settings.few_rows
        if seen.sum() < 2:
            raise InputError(f"Training needs rows of two classes or more. Received {seen.sum()}.")
        if least is None:
            least = min(float(np.quantile(counts[seen], 0.75)) / 3, _ENOUGH_ROWS)
        described = seen & (self.classes.described > 0)
        choices = (described & (counts >= least), described, seen)
        return next(mask for mask in choices if mask.sum() >= np.clip(described.sum(), 2, 3))

    def embed(self, features: tf.Tensor) -> Embedded:
        """The rows' points, and whatever else `score_points` reads from them."""
        return Embedded(tf.convert_to_tensor(self.embed_examples(features)))

    def class_table(
        self, offset: Any = None, trial: Evidence | None = None, variants: Variants | None = None
    ) -> ClassTable:
        """All that `score_points` reads from the classes.

        Args:
            offset: In place of the calibrated one.
            trial: Further evidence, which the head is taken to have.
        """
        self.require_fitted()
        descriptions, labels = self.descriptions, np.arange(len(self.classes))
        if variants:
            more = self.describe(variants.attributes, variants.labels)
            descriptions, labels = (
                tf.concat([descriptions, more], 0),
                np.r_[labels, variants.labels],
            )
        offset = self.calibrator.offset.value if offset is None else offset
        priors = self.embed_classes(descriptions)
        return self.head.table(priors, labels, offset, self.chosen.neighbours or 3, trial)

    def score_points(self, rows: Embedded, table: ClassTable) -> tf.Tensor:
        """`[rows, classes]`, before the temperature."""
        return table.sharpness * self.compare(rows.points, table.prototypes) + table.bias

    def score_parts(self, rows: Embedded, table: ClassTable) -> dict[str, tf.Tensor]:
        """For `explain`: named tables that add up to `score_points`."""
        scores = self.score_points(rows, table)
        return {NEAR: scores - table.bias, PRIOR: tf.broadcast_to(table.bias, scores.shape)}

    def fact_supports(self, row: Embedded, table: ClassTable, pair: np.ndarray) -> pd.DataFrame:
        """For `explain`: any further shares of those parts' leads, with a row for each cause."""
        return pd.DataFrame()

    def best_fit(self, rows: Embedded, table: ClassTable) -> tf.Tensor:
        """`[rows]`: how well each suits any class, apart from priors. Its rank is the novelty."""
        return tf.reduce_max((self.score_points(rows, table) - table.bias) / table.sharpness, 1)

    def fit_head(self, rows: Rows) -> None:
        """Gives the head each class's rows, as the present weights embed them."""
        self.start_head(class_sums(rows, self.embed_examples, len(self.classes)))

    def follow_head(self, changed: np.ndarray) -> None:
        """Refits whatever else depends on the prototypes of the classes in the mask `changed`."""

    # What the hooks make.

    @property
    def scorer(self) -> Scorer:
        self.require_fitted()
        if self._scorer is None:
            self._scorer = Scorer(
                self.embed,
                self.class_table,
                self.score_points,
                self.best_fit,
                self.head,
                self.calibrator,
                self.trained,
                self.width,
                self.cost_per_score,
            )
        return self._scorer

    @property
    def descriptions(self) -> tf.Tensor:
        """`describe`'s result for every class."""
        return tf.convert_to_tensor(self.described.descriptions.value)

    def prototypes(self, labels: Any = None) -> tf.Tensor:
        """`[n, units]`, for the classes `labels` or for all."""
        descriptions = self.descriptions if labels is None else tf.gather(self.descriptions, labels)
        return self.head.posterior(self.embed_classes(descriptions), labels)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self.scorer.score(tf.cast(features, tf.float32), self.class_table())[0]

    # What fitting needs.

    @property
    def has_loss(self) -> bool:
        return type(self).loss_terms is not PrototypeModel.loss_terms

    @property
    def planned_epochs(self) -> int:
        """How long `fit` trains unless it is told."""
        if not self.has_loss:
            return 0
        return 10 if self.settings.epochs is None else self.settings.epochs

    def describe_classes(self) -> None:
        everyone = np.arange(len(self.classes))
        self.described.store(descriptions=self.describe(self.classes.attributes, everyone))

    def start_head(self, evidence: Evidence, crowding_unit: float = 1.0) -> None:
        chosen = self.chosen
        self.head.start(evidence, self.trained, chosen.mean_share or 0.0)
        crowding = crowding_unit * (chosen.crowding or 0.0)
        self.head.store(cosine=bool(chosen.directions), crowding=crowding)
        self.head.weigh_descriptions(self.trained, self.classes.described)

    def clone(self, settings: Any, held_out: Rows | None = None, **arguments: Any) -> Self:
        """An untrained model of this kind for a fold. Only a transductive one reads `held_out`."""
        known = {"classes": self.classes, "seed": self.seed, "source": self.source}
        clone = type(self)(**{**known, **settings.as_dict(), **arguments})
        clone.is_clone, clone.history = True, None
        if self.compiled:
            clone.compile(type(self.optimizer).from_config(self.optimizer.get_config()))
        return clone

    def forget_compiled(self) -> None:
        """Compiled functions hold the variables that they were traced with."""
        self._scorer = self.train_function = None

    def require_fitted(self) -> None:
        if not self.width:
            raise InputError("The model has seen no data. Call fit(features, labels) first.")
