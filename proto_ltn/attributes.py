"""The predicate `has(x, attribute)`: a classifier for each attribute, and what each class wants."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from common.data.dataset import Rows
from common.errors import InputError
from common.layers.attributes import LinearProbe, NaiveBayes, degrees
from common.layers.geometry import over
from common.layers.state import State
from common.scoring.moments import column_moments
from common.scoring.straying import Straying

_SOFTENING = 5  # Neighbouring columns stray together, which naive Bayes counts many times over.
_COLUMNS = 128  # which naive Bayes reads, at most
_SURVEYED_ROWS = 2_000


class Wanted(NamedTuple):
    """What the classes' attributes ask of a row."""

    wanted: Any  # [classes, attributes]: each degree, from 0 to 1
    importance: Any  # [classes, attributes]: each one's share of the class's error
    variance: Any  # of the degrees among the classes that trained, as a mean over the attributes

    @classmethod
    def of(cls, attributes: np.ndarray, known: np.ndarray, trained: np.ndarray) -> Wanted:
        """For classes with these `attributes`, given those of the `trained` ones."""
        telling = known & (np.ptp(trained, axis=0) > 0)
        shares = (telling / np.maximum(telling.sum(axis=1, keepdims=True), 1)).astype(np.float32)
        variances = degrees(trained, trained).var(axis=0)
        variance = variances[variances > 0].mean() if variances.any() else 1
        return cls(degrees(attributes, trained), shares, np.float32(variance))


class BayesReader(NamedTuple):
    """The mean of two naive Bayes classifiers: on the readings, and on how far they stray."""

    columns: Any
    straying: Straying
    of_readings: NaiveBayes
    of_straying: NaiveBayes

    @classmethod
    def of(cls, rows: Rows, columns: np.ndarray, has: np.ndarray) -> BayesReader:
        """`has` is `[classes, attributes]`, for the classes of the `rows` in order."""
        rows = Rows(rows.features[:, columns], rows.labels)
        straying = Straying.of(np.asarray(rows.features))
        of_readings, of_straying = (
            NaiveBayes.of(*column_moments(rows, view), has)
            for view in (tf.identity, straying.__call__)
        )
        return cls(columns, straying, of_readings, of_straying)

    def truths(self, features: tf.Tensor) -> tf.Tensor:
        readings = tf.gather(features, tf.cast(self.columns, tf.int32), axis=1)
        of_straying = self.of_straying.log_odds(self.straying(readings)) / _SOFTENING
        return (tf.sigmoid(self.of_readings.log_odds(readings)) + tf.sigmoid(of_straying)) / 2


def telling_columns(sample: Rows) -> np.ndarray:
    """The columns in which classes differ most, by their means or by their spreads."""
    varying = np.flatnonzero(np.ptp(sample.features, axis=0) > 0)
    if len(varying) <= _COLUMNS:
        return varying if len(varying) else np.arange(1)
    some = sample.take(np.arange(0, len(sample), 1 + len(sample) // _SURVEYED_ROWS))
    means, variances = (part[:, varying] for part in column_moments(some, tf.identity))
    total = variances.mean(axis=0) + means.var(axis=0) + 1e-30
    gains = np.log(total) - np.log(variances + total / 10).mean(axis=0)  # in log-likelihood
    return np.sort(varying[np.argsort(-gains, kind="stable")[:_COLUMNS]])


def mixed(bayes: Any, probe: Any, bayes_share: Any) -> tf.Tensor:
    """`has` `[rows, attributes]`, from the two readers' truths."""
    return probe + over(bayes_share, 2) * (bayes - probe)


class Shrinkage(NamedTuple):
    """A line for each attribute, from what the readers say to how often held-out rows have it."""

    slopes: Any = np.zeros(0)
    intercepts: Any = np.zeros(0)

    @classmethod
    def of(cls, read: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> Shrinkage:
        """By least squares on `[rows, attributes]`. Each slope is drawn to that of them all."""
        shares = weights / weights.sum()
        gaps = read - shares @ read
        variances, products = shares @ np.square(gaps), shares @ (gaps * wanted)
        slopes = np.maximum(products + products.mean(), 0) / (variances + variances.mean() + 1e-9)
        return cls(slopes, shares @ wanted - slopes * (shares @ read))


class AttributePredicates(keras.layers.Layer):
    """The readers' variables. A reader with no share is empty.

    Attributes:
        conjunct: The `weight` of "shows its attributes", and its `rivals`: see `conjuncts`.
    """

    def __init__(self) -> None:
        super().__init__(dtype="float32")
        self.bayes = State(columns=np.zeros(0), share=0)
        self.straying = State(**Straying()._asdict())
        self.of_readings, self.of_straying = (State(**NaiveBayes()._asdict()) for _ in range(2))
        self.probe = State(**LinearProbe()._asdict())
        self.conjunct = State(rivals=np.zeros(0), weight=0)
        self.shrinkage = State(**Shrinkage()._asdict())
        self.built = True

    @property
    def can_read(self) -> bool:
        return bool(self.bayes.columns.shape[0] or self.probe.bias.shape[0])

    def fit_bayes(self, sample: Rows, has: np.ndarray, share: float) -> None:
        self.bayes.store(share=share)
        if share:
            reader = BayesReader.of(sample, telling_columns(sample), has)
            self.bayes.store(columns=reader.columns)
            for name in BayesReader._fields[1:]:
                getattr(self, name).store(**getattr(reader, name)._asdict())

    def fit_probe(self, prototypes: np.ndarray, has: np.ndarray) -> None:
        if self.bayes.share.numpy() < 1:
            self.probe.store(**LinearProbe.of(prototypes, has)._asdict())

    def truths(self, features: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
        """`has`, as `[rows, attributes]`."""
        return self.calibrated(self.read(features, points))

    def calibrated(self, read: Any) -> tf.Tensor:
        """Where no episodes have measured the readers, they are taken at their word."""
        slopes, intercepts = self.shrinkage.read(Shrinkage)
        return tf.clip_by_value(intercepts + slopes * read, 0, 1) if slopes.shape[0] else read

    def read(self, features: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
        if not self.can_read:
            raise InputError("This model has no attribute classifiers, as no class has trained.")
        found = []
        if self.bayes.columns.shape[0]:
            parts = (part.read(NaiveBayes) for part in (self.of_readings, self.of_straying))
            reader = BayesReader(self.bayes.columns.value, self.straying.read(Straying), *parts)
            found.append(reader.truths(features))
        if self.probe.bias.shape[0]:
            found.append(self.probe.read(LinearProbe).truths(points))
        return mixed(found[0], found[-1], self.bayes.share.value)
