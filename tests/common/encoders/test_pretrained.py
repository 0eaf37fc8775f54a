"""Each model is used as its own files say, and a run goes on finding it."""

import importlib.util
import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image

from common import Classes, InputError, catalogue, load_dataset
from common.data.arrays import unit
from common.encoders import hub, language, text_steps, words
from common.encoders.backbone import Backbone
from common.encoders.text_steps import scale_of
from common.encoders.texts import TextEncoder
from experiments.runs.folder import load_model
from proto_ltn import ProtoLTN
from tests import support
from tests.support import write_files

REFERENCE = json.loads((support.ROOT / "tests/fixtures/encoders.json").read_bytes())
TICKETS = {
    "classes.txt": "refund\nlost card\nopening hours\n",
    "samples.csv": "text,class\nI want my money back,refund\nmy card is gone,lost card\n",
}
GERMAN = ["Ich will mein Geld zurück", "Meine Karte ist weg", "Wann haben Sie geöffnet?"]


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    support.require(importlib.util.find_spec("keras_hub"), "the images extra")
    monkeypatch.setenv("GZSL_CACHE", str(tmp_path_factory.getbasetemp() / "names"))


@pytest.fixture(scope="module")
def minilm():
    support.require(importlib.util.find_spec("keras_hub"), "the images extra")
    return TextEncoder(catalogue.TEXT_MODEL)


def linked(name, folder, changes=()):
    """A model in a folder of this name, with some of its JSON files changed."""
    shutil.copytree(hub.find(name).folder, folder, copy_function=lambda a, b: Path(b).symlink_to(a))
    for file, change in dict(changes).items():
        path = Path(folder, file)
        content = change if isinstance(change, list) else json.loads(path.read_bytes()) | change
        path.unlink()
        path.write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize("name", REFERENCE["models"])
def test_texts_are_as_the_reference_library_has_them(name):
    features = TextEncoder(linked(name, "model"), portable=True).all_features(REFERENCE["texts"])
    np.testing.assert_allclose(features[:, :24], REFERENCE["models"][name], atol=4e-4)


@pytest.mark.parametrize(("name", "scale"), zip(REFERENCE["photos"], [117.3, 112.7], strict=True))
def test_siglip_is_known_by_its_files_and_sees_as_the_reference_does(name, scale):
    y, x = np.mgrid[:260, :340]
    pattern = [x * y % 256, (x // 20 + y // 20) % 2 * 200, (x * x + y * y) // 90 % 256]
    Image.fromarray(np.uint8(np.stack(pattern, -1))).save("a.png")
    backbone = Backbone(linked(name, "model"), portable=True)
    features = unit(backbone.embed(backbone._load(Path("a.png"))[None]).numpy())
    np.testing.assert_allclose(features[:, :24], REFERENCE["photos"][name], atol=2e-3)
    assert backbone.source.worded_view[1].cosine_scale == scale


@pytest.mark.parametrize("mode", ["cls_token", "max_tokens"])
def test_a_models_own_pooling_prompt_and_length(minilm, mode):
    changes = {
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": False, f"pooling_mode_{mode}": True},
        "config_sentence_transformers.json": {"prompts": {"a": "so: "}, "default_prompt_name": "a"},
        "sentence_bert_config.json": {"max_seq_length": 6},
    }
    encoder = TextEncoder(linked(catalogue.TEXT_MODEL, "model", changes))
    encoder.network = minilm.network
    first, second = minilm.windows.of(["so: one two", "so: three"])
    assert encoder.windows.of(["one two three"]) == [first + second]
    tokens = np.array(first)
    states = minilm.network(
        {"token_ids": tokens, "segment_ids": 0 * tokens, "padding_mask": tokens > 0}
    )
    states = states["sequence_output"].numpy()
    expected = states[:, 0] if mode == "cls_token" else states.max(axis=1)
    np.testing.assert_allclose(encoder.all_features(["one two"]), unit(expected), atol=1e-5)


@pytest.mark.parametrize(
    "changes",
    [
        {"modules.json": [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]},
        {"1_Pooling/config.json": {"pooling_mode_lasttoken": True}},
        {"config.json": {"model_type": "mpnet"}},
        {"config.json": {"hidden_act": "relu"}},
    ],
)
def test_what_cannot_be_honoured_is_refused(changes):
    with pytest.raises(InputError, match="as its authors do"):
        TextEncoder(linked(catalogue.TEXT_MODEL, "model", changes))


def test_the_cosine_scale_follows_how_near_unrelated_texts_lie():
    assert scale_of(np.array([[1, 0], [0.8, 0.6]])) == 95  # 19 / (1 - 0.8)
    assert TextEncoder.for_rows(None).source.cosine_scale == 20


def test_a_long_text_is_the_weighed_mean_of_its_windows(minilm, caplog, monkeypatch):
    start, end = "rain " * 254, "a card " * 63
    whole, *parts = minilm.all_features([start + end, start, end])
    np.testing.assert_allclose(whole, unit(np.array([256, 128]) @ parts), atol=1e-5)
    for module in ("texts", "windows"):
        monkeypatch.setattr(f"common.encoders.{module}.LONGEST", 10)
    np.testing.assert_allclose(*minilm.all_features(["snow snow and sun", "snow snow"]), atol=1e-5)
    assert "Read only the first 10 characters of 'snow snow and sun" in caplog.text


@pytest.mark.parametrize(
    ("texts", "code"),
    [
        (GERMAN, "de"),
        (["天气预报", "播放音乐", "预订机票"], "zh"),
        (["где моя карта", "верните деньги"], "ru"),
        (["refund", "lost card", "crème brûlée", "queue 7\0"], None),
        (["A1", "B2"], None),
    ],
)
def test_the_language_chooses_the_models(texts, code, caplog):
    found = language.foreign_language(texts)
    assert (found and found.code) == code
    assert ("multilingual" in language.usual_text_model(["hello there"], texts)) == bool(code)
    assert ("siglip2" in language.usual_backbones(False, texts)[1]) == bool(code)
    assert ("multilingual-MiniLM-L12-v2 reads it" in caplog.text) == bool(code)


def test_which_models_read_german():
    reads = [text_steps.reads_language(hub.find(name), "de") for name in REFERENCE["models"]]
    assert reads == [False, True, False, False, True]


def test_test_rows_do_not_choose_the_model():
    files = {"train.csv": TICKETS["samples.csv"], "test.csv": f"text,class\n{GERMAN[0]},refund\n"}
    assert load_dataset(write_files(files)).source.backbone == catalogue.TEXT_MODEL


def test_classes_with_one_embedding_are_named(minilm, caplog):
    Classes(["鲸", "cat", "鳄", "dog"]).embedded(minilm.source)
    assert "reads these classes as the same: '鲸', '鳄'." in caplog.text


def test_prompts_and_phrases_are_averaged(minilm):
    assert words.phrasings("big_cat", "tan | maned", (), for_photos=True) == [
        "a photo of a big cat, tan",
        "a photo of a big cat, maned",
    ]
    classes = Classes(["a", "b"], texts={"a": "rain|snow"}, prompts=["on {}", "{}!"])
    classes = Classes.from_config(classes.embedded(minilm.source).get_config()).extended(["sun"])
    for row, texts in {0: ["on rain", "on snow", "rain!", "snow!"], 2: ["on sun", "sun!"]}.items():
        expected = unit(minilm.all_features(texts).mean(axis=0))
        np.testing.assert_allclose(classes.attributes[row], expected, atol=1e-5)


def test_a_prompt_that_could_do_nothing_is_refused(gzsl):
    for prompt, message in {"a photo": "needs {}", "a {}": "reads none"}.items():
        with pytest.raises(SystemExit, match=message):
            gzsl("train", f"--prompt={prompt}")


def test_a_run_is_pinned_needs_no_network_and_is_the_librarys_model(
    gzsl, minilm, monkeypatch, capsys
):
    revision, folder = minilm.files.revision, write_files(TICKETS)
    backbone = f"{catalogue.TEXT_MODEL.removeprefix('hf://')}@{revision}"
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    gzsl("train", "--data=data", f"--backbone={backbone}", "--out=run")
    Path("new.txt").write_text("\n".join(GERMAN))
    gzsl("predict", "--run=run", "--input=new.txt")
    assert "The texts look like German" in capsys.readouterr().err
    run, data = load_model(Path("run/model.keras")), load_dataset(folder)
    sources = [run.source, *run.classes.text_models.values()]
    assert {(s.backbone, s.revision) for s in sources} == {(catalogue.TEXT_MODEL, revision)}
    model = ProtoLTN(data.classes)
    model.fit(data.train.features[::-1], data.train.labels[::-1])
    np.testing.assert_allclose(model.predict(GERMAN), run.predict(GERMAN), atol=1e-4)
    assert not attempts


def test_features_that_were_changed_no_longer_say_what_made_them():
    features = load_dataset(write_files(TICKETS)).train.features
    kept, changed = [features[:1], features[[1], :]], [features[:, ::-1], 2 * features, features.T]
    assert [getattr(x, "made_by", None) is None for x in kept + changed] == [False] * 2 + [True] * 3


def test_a_model_that_has_moved(gzsl, preset):
    write_files(TICKETS | {"new.txt": "it was stolen", "more.txt": "new pin"})
    gzsl("train", "--data=data", f"--backbone={linked(catalogue.TEXT_MODEL, 'here')}", "--out=run")
    Path("here").rename("there")
    predict = ["predict", "--input=data/new.txt"]
    with pytest.raises(SystemExit, match="If it has moved, give its place as --backbone"):
        gzsl(*predict, "--run=run")
    with pytest.raises(SystemExit, match="those of no network of the run's"):
        gzsl(*predict, "--run=run", f"--backbone={preset}")
    gzsl("update", "--run=run", "--backbone=there", "--add_classes=data/more.txt", "--out=more")
    assert "new pin" in gzsl(*predict, "--run=more")


def test_other_weights_never_embed_a_new_class(minilm):
    config = Classes(["a", "b"]).embedded(minilm.source).get_config()
    config["text_models"][minilm.name]["weights"] = "0" * 16
    with pytest.raises(InputError, match="with the weights"):
        Classes.from_config(config).extended(["c"], pd.DataFrame({"description": ["rain"]}))


def test_a_network_is_built_outside_the_strategy():
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        weights = TextEncoder(linked(catalogue.TEXT_MODEL, "model")).network.weights
    assert not any(isinstance(weight.value, tf.distribute.DistributedValues) for weight in weights)


def test_a_network_is_loaded_once_for_many_calls():
    first, second = (TextEncoder(catalogue.TEXT_MODEL) for _ in range(2))
    assert first.network is second.network


def test_another_language_from_training_to_an_export(gzsl):
    samples = f"text,class\n{GERMAN[0]},Erstattung\n{GERMAN[1]},Karte verloren\n"
    write_files(
        {"samples.csv": samples, "classes.txt": "Erstattung\nKarte verloren\nÖffnungszeiten"}
    )
    gzsl("train", "--data=data", "--out=run", "--prompt={}", "--prompt=Thema: {}")
    assert load_model(Path("run/model.keras")).classes.prompts == ("{}", "Thema: {}")
    gzsl("export", "--run=run", "--out=saved")
    texts = [GERMAN[2], "我的卡丢了", " ".join(GERMAN * 12)]
    answers = tf.saved_model.load("saved").signatures["texts"](texts=tf.constant(texts))
    shutil.rmtree("saved")
    assert [name.decode() for name in answers["prediction"].numpy()[:2]] == [
        "Öffnungszeiten",
        "Karte verloren",
    ]
    expected = load_model(Path("run/model.keras")).predict(texts)
    np.testing.assert_allclose(answers["scores"], expected, atol=1e-2)
