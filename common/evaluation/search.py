"""Chooses settings by coordinate ascent on validation H."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from common.evaluation.calibration import best_offset
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.metrics import Verdicts
from common.settings import ZeroShotSettings

S = TypeVar("S", bound=ZeroShotSettings)

_LEAST_CLASSES = 8  # On fewer, a search finds only noise.


class Search(Generic[S]):
    """Starts from `best`, and changes only what `given` leaves to the data."""

    def __init__(self, validation: CrossValidation, given: S, best: S) -> None:
        self.given, self.best, self._folds = given, best, len(validation.folds)
        self._is_possible = (
            validation.measures_harmonic and validation.among.sum() >= _LEAST_CLASSES
        )
        self._verdicts = functools.cache(validation.verdicts)
        self.harmonic = functools.cache(self._harmonic)
        # A change must gain more than the noise of H, or it would only fit the folds.
        self._margin = max(0.15 / len(validation.rows) ** 0.5, 0.15 / validation.among.sum())

    def _harmonic(self, settings: S, folds: int | None = None) -> float:
        """H on the first `folds`, at the best offset or at the one that `settings` fixes."""
        parts = [self._verdicts(number, settings) for number in range(folds or self._folds)]
        curve = Verdicts.join(parts).curve()
        offset = best_offset(curve) if settings.offset is None else settings.offset
        return float(curve.harmonic_at(np.array(offset)))

    def sweep(
        self, grid: Mapping[str, Sequence[Any]], neighbours_only: bool = False, race: bool = False
    ) -> S:
        """Tries each setting's values in turn, for as long as that helps.

        Args:
            neighbours_only: Whether to try only the values next to the present one.
            race: Whether to drop a value that is behind after two folds.
        """
        for name, values in grid.items():
            while self._is_possible and getattr(self.given, name) is None:
                position = values.index(getattr(self.best, name)) if neighbours_only else 0
                tried = values[max(position - 1, 0) : position + 2] if neighbours_only else values
                if not self._improve([self.best.replace(**{name: value}) for value in tried], race):
                    break
        return self.best

    def _improve(self, trials: list[S], race: bool) -> bool:
        enough = self.harmonic(self.best) + self._margin
        if race and self._folds > 2:
            trials = [
                trial for trial in trials if self.harmonic(trial, 2) >= self.harmonic(self.best, 2)
            ]
        winner = max(trials, key=self.harmonic, default=self.best)
        if self.harmonic(winner) <= enough:
            return False
        self.best = winner
        return True
