import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import recall_score

from common.evaluation.calibration import Calibration, HeldOut
from common.evaluation.metrics import Outcomes, calibration_error, harmonic_mean, per_class_top1


def test_top1_is_averaged_over_classes():
    assert per_class_top1([0, 0, 0, 1], [0, 0, 1, 1]) == pytest.approx(5 / 6)


def test_harmonic_mean_of_zeros_is_zero():
    assert harmonic_mean(0.0, 0.0) == 0
    assert harmonic_mean(0.2, 0.6) == pytest.approx(0.3)


def test_class_ids_need_not_be_consecutive():
    labels = np.array([7, 2, 40])
    figures = Outcomes.of(np.eye(41)[labels], labels, np.arange(41) < 5).figures()
    assert figures == pytest.approx(dict.fromkeys(figures, 1.0))


def test_a_seen_class_wins_only_when_it_competes():
    outcomes = Outcomes.of(
        np.array([[0.9, 0.6, 0.1]]), np.array([1]), np.array([True, False, False])
    )
    assert (outcomes.predictions()[0], outcomes.best_unseen[0]) == (0, 1)


def test_a_prediction_does_not_depend_on_the_part_its_row_is_in():
    scores = np.array([[0.2, 0.6, 0.1]] * 2)
    outcomes = Outcomes.of(scores, np.array([0, 2]), np.array([True, False, False]))
    assert list(outcomes.predictions()) == [1, 1]


def test_the_area_of_a_hand_drawn_curve():
    # Margins 1 and 3 for the seen rows, 0 and 2 for the unseen: three of four pairs are in order.
    scores = np.array([[1.0, 0], [3, 0], [0, 0], [2, 0]])
    curve = Outcomes.of(scores, np.array([0, 0, 1, 1]), np.array([True, False])).curve()
    assert curve.area() == pytest.approx(0.75)


@given(st.integers(0, 10_000), st.integers(2, 9), st.floats(-2, 2))
def test_figures_agree_with_scikit_learn(seed, count, offset):
    random = np.random.default_rng(seed)
    labels = np.r_[np.arange(count), random.integers(count, size=30)]
    seen = random.permutation(count) < random.integers(1, count)
    scores = random.normal(size=(len(labels), count)) + np.eye(count)[labels]
    outcomes = Outcomes.of(scores, labels, seen)

    def recall(table, classes):
        return recall_score(
            labels, table.argmax(1), labels=np.flatnonzero(classes), average="macro"
        )

    figures = outcomes.figures(offset)
    assert figures["seen"] == pytest.approx(recall(scores - offset * seen, seen))
    assert figures["unseen"] == pytest.approx(recall(scores - offset * seen, ~seen))
    assert figures["zsl_top1"] == pytest.approx(recall(scores - 1e9 * seen, ~seen))
    assert outcomes.curve().harmonic_at(np.array(offset)) == pytest.approx(figures["harmonic"])


def test_calibration_error_by_hand():
    confidence, right = np.array([0.9, 0.9, 0.5, 0.5]), np.array([True, False, True, False])
    assert calibration_error(confidence, right) == pytest.approx(0.2)


def test_calibration_recovers_a_known_offset_and_temperature():
    random = np.random.default_rng(0)
    logits, seen = 3 * random.normal(size=(20_000, 6)), np.arange(6) < 3
    labels = (softmax(logits, 1).cumsum(1) < random.random((20_000, 1))).sum(1)
    calibration = Calibration.fit([HeldOut(0.1 * logits + 0.7 * seen, labels, seen, np.arange(6))])
    assert calibration.offset == pytest.approx(0.7, abs=0.03)
    assert calibration.temperature == pytest.approx(0.1, rel=0.05)
