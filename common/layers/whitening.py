"""The embedding under which plain distances weigh each direction by how much it tells."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import linalg

from common.data.dataset import Rows
from common.layers.conditioning import compress
from common.layers.moments import Moments
from common.layers.state import State


@keras.saving.register_keras_serializable("gzsl")
class Whitening(State):
    """`(compress(x) - centre) @ matrix`, from `[rows, width]` to `[rows, units]`.

    Args:
        power, scaling: As the settings of those names.
    """

    def __init__(
        self, power: Any, scaling: Any, units: int, name: str | None = None, **_: Any
    ) -> None:
        super().__init__(
            name=name,
            power=power,
            unit_rows=scaling == "rows",
            centre=np.zeros(1),
            matrix=np.zeros((1, units)),
        )
        self.scaling, self.units = scaling, units
        self.built = False

    def build(self, input_shape: Any) -> None:
        width = input_shape[-1]
        if self.centre.shape != (width,):
            self.store(centre=np.zeros(width), matrix=np.zeros((width, self.units)))

    def compress(self, features: tf.Tensor) -> tf.Tensor:
        return compress(features, self.power.value, self.unit_rows.value)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return tf.matmul(self.compress(features) - self.centre.value, self.matrix.value)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*input_shape[:-1], self.units)

    def whiten(
        self, moments: Moments, shrinkage: Any, scale: float = 1.0
    ) -> tuple[np.ndarray, float]:
        """Keeps every direction, and multiplies by `scale`.

        Returns:
            Before that scale, the whitened class means, and a new row's squared distance from its
            class's true mean, which is about 1 or less.
        """
        matrix, noise = moments.whitening(shrinkage, by_column=self.scaling == "columns")
        per_unit = tf.constant(matrix) / len(matrix) ** 0.5
        self.store(centre=moments.centre, matrix=per_unit if scale == 1 else scale * per_unit)
        return tf.matmul(moments.means - moments.centre, per_unit).numpy(), noise / len(matrix)

    def adapt(self, rows: Rows, shrinkage: Any) -> None:
        """Keeps the `units` whitened directions in which rows vary most, at unit variance."""
        moments = Moments.of(rows, self.compress)
        matrix, _ = moments.whitening(shrinkage, by_column=self.scaling == "columns")
        means = (moments.means - moments.centre) @ matrix
        total = matrix.T @ moments.within @ matrix + means.T @ means / len(means)
        variances, axes = linalg.eigh(total, driver="evd")
        scale = np.sqrt(variances[-self.units :].mean()) or 1.0
        self.store(centre=moments.centre, matrix=matrix @ axes[:, -self.units :] / scale)

    def get_config(self) -> dict[str, Any]:
        power = float(self.power.numpy())
        return {"name": self.name, "power": power, "scaling": self.scaling, "units": self.units}

    def load_own_variables(self, store: Any) -> None:
        if "0" in store.keys():  # noqa: SIM118
            # Format 1 numbered its two variables.
            self.store(centre=np.asarray(store["0"]), matrix=np.asarray(store["1"]))
            self.is_migrated = False
        else:
            super().load_own_variables(store)
