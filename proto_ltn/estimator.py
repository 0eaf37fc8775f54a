"""PROTO-LTN as a scikit-learn classifier."""

import contextlib
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import multiclass, validation

from common.data import categories
from common.data.alignment import headers
from common.data.classes import Classes
from common.data.dataset import classes_of_table
from common.data.roles import without_ids
from common.data.source import Source
from common.errors import InputError
from common.readers import inputs
from proto_ltn.zero_shot import ProtoLTN


class ProtoLTNClassifier(ClassifierMixin, BaseEstimator):
    """It also predicts the described classes that `y` lacks. A label of -1 marks an unlabelled row.

    `X` is a table, which may have categories, or a list of texts or of photos' paths.

    Args:
        descriptions: A class table as a data frame, a list of names, or `Classes`. With None, the
            classes are those of `y`.
        backbone: The pretrained model for texts or photos, in place of the usual one.
        **settings: Those of `ProtoLTN`. Each is a parameter, so a search can vary it.

    Attributes:
        classes_: All of them, seen and unseen, sorted, and in the form that `y` had.
        model_: The fitted `ProtoLTN`.
    """

    def __init__(
        self, descriptions: Any = None, *, backbone: Any = None, seed: int = 0, **settings: Any
    ) -> None:
        self.descriptions, self.backbone, self.seed = descriptions, backbone, seed
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._settings

    def set_params(self, **params: Any) -> Self:
        own = super().get_params(deep=False)
        self._settings = self._settings | {k: v for k, v in params.items() if k not in own}
        return super().set_params(**{k: v for k, v in params.items() if k in own})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        y = validation.column_or_1d(y, warn=True)
        validation.check_consistent_length(X, y)
        is_labelled = _is_labelled(y)
        labels = pd.Series(y[is_labelled]).infer_objects().to_numpy()
        items = inputs.raw_items(X, Source())
        features = None if items else self._table(X, reset=True)
        if len(labels):
            multiclass.check_classification_targets(
                validation.check_array(labels, ensure_2d=False, dtype=None)
            )
        classes = self._classes(labels, has_words=bool(items))
        if items:
            features, source = inputs.encoded(items, None, classes, self.backbone)
        else:
            features, source = np.asarray(features), Source(headers(features))
        positions = classes.encode(labels if self.descriptions is not None else labels.astype(str))
        values = _as_labels(classes.names, labels, positions)
        model = ProtoLTN(classes, seed=self.seed, source=source, **self._settings)
        pile = None if is_labelled.all() else features[~is_labelled]
        model.fit(features[is_labelled], positions, unlabelled=pile, verbose=0)
        self.model_, self._order = model, np.argsort(values, kind="stable")
        self.classes_ = values[self._order]
        return self

    def _classes(self, labels: np.ndarray, has_words: bool) -> Classes:
        given = self.descriptions
        if given is None:
            if len(names := np.unique(labels)) < 2:
                raise InputError(
                    f"With no descriptions, y needs two classes. It has {len(names)} class."
                )
            return Classes(names, None if has_words else np.full((len(names), 1), np.nan))
        if not isinstance(given, Classes):
            given = classes_of_table(given) if np.ndim(given) == 2 else Classes(given)
        return given.with_classes_of(labels)

    def _table(self, X: Any, reset: bool) -> Any:
        """A data frame with headers keeps them, as its categories and any rules need."""
        if not isinstance(X, pd.DataFrame) or not all(isinstance(name, str) for name in X):
            if not reset and self.model_.source.backbone:
                return X
            return validation.validate_data(self, X, reset=reset, dtype=np.float32)
        validation.validate_data(self, X, reset=reset, skip_check_array=True)
        return categories.expanded(without_ids(X), None, 0) if reset else X

    def predict_log_proba(self, X: Any) -> np.ndarray:
        validation.check_is_fitted(self)
        X = X if inputs.raw_items(X, self.model_.source) else self._table(X, reset=False)
        return special.log_softmax(self.model_.predict(X)[:, self._order].astype(float), axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        y = validation.column_or_1d(y)
        is_labelled = _is_labelled(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_labelled]
        return float(np.average((self.predict(X) == y)[is_labelled], weights=weights))


def _is_labelled(y: np.ndarray) -> np.ndarray:
    """An array of texts holds -1 as a text."""
    return ~pd.Series(y, dtype=object).isin((-1, "-1")).to_numpy()


def _as_labels(names: Any, labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each class as `labels` call it, or would: by its name, its name's number, or its position."""
    if labels.dtype.kind in "iuf" and len(labels):
        with contextlib.suppress(ValueError):
            numbers = np.array(names).astype(float).astype(labels.dtype)
            if np.array_equal(numbers[positions], labels) and len(set(numbers)) == len(names):
                return numbers
        if np.array_equal(positions, labels):
            return np.arange(len(names), dtype=labels.dtype)
    values = np.array(names, object)
    values[positions] = labels
    return values.astype(bool) if labels.dtype == bool else values
