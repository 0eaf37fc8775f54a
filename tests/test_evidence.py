"""Examples, unlabelled rows, tiny problems, strangers and the estimate."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import logsumexp

from common import Classes, Dataset, InputError, load_dataset
from common.data.editing import selected
from common.evaluation.checks import toy_problem
from common.evaluation.metrics import Outcomes
from proto_ltn import ProtoLTN
from tests.support import toy


@pytest.fixture(scope="module")
def birds(real_data):
    """A task cut from CUB's training rows, and a function that gives its model afresh."""
    whole = load_dataset(real_data / "xlsa17/CUB", "dinov2s", "none")
    classes, labels = (
        selected(whole.classes, np.flatnonzero(whole.seen)),
        (whole.seen.cumsum() - 1)[whole.train.labels],
    )
    test = (labels % 4 == 0) | (np.arange(len(labels)) % 5 == 0)
    data = Dataset.from_arrays(
        whole.train.features, labels, classes.attributes, classes.names, test=test
    )
    model = ProtoLTN(data.classes)
    model.fit(data.train.features, data.train.labels)
    weights, hashes = model.get_weights(), (model.labelled_hashes, model.pile_hashes)

    def fresh():
        model.set_weights(weights)
        model.labelled_hashes, model.pile_hashes = hashes
        return model

    return data, fresh


def figures(model, rows):
    return model.evaluate(rows.features, rows.labels, return_dict=True)


def test_each_further_example_helps(birds):
    data, fresh = birds
    rest, accuracies = data.split_off_shots(10)[0].test, []
    for shots in (0, 1, 2, 5, 10):
        model, examples = fresh(), data.split_off_shots(shots)[1]
        if shots:
            model.add_examples(examples.features, examples.labels)
        accuracies.append(figures(model, rest)["harmonic"])
    assert np.diff(accuracies).min() > -0.01
    assert accuracies[-1] > accuracies[0] + 0.03


@pytest.mark.parametrize("pile", ["everything", "seen", "half", "one class", "noise"])
def test_a_pile_helps_or_does_no_harm_on_other_rows(birds, pile):
    data, fresh = birds
    inside, outside = (
        data.test.take(np.flatnonzero((np.arange(len(data.test)) % 3 > 0) == k)) for k in (1, 0)
    )
    features = {
        "everything": inside.features,
        "seen": inside.features[data.seen[inside.labels]],
        "half": inside.features[inside.labels % 8 > 0],
        "one class": inside.features[inside.labels == 4],
        "noise": np.random.default_rng(0).permuted(inside.features, axis=0),
    }[pile]
    model = fresh()
    before = figures(model, outside)["harmonic"]
    model.add_unlabelled(features)
    assert figures(model, outside)["harmonic"] > before + (0.02 if pile == "everything" else -0.01)


def test_the_few_flowers_that_pass_for_birds_move_nothing(birds, real_data):
    data, fresh = birds
    model, flowers = fresh(), load_dataset(real_data / "suite/flowers").train.features
    before = model.predict(data.test.features[:50])
    model.add_unlabelled(np.asarray(flowers))
    np.testing.assert_allclose(model.predict(data.test.features[:50]), before, atol=1e-4)


def test_a_pile_climbs_its_axiom_and_a_sample_of_a_long_one_does_as_well(birds, monkeypatch):
    data, fresh = birds

    def log_truth(model):
        return logsumexp(
            model.predict(data.test.features) * model.calibrator.temperature.numpy() * 20, axis=1
        ).mean()

    before, model = log_truth(fresh()), fresh()
    model.add_unlabelled(data.test.features)
    whole = figures(model, data.test)["harmonic"]
    assert log_truth(model) > before
    monkeypatch.setattr("common.scoring.pile._SAMPLE_ROWS", 1500)
    fresh().add_unlabelled(tf.data.Dataset.from_tensor_slices(data.test.features).batch(300))
    assert figures(model, data.test)["harmonic"] == pytest.approx(whole, abs=0.015)


def test_birds_are_known_and_flowers_are_not(birds, real_data):
    data, fresh = birds
    known = fresh().classify(data.test.features).known
    assert known.groupby(data.seen[data.test.labels]).mean().min() > 0.95
    assert fresh().classify(np.load(real_data / "suite/flowers/features.npy")).known.mean() < 0.05


def test_a_row_far_outside_the_data_is_not_known():
    model = ProtoLTN(toy().classes, directions=True)
    model.fit(toy().train.features, toy().train.labels)
    centre, row = toy().train.features.mean(0), toy().test.features[0]
    assert model.classify([row, centre + 100 * (row - centre)]).known.tolist() == [True, False]


def test_a_class_with_one_row_keeps_what_its_description_gave():
    data = load_dataset("digit_pairs")
    rest, example = data.split_off_shots(1)
    plain, more = (ProtoLTN(data.classes, folds=2) for _ in range(2))
    plain.fit(data.train.features, data.train.labels)
    rows = data.train.joined(example)
    more.fit(rows.features, rows.labels)
    assert (more.seen.sum(), more.trained.sum()) == (100, 100)
    scores = more.predict(rest.test.features)
    harmonic = Outcomes.of(scores, rest.test.labels, data.seen).figures()["harmonic"]
    assert harmonic > figures(plain, rest.test)["harmonic"] - 0.02


def test_a_class_with_rows_needs_no_description():
    data, attributes = toy(), toy().classes.attributes.copy()
    attributes[0] = np.nan
    model = ProtoLTN(Classes(data.classes.names, attributes))
    model.fit(data.train.features, data.train.labels)
    assert set(model.classify(data.test.features[:3])["class"]) == {"class 0"}
    attributes[15] = np.nan
    with pytest.raises(InputError, match="'class 15' has neither"):
        ProtoLTN(Classes(data.classes.names, attributes)).fit(
            data.train.features, data.train.labels
        )
    with pytest.raises(InputError, match="nearest name is 'class 1'"):
        model.add_examples(data.test.features[:1], ["clas 1"])


@functools.cache
def tiny(seen, rows):
    data = toy_problem(seen, 2, rows, width=40)
    model = ProtoLTN(data.classes)
    model.fit(data.train.features, data.train.labels)
    return model, figures(model, data.test)


@pytest.mark.parametrize(("seen", "rows"), [(2, 10), (7, 1), (7, 2), (20, 1)])
def test_a_tiny_problem_gets_a_sound_model(seen, rows):
    assert tiny(seen, rows)[1]["harmonic"] > (0.6 if seen > 2 else 0.25)


def test_the_estimate_leaves_out_what_it_cannot_know():
    model, measured = tiny(2, 1)
    assert model.calibration.estimate is None and measured["seen"] > 0.6
    assert set(tiny(2, 10)[0].calibration.estimate) == {"seen"}
    assert set(tiny(7, 1)[0].calibration.estimate_range) == {"zsl_top1", "unseen"}


def test_the_estimate_counts_the_real_unseen_classes():
    data, estimates = toy_problem(seen=6, unseen=40), []
    for count in (8, 46):
        model = ProtoLTN(selected(data.classes, np.arange(count)))
        model.fit(data.train.features, data.train.labels)
        estimates.append(model.calibration.estimate["zsl_top1"])
    assert estimates[1] < estimates[0] - 0.3
