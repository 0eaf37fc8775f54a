"""Chooses settings by coordinate ascent on validation folds."""

from collections.abc import Mapping, Sequence
from typing import Any

from tqdm import tqdm

from common.evaluation.calibration import best_offset
from common.evaluation.cross_validation import CrossValidation
from common.evaluation.metrics import Outcomes
from common.settings import ZeroShotSettings


class Search[S: ZeroShotSettings]:
    """Starts from `best`, and changes only what `given` leaves to the data.

    Attributes:
        trials: The figures of each of the settings that were tried on all the folds, in order.
    """

    def __init__(self, validation: CrossValidation, given: S, best: S) -> None:
        self.given, self.best = given, best
        self.is_possible, self.trials = validation.can_search, dict[S, dict[str, float]]()
        self._validation = validation
        # A change must gain more than the noise of H, or it would only fit the folds.
        self._margin = max(0.15 / len(validation.rows) ** 0.5, 0.15 / validation.among.sum())

    def figures(self, settings: S) -> dict[str, float]:
        if settings not in self.trials:
            folds = range(len(self._validation.folds))
            curve = Outcomes.join(self._validation.outcomes(n, settings) for n in folds).curve()
            offset = best_offset(curve) if settings.offset is None else settings.offset
            self.trials[settings] = curve.figures(offset)
        return self.trials[settings]

    def merit(self, settings: S) -> float:
        """Two parts H to one part T1. H alone is too noisy a guide."""
        figures = self.figures(settings)
        return (2 * figures["harmonic"] + figures["zsl_top1"]) / 3

    @property
    def curve(self) -> list[dict[str, float]]:
        """For each trial: its figures, the best H yet, and the numbers that were varied."""
        tried, best, steps = [settings.as_dict() for settings in self.trials], 0.0, []
        for values, figures in zip(tried, self.trials.values(), strict=True):
            best = max(best, figures["harmonic"])
            varied = {k: v for k, v in values.items() if any(other[k] != v for other in tried)}
            step = {f"search/{k}": float(v) for k, v in varied.items() if not isinstance(v, str)}
            step |= {f"val_{name}": value for name, value in figures.items()}
            steps.append(step | {"search/best_harmonic": best})
        return steps

    def sweep(self, grid: Mapping[str, Sequence[Any]], neighbours_only: bool = False) -> S:
        """Tries each setting's values in turn, for as long as that helps.

        Args:
            neighbours_only: Whether to try only the values next to the present one.
        """
        for name, values in tqdm(grid.items(), "Search", unit="setting", leave=False, delay=3):
            while self.is_possible and getattr(self.given, name) is None:
                position = values.index(getattr(self.best, name)) if neighbours_only else 0
                tried = values[max(position - 1, 0) : position + 2] if neighbours_only else values
                enough = self.merit(self.best) + self._margin
                winner = max((self.best.replace(**{name: v}) for v in tried), key=self.merit)
                if self.merit(winner) <= enough:
                    break
                self.best = winner
        return self.best
