"""Ready-made groundings of `getEmbedding` for few-shot learning."""

import keras
import numpy as np
import tensorflow as tf

from common.data.dataset import Rows
from common.layers.conditioning import first_guess
from common.layers.precision import float32_layers
from common.scoring.whitening import Whitening
from common.settings import ZeroShotSettings

_COMPONENTS, _SHRINKAGE = 128, 5.0


def convolutional_embedding(shape: tuple[int, ...], seed: int = 0) -> keras.Model:
    """The four blocks of 64 filters that few-shot papers use, for images of 16 pixels or more.

    Each block pools before it normalises, which halves the time of a step on a CPU.
    """
    layers = [keras.Input(shape)]
    for block in range(4):
        initializer = keras.initializers.GlorotUniform(4 * seed + block)
        layers += [
            keras.layers.Conv2D(
                64, 3, padding="same", use_bias=False, kernel_initializer=initializer
            ),
            keras.layers.MaxPooling2D(),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
        ]
    return keras.Sequential([*layers, keras.layers.Flatten()])


def jittered(images: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
    """Each image shifted by up to 7% of its side, and stretched, sheared or turned by up to 12%."""
    count, side = images.shape[:2]
    noise = tf.random.stateless_uniform((count, 2, 3), key, -1, 1)
    linear, centre = tf.eye(2) + 0.12 * noise[..., :2], tf.fill((2, 1), (side - 1) / 2)
    shift = centre - linear @ centre + 0.07 * side * noise[..., 2:]
    transform = tf.pad(tf.reshape(tf.concat([linear, shift], -1), (count, 6)), [[0, 0], [0, 2]])
    return keras.ops.image.affine_transform(images, transform, fill_mode="nearest")


@float32_layers()
def feature_embedding(rows: Rows) -> keras.Model:
    """A whitening fitted to `rows`, then a trainable linear map that starts as the identity."""
    width = rows.features.shape[1]
    guess = first_guess(ZeroShotSettings(), rows.features, np.zeros((1, 1)))
    whitening = Whitening(guess.power, guess.scaling, min(width, _COMPONENTS))
    linear = keras.layers.Dense(whitening.units, use_bias=False, kernel_initializer="identity")
    model = keras.Sequential([keras.Input((width,)), whitening, linear])
    if guess.scaling == "rows":
        model.add(keras.layers.UnitNormalization())
    whitening.adapt(rows, _SHRINKAGE)
    return model
