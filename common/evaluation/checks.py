"""The contract that every zero-shot model keeps, as checks that a user's own can be put through."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from common.data.dataset import Dataset
from common.model import ZeroShotModel


def toy_problem(seen: int = 12, unseen: int = 4, rows: int = 8, width: int = 10) -> Dataset:
    """Generated features that follow five attributes. Each class has three test rows."""
    random = np.random.default_rng(0)
    names = [f"class {number}" for number in range(seen + unseen)]
    table = pd.DataFrame(random.random((len(names), 5)), names).add_prefix("trait ")
    labels = np.r_[np.arange(seen).repeat(rows), np.arange(len(names)).repeat(3)]
    means = table.to_numpy() @ random.normal(size=(5, width))
    features = (means[labels] + random.normal(0, 0.1, (len(labels), width)) + 4).astype("f4")
    graph = [(f"group {n % 3}", name) for n, name in enumerate(names)]
    graph += [("root", f"group {n}") for n in range(3)]
    test = np.arange(len(labels)) >= seen * rows
    return Dataset.from_arrays(features, labels, table, graph=graph, test=test)


def check_model(model_class: Any, recipe: str = "tuned", **settings: Any) -> None:
    """Fits a `ZeroShotModel` subclass on a tiny problem, and checks what users may rely on.

    Raises:
        AssertionError: Naming the first promise that the model breaks.
    """
    data = toy_problem()

    def fitted(**options: Any) -> Any:
        model = model_class(data.classes, recipe, **settings)
        given = model.settings
        model.fit(data.train.features, data.train.labels, verbose=0, **options)
        _require(model.settings == given, "fit leaves the settings as given")
        return model

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model, other = fitted(), _check_callbacks(fitted, data, folder)
        features = data.test.features
        scores = model.predict(features)
        _require(np.isfinite(scores).all(), "scores are finite")
        _same(
            other.predict(features), scores, "the same seed gives the same model, validated or not"
        )
        _same(model.predict(features[5]), scores[5:6], "a row scores the same alone and in a batch")
        _same(model(features), scores, "call agrees with predict")
        _check_evaluation(model, data)
        _check_saving(model, other, features, folder)
        if model.has_loss:
            loss = other.train_on_batch(data.train.features[:16], data.train.labels[:16])[0]
            _require(np.isfinite(loss), "train_on_batch gives a finite loss")
        model.add_classes(["added"], data.classes.attributes[-1:] / 2)
        _same(model.predict(features)[:, :-1], scores, "a new class changes no other's score")


def _check_callbacks(fitted: Callable[..., Any], data: Dataset, folder: Path) -> Any:
    callbacks = [
        keras.callbacks.ModelCheckpoint(folder / "last.keras"),
        keras.callbacks.EarlyStopping("val_harmonic", patience=10**6),
    ]
    test = (data.test.features, data.test.labels)
    model = fitted(validation_data=test, callbacks=callbacks)
    last = model.history.history["val_harmonic"][-1]
    _same(last, model.evaluate(*test, return_dict=True)["harmonic"], "validation is evaluate")
    checkpoint = keras.saving.load_model(folder / "last.keras")
    _same(checkpoint.predict(test[0]), model.predict(test[0]), "the last checkpoint is the model")
    return model


def _check_evaluation(model: ZeroShotModel, data: Dataset) -> None:
    features, labels = data.test.features, data.test.labels
    figures = model.evaluate(features, labels, return_dict=True)
    _require(model.metrics_names == list(figures), "metrics_names are those of evaluate")
    _same(
        model.test_on_batch(features, labels), list(figures.values()), "test_on_batch is evaluate"
    )
    batches = tf.data.Dataset.from_tensor_slices((features, labels)).batch(8)
    _same(model.predict(batches, steps=2), model.predict(features[:16]), "steps limit predict")
    *_, second, first = np.sort(model.predict(features[0])[0])
    _same(model.explain(features[0]).support.sum() + second, first, "explain adds up to the lead")


def _check_saving(model: ZeroShotModel, other: Any, features: Any, folder: Path) -> None:
    scores, weights = model.predict(features), model.get_weights()
    model.save(folder / "model.keras")
    model.export(folder / "exported", verbose=False)
    for before, after in zip(weights, model.get_weights(), strict=True):
        _require(np.array_equal(before, after), "predict, save and export change no weight")
    _same(
        keras.saving.load_model(folder / "model.keras").predict(features), scores, "it loads back"
    )
    exported = tf.saved_model.load(folder / "exported")
    _same(exported.serve(features), scores, "the export agrees")
    other.set_weights([np.ones_like(weight) for weight in weights])
    other.set_weights(weights)
    _same(other.predict(features), scores, "the weights are all of its fitted state")


def _require(condition: Any, promise: str) -> None:
    if not condition:
        raise AssertionError(f"The model breaks the promise that {promise}.")


def _same(actual: Any, expected: Any, promise: str) -> None:
    tolerance = 1e-4 * max(1, np.nanmax(np.abs(expected)))
    same_shape = np.shape(actual) == np.shape(expected)
    _require(same_shape and np.allclose(actual, expected, 0, tolerance, equal_nan=True), promise)
