"""Direct attribute prediction: Lampert, Nickisch and Harmeling, 2009, with naive Bayes."""

import numpy as np
import tensorflow as tf

from common.data.dataset import Rows
from common.layers.attributes import NaiveBayes
from common.layers.state import State
from common.model import ZeroShotModel
from common.scoring.moments import column_moments
from experiments.baselines.bilinear import inner_products
from experiments.baselines.settings import ClosedFormSettings

_SUREST = 5.0  # in log-odds, so that no one attribute can rule a class out


class DAP(ZeroShotModel):
    """A class scores the product over attributes of p(its value | x) / p(its value).

    A class has an attribute if its value is above the seen classes' mean. The classifiers work at
    even prior odds, so the divisor is the same for every class.
    """

    SETTINGS = ClosedFormSettings
    compare = inner_products

    def build(self, input_shape: tuple[None, int]) -> None:
        self.classifiers = State(**NaiveBayes()._asdict())

    def describe(self, attributes: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return (attributes > self.classes.attributes[self.trained].mean(axis=0)).astype(np.float32)

    def solve(self, rows: Rows) -> None:
        has = self.descriptions.numpy()[np.unique(rows.labels)]
        self.classifiers.store(**NaiveBayes.of(*column_moments(rows, tf.identity), has)._asdict())

    def embed_examples(self, features: tf.Tensor) -> tf.Tensor:
        odds = tf.clip_by_value(
            self.classifiers.read(NaiveBayes).log_odds(features), -_SUREST, _SUREST
        )
        return tf.math.log_sigmoid(tf.concat([odds, -odds], axis=1))

    def embed_classes(self, descriptions: tf.Tensor) -> tf.Tensor:
        return tf.concat([descriptions, 1 - descriptions], axis=1)
