import dataclasses
import importlib.util

import keras
import numpy as np
import pytest
import tensorflow as tf

from common import LabelGraph, load_dataset
from common.scoring.table import Embedded
from graph_prior_vae.gaussians import STANDARD, kl_divergence
from graph_prior_vae.relations import Relations
from tests.support import require, small_recipe, toy, with_generated_features

EDGES = [
    ("root", "pet"),
    ("root", "wild"),
    ("pet", "cat"),
    ("wild", "cat"),
    ("pet", "dog"),
    ("wild", "elk"),
]
GRAPH = LabelGraph(EDGES, ["cat", "dog", "elk"])
SEEN = np.array([True, True, False])


def draws(name):
    """The names of all positives and negatives that a compiled step draws for one node."""
    relations, names = Relations(GRAPH, SEEN), np.array([*GRAPH.nodes, "N(0, I)"])
    nodes = tf.fill([200], GRAPH.nodes.index(name))

    @tf.function(jit_compile=True, autograph=False)
    def draw():
        priors = relations.draw_priors(200, [0, 0])
        places, found = relations.draw_negatives(nodes, priors, [0, 1])
        return relations.draw_positives(nodes, [0, 2]), tf.gather(priors, places), found

    positives, negatives, found = draw()
    return set(names[positives]), set(names[negatives][found])


@pytest.mark.parametrize(
    ("name", "positives", "negatives"),
    [
        ("cat", {"pet", "wild"}, {"elk"}),
        ("dog", {"pet"}, {"wild", "elk"}),
        ("wild", {"elk"}, {"pet"}),
        ("pet", {"N(0, I)"}, {"wild", "elk"}),
    ],
)
def test_positives_and_negatives_come_from_the_closure(name, positives, negatives):
    assert draws(name) == (positives, negatives)


def test_the_graph_terms_when_every_draw_is_forced():
    """With the flat graph and one unseen class, that class is the prior and every negative."""
    data = toy(unseen=1)
    data = dataclasses.replace(data, classes=data.classes.with_graph(None))
    model = small_recipe("graph_prior_vae", "paper", margin=3).create(data, 0)
    features, labels = data.train.features, data.train.labels
    model.adapt(features, labels)
    model.epochs_done.assign(2)
    terms = model.loss_terms(features, labels, tf.constant([0, 0]))

    classes = model.attribute_encoder(data.classes.attributes)
    prior = classes.take([12])
    margin = sum(
        np.maximum(0, 3 + kl_divergence(q, STANDARD) - kl_divergence(q, prior)).sum()
        for q in (model.feature_encoder(model.scaler(features)), classes.take(labels))
    )
    assert float(terms["margin"]) == pytest.approx(margin, rel=1e-4)
    assert float(terms["prior"]) == pytest.approx(96 * float(kl_divergence(prior)[0]), rel=1e-3)
    weights = {
        "reconstruction": 1,
        "kl": 0.12,
        "margin": 0.12,
        "cross": 1.53,
        "wasserstein": 8.8,
        "prior": 2.868,
    }
    assert float(terms["loss"]) == pytest.approx(
        sum(w * float(terms[n]) for n, w in weights.items()), rel=1e-4
    )


def test_the_loss_equals_an_independent_one_in_pytorch():
    require(importlib.util.find_spec("torch"), "PyTorch")
    from experiments.benchmarks.training import torch_baseline

    model = small_recipe("cada_vae", "paper").create(toy(), 0)
    model.fit(toy().train.features, toy().train.labels, verbose=0)
    baseline = torch_baseline(model, toy().train)  # It raises on any difference.
    assert min(baseline.weights.values()) > 0


def test_the_ramps_move_without_retracing(monkeypatch):
    model, traces = small_recipe("cada_vae", "tuned", epochs=4).create(toy(), 0), []
    original = model.loss_terms
    monkeypatch.setattr(model, "loss_terms", lambda *args: traces.append(1) or original(*args))
    history = model.fit(toy().train.features, toy().train.labels, verbose=0).history
    np.testing.assert_allclose(history["kl_weight"], [0, 0.06, 0.12, 0.18], rtol=1e-4)
    assert len(traces) == 2  # once to learn the terms' names, and once to compile


def test_suns_graph_with_several_parents_and_none_trains_to_finite_results(real_data, tmp_path):
    data = load_dataset(with_generated_features(real_data, "SUN", tmp_path))
    parents = data.classes.graph.ancestors.sum(axis=1)[:717]
    assert (parents.min(), parents.max() > 1) == (0, True)
    recipe = small_recipe("graph_prior_vae", "paper", epochs=2, batch_size=256, classifier_epochs=1)
    model = recipe.create(data, 0)
    history = model.fit(data.train.features, data.train.labels, verbose=0).history
    assert np.isfinite(list(history.values())).all()
    assert np.isfinite(model.predict(data.test.features)).all()


def test_the_logistic_classifier_learns_an_added_class():
    data = toy()
    model = small_recipe("cada_vae", "paper", epochs=10, classifier_epochs=20).create(data, 0)
    model.fit(data.train.features, data.train.labels, verbose=0)
    novel = np.array([[2, -1, 2, -1, 2]], np.float32)
    model.add_classes(["novel"], novel)
    scores = model.score_points(Embedded(model.embed_classes(novel), None), model.class_table())
    assert np.argmax(scores) == 16


def test_the_classifier_learns_seen_classes_from_their_rows():
    """Given the rows under other labels, it follows those and not the attributes."""
    features, labels = toy().train.features, toy().train.labels
    changes = {"classifier": "logistic", "classifier_epochs": 20, "wasserstein_rate": 0}
    model = small_recipe("cada_vae", "tuned", epochs=10, **changes).create(toy(), 0)
    model.fit(features, labels, verbose=0)
    model.fit(features, (labels + 1) % 12, epochs=0)
    predictions = model.predict(features)[:, :12].argmax(1)
    assert np.mean(predictions == (labels + 1) % 12) > 0.4


def test_the_classifiers_epochs_are_chosen_on_a_fold_that_trains_once(monkeypatch):
    rows, fits = toy().train, []
    model = small_recipe("cada_vae", "paper", folds=1, classifier_epochs=None).create(toy(), 0)
    monkeypatch.setattr(
        keras.Model, "fit", lambda *a, fit=keras.Model.fit, **k: fits.append(fit(*a, **k))
    )
    model.fit(rows.features, rows.labels, verbose=0)
    assert (len(fits), len(model.fitter.choice.trials)) == (2, 8)
    assert model.chosen.classifier_epochs == model.fitter.choice.best.classifier_epochs

    stated = small_recipe("cada_vae", "paper", classifier_epochs=20).create(toy(), 0)
    stated.fit(rows.features, rows.labels, verbose=0)
    model.refit_classifier(20, rows)
    np.testing.assert_array_equal(model.classifier.table, stated.classifier.table)
