"""These run the real pretrained models."""

import importlib.util

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from common import Classes, catalogue, load_dataset
from common.data.editing import selected
from common.encoders.texts import TextEncoder
from common.export import exportable_tokenizer
from experiments.baselines.names import Names
from proto_ltn import ProtoLTN
from tests import support

TEXTS = {
    "weather": ["will it rain tomorrow", "how hot is it outside", "is a storm coming"],
    "play_music": ["put on some jazz", "play my favourite song", "I want to hear a piano album"],
    "book_flight": ["get me a plane to Rome", "I must fly to Oslo", "reserve an airline seat"],
}
ROWS = pd.DataFrame(TEXTS).melt(var_name="class", value_name="text")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    support.require(importlib.util.find_spec("keras_hub"), "the images extra")
    monkeypatch.setenv("GZSL_CACHE", str(tmp_path_factory.getbasetemp() / "names"))


AWKWARD = [
    "",
    "  Héllo,\tWORLD!!! it's 3.5°C… (naïve) ΟΔΟΣ İstanbul ",
    "東京タワー 한국어 \N{SNOWMAN}x a\0b\u200bc\xa0d kept",
    "unaffable antidisestablishmentarianism " + "x" * 101,
    "word " * 300,
    "Gru\u0308ße, где моя карта? मेरा कार्ड खो गया أين بطاقتي บัตรหาย \ufb01n \U00020000\U00020001",
]


@pytest.mark.parametrize("model", [catalogue.TEXT_MODEL, catalogue.MULTILINGUAL_TEXT_MODEL])
def test_the_exports_tokens_are_the_tokenizers(real_data, model):
    encoder, texts = TextEncoder(model), list(AWKWARD)
    for name in ("clinc150", "csldcp_zh"):
        texts += pd.read_csv(real_data / f"suite/{name}/samples.csv").text[::20].tolist()
    found = encoder.windows.tokenizer.encode_batch(texts, add_special_tokens=False)
    tokenizer = tf.function(exportable_tokenizer(encoder.tokenizer_config), autograph=False)
    assert tokenizer(tf.constant(texts)).to_list() == [list(encoding.ids) for encoding in found]
    assert tokenizer(tf.constant([""])).to_list() == [[]]


def test_an_example_teaches_what_a_name_does_not_say(tmp_path):
    model = ProtoLTN(Classes(["weather", "play_music", "queue 7"]))
    model.fit(unlabelled=TEXTS["weather"] + TEXTS["play_music"])
    before = model.classify("I must fly to Oslo", among=["queue 7", "weather"], top_k=2)
    model.add_examples(["get me a plane to Rome", "I need to fly to Paris"], ["queue 7"] * 2)
    after = model.classify("I must fly to Oslo", among=["queue 7", "weather"], top_k=2)
    chances = [ranks.set_index("class").probability["queue 7"] for ranks in (before, after)]
    assert chances[1] > chances[0] + 0.1
    model.add_classes(["x"], pd.DataFrame({"description": ["a recipe for cooking dinner"]}))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.classify(["how do I bake a lasagne"])["class"][0] == "x"
    np.testing.assert_allclose(loaded.predict(ROWS), model.predict(ROWS), atol=1e-4)
    assert model.explain("how do I bake a lasagne")["matches the name"]["(the rest)"] > 0


def test_a_sentence_beside_attributes_places_a_class_that_has_none(tmp_path):
    table = pd.DataFrame({"size": [1, 9, 2, 8, 1.5, None]}, list("abcdef"))
    table["description"] = ["a mouse", "a blue whale", "a rat", "a fin whale", "a vole", "a whale"]
    model = ProtoLTN(Classes(table.index, table), folds=0)
    model.fit(np.c_[[1, 9, 2, 8, 1.5], [0, 1, 1, 0, 0]], list("abcde"))
    assert model.classes.attributes[-1, 0] > 6 and model.chosen.text_weight


def test_names_and_seen_photos_beat_siglip_alone_on_held_out_birds(real_data):
    data = load_dataset(real_data / "xlsa17/CUB", ["dinov2s", "siglip"], "none", attributes="names")
    chosen = np.flatnonzero(data.seen)[:50]
    rows = data.train.take(np.flatnonzero(np.isin(data.train.labels, chosen)))
    classes = selected(data.classes, np.unique(chosen)).embedded(data.source)
    names = np.array(data.classes.names)[rows.labels]
    held = (np.arange(len(rows)) % 3 == 0) | np.isin(rows.labels, chosen[::5])
    figures = []
    for kind in (Names, ProtoLTN):
        model = kind(classes, source=data.source)
        model.fit(rows.features[~held], names[~held])
        figures.append(model.evaluate(rows.features[held], names[held], return_dict=True))
    assert 0.6 < figures[0]["harmonic"] < figures[1]["harmonic"] - 0.03
