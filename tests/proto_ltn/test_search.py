"""The search is quick by what it shares, and must score as if it shared nothing."""

import collections

import numpy as np
import pytest
import tensorflow as tf

from common import Classes
from common.data.dataset import Rows
from common.evaluation.cross_validation import CrossValidation
from common.scoring.moments import Moments
from proto_ltn import ProtoLTN, regression
from proto_ltn.search import PROTOTYPE_GRID, starting_point
from proto_ltn.validation import KernelValidation
from tests.support import toy


def start(data, classes=None, **settings):
    model = ProtoLTN(classes or data.classes, folds=3, **settings)
    model.seen = model.trained = data.seen
    validation = KernelValidation(model, data.train)
    return validation, starting_point(validation, model.settings).replace(epochs=0)


@pytest.mark.parametrize(
    ("attribute_model", "rules"),
    [("bayes", {}), ("linear", {"class 15": "`trait 0` or `trait 1`"})],
)
def test_a_compiled_grid_gives_the_verdicts_of_models_fitted_afresh(attribute_model, rules):
    data = toy()
    classes = Classes(data.classes.names, data.classes.attributes, data.classes.attribute_names)
    classes = classes.replace(rules=rules | {"class 2": "not `trait 3`"} if rules else {})
    validation, first = start(data, classes, attribute_model=attribute_model)
    grid = [first, first.replace(ridge=1.0), first.replace(stray_share=0.3, attribute_weight=1.0)]
    plain = CrossValidation(validation.model, data.train, epochs=0)
    for number in (0, 2):  # which differ in how many classes they hold out
        for settings, ours in zip(grid, validation.verdicts(number, grid), strict=True):
            theirs = plain.fold_model(number, settings).scores(data.seen).verdicts()
            np.testing.assert_array_equal(ours[:4], theirs[:4])
            np.testing.assert_allclose(ours.margin, theirs.margin, rtol=1e-3, atol=1e-3)


def test_only_a_grids_verdicts_leave_the_device(monkeypatch):
    validation, first = start(toy(rows=20))
    rows, fetched = len(validation.folds[0].held_out), []
    kind = type(tf.zeros(1))
    to_host = kind._numpy
    monkeypatch.setattr(kind, "_numpy", lambda self: fetched.append(self.shape) or to_host(self))
    changes = [{"kernel_width": 2.0}, {"shrinkage": 5.0}, {"power": 0.5}, {"attribute_weight": 0}]
    validation.verdicts(0, [first.replace(**change) for change in changes])
    assert [shape for shape in fetched if rows in shape] == [(4, rows)] * 3


@pytest.mark.parametrize(
    ("name", "values", "factored"),
    [
        ("ridge", PROTOTYPE_GRID["ridge"], {"regress": 1, "RidgePath": 1}),
        ("miss_shrinkage", PROTOTYPE_GRID["miss_shrinkage"], {"regress": 1}),
        ("crowding", PROTOTYPE_GRID["crowding"], {"regress": 1}),
    ],
)
def test_a_grid_shares_its_factorisation(monkeypatch, name, values, factored):
    calls = collections.Counter()
    for key in ("regress", "RidgePath"):
        real = getattr(regression, key)
        monkeypatch.setattr(regression, key, lambda *a, k=key, f=real: calls.update([k]) or f(*a))
    validation, first = start(toy())
    validation.verdicts(0, [first.replace(**{name: value}) for value in values])
    assert calls == factored


def test_few_wide_rows_are_factored_once_for_every_shrinkage(monkeypatch):
    rows = Rows(np.random.default_rng(0).normal(size=(20, 300)).astype("f4"), np.arange(20) % 4)
    used, fresh = (Moments.of(rows, tf.identity) for _ in range(2))
    expected, _ = fresh.whitening(5.0, True), used.whitening(0.1, True)
    monkeypatch.delattr(np.linalg, "eigh")
    np.testing.assert_equal(used.whitening(5.0, True), expected)


@pytest.mark.parametrize("ridge", [1e-5, 0.15, 3])
def test_the_ridge_path_equals_the_inverse(ridge):
    points, means = np.random.default_rng(0).normal(size=(2, 9, 4))
    kernel, factors = points @ points.T, regression.ridge_factors(np.arange(1, 10), 0.5)
    np.testing.assert_allclose(
        regression.RidgePath(kernel, means, factors).regress(ridge),
        regression.regress(kernel, means, ridge * factors),
        rtol=1e-6,
    )


@pytest.mark.parametrize("width", [1, 3, 4, 10])
def test_the_scatter_from_half_its_blocks_is_the_covariance(width):
    values = np.random.default_rng(0).normal(size=(30, width)).astype("f4")
    within = Moments.of_tensor(tf.constant(values), np.zeros(30, int)).within
    np.testing.assert_allclose(within, np.atleast_2d(np.cov(values.T, ddof=0)), atol=1e-6)


def test_the_whitening_matrix_is_triangular_as_the_search_takes_it_to_be(monkeypatch):
    monkeypatch.setattr("common.scoring.whiteners._WIDE", 1)
    values = tf.constant(toy().train.features)
    whitener, _ = Moments.of_tensor(values, toy().train.labels).whitening(0.5, by_column=True)
    np.testing.assert_allclose(whitener(values, is_triangular=True), whitener(values), atol=1e-4)
