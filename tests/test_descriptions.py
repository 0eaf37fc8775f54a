import io
import json

import keras
import numpy as np
import pandas as pd
import pytest

from common import Classes, Dataset, InputError, load_dataset
from common.data.rules import Rule
from common.encoders.words import spoken
from common.readers.class_table import read_class_table
from proto_ltn import ProtoLTN
from tests import support

DATA = support.toy()
ANIMALS = pd.DataFrame(
    {
        "striped": [1, 0, 1, 0],
        "hooved": [0, 1, 0, 0],
        "colour": ["Red", "brown", "red|brown.", "?"],
    },
    ["tiger", "horse", "cat", "wolf"],
)
GRAPH = [("carnivore", "tiger"), ("carnivore", "wolf"), ("grazer", "horse"), ("carnivore", "cat")]


def folder_of(tmp_path, classes, samples="class,x\ntiger,1\nhorse,2\n", name="classes.csv"):
    (tmp_path / name).write_text(classes)
    (tmp_path / "samples.csv").write_text(samples)
    return load_dataset(tmp_path)


def test_categories_and_blanks_read_the_same_from_a_file_and_a_frame(tmp_path):
    read, made = folder_of(tmp_path, ANIMALS.to_csv()).classes, Classes(ANIMALS.index, ANIMALS)
    for classes in (read, made):
        assert classes.attribute_names == ("striped", "hooved", "colour=brown", "colour=Red")
        np.testing.assert_array_equal(classes.given[:, 2:], [[0, 1], [1, 0], [1, 1], [np.nan] * 2])
    added = made.extended(["fox"], pd.DataFrame({"colour": ["RED"], "hooved": 0, "striped": None}))
    np.testing.assert_array_equal(added.given[-1], [np.nan, 0, 0, 1])
    np.testing.assert_array_equal(added.attributes[:4], made.attributes)


def test_a_quantity_is_no_category_and_a_blank_among_ticks_is_no(tmp_path):
    with pytest.raises(InputError, match="'12 kg' is not a number"):
        folder_of(tmp_path, "class,weight\ntiger,12 kg\nhorse,30 kg\n")
    classes = folder_of(tmp_path, "class,a,b\ntiger,x,n/a\nhorse,,4\n").classes
    np.testing.assert_array_equal(classes.given, [[1, np.nan], [0, 4]])


def test_ones_and_blanks_still_tell_classes_apart(tmp_path):
    table = folder_of(tmp_path, "class,a,b\ntiger,1,\nhorse,,1\n").classes.attributes
    assert table[0, 0] > table[1, 0] and table[0, 1] < table[1, 1]


def test_a_blank_follows_from_the_other_cells_and_survives_saving():
    random = np.random.default_rng(0)
    whole = random.normal(size=(60, 3)) @ random.normal(size=(3, 20)) + 5
    blank = random.random(whole.shape) < np.r_[[0.05] * 40, [0.5] * 20][:, None]
    classes = Classes(range(60), np.where(blank, np.nan, whole))
    assert np.abs(classes.attributes - whole)[blank].mean() < 0.25 * whole.std(axis=0).mean()
    again = Classes.from_config(classes.get_config())
    np.testing.assert_array_equal(again.given, classes.given)
    np.testing.assert_array_equal(again.attributes, classes.attributes)


def test_categorical_features_come_from_training_rows_and_reach_predict(gzsl, tmp_path):
    folder = support.write_folder(tmp_path / "data")
    samples = pd.read_csv(folder / "samples.csv")
    samples["shape"] = np.where(samples.x0 > samples.x0.median(), "round", "flat")
    samples.loc[samples.index[-1], "shape"] = "only in a test row"
    samples.to_csv(folder / "samples.csv", index=False)
    assert load_dataset(folder).source.feature_names[-2:] == ["shape=flat", "shape=round"]
    gzsl("train", f"--data={folder}", "--set=folds=0", f"--out={tmp_path}/run")
    queries = samples.iloc[:, ::-1].assign(id=samples.index + 100)
    queries.to_csv(tmp_path / "new.csv", index=False)
    output = gzsl("predict", f"--run={tmp_path}/run", f"--input={tmp_path}/new.csv", "--top_k=1")
    ranks, model = (
        pd.read_csv(io.StringIO(output)),
        keras.saving.load_model(tmp_path / "run/model.keras"),
    )
    assert ranks.id.tolist() == queries.id.tolist()
    np.testing.assert_allclose(ranks.probability, model.classify(queries).probability, atol=1e-4)
    framed = Dataset.from_arrays(samples[["shape", "x0"]][:96], samples["class"][:96], ANIMALS)
    assert framed.source.feature_names == ("shape=flat", "shape=round", "x0")


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("a AND NOT `b c`", {"a": 1, "b c": -1}),
        ("(red and crested) or (brown and crested)", {"red": 0.5, "brown": 0.5, "crested": 1}),
        ("not (class or colour = red)", {"class": -1, "colour=red": -1}),
    ],
)
def test_a_rules_facts(text, facts):
    assert Rule(text).facts() == facts


@pytest.mark.parametrize(
    "text", ["", "a b", "a and", "a + b", "open('x')", "a.b", "(" * 500 + "a" + ")" * 500]
)
def test_anything_else_is_refused_as_a_rule(text):
    with pytest.raises(InputError, match="Cannot read the rule"):
        Rule(text)


def test_a_rule_gives_facts_and_parents_and_names_the_nearest_to_a_slip(tmp_path):
    pd.DataFrame(GRAPH, columns=["parent", "child"]).to_csv(tmp_path / "graph.csv", index=False)
    table = ANIMALS.reindex([*ANIMALS.index, "zebra"]).assign(rule="")
    table.loc["zebra", "rule"] = "striped and hooved and grazer and not carnivore"
    classes = folder_of(tmp_path, table.to_csv()).classes
    np.testing.assert_array_equal(classes.given[-1], [1, 1, np.nan, np.nan])
    assert ("grazer", "zebra") in classes.graph.edges and not classes.beneath("carnivore")[-1]
    with pytest.raises(InputError, match=r"'zebra'.*'stripes'.*nearest.*'striped'"):
        folder_of(tmp_path, table.to_csv().replace("striped and", "stripes and"))


def test_rules_alone_are_a_class_table():
    classes = Classes("abc", rules={"a": "red and big", "b": "not red", "c": "Red and not big"})
    np.testing.assert_array_equal(classes.given, [[1, 1], [0, np.nan], [1, 0]])


def test_or_means_either_and_not_halfway():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(2, size=(40, 6)), columns=list("abcdef"))
    labels = np.arange(40).repeat(4)
    features = table.to_numpy()[labels] + random.normal(0, 0.05, (160, 6))
    model = ProtoLTN(Classes(range(40), table))
    model.fit(features, labels)
    rules = ["(a and b) or (not a and not b)", "(a and not b) or (b and not a)"]
    model.add_classes(["same", "other"], pd.DataFrame({"rule": rules}))
    rows = np.pad([[1, 1], [0, 0], [1, 0], [0, 1]], ((0, 0), (0, 4))).astype("f4")
    assert model.classify(rows, among="unseen")["class"].tolist() == ["same"] * 2 + ["other"] * 2
    truths = model.truth("a and not b", rows)
    assert truths[2] > 0.6 and truths[[0, 1, 3]].max() < 0.3


def test_a_rule_is_added_by_update_and_searched_by_predict(gzsl, tmp_path):
    folder, run = support.write_folder(tmp_path / "data"), f"--run={tmp_path}/new"
    gzsl("train", f"--data={folder}", "--set=folds=1", f"--out={tmp_path}/run")
    (tmp_path / "more.csv").write_text("class,rule\nodd,`trait 0` and not `group 1`\n")
    flags = [f"--run={tmp_path}/run", f"--add_classes={tmp_path}/more.csv"]
    gzsl("update", *flags, f"--out={tmp_path}/new")
    rows = f"--input={folder}/samples.csv"
    (tmp_path / "among.txt").write_text("odd\nClass_3\n")
    ranks = pd.read_csv(io.StringIO(gzsl("predict", run, rows, f"--among={tmp_path}/among.txt")))
    assert set(ranks["class"]) == {"odd", "class 3"}
    truths = pd.read_csv(io.StringIO(gzsl("predict", run, rows, "--where=not `group 1`")))
    assert list(truths) == ["input", "truth"]
    assert ((truths.truth[:96] > 0.5) == (DATA.train.labels % 3 != 1)).mean() > 0.9


def test_folds_are_as_vague_as_the_unseen_classes():
    def estimate(kept):
        given = DATA.classes.given
        given[~DATA.seen, kept:] = np.nan
        model = ProtoLTN(Classes(DATA.classes.names, given))
        return model.calibrate(DATA.train.features, DATA.train.labels).estimate["zsl_top1"]

    assert estimate(1) < estimate(5) - 0.1


@pytest.mark.parametrize(
    ("name", "words"),
    [("001.Black_footed_Albatross", "Black footed Albatross"), ("killer+whale", "killer whale")],
)
def test_a_name_as_it_is_read(name, words):
    assert spoken(name) == words


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".xlsx"])
@pytest.mark.parametrize("header", [[], ["Class name"], ["species"]])
@pytest.mark.parametrize("names", [["polar bear", "killer whale"], ["ox", "bus, red", "A 380"]])
def test_a_list_of_names_loses_none_and_gains_none(tmp_path, suffix, header, names):
    path, lines = tmp_path / f"classes{suffix}", pd.Series(header + names)
    if suffix == ".txt":
        path.write_text("\r\n".join(lines))
    else:
        (lines.to_csv if suffix == ".csv" else lines.to_excel)(path, header=False, index=False)
    assert read_class_table(path).attributes.index.tolist() == names


def test_a_run_whose_rules_name_parents_can_be_evaluated(gzsl, tmp_path):
    folder = support.write_folder(tmp_path / "data")
    table = pd.read_csv(folder / "attributes.csv").assign(rule=[""] * 15 + ["not `group 1`"])
    table.to_csv(folder / "attributes.csv", index=False)
    gzsl("train", f"--data={folder}", "--set=folds=0", f"--out={tmp_path}/run")
    harmonic = json.loads((tmp_path / "run/results.json").read_text())["harmonic"]
    assert json.loads(gzsl("evaluate", f"--run={tmp_path}/run"))["harmonic"] == harmonic


def test_test_rows_have_no_say_in_whether_a_column_repeats_the_label(tmp_path):
    rows = [f"{name},train,{n % 2},code {name}" for n, name in enumerate(ANIMALS.index)]
    samples = "\n".join(["class,split,x,kind", *rows, "tiger,test,1,code horse"])
    assert folder_of(tmp_path, ANIMALS.to_csv(), samples).source.feature_names == ["x"]


def test_an_attribute_that_never_varies_beside_a_blank():
    given = np.random.default_rng(0).random((40, 3)).astype("f4")
    given[:, 0], given[-1, 0], given[-1, 1:] = 0.1, 73.3, np.nan
    assert np.isfinite(Classes(range(40), np.c_[given, given[:, 1:]]).attributes).all()
