"""Strategies need a process of their own, as devices are fixed when TensorFlow starts."""

import json
import os
import socket
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from common.data.dataset import Rows
from common.scoring import moments
from experiments.runs.folder import load_model
from experiments.shared import hardware
from tests import support
from tests.support import small_recipe, toy


def test_two_replicas_make_the_single_device_update():
    done = support.python("-m", "tests.replicas", cwd=support.ROOT)
    assert done.returncode == 0, done.stderr[-3000:]


def test_two_workers_train_the_run_that_one_does(gzsl, tmp_path):
    flags = ["train", f"--data={support.write_folder(tmp_path / 'data')}", "--set=folds=0"]
    flags += ["--set=grounding=network", "--set=hidden_units=8", "--set=epochs=2"]
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{port.getsockname()[1]}" for port in (a, b)]}
    command = [sys.executable, "-m", "experiments", *flags, "--strategy=multi_worker"]
    workers = [
        subprocess.Popen(
            [*command, f"--out={tmp_path}/two"],
            env=os.environ
            | {
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": str(n)}}
                )
            },
        )
        for n in range(2)
    ]
    try:
        gzsl(*flags, f"--out={tmp_path}/one")
        assert [worker.wait(120) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    one, two = (load_model(tmp_path / name / "model.keras") for name in ("one", "two"))
    for ours, theirs in zip(one.trainable_weights, two.trainable_weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert json.loads((tmp_path / "two/results.json").read_text())["device"]


def test_a_driver_with_no_gpu_is_explained(monkeypatch):
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert "CUDA_VISIBLE_DEVICES" in hardware.why_no_gpu()


def test_a_full_device_is_one_message(gzsl, monkeypatch):
    def exhausted(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating")

    monkeypatch.setattr("experiments.shared.options.dataset", exhausted)
    with pytest.raises(SystemExit, match="the device is out of memory"):
        gzsl("train")


@pytest.mark.parametrize("by_column", [False, True])
def test_whitening_in_the_span_of_few_rows_keeps_every_distance(monkeypatch, by_column):
    random = np.random.default_rng(0)
    rows = Rows(random.normal(size=(30, 300)).astype("f4") * np.arange(1, 301), np.arange(30) % 5)
    others, results = random.normal(size=(6, 300)).astype("f4") + rows.features[:6].astype("f4"), []
    for narrow in (0, 300):
        monkeypatch.setattr(moments, "_NARROW", narrow)
        whitener, noise = moments.Moments.of(rows, tf.identity).whitening(0.5, by_column)
        points = whitener(others).numpy()
        results.append(np.r_[(points @ points.T).ravel(), noise])
        assert bool(len(whitener.scale)) == (narrow == 0)
    np.testing.assert_allclose(*results, rtol=1e-3, atol=1e-2)


def test_steps_run_together_unless_a_callback_watches_and_give_the_same_weights():
    rows, steps = toy().train.take(np.arange(70)), []
    watcher = keras.callbacks.LambdaCallback(on_train_batch_end=lambda n, logs: steps.append(n))
    weights = []
    for callbacks in ([[], [watcher]], [[watcher], []]):
        model = small_recipe("proto_ltn", "paper", batch_size=2).create(toy(), 0)
        for epoch, some in enumerate(callbacks):
            options = {"epochs": epoch + 1, "initial_epoch": epoch, "callbacks": some}
            model.fit(rows.features, rows.labels, verbose=0, **options)
            assert (model._steps_traced == 1) == bool(some)
        assert (int(model.optimizer.iterations.numpy()), model.steps_per_execution) == (70, 1)
        weights.append(model.get_weights())
    assert steps == 2 * list(range(35))
    np.testing.assert_equal(*weights)
