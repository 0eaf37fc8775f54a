import numpy as np
import pandas as pd
import pytest

from common import Dataset, InputError, load_dataset
from common.data.arrays import Selection
from common.evaluation.folds import balanced_sample, validation_folds
from common.limits import check_memory
from common.readers.npy import npy_blocks, read_array
from tests import support


def test_digit_pairs_shares_no_drawing_between_training_and_test():
    data = load_dataset("digit_pairs")

    def drawings(rows):
        pairs = rows.features.reshape(-1, 8, 16)
        return {image.tobytes() for image in np.concatenate([pairs[..., :8], pairs[..., 8:]])}

    assert not drawings(data.train) & drawings(data.test)
    assert (~data.seen).sum() == 25
    assert data.classes.attributes[18].tolist() == [0, 1, 1, 0, 0, 0, 0] + [1] * 7
    assert {("1x", "18"), ("x8", "18")} <= set(data.classes.graph.edges)


def test_five_folds_hold_out_every_class_once():
    labels = np.arange(20).repeat(10)
    folds = validation_folds(labels)
    assert sorted(np.concatenate([fold.unseen for fold in folds])) == list(range(20))
    for fold in folds:
        assert sorted([*fold.train, *fold.held_out]) == list(range(200))
        assert not set(labels[fold.train]) & set(fold.unseen)
        assert sorted(np.bincount(labels[fold.held_out])) == [2] * 16 + [10] * 4


def test_tiny_problems_hold_out_what_they_can():
    assert validation_folds(np.array([0, 1])) == []
    assert all(
        len(f.held_out) == 1 and not len(f.unseen) for f in validation_folds(np.array([0, 0, 1, 1]))
    )
    assert all(list(f.held_out) == sorted(f.unseen) for f in validation_folds(np.arange(9)))


def test_a_balanced_sample_keeps_small_classes_whole():
    labels = np.r_[np.zeros(100, int), np.ones(3, int)]
    assert np.bincount(labels[balanced_sample(labels, 13)]).tolist() == [10, 3]


def test_data_frames_with_numbered_classes_are_joined_on_those_numbers():
    attributes = pd.DataFrame({"Class": [30, 1, 0], "big": [0, 1, 2]})
    graph = pd.DataFrame({"Parent": ["any"], "Child": [30]})
    data = Dataset.from_arrays(pd.DataFrame({"x": [0.5, 1]}), [0, 30], attributes, graph=graph)
    assert data.train.labels.tolist() == [2, 0]
    assert data.source.feature_names == ("x",)
    assert data.classes.graph.edges == [("any", "30")]


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        ([[0, np.nan]], [0], "Row 0, column 1"),
        ([[0], [1]], [0], "2 rows of features and 1 labels"),
        ([["a"]], [0], "real numbers"),
        ([[0]], [-1], "Received -1"),
        (np.zeros((1, 20_000)), [0], "limit is 16,384"),
    ],
)
def test_bad_arrays_are_explained(features, labels, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_arrays(features, labels, np.eye(2))


def test_a_large_npy_file_is_never_loaded_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("common.readers.npy._LOADED_BYTES", 0)
    data, folder = support.toy(), support.write_folder(tmp_path)
    samples = pd.read_csv(folder / "samples.csv")
    np.save(folder / "features.npy", samples.filter(like="x").to_numpy("f4"))
    samples[["class", "split"]].to_csv(folder / "samples.csv")
    mapped = load_dataset(folder)
    assert isinstance(mapped.train.features, Selection)
    assert mapped.fingerprint() == data.fingerprint()


def test_a_pickle_is_never_opened(tmp_path):
    folder = support.write_folder(tmp_path)
    (folder / "samples.csv").write_text("class\nclass 0\n")
    np.save(folder / "features.npy", np.array([{"a": 1}], object))
    with pytest.raises(InputError, match=r"features\.npy cannot be read"):
        load_dataset(folder)


def test_arrays_saved_one_after_another_are_refused_not_cut_short(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, np.ones((2, 3)))
        np.save(file, np.ones((2, 3)))
    with pytest.raises(InputError, match="holds several"):
        read_array(tmp_path / "a.npy")


def test_half_precision_gives_no_warning(tmp_path, recwarn):
    np.save(tmp_path / "a.npy", np.full((2, 3), 60_000, np.float16))
    assert next(npy_blocks(tmp_path / "a.npy")).sum(dtype=float) == 360_000
    assert not recwarn.list


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": 2e9, "memory.current": 1.5e9, "memory.stat": "inactive_file 500000000"},
        {
            "memory/memory.limit_in_bytes": 2e9,
            "memory/memory.usage_in_bytes": 1e9,
            "memory/memory.stat": "cache 0",
        },
    ],
)
def test_the_memory_check_uses_a_containers_limit(tmp_path, monkeypatch, files):
    (tmp_path / "memory").mkdir()
    for name, value in files.items():
        (tmp_path / name).write_text(value if isinstance(value, str) else f"{value:.0f}\n")
    monkeypatch.setattr("common.limits._CGROUPS", tmp_path)
    with pytest.raises(InputError, match=r"1\.0 GB is available"):
        check_memory("This", 1_100_000_000)
