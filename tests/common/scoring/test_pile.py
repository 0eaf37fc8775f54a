"""A pile's formulas and the choice of rows to label, against values worked out by hand."""

import dataclasses
from math import log

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from common.data.hashes import row_hashes
from common.evaluation.pile_worth import chosen_worth
from common.evaluation.suggestions import cover
from common.scoring import pile
from common.scoring.table import Evidence
from proto_ltn import ProtoLTN
from tests.support import toy


def fitted(**settings):
    model = ProtoLTN(toy().classes, **settings)
    model.fit(toy().train.features, toy().train.labels)
    return model


def test_a_row_counts_for_each_class_by_its_probability():
    found = pile.tally(tf.constant([[log(3), 0], [0, 0]]), tf.constant([[4.0], [2]]))
    assert_allclose(found.counts, [1.25, 0.75], rtol=1e-6)
    assert_allclose(found.sums, [[4], [2]], rtol=1e-6)


def test_how_far_a_tally_is_believed():
    """A typical row's class has 20 rows, so each row counts for 10 / 20 of the worth at most."""
    tally = Evidence(np.array([20.0, 15, 5]), np.ones((3, 1)))
    found = pile.believed(tally, np.array([True, False, False]), worth=0.25, most=10)
    assert_allclose(found.sums[:, 0], [0.125, 0.125, 0.0625], rtol=1e-5)
    assert_allclose(found.counts, [2.5, 1.875, 0.3125], rtol=1e-5)
    assert_allclose(found.unsure, 2 / 3 * found.counts, rtol=1e-5)


def test_a_piles_share_of_novel_rows_becomes_their_prior():
    logits = tf.constant([[30.0, 0]] * 3 + [[0, 30]])
    assert_allclose(np.exp(pile.log_priors(logits, np.array([False, True]))), [0.7, 0.3], rtol=1e-4)


def test_a_pile_keeps_half_the_confidence_that_it_adds():
    """From 0.6 to 0.9, so to 0.75."""
    before, after = tf.constant([[log(1.5), 0]]), tf.constant([[log(9), 0]])
    assert pile.warming(before, after) == pytest.approx(2, rel=0.01)
    assert pile.warming(after, before) == 1


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([[1, 3], [2, 5]], (1, 4)),
        ([[1, 9], [2, -2]], (0.25, 1.5)),
        ([[1, -9], [-2, -3]], (0, 0)),
        (np.zeros((0, 2)), (0.25, None)),
    ],
)
def test_the_worth_that_folds_choose(gains, expected):
    assert chosen_worth(np.array(gains)) == expected


def test_a_sample_depends_on_no_order_and_has_each_new_row_once(monkeypatch):
    monkeypatch.setattr(pile, "_SAMPLE_ROWS", 10)
    rows = np.random.default_rng(0).random((100, 3), "f4")
    met = np.sort(row_hashes(rows))[:2]
    one, other = (
        pile.sample_of(np.split(x, 20), 3, 2, met) for x in (rows, np.r_[rows[::-1], rows])
    )
    assert row_hashes(one).tolist() == np.sort(row_hashes(rows))[2:12].tolist()
    np.testing.assert_array_equal(one, other)


def test_a_pile_and_examples_count_once():
    once, twice, test = fitted(), fitted(), toy().test
    for model, times in ((once, 1), (twice, 2)):
        for _ in range(times):
            model.add_examples(
                np.tile(test.features[-2:], (times, 1)), np.tile(test.labels[-2:], times)
            )
            model.add_unlabelled(np.tile(test.features[:: 3 - 2 * times], (times, 1)))
    assert_allclose(once(test.features), twice(test.features), atol=1e-3)
    assert once.calibration.pile_gain is not None


def test_cover_takes_the_middle_of_the_heaviest_cluster_and_then_another_cluster():
    points = np.r_[np.linspace(0, 1, 11), np.linspace(50, 51, 11)]
    squares = np.square(points[:, None] - points).astype("f4")
    assert cover(squares, np.repeat([1, 1.5], 11), 2).tolist() == [16, 5]


def test_suggestions_stream_and_leave_out_copies_and_labelled_rows(monkeypatch):
    model, rows = fitted(folds=0), np.r_[toy().train.features, toy().test.features]
    whole = model.suggest(np.r_[rows, rows], count=99)
    assert sorted(whole.input) == list(range(96, 144))
    ranks = model.classify(rows[whole.input])
    assert whole["class"].tolist() == ranks["class"].tolist()
    assert_allclose(whole.probability, ranks.probability, atol=1e-4)
    monkeypatch.setattr("common.evaluation.suggestions._POOL", 8)
    at_once, streamed = (model.suggest(x, 3) for x in (rows, lambda: np.split(rows, 12)))
    assert at_once.input.tolist() == streamed.input.tolist()


def test_each_half_of_a_pile_is_judged_by_the_other():
    """Every row of one half is of class 12, and every row of the other of class 13."""
    features = toy().test.features[[36, 39, 37, 40, 38, 41]]
    scorer, met = fitted(folds=0).scorer, []
    rows = scorer.embed(tf.constant(features))

    def table(trial=None):
        met.extend([] if trial is None else [int(trial.counts.argmax())])
        return scorer.class_table(trial=trial)

    def spied(score):
        def spy(rows, table):
            met.extend([12 if np.array_equal(rows.points[0], first) else 13] * (len(met) % 2))
            return score(rows, table)

        return spy

    first = rows.points[0]
    watched = dataclasses.replace(scorer, class_table=table, raw_scores=spied(scorer.raw_scores))
    pile.read_pile(watched, rows, worth=1)
    assert met[:4] == [13, 12, 12, 13]


def test_a_piles_familiarity_is_of_rows_that_moved_no_prototype(monkeypatch):
    scorer = fitted(folds=0).scorer
    rows = scorer.embed(tf.constant(toy().test.features[[36, 39, 37, 40]]))
    monkeypatch.setattr(pile, "read_pile", lambda _, half, worth: half.points)
    scorer = dataclasses.replace(
        scorer,
        class_table=lambda trial: trial,
        best_fit=lambda half, moved_by: -tf.norm(half.points - moved_by, axis=1),
    )
    found, gaps = (
        pile.familiarity(scorer, rows, 1),
        tf.norm(rows.points[::2] - rows.points[1::2], axis=1),
    )
    assert np.dot(found.centres, found.shares) == pytest.approx(-np.mean(gaps), rel=1e-3)
