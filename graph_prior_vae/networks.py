"""The encoders, the decoders, and the paper's scaling of features."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common.data.arrays import chunks
from common.data.dataset import Rows
from common.layers.precision import rounded_product
from graph_prior_vae.gaussians import Gaussian


def xavier(random: np.random.Generator) -> keras.Initializer:
    """Xavier-uniform with gain 0.5, as in CADA-VAE's code."""
    seed = int(random.integers(2**31))
    return keras.initializers.VarianceScaling(0.25, "fan_avg", "uniform", seed=seed)


class Perceptron(keras.layers.Layer):
    """One hidden ReLU layer, from `[rows, inputs]` to `[rows, outputs]`. A decoder is just this."""

    def __init__(self, inputs: int, hidden: int, outputs: int, random: np.random.Generator) -> None:
        super().__init__()
        self.hidden = keras.layers.Dense(hidden, "relu", kernel_initializer=xavier(random))
        self.last = keras.layers.Dense(outputs, kernel_initializer=xavier(random))
        self.build((None, inputs))

    def build(self, input_shape: Any) -> None:
        self.hidden.build(input_shape)
        self.last.build((None, self.hidden.units))

    def call(self, inputs: tf.Tensor) -> Any:
        return self.last(self.hidden(inputs))

    def rounded(self, inputs: tf.Tensor) -> tf.Tensor:
        """The same, with the last product in bfloat16."""
        kernel = tf.convert_to_tensor(self.last.kernel)
        return rounded_product(self.hidden(inputs), kernel) + self.last.bias


class Encoder(Perceptron):
    """Q: from `[rows, inputs]` to a Gaussian over `latent` units."""

    def __init__(self, inputs: int, hidden: int, latent: int, random: np.random.Generator) -> None:
        super().__init__(inputs, hidden, 2 * latent, random)

    def call(self, inputs: tf.Tensor) -> Gaussian:
        return Gaussian(*tf.split(super().call(inputs), 2, axis=-1))


class MinMax(keras.layers.Layer):
    """Scales each feature so that the training rows span 0 to 1."""

    def build(self, input_shape: Any) -> None:
        self.units = input_shape[-1]
        self.lowest = self.add_weight(shape=(self.units,), initializer="zeros", trainable=False)
        self.span = self.add_weight(shape=(self.units,), initializer="ones", trainable=False)

    def adapt(self, rows: Rows) -> None:
        ends = np.array([(b.min(axis=0), b.max(axis=0)) for _, b in chunks(rows.features)])
        lowest, highest = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
        self.set_weights([lowest, np.where(highest > lowest, highest - lowest, 1)])

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return (features - self.lowest) / self.span
