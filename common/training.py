"""What every model's `fit` shares: the compiled step, the logged terms and the guard on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common.allocator import reusing_memory
from common.errors import DivergedError, InputError, listing
from common.versions import FORMAT_VERSION, check_format


class Terms(keras.metrics.Metric):
    """The running mean of each named term, and which terms were the first to be non-finite."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(name="terms")
        self.names = tuple(names)
        self.totals = self.add_variable((len(names),), "zeros", name="totals")
        self.broken = self.add_variable((len(names),), "zeros", name="broken")
        self.steps = self.add_variable((), "zeros", name="steps")

    def update_state(self, terms: Mapping[str, tf.Tensor]) -> None:
        values = tf.stack([terms[name] for name in self.names])
        broken = tf.cast(~tf.math.is_finite(values), tf.float32)
        self.broken.assign(tf.where(tf.reduce_max(self.broken) > 0, self.broken, broken))
        self.totals.assign_add(values)
        self.steps.assign_add(1.0)

    def result(self) -> dict[str, tf.Tensor]:
        means = tf.math.divide_no_nan(self.totals, self.steps)
        return dict(zip(self.names, tf.unstack(means), strict=True))


class ObjectiveModel(keras.Model):
    """A Keras model with an objective of its own, written as `loss_terms`.

    A subclass sets `settings`, and in `build` sets `terms` to the names that `loss_terms` returns.
    """

    settings: Any
    terms: Terms

    def __init__(self, seed: int, format_version: int = FORMAT_VERSION, **kwargs: Any) -> None:
        check_format(format_version, "This model")
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
            raise InputError(f"seed must be a whole number from 0 to 2**31 - 1. Received {seed!r}.")
        super().__init__(dtype="float32", **kwargs)
        self.seed = int(seed)

    def loss_terms(self, inputs: Any, labels: tf.Tensor, key: tf.Tensor) -> dict[str, tf.Tensor]:
        """`loss`, and whatever else is worth logging. `key` seeds this step's random draws."""
        raise NotImplementedError

    def compile(self, optimizer: Any = None, loss: Any = None, **kwargs: Any) -> None:
        """As Keras's, but by default with Adam at the settings' rate, and compiled by XLA."""
        if loss is not None:
            raise InputError(f"{type(self).__name__} has its own objective: leave `loss` out.")
        if optimizer is None:
            optimizer = keras.optimizers.Adam(
                self.settings.learning_rate, epsilon=1e-8, amsgrad=self.settings.amsgrad
            )
        kwargs.setdefault("jit_compile", not kwargs.get("run_eagerly"))
        super().compile(optimizer=optimizer, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_weights)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        with reusing_memory():
            return super().fit(*args, **kwargs)

    def train_step(self, data: tuple[Any, tf.Tensor]) -> dict[str, tf.Tensor]:
        inputs, labels = data
        # Draws depend only on the seed and the step, so a resumed run repeats them exactly.
        key = tf.stack([self.seed, tf.cast(self.optimizer.iterations, tf.int32)])
        with tf.GradientTape() as tape:
            terms = self.loss_terms(inputs, tf.cast(labels, tf.int32), key)
            loss = self.optimizer.scale_loss(terms["loss"])
        weights = self.trainable_weights
        gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
        self.optimizer.apply(gradients, weights)
        self.terms.update_state(terms)
        return self.terms.result()

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "seed": self.seed, "format_version": FORMAT_VERSION}


class StopWhenNotFinite(keras.callbacks.Callback):
    """Raises `DivergedError`. Placed first, it keeps any checkpoint from saving the damage."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        terms = self.model.terms
        broken = [name for name, bad in zip(terms.names, terms.broken.numpy(), strict=True) if bad]
        if len(broken) > 1:
            broken = [name for name in broken if name != "loss"]
        if broken:
            problem = f"the term {listing(broken, most=10)} was not finite"
        elif not all(np.isfinite(weight.numpy()).all() for weight in self.model.trainable_weights):
            problem = "a gradient was not finite"
        else:
            return
        raise DivergedError(
            f"Training stopped in epoch {epoch + 1}: {problem}. A lower learning_rate may help."
        )
