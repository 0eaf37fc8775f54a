import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from common import Dataset, InputError, load_dataset
from common.layers.attributes import NaiveBayes
from common.readers.attribute_names import ATTRIBUTE_NAMES
from common.scoring.moments import column_moments
from proto_ltn import ProtoLTN
from tests.support import toy


def faults():
    """An attribute makes two readings stray, either way. No mean tells any class from another."""
    random = np.random.default_rng(0)
    attributes = np.array([[int(bit) for bit in f"{n:04b}"] for n in range(16)])
    labels = np.arange(16).repeat(60)
    features = random.normal(size=(len(labels), 8)) * (1 + 9 * attributes[labels].repeat(2, axis=1))
    test = np.isin(labels, [3, 6, 9, 12]) | (np.arange(len(labels)) % 4 == 0)
    return Dataset.from_arrays(features, labels, attributes, test=test)


@pytest.fixture(scope="module")
def model():
    model = ProtoLTN(faults().classes, folds=3)
    model.fit(faults().train.features, faults().train.labels)
    return model


def test_validation_finds_classes_that_differ_only_in_how_far_readings_stray(model):
    figures = model.evaluate(faults().test.features, faults().test.labels, return_dict=True)
    assert model.chosen.stray_share > 0
    assert figures["zsl_top1"] > 0.85 and figures["harmonic"] > 0.5


def test_the_whole_conjunction_is_the_scorer_and_new_classes_leave_it_alone():
    data = faults()
    model = ProtoLTN(data.classes, folds=0, stray_share=0.7, attribute_weight=1, spread=0.3)
    model.fit(data.train.features, data.train.labels)
    features, scores = data.test.features, model.predict(data.test.features)
    logs = model.truth(lambda w: w.is_of_class([w.queries, w.all_prototypes], log=True), features)
    assert logs.max() <= 1e-5
    assert np.ptp(scores * model.calibration.temperature - logs, axis=1).max() < 1e-3
    model.add_classes(["half"], [[0.5] * 4])
    np.testing.assert_allclose(model.predict(features)[:, :16], scores, rtol=1e-4, atol=1e-3)


def test_has_reads_an_attribute_by_name(model):
    truths = model.truth(lambda w: w.has(w.queries, "2"), faults().test.features)
    assert np.mean((truths > 0.5) == faults().classes.attributes[faults().test.labels, 2]) > 0.85


@pytest.mark.parametrize("attribute_model", ["bayes", "linear"])
def test_attributes_and_inner_nodes_by_name_in_axioms(attribute_model):
    data = toy()
    model = ProtoLTN(data.classes, folds=1, attribute_model=attribute_model)
    model.fit(data.train.features, data.train.labels)
    features, labels = data.train.features, data.train.labels
    has = model.truth(lambda w: w.has(w.queries, "Trait_1"), features)
    assert np.corrcoef(has, data.classes.attributes[labels, 1])[0, 1] > 0.6
    in_group = model.truth(lambda w: w.has([w.queries, "group 1"]), features)
    assert np.mean((in_group > 0.5) == (labels % 3 == 1)) > 0.85
    beneath = model.truth(lambda w: w.is_a([w.labels, w.node("group 1")]), features, labels)
    np.testing.assert_array_equal(beneath, labels % 3 == 1)
    assert model.truth(
        lambda w: w.is_of_class([w.queries, w.prototype("root")]), features
    ).shape == (96,)
    with pytest.raises(InputError, match="nearest names are 'trait"):
        model.truth(lambda w: w.has(w.queries, "trait"), features)


def test_naive_bayes_agrees_with_scikit_learn():
    data = faults()
    moments = column_moments(data.train, lambda block: block)
    layer = NaiveBayes.of(*moments, data.classes.attributes[data.seen])
    theirs = GaussianNB(priors=[0.5, 0.5]).fit(
        data.train.features, data.classes.attributes[data.train.labels, 0]
    )
    expected = np.diff(theirs.predict_joint_log_proba(data.test.features))[:, 0]
    np.testing.assert_allclose(
        layer.log_odds(data.test.features)[:, 0], expected, rtol=0.02, atol=0.05
    )


def test_the_benchmarks_attributes_have_their_published_names(real_data):
    listed = (real_data / "as-published/cub/attributes.txt").read_text().split()[1::2]
    assert list(load_dataset(real_data / "xlsa17/CUB", "dinov2s").classes.attribute_names) == listed
    header = (real_data / "suite/awa1/attributes.csv").read_text().partition("\n")[0]
    assert ATTRIBUTE_NAMES["AWA2"] == header.split(",")[1:]
