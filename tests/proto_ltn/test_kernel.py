import numpy as np
import pytest
import tensorflow as tf

from common import Classes, Dataset, load_dataset
from common.data.dataset import Rows
from proto_ltn import ProtoLTN
from proto_ltn.kernel import pretraining, step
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


@pytest.mark.parametrize("width", [6, 40])
def test_an_episode_scores_as_a_model_fitted_on_its_support_would(width):
    data = toy(width=width)
    given = {"stray_share": 0, "column_share": 0.4, "bayes_share": 1, "attribute_weight": 0.3}
    validation = fitted(data, **fitted(data, **given).chosen.as_dict()).fitter.validation
    model, fold = validation.model, validation.fold_model(0, validation.model.chosen)
    ours = model.fitter.choice.held_out(model.chosen)[0][0]
    rows = fold.rows.take(
        np.searchsorted(validation.folds[0].held_out, model.fitter.choice.splits[0].queries)
    )
    theirs = fold.clone.score_points(rows, fold.clone.class_table(model.chosen.offset))
    np.testing.assert_allclose(ours.scores, theirs.numpy()[:, ours.classes], atol=2e-3)


def test_training_raises_the_satisfaction_and_leaves_given_settings_alone():
    model, still = fitted(toy(), ridge=0.123), fitted(toy(), steps=0)
    curve = [step["satisfaction"] for step in model.fitter.choice.curve]
    assert len(curve) > 3 and curve == sorted(curve) and curve[-1] <= 1
    assert model.chosen.ridge == 0.123 and model.chosen.temperature != still.chosen.temperature
    assert still.chosen.temperature == pytest.approx(fitted(toy(), folds=0).chosen.temperature, 0.2)


def test_the_chosen_settings_give_the_same_model_again():
    model, features = fitted(toy()), toy().test.features
    np.testing.assert_array_equal(
        fitted(toy(), **model.chosen.as_dict())(features), model(features)
    )


def test_of_very_many_classes_some_train_the_settings_and_all_calibrate(monkeypatch):
    monkeypatch.setattr("proto_ltn.kernel.splits._CLASSES", 6)
    model = fitted(toy(), folds=5)
    assert model.chosen.offset is None and model.calibration.offset
    assert len(np.unique(model.calibration.held_out.labels)) == 12


def test_pretraining_betters_its_first_guesses():
    random = np.random.default_rng(0)
    problems = [pretraining.cut_problem(toy(rows=12), random) for _ in range(6)]

    def log_truth(table):
        starts = [table.coordinates(problem.traits)[None] for problem in problems]
        found = (
            step.compiled_climb(p.episode, s, p.given, s)[0]
            for p, s in zip(problems, starts, strict=True)
        )
        return sum(sum(logs.values()) for logs in found)

    before, after = (pretraining.pretrain([problems], steps, random) for steps in (0, 20))
    assert log_truth(after) > log_truth(before) + 0.1


def test_epochs_refine_the_solution_under_another_axiom():
    data = toy()
    model = ProtoLTN(data.classes, folds=0, negative_weight=200, learning_rate=1e-3, epochs=6)
    truths = model.fit(data.train.features, data.train.labels, verbose=0).history["negative"]
    assert truths[-1] > truths[0]


def test_a_graph_is_used_where_it_helps():
    random = np.random.default_rng(0)
    groups, labels = np.arange(40) % 5, np.arange(40).repeat(6)
    features = random.normal(size=(5, 20))[groups[labels]] + random.normal(0, 0.5, (40, 20))[labels]
    features += random.normal(0, 0.5, features.shape)
    attributes = random.normal(size=(40, 6))

    def accuracy(parents):
        graph = [(f"group {parent}", child) for child, parent in enumerate(parents)]
        model = fitted(Dataset.from_arrays(features, labels, attributes, graph=graph))
        return model.fitter.choice.figures(model.chosen)["zsl_top1"]

    assert accuracy(groups) > accuracy(random.permutation(groups)) + 0.25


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
