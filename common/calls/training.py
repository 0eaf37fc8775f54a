"""`fit` and its steps. Each ends with a head and a calibration that match the weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common import devices, fitting, objective
from common.errors import InputError, listing
from common.evaluation.calibration import Calibration
from common.evaluation.folds import last_of_each_class
from common.readers import batches, inputs
from common.replicated import watches_batches


class Training(keras.Model):
    """A part of `ZeroShotModel`."""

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
        inputs.refuse_weights(options.pop("sample_weight", None), options.pop("class_weight", None))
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
            is_watched = steps or stream is not None or watches_batches(callbacks)
            arrays = validation and (np.asarray(validation.features), validation.labels)
            with self.steps_at_once(0 if is_watched else len(data)):
                super().fit(
                    data.repeat() if steps else data,
                    epochs=epochs,
                    verbose=verbose,
                    callbacks=[fitting.KeepUp(callbacks), *callbacks],
                    validation_data=arrays,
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
