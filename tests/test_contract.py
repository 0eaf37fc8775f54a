"""What every zero-shot model promises, under every recipe."""

import functools
import importlib.util
import json
import types

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy.special import softmax

from common import Dataset, InputError, ZeroShotModel, check_model, load_dataset
from common.data.dataset import Rows
from common.errors import DivergedError
from common.export import export_saved_model
from experiments.runs import folder as runs
from experiments.runs.zero_shot import train
from experiments.shared.recipes import Recipe
from proto_ltn import ProtoLTN
from tests.support import ROOT, VARIANTS, python, require, small_recipe, toy

DATA = toy()
TRAIN, TEST = ((rows.features, rows.labels) for rows in (DATA.train, DATA.test))
every_variant = pytest.mark.parametrize("variant", VARIANTS, ids="-".join)
both_methods = pytest.mark.parametrize("name", ["proto_ltn", "graph_prior_vae"])


def recipe_of(variant):
    return small_recipe(*variant, folds=int(variant[1] == "tuned"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each variant, trained once from arrays with stock callbacks, and saved."""

    @functools.cache
    def get(variant):
        folder, model = tmp_path_factory.mktemp("model"), recipe_of(variant).create(DATA, 1)
        callbacks = [
            keras.callbacks.TensorBoard(folder / "logs", write_graph=False),
            keras.callbacks.ModelCheckpoint(folder / "last.keras"),
            keras.callbacks.EarlyStopping("val_harmonic", patience=9),
        ]
        history = model.fit(*TRAIN, validation_data=TEST, callbacks=callbacks, verbose=0).history
        model.save(folder / "model.keras")
        return types.SimpleNamespace(
            model=model, history=history, folder=folder, scores=model.predict(TEST[0])
        )

    return get


@every_variant
def test_fit_with_callbacks_and_validation_data(trained, variant):
    run = trained(variant)
    assert run.model.jit_compile
    assert run.scores.shape == (48, 16)
    assert np.isfinite(run.scores).all()
    figures = run.model.evaluate(*TEST, return_dict=True)
    for name in ("zsl_top1", "unseen", "seen", "harmonic"):
        assert run.history[f"val_{name}"][-1] == figures[name]
    assert list((run.folder / "logs/validation").iterdir())
    checkpoint = runs.load_model(run.folder / "last.keras")
    np.testing.assert_array_equal(checkpoint.predict(TEST[0]).argmax(1), run.scores.argmax(1))


@every_variant
def test_the_same_seed_gives_the_same_model_whatever_the_test_rows(trained, variant, tmp_path):
    noise = Rows(np.random.default_rng(0).normal(size=TEST[0].shape).astype("f4"), TEST[1][::-1])
    train(Dataset(DATA.classes, DATA.train, noise), recipe_of(variant), 1, tmp_path)
    first, second = trained(variant).model, runs.load_model(tmp_path / "model.keras")
    assert (first.chosen, first.calibration) == (second.chosen, second.calibration)
    for ours, theirs in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(second.predict(TEST[0]), trained(variant).scores)


@every_variant
def test_a_row_scores_the_same_alone_and_in_a_batch(trained, variant):
    run = trained(variant)
    np.testing.assert_allclose(run.model.predict(TEST[0][5]), run.scores[5:6], rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose(run.model(TEST[0]), run.scores, rtol=1e-4, atol=1e-3)
    ranks = run.model.classify(TEST[0][5], top_k=99)
    assert list(ranks["class"]) == [
        DATA.classes.names[c] for c in np.argsort(-run.scores[5], kind="stable")
    ]
    assert ranks.probability.sum() == pytest.approx(1, abs=1e-3)


@every_variant
def test_added_classes_compete_and_change_nothing_else(trained, variant, tmp_path):
    run = trained(variant)
    model = runs.load_model(run.folder / "model.keras")
    attributes = pd.DataFrame(DATA.classes.attributes[[15]], columns=DATA.classes.attribute_names)
    model.add_classes(["clone"], attributes.iloc[:, ::-1], {"clone": "Group_0"})
    scores = model.predict(TEST[0])
    np.testing.assert_allclose(scores[:, :16], run.scores, rtol=1e-4, atol=1e-3)
    if getattr(model.settings, "classifier", None) != "logistic":  # That one fits a new column.
        assert np.corrcoef(scores[:, 15], scores[:, 16])[0, 1] > 0.8
    model.save(tmp_path / "more.keras")
    np.testing.assert_array_equal(runs.load_model(tmp_path / "more.keras").predict(TEST[0]), scores)
    with pytest.raises(InputError, match="already has 'Clone'"):
        model.add_classes(["Clone"], attributes)


@every_variant
def test_explain_names_attributes_strongest_first(trained, variant):
    run = trained(variant)
    table = run.model.explain(TEST[0][0])
    assert set(table.index) == {*DATA.classes.attribute_names, "(the rest)"}
    assert table.support.sum() == pytest.approx(np.diff(np.sort(run.scores[0]))[-1], abs=1e-3)
    np.testing.assert_allclose(table.iloc[:, 3:].sum(axis=1), table.support, atol=1e-4)
    assert table.columns[1] == DATA.classes.names[run.scores[0].argmax()]
    assert table.support.is_monotonic_decreasing


def test_explain_finds_the_only_attribute_that_differs():
    attributes = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T, columns=["a", "b", "c"])
    labels = np.arange(8).repeat(4)
    features = attributes.to_numpy()[labels] + np.random.default_rng(0).normal(0, 0.1, (32, 3))
    model = small_recipe("proto_ltn", "tuned").create(
        Dataset.from_arrays(features, labels, attributes), 0
    )
    model.adapt(features, labels)
    support = model.explain([1, 0.6, 0]).support
    assert support["b"] > 0
    assert support[["a", "c"]].abs().max() < 1e-4


def test_saved_and_exported_models_work_in_a_new_process(trained, tmp_path):
    np.save(tmp_path / "rows.npy", TEST[0])
    for variant in VARIANTS:
        export_saved_model(trained(variant).model, trained(variant).folder / "exported")
    script = """
import json, sys
import numpy as np, tensorflow as tf
rows, answers = np.load(sys.argv[1]), []
for folder in sys.argv[2:]:
    exported = tf.saved_model.load(f"{folder}/exported")
    output = exported.signatures["serving_default"](features=tf.constant(rows))
    assert {len(part) for part in output.values()} == {len(rows)}
    names = output["class_names"][0].numpy().astype(str)
    answers.append([output["scores"].numpy().tolist(), names.tolist()])
assert "common" not in sys.modules
import keras, graph_prior_vae, proto_ltn
for folder in sys.argv[2:]:
    model = keras.saving.load_model(f"{folder}/model.keras")
    answers.append([model.predict(rows).tolist(), model.classes.names])
print(json.dumps(answers))
"""
    process = python("-c", script, tmp_path / "rows.npy", *(trained(v).folder for v in VARIANTS))
    assert process.returncode == 0, process.stderr
    for variant, (scores, names) in zip(VARIANTS * 2, json.loads(process.stdout), strict=True):
        np.testing.assert_allclose(scores, trained(variant).scores, rtol=1e-4, atol=1e-3)
        assert tuple(names) == DATA.classes.names


@both_methods
def test_fit_from_tf_data_with_ones_own_optimiser_and_metric(name):
    model = small_recipe(name, "tuned").create(DATA, 0)
    model.compile(optimizer=keras.optimizers.Adam(3e-3), metrics=["accuracy"])
    batches, test = (
        tf.data.Dataset.from_tensor_slices(part).shuffle(99, seed=0).batch(16)
        for part in (TRAIN, TEST)
    )
    history = model.fit(
        batches, epochs=10, validation_data=test, validation_freq=10, verbose=0
    ).history
    assert history["val_seen"][-1] > 0.6
    assert history["val_accuracy"][-1] == pytest.approx(
        (model.predict(TEST[0]).argmax(1) == TEST[1]).mean()
    )
    unshuffled = tf.data.Dataset.from_tensor_slices(TEST[0]).batch(24)
    np.testing.assert_allclose(
        model.predict(unshuffled), model.predict(TEST[0]), rtol=1e-4, atol=1e-3
    )


@both_methods
def test_twelve_awkward_rows_with_text_labels(name):
    """A constant column, an all-zero row, and a class with one example."""
    features = pd.DataFrame(
        np.random.default_rng(0).random((12, 3)), columns=["p", "q", "r"]
    ).assign(r=0)
    features.iloc[0], labels = 0, ["NA"] * 6 + ["None"] * 5 + ["007"]
    attributes = pd.DataFrame(np.eye(4), ["NA", "None", "007", "new"])
    model = small_recipe(name, "tuned", folds=1).create(
        Dataset.from_arrays(features, labels, attributes), 0
    )
    model.fit(features, labels, verbose=0)
    assert np.isfinite(model.predict(features)).all()
    np.testing.assert_array_equal(model.predict(features[["r", "q", "p"]]), model.predict(features))
    assert set(model.classify(features, among="unseen")["class"]) == {"new"}


def test_misuse_is_explained(trained):
    with pytest.raises(InputError, match=r"Call fit"):
        small_recipe("cada_vae", "tuned").create(DATA, 0).predict(TEST[0])
    model = trained(VARIANTS[0]).model
    with pytest.raises(InputError, match=r"7 features per row.*trained on 10"):
        model.predict(np.zeros((2, 7)))
    with pytest.raises(InputError, match="Row 1, column 0"):
        model.predict([[0] * 10, [np.nan] * 10])
    with pytest.raises(InputError, match=r"'class 12'.*had no rows.*add_examples"):
        model.fit(*TEST)


def test_a_diverging_run_names_the_term_and_saves_no_model(tmp_path):
    with pytest.raises(DivergedError, match=r"epoch 1: the term .*'kl'"):
        train(DATA, small_recipe("cada_vae", "tuned", learning_rate=1e6), 0, tmp_path)
    assert not [*tmp_path.glob("*.keras"), *tmp_path.glob("results.json")]


@every_variant
def test_runs_saved_in_format_1_give_their_recorded_scores_and_save_again(variant, tmp_path):
    folder = ROOT / "tests/fixtures/format_1" / "-".join(variant)
    recorded = json.loads((folder / "recorded.json").read_text())
    assert runs.read_results(folder)["format_version"] == 1
    model = keras.saving.load_model(folder / "model.keras")
    model.add_classes(["new"], model.classes.attributes[:1])
    model.save(tmp_path / "model.keras")
    scores = runs.load_model(tmp_path / "model.keras").predict(recorded["features"])[:, :-1]
    np.testing.assert_allclose(scores, recorded["scores"], rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize(
    "name", sorted(p.name for p in (ROOT / "tests/fixtures/format_2").iterdir())
)
def test_runs_saved_in_format_2_give_their_recorded_scores_and_save_again(name, tmp_path):
    folder = ROOT / "tests/fixtures/format_2" / name
    recorded = json.loads((folder / "recorded.json").read_text())
    require("texts" not in recorded or importlib.util.find_spec("keras_hub"), "the images extra")
    assert runs.read_results(folder)["format_version"] == 2
    keras.saving.load_model(folder / "model.keras").save(tmp_path / "model.keras")
    model = runs.load_model(tmp_path / "model.keras")
    scores = model.predict(recorded.get("texts") or recorded["features"])
    np.testing.assert_allclose(scores, recorded["scores"], rtol=1e-3, atol=1e-2)


def test_the_checks_that_users_can_run():
    check_model(ProtoLTN, folds=2)


def test_the_checks_catch_state_outside_the_weights():
    class Forgetful(ZeroShotModel):
        scale = 1.0

        def solve(self, rows):
            self.scale = 3.0

        def embed_classes(self, descriptions):
            return self.scale * tf.tile(descriptions, [1, 2])

    with pytest.raises(AssertionError, match="checkpoint is the model"):
        check_model(Forgetful)


@every_variant
def test_weights_carry_the_whole_fit_to_another_model(trained, variant):
    run = trained(variant)
    other = recipe_of(variant).changed(folds=0).create(DATA, 2)
    other.adapt(TRAIN[0] + 1, TRAIN[1])
    other.set_weights(run.model.get_weights())
    np.testing.assert_array_equal(other.predict(TEST[0]), run.scores)


def test_a_second_fit_and_early_stopping_end_calibrated_for_their_weights():
    recipe = small_recipe("cada_vae", "tuned", folds=1, epochs=6)
    whole, parts, stopped = (recipe.create(DATA, 0) for _ in range(3))
    whole.fit(*TRAIN, verbose=0)
    parts.fit(*TRAIN, epochs=1, verbose=0)
    first = parts.predict(TEST[0])
    parts.fit(*TRAIN, initial_epoch=1, verbose=0)
    np.testing.assert_array_equal(parts.predict(TEST[0]), whole.predict(TEST[0]))
    stop = keras.callbacks.EarlyStopping("val_harmonic", 9, patience=2, restore_best_weights=True)
    stopped.fit(*TRAIN, validation_data=TEST, callbacks=[stop], verbose=0)
    np.testing.assert_array_equal(stopped.predict(TEST[0]), first)


class NamedBatches(keras.utils.PyDataset):
    def __len__(self):
        return 6

    def __getitem__(self, number):
        return TRAIN[0][number::6], np.array(DATA.classes.names)[TRAIN[1][number::6]]


@pytest.mark.parametrize("epochs", [None, 2])
def test_the_default_model_takes_a_pydataset_steps_and_single_batches(epochs, tmp_path):
    model = ProtoLTN(DATA.classes, folds=1)
    callbacks = [keras.callbacks.TensorBoard(tmp_path), keras.callbacks.CSVLogger(tmp_path / "log")]
    history = model.fit(
        NamedBatches(),
        epochs=epochs,
        steps_per_epoch=2,
        validation_data=NamedBatches(),
        validation_steps=1,
        callbacks=callbacks,
        verbose=0,
    ).history
    assert len(history["loss"]) == (epochs or 1)
    assert history["val_loss"][-1] == model.test_on_batch(*NamedBatches()[0])[0]
    assert (
        len(model.predict(NamedBatches(), steps=2))
        == len(model.predict(TEST[0], 16, steps=2))
        == 32
    )
    before = model.predict(TEST[0])
    assert set(model.train_on_batch(*NamedBatches()[0], return_dict=True)) == {
        "loss",
        "affirmative",
    }
    assert not np.array_equal(model.predict(TEST[0]), before)


def test_a_closed_form_is_solved_again_for_other_rows():
    model = ProtoLTN(DATA.classes, folds=0)
    model.fit(TRAIN[0][:, ::-1], TRAIN[1])
    fresh = ProtoLTN(DATA.classes, **model.chosen.as_dict())
    for each in (model, fresh):
        each.fit(*TRAIN)
    np.testing.assert_array_equal(model.predict(TEST[0]), fresh.predict(TEST[0]))


@pytest.mark.parametrize(
    ("variant", "floor"),
    [
        (("proto_ltn", "tuned"), 0.9),
        (("proto_ltn", "paper"), 0.7),
        (("cada_vae", "paper"), 0.45),
        (("graph_prior_vae", "tuned"), 0.8),
    ],
)
def test_each_model_tells_unseen_digit_pairs_apart(variant, floor):
    """Chance is 4%."""
    data, changes = (
        load_dataset("digit_pairs"),
        {"hidden_units": 128, "learning_rate": 3e-3, "alpha": 0.01},
    )
    if variant[0] != "proto_ltn":
        changes = {name: 64 for name in small_recipe(*variant).changes if "coder_units" in name}
        changes |= {"latent_units": 16, "learning_rate": 3e-3, "ramp_speed": 10}
    recipe = small_recipe(*variant, epochs=10, batch_size=64, **changes)
    model = (Recipe(changes={"folds": 0}) if variant == VARIANTS[0] else recipe).create(data, 0)
    model.fit(data.train.features, data.train.labels, verbose=0)
    figures = model.evaluate(data.test.features, data.test.labels, return_dict=True)
    assert figures["zsl_top1"] > floor


@every_variant
def test_every_model_takes_examples_and_unlabelled_rows(trained, variant, tmp_path):
    model = runs.load_model(trained(variant).folder / "model.keras")
    weights = [weight.numpy() for weight in model.trainable_weights]
    far = TEST[0][-1] + [3, -3] * 5 + np.linspace(0, 0.01, 20)[:, None]
    before = softmax(model.predict(far[0]))[0, 15]
    model.add_examples(far, ["class 15"] * 20)
    assert softmax(model.predict(far[0]))[0, 15] > min(before, 0.999)
    model.add_examples(-far[:2], ["stranger"] * 2)
    model.add_unlabelled(TEST[0])
    model.save(tmp_path / "model.keras")
    loaded = runs.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded.predict(TEST[0]), model.predict(TEST[0]))
    assert (loaded.classes.names[16], loaded.classes.described[16]) == ("stranger", 0)
    assert loaded.evaluate(*TEST, return_dict=True)["transductive"] is True
    assert loaded.evaluate(*TRAIN, return_dict=True)["transductive"] is False
    assert all(np.array_equal(a, b) for a, b in zip(weights, model.trainable_weights, strict=True))
