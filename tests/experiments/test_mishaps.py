"""Commands after a kill, a deletion or damage, and the marks on their figures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from common.data.hashes import pile_hashes, shares_rows
from common.encoders.cache import FeatureCache
from common.files import SCRATCH_PREFIX, atomic, cache_folder, write_text
from experiments.shared import tables
from tests import support

RUN = support.ROOT / "tests/fixtures/format_2/proto_ltn-tuned"


def test_train_says_that_the_model_is_missing(gzsl):
    flags = ["train", f"--data={support.write_folder(Path('data'))}", "--model=dap", "--out=run"]
    gzsl(*flags)
    Path("run/model.keras").unlink()
    with pytest.raises(SystemExit, match=r"model\.keras is missing"):
        gzsl(*flags)


@pytest.mark.parametrize("key", ["model", "seed", "fingerprint", "settings"])
def test_results_that_lack_a_key(gzsl, key):
    path = shutil.copytree(RUN, Path("run")) / "results.json"
    path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != key}))
    with pytest.raises(SystemExit, match=f"damaged: it lacks '{key}'"):
        gzsl("update", "--run=run", "--out=more", f"--unlabelled={path}")


def test_a_killed_commands_draft_is_cleared_and_a_living_ones_is_not():
    script = "import os, pathlib; from common.files import atomic\n"
    support.python("-c", f"{script}with atomic(pathlib.Path('out')) as d: d.mkdir(); os._exit(9)")
    assert len(list(Path().glob(f"{SCRATCH_PREFIX}*"))) == 1
    with atomic(Path("out")) as draft:
        draft.write_text("kept")
        write_text(Path("other"), "")
    assert sorted(path.name for path in Path().iterdir()) == ["other", "out"]


def test_an_empty_out_folder_is_filled_and_never_replaced(gzsl):
    Path(f"out/{SCRATCH_PREFIX}killed").mkdir(parents=True)
    before = Path("out").stat().st_ino
    np.save("pile.npy", support.toy().test.features)
    gzsl("update", f"--run={RUN}", "--unlabelled=pile.npy", "--out=out")
    assert (Path("out").stat().st_ino, Path("out/results.json").exists()) == (before, True)
    assert not list(Path("out").glob(f"{SCRATCH_PREFIX}*"))


def test_a_damaged_cache_is_rebuilt():
    (cache_folder() / "features.db").write_bytes(b"not a database" * 99)
    FeatureCache().put({b"key": np.ones(2)})
    assert FeatureCache().get([b"key"])[b"key"].tolist() == [1, 1]


def test_compare_tells_folders_of_one_name_apart(gzsl):
    folders = [f"--data={support.write_folder(Path(name, 'data'))}" for name in ("A", "B*")]
    printed = gzsl("compare", *folders, "--model=dap", "--model=ale", "--set=epochs=1")
    assert "| data (A/data) | dap |" in printed and r"| data (B\*/data) | ale |" in printed


def test_names_stay_text_in_tables():
    row = ["*a|b_c _d_ [e]"]
    assert tables.markdown([row]).startswith(r"| \*a\|b_c \_d\_ \[e\] |")
    assert r"{*}a\textbar{}b\_c \_d\_ {[}e]" in tables.latex([row])


def test_rows_that_match_only_when_rounded_are_not_the_same():
    random = np.random.default_rng(0)
    test, pile = random.random((2, 200, 8), "f4")
    pile[:3] = test[:3] * np.float32(1 + 1e-6)
    assert not shares_rows(pile_hashes(pile), test)
    assert not shares_rows(pile_hashes(pile[3:, :1]), test[:, :1])
    assert shares_rows(pile_hashes(np.r_[pile, test[:1]]), test)
    assert shares_rows(pile_hashes(test.round(5)), test)


@pytest.mark.parametrize(
    ("model", "setting"), [("dap", "power=0.5"), ("eszsl", "epochs=3"), ("ale", "scaling=rows")]
)
@pytest.mark.parametrize("command", ["train", "compare"])
def test_a_setting_that_the_model_would_ignore_is_refused(gzsl, command, model, setting):
    with pytest.raises(SystemExit, match="no use for the setting"):
        gzsl(command, f"--model={model}", f"--set={setting}")


def test_no_extra_brings_a_second_build_of_cuda():
    assert "torch" not in (support.ROOT / "setup.py").read_text()
