import errno
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest

from common import InputError
from experiments.runs import folder as runs
from experiments.runs.monitoring import Recorder
from experiments.runs.zero_shot import train
from experiments.shared.recipes import Recipe
from tests import support

DATA = support.toy()
FIXTURE = support.ROOT / "tests/fixtures/format_1/proto_ltn-tuned"


def assert_same_model(first, second):
    first, second = (
        runs.load_model(folder / runs.MODEL, to_train=True) for folder in (first, second)
    )
    ours, theirs = ([*model.weights, *model.optimizer.variables] for model in (first, second))
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(a.numpy(), b.numpy())
    return first, second


def test_a_killed_run_resumes_to_exactly_the_unbroken_result(gzsl, tmp_path, capsys):
    recipe = support.small_recipe("graph_prior_vae", "paper", epochs=20)
    (tmp_path / "recipe.toml").write_text(recipe.as_toml())
    flags = [
        "train",
        f"--data={support.write_folder(tmp_path / 'data')}",
        f"--recipe={tmp_path}/recipe.toml",
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "experiments", *flags, f"--out={tmp_path}/broken"],
        env=os.environ | {"GZSL_CHECKPOINT_SECONDS": "0"},
    )
    while not (tmp_path / "broken/checkpoint.keras").exists() and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    assert process.wait() != 0
    for name in ("broken", "whole"):
        gzsl(*flags, f"--out={tmp_path / name}")
    assert "Resuming after epoch" in capsys.readouterr().err
    first, second = assert_same_model(tmp_path / "broken", tmp_path / "whole")
    np.testing.assert_array_equal(
        first.predict(DATA.test.features), second.predict(DATA.test.features)
    )
    assert {p.name for p in (tmp_path / "broken").iterdir()} == {
        p.name for p in (tmp_path / "whole").iterdir()
    }


@pytest.mark.parametrize("last_epoch", [0, 2])
@pytest.mark.parametrize(
    "flags",
    [
        [
            "train",
            "--set=epochs=3",
            "--set=negative_weight=1",
            "--set=folds=0",
            "--set=batch_size=16",
        ],
        ["few_shot", "--epochs=3", "--ways=2", "--episodes=5"],
    ],
    ids=["train", "few_shot"],
)
def test_ctrl_c_gives_a_message_and_loses_nothing(
    gzsl, tmp_path, monkeypatch, capsys, flags, last_epoch
):
    flags = [*flags, f"--data={support.write_folder(tmp_path / 'data')}"]
    monkeypatch.setenv("GZSL_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr("experiments.runs.episodic.EPISODES_PER_EPOCH", 3)
    record = Recorder.on_epoch_end

    def interrupted(self, epoch, logs):
        record(self, epoch, logs)
        if epoch == last_epoch:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(Recorder, "on_epoch_end", interrupted)
        gzsl(*flags, f"--out={tmp_path}/broken")
    assert "Repeat the command" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="an unfinished run with other"):
        gzsl(*flags, f"--out={tmp_path}/broken", "--seed=1")
    for name in ("broken", "whole"):
        gzsl(*flags, f"--out={tmp_path / name}")
    assert_same_model(tmp_path / "broken", tmp_path / "whole")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


IDENTITY = {"model": "any", "seed": 0, "fingerprint": "0" * 16, "settings": {}}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("train", {"run.json": "{}", "report.html": "", "curves.json": "", "tensorboard/a": ""}),
        ("train", {"run.json": '{"model": "mine", "seed": 1}'}),
        ("train", {"run.json": json.dumps(IDENTITY), "report.html": "added to an abandoned run"}),
        ("train", {".lock": "pid 7"}),
        ("train", {".partial-thesis/chapter": "draft"}),
        ("few_shot", {"run.json": "not JSON", "tensorboard/a": ""}),
        ("reproduce", {"proto_ltn.md": "My notes"}),
        ("reproduce", {"proto_ltn.csv": "my,figures"}),
        ("tune", {"study.journal": "Dear diary"}),
        ("tune", {"recipe.toml": "epochs = 3"}),
    ],
)
def test_a_users_own_files_are_refused_and_untouched(gzsl, tmp_path, command, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(SystemExit, match="Choose another"):
        gzsl(command, f"--out={tmp_path}")
    assert contents(tmp_path).items() >= before.items()
    assert {path.name for path in contents(tmp_path).keys() - before.keys()} <= {".lock"}


def test_a_finished_run_is_never_overwritten(tmp_path):
    recipe = Recipe(changes={"folds": 0})
    _, results = train(DATA, recipe, 0, tmp_path)
    (tmp_path / "curves.json").write_text("the user's own")
    before = contents(tmp_path)
    assert train(DATA, recipe, 0, tmp_path)[1] == results
    with pytest.raises(InputError, match="a finished run with other"):
        train(DATA, recipe, 1, tmp_path)
    assert contents(tmp_path) == before


def test_two_runs_cannot_share_a_folder(tmp_path):
    with (
        runs.Run(tmp_path, IDENTITY).claimed(),
        pytest.raises(InputError, match="Another run"),
    ):
        train(DATA, Recipe(), 0, tmp_path)


def test_a_full_disk_gives_a_message_and_no_partial_file(gzsl, tmp_path, monkeypatch):
    def fail(self, path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(keras.Model, "save", fail)
    with pytest.raises(SystemExit, match="No space left"):
        gzsl(
            "train",
            f"--data={support.write_folder(tmp_path / 'data')}",
            "--set=folds=0",
            f"--out={tmp_path}/run",
        )
    assert not list(tmp_path.rglob("*.keras"))


def rewritten_model(path, change):
    with zipfile.ZipFile(FIXTURE / runs.MODEL) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == "config.json":
                change(config := json.loads(content))
                content = json.dumps(config)
            target.writestr(name, content)
    return path


def test_a_newer_format_is_refused(tmp_path):
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    (tmp_path / runs.RESULTS).write_text('{"format_version": 99}')
    with pytest.raises(InputError, match=r"format 99.*Upgrade gzsl"):
        runs.read_results(tmp_path)
    path = rewritten_model(
        tmp_path / "new.keras", lambda saved: saved["config"].update(format_version=99)
    )
    with pytest.raises(InputError, match=r"format 99.*Upgrade gzsl"):
        runs.load_model(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.update(registered_name="Lambda"), "not a gzsl model"),
        (
            lambda saved: saved["config"].update(axioms=[["builtins.print", None, 1]]),
            "Import its module",
        ),
    ],
)
def test_a_model_file_cannot_bring_code_of_its_own(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        runs.load_model(rewritten_model(tmp_path / "other.keras", change))


@pytest.mark.parametrize("fixture", ["proto_ltn-tuned", "graph_prior_vae-paper"])
def test_a_run_and_a_recipe_of_format_1_are_still_known_to_their_command(tmp_path, fixture):
    shutil.copytree(FIXTURE.with_name(fixture), tmp_path, dirs_exist_ok=True)
    saved = json.loads((tmp_path / "run.json").read_text())
    values = {"model": saved["model"], **saved["settings"]}.items()
    Path("recipe.toml").write_text(
        "".join(f"{k} = {json.dumps('auto' if v is None else v)}\n" for k, v in values)
    )
    today = saved | {"settings": Recipe.named("recipe.toml", None).identity()}
    with runs.Run(tmp_path, today).claimed() as results:
        assert results["format_version"] == 1
    with (
        pytest.raises(InputError, match="other data or settings"),
        runs.Run(tmp_path, today, ["mean_share"]).claimed(),
    ):
        pass


def test_a_recipe_with_a_retired_reading_opens_and_says_what_differs(caplog):
    Path("recipe.toml").write_text('model = "graph_prior_vae"\nroot = "learned"\nmargin = 2')
    assert Recipe.named("recipe.toml", None).changes == {"margin": 2}
    assert "root=standard, not learned" in caplog.text
