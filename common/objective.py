"""For models that have a loss: the compiled step, its logged terms, and the guard on them.

Such a model has `seed`, `settings`, `strategy`, `loss_terms(inputs, labels, key)` and `terms`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common import devices
from common.errors import DivergedError, InputError, listing


class _NoStrategy:
    """As much of a strategy as Keras's loops call, which works inside a real one's scope."""

    num_replicas_in_sync = 1

    def experimental_distribute_dataset(self, dataset: Any) -> Any:
        return dataset

    def run(self, function: Any, args: Any = ()) -> Any:
        return function(*args)

    def scope(self) -> Any:
        return devices.scope(None)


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


def compile_arguments(model: Any, optimizer: Any, loss: Any, **others: Any) -> dict[str, Any]:
    """For Keras's `compile`: by default Adam at the settings' rate, compiled by XLA."""
    if loss is not None:
        raise InputError(f"{type(model).__name__} has its own objective: leave `loss` out.")
    if optimizer is None:
        settings = model.settings
        optimizer = keras.optimizers.Adam(
            settings.learning_rate, epsilon=1e-8, amsgrad=settings.amsgrad
        )
    # XLA cannot compile the exchange between replicas.
    is_compiled = not others.get("run_eagerly") and not model.strategy
    return {"optimizer": optimizer, "jit_compile": is_compiled, **others}


def descend(model: Any, inputs: Any, labels: tf.Tensor, weight: Any = 1.0) -> dict[str, tf.Tensor]:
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


def train_step(model: Any, inputs: Any, labels: tf.Tensor) -> dict[str, tf.Tensor]:
    model.terms.update_state(descend(model, inputs, labels))
    return model.terms.result()


def shared_rows(features: tf.Tensor, labels: tf.Tensor) -> tuple[Any, ...]:
    """This replica's arguments to `descend`. If no row is left, it has one of no weight."""
    mine = devices.own_rows(tf.range(tf.shape(labels)[0]))[0]
    rows = tf.concat([mine, [0]], 0)[: tf.maximum(tf.size(mine), 1)]
    features = tf.cast(tf.gather(features, rows), tf.float32)
    return features, tf.gather(labels, rows), tf.cast(tf.size(mine) > 0, tf.float32)


def own_episode(*episodes: Any) -> tuple[Any, ...]:
    """This replica's arguments to `descend`: one whole episode, of one for each replica."""
    number = tf.distribute.get_replica_context().replica_id_in_sync_group
    inputs, labels = tf.nest.map_structure(lambda *parts: tf.stack(parts)[number], *episodes)
    return inputs, labels, 1 / len(episodes)


def shared_train_function(model: Any, own_part: Any, draws: int = 1) -> Any:
    """In place of Keras's. Each worker `draws` the same batches, and `own_part` picks some."""
    strategy = model.strategy

    @tf.function(autograph=False, reduce_retracing=True)
    def step(batches: Any) -> Any:
        terms = strategy.run(lambda: descend(model, *own_part(*batches)))
        means = {name: strategy.reduce("mean", term, None) for name, term in terms.items()}
        model.terms.update_state(means | {"loss": means["loss"] * strategy.num_replicas_in_sync})
        return model.terms.result()

    return lambda iterator: step([next(iterator) for _ in range(draws)])


class Trained(keras.Model):
    """A model whose step is shared among the replicas of the strategy that it was made under."""

    def __init__(self, name: str | None) -> None:
        super().__init__(name=name, dtype="float32")
        self.strategy = devices.present_strategy()
        # Keras would deal out batches by itself, cutting episodes in two.
        if self.strategy:
            self._distribute_strategy = _NoStrategy()

    def compile(self, optimizer: Any = None, loss: Any = None, **options: Any) -> None:
        """As Keras's, but by default with Adam at the settings' rate, and compiled by XLA."""
        with devices.scope(self.strategy):
            super().compile(**compile_arguments(self, optimizer, loss, **options))

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Makes room for the optimiser's saved state too."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_weights)

    def shared_step(self) -> Any:
        return shared_train_function(self, lambda batch: shared_rows(*batch[:2]))

    def make_train_function(self, force: bool = False) -> Any:
        if not self.strategy:
            return super().make_train_function(force)
        if force or self.train_function is None:  # type: ignore[has-type]
            self.train_function = self.shared_step()
        return self.train_function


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
