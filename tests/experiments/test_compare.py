import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io as matlab

from common import check_model, load_dataset
from common.evaluation import comparison
from common.evaluation.cross_validation import CrossValidation
from experiments.runs.folder import load_model
from experiments.shared import tables
from experiments.shared.models import model_class
from proto_ltn.kernel import starting
from tests import support

DATA = support.toy()


@pytest.mark.parametrize("name", ["eszsl", "dap"])
def test_a_closed_form_baseline_keeps_the_contract_with_no_optimiser(name):
    check_model(model_class(name), folds=1)
    model = model_class(name)(DATA.classes, folds=1)
    model.fit(DATA.train.features, DATA.train.labels)
    assert model.optimizer is None


@pytest.mark.parametrize(
    ("name", "settings", "floor"),
    [
        ("eszsl", {}, 0.6),
        ("dap", {}, 0.2),
        ("ale", {}, 0.6),
        ("class_norm", {"hidden_units": 128, "learning_rate": 3e-3}, 0.7),
    ],
)
def test_each_baseline_tells_unseen_digit_pairs_apart(name, settings, floor):
    data = load_dataset("digit_pairs")
    model = model_class(name)(data.classes, folds=0, **settings)
    model.fit(data.train.features, data.train.labels, verbose=0)
    assert (
        model.evaluate(data.test.features, data.test.labels, return_dict=True)["zsl_top1"] > floor
    )


def test_eszsls_folds_score_each_ridge_as_a_model_fitted_afresh_would():
    model = model_class("eszsl")(DATA.classes, folds=1)
    model.adapt(DATA.train.features, DATA.train.labels)
    quick, plain = model.fitter.validation, CrossValidation(model, DATA.train, epochs=0)
    for ridges in ({"feature_ridge": 50}, {"attribute_ridge": 50}, {}):
        settings = model.chosen.replace(**ridges)
        ours, theirs = (v.fold_model(0, settings).scores(DATA.seen).scores for v in (quick, plain))
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_eszsl_minimises_its_papers_objective():
    model = model_class("eszsl")(DATA.classes, folds=0, feature_ridge=0.1, attribute_ridge=1)
    model.adapt(DATA.train.features, DATA.train.labels)
    x, s = model.standardiser.call(DATA.train.features).numpy(), model.descriptions.numpy()[:12]
    v, y = model.mapping.numpy(), np.eye(12)[DATA.train.labels]
    gamma, lam = 0.1 * np.square(x).sum() / 10, np.square(s).sum() / 5
    gradient = (
        x.T @ (x @ v @ s.T - y) @ s + gamma * v @ s.T @ s + lam * x.T @ x @ v + gamma * lam * v
    )
    assert np.abs(gradient).max() < 1e-4 * np.abs(x.T @ y @ s).max()


def test_compare_prints_three_forms_pairs_its_models_and_skips_finished_runs(
    gzsl, tmp_path, capsys
):
    folder = support.write_folder(tmp_path / "50%_data")
    flags = [f"--data={folder}", f"--data={folder}@splits=2", "--model=proto_ltn", "--model=dap"]
    flags += ["--set=folds=1", f"--out={tmp_path}/out"]
    output = gzsl("compare", *flags)
    table = pd.read_csv(tmp_path / "out/compare.csv")
    assert (table.runs.tolist(), table.p.isna().tolist()) == ([1, 1, 2, 2], [True, False] * 2)
    assert table.difference[1] == pytest.approx(table.harmonic[1] - table.harmonic[0], abs=0.02)
    assert (table.harmonic_low <= table.harmonic).all() and (
        table.harmonic < table.harmonic_high
    ).any()
    ours = [
        json.loads(p.read_text())["harmonic"]
        for p in tmp_path.glob("out/*/proto_ltn*/results.json")
    ]
    assert sum(ours) == pytest.approx(table.harmonic[0] + 2 * table.harmonic[2], abs=0.03)
    assert r"| 50%\_data | dap |" in output and r"50\%\_data & dap" in output
    capsys.readouterr()
    assert gzsl("compare", *flags) == output
    assert capsys.readouterr().err.count("already holds") == 6


def test_supervised_baselines_know_unseen_classes_only_by_shots(gzsl, tmp_path):
    flags = [f"--data={support.write_folder(tmp_path / 'data')}", "--out=out"]
    flags += ["--model=logistic", "--model=forest", "--model=dap"]
    gzsl("compare", *flags)
    table = pd.read_csv("out/compare.csv")
    assert table.harmonic.tolist()[:2] == table.zsl_top1.tolist()[:2] == [0, 0]
    assert table.among_seen[0] == table.seen[0] > 90 and table.among_seen[2] > table.seen[2]
    assert "Few-shot" in gzsl("compare", *flags, "--shots=1")
    assert pd.read_csv("out/compare.csv").unseen[0] > 70
    tested = [pd.read_csv(path).input.tolist() for path in Path("out").glob("*/*shots1*/pred*")]
    assert tested == [tested[0]] * 3 and len(tested[0]) == 44


def test_evaluate_names_each_row_as_predict_does(gzsl, tmp_path):
    samples = pd.read_csv(support.write_folder(Path("data")) / "samples.csv")
    samples.assign(id=[f"row {n}" for n in samples.index]).to_csv("data/samples.csv", index=False)
    gzsl("train", "--data=data", "--set=folds=0", "--out=run")
    gzsl("evaluate", "--run=run", "--data=data/samples.csv", "--out=check")
    output = gzsl("predict", "--run=run", "--input=data/samples.csv", "--top_k=1")
    expected = (
        pd.read_csv(io.StringIO(output))[96:].reset_index().rename(columns={"class": "predicted"})
    )
    columns = ["input", "id", "predicted", "probability"]
    pd.testing.assert_frame_equal(
        pd.read_csv("check/predictions.csv")[columns], expected[columns], atol=1e-4
    )


def test_a_paired_test_sees_a_small_steady_gain_that_the_intervals_do_not():
    names = [f"c{n}" for n in range(40)]

    def run(extra):
        classes = np.repeat(names, 50)
        right = np.tile(np.arange(50), 40) < np.repeat(np.arange(40) % 20 * 2 + 5 + extra, 50)
        answers = np.where(right, classes, "other")
        columns = {"class": classes, "predicted": answers, "predicted_unseen": answers}
        return comparison.resampled(
            [pd.DataFrame(columns).assign(seen=np.arange(2000) < 1000)], names
        )

    worse, better = run(0)["harmonic"], run(1)["harmonic"]
    assert comparison.Interval.of(worse).high > comparison.Interval.of(better).value
    assert comparison.p_value(better - worse) < 0.01 < comparison.p_value(worse - worse)


def test_latex_keeps_text_as_text():
    assert r"\textbackslash{}input\{a\} \& b" in tables.latex([["x"], [r"\input{a} & b"]])


def test_another_programs_scores_get_our_figures(gzsl, tmp_path):
    data = f"--data={support.write_folder(tmp_path / 'data')}"
    scores = pd.DataFrame(np.eye(16)[DATA.test.labels], columns=DATA.classes.names)
    scores.iloc[-3:] = scores.iloc[0]
    scores.iloc[:, ::-1].to_csv(tmp_path / "scores.csv", index=False)
    np.save(tmp_path / "scores.npy", scores)
    for name in ("scores.csv", "scores.npy"):
        figures = json.loads(gzsl("evaluate", data, f"--scores={tmp_path / name}"))
        assert (figures["unseen"], figures["seen"]) == (75, 100)
    np.save(tmp_path / "scores.npy", scores.T)
    with pytest.raises(SystemExit, match="48 test rows and 16 classes"):
        gzsl("evaluate", data, f"--scores={tmp_path}/scores.npy")


def test_a_useless_view_gets_less_weight_and_other_attributes_are_swapped_in(gzsl, tmp_path):
    folder = support.write_xlsa17(tmp_path / "data")
    splits, examples = support.xlsa17_arrays()
    noise = np.random.default_rng(0).normal(size=(30, 144))
    matlab.savemat(folder / "noise.mat", examples | {"features": noise})
    other = {"att": splits["att"][:4, ::-1], "allclasses_names": splits["allclasses_names"][::-1]}
    matlab.savemat(folder / "sent_splits.mat", other)
    flags = ["--features=res101", "--features=noise", f"--attributes={folder}/sent_splits.mat"]
    gzsl("train", f"--data={folder}", *flags, "--set=folds=3", f"--out={tmp_path}/run")
    model = load_model(tmp_path / "run/model.keras")
    real, useless = map(float, model.chosen.view_weights.split(","))
    assert useless <= real
    assert model.source.view_widths(40) == [10, 30]
    np.testing.assert_array_equal(model.classes.attributes, DATA.classes.attributes[:, :4])
    assert json.loads(gzsl("evaluate", f"--run={tmp_path}/run"))["seen"] > 50
    assert len(pd.read_csv(io.StringIO((tmp_path / "run/predictions.csv").read_text()))) == 48


def test_pretrain_writes_a_table_for_its_data_and_keeps_the_others(gzsl, tmp_path):
    data, out = support.write_folder(tmp_path / "data"), tmp_path / "values.json"
    gzsl("pretrain", f"--data={data}", "--problems=4", "--steps=2", f"--out={out}")
    ours, shipped = (json.loads(path.read_text()) for path in (out, starting.SHIPPED))
    assert ours["texts"] == shipped["texts"] and ours["attributes"] != shipped["attributes"]
    assert list(ours["attributes"]) == list(shipped["attributes"])
