"""The whole loss of both VAEs, against Eq. 2 to 10 written out in NumPy, a row at a time."""

import networkx as nx
import numpy as np
import pytest
import tensorflow as tf

from tests.support import small_recipe, toy

DATA = toy()
FEATURES, LABELS, KEY = DATA.train.features[::7], DATA.train.labels[::7], tf.constant([3, 4])
STANDARD = (np.zeros(6), np.ones(6))


def network(layer, inputs):
    first, first_bias, last, last_bias = (w.astype(float) for w in layer.get_weights())
    return np.maximum(inputs @ first + first_bias, 0) @ last + last_bias


def encode(layer, inputs):
    """A mean and a variance."""
    mean, log_variance = np.split(network(layer, inputs), 2)
    return mean, np.exp(log_variance)


def kl(p, q):
    return np.sum(np.log(q[1] / p[1]) + (p[1] + (p[0] - q[0]) ** 2) / q[1] - 1) / 2


def weights(epoch):
    """Section 4.1: each weight grows by its rate in every epoch of its own stretch."""
    stretches = {
        "kl": (0.003, 0, 93),
        "cross": (0.045, 6, 75),
        "wasserstein": (0.55, 6, 22),
        "prior": (0.0717, 0, 49),
    }
    return {
        name: sum(rate for past in range(epoch) if start <= past < end)
        for name, (rate, start, end) in stretches.items()
    }


def both_modalities(model):
    """For each row: its two inputs, and their two Gaussians."""
    lowest, highest = DATA.train.features.min(0), DATA.train.features.max(0)
    for row, label in zip(FEATURES, LABELS, strict=True):
        x, a = (row - lowest) / (highest - lowest), DATA.classes.attributes[label]
        yield x, a, encode(model.feature_encoder, x), encode(model.attribute_encoder, a)


def cada_loss(model, weight):
    noise = tf.random.stateless_normal([2, len(LABELS)], tf.random.split(KEY)[0]).numpy()
    total = 0
    for (x, a, of_x, of_a), (noise_x, noise_a) in zip(both_modalities(model), noise.T, strict=True):
        z_x, z_a = of_x[0] + noise_x * of_x[1], of_a[0] + noise_a * of_a[1]

        def error(z_for_x, z_for_a, x=x, a=a):
            decoded = (
                network(model.feature_decoder, z_for_x),
                network(model.attribute_decoder, z_for_a),
            )
            return np.abs(decoded[0] - x).sum() + np.abs(decoded[1] - a).sum()

        gaps = np.r_[of_x[0] - of_a[0], np.sqrt(of_x[1]) - np.sqrt(of_a[1])]
        total += error(z_x, z_a) + weight["kl"] * (kl(of_x, STANDARD) + kl(of_a, STANDARD))
        total += weight["cross"] * error(z_a, z_x) + weight["wasserstein"] * np.linalg.norm(gaps)
    return total


def graph_loss(model, weight):
    """Only the random draws are the model's own. They are tested in test_models.py."""
    graph, nodes = nx.DiGraph(DATA.classes.graph.edges), DATA.classes.graph.nodes
    keys = tf.random.split(tf.random.split(KEY)[1], 3)
    priors = model.relations.draw_priors(len(LABELS), keys[0]).numpy()
    anchors = tf.constant(np.r_[LABELS, priors])
    positives = model.relations.draw_positives(anchors, keys[1]).numpy()
    places, has_negative = model.relations.draw_negatives(anchors, tf.constant(priors), keys[2])

    def prior(node):
        if node == len(nodes):
            return STANDARD
        beneath = nx.descendants(graph, nodes[node]) | {nodes[node]}
        is_beneath = [name in beneath for name in DATA.classes.names]
        return encode(model.attribute_encoder, DATA.classes.attributes[is_beneath].mean(0))

    def margin(gaussian, n):
        if not has_negative[n]:
            return 0
        return max(
            0, 1 + kl(gaussian, prior(positives[n])) - kl(gaussian, prior(priors[places[n]]))
        )

    rows = sum(margin(x, n) + margin(a, n) for n, (*_, x, a) in enumerate(both_modalities(model)))
    among_priors = sum(margin(prior(node), n) for n, node in enumerate(priors, len(LABELS)))
    assert min(rows, among_priors) > 1
    to_standard = sum(kl(prior(node), STANDARD) for node in priors)
    return weight["kl"] * rows + weight["prior"] * (among_priors + to_standard)


@pytest.mark.parametrize("name", ["cada_vae", "graph_prior_vae"])
@pytest.mark.parametrize("batch_size", [4, 40])  # The second encodes each class once.
def test_the_loss_is_that_of_the_paper_at_every_stage(name, batch_size):
    changes = {"ramp_speed": 1, "classifier_epochs": 1, "bfloat16": False}
    model = small_recipe(name, "paper", batch_size=batch_size, **changes).create(DATA, 0)
    model.adapt(DATA.train.features, DATA.train.labels)
    for weight in model.trainable_weights:  # Larger weights set the two modalities well apart.
        weight.assign(weight * 2)
    for epoch in (0, 3, 7, 21, 23, 48, 50, 74, 76, 92, 99):
        model.epochs_done.assign(epoch)
        expected = cada_loss(model, weights(epoch))
        if name == "graph_prior_vae":
            expected += graph_loss(model, weights(epoch))
        assert float(model.loss_terms(FEATURES, LABELS, KEY)["loss"]) == pytest.approx(
            expected, rel=2e-5
        )
