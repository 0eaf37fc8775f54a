"""The base of every zero-shot model."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from common import devices, evidence, fitting, objective
from common.data import batches, inputs, raw
from common.data.alignment import in_row_order
from common.data.arrays import chunks
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.source import Source
from common.errors import InputError, listing
from common.evaluation import scoring
from common.evaluation.calibration import Calibration
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.explanation import attribute_support
from common.evaluation.folds import last_of_each_class
from common.evaluation.scoring import ClassTable, Embedded
from common.evaluation.search import Search
from common.layers.calibrator import Calibrator
from common.layers.geometry import squared_distances
from common.layers.head import Evidence, PrototypeHead
from common.layers.moments import class_sums
from common.layers.precision import float32_layers
from common.layers.state import State
from common.limits import check_memory
from common.replicated import ReplicatedModel
from common.settings import ZeroShotSettings
from common.versions import FORMAT_VERSION, check_format


class ZeroShotModel(ReplicatedModel):
    """Scores a row by how near its embedding lies to each class's prototype.

    A subclass says where a description points (`embed_classes`) and how that is learnt
    (`loss_terms` or `solve`), and makes its layers in Keras's `build`. See docs/models.md.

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
        calibration: What validation found, with its `estimate` of the figures.
        transductive: Whether an axiom was trained on unlabelled rows.
        pile_hashes: Tells the rows that `add_unlabelled` was given.
    """

    SETTINGS: ClassVar[type[ZeroShotSettings]] = ZeroShotSettings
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
        self.seen = self.trained = np.zeros(len(classes), bool)
        self.width, self.pile_hashes = 0, np.zeros(0, np.uint64)
        self.calibration: Calibration | None = None
        self.transductive = self.is_twin = False
        self.optimizer: Any = None  # A closed form never has one.
        self.epochs_done = keras.Variable(0, dtype="int64", trainable=False, name="epochs_done")
        self.described = State(descriptions=np.zeros((0, 0)))
        self.head, self.calibrator = PrototypeHead(), Calibrator()
        self.fitter, self._scorer = fitting.Fitter(self), scoring.CompiledScorer(self)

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
        self.fitter.validation = CrossValidation(self, rows, self.planned_epochs)
        return Search(self.fitter.validation, self.settings, start).sweep(grid, True)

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
        novelty = self.head.novelty(self.trained, trial)
        isolation = self.head.isolation(prototypes, self.trained, self.chosen.neighbours or 3)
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
        if not self.source.feature_names and (items := raw.raw_items(x)):
            source = self.source if self.source.backbone else None
            x, self.source = raw.encoded(items, source, self.classes.has_attributes)
        self.source = inputs.with_feature_names(self.source, x)
        self.classes = self.classes.embedded(self.source)
        return x

    def score_batches(self, x: Any, table: ClassTable | None = None) -> Iterator[scoring.Scored]:
        """Calibrated scores a block of rows at a time, in bounded memory."""
        return self._scorer.blocks(self.read_features(x), table or self.class_table())

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = 0,
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Calibrated scores `[rows, classes]`. Their softmax is each class's probability."""
        features = self.read_features(x, steps, batch_size)
        check_memory("A score for every row and class", 4 * len(features) * len(self.classes))
        scores = np.empty((len(features), len(self.classes)), np.float32)
        listeners = keras.callbacks.CallbackList(callbacks, model=self)
        listeners.on_predict_begin()
        for number, (place, block, _) in enumerate(self.score_batches(features)):
            scores[place] = block
            listeners.on_predict_batch_end(number, {"outputs": block})
        listeners.on_predict_end()
        return scores

    def predict_on_batch(self, x: Any) -> np.ndarray:
        return self.predict(x)

    def classify(self, x: Any, top_k: int = 1, among: str | Sequence[str] = "all") -> pd.DataFrame:
        """Each row's likeliest classes, as `input`, `rank`, `class`, `probability` and `known`."""
        return pd.concat(scoring.rank_batches(self, [x], top_k, among), ignore_index=True)

    def explain(self, x: Any) -> pd.DataFrame:
        """Which attributes favour the winner over the runner-up for one row, strongest first.

        An attribute's `support` is how much of the winner's lead is lost when the two classes
        swap their values of it. The other two columns, named after the classes, are those values.
        """
        features = np.asarray(self.read_features(x), np.float32)
        if not self.classes.has_attributes or not self.trained.any():
            raise InputError("explain weighs attributes, and this model has learnt from none.")
        if len(features) != 1:
            raise InputError(f"explain takes one row. Received {len(features)}.")
        return attribute_support(self, features)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = 0,
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **_: Any,
    ) -> Any:
        """The figures in `metrics_names`, as fractions. `loss` is the cross-entropy."""
        self.require_fitted()
        _refuse_weights(sample_weight)
        if not isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = keras.callbacks.CallbackList(callbacks, model=self)
        callbacks.on_test_begin()
        self.reset_metrics()
        rows = self.read_rows(x, y, steps, batch_size)
        figures: dict[str, Any] = scoring.evaluate_rows(self, rows)[1]
        for metric in super().metrics:
            if metric.name == "compile_metrics":
                figures |= {name: float(value) for name, value in metric.result().items()}
        if self.transductive or len(self.pile_hashes):
            figures["transductive"] = self.has_met(rows.features)
        callbacks.on_test_end(figures)
        return figures if return_dict else list(figures.values())

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        return self.evaluate(x, y, sample_weight=sample_weight, return_dict=return_dict)

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        compiled = [metric for metric in super().metrics if metric.name == "compile_metrics"]
        return [scoring.named_figures(), *compiled]

    @property
    def metrics_names(self) -> list[str]:
        others = [name for metric in self.metrics[1:] if metric.built for name in metric.result()]
        marks = ["transductive"] if self.transductive or len(self.pile_hashes) else []
        return [*scoring.EVALUATED, *others, *marks]

    def reset_metrics(self) -> None:
        for metric in filter(None, [*super().metrics, self.fitter.terms]):
            metric.reset_state()

    def get_metrics_result(self) -> dict[str, Any]:
        """The training logs. Metrics given to `compile` need scores, which only `evaluate` has."""
        return self.fitter.terms.result() if self.fitter.terms else {}

    # Fitting.

    @property
    def has_loss(self) -> bool:
        return type(self).loss_terms is not ZeroShotModel.loss_terms

    @property
    def planned_epochs(self) -> int:
        """How long `fit` trains unless it is told."""
        if not self.has_loss:
            return 0
        return 10 if self.settings.epochs is None else self.settings.epochs

    def adapt(self, x: Any, y: Any = None) -> None:
        """Takes from training rows all that needs no gradient. The first `fit` does this itself."""
        if self.width:
            raise InputError("The model is already adapted. For other data, make a new model.")
        self.fitter.take_rows(self.read_rows(x, y))
        self.fitter.fit_head()

    def calibrate(self, x: Any, y: Any = None, callbacks: Sequence[Any] = ()) -> Calibration:
        """Fits the offset and temperature on validation folds. `fit` does this itself.

        On each fold a twin trains, with `callbacks`, for as many epochs as this model has or,
        before it has trained at all, as it will.
        """
        self.fitter.take_rows(self.read_rows(x, y))
        return self.fitter.calibrate(
            int(self.epochs_done.numpy()) or self.planned_epochs, callbacks
        )

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        verbose: Any = "auto",
        callbacks: Sequence[Any] | None = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        unlabelled: Any = None,
        **options: Any,
    ) -> keras.callbacks.History:
        """As Keras's `fit`. `epochs`, `batch_size` and the optimiser default to the settings.

        Any `unlabelled` rows go to `add_unlabelled` at the end, unless an axiom reads them.
        """
        _refuse_weights(options.pop("sample_weight", None), options.pop("class_weight", None))
        callbacks, steps, stream = list(callbacks or []), options.get("steps_per_epoch"), None
        if x is None and unlabelled is not None and not self.width:
            unlabelled = inputs.read_features(self._first_input(unlabelled), self.source, 0)
            x, y = unlabelled[:0], np.zeros(0, int)
        if isinstance(x, batches.BATCHED):
            gathered = batches.first_batches(x, steps, whole=True)
            stream, batch_size = (
                x if isinstance(x, batches.REPEATABLE) else None,
                len(gathered[0][0]),
            )
            x, y = batches.features_of(gathered), batches.labels_of(gathered)
        rows, validation = self.read_rows(x, y), None
        if validation_data is not None:
            pair = (
                (validation_data, None)
                if isinstance(validation_data, batches.BATCHED)
                else validation_data
            )
            size = options.pop("validation_batch_size", None) or batch_size
            validation = self.read_rows(*pair[:2], options.pop("validation_steps", None), size)
        elif validation_split:
            if stream is not None or not 0 < validation_split < 1:
                raise InputError("validation_split must lie between 0 and 1, and needs arrays.")
            rows, validation = map(rows.take, last_of_each_class(rows.labels, validation_split))
        self.fitter.take_rows(rows, batch_size=batch_size, steps_per_epoch=steps)

        epochs = self.planned_epochs if epochs is None or not self.has_loss else epochs
        epochs = epochs if self.trained.any() else 0
        if epochs and unlabelled is not None and self.trains_on_unlabelled(unlabelled):
            unlabelled = None
        if epochs:
            if stream is None:
                data = self.fitter.batches(shuffle)
            else:
                kept = np.where(self.trained[rows.labels], rows.labels, -1)
                data = batches.relabelled(
                    stream, self.width, dict(zip(y.tolist(), kept, strict=True))
                )
            self.prepare_to_train()
            super().fit(
                data.repeat() if steps else data,
                epochs=epochs,
                verbose=verbose,
                callbacks=[fitting.KeepUp(callbacks), *callbacks],
                validation_data=validation and (np.asarray(validation.features), validation.labels),
                shuffle=False,
                **options,
            )
        self.fitter.catch_up()  # A callback may have restored earlier weights.
        if unlabelled is not None:
            self.add_unlabelled(unlabelled)
        return (
            self.history if epochs or self.is_twin else self.fitter.one_pass(validation, callbacks)
        )

    def trains_on_unlabelled(self, unlabelled: Any) -> bool:
        """Keeps the rows for the loss, if that reads any."""
        return False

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

    def prepare_to_train(self) -> None:
        if self.fitter.terms is None:
            labels = tf.constant(np.flatnonzero(self.trained)[:2], tf.int32)
            terms = self.loss_terms(tf.zeros((2, self.width)), labels, tf.constant([0, 0]))
            if "loss" not in terms:
                raise InputError(f"loss_terms must return a 'loss'. Received {listing(terms)}.")
            self.fitter.terms = devices.alone(lambda: objective.Terms(list(terms)))
        if not self.compiled:
            self.compile()
        if not self.optimizer.built:
            with devices.scope(self.strategy):
                self.optimizer.build(self.trainable_weights)

    @property
    def terms(self) -> objective.Terms | None:
        return self.fitter.terms

    def train_step(self, data: tuple[tf.Tensor, ...]) -> dict[str, tf.Tensor]:
        return objective.train_step(self, tf.cast(data[0], tf.float32), data[1])

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """One step, and its loss terms. A model that has seen no rows is adapted to these."""
        _refuse_weights(sample_weight, class_weight)
        if not self.width:
            self.adapt(x, y)
        rows = self.read_rows(x, y)
        self.fitter.require_seen(rows.labels, self.trained)
        self.prepare_to_train()
        self.reset_metrics()
        logs = super().train_on_batch(
            np.asarray(rows.features), np.asarray(rows.labels), return_dict=True
        )
        logs = {name: float(logs[name]) for name in self.get_metrics_result()}
        return logs if return_dict else list(logs.values())

    # New evidence.

    def add_classes(
        self,
        names: Sequence[str],
        attributes: Any = None,
        parents: Mapping[str, str | Sequence[str]] | None = None,
    ) -> None:
        """Appends unseen classes. No weight changes, and neither do the other classes' scores.

        Args:
            names: The new classes.
            attributes: `[new classes, attributes]`, on the scale of the training attributes, in
                any form that `Classes` takes.
            parents: For some or all of the new classes, their parents in the model's graph.
        """
        self.require_fitted()
        classes = self.classes.extended(names, attributes, parents)
        classes.require_evidence(np.arange(len(classes)) < len(self.classes))
        self.adopt_classes(classes)

    def adopt_classes(self, classes: Classes) -> None:
        """Takes `classes`, which are the present ones and then any more."""
        before, count = len(self.classes), len(classes) - len(self.classes)
        if count:
            self.classes, self.fitter.validation = classes, None
            self.seen, self.trained = (
                np.pad(self.seen, (0, count)),
                np.pad(self.trained, (0, count)),
            )
            classes.warn_of_lookalikes(self.seen, among=classes.names[before:])
            self.describe_classes()
            self.head.grow(count)
            self.head.weigh_descriptions(self.trained, classes.described)
            self.follow_head(np.arange(len(classes)) >= before)
            self.forget_compiled()

    def add_examples(self, x: Any, y: Any = None) -> None:
        """Moves prototypes towards labelled rows. No weight changes, and no training row is needed.

        A name that the model lacks becomes a class, with no description. In the figures, a class
        that was unseen stays so.
        """
        self.require_fitted()
        if isinstance(x, batches.BATCHED):
            gathered = batches.first_batches(x, None)
            x, y = batches.features_of(gathered), batches.labels_of(gathered)
        classes = self.classes.with_classes_of(y)
        rows = inputs.read_rows(x, y, classes, self.source, self.width)
        if not len(rows):
            raise InputError("There are no examples to add.")
        self.adopt_classes(classes)
        found = class_sums(rows, self.embed_examples, len(classes))
        self.head.add(found)
        self.follow_head(found.counts > 0)

    def add_unlabelled(self, x: Any) -> None:
        """Moves prototypes towards the rows that seem theirs, in a pile that may hold anything.

        `x` is features, batches of them, or a function that gives blocks of them afresh.
        """
        self.require_fitted()
        blocks, hashes = inputs.repeatable_blocks(x, self.source, self.width), [self.pile_hashes]

        def remembered() -> Iterator[np.ndarray]:
            for block in blocks():
                hashes.append(evidence.row_hashes(block))
                yield block

        found = evidence.read_pile(self, remembered)
        self.head.add(found)
        self.follow_head(~self.trained)
        self.pile_hashes = np.unique(np.concatenate(hashes))

    def has_met(self, features: Any) -> bool:
        """Whether figures on these rows are transductive, as the model was given some of them."""
        if self.transductive or not len(self.pile_hashes):
            return self.transductive
        hashes = (evidence.row_hashes(block) for _, block in chunks(features))
        return any(np.isin(block, self.pile_hashes).any() for block in hashes)

    def forget_compiled(self) -> None:
        """Compiled functions hold the variables that they were traced with."""
        self._scorer, self.train_function = scoring.CompiledScorer(self), None

    # Saving.

    def states(self) -> list[State]:
        return [layer for layer in self._flatten_layers() if isinstance(layer, State)]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """As Keras's. Variables whose shapes follow the data take those of `weights`."""
        if len(weights) == len(self.weights):
            given = dict(zip(map(id, self.weights), weights, strict=True))
            for layer in self.states():
                layer.store(**{variable.name: given[id(variable)] for variable in layer.weights})
            self.forget_compiled()
        super().set_weights(weights)

    def export(self, filepath: Any, format: str = "tf_saved_model", **options: Any) -> Any:
        """As Keras's. The endpoint `serve` takes features, and gives calibrated scores."""
        self.require_fitted()
        options.setdefault("input_signature", [tf.TensorSpec((None, self.width), tf.float32)])
        return super().export(filepath, format, **options)

    def get_config(self) -> dict[str, Any]:
        return self.settings.as_dict() | {
            "name": self.name,
            "seed": self.seed,
            "format_version": FORMAT_VERSION,
            "classes": self.classes.get_config(),
            "source": dataclasses.asdict(self.source),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        others = dict(config)
        version = check_format(others.pop("format_version"), "This model")
        classes = Classes.from_config(others.pop("classes"))
        source = Source.from_config(others.pop("source"))
        return cls(classes, source=source, **cls.SETTINGS.migrated(others, version))

    def get_build_config(self) -> dict[str, Any] | None:
        masks = {name: np.flatnonzero(getattr(self, name)).tolist() for name in ("seen", "trained")}
        return (
            {"width": self.width, "chosen": self.chosen.as_dict(), **masks} if self.width else None
        )

    def build_from_config(self, config: dict[str, Any]) -> None:
        self.width, everyone = config["width"], np.arange(len(self.classes))
        if "seen" in config:
            self.seen = np.isin(everyone, config["seen"])
            self.trained = np.isin(everyone, config.get("trained", config["seen"]))
        self.chosen = self.settings.replace(**config.get("chosen", {}))
        with devices.scope(self.strategy), float32_layers(), fitting.seeded_initializers(self.seed):
            self.build((None, self.width))
            # A layer that is not built yet takes its shapes from a call.
            if not all(layer.built for layer in self.layers):
                self.embed_examples(tf.zeros((1, self.width)))
                self.embed_classes(self.describe(self.classes.attributes[:1], np.zeros(1, int)))

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        store["transductive"] = np.array(self.transductive)
        store["pile_hashes"] = self.pile_hashes
        if self.calibration:
            self.calibration.save(store)

    def load_own_variables(self, store: Any) -> None:
        values = {name: np.asarray(store[name]) for name in list(store.keys())}
        self.transductive = bool(values["transductive"])
        self.calibration = Calibration.load(values, self.seen)
        if "epochs_done" in values:
            self.migrate_format_1(values, store)
        else:
            self.pile_hashes = values["pile_hashes"]
            super().load_own_variables({k: v for k, v in values.items() if k.isdigit()})
        self.forget_compiled()

    def migrate_format_1(self, values: dict[str, np.ndarray], store: Any) -> None:
        """Format 1 kept outside its variables what the head and the calibrator now hold."""
        self.epochs_done.assign(values["epochs_done"])
        if self.calibration:
            offset, temperature = self.calibration.offset, self.calibration.temperature
            self.calibrator.store(offset=offset, temperature=temperature)
        if self.width:
            self.describe_classes()
        for layer in self.states():
            layer.is_migrated = True


def _refuse_weights(*weights: Any) -> None:
    if any(weight is not None for weight in weights):
        raise InputError("These models take no sample_weight or class_weight.")
