"""Strategies need a process of their own, as devices are fixed when TensorFlow starts."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from common.data.dataset import Rows
from common.scoring import moments
from experiments.shared import hardware
from tests import support
from tests.support import small_recipe, toy


def test_two_replicas_make_the_single_device_update():
    done = support.python("-m", "tests.replicas", cwd=support.ROOT)
    assert done.returncode == 0, done.stderr[-3000:]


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
