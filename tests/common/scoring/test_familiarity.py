import io
import json
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy import special

from common import Classes, InputError
from common.evaluation.drift import Drift
from common.export import export_saved_model
from common.scoring.calibrator import Calibrator
from common.scoring.familiarity import Familiarity
from proto_ltn import ProtoLTN
from tests import support

DATA = support.toy()


def test_novelty_is_the_share_of_held_out_rows_that_fit_better():
    found = Familiarity(np.float32([0, 2]), np.float32([1, 0.5]), np.float32([0.25, 0.75]))
    expected = 0.25 * special.expit(-1) + 0.75 * special.expit(2)
    assert float(found.novelty(np.float32([1]))[0]) == pytest.approx(expected)


def test_the_kinds_weigh_alike_and_few_classes_widen_the_unseen():
    fits, is_unseen = np.r_[[-1.0, 1] * 50, [-12, -8] * 50], np.arange(200) >= 100
    found = Familiarity.of_held_out(fits, np.arange(200) // 25, is_unseen, np.arange(4) < 3)
    assert (found.widths[0], found.widths[-1]) == pytest.approx((1 / 10, 2 / 2))
    assert float(found.novelty(tf.constant([-3.0]))[0]) == pytest.approx(0.5, abs=0.002)


def test_false_alarms_are_about_as_many_as_asked_and_a_left_out_class_is_flagged():
    random = np.random.default_rng(0)
    means, labels = 3 * random.normal(size=(9, 12)), np.arange(9).repeat(200)
    features = means[labels] + random.normal(size=(1800, 12))
    trains = (labels < 8) & (np.arange(1800) % 2 == 0)
    model = ProtoLTN(Classes(range(8), random.random((8, 4))))
    model.fit(features[trains], labels[trains])
    known = model.classify(features[~trains], false_alarms=0.2).known
    assert 0.72 < known[:800].mean() < 0.88 and not known[800:].any()
    with pytest.raises(InputError, match="between 0 and 1"):
        model.classify(features, false_alarms=5)


def test_without_evidence_nothing_is_known_until_a_pile_gives_some(tmp_path, caplog):
    model = ProtoLTN(DATA.classes, folds=0)
    model.fit(DATA.train.features, DATA.train.labels)
    ranks = model.classify(DATA.test.features)
    assert ranks.known.isna().all() and ranks.novelty.isna().all()
    model.add_unlabelled(DATA.test.features[::2])
    assert "24 unlabelled rows." in caplog.text
    model.save(tmp_path / "model.keras")
    for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
        assert each.classify(DATA.test.features[1::2]).known.mean() > 0.9
        assert not each.classify(-DATA.test.features).known.any()


@pytest.mark.parametrize(("strange", "rows", "shown"), [(3, 3, 0), (4, 4, 1), (260, 1000, 0)])
def test_drift_needs_more_than_chance(strange, rows, shown):
    drift = Drift()
    drift.add(np.where(np.arange(rows) < strange, 0.95, 0.85))
    assert drift.is_shown == shown


def test_predict_gives_novelty_and_tells_of_drift(gzsl, capsys):
    gzsl("train", f"--data={support.write_folder(Path('data'))}", "--out=run")
    flags = ["predict", "--run=run", "--top_k=1", "--false_alarms=0.3"]
    lines = pd.read_csv(io.StringIO(gzsl(*flags, "--input=data/samples.csv")))
    assert (lines.known == "no").equals(lines.novelty > 0.7) and lines.known.nunique() == 2
    assert "drifted" not in capsys.readouterr().err
    np.save("moved.npy", DATA.test.features + np.arange(10) % 2)
    gzsl(*flags, "--input=moved.npy")
    assert "drifted" in capsys.readouterr().err


def test_a_run_of_format_2_keeps_its_own_line_on_the_best_score():
    folder = support.ROOT / "tests/fixtures/format_2/proto_ltn-tuned"
    model = keras.saving.load_model(folder / "model.keras")
    model.calibrator.store(longest=np.inf)
    rows = np.resize(
        json.loads((folder / "recorded.json").read_text())["features"], (400, model.width)
    )
    rows += np.linspace(0, 1, 400)[:, None] * np.random.default_rng(0).normal(size=rows.shape)
    best = model.predict(rows).max(axis=1) * model.calibration.temperature
    expected = best >= model.calibration.familiarity.centres[0]
    assert model.classify(rows).known.tolist() == expected.tolist() and 0 < expected.mean() < 1


def test_a_row_may_lie_half_again_as_far_out_as_the_furthest_prototype():
    calibrator = Calibrator()
    calibrator.store(longest=2, **Familiarity.of_line(-1)._asdict())
    points, prototypes = tf.constant([[5.9], [6.1]]), tf.constant([[1.0], [4.0]])
    assert calibrator.novelty(points, tf.zeros(2), prototypes).numpy().tolist() == [0, 1]


def test_a_saved_model_with_no_evidence_calls_nothing_known(tmp_path):
    model = ProtoLTN(DATA.classes, folds=0)
    model.fit(DATA.train.features, DATA.train.labels)
    export_saved_model(model, tmp_path)
    loaded = tf.saved_model.load(str(tmp_path))
    found = loaded.serve(DATA.test.features)
    assert np.isnan(found["novelty"]).all() and not np.any(found["known"])
