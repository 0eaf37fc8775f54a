import io
import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

from common import Classes, Dataset, load_dataset
from common.data.source import Source
from common.evaluation.metrics import Outcomes
from common.readers.npy import write_source
from experiments import save_run
from experiments.__main__ import COMMANDS
from experiments.papers.studies import STUDIES
from experiments.papers.tables import TABLES
from experiments.shared.recipes import Recipe
from proto_ltn import ProtoLTN
from tests import support

DATA = support.toy()


@pytest.fixture(scope="module")
def run(gzsl, tmp_path_factory):
    home = tmp_path_factory.mktemp("commands")
    gzsl("train", f"--data={support.write_folder(home / 'data')}", f"--out={home}/run")
    np.save(home / "test.npy", DATA.test.features)
    return home / "run"


def predicted(gzsl, run, path, *flags):
    return pd.read_csv(io.StringIO(gzsl("predict", f"--run={run}", f"--input={path}", *flags)))


def results_of(run):
    return json.loads((run / "results.json").read_text())


def test_a_bare_train_is_accurate_and_keeps_its_streams_clean(tmp_path):
    process = support.python("-m", "experiments.train", cwd=tmp_path)
    device, *lines = (line for line in process.stderr.splitlines() if line.strip())
    assert device.startswith("Device: ")
    assert lines == ["digit_pairs: 4,500 training rows, 75 seen and 25 unseen classes."]
    (run,) = (tmp_path / "runs").iterdir()
    assert {"model.keras", "results.json", "report.html", "tensorboard"} <= {
        p.name for p in run.iterdir()
    }
    assert results_of(run)["harmonic"] >= 85
    assert f"H {results_of(run)['harmonic']:.1f}" in process.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(([name, "--help"], None) for name in COMMANDS),
        (["trian"], "nearest name is 'train'"),
        (["train", "--modle=x"], "modle"),
        (["train", "--data=no/such"], "'no/such' is neither"),
        (["train", "--graph=none.csv"], "none.csv is neither"),
        (["train", "--set=epoch=3"], "nearest name is 'epochs'"),
        (["train", "--set=epochs=-1"], "at least 0"),
        (["train", "--recipe=best"], "best is neither"),
        (["train", f"--out={support.ROOT}/tests"], "not a run folder"),
        (["predict", "--run=.", "--input=missing.npy"], "missing.npy does not exist"),
        (["evaluate", "--run=."], "not a finished run"),
        (["few_shot", "--set=exclusive=false"], "one point"),
    ],
)
def test_help_and_mistakes_answer_without_heavy_imports(tmp_path, arguments, message):
    process = support.python("-X", "importtime", "-m", "experiments", *arguments, cwd=tmp_path)
    assert (process.returncode == 0) == (message is None)
    assert message in process.stderr if message else "gzsl" in process.stdout
    assert not any(word in process.stderr for word in ("tensorflow", "numpy", "Traceback"))


def test_predict_and_evaluate_give_the_figures_of_train(gzsl, run):
    table = predicted(gzsl, run, run.parent / "test.npy", "--top_k=1")
    assert list(table) == ["input", "rank", "class", "probability", "known", "novelty"]
    assert (table.input.tolist(), set(table["rank"])) == (list(range(48)), {1})
    scores = np.eye(16)[DATA.classes.encode(table["class"])]
    harmonic = 100 * Outcomes.of(scores, DATA.test.labels, DATA.seen).figures()["harmonic"]
    assert harmonic == pytest.approx(results_of(run)["harmonic"], abs=1e-3)
    assert json.loads(gzsl("evaluate", f"--run={run}"))["harmonic"] == results_of(run)["harmonic"]


@pytest.mark.parametrize("form", ["reordered", "european", "headerless", "xlsx", "streamed"])
def test_a_table_predicts_as_the_array_does(gzsl, run, tmp_path, monkeypatch, form):
    frame, path = pd.DataFrame(DATA.test.features).add_prefix("x"), tmp_path / "rows.csv"
    if form == "reordered":
        frame.iloc[:, ::-1].rename(columns=str.upper).assign(note="text").to_csv(path)
    elif form == "xlsx":
        frame.to_excel(path := tmp_path / "rows.xlsx")
    else:
        european = {"sep": ";", "decimal": ","} if form == "european" else {}
        frame.to_csv(path, index=False, header=form != "headerless", **european)
    if form == "streamed":
        monkeypatch.setattr("common.readers.tables.table._CHUNK_CELLS", 160)
    expected = predicted(gzsl, run, run.parent / "test.npy", "--top_k=2")
    pd.testing.assert_frame_equal(predicted(gzsl, run, path, "--top_k=2"), expected, atol=2e-4)


def test_added_classes_are_named_and_formulas_stay_text(gzsl, run, tmp_path):
    table = pd.DataFrame(DATA.classes.attributes[:1], ["=1+1"], DATA.classes.attribute_names)
    table.assign(parents="group 0|root").to_csv(tmp_path / "new.csv", index_label="class")
    np.save(tmp_path / "one.npy", DATA.train.features[0])
    ranks = predicted(
        gzsl, run, tmp_path / "one.npy", f"--add_classes={tmp_path}/new.csv", "--among=unseen"
    )
    assert ranks["class"][0] == "'=1+1"
    assert len(ranks) == 5


def test_among_takes_names_with_commas_between_them(gzsl, run):
    ranks = predicted(gzsl, run, run.parent / "test.npy", "--among=Class_3, class 14")
    assert set(ranks["class"]) == {"class 3", "class 14"}
    longer_than_a_file_name = "--among=" + "class 3, class 14, " * 20
    assert predicted(gzsl, run, run.parent / "test.npy", longer_than_a_file_name).equals(ranks)
    with pytest.raises(SystemExit, match="no class 'clas 3'"):
        predicted(gzsl, run, run.parent / "test.npy", "--among=clas 3,class 14")


def test_the_version_is_the_installed_one(gzsl, run):
    assert gzsl("--version") == f"gzsl {results_of(run)['versions']['gzsl']}\n"


@pytest.mark.parametrize("form", ["file", "folder", "array"])
def test_evaluate_takes_labelled_rows_alone(gzsl, run, tmp_path, form):
    rows = (
        pd.read_csv(run.parent / "data/samples.csv").query("split == 'test'").drop(columns="split")
    )
    if form == "array":
        np.save(tmp_path / "features.npy", DATA.test.features)
    (rows[["class"]] if form == "array" else rows.iloc[:, ::-1]).to_csv(
        tmp_path / "samples.csv", index=False
    )
    data = tmp_path / "samples.csv" if form == "file" else tmp_path
    figures = json.loads(gzsl("evaluate", f"--run={run}", f"--data={data}"))
    for name in ("harmonic", "top5", "graph_distance"):
        assert figures[name] == results_of(run)[name]
    (folder,) = Path("runs").iterdir()
    assert json.loads((folder / "figures.json").read_text()) == figures
    assert "Accuracy by class" in (folder / "report.html").read_text()


def test_a_model_of_foreign_features_refuses_photos(gzsl, run, tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "photo.jpg")
    with pytest.raises(SystemExit, match="cannot take photos"):
        predicted(gzsl, run, tmp_path / "photo.jpg")


def test_without_test_rows_the_figures_are_labelled_an_estimate(gzsl, run, tmp_path):
    data = Dataset(DATA.classes, DATA.train, DATA.test.take(np.arange(0)))
    output = gzsl(
        "train", f"--data={support.write_folder(tmp_path / 'data', data)}", f"--out={tmp_path}/run"
    )
    assert output.startswith("Should be right on about") and "\nEstimate from held-out" in output
    assert results_of(tmp_path / "run")["measured_on"] == "estimate"
    assert results_of(tmp_path / "run")["harmonic"] == results_of(run)["validation"]["harmonic"]


def test_tensorboard_gets_truths_validation_settings_and_prototypes(gzsl, run, tmp_path):
    (tmp_path / "flags").write_text(
        "--recipe=paper\n--set=epochs=2\n--set=hidden_units=8\n--set=negative_weight=1\n"
    )
    gzsl(
        "train",
        f"--flagfile={tmp_path}/flags",
        f"--data={run.parent}/data",
        f"--out={tmp_path}/run",
    )
    events = EventMultiplexer().AddRunsFromDirectory(str(tmp_path / "run/tensorboard")).Reload()
    tags = {name: set(found["tensors"]) for name, found in events.Runs().items()}
    assert tags["train"] == {"loss", "affirmative", "negative"}
    assert "val_harmonic" in tags["fold_1"] & tags["validation"]
    assert "_hparams_/session_start_info" in tags["results"]
    assert len(np.loadtxt(tmp_path / "run/tensorboard/prototypes.tsv")) == 16


@pytest.mark.parametrize(
    ("sampler", "storage"), [("tpe", "{}/shared"), ("random", "sqlite:///{}/db")]
)
def test_tune_resumes_and_writes_a_recipe_that_train_accepts(
    gzsl, run, tmp_path, capsys, sampler, storage
):
    data = f"--data={run.parent}/data"
    flags = [
        data,
        "--set=folds=2",
        f"--out={tmp_path}",
        f"--sampler={sampler}",
        f"--storage={storage.format(tmp_path)}",
    ]
    gzsl("tune", *flags, "--set=ridge=0.2", "--trials=2")
    capsys.readouterr()
    output = gzsl("tune", *flags, "--set=ridge=0.2", "--trials=3")
    assert capsys.readouterr().err.count("Trial") == 1
    assert tomllib.loads((tmp_path / "recipe.toml").read_text())["ridge"] == 0.2
    gzsl("train", data, f"--recipe={tmp_path}/recipe.toml", f"--out={tmp_path}/run")
    assert f"H {results_of(tmp_path / 'run')['validation']['harmonic']:.2f}" in output
    with pytest.raises(SystemExit, match="another search"):
        gzsl("tune", *flags, "--trials=1")


def test_reproduce_prints_published_figures_and_skips_finished_runs(
    gzsl, real_data, tmp_path, capsys
):
    data = support.with_generated_features(real_data, "APY", tmp_path, "2019")
    flags = [
        f"--data={data}",
        "--seeds=2",
        "--set=epochs=1",
        "--set=hidden_units=4",
        f"--out={tmp_path}/out",
    ]
    output = gzsl("reproduce", *flags)
    assert "35.0 / 17.1 / 66.2 / 27.21" in output
    assert "res101 features, split release 2019" in output
    ours = [results_of(run)["harmonic"] for run in (tmp_path / "out").glob("*/*seed*")]
    assert pd.read_csv(tmp_path / "out/proto_ltn.csv").harmonic[0] == pytest.approx(
        np.mean(ours), abs=0.01
    )
    capsys.readouterr()
    assert gzsl("reproduce", *flags) == output
    assert capsys.readouterr().err.count("already holds") == 2


def test_reproduce_gives_the_chosen_classifier_epochs_beside_the_stated(gzsl, run, monkeypatch):
    small = support.small_recipe("cada_vae", "paper", epochs=1, folds=1, classifier_epochs=None)
    row = TABLES["classifier_epochs"][3]
    assert row.recipe.settings().classifier_epochs is None
    monkeypatch.setitem(TABLES, "classifier_epochs", [row._replace(recipe=small)])
    gzsl(
        "reproduce",
        "--table=classifier_epochs",
        f"--data={run.parent}/data",
        "--seeds=1",
        "--out=out",
    )
    record, (folder,) = (
        pd.read_csv("out/classifier_epochs.csv").iloc[0],
        Path("out").glob("*/*seed0"),
    )
    assert record.classifier_epochs == results_of(folder)["settings"]["classifier_epochs"]
    assert len(list(map(float, record.at_stated_epochs.split(" / ")))) == 3


def test_reproduce_tunes_epsilon_on_a_fold_and_pairs_each_graph_with_cada_vae(
    gzsl, run, monkeypatch
):
    rows = []
    for row in TABLES["graph_prior"][:2]:
        small = dict(support.small_recipe(row.recipe.model, "paper", epochs=1).changes)
        small.pop("classifier_epochs") if row.graph == "flat" else None
        rows.append(row._replace(recipe=Recipe(row.recipe.model, "paper", small)))
    monkeypatch.setitem(TABLES, "graph_prior", rows)
    flags = [
        "--table=graph_prior",
        f"--data={run.parent}/data",
        "--seeds=1",
        "--trials=2",
        "--out=out",
    ]
    assert gzsl("reproduce", *flags) == gzsl("reproduce", *flags)
    trials = [
        json.loads(path.read_text()) for path in Path("out").glob("*/validation*/graph*.json")
    ]
    low, high = sorted(trials, key=lambda trial: trial["prior_rate"])
    assert 1e-4 < low["prior_rate"] < 10**-2.5 < high["prior_rate"] < 0.1
    cada, flat = (record for _, record in pd.read_csv("out/graph_prior.csv").iterrows())
    best = max(low, high, key=lambda trial: trial["harmonic"])
    assert (flat.epsilon, flat.classifier_epochs) == (best["prior_rate"], best["classifier_epochs"])
    assert flat.gain == pytest.approx(flat.harmonic - cada.harmonic, abs=0.06)


def test_a_study_prints_a_line_for_each_variant(gzsl, run, monkeypatch):
    monkeypatch.setitem(STUDIES, "kernel", STUDIES["kernel"][:2])
    assert gzsl("study", f"--data={run.parent}/data").count("\n| ") == 3


def test_few_shot_on_features_and_on_images(gzsl, run, tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.runs.episodic.EPISODES_PER_EPOCH", 3)
    random = np.random.default_rng(0)
    for number in range(45):
        path = tmp_path / f"images/{number // 3}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(40, size=(16, 16), dtype="u1") + number // 3 * 14).save(
            path
        )
    for name, data in {"a": run.parent / "data", "b": tmp_path / "images"}.items():
        gzsl(
            "few_shot",
            f"--data={data}",
            "--ways=2",
            "--epochs=2",
            "--episodes=30",
            "--image_size=16",
            f"--out={tmp_path / name}",
        )
        assert results_of(tmp_path / name)["accuracy"] > 60
        assert results_of(tmp_path / name)["interval"] < 15
    rows = pd.read_csv(run.parent / "data/samples.csv").query("split == 'test'").tail(9)
    rows.iloc[::3].drop(columns="split").to_csv("support.csv", index=False)
    rows.iloc[:, ::-1].assign(id=list("abcdefghi")).to_csv("new.csv", index=False)
    ranks = predicted(gzsl, tmp_path / "a", "new.csv", "--support=support.csv")
    assert ranks.groupby("id").probability.sum().tolist() == pytest.approx([1] * 9, abs=1e-4)
    assert ranks["class"][::3].tolist() == rows["class"].tolist()
    for name in ("0", "14"):
        shutil.copytree(tmp_path / "images" / name, f"support/{name}")
    ranks = predicted(
        gzsl, tmp_path / "b", tmp_path / "images/13", "--support=support", "--top_k=1"
    )
    assert (ranks.input[0], set(ranks["class"])) == ("39.png", {14})
    with pytest.raises(SystemExit, match="needs --support"):
        predicted(gzsl, tmp_path / "a", "new.csv")
    with pytest.raises(SystemExit, match="'class 12' has 3 examples"):
        gzsl(
            "few_shot", f"--data={run.parent}/data", "--ways=2", "--shots=5", f"--out={tmp_path}/c"
        )


def test_features_of_another_backbone_or_file_are_refused(gzsl, tmp_path):
    def extracted(name, backbone):
        folder = support.write_folder(tmp_path / name)
        samples = pd.read_csv(folder / "samples.csv")
        np.save(folder / "features.npy", samples.filter(like="x").to_numpy("f4"))
        samples[["class", "split"]].to_csv(folder / "samples.csv", index=False)
        write_source(folder / "features.npy", Source(backbone=backbone))
        return folder

    ours, theirs, run = extracted("a", "hf://one"), extracted("b", "hf://two"), tmp_path / "run"
    gzsl("train", f"--data={ours}", "--set=folds=0", f"--out={run}")
    assert len(predicted(gzsl, run, ours / "features.npy", "--top_k=1")) == 144
    for flags in (["predict", f"--input={theirs}/features.npy"], ["evaluate", f"--data={theirs}"]):
        with pytest.raises(SystemExit, match="from hf://one, and these are from hf://two"):
            gzsl(*flags, f"--run={run}")

    benchmark = support.write_xlsa17(tmp_path / "benchmark")
    shutil.copy(benchmark / "res101.mat", benchmark / "other.mat")
    gzsl("train", f"--data={benchmark}", "--set=folds=0", f"--out={benchmark}-run")
    for flag in ("--features=other", f"--data={ours}"):
        with pytest.raises(SystemExit, match=r"from res101\.mat, and these"):
            gzsl("evaluate", f"--run={benchmark}-run", flag)


def test_classes_that_look_alike_are_named_before_training_and_in_the_report(
    gzsl, tmp_path, capsys
):
    attributes = np.c_[DATA.classes.attributes, np.arange(16) == 15]
    attributes[13], attributes[15, :5] = attributes[12], attributes[14, :5]
    classes = Classes(DATA.classes.names, attributes, graph=DATA.classes.graph)
    folder = support.write_folder(tmp_path / "data", Dataset(classes, DATA.train, DATA.test))
    gzsl("train", f"--data={folder}", "--set=folds=0", f"--out={tmp_path}/run")
    assert "'class 12', 'class 13'; 'class 14', 'class 15'" in capsys.readouterr().err
    assert "<li>class 14, class 15</li>" in (tmp_path / "run/report.html").read_text()


def test_tune_needs_no_symbolic_links(gzsl, run, tmp_path, monkeypatch):
    monkeypatch.delattr(os, "symlink")
    assert "Validation H" in gzsl(
        "tune", f"--data={run.parent}/data", f"--out={tmp_path}", "--trials=1", "--set=folds=1"
    )


def test_few_shot_says_when_the_test_share_is_too_small(gzsl, tmp_path):
    for number in range(20):
        (tmp_path / f"data/{number // 2}").mkdir(parents=True, exist_ok=True)
        Image.new("L", (16, 16), number).save(tmp_path / f"data/{number // 2}/{number}.png")
    with pytest.raises(SystemExit, match=r"test share of data has 2\. Lower --ways"):
        gzsl("few_shot", f"--data={tmp_path}/data", f"--out={tmp_path}/run")


def test_a_users_axiom_trains_tunes_and_is_never_imported_unasked(gzsl, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "beliefs.py").write_text(
        "import proto_ltn\ndef kin(w): return proto_ltn.taxonomy(w)"
    )
    flags = [
        f"--data={run.parent}/data",
        "--axiom=beliefs:kin=5",
        "--set=epochs=1",
        "--set=folds=1",
    ]
    gzsl("train", *flags, "--out=run")
    assert "Validation H" in gzsl("tune", *flags, "--trials=1", "--out=tuning")
    assert results_of(tmp_path / "run")["settings"]["axioms"] == "beliefs:kin=5"
    evaluate = ["-m", "experiments.evaluate", "--run=run"]
    assert "--import=MODULE" in support.python(*evaluate).stderr
    figures = json.loads(support.python(*evaluate, "--import=beliefs").stdout)
    assert figures["harmonic"] == results_of(tmp_path / "run")["harmonic"]
    with pytest.raises(SystemExit, match="takes no axioms"):
        gzsl("train", *flags, "--model=cada_vae", "--out=other")


def test_a_model_fitted_in_python_becomes_a_run(gzsl, run, tmp_path):
    model = ProtoLTN(DATA.classes)
    model.fit(DATA.train.features, DATA.train.labels)
    assert (
        save_run(model, load_dataset(run.parent / "data"), tmp_path)["harmonic"]
        == results_of(run)["harmonic"]
    )
    assert json.loads(gzsl("evaluate", f"--run={tmp_path}"))["seen"] == results_of(run)["seen"]
    assert "Accuracy by class" in (tmp_path / "report.html").read_text()


def test_shots_and_piles_are_marked_and_evaluate_agrees(gzsl, run, tmp_path):
    flags = [f"--data={run.parent}/data", "--set=folds=1"]
    output = gzsl("train", *flags, "--shots=1", "--unlabelled=test_unseen", f"--out={tmp_path}/a")
    assert "\nTest (transductive, few-shot): T1" in output
    assert output.splitlines()[1].endswith("that had only a few (transductive, few-shot).")
    assert (
        json.loads(gzsl("evaluate", f"--run={tmp_path}/a"))["harmonic"]
        == results_of(tmp_path / "a")["harmonic"]
    )
    np.save(tmp_path / "pile.npy", DATA.train.features)
    assert gzsl("train", *flags, f"--unlabelled={tmp_path}/pile.npy", f"--out={tmp_path}/b").count(
        "\nTest: "
    )
    with pytest.raises(SystemExit, match="3 shots would leave none"):
        gzsl("train", *flags, "--shots=3", f"--out={tmp_path}/c")


@pytest.mark.parametrize("old", [False, True], ids=["today", "format 1"])
def test_update_adds_classes_examples_and_a_pile_without_the_training_data(
    gzsl, run, tmp_path, old
):
    source = support.ROOT / "tests/fixtures/format_1/proto_ltn-tuned" if old else run
    table = pd.DataFrame(
        [[2.0] * 5, [np.nan] * 5], ["described", "shown"], DATA.classes.attribute_names
    )
    table.to_csv(tmp_path / "new.csv", index_label="class")
    rows = pd.DataFrame(
        np.repeat([[9.0, 0] * 5, [0, 9.0] * 5], 3, axis=0) + np.eye(6, 10)
    ).add_prefix("x")
    (tmp_path / "examples").mkdir()
    rows.assign(label=["shown"] * 3 + ["unlisted"] * 3).to_csv(tmp_path / "examples/samples.csv")
    flags = [f"--run={source}", f"--add_classes={tmp_path}/new.csv", f"--out={tmp_path}/run"]
    with pytest.raises(SystemExit, match="'shown' has neither"):
        gzsl("update", *flags)
    output = gzsl(
        "update", *flags, f"--examples={tmp_path}/examples", f"--unlabelled={run.parent}/test.npy"
    )
    assert output.startswith("Classes added: 3. Examples added: 6.")
    answers = predicted(gzsl, tmp_path / "run", tmp_path / "examples/samples.csv", "--top_k=1")
    assert list(answers["class"][2:4]) == ["shown", "unlisted"]
    assert old or set(answers.known) == {"yes"}
    assert results_of(tmp_path / "run")["measured_on"] == ("nothing" if old else "estimate")
    assert ("Moved only" if old else "Fitted again") in output
    assert json.loads(gzsl("evaluate", f"--run={tmp_path}/run", f"--data={run.parent}/data"))[
        "transductive"
    ]


def test_rows_marked_unlabelled_are_a_pile(gzsl, run, tmp_path, capsys):
    folder = shutil.copytree(run.parent / "data", tmp_path / "data")
    samples = pd.read_csv(folder / "samples.csv")
    samples.loc[samples.split == "test", ["class", "split"]] = ["", "unlabelled"]
    samples.to_csv(folder / "samples.csv", index=False)
    output = gzsl("train", f"--data={folder}", "--set=folds=2", f"--out={tmp_path}/run")
    assert "48 unlabelled rows, of which" in capsys.readouterr().err
    low, high = results_of(tmp_path / "run")["validation_range"]["harmonic"]
    assert f"({low:.0f} to {high:.0f})" in output
    assert "H: the harmonic mean" in output
