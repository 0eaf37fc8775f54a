"""These run the real pretrained models."""

import importlib.util
import io
import json
import shutil

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from common import Classes, InputError, load_dataset
from common.data.catalogue import NAMES_BACKBONE
from common.data.text_encoder import LONGEST, TextEncoder
from common.export import export_saved_model
from common.layers.wordpiece import WordPiece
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


def predicted(gzsl, run, path):
    return pd.read_csv(io.StringIO(gzsl("predict", f"--run={run}", f"--input={path}", "--top_k=1")))


def test_texts_and_a_list_of_names_give_predictions_in_two_commands(gzsl, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/classes.txt").write_text("\n".join(TEXTS))
    ROWS[["text"]].to_csv(tmp_path / "data/samples.csv", index=False)
    gzsl("train", f"--data={tmp_path}/data", f"--out={tmp_path}/run")
    ranks = predicted(gzsl, tmp_path / "run", tmp_path / "data/samples.csv")
    assert ranks["class"].tolist() == ROWS["class"].tolist()
    (tmp_path / "lines.txt").write_text("any snow, sleet or hail?\n\nplay " + "a song " * 999)
    ranks = predicted(gzsl, tmp_path / "run", tmp_path / "lines.txt")
    assert ranks[["input", "class"]].to_numpy().tolist() == [[0, "weather"], [2, "play_music"]]


AWKWARD = [
    "",
    "  Héllo,\tWORLD!!! it's 3.5°C… (naïve) ΟΔΟΣ İstanbul ",
    "東京タワー 한국어 \N{SNOWMAN}x a\0b\u200bc\xa0d kept",
    "unaffable antidisestablishmentarianism " + "x" * 101,
    "word " * 300,
]


def test_the_exports_tokens_are_the_tokenizers(real_data):
    encoder = TextEncoder.for_rows(None)
    texts = AWKWARD + pd.read_csv(real_data / "suite/clinc150/samples.csv").text[::20].tolist()
    expected = [list(encoding.ids) for encoding in encoder.tokenizer.encode_batch(texts)]
    assert WordPiece(encoder.tokenizer_config, LONGEST)(tf.constant(texts)).to_list() == expected


def test_an_export_takes_texts_and_needs_only_tensorflow(tmp_path):
    model = ProtoLTN(Classes(list(TEXTS)))
    model.fit(ROWS.text, ROWS["class"])
    assert export_saved_model(model, tmp_path) == ["serving_default", "texts"]
    script = """
import json, sys, tensorflow as tf
answers = tf.saved_model.load(sys.argv[1]).signatures["texts"](texts=tf.constant(sys.argv[2:]))
assert {len(part) for part in answers.values()} == {len(sys.argv[2:])}
print(answers["scores"].numpy().tolist())
"""
    texts = [*ROWS.text[:2], *AWKWARD[:2]]
    process = support.python("-c", script, tmp_path, *texts)
    assert process.returncode == 0, process.stderr
    np.testing.assert_allclose(json.loads(process.stdout), model.predict(texts), atol=2e-3)


def test_an_example_teaches_what_a_name_does_not_say(tmp_path):
    model = ProtoLTN(Classes(["weather", "play_music", "queue 7"]))
    model.fit(unlabelled=TEXTS["weather"] + TEXTS["play_music"])
    before = model.classify("I must fly to Oslo", among=["queue 7", "weather"], top_k=2)
    model.add_examples(["get me a plane to Rome", "I need to fly to Paris"], ["queue 7"] * 2)
    after = model.classify("I must fly to Oslo", among=["queue 7", "weather"], top_k=2)
    chances = [ranks.set_index("class").probability["queue 7"] for ranks in (before, after)]
    assert chances[1] > max(0.9, chances[0])
    model.add_classes(["x"], pd.DataFrame({"description": ["a recipe for cooking dinner"]}))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.classify(["how do I bake a lasagne"])["class"][0] == "x"
    np.testing.assert_allclose(loaded.predict(ROWS), model.predict(ROWS), atol=1e-4)
    with pytest.raises(InputError, match="attributes"):
        model.explain("any")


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
    classes = data.classes.subset(np.isin(np.arange(200), chosen)).embedded(data.source)
    names = np.array(data.classes.names)[rows.labels]
    held = (np.arange(len(rows)) % 3 == 0) | np.isin(rows.labels, chosen[::5])
    figures = []
    for kind in (Names, ProtoLTN):
        model = kind(classes, source=data.source)
        model.fit(rows.features[~held], names[~held])
        figures.append(model.evaluate(rows.features[held], names[held], return_dict=True))
    assert 0.6 < figures[0]["harmonic"] < figures[1]["harmonic"] - 0.03


def test_photos_and_a_list_of_names_give_predictions_in_two_commands(gzsl, tmp_path, real_data):
    (tmp_path / "photos").mkdir()
    folders = sorted((real_data / "suite/flower_photos/images/train").iterdir())
    kinds = [f for f in folders if f.name in ("sunflower", "rose", "water_lily", "hibiscus")][:2]
    for number, kind in enumerate(kinds):
        shutil.copy(min(kind.iterdir()), tmp_path / f"photos/{number}.jpg")
    (tmp_path / "names.txt").write_text("\n".join(["bus, red", *(kind.name for kind in kinds)]))
    flags = [f"--data={tmp_path}/photos", f"--attributes={tmp_path}/names.txt"]
    gzsl("train", *flags, f"--out={tmp_path}/run")
    assert NAMES_BACKBONE in json.loads((tmp_path / "run/results.json").read_text())["backbone"]
    ranks = predicted(gzsl, tmp_path / "run", tmp_path / "photos")
    assert ranks["class"].tolist() == [kind.name for kind in kinds]
