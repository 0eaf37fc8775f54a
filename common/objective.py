"""For models that have a loss: the compiled step, its logged terms, and the guard on them.

Such a model has `seed`, `settings`, `strategy`, `loss_terms(inputs, labels, key)` and `terms`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common import devices
from common.errors import DivergedError, InputError, listing


class Terms(keras.metrics.Metric):
    """The running mean of each named term, and which terms were the first to be non-finite."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(name="terms", dtype="float32")
        self.names = tuple(sorted(names, key=lambda name: name != "loss"))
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


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
        raise InputError(f"seed must be a whole number from 0 to 2**31 - 1. Received {seed!r}.")
    return int(seed)


def descend(
    model: keras.Model, inputs: Any, labels: tf.Tensor, weight: Any = 1.0
) -> dict[str, tf.Tensor]:
    """Updates the weights, and returns the terms. Replicas' losses add, each times its `weight`."""
    # Draws depend only on the seed, the step and the replica, so a resumed run repeats them.
    key = tf.stack([model.seed, tf.cast(model.optimizer.iterations, tf.int32)])
    if devices.replicas() > 1:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        key = tf.random.experimental.stateless_fold_in(key, replica)
    with tf.GradientTape() as tape:
        terms = model.loss_terms(inputs, tf.cast(labels, tf.int32), key)
        terms["loss"] *= weight
        loss = model.optimizer.scale_loss(terms["loss"])
    weights = model.trainable_weights
    gradients = tape.gradient(loss, weights, unconnected_gradients="zero")
    model.optimizer.apply(gradients, weights)
    return terms


def train_step(model: keras.Model, inputs: Any, labels: tf.Tensor) -> dict[str, tf.Tensor]:
    model.terms.update_state(descend(model, inputs, labels))
    return model.terms.result()


class StopWhenNotFinite(keras.callbacks.Callback):
    """Raises `DivergedError`. Placed first, it keeps any checkpoint from saving the damage."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.check(epoch)

    def check(self, epoch: int) -> None:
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
