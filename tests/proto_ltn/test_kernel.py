import numpy as np
import pytest
import tensorflow as tf

from common import Classes, Dataset, load_dataset
from common.data.dataset import Rows
from common.evaluation.cross_validation import CrossValidation
from proto_ltn import ProtoLTN
from proto_ltn.regression import regress
from tests.support import toy, with_generated_features


def fitted(data, **settings):
    model = ProtoLTN(data.classes, **settings)
    model.fit(data.train.features, data.train.labels, verbose=0)
    return model


@pytest.mark.parametrize("directions", [False, True])
@pytest.mark.parametrize("mean_share", [0, 0.7])
def test_the_closed_form_is_a_stationary_point_of_the_knowledge_base(directions, mean_share):
    rows = toy().train.take(np.arange(5, 96))  # Classes of unequal size.
    changes = {"graph_weight": 0.3, "directions": directions, "mean_share": mean_share}
    model = ProtoLTN(toy().classes, folds=0, **changes)
    model.adapt(rows.features, rows.labels)

    def steepness(variable):
        with tf.GradientTape() as tape:
            tape.watch(variable.value)
            loss = model.loss_terms(rows.features, rows.labels, None)["loss"]
        return np.abs(tf.convert_to_tensor(tape.gradient(loss, variable.value))).max()

    # The regression's slopes, and then the head's own step from priors to prototypes.
    for variable in [*model.trainable_weights, *([model.head.sums] if mean_share else [])]:
        at_the_solution, solution = steepness(variable), variable.numpy()
        variable.assign(solution * 1.1)
        assert at_the_solution < 1e-3 * steepness(variable)
        variable.assign(solution)


@pytest.mark.parametrize("directions", [False, True])
def test_is_of_class_is_the_scorer(directions):
    model, features = fitted(toy(), directions=directions), toy().test.features
    logs = model.truth(lambda w: w.is_of_class([w.queries, w.all_prototypes], log=True), features)
    scores = model.predict(features) * model.calibration.temperature
    assert logs.max() <= 0
    assert np.ptp(scores - logs) < 1e-4 * np.ptp(scores)
    one = model.truth(
        lambda w: w.is_of_class([w.queries, w.prototype("class 3")], log=True), features
    )
    np.testing.assert_allclose(one, logs[:, 3], rtol=1e-3, atol=1e-3)


def test_leave_one_out_misses_equal_those_of_refitting():
    points, means = np.random.default_rng(0).normal(size=(2, 6, 4))
    kernel = points @ points.T
    refitted = kernel[0, 1:] @ regress(kernel[1:, 1:], means[1:], np.full(5, 0.5))[0]
    np.testing.assert_allclose(regress(kernel, means, np.full(6, 0.5))[1][0], means[0] - refitted)


@pytest.mark.parametrize("directions", [False, True])
def test_the_search_scores_a_fold_as_a_model_trained_on_it_would(directions):
    data = toy(width=30)
    model = fitted(data, directions=directions, graph_weight=0.3)
    fast, plain = model.fitter.validation, CrossValidation(model, data.train, epochs=0)
    ours, theirs = (v.fold_model(0, model.chosen).scores(data.seen) for v in (fast, plain))
    np.testing.assert_allclose(ours.scores, theirs.scores, rtol=1e-3, atol=1e-3)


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
        ).chosen.graph_weight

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
