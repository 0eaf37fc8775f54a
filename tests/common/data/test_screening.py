import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from common.data.dataset import Rows
from common.data.screening import sound_rows, wild_cells
from proto_ltn import ProtoLTN
from tests.support import toy

TRAIN = toy().train


@given(st.lists(st.integers(0, len(TRAIN) - 1)))
def test_copies_count_once(copies):
    rows = TRAIN.take(np.r_[np.arange(len(TRAIN)), copies].astype(int))
    assert sound_rows(rows).tolist() == list(range(len(TRAIN)))


def test_equal_rows_of_two_classes_are_both_kept():
    assert sound_rows(Rows(np.ones((3, 2)), np.array([0, 1, 0]))).tolist() == [0, 1]


def test_wild_is_ten_ranges_beyond_the_usual_range():
    # Less one row at each end, the range is 1 to 19, so the bound is 19 + 180.
    for value, expected in ((199, {}), (200, {20: 0})):
        assert wild_cells(Rows(np.r_[:20, value][:, None], np.zeros(21, int))) == expected


def test_a_value_that_marks_its_class_or_a_rare_category_is_not_wild():
    features, labels = np.c_[np.r_[:20, 9999], np.arange(21) == 3], np.r_[[0] * 20, 1]
    assert wild_cells(Rows(features, labels)) == {}


def test_copies_and_a_wild_row_change_no_score(caplog):
    wild = Rows(np.full((1, TRAIN.features.shape[1]), -9999, "f4"), TRAIN.labels[:1])
    answers = []
    for rows in (TRAIN, TRAIN.joined(TRAIN).joined(wild)):
        model = ProtoLTN(toy().classes, folds=2)
        model.fit(rows.features, rows.labels)
        answers.append(model.predict(toy().test.features))
    np.testing.assert_allclose(*answers, rtol=1e-5, atol=1e-5)
    assert "-9999 in column 0 of row 192" in caplog.text
