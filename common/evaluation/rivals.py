"""Which classes a model will confuse, judged from their prototypes, so that no row is needed."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import optimize

from common.base import PrototypeModel
from common.layers.geometry import squared_distances

_CLASSES, _NEIGHBOURS = 2_000, 30
_DISTANCES_AT_ONCE = 2**23


class Rivals(NamedTuple):
    """For each of `labels`, its nearest class and the share of its rows that that should take."""

    labels: np.ndarray
    nearest: np.ndarray
    to_nearest: np.ndarray


def nearest_rivals(model: PrototypeModel, labels: np.ndarray, accuracy: float) -> Rivals:
    """A row is taken to go to a class by a softmax of that class's distance from its own.

    The softmax is as sharp as it must be for these classes to have the given mean `accuracy`.
    """
    if not len(labels):
        return Rivals(labels, labels, np.zeros(0))
    # Where nothing has been learnt, only the embedded names tell classes apart.
    prototypes = (
        model.prototypes() if model.trained.any() else tf.constant(model.classes.attributes)
    )
    labels = labels[:_CLASSES]
    gaps, nearest = [], []
    for block in np.array_split(labels, -(-len(labels) * len(prototypes) // _DISTANCES_AT_ONCE)):
        own = tf.gather(prototypes, block)
        distances = squared_distances(own, prototypes, model.head.cosine.value)
        others = tf.where(block[:, None] == np.arange(len(prototypes)), np.inf, distances)
        found = tf.math.top_k(-others, min(_NEIGHBOURS, len(prototypes) - 1))
        gaps.append(-found.values.numpy())
        nearest.append(found.indices.numpy()[:, 0])
    lengths = np.sqrt(np.concatenate(gaps))
    lengths /= lengths.mean() or 1.0

    def shares(log_sharpness: float) -> np.ndarray:
        odds = np.exp(-np.exp(log_sharpness) * lengths)
        return odds / (1 + odds.sum(axis=1, keepdims=True))

    fitted = optimize.minimize_scalar(
        lambda value: abs(1 - shares(value).sum(axis=1).mean() - accuracy), bounds=(-2, 4)
    )
    lost = shares(fitted.x)
    return Rivals(labels, np.concatenate(nearest), lost[:, 0])
