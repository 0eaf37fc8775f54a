"""What `ZeroShotModel.fit` does around Keras's own: batches, callbacks, and keeping up."""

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

from common.data import batches
from common.data.dataset import Rows
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.folds import balanced_sample
from common.evaluation.scoring import CompiledScorer, evaluate_rows
from common.objective import StopWhenNotFinite, Terms


@dataclasses.dataclass
class Scratch:
    """What a model keeps between calls to save work. Keras neither tracks nor saves it.

    Attributes:
        rows, digest: The latest training rows, and what tells them from others.
        training: The further arguments of that `fit`, which twins must share.
        head_made_for: The rows and the weights that the head matches.
    """

    scorer: CompiledScorer
    rows: Any = None
    digest: str = ""
    training: dict[str, Any] = dataclasses.field(default_factory=dict)
    validation: CrossValidation | None = None
    head_made_for: tuple[Any, ...] = ()
    terms: Terms | None = None


def digest(rows: Rows) -> str:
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


def own_batches(model: Any, rows: Rows, size: int, shuffle: bool) -> tf.data.Dataset:
    """An epoch's order depends only on the seed and the epoch, so a resumed run repeats it."""

    def order() -> np.ndarray:
        generator = np.random.default_rng([model.seed, int(model.epochs_done)])
        return generator.permutation(len(rows)) if shuffle else np.arange(len(rows))

    return batches.shuffled_batches(rows, size, order)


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
        self.model.catch_up()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._close_epoch()
        if self._saves:
            self.model.catch_up()

    def _close_epoch(self) -> None:
        if self._open_epoch is not None:
            self.check(self._open_epoch)
            self.model.epochs_done.assign_add(1)
        self._open_epoch = None


def one_pass(
    model: Any, rows: Rows, validation: Rows | None, callbacks: Sequence[Any], epoch: int
) -> keras.callbacks.History:
    """To callbacks, a closed form is one epoch. Its logs are measured on a sample of the rows."""
    listeners = keras.callbacks.CallbackList(
        list(callbacks), add_history=True, model=model, verbose=0, epochs=epoch + 1, steps=1
    )
    model.stop_training = False
    listeners.on_train_begin()
    listeners.on_epoch_begin(epoch)
    sample = rows.take(balanced_sample(rows.labels, 256))
    if model.has_loss:
        features = tf.constant(np.asarray(sample.features, np.float32))
        terms = model.loss_terms(features, tf.constant(sample.labels), tf.constant([model.seed, 0]))
    else:
        terms = {"loss": evaluate_rows(model, sample)[1]["loss"]}
    logs = {name: float(value) for name, value in terms.items()}
    if validation:
        figures = model.evaluate(
            validation.features, validation.labels, callbacks=listeners, return_dict=True
        )
        logs |= {f"val_{name}": value for name, value in figures.items()}
    listeners.on_epoch_end(epoch, logs)
    listeners.on_train_end(logs)
    return model.history
