"""What a trial of the search does with the rows, which never leave the device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from common.evaluation.metrics import Verdicts
from common.evaluation.scoring import Embedded


class Winners(NamedTuple):
    """The part of `Verdicts` that comes from the scores. Each is `[rows]`."""

    best_seen: tf.Tensor
    best_unseen: tf.Tensor
    margin: tf.Tensor


def winners(twin: Any, rows: Embedded, seen: tf.Tensor, unseen: tf.Tensor) -> Winners:
    """Before calibration, where the classes `seen` and `unseen` compete."""
    table = twin.class_table(calibrated=False).take(tf.concat([seen, unseen], axis=0))
    sizes = [tf.size(seen), tf.size(unseen)]
    of_seen, of_unseen = tf.split(twin.score_points(rows, table), sizes, axis=1)
    return Winners(
        tf.gather(seen, tf.argmax(of_seen, axis=1)),
        tf.gather(unseen, tf.argmax(of_unseen, axis=1)),
        tf.reduce_max(of_seen, axis=1) - tf.reduce_max(of_unseen, axis=1),
    )


def fetched(trials: Sequence[Winners], labels: np.ndarray, seen: np.ndarray) -> list[Verdicts]:
    """The verdicts of trials on the same rows, brought to the host together."""
    columns = [tf.stack(column).numpy() for column in zip(*trials, strict=True)]
    return [Verdicts(labels, seen[labels], *trial) for trial in zip(*columns, strict=True)]


class SharedStep:
    """`step(twin, *tensors)`, compiled once for twins that differ only in their variables.

    Tracing costs as much as twenty trials, so the variables go in as arguments, of any size.
    """

    def __init__(self, step: Callable[..., Any]) -> None:
        self._step = step
        self._function: Any = None

    def __call__(self, twin: Any, *tensors: Any) -> Any:
        values = [variable.value.value() for variable in twin.variables]
        if self._function is None:
            self._function = self._compile(twin, (values, *tensors))
        return self._function(values, *tensors)

    def _compile(self, twin: Any, arguments: tuple[Any, ...]) -> Any:
        def step(values: list[tf.Tensor], *tensors: Any) -> Any:
            with keras.StatelessScope() as scope:
                for update in zip(twin.variables, values, strict=True):
                    scope.add_update(update)
                return self._step(twin, *tensors)

        specs = tf.nest.map_structure(
            lambda tensor: tf.TensorSpec([None] * tensor.shape.rank, tensor.dtype), arguments
        )
        return tf.function(step, autograph=False).get_concrete_function(*specs)
