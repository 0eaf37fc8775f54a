import importlib.util
import io
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image
from scipy.io import loadmat

from common import InputError
from common.arrays import unit
from common.data.backbone import Backbone
from common.data.photos import class_photos, decode
from common.data.small_images import read_small_images
from tests import support


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("L", (4, 4), 90), "PNG", (90, 90, 90)),
        (Image.new("I;16", (4, 4), 90 * 256), "PNG", (90, 90, 90)),
        (Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "JPEG", (255, 0, 0)),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
    ],
)
def test_a_photo_has_the_colour_a_viewer_shows(image, kind, colour):
    assert decode(encoded(image, kind), "photo").getpixel((1, 1)) == pytest.approx(colour, abs=2)


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert decode(encoded(Image.new("RGB", (8, 4)), "JPEG", exif=exif), "photo").size == (4, 8)


def write_photos(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(Image.new("RGB", (20, 30), (number, len(name), 0))))
    return [folder / name for name in names]


def test_stray_files_are_passed_over(tmp_path):
    write_photos(tmp_path, ["cat/a.JPG", "cat/.DS_Store", "cat/._a.JPG", "dog/old/b.png"])
    names, paths = class_photos(tmp_path)
    assert (names, [path.name for path in paths]) == (["cat", "dog"], ["a.JPG", "b.png"])


@pytest.fixture
def counting_backbone():
    """Its features are a photo's mean colour, and it counts the photos it is given."""
    backbone = Backbone("mean colour")
    backbone.network, backbone.count = None, 0

    def embed(images):
        backbone.count += len(images)
        return tf.reduce_mean(images, [1, 2])

    backbone._embed = embed
    return backbone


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
    with pytest.raises(InputError, match=r'pip install "\.\[images\]"'):
        list(Backbone("any").features(write_photos(tmp_path, ["a.png"])))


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
def test_extracted_features_match_the_reference(birds, real_data, gzsl, tmp_path, preset, stem):
    gzsl("extract", f"--images={birds}/new_photos", f"--backbone={preset}", f"--out={tmp_path}/out")
    reference = loadmat(real_data / f"xlsa17/CUB/{stem}.mat", squeeze_me=True)
    rows = {name.rpartition("/")[2]: row for row, name in enumerate(reference["image_files"])}
    expected = reference["features"].T[
        [rows[n] for n in pd.read_csv(tmp_path / "out/samples.csv").id]
    ]
    assert (unit(np.load(tmp_path / "out/features.npy")) * unit(expected)).sum(1).min() >= 0.99


def test_from_photos_to_predictions_and_an_export(birds, gzsl, tmp_path):
    assert "Estimate from held-out" in gzsl("train", f"--data={birds}", f"--out={tmp_path}/run")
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
    pixels = np.asarray(Image.open(birds / "new_photos" / table.input[0]))
    answer = tf.saved_model.load(tmp_path / "saved").signatures["photo"](pixels=tf.constant(pixels))
    assert answer["probabilities"].numpy().max() == pytest.approx(table.probability[0], abs=1e-3)
    shutil.rmtree(tmp_path / "saved")
