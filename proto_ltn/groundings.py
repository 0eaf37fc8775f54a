"""The two ways to ground `getEmbedding` and `getPrototypes` for zero-shot learning.

Each can `embed` features, `describe` classes, `place` those descriptions, and give the
regulariser of Eq. 2 as its `penalty`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import linalg

from common import devices
from common.data.classes import Classes
from common.data.dataset import Rows
from common.layers.state import State
from common.scoring.head import usual_count
from common.scoring.moments import Moments
from common.scoring.whiteners import shrunk
from proto_ltn import kernel
from proto_ltn.regression import Regression
from proto_ltn.settings import ProtoLTNSettings
from proto_ltn.views import Block, Look, Whitened


class NetworkGrounding(keras.layers.Layer):
    """The paper's: features as they are, and two ReLU layers from attributes to a prototype."""

    def __init__(self, settings: ProtoLTNSettings, attributes: int, width: int, seed: int) -> None:
        super().__init__(name="grounding")
        self.l2 = settings.l2
        layers = [
            keras.layers.Dense(
                units,
                "relu",
                kernel_initializer=keras.initializers.TruncatedNormal(0, 0.01, seed + n),
            )
            for n, units in enumerate([settings.hidden_units, width])
        ]
        self.prototypes = keras.Sequential([keras.Input((attributes,)), *layers])
        self.built = True

    def embed(self, features: tf.Tensor) -> tf.Tensor:
        return features

    def describe(self, classes: Classes, labels: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        return attributes

    def place(self, descriptions: tf.Tensor) -> tf.Tensor:
        return self.prototypes(descriptions)

    def penalty(self, model: Any, batch_size: tf.Tensor) -> tf.Tensor:
        squares = tf.add_n([tf.nn.l2_loss(w) for w in self.prototypes.trainable_weights])
        return self.l2 * squares / devices.replicas()


class KernelGrounding(keras.layers.Layer):
    """A whitening embedding, and priors that are linear in a class's kernel features.

    With this penalty, the affirmative axiom is kernel ridge regression onto the class means, so
    `regress` can put the weights at its maximum.

    Attributes:
        blocks: The first part of `getEmbedding`: see `views`.
        misses: Its `axes` `[axes, units]` are the second: see `regression.Misses`.
        wording: For rows of text, its `slopes` `[width, units]` take a class's embedded words to
            where the regression starts from, as they lie among the rows themselves.
        regression: Its `slopes` `[seen, units]` take kernel features to a prior. `decay` is their
            penalty, and `rows` the number of rows over which that is spread.
    """

    def __init__(
        self,
        settings: ProtoLTNSettings,
        seen: np.ndarray,
        looks: Mapping[Look, float],
        text_model: str | None = None,
    ) -> None:
        super().__init__(name="grounding")
        self.settings, self.seen, self.text_model = settings, seen, text_model
        self.width = max(look.stop for look in looks)
        self.blocks = [Block(look, bool(text_model)) for look in looks]
        units = sum(look.stop - look.start for look, weight in looks.items() if weight)
        self.misses = State(axes=np.zeros((0, units)))
        self.wording = State(slopes=np.zeros((0, units)))
        self.regression = State(("slopes",), slopes=np.zeros((len(seen), units)), decay=0, rows=1)
        self.built = True

    def whiten(self, rows: Rows, looks: Mapping[Look, float]) -> Whitened:
        parts, weights = [], []
        for block, (look, weight) in zip(self.blocks, looks.items(), strict=True):
            block.whitening.store(power=look.power)
            block.observe(rows)
            if weight:
                moments = Moments.of(rows, block.compress)
                parts.append(block.whiten(moments, self.settings.shrinkage or 0.0, weight))
                weights.append(weight)
        return Whitened.join(parts, weights)

    def embed(self, features: tf.Tensor) -> tf.Tensor:
        used = [block for block in self.blocks if block.whitening.has_units]
        return self.shrink(tf.concat([block.call(features) for block in used], axis=1))

    def shrink(self, points: tf.Tensor) -> tf.Tensor:
        return shrunk(points, self.misses.axes.value)

    def seen_kernel(self, classes: Classes) -> np.ndarray:
        return kernel.class_kernel(classes, self.seen, self.seen, self.settings)

    def describe(self, classes: Classes, labels: np.ndarray, attributes: np.ndarray) -> np.ndarray:
        """`[labels, seen]` features whose products are the kernel, and then any embedded words."""
        with_seen = np.r_[labels, self.seen]  # One pass gives the seen classes' own kernel too.
        attributes = np.vstack([attributes, classes.attributes[self.seen]])
        values = kernel.class_kernel(classes, with_seen, self.seen, self.settings, attributes)
        values, root = values[: len(labels)], kernel.kernel_root(values[len(labels) :])
        features = linalg.solve_triangular(root, values.T, lower=True, check_finite=False).T
        if self.text_model:
            words = classes.embeddings[self.text_model]
            features = np.hstack([features, words[labels] - words[self.seen].mean(axis=0)])
        return features.astype(np.float32)

    def place(self, descriptions: tf.Tensor) -> tf.Tensor:
        # A GPU rounds float32 products to 10 bits, and a wide kernel's values differ by less.
        slopes = tf.concat([self.regression.slopes.value, self.wording.slopes.value], axis=0)
        descriptions = tf.cast(descriptions[:, : tf.shape(slopes)[0]], tf.float64)
        return tf.cast(tf.matmul(descriptions, tf.cast(slopes, tf.float64)), tf.float32)

    def regress(self, regression: Regression) -> np.ndarray:
        """Puts the weights at the solution. Returns the seen classes' means, shrunk."""
        settings, (counts, means, *_) = self.settings, regression.whitened
        slopes, misses = regression.solve(settings.ridge or 0.0, settings.mean_share or 0.0)
        strength = (settings.miss_shrinkage or 0.0) * self.width  # Whitening divides by its root.
        self.misses.store(axes=misses.shrinking_axes(strength))
        shrunken = self.shrink(np.vstack([slopes, means, regression.wording])).numpy()
        slopes, means, wording = np.split(shrunken, [len(counts), 2 * len(counts)])
        decay = (settings.ridge or 0.0) * usual_count(counts) * (1 - (settings.mean_share or 0.0))
        self.regression.store(slopes=slopes, decay=decay, rows=counts.sum())
        self.wording.store(slopes=wording)
        return means

    def penalty(self, model: Any, batch_size: tf.Tensor) -> tf.Tensor:
        """This batch's share of the slopes' decay, and of the head's pull towards the priors."""
        priors = self.place(tf.gather(model.descriptions, self.seen))
        moves = tf.reduce_sum(tf.square(model.head.posterior(priors, self.seen) - priors), axis=1)
        pull = tf.reduce_sum(tf.gather(model.head.strengths.value, self.seen) * moves)
        decay = self.regression.decay.value * tf.reduce_sum(tf.square(self.regression.slopes.value))
        share = batch_size / self.regression.rows.value
        return share * self.settings.alpha / self.settings.p_forall * (pull + decay)
