"""What a practitioner would try first. These know only classes with rows."""

import warnings
from typing import Any

import numpy as np

from common.data.dataset import Dataset
from common.evaluation.folds import validation_folds
from common.evaluation.metrics import Outcomes, per_class_top1

_STRENGTHS = (1.0, 0.01, 100.0)  # scikit-learn's C


def outcomes(name: str, data: Dataset, seed: int, shots: int = 0) -> Outcomes:
    """Of `logistic` or `forest`, on the test rows that `train --shots` would leave."""
    data, examples = data.split_off_shots(shots, seed)
    rows = data.train.joined(examples)
    features, labels = np.asarray(rows.features), np.asarray(rows.labels)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the solver's last steps, and of classes with few rows
        model = _forest(seed) if name == "forest" else _logistic(_strength(data, seed))
        chances = model.fit(features, labels).predict_proba(np.asarray(data.test.features))
    found = Outcomes.of(chances, np.zeros(len(chances), int), data.seen[model.classes_])
    truths = np.asarray(data.test.labels)
    return found.renumbered(model.classes_)._replace(labels=truths, of_seen_class=data.seen[truths])


def _forest(seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(class_weight="balanced", n_jobs=-1, random_state=seed)


def _logistic(strength: float) -> Any:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    regression = LogisticRegression(C=strength, class_weight="balanced", max_iter=300)
    return make_pipeline(StandardScaler(), regression)


def _strength(data: Dataset, seed: int) -> float:
    """The best on the seen classes of the first validation fold that the other models have."""
    features, labels = np.asarray(data.train.features), np.asarray(data.train.labels)
    for fold in validation_folds(labels, 1, seed):
        held = fold.held_out[~np.isin(labels[fold.held_out], fold.unseen)]
        if len(held) and len(set(labels[fold.train])) > 1:
            fitted = (
                _logistic(c).fit(features[fold.train], labels[fold.train]) for c in _STRENGTHS
            )
            scores = [per_class_top1(labels[held], each.predict(features[held])) for each in fitted]
            return _STRENGTHS[int(np.argmax(scores))]
    return _STRENGTHS[0]
