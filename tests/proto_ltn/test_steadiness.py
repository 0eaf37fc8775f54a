"""What should change nothing about the default model, does not."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from common import Classes
from common.data.dataset import Rows
from common.data.sampling import Survey
from common.evaluation.checks import toy_problem
from proto_ltn import ProtoLTN
from proto_ltn.kernel.splits import splits_of

few = settings(max_examples=5, deadline=None, derandomize=True)
shapes = st.sampled_from([(3, 2, 4, 5), (9, 3, 6, 127), (14, 4, 12, 12)])
seeds = st.integers(0, 2**16)


@functools.cache
def problem(shape):
    data = toy_problem(*shape)
    noise = np.random.default_rng(1).normal(0, 0.5, data.train.features.shape)
    x = (data.train.features + noise).astype("f4")
    return data.classes.replace(graph=None), x, data.train.labels, data.test.features


def fitted(classes, x, y, **options):
    model = ProtoLTN(classes, **options)
    model.fit(x, y)
    return model


def chances(model, x):
    return softmax(model(x), axis=1)


@functools.cache
def plain(shape):
    return fitted(*problem(shape)[:3])


def assert_unchanged(shape, found):
    np.testing.assert_allclose(found, chances(plain(shape), problem(shape)[3]), atol=0.01)


@few
@given(shapes, seeds)
def test_the_seed_and_the_order_and_copies_of_rows(shape, seed):
    classes, x, y, test = problem(shape)
    random = np.random.default_rng(seed)
    rows = random.permutation(np.r_[np.arange(len(y)), random.integers(len(y), size=len(y))])
    assert_unchanged(shape, chances(fitted(classes, x[rows], y[rows], seed=seed), test))


@few
@given(shapes, seeds, st.lists(st.sampled_from([0, 1, -7.5, 1e6]), max_size=130))
def test_the_order_of_columns_and_constant_ones(shape, seed, constants):
    classes, x, y, test = problem(shape)
    order = np.random.default_rng(seed).permutation(x.shape[1] + len(constants))
    x, test = (np.c_[part, np.tile(constants, (len(part), 1))][:, order] for part in (x, test))
    assert_unchanged(shape, chances(fitted(classes, x, y), test))


@few
@given(shapes, seeds)
def test_the_order_of_classes_and_attributes(shape, seed):
    classes, x, y, test = problem(shape)
    order, names = np.random.default_rng(seed).permutation(len(classes)), np.array(classes.names)
    model = fitted(Classes(names[order], classes.attributes[order][:, ::-1]), x, names[y])
    assert_unchanged(shape, chances(model, test)[:, np.argsort(order)])


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 7)), min_size=2, unique=True))
def test_equal_rows_never_fall_on_both_sides_of_an_episode(pairs):
    values, labels = np.array(pairs).T
    survey = Survey.of(Rows(values[:, None].astype("f4"), labels))
    values, labels = survey.sample.features[:, 0], survey.sample.labels
    for split in splits_of(survey, np.zeros(0, int), None):
        assert not {*values[split.queries]} & {*values[split.support], *values[split.examples]}
        assert set(labels[split.support]) == set(split.seen)
        assert set(labels[split.examples]) <= set(split.playing) - set(split.seen)


@few
@given(seeds, st.sampled_from([-9999, 1e12]))
def test_a_wild_value_moves_next_to_nothing(seed, value):
    shape, random = (14, 4, 12, 12), np.random.default_rng(seed)
    classes, x, y, test = problem(shape)
    wild = x[[row := random.integers(len(y))]]
    wild[0, random.integers(12)] = value
    model = fitted(classes, np.r_[x, wild], np.r_[y, y[row]])
    assert model.calibration.temperature == pytest.approx(plain(shape).calibration.temperature)
    assert not model.classify(100 * test[:5] - 300).known.any()
    assert_unchanged(shape, chances(model, test))


def test_rows_that_are_all_the_same_give_finite_scores():
    classes, x, y, test = problem((3, 2, 4, 5))
    assert np.isfinite(fitted(classes, np.ones_like(x), y)(test)).all()
