"""What `ZeroShotModel.fit` does around Keras's own: it keeps head and calibration up to date."""

import contextlib
import dataclasses
import random
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import keras
import numpy as np
import tensorflow as tf

from common import devices, workers
from common.base import PrototypeModel
from common.data.dataset import Rows
from common.data.hashes import remembered
from common.data.lookalikes import warn_of_lookalikes
from common.data.sampling import Survey
from common.data.screening import sound_rows
from common.errors import InputError, listing
from common.evaluation.calibration import Calibration
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.folds import balanced_sample
from common.evaluation.pile_worth import Worth, measured_worth
from common.evaluation.scoring import evaluate_rows
from common.limits import check_limit
from common.objective import StopWhenNotFinite, Terms
from common.readers import batches
from common.readers.fit_arguments import Given
from common.scoring.head import USUAL_STRENGTH
from common.scoring.moments import class_sums


class Choice(Protocol):
    """How a model's settings were chosen: by a search, or by training them."""

    best: Any

    @property
    def is_possible(self) -> bool:
        """Whether the rows allowed it to measure H."""

    @property
    def curve(self) -> list[dict[str, float]]:
        """What TensorBoard shows of each step."""

    def figures(self, settings: Any) -> dict[str, float]:
        """On the held-out rows."""


class Fitter:
    """A model's training rows, and what follows from them. Keras neither tracks nor saves it.

    Attributes:
        rows: Those of the classes that train.
        few: Those of the other classes, which only the head receives.
        training: The further arguments of the latest `fit`, which clones must share.
        choice: How the settings were chosen, if any was left to the data.
    """

    def __init__(self, model: PrototypeModel) -> None:
        self.model = model
        self.rows: Any = None
        self.few: Any = None
        self.training: dict[str, Any] = {}
        self.validation: CrossValidation | None = None
        self.choice: Choice | None = None
        self.terms: Terms | None = None
        self._survey: Survey | None = None
        self._screened, self._sound = "", np.zeros(0, int)
        self._digest, self._head_made_for = "", tuple[Any, ...]()

    @property
    def survey(self) -> Survey:
        """Of `rows`."""
        self._survey = self._survey or Survey.of(self.rows)
        return self._survey

    def take_rows(self, rows: Rows, batch_size: int | None = None, **training: Any) -> None:
        """The first rows decide the settings and the layers. A closed form is solved for any."""
        model, given, digest = self.model, rows, _digest(rows)
        if digest != self._screened:
            self._screened = digest
            names = model.source.feature_names
            self._sound = np.arange(len(rows)) if model.is_clone else sound_rows(rows, names)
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
        self._survey = None
        if is_first:
            model.build_from_config({"width": rows.features.shape[1], "chosen": self._chosen()})
            model.describe_classes()
        if is_new and not int(model.epochs_done.numpy()):
            with devices.scope(model.strategy):
                model.solve(self.rows)
            model.forget_compiled()
        if not model.head.counts.shape[0]:
            model.start_head(class_sums(self.rows, model.embed_examples, len(model.classes)))
        if is_new and not model.is_clone:
            model.labelled_hashes = remembered(model.labelled_hashes, given.features)
        self._digest = digest

    def _chosen(self) -> dict[str, Any]:
        """Workers that will train together must agree, so only their chief chooses."""

        def choose() -> dict[str, Any]:
            return self.model.choose_settings(self.rows).as_dict()

        return workers.from_chief(choose) if self.model.planned_epochs else choose()

    def _sort_classes(self, labels: np.ndarray) -> None:
        model, counts = self.model, np.bincount(labels, minlength=len(self.model.classes))
        check_limit("seen classes", int((counts > 0).sum()))
        model.seen, model.trained = counts > 0, model.classes_that_train(counts)
        if model.trained.any() and not model.is_clone:
            model.classes.require_evidence(model.seen)
            warn_of_lookalikes(model.classes, model.seen)

    def prepare_to_train(self) -> None:
        model = self.model
        if self.terms is None:
            labels = tf.constant(np.flatnonzero(model.trained)[:2], tf.int32)
            terms = model.loss_terms(tf.zeros((2, model.width)), labels, tf.constant([0, 0]))
            if "loss" not in terms:
                raise InputError(f"loss_terms must return a 'loss'. Received {listing(terms)}.")
            self.terms = devices.alone(lambda: Terms(list(terms)))
        if not model.compiled:
            model.compile()
        if not model.optimizer.built:
            with devices.scope(model.strategy):
                model.optimizer.build(model.trainable_weights)

    def require_seen(self, labels: np.ndarray, mask: np.ndarray) -> None:
        if len(strangers := np.unique(labels[~mask[labels]])):
            names = listing(self.model.classes.names[label] for label in strangers)
            raise InputError(
                f"{names} had no rows, or too few to train on, when the model was adapted. "
                "Give them to add_examples, or make a new model."
            )

    def pile_worth(self) -> Worth:
        """Only a model that was fitted in this process has the rows to measure it on."""
        if self.validation is None or self.model.is_clone:
            return Worth()
        return measured_worth(self.validation)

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
        if not model.is_clone:
            self.calibrate(epochs)

    def fit_head(self) -> None:
        model = self.model
        model.fit_head(self.rows)
        if len(self.few):
            counts, sums, _ = class_sums(self.few, model.embed_examples, len(model.classes))
            counts = np.where(model.trained, model.head.counts, counts)
            model.head.store(
                counts=counts, sums=np.where(model.trained[:, None], model.head.sums, sums)
            )
            model.follow_head(model.seen & ~model.trained)

    def calibrate(self, epochs: int, callbacks: Sequence[Any] = ()) -> Calibration:
        model, made_for = self.model, f"{self._digest}, {epochs} epochs"
        if not model.trained.any():
            numbers = (
                model.chosen.offset or 0.0,
                model.chosen.temperature or model.untrained_temperature,
            )
            model.calibration = Calibration(*numbers, made_for=made_for)
        if model.calibration is None or model.calibration.made_for != made_for:
            if self.validation is None or (epochs and not self.validation.training):
                self.validation = CrossValidation(model, self.rows, epochs, **self.training)
            if self.validation.needs_model and epochs != int(model.epochs_done.numpy()):
                return Calibration(model.settings.offset or 0.0)  # It needs the trained model.
            found = self.validation.calibration(model.chosen, epochs, callbacks)
            model.calibration = dataclasses.replace(found, made_for=made_for)
        apply_calibration(model)
        return model.calibration

    def batches(self, given: Given, shuffle: bool) -> tf.data.Dataset:
        """An epoch's order depends only on the seed and the epoch, so a resumed run repeats it."""
        model, count = self.model, len(self.rows)
        if given.stream is not None:
            kept = np.where(model.trained[given.rows.labels], given.rows.labels, -1)
            labels = dict(zip(given.stream_labels.tolist(), kept, strict=True))
            return batches.relabelled(given.stream, model.width, labels)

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


def apply_calibration(model: PrototypeModel) -> None:
    """Puts what validation found into the variables that scores read."""
    found = model.calibration or Calibration()
    model.calibrator.store(offset=found.offset, temperature=found.temperature)
    model.calibrator.store(longest=found.longest, of_scores=0, **found.familiarity._asdict())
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

    def __init__(self, fitter: Fitter, others: Sequence[Any]) -> None:
        super().__init__()
        self._fitter = fitter
        self._saves = any(isinstance(other, keras.callbacks.ModelCheckpoint) for other in others)
        self._open_epoch: int | None = None

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._open_epoch = epoch

    def on_test_begin(self, logs: Any = None) -> None:
        self._close_epoch()
        self._fitter.catch_up()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._close_epoch()
        if self._saves:
            self._fitter.catch_up()

    def _close_epoch(self) -> None:
        if self._open_epoch is not None:
            self.check(self._open_epoch)
            self.model.epochs_done.assign_add(1)
        self._open_epoch = None
