import importlib.util
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from common import InputError
from proto_ltn import ProtoLTN, ProtoLTNClassifier
from tests import support

DATA = support.toy()
X, TEST = DATA.train.features, DATA.test.features
NAMES = np.array(DATA.classes.names, object)
TABLE = pd.DataFrame(DATA.classes.attributes, NAMES, DATA.classes.attribute_names)
CANNOT = {"check_classifiers_classes": "It has a class called -1, which here marks no label."}


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(ProtoLTNClassifier(), expected_failed_checks=CANNOT)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize(
    ("descriptions", "labels"),
    [
        (TABLE, NAMES),
        (TABLE.rename_axis("class").reset_index(), NAMES),
        (TABLE.set_axis(range(115, 99, -1)), np.arange(115, 99, -1)),
        (DATA.classes.with_graph(None), np.arange(16)),
    ],
)
def test_it_is_the_model_and_answers_in_the_form_of_its_labels(descriptions, labels):
    fitted = ProtoLTNClassifier(descriptions, folds=0).fit(X, labels[DATA.train.labels])
    model = ProtoLTN(DATA.classes.with_graph(None), folds=0)
    model.fit(X, DATA.train.labels)
    assert fitted.classes_.tolist() == sorted(labels)
    assert fitted.predict(TEST).tolist() == labels[model.predict(TEST).argmax(1)].tolist()
    expected = model.classify(TEST).probability
    np.testing.assert_allclose(fitted.predict_proba(TEST).max(axis=1), expected, atol=1e-3)


@pytest.mark.parametrize("kind", [object, str])
def test_minus_one_is_a_pile_and_is_not_scored(kind):
    rows, y = np.vstack([X, TEST]), np.array([*NAMES[DATA.train.labels], *[-1] * len(TEST)], kind)
    fitted = ProtoLTNClassifier(TABLE, folds=0).fit(rows, y)
    assert len(fitted.classes_) == 16 and fitted.model_.has_met(TEST)
    assert fitted.score(rows, y) == (fitted.predict(X) == y[: len(X)]).mean() > 0.9


def test_a_search_of_settings_in_a_pipeline_survives_pickling():
    steps = make_pipeline(StandardScaler(), ProtoLTNClassifier(TABLE, folds=0))
    search = GridSearchCV(steps, {"protoltnclassifier__offset": [1e3, 0]}, cv=2)
    search.fit(X, NAMES[DATA.train.labels])
    assert (
        search.best_estimator_[-1].model_.chosen.offset
        == 0
        == search.cv_results_["mean_test_score"][0]
    )
    again = pickle.loads(pickle.dumps(search))
    np.testing.assert_allclose(again.predict_proba(TEST), search.predict_proba(TEST), atol=1e-6)
    with pytest.raises(InputError, match="ridge"):
        clone(steps).set_params(protoltnclassifier__rigde=1).fit(X, DATA.train.labels)


def test_a_frame_keeps_its_categories_and_its_columns_names():
    rows = pd.DataFrame({"id": range(40), "kind": ["a", "b"] * 20, "size": np.arange(40) % 7})
    table = pd.DataFrame(
        {"rule": ["kind = a", "kind = b", "size > 20"]}, ["first", "second", "huge"]
    )
    fitted = ProtoLTNClassifier(table).fit(rows, ["first", "second"] * 20)
    assert fitted.predict(rows[:3].assign(size=[1, 1, 30])).tolist() == ["first", "second", "huge"]


def test_texts_and_photos(preset, tmp_path):
    support.require(importlib.util.find_spec("keras_hub"), "the images extra")
    texts = pd.Series(["I want my money back", "when do you close", "my card is gone"])
    for y in (["refund", -1, -1], [-1] * 3):
        fitted = ProtoLTNClassifier(["refund", "opening hours", "lost card"]).fit(texts, y)
        assert fitted.predict(texts[1:]).tolist() == ["opening hours", "lost card"]
    paths = support.write_photos(tmp_path, [f"{'x' * 40 * (n % 2)}{n}.png" for n in range(8)])
    fitted = ProtoLTNClassifier(np.eye(2), backbone=preset).fit(paths[:6], [0, 1] * 3)
    assert fitted.predict(list(map(str, paths[6:]))).tolist() == [0, 1]
