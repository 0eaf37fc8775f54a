"""`update` edits a run's evidence, and ends where `train` would."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from common import Classes
from common.data import editing
from common.data.dataset import Rows
from experiments.runs import kept
from experiments.runs.folder import load_model
from tests import support

DATA = support.toy()


@pytest.fixture
def table():
    """The toy problem's training rows, with its classes beside them in `data`."""
    samples = pd.read_csv(support.write_folder(Path("data")) / "samples.csv")
    return samples[samples.pop("split") == "train"]


@pytest.fixture
def train(gzsl):
    def run(rows, out, *flags):
        rows.to_csv("data/samples.csv", index=False)
        gzsl("train", "--data=data", "--set=folds=2", *flags, f"--out={out}")

    return run


def saved(rows, name):
    rows.to_csv(name, index=False)
    return name


def assert_same(first, second):
    ours, theirs = (load_model(Path(run, "model.keras")) for run in (first, second))
    assert ours.classes.names == theirs.classes.names
    np.testing.assert_allclose(ours(DATA.test.features), theirs(DATA.test.features), atol=0.02)


def test_labels_corrections_and_piles_in_any_order_end_where_train_does(gzsl, table, train, capsys):
    pile = pd.DataFrame(DATA.test.features).add_prefix("x")
    train(table, "whole", f"--unlabelled={saved(pile, 'pile.csv')}")
    first, later = table[::2].copy(), table[1::2]
    first.loc[0, "class"] = "class 5"
    train(
        first, "a", f"--unlabelled={saved(pd.concat([pile[:30], later.iloc[:9, 1:]]), 'some.csv')}"
    )
    again = saved(pd.concat([later, later, table[:3]])[::-1], "later.csv")
    output = gzsl("update", "--run=a", f"--examples={again}", "--unlabelled=pile.csv", "--out=b")
    assert "Relabelled 1 row from 'class 5' to 'class 0'" in capsys.readouterr().err
    assert "Estimate before: T1" in output and "Estimate after:  T1" in output
    assert "The unlabelled rows count" in output
    assert_same("whole", "b")
    assert "of its table <small>(perhaps class" in Path("b/report.html").read_text()


def test_a_forgotten_row_leaves_no_trace(gzsl, table, train):
    train(table, "all")
    train(table[3:], "fewer")
    gzsl("update", "--run=all", f"--forget={saved(table[:3], 'private.csv')}", "--out=less")
    assert_same("fewer", "less")
    assert not np.isin(DATA.train.features[:3], np.load("less/evidence.npz")["features"]).any()
    assert len(load_model(Path("less/model.keras")).labelled_hashes) == 93
    assert "private" not in Path("less/results.json").read_text()
    with pytest.raises(SystemExit, match="keeps none of the rows"):
        gzsl("update", "--run=less", "--forget=private.csv", "--out=again")


def test_classes_are_removed_renamed_merged_and_described_afresh(gzsl, table, train):
    train(table, "a", "--graph=none")
    classes = pd.read_csv("data/attributes.csv", index_col=0)
    classes.loc["class 14"] = 0.5
    classes[14:15].to_csv("again.csv")
    flags = [
        "--remove_classes=Class_0,class 15",
        "--rename=class 1=a=b",
        "--rename=class 2=class 3",
    ]
    gzsl("update", "--run=a", *flags, "--add_classes=again.csv", "--out=b")
    classes = classes.drop(["class 0", "class 2", "class 15"]).rename({"class 1": "a=b"})
    classes.to_csv("data/attributes.csv")
    table = table[table["class"] != "class 0"].replace({"class 1": "a=b", "class 2": "class 3"})
    train(table, "c", "--graph=none")
    assert_same("b", "c")
    for flag, message in [("rename=class 4", "OLD=NEW"), ("remove_classes=clas 4", "nearest")]:
        with pytest.raises(SystemExit, match=message):
            gzsl("update", "--run=a", f"--{flag}", "--out=d")


def test_edits_keep_blanks_rules_and_parents():
    graph = [("x", "a"), ("x", "b"), ("y", "c"), ("root", "x"), ("root", "y")]
    classes = Classes("abc", [[1, 0], [np.nan, 1], [np.nan] * 2], "pq", graph, rules={"c": "p"})
    fewer = editing.without(editing.renamed(classes, "c", "d"), ["a"])
    assert (fewer.names, list(fewer.rules), fewer.known[0].tolist()) == (("b", "d"), ["d"], [0, 1])
    anew = editing.described(fewer, pd.DataFrame({"p": [3, 4], "q": 2}, ["e", "D"]), {"e": ["x"]})
    assert (anew.names, anew.attributes[1].tolist(), anew.rules) == (("b", "D", "e"), [4, 2], {})
    assert {("y", "D"), ("x", "e")} <= set(anew.graph.edges)


def test_a_run_with_no_evidence_moves_its_head_and_counts_a_shown_class_as_seen(gzsl, table):
    run = f"--run={support.ROOT}/tests/fixtures/format_2/proto_ltn-tuned"
    with pytest.raises(SystemExit, match="keeps no evidence to edit"):
        gzsl("update", run, "--remove_classes=class 0", "--out=a")
    example = table[:1].assign(x0=0, **{"class": "class 15"})
    assert "Moved only" in gzsl("update", run, f"--examples={saved(example, 'new.csv')}", "--out=a")
    assert not json.loads(gzsl("evaluate", "--run=a", "--data=data", "--out=check"))["few_shot"]
    lines = pd.read_csv("check/predictions.csv")
    assert lines.seen.value_counts().tolist() == [39, 9]


def test_past_its_size_a_run_keeps_the_same_even_sample_in_any_order(monkeypatch):
    monkeypatch.setattr(kept, "MOST_VALUES", 40)
    rows = Rows(np.random.default_rng(0).random((60, 2), "f4"), np.repeat([0, 1, -1], [2, 28, 30]))
    parts = [kept.KeptRows.of(rows.take(np.arange(start, 60, 3))) for start in (2, 0, 1, 0)]
    whole, stepwise = kept.KeptRows.of(rows), kept.joined([kept.joined(parts[:2]), *parts[2:]])
    assert np.bincount(whole.labels + 1).tolist() == [20, 2, 18]
    assert sorted(whole.hashes) == sorted(stepwise.hashes)


def test_suggest_names_rows_with_their_ids(gzsl, table, train):
    train(table[::2], "run")
    rows = table.drop(columns="class").assign(id=[f"r{n}" for n in range(96)])
    lines = pd.read_csv(
        io.StringIO(gzsl("suggest", "--run=run", f"--input={saved(rows, 'all.csv')}"))
    )
    assert list(lines) == ["input", "class", "probability", "id"]
    assert lines.input.nunique() == 20 and (lines.input % 2).all()
    assert lines.id.tolist() == [f"r{n}" for n in lines.input]
