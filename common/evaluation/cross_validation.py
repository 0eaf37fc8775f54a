"""The one cross-validation, which serves the search, calibration, the estimate and `tune`."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from common.base import PrototypeModel
from common.data.arrays import chunks
from common.data.classes import Classes
from common.data.dataset import Rows
from common.evaluation.calibration import (
    Calibration,
    Fits,
    HeldOut,
    best_temperature,
    fair_offset,
)
from common.evaluation.folds import Fold, balanced_sample, fold_count, validation_folds
from common.evaluation.metrics import Outcomes
from common.layers.geometry import lengths
from common.scoring.table import Embedded
from common.settings import ZeroShotSettings

_SOLVED_ROWS = 8_000  # A closed form is validated on about this many rows at most.
_HELD_OUT_ROWS, _HELD_OUT_SCORES = 5_000, 2**23  # in each fold, at most
_LEAST_CLASSES = 8  # On fewer, a search finds only noise.


class FoldModel(NamedTuple):
    """A clone fitted on one fold, with that fold's held-out rows as it embeds them."""

    clone: PrototypeModel
    rows: Embedded
    labels: np.ndarray

    def scores(self, among: np.ndarray, rows: np.ndarray | None = None) -> HeldOut:
        """Before calibration, for the classes in the mask `among`, and for these rows or all."""
        classes, clone = np.flatnonzero(among), self.clone
        sample = self.sample(len(classes), rows)
        table = clone.class_table(offset=0.0).take(classes)
        scores = clone.score_points(sample.rows, table).numpy()
        return HeldOut(
            scores, np.searchsorted(classes, sample.labels), clone.trained[among], classes
        )

    def fits(self, among: np.ndarray) -> Fits:
        clone, rows, labels = self.sample(among.sum())
        table = clone.class_table().take(np.flatnonzero(among))
        best = clone.best_fit(rows, table)
        return Fits(best.numpy(), lengths(rows.points).numpy(), labels, ~clone.trained[labels])

    def sample(self, classes: int, rows: np.ndarray | None = None) -> FoldModel:
        """As many of these rows, or of all, as may be scored for so many classes."""
        chosen = np.arange(len(self.labels)) if rows is None else rows
        chosen = chosen[:: -(-len(chosen) * classes // _HELD_OUT_SCORES)]
        if len(chosen) == len(self.labels):
            return self
        return FoldModel(self.clone, self.rows.take(chosen), self.labels[chosen])

    def squared_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """How far rows lie from their prototypes: those of trained classes, and the others."""
        misses = self.rows.points - tf.gather(self.clone.prototypes(), self.labels)
        errors, trained = (
            tf.reduce_sum(tf.square(misses), 1).numpy(),
            self.clone.trained[self.labels],
        )
        return errors[trained], errors[~trained]


def embedded(model: PrototypeModel, rows: Rows) -> FoldModel:
    blocks = [model.embed(tf.constant(block)) for _, block in chunks(rows.features)]
    return FoldModel(model, Embedded.join(blocks), rows.labels)


class CrossValidation:
    """Clones of a model, each fitted on one validation fold of its training rows.

    Args:
        epochs: How long the model trains, or 0 for a closed form.
        folds: By default they are drawn by the model's seed.
        **training: Further arguments to each clone's `fit`.
    """

    def __init__(
        self,
        model: PrototypeModel,
        rows: Rows,
        epochs: int,
        folds: list[Fold] | None = None,
        **training: Any,
    ) -> None:
        self.model, self.epochs, self.training = model, epochs, training
        self.among = np.bincount(rows.labels, minlength=len(model.classes)) > 0
        self.rows = rows
        self.folds = self._drawn_folds() if folds is None else folds
        self._clones: dict[int, Any] = {}
        self._calibrations: dict[tuple[ZeroShotSettings, int], Calibration] = {}

    @property
    def needs_model(self) -> bool:
        """Whether `calibration` reads the model itself, which must then have trained."""
        return not self.folds

    def _drawn_folds(self) -> list[Fold]:
        seed, count = self.model.seed, self.model.settings.folds
        if not self.epochs and len(self.rows) > _SOLVED_ROWS:
            self.rows = self.rows.take(balanced_sample(self.rows.labels, _SOLVED_ROWS, seed, 5))
        if count is None:
            count = fold_count(int(self.among.sum()), trains=self.epochs > 0)
        return [self._sampled(fold) for fold in validation_folds(self.rows.labels, count, seed)]

    def _sampled(self, fold: Fold) -> Fold:
        kept = balanced_sample(self.rows.labels[fold.held_out], _HELD_OUT_ROWS, self.model.seed)
        return fold._replace(held_out=fold.held_out[kept])

    def classes_of(self, number: int) -> Classes:
        """With those that play unseen in this fold described as vaguely as the real ones are."""
        classes, real = self.model.classes, np.flatnonzero(~self.model.seen)
        if not len(real):
            return classes
        playing = self.folds[number].unseen
        return classes.as_vague_as(
            playing, np.random.default_rng(number).choice(real, len(playing))
        )

    @property
    def measures_harmonic(self) -> bool:
        """Whether the folds hold out rows of both kinds, as a search needs."""
        kinds = [np.isin(self.rows.labels[fold.held_out], fold.unseen) for fold in self.folds]
        return bool(kinds) and all(kind.any() and not kind.all() for kind in kinds)

    @property
    def can_search(self) -> bool:
        return self.measures_harmonic and int(self.among.sum()) >= _LEAST_CLASSES

    def fold_model(
        self,
        number: int,
        settings: ZeroShotSettings,
        epochs: int = 0,
        callbacks: Sequence[Any] = (),
    ) -> FoldModel:
        """A clone that has trained for fewer epochs goes on from there."""
        fold, clone = self.folds[number], self._clones.get(number)
        train, held_out = self.rows.take(fold.train), self.rows.take(fold.held_out)
        settings = settings.replace(few_rows=0)
        if clone is None or clone.settings != settings or int(clone.epochs_done.numpy()) > epochs:
            clone = self._clones[number] = self.model.clone(
                settings, held_out, classes=self.classes_of(number)
            )
        done = int(clone.epochs_done.numpy())
        if not clone.built or done < epochs:
            watchers = (
                [self._figure_logger(clone, train, held_out, epochs), *callbacks]
                if callbacks
                else []
            )
            options = {"epochs": epochs, "initial_epoch": done, "callbacks": watchers}
            clone.fit(train.features, train.labels, verbose=0, **options, **self.training)
        return embedded(clone, held_out)

    def _figure_logger(
        self, clone: PrototypeModel, train: Rows, held_out: Rows, epochs: int
    ) -> keras.callbacks.Callback:
        """Adds the fold's figures to the logs of five of its epochs."""

        def log_figures(epoch: int, logs: dict[str, float]) -> None:
            if (epoch + 1) % max(1, epochs // 5) == 0:
                clone.fit_head(train)
                scores = embedded(clone, held_out).scores(self.among)
                estimate = Calibration.fit([scores], clone.settings.offset).estimate
                logs |= {f"val_{name}": value for name, value in (estimate or {}).items()}

        return keras.callbacks.LambdaCallback(on_epoch_end=log_figures)

    def outcomes(self, number: int, settings: ZeroShotSettings) -> Outcomes:
        """For the search, in which only the training classes compete."""
        return self.fold_model(number, settings, self.epochs).scores(self.among).outcomes()

    def calibration(
        self, settings: ZeroShotSettings, epochs: int, callbacks: Sequence[Any] = ()
    ) -> Calibration:
        """Where there are no folds, only the temperature is fitted, on the training rows."""
        if not self.folds:
            sample = self.rows.take(balanced_sample(self.rows.labels, _HELD_OUT_ROWS))
            scores, labels, *_ = embedded(self.model, sample).scores(self.among)
            return Calibration(
                settings.offset or 0.0, settings.temperature or best_temperature([scores], [labels])
            )
        if (settings, epochs) not in self._calibrations:
            folds = (
                self.fold_model(n, settings, epochs, callbacks) for n in range(len(self.folds))
            )
            self._calibrations[settings, epochs] = self._calibrate(folds, settings)
        return self._calibrations[settings, epochs]

    def _calibrate(self, folds: Iterator[FoldModel], settings: ZeroShotSettings) -> Calibration:
        real, random = ~self.model.seen, np.random.default_rng(self.model.seed)
        tasks, scaled, errors, fits = list[HeldOut](), list[HeldOut](), [], []
        for fold in folds:
            rivals = random.permutation(np.flatnonzero(real))
            scores = fold.scores(self.among | real)
            tasks += scores.with_rivals(rivals, len(rivals), random)
            # The balance depends on the ratio of unseen to seen classes, and a fold has fewer seen.
            in_ratio = int(np.ceil(real.sum() * fold.clone.trained.sum() / self.among.sum()))
            scaled += scores.with_rivals(rivals, in_ratio, random)
            errors.append(fold.squared_errors())
            fits.append(fold.fits(self.among | real))
        offset = settings.offset
        if offset is None:
            offset = fair_offset(Outcomes.join(task.outcomes() for task in scaled))
        of_trained, of_others = map(np.concatenate, zip(*errors, strict=True))
        found = Calibration.fit(tasks, offset, settings.temperature)
        found = found.with_reliability(tasks, self.model.classes, self.model.seen)
        return dataclasses.replace(
            found.with_familiarity(fits, self.model.seen),
            description_strength=_description_strength(of_trained, of_others),
            unseen=int(real.sum()),
        )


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
