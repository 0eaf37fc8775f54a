"""The one cross-validation, which serves the search, calibration, the estimate and `tune`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from common.data.arrays import chunks
from common.data.dataset import Rows
from common.evaluation.calibration import Calibration, HeldOut
from common.evaluation.folds import Fold, balanced_sample, fold_count, validation_folds
from common.evaluation.metrics import Verdicts
from common.settings import ZeroShotSettings

_SOLVED_ROWS = 8_000  # A closed form is validated on about this many rows at most.
_HELD_OUT_ROWS = 5_000  # scored in each fold, at most


class FoldModel(NamedTuple):
    """A twin fitted on one fold, with that fold's held-out rows as it embeds them."""

    twin: Any
    points: tf.Tensor
    labels: np.ndarray


def embedded(model: Any, rows: Rows) -> FoldModel:
    blocks = [model.embed_examples(tf.constant(block)) for _, block in chunks(rows.features)]
    return FoldModel(model, tf.concat(blocks, axis=0), rows.labels)


def raw_scores(fold: FoldModel, among: np.ndarray) -> HeldOut:
    """Scores before calibration, for the classes in the mask `among`, numbered anew."""
    twin = fold.twin
    table = twin.class_table(calibrated=False).take(np.flatnonzero(among))
    scores = twin.score_points(fold.points, table).numpy()
    return HeldOut(scores, (among.cumsum() - 1)[fold.labels], twin.seen[among])


class CrossValidation:
    """Twins of a model, each fitted on one validation fold of its training rows.

    Args:
        epochs: How long the model trains, or 0 for a closed form.
        **training: Further arguments to each twin's `fit`.
    """

    def __init__(self, model: Any, rows: Rows, epochs: int, **training: Any) -> None:
        self.model, self.epochs, self.training = model, epochs, training
        self.among = np.bincount(rows.labels, minlength=len(model.classes)) > 0
        if not epochs and len(rows) > _SOLVED_ROWS:
            rows = rows.take(balanced_sample(rows.labels, _SOLVED_ROWS, model.seed, least=5))
        count = model.settings.folds
        if count is None:
            count = fold_count(self.among.sum(), trains=epochs > 0)
        self.rows = rows
        self.folds = [
            self._sampled(fold) for fold in validation_folds(rows.labels, count, model.seed)
        ]
        self._twins: dict[int, Any] = {}
        self._calibrations: dict[tuple[ZeroShotSettings, int], Calibration] = {}

    def _sampled(self, fold: Fold) -> Fold:
        kept = balanced_sample(self.rows.labels[fold.held_out], _HELD_OUT_ROWS, self.model.seed)
        return fold._replace(held_out=fold.held_out[kept])

    def fold_model(
        self,
        number: int,
        settings: ZeroShotSettings,
        epochs: int = 0,
        callbacks: Sequence[Any] = (),
    ) -> FoldModel:
        """A twin that has trained for fewer epochs goes on from there."""
        fold, twin = self.folds[number], self._twins.get(number)
        train, held_out = self.rows.take(fold.train), self.rows.take(fold.held_out)
        if twin is None or twin.settings != settings or int(twin.epochs_done) > epochs:
            twin = self._twins[number] = self.model.twin(settings, held_out=held_out)
        done = int(twin.epochs_done)
        if not twin.built or done < epochs:
            watchers = (
                [self._figure_logger(twin, held_out, epochs), *callbacks] if callbacks else []
            )
            options = {"epochs": epochs, "initial_epoch": done, "callbacks": watchers}
            twin.fit(train.features, train.labels, verbose=0, **options, **self.training)
        return embedded(twin, held_out)

    def _figure_logger(self, twin: Any, held_out: Rows, epochs: int) -> keras.callbacks.Callback:
        """Adds the fold's figures to the logs of five of its epochs."""

        def log_figures(epoch: int, logs: dict[str, float]) -> None:
            if (epoch + 1) % max(1, epochs // 5) == 0:
                twin.catch_up()
                scores = raw_scores(embedded(twin, held_out), self.among)
                estimate = Calibration.fit([scores], twin.settings.offset).estimate
                logs |= {f"val_{name}": value for name, value in (estimate or {}).items()}

        return keras.callbacks.LambdaCallback(on_epoch_end=log_figures)

    def verdicts(self, number: int, settings: ZeroShotSettings) -> Verdicts:
        return Verdicts.of(*raw_scores(self.fold_model(number, settings, self.epochs), self.among))

    def calibration(
        self, settings: ZeroShotSettings, epochs: int, callbacks: Sequence[Any] = ()
    ) -> Calibration:
        """Where there are no folds, only the temperature is fitted, on the training rows."""
        if not self.folds:
            sample = self.rows.take(balanced_sample(self.rows.labels, _HELD_OUT_ROWS))
            scores = raw_scores(embedded(self.model, sample), self.among)
            return Calibration.fit([scores], settings.offset)
        if (settings, epochs) not in self._calibrations:
            scores_of_folds = [
                raw_scores(self.fold_model(number, settings, epochs, callbacks), self.among)
                for number in range(len(self.folds))
            ]
            self._calibrations[settings, epochs] = Calibration.fit(scores_of_folds, settings.offset)
        return self._calibrations[settings, epochs]
