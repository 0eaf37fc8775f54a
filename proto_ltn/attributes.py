"""The predicate `has(x, attribute)`, and the conjunct "shows its class's attributes"."""

from __future__ import annotations

import keras
import numpy as np
import tensorflow as tf

from common.data.classes import Classes
from common.data.dataset import Rows
from common.errors import InputError
from common.layers.attributes import LinearProbe, NaiveBayes, degrees
from common.layers.state import State
from common.scoring.straying import Straying

_SOFTENING = 5  # Neighbouring columns stray together, which naive Bayes counts many times over.


class BayesReader(keras.layers.Layer):
    """The mean of two naive Bayes classifiers: on the readings, and on how far they stray."""

    def __init__(self) -> None:
        super().__init__(dtype="float32")
        self.straying, self.of_readings, self.of_straying = Straying(), NaiveBayes(), NaiveBayes()
        self.built = True

    def adapt(self, rows: Rows, has: np.ndarray) -> None:
        self.straying.adapt(rows.features)
        self.of_readings.adapt(rows, tf.identity, has)
        self.of_straying.adapt(rows, self.straying.call, has)

    def truths(self, features: tf.Tensor) -> tf.Tensor:
        of_straying = self.of_straying.log_odds(self.straying.call(features)) / _SOFTENING
        return (tf.sigmoid(self.of_readings.log_odds(features)) + tf.sigmoid(of_straying)) / 2


class AttributePredicates(keras.layers.Layer):
    """A classifier for each attribute: naive Bayes on measurements, or else a linear probe.

    Attributes:
        conjunct: Its `wanted` `[classes, attributes]` is each class's degree of each attribute, and
            `heeded` how much each counts. `rivals` is for `among_novel`.
            `weight` is that of the conjunct in `isOfClass`.
    """

    def __init__(self, on_measurements: bool) -> None:
        super().__init__(dtype="float32")
        self.bayes = BayesReader() if on_measurements else None
        self.probe = LinearProbe()
        self.conjunct = State(
            wanted=np.zeros((0, 0)), heeded=np.zeros((0, 0)), rivals=np.zeros(0), weight=0
        )
        self.built = True

    def describe(self, classes: Classes, trained: np.ndarray) -> None:
        reference = classes.attributes[trained | ~trained.any()]
        heeded = classes.known & (np.ptp(reference, axis=0) > 0)
        shares = heeded / np.maximum(heeded.sum(axis=1, keepdims=True), 1)
        rivals = self.conjunct.rivals.numpy()  # Classes that come later must change no score.
        if not len(rivals):
            rivals = ~trained | trained.all()
        rivals = np.pad(rivals, (0, len(classes) - len(rivals)))
        self.conjunct.store(
            wanted=degrees(classes.attributes, reference), heeded=shares, rivals=rivals
        )

    def adapt(
        self, prototypes: np.ndarray, trained: np.ndarray, weight: float, cosine: bool
    ) -> None:
        """At a `weight` of 1, trained classes lie as far apart by attributes as by prototypes."""
        wanted, heeded = (v.numpy()[trained] for v in (self.conjunct.wanted, self.conjunct.heeded))
        if self.bayes is None:
            self.probe.adapt(prototypes, wanted)
        by_prototypes = 1.0 if cosine else prototypes.var(axis=0).sum()
        by_attributes = heeded.mean(axis=0) @ wanted.var(axis=0)
        self.conjunct.store(weight=weight * by_prototypes / max(by_attributes, 1e-9))

    def truths(self, features: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
        """`has`, as `[rows, attributes]`."""
        if self.bayes is None and not self.probe.bias.shape[0]:
            raise InputError("This model has no attribute classifiers, as no class has trained.")
        return self.bayes.truths(features) if self.bayes else self.probe.truths(points)

    def errors(self, truths: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """`[rows, labels]`: the mean squared gap between each `has` and what the class wants."""
        wanted, heeded = (
            tf.gather(part.value, labels) for part in (self.conjunct.wanted, self.conjunct.heeded)
        )
        errors = tf.matmul(tf.square(truths), heeded, transpose_b=True)
        errors -= 2 * tf.matmul(truths, heeded * wanted, transpose_b=True)
        return errors + tf.reduce_sum(heeded * tf.square(wanted), axis=1)


def among_novel(
    near: tf.Tensor, shows: tf.Tensor, novelty: tf.Tensor, rivals: tf.Tensor
) -> tf.Tensor:
    """`shows`, so weighed that it says which novel class a row is of, and not whether it is of one.

    Attribute classifiers fit the classes that they were trained on too well to be fair to the
    others. So the best of the `rivals`, a mask, keeps the score that the best had by `near` alone.
    """
    outside = tf.where(rivals > 0, 0.0, -1e30)
    before, after = (
        tf.reduce_max(logs + outside, 1, keepdims=True) for logs in (near, near + novelty * shows)
    )
    return novelty * (shows - (after - before))
