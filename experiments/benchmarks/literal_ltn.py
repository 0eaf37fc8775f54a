"""PROTO-LTN as the paper writes it, on plain `ltn`, run eagerly: the baseline and the oracle."""

from typing import Any

import keras
import ltn
import numpy as np
import tensorflow as tf


def _p_product(truths: Any, axis: list[int], p: float) -> tf.Tensor:
    return tf.exp(tf.reduce_sum(tf.math.log(truths), axis=axis) / p)


def literal_axiom(
    queries: Any, labels: Any, prototypes: Any, classes: Any, alpha: float, p: float, negative: bool
) -> tf.Tensor:
    """The truth of Eq. 18, or of Eq. 19."""
    is_of_class = ltn.Predicate(lambda x: tf.exp(-alpha * tf.reduce_sum((x[0] - x[1]) ** 2, 1)))
    guard = ltn.Predicate(lambda x: tf.not_equal(*x) if negative else tf.equal(*x))
    aggregate = ltn.fuzzy_ops.Aggreg_pMean(stable=False) if negative else _p_product
    forall = ltn.Wrapper_Quantifier(aggregate, semantics="forall")
    q_e, q_l = ltn.diag(ltn.Variable("q_e", queries), ltn.Variable("q_l", labels))
    p_e, p_l = ltn.diag(ltn.Variable("p", prototypes), ltn.Variable("p_l", classes))
    body = is_of_class([q_e, p_e])
    if negative:
        body = ltn.Wrapper_Connective(ltn.fuzzy_ops.Not_Std())(body)
    return forall((q_e, q_l), forall((p_e, p_l), body, mask=guard([q_l, p_l]), p=p), p=p).tensor


class LiteralProtoLTN:
    """Starts from a copy of a paper-recipe model's weights."""

    def __init__(self, model: keras.Model) -> None:
        self.settings, self.attributes = model.settings, model.classes.attributes
        self.network = keras.models.clone_model(model.grounding.prototypes)
        self.network.set_weights(model.grounding.prototypes.get_weights())
        self.optimizer = keras.optimizers.Adam(self.settings.learning_rate)

    def loss(self, features: np.ndarray, labels: np.ndarray) -> tf.Tensor:
        s, classes = self.settings, np.unique(labels)  # only the batch's classes: the cheaper way
        prototypes = self.network(self.attributes[classes])
        truth = literal_axiom(features, labels, prototypes, classes, s.alpha, s.p_forall, False)
        penalty = s.l2 * sum(tf.nn.l2_loss(weight) for weight in self.network.trainable_weights)
        return -tf.math.log(truth) * s.p_forall + penalty  # Two quantifiers divide by p twice.

    def step(self, features: np.ndarray, labels: np.ndarray) -> None:
        with tf.GradientTape() as tape:
            loss = self.loss(features, labels)
        weights = self.network.trainable_weights
        self.optimizer.apply(tape.gradient(loss, weights), weights)
