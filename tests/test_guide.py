"""Each task of the guide, with its own commands, on files laid out as it says."""

import io
import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from tests import support
from tests.test_docs import blocks, text

_, *_SECTIONS = text("guide.md").split("\n## ")
TASKS = {part.partition("\n")[0]: part for part in _SECTIONS if "```sh" in part}


def follow(gzsl, task):
    """What each of the task's commands prints."""
    lines = "".join(re.findall(r"^```sh\n(.*?)^```", TASKS[task], re.M | re.S)).splitlines()
    return [gzsl(*shlex.split(line)[1:]) for line in lines]


def table(output):
    return pd.read_csv(io.StringIO(output))


@pytest.fixture
def faults():
    """Generated readings that follow the guide's attributes."""
    random, names = np.random.default_rng(0), ["worn bearing", "cracked shaft", *"abcdefg"]
    bits = np.array([[n >> k & 1 for k in range(4)] for n in (3, 2, 0, 1, 4, 7, 9, 12, 14)])
    classes = pd.DataFrame(np.where(bits, "yes", "no")[:, :3], names, ["hot", "noisy", "leaks"])
    classes = classes.assign(part=np.where(bits[:, 3], "pump", "motor")).rename_axis("class")
    rows = pd.DataFrame(bits.repeat(8, 0) + random.normal(0, 0.05, (72, 4))).add_prefix("sensor ")
    rows = rows.rename(columns={"sensor 3": "pressure"})
    rows = rows.assign(**{"class": np.repeat(names, 8), "id": np.arange(1001, 1073)})
    is_new, is_later = rows["class"] == "cracked shaft", rows.index % 4 == 0
    Path("faults").mkdir()
    classes.drop("cracked shaft").to_csv("faults/attributes.csv")
    classes.loc[["cracked shaft"]].to_csv("more.csv")
    files = {
        "faults/samples.csv": rows[~is_new & ~is_later & (rows["class"] != "g")],
        "checked_readings.csv": rows[~is_new & is_later],
        "examples.csv": rows[is_new & ~is_later][:2],
        "new_readings.csv": rows[is_later].drop(columns="class"),
    }
    for name, contents in files.items():
        contents.to_csv(name, index=False)


def test_every_task_has_a_test():
    source = Path(__file__).read_text(encoding="utf-8")
    assert [task for task in TASKS if f'follow(gzsl, "{task}")' in source] == list(TASKS) != []


def test_photos(gzsl, real_data, pretrained):
    for kind in ("rose", "sunflower"):
        photo = min((real_data / "suite/flower_photos/images/train" / kind).iterdir())
        for path in map(Path, (f"photos/{kind}.jpg", f"checked/{kind}/a.jpg")):
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, path)
    Path("names.txt").write_text("bus, red\nrose\nsunflower\n")
    _, predicted, figures = follow(gzsl, "Photos and names")
    assert table(predicted)["class"].tolist() == ["rose", "sunflower"]
    assert (json.loads(figures)["top1"], json.loads(figures)["transductive"]) == (100, True)


def test_measurements_and_a_new_class(gzsl, faults):
    trained, predicted, figures = follow(gzsl, "A table of measurements")
    assert trained.startswith("Should be right on about")
    assert table(predicted).loc[0, ["id", "class"]].tolist() == [1001, "worn bearing"]
    assert json.loads(figures)["seen"] > 80
    *_, predicted, suggested, renamed = follow(gzsl, "A new class next week")
    assert "<small>(perhaps " in Path("plant3/report.html").read_text()
    assert len(table(suggested)) == 3 and "Fitted again" in renamed
    assert table(predicted).query("id == 1009")["class"].tolist() == [
        "cracked shaft",
        "worn bearing",
    ]


def test_rules_and_automation(gzsl, faults):
    follow(gzsl, "A table of measurements")
    answers, figures = follow(gzsl, "Automate what is safe")
    assert table(answers).answer[0] == "worn bearing" and json.loads(figures)["precision"] > 85
    Path("rules.csv").write_text("class,rule\nburst pipe,pressure > 4 and not leaks\n")
    pd.read_csv("new_readings.csv")[:2].assign(pressure=[0, 6]).to_csv(
        "new_readings.csv", index=False
    )
    _, predicted, found = follow(gzsl, "Tell it what you know")
    assert table(predicted)["class"].tolist() == ["worn bearing", "burst pipe"]
    assert table(found).truth[1] == 1


def test_texts(gzsl, pretrained):
    Path("tickets").mkdir()
    Path("tickets/classes.txt").write_text("refund\nlost card\nopening hours\n")
    Path("tickets/samples.csv").write_text(
        "text,class\nI want my money back,refund\nare you open on Sunday,\n"
    )
    texts = [
        "my credit card has gone missing",
        "what hours, please, are you open? " * 30 + "a card",
    ]
    Path("new_tickets.txt").write_text("\n\n".join(texts))
    ranks = table(follow(gzsl, "Texts")[1])
    assert ranks[["input", "class"]].to_numpy().tolist() == [[0, "lost card"], [2, "opening hours"]]
    serve = tf.saved_model.load("models/helpdesk/1").signatures["texts"]
    answers = serve(texts=tf.constant(texts))
    assert {len(part) for part in answers.values()} == {2}
    assert serve(texts=tf.zeros([0], tf.string))["probabilities"].shape == (0, 3)
    assert serve(texts=tf.constant(["", "hi", ""]))["probabilities"].shape == (3, 3)
    np.testing.assert_allclose(np.max(answers["probabilities"], 1), ranks.probability, atol=1e-3)


def test_a_benchmark(gzsl):
    support.write_xlsa17(Path("CUB"))  # A folder of that name takes the download's place.
    np.save("my_scores.npy", np.eye(16)[support.toy().test.labels])
    compared, reproduced, figures = follow(gzsl, "A benchmark table for a paper")
    assert r"\begin{tabular}" in compared
    assert "| PROTO-LTN |" in reproduced
    assert json.loads(figures)["harmonic"] == 100


def test_ones_own_model(gzsl, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_model.py").write_text(blocks("models.md", "python")[0], encoding="utf-8")
    _, figures, _, tuned = follow(gzsl, "Your own model")
    assert json.loads(figures)["harmonic"] > 50
    assert "Validation H" in tuned
    assert Path("my_export/saved_model.pb").exists()
    Path("my_model.py").write_text("raise SystemExit('imported unasked')")
    assert "--import=my_model" in support.python("-m", "experiments.evaluate", "--run=mine").stderr
