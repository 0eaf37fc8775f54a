"""The one cross-validation, which serves the search, calibration, the estimate and `tune`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from common.data.arrays import chunks
from common.data.dataset import Rows
from common.evaluation.calibration import Calibration, HeldOut, best_temperature
from common.evaluation.folds import Fold, balanced_sample, fold_count, validation_folds
from common.evaluation.metrics import Verdicts
from common.layers.geometry import lengths
from common.settings import ZeroShotSettings

_SOLVED_ROWS = 8_000  # A closed form is validated on about this many rows at most.
_HELD_OUT_ROWS, _HELD_OUT_SCORES = 5_000, 2**23  # in each fold, at most
_ROOM = 2  # A known row's point may be this many times as long as nearly all held-out ones.


class FoldModel(NamedTuple):
    """A twin fitted on one fold, with that fold's held-out rows as it embeds them."""

    twin: Any
    points: tf.Tensor
    labels: np.ndarray

    def scores(self, among: np.ndarray) -> HeldOut:
        """Before calibration, for the classes in the mask `among`."""
        classes, twin = np.flatnonzero(among), self.twin
        step = -(-len(self.labels) * len(classes) // _HELD_OUT_SCORES)
        points = self.points if step == 1 else self.points[::step]
        scores = twin.score_points(points, twin.class_table(calibrated=False).take(classes)).numpy()
        labels = np.searchsorted(classes, self.labels[::step])
        return HeldOut(scores, labels, twin.trained[among], classes)

    def squared_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """How far rows lie from their prototypes: those of trained classes, and the others."""
        misses = self.points - tf.gather(self.twin.prototypes(), self.labels)
        errors, trained = (
            tf.reduce_sum(tf.square(misses), 1).numpy(),
            self.twin.trained[self.labels],
        )
        return errors[trained], errors[~trained]


def embedded(model: Any, rows: Rows) -> FoldModel:
    blocks = [model.embed_examples(tf.constant(block)) for _, block in chunks(rows.features)]
    return FoldModel(model, tf.concat(blocks, axis=0), rows.labels)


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

    @property
    def measures_harmonic(self) -> bool:
        """Whether the folds hold out rows of both kinds, as a search needs."""
        kinds = [np.isin(self.rows.labels[fold.held_out], fold.unseen) for fold in self.folds]
        return bool(kinds) and all(kind.any() and not kind.all() for kind in kinds)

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
        settings = settings.replace(few_rows=0)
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
                twin.fitter.catch_up()
                scores = embedded(twin, held_out).scores(self.among)
                estimate = Calibration.fit([scores], twin.settings.offset).estimate
                logs |= {f"val_{name}": value for name, value in (estimate or {}).items()}

        return keras.callbacks.LambdaCallback(on_epoch_end=log_figures)

    def verdicts(self, number: int, settings: ZeroShotSettings) -> Verdicts:
        """For the search, in which only the training classes compete."""
        return self.fold_model(number, settings, self.epochs).scores(self.among).verdicts()

    def calibration(
        self, settings: ZeroShotSettings, epochs: int, callbacks: Sequence[Any] = ()
    ) -> Calibration:
        """Where there are no folds, only the temperature is fitted, on the training rows."""
        if not self.folds:
            sample = self.rows.take(balanced_sample(self.rows.labels, _HELD_OUT_ROWS))
            scores, labels, *_ = embedded(self.model, sample).scores(self.among)
            return Calibration(settings.offset or 0.0, best_temperature([scores], [labels]))
        if (settings, epochs) not in self._calibrations:
            folds = (
                self.fold_model(n, settings, epochs, callbacks) for n in range(len(self.folds))
            )
            self._calibrations[settings, epochs] = self._calibrate(folds, settings)
        return self._calibrations[settings, epochs]

    def trust(self, settings: ZeroShotSettings) -> float:
        """The share of the folds' offset to use. It is less than 1 only if 0 is a fair guess."""
        return 1.0

    def _calibrate(self, folds: Iterator[FoldModel], settings: ZeroShotSettings) -> Calibration:
        real, random = ~self.model.seen, np.random.default_rng(self.model.seed)
        tasks, errors, sizes = [], [], []
        for fold in folds:
            tasks += _as_the_real_task(fold.scores(self.among | real), real, random)
            errors.append(fold.squared_errors())
            sizes.append(lengths(fold.points).numpy())
        of_trained, of_others = map(np.concatenate, zip(*errors, strict=True))
        return dataclasses.replace(
            Calibration.fit(tasks, settings.offset, self.trust(settings)),
            longest=_ROOM * float(np.quantile(np.concatenate(sizes), 0.99)),
            description_strength=_description_strength(of_trained, of_others),
            unseen=int(real.sum()),
        )


def _as_the_real_task(
    fold: HeldOut, real: np.ndarray, random: np.random.Generator
) -> list[HeldOut]:
    """Parts of a fold, in each of which as many unseen classes compete as in the `real` mask.

    The classes that play unseen are dealt into groups of that size, and the really unseen ones,
    whose prototypes need no rows, fill up the last.
    """
    is_real, size = real[fold.classes], int(real.sum())
    playing = random.permutation(np.flatnonzero(~fold.seen & ~is_real))
    if not size or not len(playing):
        return [fold]
    count = -(-len(playing) // size)
    rivals = np.r_[playing, random.permutation(np.flatnonzero(is_real))]
    group_of_class = np.zeros(len(fold.seen), int)
    group_of_class[playing] = np.arange(len(playing)) // size
    any_group = random.integers(count, size=len(fold.labels))
    group_of_row = np.where(fold.seen[fold.labels], any_group, group_of_class[fold.labels])
    parts = []
    for group in np.unique(group_of_row):
        columns = np.sort(
            np.r_[np.flatnonzero(fold.seen), rivals[group * size : (group + 1) * size]]
        )
        rows = group_of_row == group
        labels = np.searchsorted(columns, fold.labels[rows])
        parts.append(
            HeldOut(
                fold.scores[rows][:, columns], labels, fold.seen[columns], fold.classes[columns]
            )
        )
    return parts


def _description_strength(of_trained: np.ndarray, of_others: np.ndarray) -> float | None:
    """How many examples a description is worth, from the rows' squared errors.

    In theory it is the variance within a class over that of a description's miss. Rows lie
    mostly along few directions, though, and then a small ratio trusts one example too much.
    """
    if not len(of_trained) or not len(of_others):
        return None
    noise = max(float(of_trained.mean()), 1e-12)
    ratio = noise / max(float(of_others.mean()) - noise, noise / 25)
    return max(ratio, 4 * ratio**0.5)
