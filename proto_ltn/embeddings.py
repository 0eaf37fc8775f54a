"""Ready-made groundings of `getEmbedding` for few-shot learning."""

import keras
import numpy as np

from common.data.dataset import Rows
from common.recipes import ZeroShotSettings
from common.whitening import Whitening, first_guess

_COMPONENTS = 256


def convolutional_embedding(shape: tuple[int, ...], seed: int = 0) -> keras.Model:
    """The four blocks of 64 filters that few-shot papers use, for images of 16 pixels or more.

    Each block pools before it normalises, which halves the time of a step on a CPU.
    """
    layers = [keras.Input(shape)]
    for block in range(4):
        initializer = keras.initializers.GlorotUniform(4 * seed + block)
        layers += [
            keras.layers.Conv2D(64, 3, padding="same", use_bias=False, kernel_initializer=initializer),
            keras.layers.MaxPooling2D(),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
        ]
    return keras.Sequential([*layers, keras.layers.Flatten()])


def feature_embedding(rows: Rows, shrinkage: float = 3.0, components: int = _COMPONENTS) -> keras.Model:
    """A whitening fitted to `rows`, then a trainable linear map that starts as the identity."""
    width = rows.features.shape[1]
    guess = first_guess(ZeroShotSettings(), rows.features, np.zeros((1, 1)))
    whitening = Whitening(guess.power, guess.scaling, min(width, components))
    linear = keras.layers.Dense(whitening.units, use_bias=False, kernel_initializer="identity")
    model = keras.Sequential([keras.Input((width,)), whitening, linear])
    if guess.scaling == "rows":
        model.add(keras.layers.UnitNormalization())
    whitening.adapt(rows, shrinkage)
    return model
