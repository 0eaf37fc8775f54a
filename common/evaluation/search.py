"""Chooses settings by coordinate ascent on validation folds."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from tqdm import tqdm

from common.evaluation.calibration import best_offset
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.metrics import Verdicts
from common.settings import ZeroShotSettings

S = TypeVar("S", bound=ZeroShotSettings)


class Search(Generic[S]):
    """Starts from `best`, and changes only what `given` leaves to the data.

    Attributes:
        trials: The figures of each of the settings that were tried on all the folds, in order.
    """

    def __init__(self, validation: CrossValidation, given: S, best: S) -> None:
        self.given, self.best = given, best
        self.is_possible, self.trials = validation.can_search, dict[S, dict[str, float]]()
        self._validation = validation
        self._verdicts: list[dict[S, Verdicts]] = [{} for _ in validation.folds]
        self.figures = functools.cache(self._figures)
        # A change must gain more than the noise of H, or it would only fit the folds.
        self._margin = max(0.15 / len(validation.rows) ** 0.5, 0.15 / validation.among.sum())

    def _try(self, grid: Sequence[S], folds: int | None = None) -> None:
        """A fold at a time, so that its trials share their factorisations and one transfer."""
        for number, known in enumerate(self._verdicts[:folds]):
            if new := [settings for settings in dict.fromkeys(grid) if settings not in known]:
                known.update(zip(new, self._validation.verdicts(number, new), strict=True))

    def _figures(self, settings: S, folds: int | None = None) -> dict[str, float]:
        """On the first `folds`, or on all."""
        self._try([settings], folds)
        curve = Verdicts.join(known[settings] for known in self._verdicts[:folds]).curve()
        return curve.figures(best_offset(curve) if settings.offset is None else settings.offset)

    def merit(self, settings: S, folds: int | None = None) -> float:
        """Two parts H to one part T1. H alone is too noisy a guide."""
        figures = self.figures(settings, folds)
        if folds is None:
            self.trials[settings] = figures
        return (2 * figures["harmonic"] + figures["zsl_top1"]) / 3

    def sweep(
        self, grid: Mapping[str, Sequence[Any]], neighbours_only: bool = False, race: bool = False
    ) -> S:
        """Tries each setting's values in turn, for as long as that helps.

        Args:
            neighbours_only: Whether to try only the values next to the present one.
            race: Whether to drop a value that is behind after two folds.
        """
        for name, values in tqdm(grid.items(), "Search", unit="setting", leave=False, delay=3):
            while self.is_possible and getattr(self.given, name) is None:
                position = values.index(getattr(self.best, name)) if neighbours_only else 0
                tried = values[max(position - 1, 0) : position + 2] if neighbours_only else values
                if not self._improve([self.best.replace(**{name: value}) for value in tried], race):
                    break
        return self.best

    def _improve(self, trials: list[S], race: bool) -> bool:
        enough = self.merit(self.best) + self._margin
        if race and len(self._verdicts) > 2:
            self._try(trials, 2)
            trials = [trial for trial in trials if self.merit(trial, 2) >= self.merit(self.best, 2)]
        self._try(trials)
        winner = max(trials, key=self.merit, default=self.best)
        if self.merit(winner) <= enough:
            return False
        self.best = winner
        return True
