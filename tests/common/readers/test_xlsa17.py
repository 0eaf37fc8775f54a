import hashlib
import http.server
import shutil
import threading
import types
import zipfile

import hdf5storage
import numpy as np
import pytest
from scipy import io

from common import InputError, load_dataset
from common.files import cache_folder
from common.readers import download, hierarchies, xlsa17
from common.readers.graph_table import read_graph
from tests.support import toy, with_generated_features, write_xlsa17, xlsa17_arrays

SPLITS, EXAMPLES = xlsa17_arrays()
PARTS = ["trainval_loc", "test_seen_loc", "test_unseen_loc"]


@pytest.fixture(autouse=True)
def no_waiting_between_tries(monkeypatch):
    monkeypatch.setattr("pooch.core.time", types.SimpleNamespace(sleep=lambda seconds: None))


def fingerprint(folder):
    return load_dataset(folder).fingerprint()


@pytest.mark.parametrize(
    "variant",
    [
        {"save": hdf5storage.savemat},
        {"splits": {key: SPLITS[key].astype("uint16") for key in PARTS} | {"extra": [1]}},
        {"examples": {"labels": EXAMPLES["labels"].astype("uint8")}},
        {"examples": {"features": EXAMPLES["features"].T}},
    ],
)
def test_other_ways_of_saving_give_the_same_data(tmp_path, variant):
    plain = load_dataset(write_xlsa17(tmp_path / "plain"))
    np.testing.assert_array_equal(plain.train.features, toy().train.features)
    np.testing.assert_array_equal(plain.test.labels, toy().test.labels)
    assert fingerprint(write_xlsa17(tmp_path / "other", **variant)) == plain.fingerprint()


def test_one_changed_index_changes_the_fingerprint(tmp_path):
    moved = {"trainval_loc": SPLITS["trainval_loc"][1:]}
    assert fingerprint(write_xlsa17(tmp_path / "a")) != fingerprint(
        write_xlsa17(tmp_path / "b", moved)
    )


@pytest.mark.parametrize(
    ("splits", "examples", "message"),
    [
        ({"test_seen_loc": [0]}, {}, r"att_splits\.mat: 'test_seen_loc' .* has 0"),
        ({"trainval_loc": [1, 999]}, {}, "'trainval_loc' .* has 999"),
        ({"trainval_loc": [1.5]}, {}, "'trainval_loc' must hold whole numbers"),
        ({"trainval_loc": [3, 3]}, {}, "row 3 more than once"),
        ({"test_seen_loc": [1]}, {}, "'trainval_loc' overlaps 'test_seen_loc'"),
        ({"test_seen_loc": [98], "test_unseen_loc": [97]}, {}, "'test_unseen_loc' has classes"),
        ({"att": None}, {}, "'att' is missing"),
        ({"att": np.ones((5, 7))}, {}, "'att' has the shape"),
        ({"att": SPLITS["att"] * np.inf}, {}, "'att' must be finite"),
        (
            {},
            {"features": EXAMPLES["features"] * np.nan},
            r"res101\.mat: 'features' must be finite",
        ),
        ({}, {"features": np.ones((144, 144))}, "'features' is square"),
        ({}, {"labels": EXAMPLES["labels"] - 1}, "'labels' .* has 0"),
    ],
)
def test_a_fault_is_named_with_its_file_and_key(tmp_path, splits, examples, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write_xlsa17(tmp_path, splits, examples))


@pytest.mark.parametrize("save", [io.savemat, hdf5storage.savemat])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda _: b"<!DOCTYPE html><title>404</title>", "HTML page"),
        (lambda content: content[: len(content) // 2], "half a download"),
    ],
)
def test_what_stands_in_for_a_mat_file_is_recognised(tmp_path, save, damage, message):
    path = write_xlsa17(tmp_path, save=save) / "res101.mat"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path)


@pytest.mark.parametrize("release", ["2018", "2019", "2.0"])
@pytest.mark.parametrize("name", ["AWA2", "CUB", "APY", "SUN"])
def test_every_real_split_file_loads(real_data, tmp_path, name, release):
    data = load_dataset(with_generated_features(real_data, name, tmp_path, release))
    assert xlsa17.benchmark_name(data) == name
    assert data.description.endswith(release)
    # Folds see only `train`, and that is trainval_loc, whatever train_loc holds.
    trainval = io.loadmat(tmp_path / "att_splits.mat")["trainval_loc"].ravel()
    everything = io.loadmat(tmp_path / "res101.mat")["features"].T
    np.testing.assert_array_equal(data.train.features, everything[trainval - 1])


def test_the_cub_graph_is_joined_on_names(real_data):
    data = load_dataset(real_data / "xlsa17/CUB", "dinov2s")
    assert data.classes.names[150] == "001.Black_footed_Albatross"
    assert ("Phoebastria", "001.Black_footed_Albatross") in data.classes.graph.edges
    assert len(data.classes.graph.nodes) == 383


@pytest.fixture
def served_archive(server, tmp_path, monkeypatch):
    folder, address, _ = server
    monkeypatch.setattr(download, "XLSA17_URL", f"{address}/xlsa17.zip")
    monkeypatch.setitem(xlsa17.COUNTS, "APY", (5, 16, 96, 36, 12))
    with zipfile.ZipFile(folder / "xlsa17.zip", "w") as archive:
        for path in write_xlsa17(tmp_path / "source").iterdir():
            archive.write(path, f"xlsa17/data/APY/{path.name}")
        archive.writestr("xlsa17/data/APY/../../../../escaped", "x")
    return folder / "xlsa17.zip"


def test_a_benchmark_is_downloaded_once_and_only_its_files_are_unpacked(served_archive, server):
    assert load_dataset("APY").fingerprint() == load_dataset("apy").fingerprint()
    assert len(server[2]) == 1
    assert {p.name for p in cache_folder().rglob("[!.]*.*")} == {"att_splits.mat", "res101.mat"}
    assert not list(cache_folder().parent.rglob("escaped"))


@pytest.mark.parametrize("fault", ["cut", "absent", "other sizes"])
def test_a_failed_download_leaves_nothing_and_says_what_to_do(served_archive, monkeypatch, fault):
    if fault == "cut":
        served_archive.write_bytes(served_archive.read_bytes()[:5000])
    elif fault == "absent":
        served_archive.unlink()
    else:
        monkeypatch.setitem(xlsa17.COUNTS, "APY", (1, 2, 3, 4, 5))
    with pytest.raises(InputError, match=f"by hand.*{cache_folder() / 'xlsa17' / 'APY'}"):
        load_dataset("APY")
    assert not list(cache_folder().rglob("*.mat"))


@pytest.mark.parametrize("name", ["CUB", "SUN"])
def test_published_graphs_are_verified_and_converted(real_data, server, monkeypatch, name):
    folder, address, _ = server
    by_hash = {
        hashlib.sha256(p.read_bytes()).hexdigest(): p for p in (real_data / "graphs").iterdir()
    }
    sources = {f"{address}/{by_hash[h].name}": h for h in hierarchies.SOURCES[name].values()}
    monkeypatch.setitem(hierarchies.SOURCES, name, sources)
    names = (real_data / "xlsa17" / name / "allclasses.txt").read_text().split()

    for digest in sources.values():
        (folder / by_hash[digest].name).write_text("tampered")
    with pytest.raises(InputError, match="--graph=none"):
        hierarchies.published_edges(name, names)

    shutil.copytree(real_data / "graphs", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    expected = read_graph(real_data / "xlsa17" / name / "graph.csv")
    assert hierarchies.published_edges(name, names) == sorted(expected)


def test_a_splits_file_needs_no_names_and_no_seen_test_rows(tmp_path):
    data = load_dataset(write_xlsa17(tmp_path, {"allclasses_names": None, "test_seen_loc": None}))
    assert (data.classes.names[:2], len(data.test)) == (("1", "2"), 12)


def test_a_download_cut_short_is_tried_again(tmp_path):
    content, answers = b"0123456789" * 100, []

    class CutsTheFirst(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            answers.append(content if answers else content[:100])
            self.wfile.write(answers[-1])

    with http.server.HTTPServer(("127.0.0.1", 0), CutsTheFirst) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        path = download.fetch(f"http://127.0.0.1:{server.server_port}/a", tmp_path / "a")
        server.shutdown()
    assert (path.read_bytes(), len(answers)) == (content, 2)
