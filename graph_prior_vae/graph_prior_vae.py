"""The graph-prior VAE: CADA-VAE with the ranking terms of Eq. 6 to 10."""

from __future__ import annotations

import keras
import numpy as np
import tensorflow as tf

from common.graph import LabelGraph
from common.recipes import GraphPriorSettings
from graph_prior_vae.cada_vae import CadaVAE, Terms
from graph_prior_vae.gaussians import STANDARD, Gaussian, kl_divergence, margin_loss, where
from graph_prior_vae.relations import Relations


@keras.saving.register_keras_serializable("gzsl")
class GraphPriorVAE(CadaVAE):
    """Every node without training rows has a Gaussian, predicted by the attribute encoder.

    The Gaussians of rows, and those priors themselves, must lie nearer to a related node than to
    an unrelated one. Classes that have no graph get the flat one.
    """

    SETTINGS = GraphPriorSettings
    ANNEALED = (*CadaVAE.ANNEALED, "prior")

    def describe_classes(self) -> None:
        graph = self.classes.graph or LabelGraph.flat(self.classes.names)
        self.relations = Relations(graph, self.seen, keep_root=self.settings.root == "learned")
        nodes = self.condition(graph.node_attributes(self.classes.attributes))
        self.node_descriptions = tf.constant(np.pad(nodes, ((0, 1), (0, 0))))  # and N(0, I)
        self.descriptions = self.node_descriptions[: len(self.classes)]

    def term_names(self) -> list[str]:
        return [*super().term_names(), "margin"]

    def encode_classes(
        self, labels: tf.Tensor, of_features: Gaussian, key: tf.Tensor
    ) -> tuple[Gaussian, Terms]:
        """One encoder pass serves the rows' classes, a batch from P, and a positive for each.

        Negatives come from that batch of P, which is a uniform sample, so they cost no more.
        """
        keys, relations = tf.unstack(tf.random.split(key, 3)), self.relations
        priors = relations.draw_priors(tf.shape(labels)[0], keys[0])
        anchors = tf.concat([labels, priors], axis=0)
        positives = relations.draw_positives(anchors, keys[1])
        negatives, has_negative = relations.draw_negatives(anchors, priors, keys[2])

        nodes = tf.concat([anchors, positives], axis=0)
        encoded = self.attribute_encoder(tf.gather(self.node_descriptions, nodes))
        encoded = where(nodes == relations.standard, STANDARD, encoded)
        of_classes, of_priors, row_positives, prior_positives = encoded.split(4)
        row_negatives, prior_negatives = of_priors.take(negatives).split(2)
        if not self.settings.rows_move_priors:
            row_positives, row_negatives = tf.nest.map_structure(
                tf.stop_gradient, (row_positives, row_negatives)
            )
        row_counts, prior_counts = tf.split(tf.cast(has_negative, tf.float32), 2)
        row_below, prior_below = tf.split(relations.is_above(anchors, positives), 2)

        rows = sum(  # Eq. 8, for both modalities
            self.ranking(gaussians, row_positives, row_negatives, row_below)
            for gaussians in (of_features, of_classes)
        )
        ranking = self.ranking(of_priors, prior_positives, prior_negatives, prior_below)
        prior = ranking * prior_counts + kl_divergence(of_priors)  # Eq. 9
        margin = tf.reduce_sum(rows * row_counts)
        return of_classes, {"margin": margin, "prior": tf.reduce_sum(prior)}

    def ranking(
        self, anchor: Gaussian, positive: Gaussian, negative: Gaussian, positive_is_below: tf.Tensor
    ) -> tf.Tensor:
        """Eq. 6 and 7, with the divergence in the direction that the settings name."""
        direction = self.settings.divergence
        flip = positive_is_below & (direction == "upward") | (direction == "to_anchor")

        def divergence(other: Gaussian) -> tf.Tensor:
            return kl_divergence(where(flip, other, anchor), where(flip, anchor, other))

        return margin_loss(divergence(positive), divergence(negative), self.settings.margin)

    def total(self, terms: Terms) -> tf.Tensor:
        """Eq. 10. The margin of Eq. 8 shares the KL term's weight."""
        return super().total(terms) + terms["kl_weight"] * terms["margin"]
