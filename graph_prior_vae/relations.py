"""Drawing related and unrelated nodes of the label graph, inside a compiled step."""

import numpy as np
import tensorflow as tf
from scipy import sparse

from common.data.graph import LabelGraph


class Relations:
    """The transitive closure, restricted to the prior P: the nodes that have no training rows.

    Two nodes are related when a path joins them. N(0, I) plays the part of a node above all
    others. Nothing here is nodes by nodes in size.

    Args:
        graph: The label graph.
        seen: `[classes]`, which classes have training rows.

    Attributes:
        standard: The node number that stands for N(0, I). It is the positive of any node that
            has no relative in P.
    """

    def __init__(self, graph: LabelGraph, seen: np.ndarray) -> None:
        count = self.standard = len(graph.nodes)
        in_prior = np.r_[~seen, np.ones(count - len(seen), bool)]
        in_prior &= graph.ancestors.sum(axis=0) < count - 1
        self._prior = tf.constant(np.flatnonzero(in_prior) if in_prior.any() else [count], tf.int32)

        relatives = sparse.csr_array((graph.ancestors + graph.ancestors.T).multiply(in_prior))
        relatives.eliminate_zeros()
        self._starts = tf.constant(np.r_[relatives.indptr[:-1], 0], tf.int32)
        self._counts = tf.constant(np.r_[np.diff(relatives.indptr), 0], tf.int32)
        self._relatives = tf.constant(np.r_[relatives.indices, count], tf.int32)
        self._ancestors = tf.pad(graph.ancestor_lists, [[0, 1], [0, 0]], constant_values=-1)

    def draw_priors(self, count: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
        """`[count]` nodes of P, uniformly."""
        chosen = tf.random.stateless_uniform([count], key, 0, len(self._prior), tf.int32)
        return tf.gather(self._prior, chosen)

    def draw_positives(self, nodes: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
        """For each node, one of its relatives in P, uniformly."""
        counts = tf.gather(self._counts, nodes)
        draws = tf.random.stateless_uniform(tf.shape(nodes), key, 0, 2**30, tf.int32)
        places = tf.gather(self._starts, nodes) + draws % tf.maximum(counts, 1)
        return tf.where(counts > 0, tf.gather(self._relatives, places), self.standard)

    def draw_negatives(
        self, nodes: tf.Tensor, candidates: tf.Tensor, key: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For each node, the position of an unrelated candidate, and whether it has one."""
        mine, theirs = nodes[:, None], candidates[None]
        related = (mine == theirs) | self.is_above(mine, theirs) | self.is_above(theirs, mine)
        allowed = ~related & (theirs != self.standard)
        draws = tf.where(allowed, tf.random.stateless_uniform(tf.shape(allowed), key), -1.0)
        return tf.argmax(draws, axis=1, output_type=tf.int32), tf.reduce_any(allowed, axis=1)

    def is_above(self, upper: tf.Tensor, lower: tf.Tensor) -> tf.Tensor:
        """Whether `upper` is an ancestor of `lower`, with broadcasting."""
        return tf.reduce_any(tf.gather(self._ancestors, lower) == upper[..., None], axis=-1)
