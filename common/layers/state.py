"""A layer whose variables take their shapes from the data."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common import devices


class State(keras.layers.Layer):
    """Fitted values as named Keras variables, which may change shape, as when classes are added.

    Being variables, they pass through `get_weights`, `set_weights`, checkpoints and exports.

    Args:
        trained: The names of those that gradients may change.
        **values: The variables' names, and their first values.
    """

    def __init__(
        self, trained: tuple[str, ...] = (), name: str | None = None, **values: Any
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self._trained, self._names = frozenset(trained), " ".join(values)
        self.is_migrated = False  # If so, the file being loaded has nothing for this layer.
        self._strategy = devices.present_strategy()
        for key, value in values.items():
            setattr(self, key, self._variable(key, value))
        self.built = True

    def _lock_state(self) -> None:
        """Keras would forbid new variables once the layer is built."""

    def _variable(self, name: str, value: Any) -> keras.Variable:
        """Only trained ones are mirrored. Others may be empty, which workers cannot exchange."""
        is_trained = name in self._trained
        make = functools.partial(keras.Variable, _as_tensor(value), trainable=is_trained, name=name)
        with devices.scope(self._strategy if is_trained else None):
            return make() if is_trained else devices.alone(make)

    def store(self, **values: Any) -> None:
        """Assigns some variables. A compiled function that read one of another shape is stale."""
        resized = {}
        for name, value in values.items():
            variable, tensor = getattr(self, name), _as_tensor(value)
            if variable.shape == tuple(tensor.shape):
                variable.value.assign(tensor, read_value=False)
            else:
                resized[name] = tensor
        if not resized:
            return
        for name in self._names.split():  # All are tracked anew, to keep their order.
            variable = getattr(self, name)
            self._untrack_variable(variable)
            setattr(
                self, name, self._variable(name, resized[name]) if name in resized else variable
            )

    def save_own_variables(self, store: Any) -> None:
        for name in self._names.split():
            store[name] = getattr(self, name).numpy()

    def load_own_variables(self, store: Any) -> None:
        if not self.is_migrated:
            self.store(**{name: np.asarray(store[name]) for name in self._names.split()})
        self.is_migrated = False


def _as_tensor(value: Any) -> tf.Tensor:
    return tf.convert_to_tensor(value if tf.is_tensor(value) else np.asarray(value, np.float32))
