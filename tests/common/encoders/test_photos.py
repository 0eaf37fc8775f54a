import importlib.util
import io
import json
import shutil
import sqlite3
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image
from scipy.io import loadmat

from common import InputError, load_dataset
from common.data.arrays import unit
from common.encoders.backbone import Backbone
from common.encoders.export_pixels import framed_pixels
from common.files import cache_folder
from common.readers.photo_folders import class_photos
from common.readers.small_images import read_small_images
from common.reading import Reading
from experiments.runs.folder import load_model
from tests import support
from tests.support import write_photos


def test_stray_files_are_passed_over(tmp_path):
    write_photos(tmp_path, ["cat/a.JPG", "cat/.DS_Store", "cat/._a.JPG", "dog/old/b.png"])
    paths, names, _ = class_photos(tmp_path, Reading())
    assert (names, [path.name for path in paths]) == (["cat", "dog"], ["a.JPG", "b.png"])


@pytest.fixture
def counting_backbone(preset):
    return Backbone(preset)


def extracted(backbone, paths):
    return np.concatenate(list(backbone.features(paths)))


def test_a_presets_own_statistics_are_used_and_one_without_any_is_refused(tmp_path, preset):
    np.testing.assert_allclose(
        extracted(Backbone(preset), write_photos(tmp_path, ["a.png"])), [[-2, -1.92, -2]], atol=0.01
    )
    (preset / "preprocessor_config.json").unlink()
    with pytest.raises(InputError, match="states its preprocessing"):
        Backbone(preset)


def test_replaced_weights_are_recomputed_and_refused_by_the_run(tmp_path, preset):
    paths, before = write_photos(tmp_path, ["a.png"]), Backbone(preset)
    first = extracted(before, paths)
    (preset / "model.safetensors").write_text("2")
    np.testing.assert_allclose(extracted(Backbone(preset), paths), 2 * first)
    with pytest.raises(InputError, match="with the weights"):
        Backbone(before.source)


@pytest.mark.parametrize("fault", ["garbage", "a folder", "changed rows", "full"])
def test_a_faulty_cache_changes_no_feature(tmp_path, preset, monkeypatch, fault):
    paths, cache = write_photos(tmp_path, ["a.png", "b.png"]), cache_folder() / "features.db"
    expected = extracted(Backbone(preset), paths[:1])
    if fault == "garbage":
        cache.write_bytes(b"not a database" * 99)
    elif fault == "a folder":
        cache.unlink()
        cache.mkdir()
    else:
        refusal = "SELECT RAISE(FAIL, 'database or disk is full')"
        with sqlite3.connect(cache) as database:
            database.execute(
                f"CREATE TRIGGER t BEFORE INSERT ON checked BEGIN {refusal}; END"
                if fault == "full"
                else "UPDATE checked SET row = zeroblob(12)"
            )
    np.testing.assert_array_equal(extracted(Backbone(preset), paths)[:1], expected)


def test_photos_in_parts_train_alike_before_and_after_extract(tmp_path, preset, gzsl):
    names = ["train/+ve/a.png", "train/-ve/b.png", "val/-ve/c.png", "test/new/d.png"]
    write_photos(tmp_path / "data/images", names)
    flags = [f"--images={tmp_path}/data/images", f"--backbone={preset}", f"--out={tmp_path}/out"]
    gzsl("extract", *flags)
    for folder in ("data", "out"):
        (tmp_path / folder / "attributes.csv").write_text("class,a\n+ve,1\n-ve,0\nnew,2\n")
    direct, indirect = (load_dataset(tmp_path / name, backbone=preset) for name in ("data", "out"))
    assert (direct.train.labels.tolist(), direct.test.labels.tolist()) == ([0, 1, 1], [2])
    assert (direct.fingerprint(), direct.source) == (indirect.fingerprint(), indirect.source)


def test_labelled_photos_are_scored_with_no_class_table_and_mistakes_are_shown(
    tmp_path, preset, gzsl
):
    def paint(name, red):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 9), (red, red % 7, 0)).save(tmp_path / name)

    for name, red in {"dark": 10, "dim": 80, "bright": 230}.items():
        for number in range(5):
            paint(f"data/images/{name}/{number}.png", red + number)
    (tmp_path / "data/attributes.csv").write_text("class,red\ndark,0\ndim,1\nwarm,2\nbright,3\n")
    gzsl("train", f"--data={tmp_path}/data", f"--backbone={preset}", f"--out={tmp_path}/run")
    for name, red in {"Dark/a.png": 16, "Dark/odd.png": 235, "warm/b.png": 156}.items():
        paint(f"new/{name}", red)
    figures = json.loads(
        gzsl("evaluate", f"--run={tmp_path}/run", f"--data={tmp_path}/new", "--out=check")
    )
    assert [figures[name] for name in ("seen", "unseen", "top5", "rows", "trained_on")] == [
        50,
        100,
        100,
        3,
        0,
    ]
    page = Path("check/report.html").read_text()
    assert (page.count("data:image/jpeg"), "odd.png" in page, "red: 3 against 0" in page) == (
        1,
        True,
        True,
    )

    model = load_model(tmp_path / "run/model.keras")
    paths = [tmp_path / "new/Dark/a.png", f"{tmp_path}/new/warm/b.png"]
    assert model.classify(paths)["class"].tolist() == ["dark", "warm"]

    own = json.loads(gzsl("evaluate", f"--run={tmp_path}/run", f"--data={tmp_path}/data/images"))
    assert own["trained_on"] == own["rows"] == 15
    with pytest.raises(SystemExit, match="own data has no test rows"):
        gzsl("evaluate", f"--run={tmp_path}/run")
    paint("new/worm/c.png", 1)
    with pytest.raises(SystemExit, match=r"no class 'worm'.*nearest name is 'warm'"):
        gzsl("evaluate", f"--run={tmp_path}/run", f"--data={tmp_path}/new")


def test_a_class_called_train_is_no_part(tmp_path):
    write_photos(tmp_path, ["train/steam/a.png", "car/b.png"])
    assert class_photos(tmp_path, Reading()).names == ["car", "train"]


def test_small_images_follow_their_folders(tmp_path):
    write_photos(tmp_path, ["train/a/1.png", "train/b/1.png", "val/c/1.png", "test/d/1.png"])
    names = {part: found.names for part, found in read_small_images(tmp_path, 16).items()}
    assert names == {"train": ("train/a", "train/b"), "val": ("val/c",), "test": ("test/d",)}
    write_photos(tmp_path, ["test/a/2.png"])
    with pytest.raises(InputError, match="both 'test/a' and 'train/a'"):
        read_small_images(tmp_path, 16)


def test_only_new_photos_are_computed(tmp_path, counting_backbone):
    *old, new = write_photos(tmp_path, [f"{number}.png" for number in range(21)])
    first = np.concatenate(list(counting_backbone.features(old)))
    second = np.concatenate(list(counting_backbone.features([new, *old])))
    np.testing.assert_array_equal(first, second[1:])
    assert counting_backbone.count == 21
    assert len(list(tmp_path.iterdir())) == 21


def test_every_unreadable_photo_is_named(tmp_path, counting_backbone):
    paths = write_photos(tmp_path, ["a.png", "b.png", "c.png"])
    paths[0].write_text("not a photo")
    paths[2].write_bytes(paths[2].read_bytes()[:50])
    with pytest.raises(InputError, match=r"(?s)a\.png cannot be read.*c\.png cannot be read"):
        list(counting_backbone.features(paths))


def test_without_keras_hub_the_message_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=r'pip install "\.\[images\]"'):
        Backbone("hf://any/model")


def test_lists_split_small_images_and_turn_them(tmp_path):
    write_photos(tmp_path, [f"set/{name}/{number}.png" for name in "abc" for number in (1, 2)])
    for part, lines in {"train": "a/rot000\r\na/rot090\r\n", "val": "set/b", "test": "c"}.items():
        (tmp_path / f"{part}.txt").write_text(lines)
    parts = read_small_images(tmp_path, 16)
    assert parts["train"].examples.shape == (4, 16, 16, 3)
    assert parts["train"].labels.tolist() == [0, 0, 1, 1]
    (tmp_path / "test.txt").write_text("a/rot180")
    with pytest.raises(InputError, match="'a' is in both"):
        read_small_images(tmp_path, 16)


@pytest.fixture
def birds(real_data):
    support.require(importlib.util.find_spec("keras_hub"), "the images extra")
    return real_data / "birds"


@pytest.mark.parametrize(
    ("preset", "stem"),
    [("hf://facebook/dinov2-small", "dinov2s"), ("hf://timm/resnet50.tv_in1k", "res50")],
)
def test_extracted_features_match_the_reference(birds, real_data, preset, stem):
    backbone, paths = Backbone(preset), sorted((birds / "new_photos").iterdir())[::4]
    backbone.steps["interpolation"] = "bilinear"  # as the reference was resized
    reference = loadmat(real_data / f"xlsa17/CUB/{stem}.mat", squeeze_me=True)
    rows = {name.rpartition("/")[2]: row for row, name in enumerate(reference["image_files"])}
    expected = reference["features"].T[[rows[path.name] for path in paths]]
    assert (unit(extracted(backbone, paths)) * unit(expected)).sum(1).min() >= 0.985


def test_from_photos_to_predictions_and_an_export(birds, gzsl, tmp_path):
    for folder in (birds / "images").iterdir():
        Path("some/images", folder.name).mkdir(parents=True)
        for photo in sorted(folder.iterdir())[:4]:
            shutil.copyfile(photo, Path("some/images", folder.name, photo.name))
    shutil.copyfile(birds / "attributes.csv", "some/attributes.csv")
    assert "Estimate from held-out" in gzsl("train", "--data=some", f"--out={tmp_path}/run")
    output = gzsl("predict", f"--run={tmp_path}/run", f"--input={birds}/new_photos", "--top_k=1")
    table = pd.read_csv(io.StringIO(output))
    right = table[
        table.input.str.lower().str.rsplit("_", n=2).str[0]
        == table["class"].str.lower().str.replace(" ", "_")
    ]
    assert len(table) == 28
    assert len(right) >= 20
    assert any(not (birds / "images" / name).exists() for name in right["class"])

    gzsl("export", f"--run={tmp_path}/run", f"--out={tmp_path}/saved")
    signatures = tf.saved_model.load(tmp_path / "saved").signatures
    paths = [birds / "new_photos" / name for name in table.input[:3]]
    answers = signatures["photos"](photos=tf.constant([path.read_bytes() for path in paths]))
    assert {len(part) for part in answers.values()} == {3}
    assert answers["prediction"].numpy().astype(str).tolist() == table["class"][:3].tolist()
    np.testing.assert_allclose(
        np.max(answers["probabilities"], 1), table.probability[:3], atol=0.03
    )
    assert signatures["photos"](photos=tf.zeros([0], tf.string))["scores"].shape == (0, 20)
    answer = signatures["photo"](pixels=tf.constant(np.asarray(Image.open(paths[0]))))
    np.testing.assert_allclose(answer["probabilities"], answers["probabilities"][:1], atol=1e-3)
    shutil.rmtree(tmp_path / "saved")


def test_vit_gets_its_own_statistics_and_no_crop(birds):
    steps = Backbone("hf://google/vit-base-patch16-224").steps
    assert steps["mean"] == steps["deviation"] == [0.5] * 3
    assert (steps["crop"], steps["stretch"], steps["pooling"]) == (1, True, "class_token")


def test_swin_is_pooled_in_float32_under_any_policy(birds, tmp_path):
    import keras_hub

    shape = {"embed_dim": 8, "depths": (1, 1), "num_heads": (1, 1), "window_size": 2}
    network = keras_hub.models.SwinTransformerBackbone((16, 16, 3), **shape)
    network.save_to_preset(tmp_path / "swin")
    keras_hub.layers.ImageConverter((16, 16), scale=1 / 255).save_to_preset(tmp_path / "swin")
    photo = birds / "new_photos" / min(path.name for path in (birds / "new_photos").iterdir())
    pixels = tf.constant(np.asarray(Image.open(photo)))
    with support.global_policy("mixed_float16"):
        backbone = Backbone(tmp_path / "swin")
        features = extracted(backbone, [photo])
    expected = np.mean(network(framed_pixels(pixels, backbone.steps)[None]), axis=1)
    assert (features.dtype, backbone.steps["deviation"]) == (np.float32, [1, 1, 1])
    np.testing.assert_allclose(features, expected, atol=1e-5)
