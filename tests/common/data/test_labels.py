"""One rule for integer labels in every call, and pandas' labels matched by name."""

import functools

import numpy as np
import pandas as pd
import pytest

from common import Classes, Dataset, InputError, Positions
from proto_ltn import ProtoLTN
from tests.support import toy

NUMBERED = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}, [1, 2, 3, 4])
FEATURES = np.array([[0, 0], [0.1, 0], [1, 0], [1, 0.1], [0, 1], [0.1, 1]])


@pytest.mark.parametrize(
    ("labels", "positions"),
    [
        ([4, 1], [3, 0]),
        ([4.0, 1.0], [3, 0]),
        (pd.Series([4, 1], dtype=object), [3, 0]),
        (pd.Categorical([4, 1]), [3, 0]),
        ([0, 3], [0, 3]),
        (["1", "3.0"], [0, 2]),
        (np.array([b"1", b"3"], object), [0, 2]),
        (Positions([1, 3]), [1, 3]),
        (Positions([0, 3])[::-1] + 1, [3, 0]),
    ],
)
def test_integers_are_names_or_positions_whichever_they_can_be(labels, positions):
    assert Classes(NUMBERED.index, NUMBERED).encode(labels).tolist() == positions


def test_labels_that_could_be_either_are_refused_everywhere():
    labels, model = [1, 1, 2, 2, 3, 3], ProtoLTN(Classes(NUMBERED.index, NUMBERED))
    data = Dataset.from_arrays(FEATURES, np.array(labels).astype(str), NUMBERED)
    either = functools.partial(pytest.raises, InputError, match="names or their positions")
    with either():
        Dataset.from_arrays(FEATURES, labels, NUMBERED)
    with either():
        model.fit(FEATURES, labels)
    model.fit(data.train.features, data.train.labels, verbose=0)
    assert model.seen.tolist() == [True, True, True, False]
    with either():
        model.evaluate(FEATURES, labels)
    assert model.evaluate(FEATURES[2:], data.train.labels[2:], return_dict=True)["seen"] == 1


@pytest.fixture(scope="module")
def frames():
    data = toy()
    features = pd.DataFrame(data.train.features).add_prefix("x")
    labels = pd.Series(np.array(data.classes.names)[data.train.labels])
    table = pd.DataFrame(data.classes.attributes, data.classes.names, data.classes.attribute_names)
    return features, labels, table


def test_series_and_indices_are_matched_by_their_labels(frames):
    features, labels, table = frames
    test = pd.Series(np.arange(96) % 8 == 0)
    plain = Dataset.from_arrays(features, labels, table, test=test)
    mixed = Dataset.from_arrays(
        features.assign(id=range(96)), labels[::-1], table[::-1], table.index, test=test[::-1]
    )
    assert mixed.fingerprint() == plain.fingerprint()
    with pytest.raises(InputError, match="index of labels"):
        Dataset.from_arrays(features.set_axis(range(1, 97)), labels.set_axis(range(5, 101)), table)


def test_a_model_matches_a_series_by_its_labels(frames):
    features, labels, table = frames
    model = ProtoLTN(toy().classes, folds=0)
    model.fit(features, labels[::-1], verbose=0)
    assert list(model.classify(features.iloc[0, ::-1])["class"]) == ["class 0"]
    np.testing.assert_array_equal(
        model.predict(features.iloc[0, ::-1]), model.predict(features[:1])
    )
    model.add_classes(["p", "q"], table[:2].set_axis(["q", "p"]))
    model.add_classes("r", table.iloc[2, ::-1])
    np.testing.assert_array_equal(model.classes.attributes[16:], table.iloc[[1, 0, 2]])


def test_a_validation_split_leaves_every_class_its_rows():
    model = ProtoLTN(toy().classes, folds=0, epochs=1)
    history = model.fit(toy().train.features, toy().train.labels, validation_split=0.25, verbose=0)
    assert model.seen.sum() == 12
    assert history.history["val_seen"][0] > 0.7
