import io
import itertools
import json
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from common import Classes, InputError
from common.data.dataset import Rows
from common.data.rules import Rule
from common.data.sampling import Survey
from proto_ltn import ProtoLTN
from proto_ltn.attributes import Shrinkage
from proto_ltn.circuit import Circuit
from proto_ltn.rules import UsualReadings
from tests import support

DATA = support.toy()
LABELS = DATA.train.labels


def framed(features, pressure):
    return pd.DataFrame(features).add_prefix("x").assign(pressure=pressure, leaks=pressure % 2)


def fitted(**rules):
    """The pressure is 5 in a quarter of the classes, and less in the others."""
    model = ProtoLTN(DATA.classes.replace(rules=rules))
    model.fit(framed(DATA.train.features, np.where(LABELS % 4, LABELS % 4, 5)), LABELS)
    return model


@pytest.fixture(scope="module")
def model():
    return fitted()


ROWS = framed(DATA.test.features[:4], np.array([0, 3, 4, 5]))


@pytest.mark.parametrize(
    ("rule", "truths"),
    [
        ("pressure > 4", [0, 0, 0, 1]),
        ("Pressure≥4.", [0, 0, 1, 1]),
        ("pressure > 0", [0, 1, 1, 1]),
        ("not pressure < .3e1", [0, 1, 1, 1]),
        ("4 > pressure", [1, 1, 0, 0]),
        ("-1 < `pressure` <= 3", [1, 1, 0, 0]),
        ("not 0 < pressure < 5", [1, 0, 0, 1]),
        ("pressure = 4 or pressure == 0", [1, 0, 1, 0]),
        ("pressure != 4 and not leaks", [1, 0, 0, 0]),
    ],
)
def test_comparisons_are_exact(model, rule, truths):
    assert model.truth(rule, ROWS).tolist() == truths


@pytest.mark.parametrize("text", ["a > b", "a > 4,5", "a > 4 bar", "a >", "> 4", "a => 4"])
def test_a_comparison_needs_a_plain_number(text):
    with pytest.raises(InputError, match="Cannot read the rule"):
        Rule(text)


def test_a_slip_names_the_nearest_column_and_changes_nothing(model):
    with pytest.raises(InputError, match=r"'new'.*'presure'.*'pressure'"):
        model.add_classes(["new"], pd.DataFrame({"rule": ["presure > 4"]}))
    assert len(model.classes) == len(DATA.classes)


def test_all_rules_at_once_are_each_in_product_logic():
    texts = ["a", "not b", "a or b", "a and b and not c", "not (a and (b or not c)) or c"]
    a, b, c = truths = np.array(list(itertools.product([0, 0.3, 1], repeat=3)), "f4").T
    last = 1 - a * (1 - (1 - b) * c) * (1 - c)
    found = Circuit(map(Rule, texts), "abc")(truths.T)
    assert_allclose(found.numpy().T, [a, 1 - b, a + b - a * b, a * b * (1 - c), last], atol=1e-6)
    granted = Circuit(map(Rule, ["not a and (b or c)", "(a or b) and (a or c)"]), "abc", "ab")
    assert_allclose(granted(tf.constant([[0.5, 0.5, 0]])), [[0.5, 0.375]])


def test_a_rule_adds_the_log_of_its_truth_over_its_usual_truth(model, tmp_path):
    rules = {"class 12": "pressure > 4", "class 13": "pressure > -1", "class 14": "pressure > 99"}
    fitted(**rules).save(tmp_path / "model.keras")
    gains = keras.saving.load_model(tmp_path / "model.keras").predict(ROWS) - model.predict(ROWS)
    usual = (96 * 1.5 / 8 + 0.5) / (96 + 1)  # It holds of the last two of nine quantiles.
    expected = np.log([[0.1, 1, 0.1]] * 3 + [[0.1 + 0.9 / usual, 1, 0.1]])
    assert_allclose(gains[:, 12:15], expected, atol=2e-3)
    assert_allclose(gains[:, 15], 0, atol=2e-3)


def test_only_a_large_class_has_quantiles_of_its_own():
    features, usual = np.r_[np.arange(33), 7.5][:, None].astype("f4"), UsualReadings()
    usual.fit(Survey.of(Rows(features, np.arange(34) // 33)), has_names=True)
    own, pooled = usual.quantiles.numpy()[np.argsort(usual.labels.numpy()), :, 0].tolist()
    assert own == list(range(0, 33, 4)) and pooled == [0, 4, 7.5, 11, 15, 20, 24, 28, 32]


def test_a_comparison_of_an_attribute_fills_its_blank_and_picks_classes(model):
    table = pd.DataFrame({"valve": [60, 70, 80, 100, None, None, None]})
    rules = {"4": "valve < 80", "5": "65 < valve <= 80", "6": "valve > 120"}
    assert Classes(range(7), table, rules=rules).attributes[4:, 0].tolist() == [65, 75, 120]
    rows = framed(DATA.test.features, np.full(len(DATA.test), 2))
    chances = tf.nn.softmax(model.predict(rows)).numpy()
    expected = chances[:, DATA.classes.attributes[:, 0] < 0.5].sum(axis=1)
    assert_allclose(model.truth("`trait 0` < 0.5", rows), expected, atol=1e-3)


def test_a_reader_is_shrunk_to_what_held_out_rows_show():
    """Where the first says 0 or 1, the truth is 1/4 or 3/4. The second is always wrong."""
    read, wanted = np.array([[0, 0], [1, 1]]), np.array([[0.25, 0.75], [0.75, 0.25]])
    slopes, intercepts = Shrinkage.of(read, wanted, np.ones(2))
    assert_allclose([slopes, intercepts], [[0.25, 0], [0.375, 0.5]], atol=1e-6)


def test_rules_about_readings_through_the_commands(gzsl):
    """The class table has no attributes, and the rule of `low` is wrong."""
    random = np.random.default_rng(0)
    levels = {"idle": 0, "low": 2, "mid": 4, "busy": 6}
    rows = pd.DataFrame({"class": list(levels) * 30, "noise": random.normal(size=120)})
    rows["pressure"] = rows["class"].map(levels) + random.normal(0, 0.2, 120)
    Path("data").mkdir()
    rows.to_csv("data/samples.csv", index=False)
    rules = "idle,pressure < 1\nlow,pressure > 3\nmid,3 < pressure < 5\nbusy,\nburst,pressure > 9\n"
    Path("data/classes.csv").write_text(f"class,rule\n{rules}")
    Path("more.csv").write_text("class,rule\nvacuum,pressure < -2\n")
    Path("new.csv").write_text("noise,pressure\n0,12\n0,-5\n0,4\n")
    gzsl("train", "--data=data", "--out=run")
    worst = json.loads(Path("run/results.json").read_text())["rules"][0]
    assert (worst["class"], worst["own"], worst["others"]) == ("low", 0, 66.7)
    assert "pressure &gt; 3" in Path("run/report.html").read_text()
    gzsl("update", "--run=run", "--add_classes=more.csv", "--out=more")
    for flags in (["--run=more"], ["--run=run", "--add_classes=more.csv"]):
        lines = pd.read_csv(io.StringIO(gzsl("predict", *flags, "--input=new.csv", "--top_k=1")))
        assert lines["class"].tolist() == ["burst", "vacuum", "mid"]
    assert gzsl("predict", "--run=run", "--input=new.csv", "--where=pressure > 4").split()[1:] == [
        "0,1",
        "1,0",
        "2,0",
    ]


def test_explain_gives_a_reading_its_share_of_the_lead():
    model, row = fitted(**{"class 0": "pressure > 4", "class 12": "pressure > 4"}), ROWS[3:]
    model.add_classes(["odd"], pd.DataFrame({"rule": ["pressure > 50 and x0 > -99"]}))
    row = row.assign(pressure=60)
    table, scores = model.explain(row), np.sort(model.predict(row)[0])
    assert table.columns[1] == "odd" and table.index[0] == "pressure > 50"
    shares = table["obeys the rule"]
    assert shares["pressure > 50"] > np.log(0.9 * 97 / 0.5) - 0.1 > 100 * abs(shares["x0 > -99"])
    assert table.support.sum() == pytest.approx(scores[-1] - scores[-2], abs=1e-3)


def test_a_rule_fades_as_its_class_gains_rows(model):
    gains = fitted(**{"class 0": "pressure > 99"}).predict(ROWS) - model.predict(ROWS)
    novelty = 1 / (1 + 8 / model.chosen.fade)
    assert_allclose(gains[:, 0], novelty * np.log(0.1), atol=2e-3)


def test_a_fact_that_no_seen_class_teaches_says_nothing():
    classes = DATA.classes.with_graph([*DATA.classes.graph.edges, ("odd ones", "class 15")])
    scores = []
    for rules in ({}, {"class 15": "`odd ones`"}):
        model = ProtoLTN(classes.replace(rules=rules), folds=0)
        model.fit(DATA.train.features, LABELS)
        scores.append(model.predict(DATA.test.features))
    assert_allclose(*scores, atol=2e-3)


def test_an_attributes_truth_passes_through_its_line():
    model = fitted()
    model.predicates.shrinkage.store(slopes=np.zeros(5), intercepts=np.full(5, 0.25))
    assert_allclose(model.truth("`trait 0` or `trait 1`", ROWS), 1 - 0.75**2)
