"""Small generated problems. They show that code runs, and say nothing of accuracy."""

import contextlib
import functools
import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import io

from common.evaluation.checks import toy_problem
from experiments.shared.recipes import Recipe

ROOT = Path(__file__).parent.parent
TOOLS = ROOT / "tests/fixtures/tools"
_SMALL_VAE = {
    **{f"{m}_{part}coder_units": 24 for m in ("feature", "attribute") for part in ("en", "de")},
    "latent_units": 6,
    "learning_rate": 0.01,
    "ramp_speed": 20,
    "classifier_epochs": 3,
}
MODELS = ["proto_ltn", "graph_prior_vae", "cada_vae"]
VARIANTS = [(model, recipe) for model in MODELS for recipe in ("tuned", "paper")]


def require(condition, reason):
    """Skips a test for users, and fails it in CI."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {reason}")


def small_recipe(model, recipe, **changes):
    small = {"hidden_units": 16, "learning_rate": 1e-3} if model == "proto_ltn" else _SMALL_VAE
    return Recipe(model, recipe, {**small, "epochs": 3, "batch_size": 16, "folds": 0, **changes})


toy = functools.cache(toy_problem)


def write_folder(folder, data=None):
    """`data` as a user's folder of tables."""
    data = data or toy()
    folder.mkdir(parents=True, exist_ok=True)
    names = np.array(data.classes.names)
    table = pd.DataFrame(data.classes.attributes, names, data.classes.attribute_names)
    table.to_csv(folder / "attributes.csv", index_label="class")
    parts = [
        pd.DataFrame(rows.features, names[rows.labels]).add_prefix("x").assign(split=part)
        for part, rows in (("train", data.train), ("test", data.test))
    ]
    pd.concat(parts).to_csv(folder / "samples.csv", index_label="class")
    edges = pd.DataFrame(data.classes.graph.edges, columns=["parent", "child"])
    edges.to_csv(folder / "graph.csv", index=False)
    return folder


def xlsa17_arrays():
    """The contents of `att_splits.mat` and `res101.mat` for the toy problem."""
    data = toy()
    labels = np.r_[data.train.labels, data.test.labels]
    numbers, tested = np.arange(1.0, len(labels) + 1)[:, None], len(data.train)
    splits = {
        "allclasses_names": np.array(data.classes.names, object)[:, None],
        "att": data.classes.attributes.T.astype(float),
        "trainval_loc": numbers[:tested],
        "test_seen_loc": numbers[tested:][data.seen[data.test.labels]],
        "test_unseen_loc": numbers[tested:][~data.seen[data.test.labels]],
    }
    features = np.vstack([data.train.features, data.test.features]).T.astype(float)
    return splits, {"features": features, "labels": labels[:, None] + 1}


def write_xlsa17(folder, splits=(), examples=(), save=io.savemat):
    """The toy problem as a benchmark folder, with some keys replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, values, changes in zip(
        ("att_splits", "res101"), xlsa17_arrays(), (splits, examples), strict=True
    ):
        values = {k: v for k, v in (values | dict(changes)).items() if v is not None}
        save(str(folder / f"{name}.mat"), values)
    return folder


def python(*arguments, **options):
    """Runs Python in a new process."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def with_generated_features(real_data, name, folder, release="2.0"):
    """A benchmark's real splits, labels, attributes and graph, with eight generated features."""
    home = real_data / "xlsa17" / name
    splits = home if release == "2.0" else real_data / "xlsa17-older" / release / name
    for path in [splits / "att_splits.mat", *home.glob("graph.csv")]:
        (folder / path.name).write_bytes(path.read_bytes())
    if name == "CUB":
        labels = io.loadmat(home / "dinov2s.mat", variable_names=["labels"])["labels"]
    else:
        labels = np.loadtxt(home / "row_labels.txt")[:, None]
    features = np.random.default_rng(0).random((8, len(labels)), np.float32)
    io.savemat(folder / "res101.mat", {"features": features, "labels": labels})
    return folder


@contextlib.contextmanager
def global_policy(name):
    keras.config.set_dtype_policy(name)
    try:
        yield
        assert keras.config.dtype_policy().name == name
    finally:
        keras.config.set_dtype_policy("float32")


def write_photos(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 30), (number, len(name), 0)).save(folder / name, "PNG")
    return [folder / name for name in names]


def write_files(files, folder="data"):
    """Texts or bytes by name, in a folder beneath the working one."""
    Path(folder).mkdir(exist_ok=True)
    for name, content in files.items():
        Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder)


def names_of(data, rows=None):
    return [data.classes.names[label] for label in (data.train if rows is None else rows).labels]


def export_elsewhere(model, folder):
    """To ONNX. Converting a pretrained network takes gigabytes, which this process would keep."""
    model.save(path := folder.with_suffix(".keras"))
    script = (
        "import keras, pathlib, proto_ltn, sys; from common.serving.export import export_onnx; "
        "export_onnx(keras.saving.load_model(sys.argv[1]), pathlib.Path(sys.argv[2]))"
    )
    done = python("-c", script, path, folder)
    assert done.returncode == 0, done.stderr
