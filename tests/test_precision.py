"""Results hold under a GPU's rounded products, and under Keras's mixed-precision policies."""

import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import gen_math_ops

from common import load_dataset
from proto_ltn import FewShotProtoLTN, ProtoLTN, episodes
from tests.support import VARIANTS, global_policy, small_recipe, toy


def to_tensor_float(values):
    """float32 with its mantissa rounded to 10 bits."""
    values = tf.convert_to_tensor(values)
    if values.dtype != tf.float32:
        return values
    bits = tf.bitwise.bitwise_and(tf.bitcast(values, tf.int32) + 2**12, -(2**13))
    return tf.bitcast(bits, tf.float32)


@contextlib.contextmanager
def rounded_products():
    """As NVIDIA's GPUs multiply float32 matrices by default, since Ampere."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("mat_mul", "batch_mat_mul_v2"):
            exact = getattr(gen_math_ops, name)

            def rounded(a, b, *arguments, exact=exact, **options):
                return exact(to_tensor_float(a), to_tensor_float(b), *arguments, **options)

            patch.setattr(gen_math_ops, name, rounded)
        yield


def test_the_simulation_rounds():
    with rounded_products():
        assert float(tf.matmul([[1.0001]], [[1.0]])[0, 0]) == 1


@pytest.mark.parametrize("kernel_width", (0.02, 0.5, 4))
def test_the_default_model_is_safe_under_rounded_products(kernel_width):
    data = load_dataset("digit_pairs", graph="none")

    def harmonic(ridge):
        model = ProtoLTN(data.classes, folds=0, offset=0.1, kernel_width=kernel_width, ridge=ridge)
        model.adapt(data.train.features, data.train.labels)
        return model.evaluate(data.test.features, data.test.labels, return_dict=True)["harmonic"]

    for ridge in (0.003, 3):
        with rounded_products():
            rounded = harmonic(ridge)
        assert rounded == pytest.approx(harmonic(ridge), abs=0.005)


@pytest.mark.parametrize(
    ("variant", "policy"),
    list(zip(VARIANTS[:4], ["mixed_float16", "mixed_bfloat16"] * 2, strict=True)),
)
def test_a_global_mixed_policy_leaves_the_models_in_float32(variant, policy, tmp_path):
    with global_policy(policy):
        model = small_recipe(*variant, epochs=1).create(toy(), 0)
        model.fit(toy().train.features, toy().train.labels, verbose=0)
        model.save(tmp_path / "model.keras")
        scores = keras.saving.load_model(tmp_path / "model.keras").predict(toy().test.features)
    plain = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(scores, plain.predict(toy().test.features))


def test_a_few_shot_embedding_may_be_of_mixed_precision():
    features, labels = toy().train.features, toy().train.labels
    with global_policy("mixed_bfloat16"):
        model = FewShotProtoLTN(keras.Sequential([keras.layers.Dense(16)]))
        model.fit(episodes(features, labels, 5, 1), steps_per_epoch=3, verbose=0)
        assert (model.classify(features, labels, features) == labels).mean() > 0.7


def test_bfloat16_keeps_a_vaes_gradients_and_stays_out_of_its_scores(monkeypatch):
    monkeypatch.setattr("graph_prior_vae.cada_vae.fastest_dtype", lambda: "bfloat16")
    rows, results = toy().train, []
    for bfloat16 in (True, False):
        model = small_recipe("cada_vae", "tuned", bfloat16=bfloat16).create(toy(), 0)
        model.adapt(rows.features, rows.labels)
        with tf.GradientTape() as tape:
            loss = model.loss_terms(rows.features, rows.labels, tf.constant([0, 0]))["loss"]
        results.append((tape.gradient(loss, model.trainable_weights), model(rows.features)))
    (rounded, scores), (exact, same_scores) = results
    errors = [
        np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(rounded, exact, strict=True)
    ]
    assert 0 < max(errors) < 0.1  # A few tiny L1 errors change their sign.
    np.testing.assert_array_equal(scores, same_scores)
