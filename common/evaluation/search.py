"""Chooses settings by coordinate ascent on validation folds."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from tqdm import tqdm

from common.evaluation.calibration import best_offset
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.metrics import Verdicts
from common.settings import ZeroShotSettings

S = TypeVar("S", bound=ZeroShotSettings)


class Search(Generic[S]):
    """Starts from `best`, and changes only what `given` leaves to the data."""

    def __init__(self, validation: CrossValidation, given: S, best: S) -> None:
        self.given, self.best, self._folds = given, best, len(validation.folds)
        self._is_possible = validation.can_search
        self._verdicts = functools.cache(validation.verdicts)
        self.merit = functools.cache(self._merit)
        # A change must gain more than the noise of H, or it would only fit the folds.
        self._margin = max(0.15 / len(validation.rows) ** 0.5, 0.15 / validation.among.sum())

    def _merit(self, settings: S, folds: int | None = None) -> float:
        """Two parts H to one part T1, on the first `folds`. H alone is too noisy a guide."""
        parts = [self._verdicts(number, settings) for number in range(folds or self._folds)]
        verdicts = Verdicts.join(parts)
        curve = verdicts.curve()
        offset = best_offset(curve) if settings.offset is None else settings.offset
        return (2 * float(curve.harmonic_at(np.array(offset))) + float(curve.unseen[-1])) / 3

    def sweep(
        self, grid: Mapping[str, Sequence[Any]], neighbours_only: bool = False, race: bool = False
    ) -> S:
        """Tries each setting's values in turn, for as long as that helps.

        Args:
            neighbours_only: Whether to try only the values next to the present one.
            race: Whether to drop a value that is behind after two folds.
        """
        for name, values in tqdm(grid.items(), "Search", unit="setting", leave=False, delay=3):
            while self._is_possible and getattr(self.given, name) is None:
                position = values.index(getattr(self.best, name)) if neighbours_only else 0
                tried = values[max(position - 1, 0) : position + 2] if neighbours_only else values
                if not self._improve([self.best.replace(**{name: value}) for value in tried], race):
                    break
        return self.best

    def _improve(self, trials: list[S], race: bool) -> bool:
        enough = self.merit(self.best) + self._margin
        if race and self._folds > 2:
            trials = [trial for trial in trials if self.merit(trial, 2) >= self.merit(self.best, 2)]
        winner = max(trials, key=self.merit, default=self.best)
        if self.merit(winner) <= enough:
            return False
        self.best = winner
        return True
