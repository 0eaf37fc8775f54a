"""How sure a figure is, and whether two models differ.

What varies most between one test and the next is the classes, not the rows or the seeds. So the
classes are resampled, by the Bayesian bootstrap, and alike for every model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from common.evaluation.metrics import FIGURES, harmonic_mean

_DRAWS = 4000


class Interval(NamedTuple):
    """A figure, and the ends of its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: np.ndarray) -> Interval:
        return cls(float(draws[0]), *np.quantile(draws[1:], [0.025, 0.975]).tolist())


def resampled(runs: Sequence[pd.DataFrame], class_names: Sequence[str]) -> dict[str, np.ndarray]:
    """The figures and `among_seen`, over `runs`: first as measured, then in each resampling.

    Args:
        runs: For each, a row for each test row: `class`, whether that is `seen`, the class
            `predicted`, and `predicted_unseen` and `predicted_seen`, the best of each kind.
    """
    weights = np.random.default_rng(0).exponential(size=(_DRAWS + 1, len(class_names)))
    weights[0] = 1

    def accuracy(rows: pd.DataFrame, column: str) -> np.ndarray:
        if rows.empty or column not in rows:
            return np.full(len(weights), np.nan)
        by_class = (rows[column] == rows["class"]).groupby(rows["class"]).mean()
        chosen = weights[:, pd.Index(class_names).get_indexer(by_class.index)]
        return chosen @ by_class.to_numpy() / chosen.sum(axis=1)

    draws = []
    for rows in runs:
        unseen, seen = (accuracy(part, "predicted") for part in (rows[~rows.seen], rows[rows.seen]))
        draws.append(
            [
                accuracy(rows[~rows.seen], "predicted_unseen"),
                unseen,
                seen,
                harmonic_mean(unseen, seen),
                accuracy(rows[rows.seen], "predicted_seen"),
            ]
        )
    return dict(zip((*FIGURES, "among_seen"), np.mean(draws, axis=0), strict=True))


def p_value(differences: np.ndarray) -> float:
    """Two-sided, for the paired differences of two models' `resampled` figures."""
    rarer = min(np.mean(differences[1:] <= 0), np.mean(differences[1:] >= 0))
    return float(np.clip(2 * rarer, 1 / _DRAWS, 1))
