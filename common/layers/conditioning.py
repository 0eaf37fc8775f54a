"""Powers and scales for features and attributes, so that distances between them mean something."""

import numpy as np
import tensorflow as tf

from common.data.arrays import Features, chunks, unit
from common.settings import ZeroShotSettings


def first_guess[S: ZeroShotSettings](settings: S, features: Features, attributes: np.ndarray) -> S:
    """Fills in the conditioning that `settings` leaves open, from the look of the data.

    Many non-negative columns are a network's activations: they gain from a root, and a row's
    length says little. A few columns are measurements, each in its own unit.
    """
    _, block = next(chunks(features))
    wide, many = features.shape[1] >= 64, attributes.shape[1] >= 12
    positive = attributes.min() >= -0.05 * attributes.max()
    return settings.filled(
        power=0.5 if wide and block.min() >= 0 else 1.0,
        scaling="rows" if wide else "columns",
        shrinkage=0.5,
        attribute_power=0.65 if many and positive else 1.0,
        attribute_scaling="rows" if many else "columns",
    )


@tf.function(
    input_signature=[tf.TensorSpec((None, None)), tf.TensorSpec(()), tf.TensorSpec(())],
    autograph=False,
)
def compress(values: tf.Tensor, power: tf.Tensor, unit_rows: tf.Tensor) -> tf.Tensor:
    """The signed power of each value and, if `unit_rows` is 1, each row at length one."""

    def raised() -> tf.Tensor:
        sizes = tf.abs(values)
        return tf.sign(values) * tf.cond(power == 0.5, lambda: tf.sqrt(sizes), lambda: sizes**power)

    powers = tf.cond(power == 1, lambda: values, raised)
    return tf.cond(unit_rows == 1, lambda: tf.math.l2_normalize(powers, -1), lambda: powers)


def condition_attributes(
    attributes: np.ndarray, reference: np.ndarray, power: float | None, scaling: str | None
) -> np.ndarray:
    """Centred, and scaled so that `reference` has a mean squared length of one."""
    attributes, reference = (
        np.sign(values) * np.abs(values) ** np.float32(power or 1)
        for values in (attributes, reference)
    )
    if scaling in ("rows", "centred"):
        origin = reference.mean(axis=0) if scaling == "centred" else 0
        attributes, reference = unit(attributes - origin), unit(reference - origin)
    attributes, reference = attributes.astype(float), reference.astype(float)
    variance = reference.var(axis=0)
    if scaling == "columns":
        varies = np.ptp(reference, axis=0) > 0
        scale = np.where(varies, np.sqrt(variance * varies.sum()), np.inf)
    else:
        scale = np.array(np.sqrt(variance.sum()) or 1.0)
    return (attributes - reference.mean(axis=0)) / scale
