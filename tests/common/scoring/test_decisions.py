import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from common import Classes, InputError
from common.scoring.decisions import Reliability, answers_among
from common.scoring.ranks import THRESHOLDS, threshold_for
from proto_ltn import ProtoLTN
from tests import support

GRAPH = [("all", "fruit"), ("all", "milk"), ("fruit", "apple"), ("fruit", "pear")]
GRAPH += [("apple", "gala"), ("apple", "fuji")]
CLASSES = Classes(["gala", "fuji", "pear", "milk"], np.eye(4), graph=GRAPH)


def test_the_finest_answer_that_is_probable_enough():
    answers = answers_among(CLASSES, np.arange(4))
    found = answers.at(np.array([[0.2, 0.5, 0.2, 0.1], [0, 0, 0, 1]]), [0.5, 0.6, 0.8, 0.95])
    assert np.append(answers.names, "")[found].tolist() == [
        ["fuji", "apple", "fruit", ""],
        ["milk"] * 4,
    ]
    assert answers.are_right(found, np.array([2, 3])).tolist() == [[0, 0, 1, 0], [1] * 4]
    assert answers_among(CLASSES, np.arange(3)).names.tolist() == ["gala", "fuji", "pear", "apple"]


def test_precision_has_a_margin_for_few_rows_and_classes():
    """One class is right on both its rows, and the other on two of its four."""
    right = np.array([[1], [1], [1], [1], [0], [0]], bool)
    part = np.repeat([0, 1], [2, 4]), np.zeros(6, bool), np.ones((6, 1), bool), right
    found = Reliability.of([part], (1, 0))
    assert found.answered == [1]
    assert found.precision == [pytest.approx(0.75 * 6 / 7 - 0.125 * 2**0.5, abs=1e-4)]
    of_unseen = Reliability.of([(part[0], ~part[1], *part[2:])], (0, 1))
    assert of_unseen.precision == [pytest.approx(0.75 * 6 / 7 - 0.125 * 6**0.5, abs=1e-4)]
    found = [threshold_for(asked, [0.7, 0.92, 0.8]) for asked in (0.9, 0.95)]
    assert found == [THRESHOLDS[1], np.inf]


def test_a_model_with_no_held_out_rows_answers_nothing(caplog):
    data = support.toy()
    model = ProtoLTN(data.classes, folds=0)
    model.fit(data.train.features, data.train.labels)
    assert set(model.classify(data.test.features, precision=0.5).answer) == {""}
    assert "no held-out rows" in caplog.text
    with pytest.raises(InputError, match="between 0 and 1"):
        model.classify(data.test.features, precision=95)


def test_precision_and_nodes_through_the_commands(gzsl):
    gzsl("train", f"--data={support.write_folder(Path('data'))}", "--out=run")
    flags = ["predict", "--run=run", "--input=data/samples.csv", "--top_k=1"]
    lines = pd.read_csv(io.StringIO(gzsl(*flags, "--precision=0.9")))[96:]
    figures = json.loads(gzsl("evaluate", "--run=run", "--precision=0.9"))
    assert figures["answered"] == pytest.approx(100 * lines.answer.notna().mean(), abs=0.01)
    assert figures["answered"] > 60 and figures["precision"] > 85
    assert "<h2>What can be automated" in Path("run/report.html").read_text()
    lines = pd.read_csv(io.StringIO(gzsl(*flags, "--among=group 1")))[:96]
    assert {int(name.split()[1]) % 3 for name in lines["class"]} == {1}
    assert ((lines.known == "yes") == (support.toy().train.labels % 3 == 1)).mean() > 0.9


def test_a_strange_row_gets_no_answer_however_sure():
    scores, strange = np.array([[0, 0, 9, 0]] * 2), np.array([False, True])
    assert answers_among(CLASSES, np.arange(4)).given(scores, strange, [0.9]).tolist() == [
        [2],
        [-1],
    ]
