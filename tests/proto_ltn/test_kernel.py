import numpy as np
import pytest
import tensorflow as tf

from common import Classes, Dataset, load_dataset
from common.data.dataset import Rows
from common.recipes import ProtoLTNSettings
from proto_ltn import ProtoLTN
from proto_ltn.kernel import regress
from proto_ltn.search import Search
from tests.support import toy, with_generated_features


def fitted(data, **settings):
    model = ProtoLTN(data.classes, **settings)
    model.fit(data.train.features, data.train.labels, verbose=0)
    return model


def test_the_gradient_vanishes_at_the_closed_form():
    rows = toy().train.take(np.arange(5, 96))  # Classes of unequal size.
    model = ProtoLTN(toy().classes, folds=0, graph_weight=0.3)
    model.adapt(rows.features, rows.labels)
    (weights,) = model.trainable_weights

    def steepness():
        with tf.GradientTape() as tape:
            loss = model.loss_terms(rows.features, rows.labels, None)["loss"]
        return np.abs(tape.gradient(loss, weights)).max()

    at_the_solution = steepness()
    weights.assign(weights * 1.1)
    assert at_the_solution < 1e-4 * steepness()


def test_leave_one_out_misses_equal_those_of_refitting():
    points, means = np.random.default_rng(0).normal(size=(2, 6, 4))
    kernel = points @ points.T
    refitted = kernel[0, 1:] @ regress(kernel[1:, 1:], means[1:], 0.5)[0]
    np.testing.assert_allclose(regress(kernel, means, 0.5)[1][0], means[0] - refitted)


@pytest.mark.parametrize("directions", [False, True])
def test_the_search_scores_a_fold_as_a_model_trained_on_it_would(directions):
    data = toy(width=30)
    # Only nearly: the search scales attributes by all its classes, and a model by those it sees.
    settings = ProtoLTNSettings(directions=directions, attribute_scaling="none", graph_weight=0.3)
    search = Search(data.classes, data.train, settings, seed=0)
    fold, expected = search.folds[0], search.held_out(search.best)[0]
    train = data.train.take(fold.train)
    model = ProtoLTN(data.classes, **search.best.as_dict() | {"folds": 0})
    model.adapt(train.features, train.labels)
    actual = model.score_held_out(data.train.take(fold.held_out), data.seen)
    assert np.corrcoef(actual.scores.ravel(), expected.scores.ravel())[0, 1] > 0.999
    assert actual.scores.mean() == pytest.approx(expected.scores.mean(), rel=0.05)


def test_epochs_refine_the_solution_under_another_axiom():
    data = toy()
    model = ProtoLTN(data.classes, folds=0, negative_weight=200, learning_rate=1e-3, epochs=6)
    truths = model.fit(data.train.features, data.train.labels, verbose=0).history["negative"]
    assert truths[-1] > truths[0]


def test_a_graph_gets_weight_only_if_it_helps():
    random = np.random.default_rng(0)
    groups, labels = np.arange(40) % 5, np.arange(40).repeat(6)
    features = random.normal(size=(5, 20))[groups[labels]] + random.normal(0, 0.5, (40, 20))[labels]
    features += random.normal(0, 0.5, features.shape)
    attributes = random.normal(size=(40, 6))

    def weight(parents):
        graph = [(f"group {parent}", child) for child, parent in enumerate(parents)]
        return fitted(
            Dataset.from_arrays(features, labels, attributes, graph=graph)
        ).settings.graph_weight

    assert weight(groups) > 0
    assert weight(random.permutation(groups)) == weight(np.zeros(40)) == 0


def test_columns_in_wildly_different_units_do_as_well_as_comparable_ones():
    data = toy()
    units = 10.0 ** np.arange(-4, 6)
    classes = Classes(data.classes.names, data.classes.attributes * units[::2])
    scaled = Dataset(classes, Rows(data.train.features * units, data.train.labels), data.test)
    assert (
        fitted(scaled).evaluate(data.test.features * units, data.test.labels, return_dict=True)[
            "harmonic"
        ]
        > 0.8
    )


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_awa_with_its_missing_values_gives_finite_scores(real_data, tmp_path, recipe):
    data = load_dataset(with_generated_features(real_data, "AWA2", tmp_path))
    assert data.classes.attributes.min() < 0
    model = fitted(data, recipe=recipe, folds=0, epochs=int(recipe == "paper"), hidden_units=8)
    assert np.isfinite(model.predict(data.test.features)).all()


def test_the_default_recipe_on_real_cub_features(real_data):
    data = load_dataset(real_data / "xlsa17/CUB", "dinov2s")
    figures = fitted(data).evaluate(data.test.features, data.test.labels, return_dict=True)
    assert figures["harmonic"] > 0.81
    assert figures["calibration_error"] < 0.05
