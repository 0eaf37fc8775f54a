"""Each formula, against values worked out by hand."""

from math import log

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from common.data.dataset import Rows
from common.data.sampling import Survey, ranks_in_runs
from common.layers.geometry import heavy_tailed, paired_distances, squared_distances
from common.scoring import posterior
from common.scoring.head import PrototypeHead
from common.scoring.moments import Moments, column_moments
from common.scoring.posterior import Head
from common.scoring.straying import Straying
from common.scoring.table import Evidence


def floats(values):
    return tf.constant(values, tf.float32)


def head(**numbers):
    plain = dict.fromkeys(Head._fields, 0) | {"strengths": [1] * 3, "standing": [1] * 3, "fade": 1}
    return Head(**{name: floats(value) for name, value in (plain | numbers).items()})


@pytest.mark.parametrize(("cosine", "expected"), [(0.0, 97), (0.5, 13), (1.0, 2)])
def test_distances_lie_between_positions_and_directions(cosine, expected):
    """At one half, the vectors become (2, 0) and (0, 3)."""
    pair = floats([[4, 0]]), floats([[0, 9]])
    assert_allclose(squared_distances(*pair, cosine), [[expected]], rtol=1e-5)
    assert_allclose(paired_distances(*pair, cosine), [expected], rtol=1e-5)


def test_the_heavy_tail_is_eq_16_at_zero():
    squares = floats([0, 1, 5, 1e6])
    assert_allclose(heavy_tailed(squares, floats(0)), squares, rtol=1e-6)
    assert_allclose(heavy_tailed(squares[:3], floats(3)), [0, 1, 2], rtol=1e-6)  # log 16 / log 4


def test_a_prior_counts_for_its_strength():
    evidence = Evidence(floats([0, 1, 6]), floats([[0], [10], [60]]))
    found = posterior.posterior(floats([[2]] * 3), evidence, floats([3, 3, 2]))
    assert_allclose(found, [[2], [4], [8]])


def test_priors_are_centred_on_the_evidence_only_if_asked():
    evidence = Evidence(floats([1, 3]), floats([[2], [10]]))
    assert_allclose(posterior.centred(floats([[0], [1]]), evidence, 1.0), [[3], [4]])
    assert_allclose(posterior.centred(floats([[0], [1]]), evidence, 0.0), [[0], [1]])


def test_novelty_fades_with_the_count():
    counts = floats([0, 2, 6])
    assert_allclose(posterior.novelty(counts, head(fade=2)), [1, 0.5, 0.25])
    assert_allclose(posterior.novelty(counts, head(fade=2, least_novelty=0.25)), [1, 1 / 3, 0])
    assert_allclose(posterior.novelty(counts, head(fade=2, standing=[0.25] * 3)), [1, 0.8, 4 / 13])


def test_isolation_leaves_a_class_itself_out():
    arguments = floats([[0], [1], [3]]), tf.range(3), tf.range(2)
    assert_allclose(posterior.isolation(*arguments, head(), 1), [1, 1, 4])
    assert_allclose(posterior.isolation(*arguments, head(), 5), [1, 1, 6.5])
    found = posterior.isolation(*arguments, head(tail=1, blur=1), 1)
    assert_allclose(found, np.log2([3 / 2, 3 / 2, 6 / 2]), rtol=1e-6)


def test_a_class_table_by_hand():
    """The prototypes are 0, 2 and 5, and the novelties 1/4, 1/2 and 1."""
    numbers = head(crowding=0.5, spread=1, lift=2, noise=3, restraint=0.25)
    evidence = Evidence(floats([3, 1, 0]), floats([[0], [3], [0]]))
    table = posterior.class_table(
        floats([[0], [1], [5]]), evidence, numbers, tf.range(3), tf.range(2), 4.0, 1
    )
    assert_allclose(table.prototypes, [[0], [2], [5]])
    assert_allclose(table.sharpness, [0.8, 2 / 3, 0.5], rtol=1e-6)
    expected = [
        (2 / 1.25 + 2) / 4 - 3 - 3 * log(1.25),
        (2 / 1.5 + 2) / 2 - 2 - 3 * log(1.5) - 0.25,
        4.5 / 2 + 2 - 3 * log(2),
    ]
    assert_allclose(table.bias, expected, rtol=1e-5)


def test_where_folds_fit_the_offset_a_class_of_the_usual_count_is_no_longer_novel():
    layer, trained = PrototypeHead(), np.array([True, True, False, False, False])
    layer.start(Evidence(np.array([1.0, 15, 0, 0, 0]), np.zeros((5, 1))), trained, mean_share=0.2)
    layer.weigh_descriptions(trained, np.array([1, 1, 1, 1, 0.5]))
    layer.add(Evidence(np.array([0.0, 0, 8, 2, 4]), np.zeros((5, 1))))
    assert_allclose(layer.strengths.numpy(), [32, 32, 8, 8, 4])
    table = layer.table(tf.zeros((5, 1)), np.arange(5), 0.0, 1)
    assert_allclose(table.novelty, [0, 0, 0, 0.6, 1], atol=1e-6)


def test_straying_is_measured_in_interquartile_ranges():
    straying = Straying.of(np.array([[0, 1, 2, 3, 4], [0, 0, 0, 0, 2], [7] * 5], "f4").T)
    assert_allclose(straying(floats([[6, -2, 9]])), [[log(5), log(2), 0]], rtol=1e-6)


def test_whitening_and_its_noise_by_hand():
    """Within classes, the first column's variance is 1 and the second's 100, or 4/3 of that."""
    features = np.array([[1, 10], [1, -10], [-1, 10], [-1, -10]] * 2, "f4")
    rows = Rows(features, np.arange(2).repeat(4))
    assert_allclose(column_moments(rows, tf.identity), [[[0, 0]] * 2, [[1, 100]] * 2])
    whitener, noise = Moments.of(rows, tf.identity).whitening(0.25, by_column=True)
    assert_allclose(whitener(tf.eye(2)), np.diag([1, 0.1]) * 0.75**0.5, rtol=1e-5)
    assert noise == pytest.approx(1.5 * (8 / 6) / (1 - 1.5 / 6), rel=1e-5)


@pytest.mark.parametrize("width", [1, 3, 4, 10])
def test_the_scatter_from_half_its_blocks_is_the_covariance(width):
    values = np.random.default_rng(0).normal(size=(30, width)).astype("f4")
    within = Moments.of_tensor(tf.constant(values), np.zeros(30, int)).within
    assert_allclose(within, np.atleast_2d(np.cov(values.T, ddof=0)), atol=1e-6)


def test_the_whitening_matrix_is_triangular_as_episodes_take_it_to_be(monkeypatch):
    monkeypatch.setattr("common.scoring.whiteners._WIDE", 1)
    values = floats(np.random.default_rng(0).normal(size=(30, 9)))
    whitener, _ = Moments.of_tensor(values, np.arange(30) % 3).whitening(0.5, by_column=True)
    assert_allclose(whitener(values, is_triangular=True), whitener(values), atol=1e-4)


def test_a_survey_of_many_rows_keeps_every_class_evenly(monkeypatch):
    monkeypatch.setattr("common.data.sampling._ROWS", 20)
    labels = np.repeat([4, 1, 2], [30, 2, 30])
    survey = Survey.of(Rows(np.c_[np.arange(62), np.ones(62)], labels))
    assert np.bincount(survey.sample.labels).tolist() == [0, 2, 9, 0, 9]
    assert survey.varies.tolist() == [True, False] and sorted(survey.classes) == [1, 2, 4]
    assert ranks_in_runs(np.array([5, 5, 0, 5])).tolist() == [0, 1, 0, 0]


def test_unsure_counts_move_a_prototype_but_leave_it_novel():
    evidence = Evidence(floats([3, 0, 0]), floats([[8], [0], [0]]), floats([2, 0, 0]))
    table = posterior.class_table(
        tf.zeros((3, 1)), evidence, head(restraint=3), tf.range(3), tf.range(0), 0.0, 1
    )
    assert_allclose(
        [table.prototypes[0, 0], table.novelty[0], table.bias[0]], [2, 0.5, -4], rtol=1e-6
    )
