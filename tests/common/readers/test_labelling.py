"""No class is invented or merged."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from common import InputError, load_dataset
from common.encoders.words import spoken
from tests.support import TOOLS, names_of, write_files, write_photos

LIST = "anger\njoy\nfear\n"


def labelled(labels, classes=LIST, name="classes.txt"):
    frame = pd.DataFrame({"text": [f"text {n}" for n in range(len(labels))], "label": labels})
    files = {"samples.csv": frame.to_csv(index=False)} | ({name: classes} if classes else {})
    return load_dataset(write_files(files))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([0, 2], LIST),
        ([0.0, 2.0], LIST),
        ([1, 3], LIST),
        ([7, 5], "7\tanger\n6\tjoy\n5\tfear\n"),
        ([1, 3], "1. anger\n2. joy\n3. fear\n"),
    ],
)
def test_numbers_are_positions_or_ids(labels, classes):
    data = labelled(labels, classes)
    assert (names_of(data), len(data.classes)) == (["anger", "fear"], 3)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, 2], "do not show which classes they count"),
        ([0, 3], "row 2.*No class has the number 0"),
        (["joy fear", "joy"], "Several labels a row"),
        (["joy", "1"], "No class has the number 1"),
        (["pos", "neg"], "none of 'pos', 'neg' is among the listed classes"),
    ],
)
def test_labels_that_fit_the_list_in_no_one_way_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        labelled(labels)


@pytest.mark.parametrize(
    "content",
    [
        ["anger", "joy", "fear"],
        {"0": "anger", "1": "joy", "2": "fear"},
        {"anger": 0, "joy": 1, "fear": 2},
        [{"id": n, "name": name} for n, name in enumerate(LIST.split())],
    ],
)
def test_classes_in_json(content):
    data = labelled([0, 2], json.dumps(content), "classes.json")
    assert (data.classes.names, names_of(data)) == (("anger", "joy", "fear"), ["anger", "fear"])


@pytest.mark.parametrize("header", ["", "label,label_text\n", "label,name\n", "id,intent\n"])
def test_numbered_names_in_a_table(header):
    data = labelled([4, 6], f"{header}4,anger\n5,joy\n6,fear\n", "classes.csv")
    assert (names_of(data), data.classes.has_attributes) == (["anger", "fear"], False)


@pytest.mark.parametrize("blank", [-1, "", "?", "unlabeled"])
def test_no_label_is_the_pile(blank):
    data = labelled([0, blank, 2])
    assert (len(data.classes), len(data.train), len(data.unlabelled)) == (3, 2, 1)


def test_minus_one_is_a_class_if_it_is_listed():
    assert names_of(labelled([-1, 1], "id,class\n-1,bad\n1,good\n", "classes.csv")) == [
        "bad",
        "good",
    ]


def test_test_rows_with_no_label_are_neither_scored_nor_learnt_from(caplog):
    files = {"train.csv": "x,label\n1,0\n2,1\n3,-1\n", "test.csv": "x,label\n4,-1\n5,-1\n"}
    data = load_dataset(write_files(files | {"attributes.csv": "class,p\na,1\nb,2\nc,3\n"}))
    assert (len(data.classes), len(data.test), data.unlabelled.tolist()) == (3, 0, [[3]])
    assert "a test row with no label" in caplog.text


def test_hugging_faces_shards_bring_their_names():
    data = load_dataset(shutil.copytree(TOOLS / "hugging_face", "hub"))
    assert data.classes.names == ("weather", "music", "travel")
    assert (names_of(data), names_of(data, data.test)) == (
        ["weather", "music", "weather"],
        ["travel", "weather"],
    )
    assert (len(data.unlabelled), data.source.class_ids["2"]) == (1, "travel")
    Path("hub/data/train-00001-of-00002.parquet").unlink()
    with pytest.raises(InputError, match="not all the shards"):
        load_dataset("hub")


@pytest.mark.parametrize("suffix", ["json", "jsonl"])
def test_hugging_faces_json_lines(suffix):
    files = {f"train.{suffix}": (TOOLS / "hugging_face.json").read_bytes(), "classes.txt": LIST}
    assert names_of(load_dataset(write_files(files))) == ["anger", "joy", "anger"]


def test_a_column_of_names_beside_the_numbers_is_the_label():
    samples = "text,label,label_text\na,1,joy\nb,0,fear\nc,1,joy\n"
    data = load_dataset(write_files({"train.csv": samples}))
    assert (names_of(data), data.source.class_ids) == (
        ["joy", "fear", "joy"],
        {"1": "joy", "0": "fear"},
    )


def test_a_run_keeps_its_ids_and_columns(gzsl):
    rows = "kind,x,batch\n" + "".join(f"{n % 3 + 4},{n % 3 + n / 99},{n % 2}\n" for n in range(12))
    write_files({"samples.csv": rows, "classes.csv": "id,name,p\n4,a,0\n5,b,1\n6,c,2\n7,d,3\n"})
    Path("new.csv").write_text("x,kind,batch\n0,4,0\n3,7,1\n")
    flags = ["--label_column=Kind", "--ignore_columns=batch", "--set=folds=0"]
    gzsl("train", "--data=data", "--out=run", *flags)
    assert json.loads(gzsl("evaluate", "--run=run", "--data=new.csv"))["seen"] == 100
    printed = gzsl("update", "--run=run", "--examples=new.csv", "--out=more")
    assert "Classes added: 0. Examples added: 2" in printed
    assert json.loads(Path("more/results.json").read_text())["few_shot"] is False


@pytest.mark.parametrize(
    ("listed", "other"), [("C", "C++"), ("C", "C#"), ("A", "A+"), ("MW", "mW")]
)
def test_names_that_differ_in_a_sign_stay_apart(listed, other):
    assert names_of(labelled([listed, other], f"{listed}\nRust\n")) == [listed, other]
    assert spoken(other) == other


@pytest.mark.parametrize(
    "labels",
    [
        ["anger#joy", "joy#fear", "fear"],
        ["anger|joy", "joy|fear", "anger|fear"],
        ["['anger', 'joy']", "['joy']", "['anger']"],
        ["0,1", "1", "0"],
    ],
)
@pytest.mark.parametrize("classes", [LIST, None])
def test_several_labels_in_a_cell(labels, classes):
    with pytest.raises(InputError, match="Several labels a row are not supported"):
        labelled(labels, classes)


@pytest.mark.parametrize(
    "files",
    [
        {"samples.csv": "text,anger,joy\na,1,0\nb,1,1\n"},
        {"samples.csv": "x,anger,joy\n.5,1,0\n.7,1,1\n", "classes.txt": LIST},
        {"samples.csv": (TOOLS / "label_studio_multi.csv").read_bytes()},
        {"samples.parquet": (TOOLS / "hugging_face_multi_label.parquet").read_bytes()},
    ],
)
def test_several_labels_as_tools_write_them(files):
    with pytest.raises(InputError, match="Several labels a row are not supported"):
        load_dataset(write_files(files))


def sorted_into(names, preset, classes="rose\ntulip\ntrain\n"):
    write_photos(Path("data"), names)
    data = load_dataset(write_files({"classes.txt": classes} if classes else {}), backbone=preset)
    pile = 0 if data.unlabelled is None else len(data.unlabelled)
    return names_of(data), names_of(data, data.test), pile


@pytest.mark.parametrize("classes", ["rose\ntulip\n", None])
@pytest.mark.parametrize("above", ["", "data/", "train/", "images/data/train/"])
def test_folders_that_only_hold_the_classes_are_none(preset, classes, above):
    names = [f"{above}{name}/a.png" for name in ("_unlabeled", "rose", "tulip")]
    assert sorted_into(names, preset, classes) == (["rose", "tulip"], [], 1)


def test_groups_above_the_listed_classes_are_none(preset):
    names = ["plants/rose/old/a.png", "trees/oak/a.png", "vehicles/train/a.png", "plants/b.png"]
    assert sorted_into(names, preset) == (["rose", "oak", "train"], [], 1)


def test_numbered_folders_are_positions(preset):
    assert sorted_into(["train/0/a.png", "test/1/a.png"], preset, "rose\ntulip") == (
        ["rose"],
        ["tulip"],
        0,
    )


@pytest.mark.parametrize("folder", ["data", "train", "holiday"])
def test_folders_of_which_none_is_listed_stop_the_reader(preset, folder):
    with pytest.raises(InputError, match=f"{folder}.*(cannot be one|among the listed classes)"):
        sorted_into([f"{folder}/a.png"], preset, "rose\ntulip\n")


def test_a_photo_whose_name_is_not_utf_8(gzsl, preset):
    write_photos(Path("data"), ["a/1.png", "b/1.png", os.fsdecode(b"a/caf\xe9.png")])
    write_files({"attributes.csv": "class,p\na,1\nb,2\n"})
    gzsl("train", "--data=data", f"--backbone={preset}", "--out=run")
    assert r"caf\xe9.png," in gzsl("predict", "--run=run", "--input=data/a")
    gzsl("extract", "--images=data", f"--backbone={preset}", "--out=out")
    assert r"a/caf\xe9.png" in Path("out/samples.csv").read_text()
