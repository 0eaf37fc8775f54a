"""The settings that episodes train, as tensors, and the coordinates in which they move."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from common.errors import InputError
from common.layers.geometry import over
from common.settings import ATTRIBUTE_SCALINGS
from proto_ltn.kernel.likeness import Kernel
from proto_ltn.settings import ProtoLTNSettings


class Values(NamedTuple):
    """Each is the setting of its name: see docs/settings.md. The last two have one more axis."""

    ridge: Any
    kernel_width: Any
    graph_weight: Any
    text_weight: Any
    miss_shrinkage: Any
    description_strength: Any
    fade: Any
    tail: Any
    attribute_weight: Any
    name_weight: Any
    alpha: Any
    temperature: Any
    mean_share: Any
    cosine: Any
    column_share: Any
    stray_share: Any
    bayes_share: Any
    word_share: Any
    crowding: Any
    spread: Any
    miss_bonus: Any
    restraint: Any
    offset: Any
    scaling_weights: Any
    view_weights: Any

    @property
    def kernel(self) -> Kernel:
        others = tf.stack([self.text_weight, self.graph_weight], -1)
        weights = tf.concat([self.scaling_weights, others], -1)
        return Kernel(self.kernel_width, weights, tf.ones_like(self.kernel_width))

    @property
    def weights_of_views(self) -> tf.Tensor:
        """In the order of `views_of`. They sum to one."""
        strays, columns = over(self.stray_share), over(self.column_share)
        directions = (1 - strays) * (1 - columns) * self.view_weights
        return tf.concat([directions, strays, (1 - strays) * columns], -1)

    def weights_of_conjuncts(self, cosine_scale: Any, attribute_variance: Any) -> tuple[Any, Any]:
        """Of the name, in the pretrained model's own log-odds, and of the attributes."""
        of_name = self.name_weight * cosine_scale * self.temperature
        return of_name, self.alpha * self.attribute_weight / attribute_variance


SCALARS = Values._fields[:-2]
# A coordinate is the logarithm of a weight, the log-odds of a share, or else the value itself.
COORDINATES = (*SCALARS, *(f"scaling_{scaling}" for scaling in ATTRIBUTE_SCALINGS))
_SHARES = slice(SCALARS.index("mean_share"), SCALARS.index("word_share"))
_RANGES = {
    "ridge": (1e-4, 1e3),
    "kernel_width": (0.01, 1e2),
    "mean_share": (0, 0.99),
    "crowding": (-1, np.inf),
    "spread": (-0.8, np.inf),
}
_ENDS = np.array([_RANGES.get(name, (-np.inf, np.inf)) for name in SCALARS], np.float32).T


def given_values(settings: ProtoLTNSettings, views: int) -> np.ndarray:
    """`[COORDINATES and views]`: each setting's value, or NaN if it is left to the data."""

    def numbers(text: str | None, count: int) -> list[float]:
        return list(map(float, text.split(","))) if text else [np.nan] * count

    weights = numbers(settings.view_weights or ("1" if views == 1 else None), views)
    if len(weights) != views:
        raise InputError(f"view_weights has {len(weights)} numbers, for {views} views.")
    scalars = [getattr(settings, name) for name in SCALARS]
    scalings = numbers(settings.scaling_weights, len(ATTRIBUTE_SCALINGS))
    return np.array([*scalars, *scalings, *weights], float).astype(np.float32)


def values_at(coordinates: Any, given: Any) -> Values:
    """From `[..., COORDINATES and views]`, but for those that are `given`.

    The temperature's coordinate is in units of alpha, and the offset's in units of the temperature.
    """
    coordinates, count = tf.convert_to_tensor(coordinates, tf.float32), len(SCALARS)
    weights, shares, plain, mixes = tf.split(
        coordinates, [_SHARES.start, _SHARES.stop - _SHARES.start, count - _SHARES.stop, -1], -1
    )
    scalars = tf.concat([tf.exp(weights), tf.sigmoid(shares), plain], -1)
    is_open = tf.math.is_nan(given)
    free = tf.concat([tf.clip_by_value(scalars, *_ENDS), tf.exp(mixes)], -1)
    sizes = [count, len(ATTRIBUTE_SCALINGS), -1]
    scalars, *mixes = tf.split(tf.where(is_open, free, given), sizes, -1)
    named = dict(zip(SCALARS, tf.unstack(scalars, count, axis=-1), strict=True))
    for name, unit in (("temperature", "alpha"), ("offset", "temperature")):
        named[name] *= tf.where(is_open[SCALARS.index(name)], named[unit], 1.0)
    return Values(*named.values(), *(mix / tf.reduce_sum(mix, -1, keepdims=True) for mix in mixes))


def filled(settings: ProtoLTNSettings, values: Values) -> ProtoLTNSettings:
    """`settings` with the `values` of one problem, to four digits, wherever they were open."""
    found: dict[str, Any] = {name: float(f"{float(getattr(values, name)):.4g}") for name in SCALARS}
    for name in ("scaling_weights", "view_weights"):
        if len(weights := getattr(values, name).numpy()) > 1:
            found[name] = ",".join(f"{weight:.3f}" for weight in weights)
    return settings.filled(**found)
