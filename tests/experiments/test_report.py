import itertools
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from matplotlib.backends.backend_agg import FigureCanvasAgg
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

from common import Classes, Dataset, InputError, load_dataset
from common.data.dataset import Rows
from experiments import plots, save_run
from experiments.report import advice
from experiments.report.drawing import named_map, style
from experiments.runs.zero_shot import Extras, train
from experiments.shared.recipes import Recipe
from proto_ltn import ProtoLTN
from tests import support

DATA = support.toy()


@pytest.fixture(scope="module")
def untested(tmp_path_factory):
    """No test rows, one wrong label, and an unseen class described almost as a seen one is."""
    home, attributes = tmp_path_factory.mktemp("report"), DATA.classes.attributes.copy()
    attributes[15] = attributes[2] + [0, 0, 0.02, 0, 0]
    features = DATA.train.features.copy()
    features[0] = features[-1] + 0.01
    rows = Rows(features, DATA.train.labels)
    data = Dataset(DATA.classes.replace(attributes=attributes), rows, DATA.test.take(np.arange(0)))
    data = load_dataset(support.write_folder(home / "data", data), graph="none")
    model = ProtoLTN(data.classes, source=data.source, folds=5)
    model.fit(data.train.features, data.train.labels)
    return model, save_run(model, data, home / "run"), home / "run"


def section(page, title):
    return page.partition(f"<h2>{title}")[2].partition("<h2>")[0]


def test_without_test_rows_each_class_is_listed_once_and_none_is_called_unseen(untested):
    table = section((untested[2] / "report.html").read_text(), "Accuracy by class")
    assert sorted(re.findall(r"<td>(class \d+)<", table)) == sorted(DATA.classes.names[:12])
    assert "unseen" not in table


def test_held_out_mistakes_are_shown_once_each_with_their_rows(untested):
    cards = section((untested[2] / "report.html").read_text(), "Mistakes").split("<figure>")[1:]
    rows = [re.search(r"row (\d+) of", card)[1] for card in cards]
    assert len(set(rows)) == len(rows) > 0
    for row, card in zip(rows, cards, strict=True):
        assert f"True: <strong>class {(int(row) - 2) // 8}<" in card
    assert any("<li>trait " in card for card in cards)


def test_an_unseen_class_that_is_described_as_another_is_named_first(untested):
    found = advice.content(untested[0])
    assert found["alike"][0] == ("class 15", "class 2", True, ["trait 2"])
    assert "<td>class 15</td><td>class 2" in (untested[2] / "report.html").read_text()


def test_tensorboard_shows_the_satisfaction_rising(untested):
    events = EventMultiplexer().AddRunsFromDirectory(str(untested[2] / "tensorboard")).Reload()
    found = [tf.make_ndarray(e.tensor_proto) for e in events.Tensors("settings", "satisfaction")]
    assert len(found) == len(events.Tensors("settings", "harmonic")) > 3
    assert found == sorted(found)


def test_the_gain_of_examples_is_what_a_run_without_them_lacks(tmp_path):
    data = Dataset(
        DATA.classes.replace(attributes=DATA.classes.attributes[:, :2], attribute_names=None),
        DATA.train,
        DATA.test,
    )
    recipe = Recipe(changes={"folds": 1})
    _, plain = train(data.split_off_shots(1)[0], recipe, 0, tmp_path / "a")
    _, helped = train(data, recipe, 0, tmp_path / "b", extras=Extras(shots=1))
    gains = {line["evidence"]: line["gain"] for line in helped["contributions"]}
    assert gains["Added examples"] == pytest.approx(
        helped["harmonic"] - plain["harmonic"], abs=0.06
    )
    assert gains["Added examples"] > 0
    assert "The label graph" in gains


def test_names_on_a_crowded_map_do_not_overlap():
    places = np.random.default_rng(0).normal([360, 240], 25, (20, 2))
    with style():
        axes = named_map(places, [f"WWW Warbler number {n}" for n in range(20)])
    renderer = FigureCanvasAgg(axes.figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in axes.texts]
    assert len(boxes) == 20
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_a_notebook_gets_plots_and_readable_objects(untested):
    model, test = untested[0], (DATA.test.features, DATA.test.labels)
    for plot in (plots.prototype_map(model, *test), plots.seen_unseen_curve(model, *test)):
        assert "<svg" in plot._repr_svg_()
    assert [axes.get_title() for axes in plots.loss_curves(model.history).axes][:1] == ["loss"]
    with pytest.raises(InputError, match="needs a VAE"):
        plots.graph_map(model)
    assert "12 seen and 4 unseen classes; estimate: T1" in repr(model)
    assert "not fitted" in repr(ProtoLTN(DATA.classes))
    assert "96 training rows, 48 test, of 10 features" in repr(DATA)
    assert "described by 5 attributes, 19 graph edges" in repr(DATA.classes)


def test_the_report_opens_in_a_browser_with_users_words_as_text(tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    support.require(browser, "Chromium")
    names = ["<script>document.title='run'</script>", r"$\frac{$ & <b>", *DATA.classes.names[2:]]
    traits = [f"<script>{n}" for n in range(5)]
    classes = Classes(names, DATA.classes.attributes, traits, [("all", name) for name in names])
    test = Rows(DATA.test.features, DATA.test.labels[::-1])
    train(Dataset(classes, DATA.train, test), Recipe(changes={"folds": 1}), 0, tmp_path / "run")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    address = (tmp_path / "run/report.html").as_uri()
    command = [browser, *flags, f"--user-data-dir={tmp_path}/profile", "--dump-dom", address]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<title>proto_ltn on arrays</title>" in page
    assert "<li>&lt;script&gt;" in section(page, "Mistakes")
    assert "<script" not in page
    assert page.count('src="data:image/svg') == page.count("src=") == 2
