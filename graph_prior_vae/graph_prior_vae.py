"""The graph-prior VAE: CADA-VAE with the ranking terms of Eq. 6 to 10."""

import keras
import numpy as np
import tensorflow as tf

from common.data.graph import LabelGraph
from graph_prior_vae import losses
from graph_prior_vae.cada_vae import CadaVAE, Terms
from graph_prior_vae.gaussians import STANDARD, Gaussian, where
from graph_prior_vae.relations import Relations
from graph_prior_vae.settings import GraphPriorSettings


@keras.saving.register_keras_serializable("gzsl")
class GraphPriorVAE(CadaVAE):
    """Every node without training rows has a Gaussian, predicted by the attribute encoder.

    The Gaussians of rows, and those priors themselves, must lie nearer to a related node than to
    an unrelated one. Classes that have no graph get the flat one.
    """

    SETTINGS = GraphPriorSettings
    ANNEALED = (*CadaVAE.ANNEALED, "prior")

    def build(self, input_shape: tuple[None, int]) -> None:
        super().build(input_shape)
        self._relate_classes()

    def describe_classes(self) -> None:
        super().describe_classes()
        self._relate_classes()

    def _relate_classes(self) -> None:
        graph = self.classes.graph or LabelGraph.flat(self.classes.names)
        self.relations = Relations(graph, self.trained)
        nodes = self.describe(graph.node_attributes(self.classes.attributes))
        self.node_descriptions = tf.constant(np.pad(nodes, ((0, 1), (0, 0))))  # and N(0, I)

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
        encoded = self.encode_some(self.node_descriptions, nodes, per_row=4)
        encoded = where(nodes == relations.standard, STANDARD, encoded)
        of_classes, of_priors, row_positives, prior_positives = encoded.split(4)
        row_negatives, prior_negatives = of_priors.take(negatives).split(2)
        row_counts, prior_counts = tf.split(tf.cast(has_negative, tf.float32), 2)
        margin = self.chosen.margin
        of_rows = losses.ranking(row_positives, row_negatives, row_counts, margin)
        among_priors = losses.ranking(prior_positives, prior_negatives, prior_counts, margin)
        return of_classes, {
            "margin": losses.row_ranking(of_rows, of_features, of_classes),
            "prior": losses.prior_loss(among_priors, of_priors),
        }

    def total(self, terms: Terms) -> tf.Tensor:
        return losses.graph_prior_loss(terms)
