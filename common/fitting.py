"""What `ZeroShotModel.fit` does around Keras's own: it keeps head and calibration up to date."""

from __future__ import annotations

import contextlib
import dataclasses
import random
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common import devices
from common.data.dataset import Rows
from common.data.hashes import remembered
from common.data.lookalikes import warn_of_lookalikes
from common.data.screening import sound_rows
from common.errors import InputError, listing
from common.evaluation.calibration import Calibration
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.folds import balanced_sample
from common.evaluation.scoring import evaluate_rows
from common.evaluation.search import Search
from common.limits import check_limit
from common.objective import StopWhenNotFinite, Terms
from common.readers import batches
from common.scoring.head import USUAL_STRENGTH
from common.scoring.moments import class_sums

# A class with this many rows always trains. With few classes, each teaches too much to be spared.
_FEW_ROWS, _VERY_FEW_ROWS, _SPARE_CLASSES = 15, 4, 20


class Fitter:
    """A model's training rows, and what follows from them. Keras neither tracks nor saves it.

    Attributes:
        rows: Those of the classes that train.
        few: Those of the other classes, which only the head receives.
        training: The further arguments of the latest `fit`, which twins must share.
        search: The one that chose the settings, if any did.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.rows: Any = None
        self.few: Any = None
        self.training: dict[str, Any] = {}
        self.validation: CrossValidation | None = None
        self.search: Search | None = None
        self.terms: Terms | None = None
        self._screened, self._sound = "", np.zeros(0, int)
        self._digest, self._head_made_for = "", tuple[Any, ...]()

    def take_rows(self, rows: Rows, batch_size: int | None = None, **training: Any) -> None:
        """The first rows decide the settings and the layers. A closed form is solved for any."""
        model, given, digest = self.model, rows, _digest(rows)
        if digest != self._screened:
            self._screened = digest
            names = model.source.feature_names
            self._sound = np.arange(len(rows)) if model.is_twin else sound_rows(rows, names)
        rows = rows if len(self._sound) == len(rows) else rows.take(self._sound)
        batch_size = (
            batch_size or model.settings.batch_size or int(np.clip(len(rows) // 32, 4, 256))
        )
        training = {"batch_size": batch_size, **{k: v for k, v in training.items() if v}}
        is_new = digest != self._digest
        if is_new or (training != self.training and model.planned_epochs):
            self.validation = None
        self.training, is_first = training, not model.width
        if is_first:
            self._sort_classes(rows.labels)
        self.require_seen(rows.labels, model.seen)
        trains = model.trained[rows.labels]
        self.rows = rows if trains.all() else rows.take(np.flatnonzero(trains))
        self.few = rows.take(np.flatnonzero(~trains))
        if is_first:
            chosen = model.choose_settings(self.rows)
            model.build_from_config({"width": rows.features.shape[1], "chosen": chosen.as_dict()})
            model.describe_classes()
        if is_new and not int(model.epochs_done.numpy()):
            with devices.scope(model.strategy):
                model.solve(self.rows)
            model.forget_compiled()
        if not model.head.counts.shape[0]:
            model.start_head(class_sums(self.rows, model.embed_examples, len(model.classes)))
        if is_new and not model.is_twin:
            model.labelled_hashes = remembered(model.labelled_hashes, given.features)
        self._digest = digest

    def _sort_classes(self, labels: np.ndarray) -> None:
        """A class trains if it has a description, and not far fewer rows than the others."""
        model, classes = self.model, self.model.classes
        counts = np.bincount(labels, minlength=len(classes))
        seen = counts > 0
        check_limit("seen classes", seen.sum())
        if model.starts_untrained(counts):
            model.seen = seen
            return
        if seen.sum() < 2:
            raise InputError(f"Training needs rows of two classes or more. Received {seen.sum()}.")
        least = model.settings.few_rows
        if least is None:
            least = min(np.quantile(counts[seen], 0.75) / 3, _FEW_ROWS)
            if (counts >= least).sum() < _SPARE_CLASSES:
                least = min(least, _VERY_FEW_ROWS)
        described = seen & (classes.described > 0)
        choices = (described & (counts >= least), described, seen)
        enough = min(3, max(described.sum(), 2))
        if not model.is_twin:
            classes.require_evidence(seen)
            warn_of_lookalikes(classes, seen)
        model.seen, model.trained = seen, next(mask for mask in choices if mask.sum() >= enough)

    def require_seen(self, labels: np.ndarray, mask: np.ndarray) -> None:
        if len(strangers := np.unique(labels[~mask[labels]])):
            names = listing(self.model.classes.names[label] for label in strangers)
            raise InputError(
                f"{names} had no rows, or too few to train on, when the model was adapted. "
                "Give them to add_examples, or make a new model."
            )

    def catch_up(self) -> None:
        """Makes the head and the calibration match the weights, if they do not."""
        model, epochs = self.model, int(self.model.epochs_done.numpy())
        made_for = (
            self._digest,
            epochs,
            int(model.optimizer.iterations.numpy()) if model.compiled else 0,
        )
        if self._head_made_for != made_for:
            self.fit_head()
            self._head_made_for = made_for
        if not model.is_twin:
            self.calibrate(epochs)

    def fit_head(self) -> None:
        model = self.model
        model.fit_head(self.rows)
        if len(self.few):
            counts, sums = class_sums(self.few, model.embed_examples, len(model.classes))
            counts = np.where(model.trained, model.head.counts, counts)
            model.head.store(
                counts=counts, sums=np.where(model.trained[:, None], model.head.sums, sums)
            )
            model.follow_head(model.seen & ~model.trained)

    def calibrate(self, epochs: int, callbacks: Sequence[Any] = ()) -> Calibration:
        model, made_for = self.model, f"{self._digest}, {epochs} epochs"
        if not model.trained.any():
            model.calibration = Calibration(0.0, model.untrained_temperature, made_for=made_for)
        if model.calibration is None or model.calibration.made_for != made_for:
            if self.validation is None or (epochs and not self.validation.training):
                self.validation = CrossValidation(model, self.rows, epochs, **self.training)
            if not self.validation.folds and epochs != int(model.epochs_done.numpy()):
                return Calibration(model.settings.offset or 0.0)  # It needs the trained model.
            found = self.validation.calibration(model.chosen, epochs, callbacks)
            model.calibration = dataclasses.replace(found, made_for=made_for)
        apply_calibration(model)
        return model.calibration

    def batches(self, shuffle: bool) -> tf.data.Dataset:
        """An epoch's order depends only on the seed and the epoch, so a resumed run repeats it."""
        model, count = self.model, len(self.rows)

        def order() -> np.ndarray:
            generator = np.random.default_rng([model.seed, int(model.epochs_done.numpy())])
            return generator.permutation(count) if shuffle else np.arange(count)

        return batches.shuffled_batches(self.rows, self.training["batch_size"], order)

    def one_pass(
        self, validation: Rows | None, callbacks: Sequence[Any]
    ) -> keras.callbacks.History:
        """To callbacks, a closed form is one epoch. Its logs are measured on a sample of rows."""
        model = self.model
        listeners = keras.callbacks.CallbackList(
            list(callbacks), add_history=True, model=model, verbose=0, epochs=1, steps=1
        )
        model.stop_training = False
        listeners.on_train_begin()
        listeners.on_epoch_begin(0)
        rows = self.rows if len(self.rows) else self.few
        sample, terms = rows.take(balanced_sample(rows.labels, 256)), {}
        if model.has_loss and len(self.rows):
            features, key = tf.constant(np.asarray(sample.features, np.float32)), [model.seed, 0]
            terms = model.loss_terms(features, tf.constant(sample.labels), tf.constant(key))
        elif len(sample):
            terms = {"loss": evaluate_rows(model, sample).figures["loss"]}
        logs = {name: float(value) for name, value in terms.items()}
        if validation:
            figures = model.evaluate(
                validation.features, validation.labels, callbacks=listeners, return_dict=True
            )
            logs |= {f"val_{name}": value for name, value in figures.items()}
        listeners.on_epoch_end(0, logs)
        listeners.on_train_end(logs)
        return model.history


def apply_calibration(model: Any) -> None:
    """Puts what validation found into the variables that scores read."""
    found = model.calibration or Calibration()
    names = ("offset", "temperature", "least_score", "longest")
    model.calibrator.store(**{name: getattr(found, name) for name in names})
    strength = model.chosen.description_strength or found.description_strength or USUAL_STRENGTH
    model.head.store(description_strength=strength)
    model.head.weigh_descriptions(model.trained, model.classes.described)


def _digest(rows: Rows) -> str:
    """Tells training sets apart, from all their labels and a few hundred of their rows."""
    sample = np.asarray(rows.features[:: max(1, len(rows) // 256)], np.float32)
    return f"{zlib.crc32(sample.tobytes() + rows.labels.astype('<i4').tobytes()):08x}"


@contextlib.contextmanager
def seeded_initializers(seed: int) -> Iterator[None]:
    """Keras draws the seed of an initializer that has none from Python's `random`."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


class KeepUp(StopWhenNotFinite):
    """Counts epochs, and brings the model up to date whenever it is validated or saved."""

    def __init__(self, others: Sequence[Any]) -> None:
        super().__init__()
        self._saves = any(isinstance(other, keras.callbacks.ModelCheckpoint) for other in others)
        self._open_epoch: int | None = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._open_epoch = epoch

    def on_test_begin(self, logs: Any = None) -> None:
        self._close_epoch()
        self.model.fitter.catch_up()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._close_epoch()
        if self._saves:
            self.model.fitter.catch_up()

    def _close_epoch(self) -> None:
        if self._open_epoch is not None:
            self.check(self._open_epoch)
            self.model.epochs_done.assign_add(1)
        self._open_epoch = None
