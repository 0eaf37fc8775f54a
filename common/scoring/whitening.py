"""The embedding under which plain distances weigh each direction by how much it tells."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import linalg

from common.data.dataset import Rows
from common.layers.conditioning import compress
from common.layers.state import State
from common.scoring.moments import Moments
from common.scoring.whiteners import Whitener, shrunk


@keras.saving.register_keras_serializable("gzsl")
class Whitening(State):
    """`compress(x) - centre` through a `Whitener`, from `[rows, width]` to `[rows, units]`.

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
            scale=np.zeros(0),
            axes=np.zeros((0, 0)),
        )
        self.scaling, self.units = scaling, units
        self.built = False

    def build(self, input_shape: Any) -> None:
        width = input_shape[-1]
        if self.centre.shape != (width,):
            self.store(centre=np.zeros(width), matrix=np.zeros((width, self.units)))

    def compress(self, features: tf.Tensor) -> tf.Tensor:
        compressed = compress(features, self.power.value, self.unit_rows.value)
        return tf.ensure_shape(compressed, features.shape)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self.read(Whitener)(self.compress(features) - self.centre.value)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*input_shape[:-1], self.units)

    def adapt(self, rows: Rows, shrinkage: Any) -> None:
        """Keeps the `units` whitened directions in which rows vary most, at unit variance."""
        moments = Moments.of(rows, self.compress)
        shrinkage *= max(1, len(moments.centre) / max(moments.freedom, 1)) ** 0.5
        whitener, _ = moments.whitening(shrinkage, by_column=self.scaling == "columns")
        means = whitener(moments.means - moments.centre).numpy() / len(moments.means) ** 0.5
        if moments.is_factored:
            _, spreads, axes = linalg.svd(np.r_[whitener(moments.scatter), means], False)
            variances, axes = spreads[: self.units] ** 2, axes[: self.units]
            matrix = (shrunk(axes, whitener.axes) * whitener.scale).numpy().T
            matrix = np.pad(matrix, ((0, 0), (0, self.units - len(axes))))
        else:
            total = whitener.matrix.T @ moments.within @ whitener.matrix + means.T @ means
            variances, axes = linalg.eigh(total, driver="evd")
            variances, matrix = variances[-self.units :], whitener.matrix @ axes[:, -self.units :]
        scale = np.sqrt(variances.sum() / self.units) or 1.0
        self.store(centre=moments.centre, matrix=matrix / scale)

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
