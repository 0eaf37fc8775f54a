"""Fuzzy connectives and quantifiers: `ltn`'s wrappers, around aggregators that stay finite."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import ltn
import tensorflow as tf
from ltn.core import Formula, broadcast_exprs

from common.errors import InputError

Axes = Sequence[int]


def log_product(logs: tf.Tensor, axis: Axes, weights: tf.Tensor, p: float = 2) -> tf.Tensor:
    """The paper's A_pPR, (product of truths)^(1/p), from log-truths to a log-truth.

    The product itself underflows, and adding a constant to save it would kill its gradient.
    """
    return tf.reduce_sum(tf.where(weights > 0, logs, 0.0) * weights, axis) / p


def p_mean(truths: tf.Tensor, axis: Axes, weights: tf.Tensor, p: float = 2) -> tf.Tensor:
    """The paper's A_pM, (mean of truths^p)^(1/p). Dividing by the largest keeps any p finite."""
    truths = tf.where(weights > 0, truths, 0.0)
    largest = tf.stop_gradient(tf.reduce_max(truths, axis, keepdims=True))
    matters = largest > 1e-20
    largest = tf.where(matters, largest, 1.0)
    powers = tf.reduce_sum(weights * (truths / largest) ** p, axis, keepdims=True)
    mean = tf.math.divide_no_nan(powers, tf.reduce_sum(weights, axis, keepdims=True))
    root = largest * tf.where(matters, mean, 1.0) ** (1 / p)
    return tf.reduce_sum(tf.where(matters, root, mean), axis)


def p_mean_error(truths: tf.Tensor, axis: Axes, weights: tf.Tensor, p: float = 2) -> tf.Tensor:
    """1 - (mean of (1 - truths)^p)^(1/p): the usual for-all of Logic Tensor Networks."""
    return 1 - p_mean(1 - truths, axis, weights, p)


@dataclasses.dataclass
class _OrWhenEmpty:
    aggregate: Any
    value: float

    def __call__(self, truths: tf.Tensor, axis: Axes, weights: tf.Tensor, **p: float) -> tf.Tensor:
        result = self.aggregate(truths, axis, weights, **p)
        return tf.where(tf.reduce_any(weights > 0, axis), result, self.value)


class Quantifier(ltn.Wrapper_Quantifier):
    """`ltn`'s quantifier, with the guard applied as weights on a dense table.

    `ltn` applies a guard through ragged tensors, and then gives wrong values when the body has a
    free variable that the guard lacks. This one is right there, and on an empty domain.
    """

    def __init__(self, aggregate: Any, semantics: str, when_empty: float) -> None:
        super().__init__(_OrWhenEmpty(aggregate, when_empty), semantics)

    def __call__(
        self, variables: Any, body: Formula, mask: Formula | None = None, **p: float
    ) -> Formula:
        if mask is None:
            weights = tf.ones_like(body.tensor)
        else:
            body, mask = broadcast_exprs([body, mask])
            weights = tf.stop_gradient(tf.cast(mask.tensor, tf.float32))
        for variable in variables if isinstance(variables, list | tuple) else [variables]:
            if variable.free_vars[0] not in body.free_vars:
                raise InputError(
                    f"The variable {variable.label!r} is not free in the formula it quantifies. "
                    "ltn.diag changes variables in place: call it before building that formula."
                )
        return super().__call__(variables, body, weights=weights, **p)


Not = ltn.Wrapper_Connective(ltn.fuzzy_ops.Not_Std())
And = ltn.Wrapper_Connective(ltn.fuzzy_ops.And_Prod(stable=False))
Or = ltn.Wrapper_Connective(ltn.fuzzy_ops.Or_ProbSum(stable=False))
Implies = ltn.Wrapper_Connective(ltn.fuzzy_ops.Implies_Reichenbach(stable=False))

Forall = Quantifier(p_mean_error, "forall", when_empty=1.0)
Exists = Quantifier(p_mean, "exists", when_empty=0.0)
ForallByMean = Quantifier(p_mean, "forall", when_empty=1.0)
ForallByLogProduct = Quantifier(log_product, "forall", when_empty=0.0)

equal = ltn.Predicate(lambda pair: tf.equal(*pair))
