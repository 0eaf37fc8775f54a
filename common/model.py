"""The Keras face of every zero-shot model: the calls that users make."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from common import fitting, objective, updating
from common.data.alignment import in_row_order
from common.data.classes import Classes
from common.data.dataset import Rows
from common.data.facts import check_rules
from common.data.hashes import shares_rows
from common.data.source import Source
from common.errors import InputError
from common.evaluation import scoring
from common.evaluation.calibration import Calibration
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.explanation import explanation
from common.evaluation.metrics import FIGURES
from common.evaluation.ranking import rank_batches
from common.evaluation.search import Search
from common.evaluation.suggestions import suggestions
from common.limits import check_memory
from common.readers import batches, inputs
from common.readers.fit_arguments import read_arguments
from common.replicated import watches_batches
from common.saving import SavableModel
from common.scoring.scorer import Scored
from common.scoring.table import ClassTable
from common.settings import FALSE_ALARMS, ZeroShotSettings


class ZeroShotModel(SavableModel):
    """Recognises classes from their descriptions, and from whatever rows they have.

    A subclass says where a description points (`embed_classes`) and how that is learnt
    (`loss_terms` or `solve`), and makes its layers in Keras's `build`. See docs/models.md.

    Args:
        classes: Names, attributes and graph of all classes, seen and unseen.
        recipe: `tuned` or `paper`.
        seed: Fixes the initial weights, the folds, the shuffling and every draw.
        source: Where the features come from, such as `data.source`.
        **settings: Changes to the recipe.
    """

    VALIDATION: ClassVar[type[CrossValidation]] = CrossValidation  # on which a `GRID` is searched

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
        given = self.SETTINGS.from_recipe(recipe).replace(**settings)
        super().__init__(classes, given, seed, source or Source(), name)
        self.fitter = fitting.Fitter(self)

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

    # Training.

    def choose_settings(self, rows: Rows) -> ZeroShotSettings:
        """By default, searches the `GRID`."""
        grid = self.SETTINGS.GRID
        start = self.settings.filled(**{k: values[len(values) // 2] for k, values in grid.items()})
        if start == self.settings:
            return start
        self.fitter.validation = self.VALIDATION(self, rows, self.planned_epochs)
        self.fitter.choice = search = Search(self.fitter.validation, self.settings, start)
        return search.sweep(grid, neighbours_only=True)

    def adapt(self, x: Any, y: Any = None) -> None:
        """Takes from training rows all that needs no gradient. The first `fit` does this itself."""
        if self.width:
            raise InputError("The model is already adapted. For other data, make a new model.")
        self.fitter.take_rows(self.read_rows(x, y))
        self.fitter.fit_head()

    def calibrate(self, x: Any, y: Any = None, callbacks: Sequence[Any] = ()) -> Calibration:
        """Fits the offset and temperature on validation folds. `fit` does this itself.

        On each fold a clone trains, with `callbacks`, for as many epochs as this model has or,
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
        inputs.refuse_weights(options.pop("sample_weight", None), options.pop("class_weight", None))
        callbacks, steps = list(callbacks or []), options.get("steps_per_epoch")
        scoring.direct_monitors(callbacks)
        if x is None and unlabelled is not None and not self.width:
            unlabelled = inputs.read_features(self._first_input(unlabelled), self.source, 0)
            x, y = unlabelled[:0], np.zeros(0, int)
        given = read_arguments(
            self.read_rows, x, y, batch_size, validation_data, validation_split, options
        )
        self.fitter.take_rows(given.rows, batch_size=given.batch_size, steps_per_epoch=steps)

        epochs = self.planned_epochs if epochs is None or not self.has_loss else epochs
        epochs = epochs if self.trained.any() else 0
        if epochs and unlabelled is not None and self.trains_on_unlabelled(unlabelled):
            unlabelled = None
        if epochs:
            data = self.fitter.batches(given, shuffle)
            self.prepare_to_train()
            is_watched = steps or given.stream is not None or watches_batches(callbacks)
            with self.steps_at_once(0 if is_watched else len(data)):
                super().fit(
                    data.repeat() if steps else data,
                    epochs=epochs,
                    verbose=verbose,
                    callbacks=[fitting.KeepUp(self.fitter, callbacks), *callbacks],
                    validation_data=given.validation_arrays,
                    shuffle=False,
                    **options,
                )
        self.fitter.catch_up()  # A callback may have restored earlier weights.
        if unlabelled is not None:
            self.add_unlabelled(unlabelled)
        return (
            self.history
            if epochs or self.is_clone
            else self.fitter.one_pass(given.validation, callbacks)
        )

    def trains_on_unlabelled(self, unlabelled: Any) -> bool:
        """Keeps the rows for the loss, if that reads any."""
        return False

    def prepare_to_train(self) -> None:
        self.fitter.prepare_to_train()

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
        inputs.refuse_weights(sample_weight, class_weight)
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

    # Answers.

    def score_batches(self, x: Any, table: ClassTable | None = None) -> Iterator[Scored]:
        """Calibrated scores a block of rows at a time, in bounded memory."""
        return self.scorer.blocks(self.read_features(x), table)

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

    def classify(
        self,
        x: Any,
        top_k: int = 1,
        among: str | Sequence[str] = "all",
        precision: float | None = None,
        false_alarms: float = FALSE_ALARMS,
    ) -> pd.DataFrame:
        """Each row's likeliest classes, as `input`, `rank`, `class` and `probability`.

        `novelty` is the share of held-out rows that looked more familiar, and a row is `known`
        unless that is within `false_alarms` of 1. With no such rows, they are NaN and None.
        A `precision` adds `answer`: the finest class or node that is that reliable, or "".
        """
        parts = rank_batches(self, [self.read_features(x)], top_k, among, precision, false_alarms)
        return pd.concat(parts, ignore_index=True)

    def suggest(self, x: Any, count: int = 20) -> pd.DataFrame:
        """The rows most worth a label, best first, as `input`, `class` and `probability`.

        `x` is as for `add_unlabelled`. Rows that the model has a label for are left out.
        """
        scorer, blocks = self.scorer, inputs.repeatable_blocks(x, self.source, self.width)
        return suggestions(scorer, blocks(), count, self.labelled_hashes, self.classes.names)

    def explain(self, x: Any) -> pd.DataFrame:
        """Splits the winner's lead over the runner-up for one row, which `support` adds up to.

        It has a line for each attribute and each fact of their rules, and one for the rest,
        strongest first. The next two columns are the two classes' values, and the others split
        the `support` by conjunct.
        """
        features = np.asarray(self.read_features(x), np.float32)
        if len(features) != 1:
            raise InputError(f"explain takes one row. Received {len(features)}.")
        return explanation(self, features)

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
        inputs.refuse_weights(sample_weight)
        if not isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = keras.callbacks.CallbackList(callbacks, model=self)
        callbacks.on_test_begin()
        self.reset_metrics()
        rows = self.read_rows(x, y, steps, batch_size)
        figures: dict[str, Any] = scoring.evaluate_rows(self, rows).figures
        for metric in self.metrics:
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
        return [metric for metric in super().metrics if metric.name == "compile_metrics"]

    @property
    def metrics_names(self) -> list[str]:
        others = [name for metric in self.metrics if metric.built for name in metric.result()]
        marks = ["transductive"] if self.transductive or len(self.pile_hashes) else []
        return [*scoring.EVALUATED, *others, *marks]

    def reset_metrics(self) -> None:
        for metric in filter(None, [*super().metrics, self.fitter.terms]):
            metric.reset_state()

    def get_metrics_result(self) -> dict[str, Any]:
        """The training logs. Metrics given to `compile` need scores, which only `evaluate` has."""
        return self.fitter.terms.result() if self.fitter.terms else {}

    # Later evidence.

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
        if len(classes) > len(self.classes):
            check_rules(classes, self.source.feature_names)
            self.fitter.validation = None
            updating.grow(self, classes)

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
        updating.add_examples(self, rows)

    def add_unlabelled(self, x: Any) -> None:
        """Moves prototypes towards the rows that seem theirs, in a pile that may hold anything.

        `x` is features, batches of them, or a function that gives blocks of them afresh.
        """
        self.require_fitted()
        blocks = inputs.repeatable_blocks(x, self.source, self.width)
        updating.add_pile(self, blocks, self.fitter.pile_worth)

    def relocate(self, backbones: str | Path | Sequence[str | Path]) -> None:
        """Says where its pretrained models now are: in folders, or at `hf://NAME@REVISION`."""
        updating.relocate(self, backbones)

    @property
    def is_few_shot(self) -> bool:
        """Whether it was given examples of a class that is unseen in the figures."""
        return bool((self.shown & ~self.seen).any())

    def has_met(self, features: Any) -> bool:
        """Whether figures on these rows are transductive, as the model was given some of them."""
        if self.transductive or not len(self.pile_hashes):
            return self.transductive
        return shares_rows(self.pile_hashes, features)

    # Input.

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
        if not self.source.feature_names and (items := inputs.raw_items(x, self.source)):
            source = self.source if self.source.backbone else None
            x, self.source = inputs.encoded(items, source, self.classes)
        elif self.source == Source():
            self.source = getattr(x, "made_by", None) or self.source
        self.source = inputs.with_feature_names(self.source, x)
        check_rules(self.classes, self.source.feature_names)
        self.classes = self.classes.embedded(self.source)
        return x
