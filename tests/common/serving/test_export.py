import dataclasses
import importlib.util
import json

import keras
import numpy as np
import onnx
import pandas as pd
import pytest
import tensorflow as tf

from common import InputError
from common.scoring.ranks import THRESHOLDS
from common.serving.conversion import convert
from common.serving.export import export_onnx
from common.serving.predictor import Network, Predictor, Question
from experiments.runs.folder import load_model
from proto_ltn import ProtoLTN
from tests import support

DATA, FIXTURES = support.toy(), support.ROOT / "tests/fixtures"


def test_the_operations_that_the_converter_lacks(tmp_path):
    values = np.float32([0, 1e-20, 1e-6, 0.5, 3, 1e20])
    convert(lambda x: (tf.math.log1p(x), tf.math.erfc(x)), [tf.TensorSpec([None])], tmp_path / "f")
    logs, tails = Network(tmp_path / "f").outputs(values)
    np.testing.assert_allclose(logs, np.log1p(values), rtol=1e-6)
    np.testing.assert_allclose(tails, [1, 1, 1, 0.4795, 0, 0], atol=1e-4)


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format_2/*")), ids=lambda folder: folder.name
)
def test_every_kind_of_saved_run_converts(folder, tmp_path):
    recorded = json.loads((folder / "recorded.json").read_text())
    kind = "texts" if "texts" in recorded else "features"
    support.require(kind != "texts" or importlib.util.find_spec("keras_hub"), "the images extra")
    model = load_model(folder / "model.keras")
    (support.export_elsewhere if kind == "texts" else export_onnx)(model, tmp_path)
    rows = [{"text": text} for text in recorded[kind]] if kind == "texts" else recorded[kind]
    found = pd.DataFrame(Predictor(tmp_path).of_rows(rows, Question()))
    expected = model.classify(recorded[kind])
    assert found[["class", "known"]].values.tolist() == expected[["class", "known"]].values.tolist()
    np.testing.assert_allclose(found.probability, expected.probability, atol=2e-3)


def test_a_model_that_onnx_cannot_repeat_is_refused(tmp_path):
    class Odd(ProtoLTN):
        def compare(self, points, prototypes):
            return tf.math.lgamma(1 - super().compare(points, prototypes))

    model = Odd(DATA.classes, folds=0)
    model.fit(DATA.train.features, DATA.train.labels)
    with pytest.raises(InputError, match="ONNX cannot repeat this model"):
        export_onnx(model, tmp_path)


def test_a_row_between_two_classes_gets_their_parent(tmp_path):
    model = ProtoLTN(DATA.classes)
    model.fit(DATA.train.features, DATA.train.labels)
    model.calibration = dataclasses.replace(model.calibration, reliability=(None, list(THRESHOLDS)))
    export_onnx(model, tmp_path)
    rows = (DATA.test.features[:, None] + DATA.test.features[::3]).reshape(-1, 10) / 2
    found = Predictor(tmp_path).of_rows(rows.tolist(), Question(1, 0.9, 1e-9))
    expected = model.classify(rows, precision=0.9, false_alarms=1e-9).answer
    assert [each["answer"] for each in found] == expected.tolist()
    assert expected.str.startswith("group").any()


def test_a_transformers_operations_are_fused_and_give_the_same(tmp_path):
    norm, random = keras.layers.LayerNormalization(epsilon=0.3), np.random.default_rng(0)
    norm.build((None, 5, 3, 4))
    norm.set_weights(list(random.normal(size=(2, 4))))

    def block(x):
        mixed = keras.ops.dot_product_attention(norm(x), tf.nn.gelu(x)[:, :4], x[:, 1:])
        return keras.ops.einsum("aecd,abcd->acbe", mixed, x[:, :2])

    convert(block, [tf.TensorSpec([None, 5, 3, 4])], tmp_path / "f")
    values = random.normal(size=(2, 5, 3, 4)).astype("f4")
    np.testing.assert_allclose(
        Network(tmp_path / "f")(values), block(tf.constant(values)), atol=1e-5
    )
    kinds = [node.op_type for node in onnx.load(tmp_path / "f").graph.node]
    assert [kinds.count(kind) for kind in ("LayerNormalization", "Gelu", "FusedMatMul")] == [
        1,
        1,
        2,
    ]
