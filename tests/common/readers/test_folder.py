"""Which columns, rows and files of a folder are read, and which are passed over by name."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import io

from common import InputError, load_dataset
from tests.support import toy, write_folder, write_xlsa17

ROWS = 144
RANDOM = np.random.default_rng(0)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path)


def rewrite(path, change):
    change(pd.read_csv(path)).to_csv(path, index=False)


def is_the_toy(folder):
    return load_dataset(folder).fingerprint() == toy().fingerprint()


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("No.", np.arange(ROWS) + 1),
        ("№ п/п", np.arange(ROWS) + 101),
        ("Laufend", np.delete(np.arange(ROWS + 2), [7, 50])),
        ("Laufend", RANDOM.permutation(ROWS)),
        ("Sample", np.arange(ROWS) % 8),
        ("index", RANDOM.permutation(9999)[:ROWS]),
        ("patient_id", RANDOM.integers(30, size=ROWS)),
        ("specimen", [f"S-{n:03}" for n in range(ROWS)]),
        ("when", pd.date_range("2024-01-01", periods=ROWS).strftime("%d.%m.%Y")),
        ("Date", 20240101 + np.arange(ROWS) // 9),
        ("timestamp", 1.7e9 + np.arange(ROWS) * 0.37),
        ("source", [f"scans/{n}.png" for n in range(ROWS)]),
        ("label", np.r_[toy().train.labels, toy().test.labels]),
    ],
)
def test_counters_ids_dates_and_file_names_are_not_features(folder, caplog, header, values):
    rewrite(
        folder / "samples.csv", lambda t: pd.concat([pd.DataFrame({header: values}), t], axis=1)
    )
    assert is_the_toy(folder)
    assert f"Passed over {header!r}" in caplog.text


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Index", RANDOM.random(ROWS)),
        ("Index", RANDOM.integers(12, size=ROWS)),
        ("NO", RANDOM.integers(90, size=ROWS)),
        ("time", RANDOM.random(ROWS)),
        ("has_id", RANDOM.integers(2, size=ROWS)),
        ("target", RANDOM.random(ROWS)),
    ],
)
def test_a_real_feature_is_kept_whatever_its_header(folder, header, values):
    rewrite(
        folder / "samples.csv", lambda t: pd.concat([pd.DataFrame({header: values}), t], axis=1)
    )
    assert load_dataset(folder).source.feature_names[0] == header


def test_a_column_that_could_be_either_stops_the_reader(folder):
    rewrite(folder / "samples.csv", lambda t: t.assign(z=RANDOM.integers(2, 9, ROWS).cumsum()))
    with pytest.raises(InputError, match="'z' could be data, or could only number the rows"):
        load_dataset(folder)


@pytest.mark.parametrize("header", ["label", "Target", "class_name"])
def test_other_words_for_class_and_for_the_parts(folder, header):
    parts = ["Training"] * 90 + ["val"] * 6 + ["testing"] * 48
    rewrite(
        folder / "samples.csv", lambda t: t.rename(columns={"class": header}).assign(split=parts)
    )
    assert is_the_toy(folder)


def test_a_total_and_a_note_beneath_the_samples(folder):
    with (folder / "samples.csv").open("a") as file:
        file.write(f"Total,{'9,' * 10}\n\nExported by the lab in May\n")
    assert is_the_toy(folder)


def test_labels_may_be_written_as_floats_or_be_the_classes_ids(tmp_path):
    (tmp_path / "samples.csv").write_text("class,x\n2.0,0.5\n1.0,0.7\n")
    for table in ("class,a\n1,0\n2,1\n3,1\n", "id,name,a\n1,fox,0\n2,owl,1\n3,elk,1\n"):
        (tmp_path / "attributes.csv").write_text(table)
        data = load_dataset(tmp_path)
        assert (data.train.labels.tolist(), data.classes.attribute_names) == ([1, 0], ("a",))


@pytest.mark.parametrize(("suffix", "engine"), [("xlsx", "openpyxl"), ("ods", "odf")])
def test_labels_merged_over_their_rows(folder, suffix, engine):
    table = pd.read_csv(folder / "samples.csv").rename_axis("id").reset_index()
    table.set_index(["class", "id"]).to_excel(folder / f"samples.{suffix}", engine=engine)
    (folder / "samples.csv").unlink()
    assert is_the_toy(folder)


@pytest.mark.parametrize("form", ["parquet", "vectors", "npz", "features.npz", "train and test"])
def test_samples_in_other_forms(folder, form):
    table = pd.read_csv(folder / "samples.csv")
    labels, features = table[["class", "split"]], table.filter(like="x").to_numpy()
    (folder / "samples.csv").unlink()
    if form == "parquet":
        table.set_axis(RANDOM.permutation(ROWS)).to_parquet(folder / "samples.parquet")
    elif form == "vectors":
        labels.assign(embedding=list(features)).to_parquet(folder / "samples.parquet")
    elif form == "npz":
        np.savez(
            folder / "samples.npz", X=features, y=list(table["class"]), split=list(table.split)
        )
    elif form == "features.npz":
        np.savez(folder / "features.npz", features)
        labels.to_csv(folder / "samples.csv")
    else:
        table[:96].drop(columns="split").to_csv(folder / "train.csv", index=False)
        table[96:].drop(columns="split").iloc[:, ::-1].to_csv(folder / "test.csv", index=False)
    assert is_the_toy(folder)


def test_a_graph_file_and_a_parents_column_are_both_used(folder):
    rewrite(folder / "attributes.csv", lambda t: t.assign(parents=["cat;wild", "cat, big"] * 8))
    edges = set(load_dataset(folder).classes.graph.edges)
    assert {("cat", "class 0"), ("wild", "class 0"), ("group 0", "class 0")} <= edges
    assert ("big", "class 1") in edges


@pytest.mark.parametrize("columns", [["parent", "child"], ["child", "parent"]])
def test_a_graph_as_text_with_no_header(folder, columns):
    edges = pd.read_csv(folder / "graph.csv")
    (folder / "graph.csv").unlink()
    edges[columns].to_csv(folder / "graph.txt", sep="\t", index=False, header=False)
    assert is_the_toy(folder)


def test_every_file_is_named_as_read_or_as_unused(folder, caplog):
    (folder / "images").mkdir()
    (folder / "test.csv").write_text("x\n1\n")
    load_dataset(folder)
    load_dataset(write_xlsa17(folder))
    assert caplog.messages[:2] == [
        "Read attributes.csv (16 classes, 5 attributes), "
        "samples.csv (96 train, 48 test rows, 10 features), graph.csv (19 edges).",
        "Passed over 'images/', 'test.csv' (not used).",
    ]
    assert "'attributes.csv'" in caplog.messages[3]


@pytest.fixture
def published(real_data, tmp_path):
    """Loads a folder of files as their authors ship them, beside generated samples."""

    def load(name, labels):
        shutil.copytree(
            real_data / "as-published" / name, tmp_path / name, copy_function=shutil.copyfile
        )
        (tmp_path / name).chmod(0o755)
        samples = pd.DataFrame(RANDOM.random((len(labels), 2)), labels, ["p", "q"])
        samples.to_csv(tmp_path / name / "samples.csv", index_label="class")
        if name == "cifar":
            table = pd.DataFrame(RANDOM.random((100, 2)), columns=["a", "b"])
            table.to_csv(tmp_path / name / "attributes.csv", index_label="class")
        if name == "flo":
            parts = io.loadmat(tmp_path / name / "att_splits.mat")
            labels = np.full(8189, 21)
            labels[parts["test_unseen_loc"].ravel() - 1] = 1
            arrays = {"features": RANDOM.random((2, 8189)), "labels": labels[:, None]}
            io.savemat(tmp_path / name / "res101.mat", arrays)
        return load_dataset(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("name", "labels", "shape", "second_class", "second_attribute", "value"),
    [
        ("awa", ["antelope", "Grizzly Bear"], (50, 85), "grizzly+bear", "1", 0),
        ("cub", [1, 2], (200, 312), "002.Laysan_Albatross", "has_bill_shape::dagger", 4.411765),
        (
            "activities",
            ["walking", "walking upstairs"],
            (6, 300),
            "walking_upstairs",
            "1",
            0.003244299,
        ),
        ("tep", [1, 2], (15, 20), "2", "C原料是否变化", 1),
    ],
)
def test_class_tables_as_published(
    published, name, labels, shape, second_class, second_attribute, value
):
    data = published(name, labels)
    classes = data.classes
    assert (classes.attributes.shape, data.train.labels.tolist()) == (shape, [0, 1])
    assert (classes.names[1], classes.attribute_names[1]) == (second_class, second_attribute)
    assert classes.attributes[1, 1] == pytest.approx(value)


def test_the_flowers_splits_and_the_cifar_hierarchy_as_published(published):
    flowers = published("flo", [1])
    assert (flowers.classes.attributes.shape, len(flowers.train)) == ((102, 1024), 5631)
    edges = published("cifar", [0, 1]).classes.graph.edges
    assert (len(edges), ("100", "53") in edges) == (162, True)


def test_a_list_that_lacks_a_name_is_used_only_once_it_is_whole(published, tmp_path, caplog):
    published("awa", ["antelope", "beaver"])
    assert "'predicates.txt' (84 names for 85 attributes" in caplog.text
    path = tmp_path / "awa/predicates.txt"
    path.write_text(path.read_text().replace("hops", "hops\nswims"))
    classes = load_dataset(path.parent).classes
    assert classes.attributes[classes.index["killer whale"], classes.attribute_names.index("swims")]
