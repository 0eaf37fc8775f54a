"""The predicate "matches its name", and the grounding for classes that have little else."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common.data.classes import Classes
from common.data.source import Source
from common.errors import InputError
from common.layers.state import State

NEARNESS_SCALE = 20.0  # makes log-odds of Eq. 16 on unit vectors, at a `name_weight` of 1


class NamePredicate(State):
    """Its log-truth is `weight x (cosine - 1)`, between a row and a class's embedded name."""

    def __init__(self, columns: slice, view: Source, leads: bool) -> None:
        super().__init__(embeddings=np.zeros((0, 0)), weight=0)
        self.columns, self.preset = columns, str(view.backbone)
        # Where names lead, texts are near or far by the very cosines that match them with names.
        cosine_scale = view.cosine_scale or NEARNESS_SCALE
        self.nearness_scale = cosine_scale if leads and view.text else NEARNESS_SCALE
        self.scale = cosine_scale / self.nearness_scale

    def describe(self, classes: Classes) -> None:
        self.store(embeddings=classes.embeddings[self.preset])

    def read(self, features: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(features[:, self.columns], axis=1)

    def matches(self, readings: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """`[rows, labels]`, from readings that end with what `read` gave."""
        names = tf.gather(self.embeddings.value, labels)
        cosines = tf.matmul(readings[:, -self.embeddings.shape[1] :], names, transpose_b=True)
        return self.weight.value * (cosines - 1)


class NameGrounding(keras.layers.Layer):
    """Nothing is learnt. Each view is at length one, and all priors are the centre of the evidence.

    So names decide at first, and nearness counts for more as examples part the prototypes.
    """

    def __init__(self, widths: list[int]) -> None:
        super().__init__(name="grounding")
        self.widths = tuple(widths)
        self.built = True

    def embed(self, features: tf.Tensor) -> tf.Tensor:
        views = tf.split(features, list(self.widths), axis=1)
        return tf.concat([tf.math.l2_normalize(v, axis=1) for v in views], 1) / len(views) ** 0.5

    def describe(self, classes: Classes, labels: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        return np.zeros((len(labels), 1), np.float32)

    def place(self, descriptions: tf.Tensor) -> tf.Tensor:
        return tf.tile(descriptions, [1, sum(self.widths)])

    def penalty(self, model: Any, batch_size: tf.Tensor) -> tf.Tensor:
        raise InputError("A model that is led by names has no weights to train.")
