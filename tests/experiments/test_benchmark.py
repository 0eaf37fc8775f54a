import time

import pytest

from common import load_dataset
from experiments.benchmarks.generated import write_generated
from experiments.benchmarks.literal_ltn import LiteralProtoLTN
from experiments.benchmarks.timing import Work, alternately
from experiments.benchmarks.training import check_same_loss
from tests.support import small_recipe, toy


def test_contenders_take_turns_after_a_warm_up():
    order = []
    timings = alternately([Work(name, lambda name=name: order.append(name)) for name in "ab"], 2)
    assert "".join(order) == "ababab"
    assert [timing.work.label for timing in timings] == ["a", "b"]


def test_a_baseline_with_another_loss_is_caught():
    model = small_recipe("proto_ltn", "paper").create(toy(), 0)
    model.adapt(toy().train.features, toy().train.labels)
    baseline = LiteralProtoLTN(model)
    check_same_loss(model, baseline, toy().train)
    baseline.settings = baseline.settings.replace(alpha=2e-4)
    with pytest.raises(AssertionError, match="loss differs"):
        check_same_loss(model, baseline, toy().train)


def test_generated_data_has_the_shape_asked_for(tmp_path):
    data = load_dataset(write_generated(tmp_path / "data", 100, 6, 10, 20, 4, groups=9))
    assert (data.train.features.shape, data.seen.sum(), len(data.classes.graph.nodes)) == (
        (80, 6),
        10,
        39,
    )


def test_the_command_prints_a_suites_rows_against_the_first(gzsl, monkeypatch):
    def suite(*_):
        yield [Work(name, lambda: time.sleep(0.001)) for name in ("theirs", "ours")]

    monkeypatch.setattr("experiments.benchmarks.training._SIDE", 8)
    monkeypatch.setattr("experiments.benchmarks.serving.serving", suite)
    theirs, ours = gzsl("benchmark", "--suite=serving", "--repeats=1").splitlines()[2:4]
    assert theirs.startswith("| theirs |") and "| 1.00x |" in theirs
    assert ours.startswith("| ours |")
