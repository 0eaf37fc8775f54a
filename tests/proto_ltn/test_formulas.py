"""The default model's formulas, against values worked out by hand."""

from math import exp, log

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from common import Classes
from common.data.dataset import Rows
from common.data.source import Source
from common.layers.attributes import LinearProbe
from common.scoring.moments import Moments
from common.scoring.table import ClassTable, Embedded
from common.scoring.whiteners import shrunk
from proto_ltn import conjuncts
from proto_ltn.attributes import Wanted, mixed, telling_columns
from proto_ltn.conjuncts import Described, Readings
from proto_ltn.kernel import choosing, likeness, regression, starting, step
from proto_ltn.kernel.regression import Seen, Solution
from proto_ltn.kernel.values import COORDINATES, given_values, values_at
from proto_ltn.kernel.views import View, Whitened
from proto_ltn.predicates import nearness
from proto_ltn.settings import ProtoLTNSettings


def floats(values):
    return tf.constant(values, tf.float32)


def values(**settings):
    return choosing.values_of(ProtoLTNSettings(**settings), Source())


def test_coordinates_are_logarithms_log_odds_or_plain():
    at = {"ridge": log(3), "cosine": log(3), "crowding": -0.5, "temperature": log(0.1), "offset": 3}
    coordinates = [(at | {"scaling_rows": log(5)}).get(name, 0) for name in (*COORDINATES, "view")]
    found = values_at(coordinates, given_values(ProtoLTNSettings(alpha=2, fade=7), 1))
    expected = {"ridge": 3, "cosine": 0.75, "crowding": -0.5, "temperature": 0.2, "offset": 0.6}
    for name, value in (expected | {"fade": 7, "tail": 1, "stray_share": 0.5}).items():
        assert float(getattr(found, name)) == pytest.approx(value)
    assert_allclose(found.scaling_weights, np.array([5, 1, 1, 1]) / 8, rtol=1e-6)
    assert values_at(coordinates, given_values(ProtoLTNSettings(offset=3), 1)).offset == 3


def test_the_weights_of_views_and_conjuncts():
    shares = values(stray_share=0.2, column_share=0.25)._replace(view_weights=floats([0.5, 0.5]))
    assert_allclose(shares.weights_of_views, [0.3, 0.3, 0.2, 0.2], rtol=1e-6)
    found = values(name_weight=2, temperature=0.1, attribute_weight=3, alpha=2)
    assert_allclose(found.weights_of_conjuncts(20, 0.25), [4, 24], rtol=1e-6)


def test_the_kernel():
    """The seen classes' attributes are -1 and 1 once conditioned, and the third class's is 3."""
    graph = [("x", "a"), ("y", "b"), ("y", "c"), ("root", "x"), ("root", "y")]
    classes = Classes("abc", [[0], [1], [4]], graph=graph)
    kernel = values(kernel_width=0.5, scaling_weights="0,0,1,0", graph_weight=2).kernel
    tables = likeness.tables(classes, np.array([2]), np.arange(2), 0.5, kernel.mix)
    gaussian = np.exp([-4, -1]) / (1 - exp(-0.5))
    assert_allclose(kernel(tables), [1 + gaussian + [0, 2 * 0.5]], rtol=1e-6)


def test_the_regression_and_its_misses():
    """Left out, the first class gets 1 x 8 / (2 + 1), and the second 1 x 0."""
    kernel = np.array([[2.0, 1], [1, 2]])
    coefficients, misses = regression.regress(kernel, [[0.0], [8]], [1.0, 1])
    assert_allclose(coefficients, [[-1], [3]])
    assert_allclose(misses, [[-8 / 3], [8]])
    seen = Seen(floats([2, 8]), floats(4), *[None] * 5)
    assert_allclose(regression.ridges(seen, values(ridge=2, mean_share=0.25)), [3.5, 1.25])


@pytest.mark.parametrize("shape", [(3, 5), (7, 2)])
def test_shrinking_gives_the_metric_of_the_misses(shape):
    misses = np.random.default_rng(0).normal(size=shape)
    matrix = shrunk(tf.eye(shape[1]), *regression.shrinking(tf.constant(misses))).numpy()
    metric = np.linalg.inv(np.eye(shape[1]) + misses.T @ misses)
    assert_allclose(matrix @ matrix.T, metric, atol=1e-6)


def test_the_closed_form():
    """The misses are -1 and 1, with a variance of 1, so the one direction shrinks by a half."""
    means, ones = floats([[-2], [2]]), floats([1, 0, 0])
    seen = Seen(floats([1, 1]), floats(1), means, means, [0], 0.25 * ones, ones)
    settings = {"stray_share": 0, "column_share": 0, "word_share": 0.5, "miss_shrinkage": 0.75}
    solution = regression.solve(seen, np.eye(2), values(ridge=1, **settings))
    assert_allclose([solution.noise, solution.miss], [0.2, 0.2], rtol=1e-5)
    assert_allclose(solution.embed(floats([[2]])), [[1.25**-0.5]], rtol=1e-5)
    assert_allclose(solution.coefficients, np.array([[-0.25], [0.25]]) / 1.25**0.5, rtol=1e-5)


def test_the_heads_numbers():
    solution = Solution(*[None] * 4, noise=floats(0.125), miss=floats(0.375))
    settings = {"mean_share": 0.2, "description_strength": 3, "tail": 1.5, "miss_bonus": 0.5}
    found = regression.head_of(
        solution,
        Seen(floats([5]), floats(5), *[None] * 5),
        values(alpha=2, crowding=0.25, restraint=3, **settings),
        [True, False],
        floats([0.5, 0.5]),
    )
    assert_allclose([found.strengths, found.standing], [[20, 1.5], [1, 0.5]], rtol=1e-6)
    numbers = found.tail, found.noise, found.blur, found.lift, found.crowding, found.restraint
    assert_allclose(numbers, [3, 2 * log(2.5) / log(4), 0.125, log(4), 0.5, 6], rtol=1e-6)
    assert found.centring == 0


def test_a_whitened_view_splits_a_rows_length_into_noise_and_class():
    rows = Rows(np.array([[-3], [-1], [1], [3]], "f4"), np.arange(2).repeat(2))
    view = View(slice(1), np.ones(1))
    found = Whitened.of(Moments.of(rows, tf.identity), view, shrinkage=None, doubt=2)
    variance = 2 + 4 / 9  # within classes, and a little of that between them
    shrunken = 1 / variance + 2 * 1 / 2 + 0.025
    fitted, between = 1 / variance / shrunken, 8 / variance / shrunken
    noise = (2 * fitted * 4 / 2 / (1 - fitted / 2) + between / 2) / 3
    assert found.noise == pytest.approx(noise / (noise + between), rel=1e-5)
    assert_allclose(found.means**2, [[(1 - found.noise) / 2]] * 2, rtol=1e-5)


def test_starting_values_are_linear_in_the_facts_within_their_range():
    traits = starting.Traits.of(3, 1, 5, 10, [0.5, 0.2, 0], Source())
    expected = [1, 0, log(4), log(5), log(2), log(10), log(4), log(4), log(4)]
    assert_allclose(traits.general, expected, rtol=1e-5)
    assert (
        starting.Traits.of(0, 9, 1, 10, [0.5, 0, 0], Source()).general.tolist() == [1, 1] + [0] * 7
    )
    slopes = np.zeros((len(starting.ROWS), len(expected)))
    slopes[0, [0, 2, 5]], slopes[-2:, 0] = [1, 2, 3], [2, 5]
    table = starting.StartingValues(slopes, np.ones(len(slopes)), np.outer([0, 2], np.ones(9)))
    found = table.coordinates(traits._replace(of_views=np.array([[-1, 1], [0, 1]])))
    assert_allclose(found[[0, -2, -1]], [1 + 2 * log(4) + 3 * 2, -2, 7], rtol=1e-5)


def test_what_classes_want_and_the_readers_of_it():
    attributes, known = np.array([[0, 5, 1], [4, 5, 3], [1, 9, 7]]), np.ones((3, 3), bool)
    known[2, 0] = False
    wanted = Wanted.of(attributes, known, attributes[:2])
    assert_allclose(wanted.wanted, [[0, 1, 0], [1, 1, 1], [0.25, 1, 1]])
    assert_allclose(wanted.importance, [[0.5, 0, 0.5]] * 2 + [[0, 0, 1]])
    assert wanted.variance == 0.25
    probe = LinearProbe.of(np.array([[-1.0], [1]]), np.array([[0.0], [1]]))  # The ridge is 0.2.
    assert_allclose(probe.truths(floats([[1.1], [-0.55], [9]])), [[1], [0.25], [1]], rtol=1e-6)
    assert_allclose(mixed(floats([[1]]), floats([[0.2]]), 0.25), [[0.4]])


def test_naive_bayes_reads_the_columns_that_differ_in_mean_or_in_spread(monkeypatch):
    monkeypatch.setattr("proto_ltn.attributes._COLUMNS", 2)
    labels, features = np.arange(2).repeat(99), np.random.default_rng(0).normal(size=(198, 5))
    features[:99, 1] += 3
    features[:99, 3] *= 9
    assert telling_columns(Rows(features.astype("f4"), labels)).tolist() == [1, 3]


def test_each_conjunct_and_their_conjunction():
    """The first class trained. Of the others, the second is nearer, but the third shows more."""
    rows = Embedded(floats([[0]]), Readings(has=floats([[1]]), words=floats([[0.6, 0.8]])))
    untrained, names = floats([0, 1, 1]), floats([[1, 0], [0, 1], [0, 1]])
    others = Described(
        tf.range(3), untrained, untrained, floats([[0], [0], [0.5]]), tf.ones((3, 1)), names
    )
    table = ClassTable(
        floats([[1], [2], [3]]),
        floats([-1, 0, 0]),
        floats([1, 0.5, 0.5]),
        floats([0.2, 1, 1]),
        others,
    )
    listed = conjuncts.conjuncts_of(lambda *pair: nearness(*pair, 2.0, False, None), 5.0, 16.0)
    found = {name: part.tensor[0] for name, part in conjuncts.parts(listed, rows, table).items()}
    expected = {
        "near the prototype": [-2, -4, -9],
        "the class's prior": [-1, 0, 0],
        "matches the name": [-2, -1, -1],
        "shows the attributes": [0, -8, -2],
        "levelling": [0, 7, 7],  # The best of the two had -5, and now has -12.
    }
    assert list(found) == list(expected)
    assert_allclose(list(found.values()), list(expected.values()), atol=1e-5)
    whole = conjuncts.conjoined(listed, rows, table)
    assert whole.free_vars == ["query", "class"]
    assert_allclose(whole.tensor, [[-5, -6, -5]], atol=1e-5)


def test_the_episodes_axioms(monkeypatch):
    """One query of each kind, whose own classes lead by log 3 and trail by log 3."""
    logs = floats([[[[log(3), 0, 9], [log(3), 0, 9]]]] * 2)
    rows = Embedded(None, Readings(floats([[[0.5], [0.0]]]), ()))
    monkeypatch.setattr(step, "scored", lambda *_: (rows, None, logs, None))
    episode = step.EMPTY._replace(
        queries=step.EMPTY.queries._replace(labels=tf.constant([[0, 1]]), weights=tf.eye(2)[None]),
        candidates=step.EMPTY.candidates._replace(
            wanted=floats([[[1], [1], [0]]]),
            importance=tf.ones((1, 3, 1)),
            competes=tf.constant([[True, True, False]]),
        ),
        attribute_variance=floats([0.25]),
    )
    gauge = floats([step.DECISIVENESS / 2])  # at which the truths are 0.9 and 0.1
    found = step.satisfaction(episode, values()._replace(temperature=floats([1])), gauge)
    found = {name: float(log_truth) for name, log_truth in found.items()}
    assert found["affirmative"] == pytest.approx((log(0.7501) + log(0.2501)) / 2, rel=1e-5)
    assert found["harmonic"] == pytest.approx(log(2 / (1 / 0.901 + 1 / 0.101)), rel=1e-5)
    assert found["attributes"] == pytest.approx(-(1 + 4) / 2)
