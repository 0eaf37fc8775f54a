"""Two workers, as two processes on loopback."""

import contextlib
import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments.runs.folder import load_model
from tests import support


@contextlib.contextmanager
def workers(*arguments):
    """Each has a cache of its own, beneath the working folder."""
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{port.getsockname()[1]}" for port in (a, b)]}
    command = [sys.executable, "-m", "experiments", *arguments, "--strategy=multi_worker"]
    started, pipes = [], {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    for n in range(2):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": str(n)}})
        environment = os.environ | {"TF_CONFIG": config, "GZSL_CACHE": f"cache{n}"}
        started.append(subprocess.Popen(command, env=environment, **pipes))
    try:
        yield started
    finally:
        for worker in started:
            worker.kill()


def together(*arguments):
    """What the chief prints."""
    with workers(*arguments) as both:
        said = [worker.communicate(timeout=180) for worker in both]
    assert [worker.returncode for worker in both] == [0, 0], said
    assert not said[1][0]
    return said[0][0]


def cached(number):
    """Each key's place in a worker's cache. One that is computed again gets a new place."""
    with (
        contextlib.suppress(sqlite3.Error),
        contextlib.closing(sqlite3.connect(f"cache{number}/features.db")) as cache,
    ):
        return dict(cache.execute("SELECT key, rowid FROM checked"))
    return {}


@pytest.mark.parametrize("change", ["grounding=network", "taxonomy_weight=1"])
def test_they_train_by_epochs_as_one_does(gzsl, change):
    flags = ["train", f"--data={support.write_folder(Path('data'))}", f"--set={change}"]
    flags += ["--set=folds=1", "--set=hidden_units=8", "--set=epochs=2"]
    together(*flags, "--out=two")
    gzsl(*flags, "--out=one")
    one, two = (load_model(Path(name, "model.keras")) for name in ("one", "two"))
    for ours, theirs in zip(one.trainable_weights, two.trainable_weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=5e-4 if "taxonomy" in change else 1e-5)
    assert json.loads(Path("two/results.json").read_text())["device"]


def test_they_share_texts_in_train_and_predict(gzsl, pretrained):
    names = ["pizza", "train ticket", "umbrella"]
    rows = [(f"{'very ' * n}good {name}, please", name) for name in names for n in range(6)]
    support.write_files(
        {"samples.csv": pd.DataFrame(rows, columns=["text", "class"]).to_csv(index=False)}
    )
    Path("new.txt").write_text("".join(f"one {name} for {n}\n" for name in names for n in range(9)))
    flags = ["train", "--data=data", "--unlabelled=new.txt"]
    assert together(*flags, "--out=two").replace("two", "one") == gzsl(*flags, "--out=one")
    first, second = cached(0), cached(1)
    assert not set(first) & set(second) and min(len(first), len(second)) > 18
    Path("new.txt").write_text("rain\nan Italian dinner\nthe 9:15 to Leeds\n")
    flags = ["predict", "--run=two", "--input=new.txt"]
    Path("one.csv").write_text(gzsl(*flags))
    Path("two.csv").write_text(together(*flags))
    pd.testing.assert_frame_equal(pd.read_csv("two.csv"), pd.read_csv("one.csv"), atol=2e-4)


def test_a_worker_that_dies_ends_the_job_and_a_retry_repeats_nothing(gzsl, pretrained):
    support.write_photos(Path("photos"), [f"{number}.png" for number in range(100)])
    with workers("extract", "--images=photos", "--out=two") as (chief, other):
        while not (cached(0) and cached(1)) and chief.poll() is None:
            time.sleep(0.05)
        other.kill()
        said = chief.communicate(timeout=120)[1]
    assert (
        chief.returncode == 1 and "Another worker has stopped" in said and "Traceback" not in said
    )
    assert not Path("two").exists()
    before = [cached(0), cached(1)]
    assert together("extract", "--images=photos", "--out=two").startswith("100 photos")
    assert all(before[n].items() <= cached(n).items() for n in range(2))
    assert len(cached(0)) + len(cached(1)) == 100
    gzsl("extract", "--images=photos", "--out=one")
    np.testing.assert_array_equal(np.load("two/features.npy"), np.load("one/features.npy"))
