"""The paper's numbered equations, each summed over the batch, and their weights."""

from collections.abc import Callable, Mapping

import tensorflow as tf

from graph_prior_vae.gaussians import Gaussian, kl_divergence, margin_loss, wasserstein

Ranking = Callable[[Gaussian], tf.Tensor]  # Eq. 6 for each of a batch of anchors, as `[rows]`


def decoding_errors(
    decoder: Callable[..., tf.Tensor], latents: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    """`[2]`: the L1 error of decoding `targets` from the features' points, then the attributes'."""
    decoded = tf.reshape(decoder(latents), [2, -1, targets.shape[-1]])
    return tf.reduce_sum(tf.abs(decoded - targets), axis=[1, 2])


def reconstruction(feature_errors: tf.Tensor, attribute_errors: tf.Tensor) -> tf.Tensor:
    """Eq. 2's first term: each modality, decoded from its own latent point."""
    return feature_errors[0] + attribute_errors[1]


def cross_alignment(feature_errors: tf.Tensor, attribute_errors: tf.Tensor) -> tf.Tensor:
    """Eq. 3: each modality, decoded from the other's latent point."""
    return feature_errors[1] + attribute_errors[0]


def distribution_alignment(of_features: Gaussian, of_attributes: Gaussian) -> tf.Tensor:
    """Eq. 4."""
    return tf.reduce_sum(wasserstein(of_features, of_attributes))


def cada_loss(terms: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Eq. 5: reconstruction + alpha KL + beta cross-alignment + gamma distribution alignment."""
    weighted = [terms[f"{name}_weight"] * terms[name] for name in ("kl", "cross", "wasserstein")]
    return terms["reconstruction"] + tf.add_n(weighted)


def ranking(positive: Gaussian, negative: Gaussian, counts: tf.Tensor, margin: float) -> Ranking:
    """Eq. 6 with the energy of Eq. 7. `counts` is 0 for an anchor that has no negative."""

    def of_anchors(anchor: Gaussian) -> tf.Tensor:
        to_positive, to_negative = kl_divergence(anchor, positive), kl_divergence(anchor, negative)
        return counts * margin_loss(to_positive, to_negative, margin)

    return of_anchors


def row_ranking(ranking: Ranking, of_features: Gaussian, of_attributes: Gaussian) -> tf.Tensor:
    """Eq. 8's margin: a row's two Gaussians lie nearer a related prior than an unrelated one."""
    return tf.reduce_sum(ranking(of_features) + ranking(of_attributes))


def prior_loss(ranking: Ranking, priors: Gaussian) -> tf.Tensor:
    """Eq. 9: the priors rank one another in the same way, and stay near N(0, I)."""
    return tf.reduce_sum(ranking(priors) + kl_divergence(priors))


def graph_prior_loss(terms: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Eq. 10. The margin of Eq. 8 shares the KL term's weight."""
    graph = terms["kl_weight"] * terms["margin"] + terms["prior_weight"] * terms["prior"]
    return cada_loss(terms) + graph


# The weight of each term rises in the epochs (start, end].
RAMPS = {"kl": (0, 93), "cross": (6, 75), "wasserstein": (6, 22), "prior": (0, 49)}


def ramp(term: str, rate: float, epoch: tf.Tensor) -> tf.Tensor:
    """The weight of `term` at `epoch`, counted from 0, when it rises by `rate` each epoch."""
    start, end = RAMPS[term]
    return rate * tf.clip_by_value(epoch - start, 0, end - start)
