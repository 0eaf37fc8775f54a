"""A layer whose variables take their shapes from the data."""

import functools
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common import devices


class State(keras.layers.Layer):
    """Fitted values as named Keras variables. A value of another shape gets a new variable.

    Being variables, they pass through `get_weights`, `set_weights`, checkpoints and exports. Keras
    forbids new variables in a built layer, so a plain module holds them, and `weights` lists them.

    Args:
        trained: The names of those that gradients may change.
        **values: The variables' names, and their first values.

    Attributes:
        is_migrated: Whether a migration has filled it, so that Keras's loader must pass it over.
    """

    def __init__(
        self, trained: tuple[str, ...] = (), name: str | None = None, **values: Any
    ) -> None:
        super().__init__(name=name, dtype="float32")
        self._trained, self._names, self._held = frozenset(trained), " ".join(values), tf.Module()
        self._strategy, self.is_migrated = devices.present_strategy(), False
        for key, value in values.items():
            setattr(self._held, key, self._variable(key, value))
        self.built = True

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_names", "").split():
            return getattr(self._held, name)
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    @property
    def weights(self) -> list[keras.Variable]:
        return [getattr(self._held, name) for name in self._names.split()]

    variables = weights

    def _variable(self, name: str, value: Any) -> keras.Variable:
        """Only trained ones are mirrored. Others may be empty, which workers cannot exchange."""
        is_trained = name in self._trained
        make = functools.partial(keras.Variable, _as_tensor(value), trainable=is_trained, name=name)
        with devices.scope(self._strategy if is_trained else None):
            return make() if is_trained else devices.alone(make)

    def store(self, **values: Any) -> None:
        """Assigns some variables. A compiled function that read one of another shape is stale."""
        for name, value in values.items():
            variable, tensor = getattr(self._held, name), _as_tensor(value)
            if variable.shape == tuple(tensor.shape):
                variable.value.assign(tensor, read_value=False)
            else:
                setattr(self._held, name, self._variable(name, tensor))

    def read[Record: tuple[Any, ...]](self, record: type[Record]) -> Record:
        """The variables that are the fields of a named tuple, as one."""
        fields = record._fields  # type: ignore[attr-defined]
        return record(*(tf.convert_to_tensor(getattr(self._held, name).value) for name in fields))

    def save_own_variables(self, store: Any) -> None:
        for name in self._names.split():
            store[name] = getattr(self._held, name).numpy()

    def load_own_variables(self, store: Any) -> None:
        if not self.is_migrated:
            self.store(**{name: np.asarray(store[name]) for name in self._names.split()})
        self.is_migrated = False


def states_of(layer: keras.Layer) -> Iterator[State]:
    """Every `State` among the layer's attributes, at any depth. One may come twice."""
    for part in tf.nest.flatten([v for v in vars(layer).values() if not isinstance(v, dict)]):
        if isinstance(part, State):
            yield part
        elif isinstance(part, keras.Layer):
            yield from states_of(part)


def _as_tensor(value: Any) -> tf.Tensor:
    if tf.is_tensor(value):
        return tf.cast(value, tf.float32)
    return tf.convert_to_tensor(np.asarray(value, np.float32))
