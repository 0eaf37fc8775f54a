"""Keras's `compile` and training function, on one device or among a strategy's replicas."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from common import devices
from common.errors import InputError
from common.objective import descend

_STEPS_AT_ONCE = 32
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


class _NoStrategy:
    """As much of a strategy as Keras's loops call, which works inside a real one's scope."""

    num_replicas_in_sync = 1

    def experimental_distribute_dataset(self, dataset: Any) -> Any:
        return dataset

    def run(self, function: Any, args: Any = ()) -> Any:
        return function(*args)

    def reduce(self, operation: Any, value: Any, axis: Any) -> Any:
        return value

    def scope(self) -> Any:
        return devices.scope(None)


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


def shared_train_function(model: ReplicatedModel, own_part: Any, draws: int = 1) -> Any:
    """In place of Keras's. Each worker `draws` the same batches, and `own_part` picks some."""
    strategy: tf.distribute.Strategy = model.strategy

    @tf.function(autograph=False, reduce_retracing=True)
    def step(batches: Any) -> Any:
        terms = strategy.run(lambda: descend(model, *own_part(*batches)))
        means = {name: strategy.reduce("mean", term, None) for name, term in terms.items()}
        model.terms.update_state(means | {"loss": means["loss"] * strategy.num_replicas_in_sync})
        return model.terms.result()

    return lambda iterator: step([next(iterator) for _ in range(draws)])


def _compile_arguments(
    model: ReplicatedModel, optimizer: Any, loss: Any, **others: Any
) -> dict[str, Any]:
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


def watches_batches(callbacks: Sequence[Any]) -> bool:
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for callback in callbacks
        for hook in _BATCH_HOOKS
    )


class ReplicatedModel(keras.Model):
    """A model whose step is shared among the replicas of the strategy that it was made under."""

    def __init__(self, name: str | None) -> None:
        super().__init__(name=name, dtype="float32")
        self.strategy = devices.present_strategy()
        self._steps_traced = 1

    @property
    def distribute_strategy(self) -> Any:
        """Under a real one, Keras would deal out batches by itself, cutting episodes in two."""
        return _NoStrategy() if self.strategy else super().distribute_strategy

    def compile(self, optimizer: Any = None, loss: Any = None, **options: Any) -> None:
        """As Keras's, but by default with Adam at the settings' rate, and compiled by XLA."""
        with devices.scope(self.strategy):
            super().compile(**_compile_arguments(self, optimizer, loss, **options))

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Makes room for the optimiser's saved state too."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_weights)

    def shared_step(self) -> Any:
        return shared_train_function(self, lambda batch: shared_rows(*batch[:2]))

    @contextlib.contextmanager
    def steps_at_once(self, unwatched: int) -> Iterator[None]:
        """For a `fit` in whose epochs `unwatched` steps run with no callback between them.

        Returning to Python after each would cost a tenth of a small batch's time.
        """
        given: int = self.steps_per_execution  # type: ignore[has-type]
        if given == 1 and unwatched >= _STEPS_AT_ONCE and not (self.strategy or self.run_eagerly):
            self.steps_per_execution = _STEPS_AT_ONCE
        try:
            yield
        finally:
            self.steps_per_execution = given

    def make_train_function(self, force: bool = False) -> Any:
        if not self.strategy:
            force = force or self._steps_traced != self.steps_per_execution
            self._steps_traced = self.steps_per_execution
            return super().make_train_function(force)
        if force or self.train_function is None:  # type: ignore[has-type]
            self.train_function = self.shared_step()
        return self.train_function
