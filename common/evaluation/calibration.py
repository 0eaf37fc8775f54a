"""The seen-class offset and the temperature, fitted on held-out scores."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, optimize, special

from common.evaluation.metrics import Curve, Verdicts


class HeldOut(NamedTuple):
    """One fold's raw scores `[rows, classes]`, labels `[rows]` and seen mask `[classes]`."""

    scores: np.ndarray
    labels: np.ndarray
    seen: np.ndarray


@dataclasses.dataclass(frozen=True)
class Calibration:
    """What validation found. A model's `Calibrator` holds the part that scores need.

    Attributes:
        held_out: The folds' verdicts. None without folds.
        made_for: The training rows and the number of epochs that it suits.
    """

    offset: float = 0.0
    temperature: float = 1.0
    held_out: Verdicts | None = dataclasses.field(default=None, repr=False, compare=False)
    made_for: str = dataclasses.field(default="", repr=False, compare=False)

    @property
    def estimate(self) -> dict[str, float] | None:
        """The figures on the folds: a little hopeful, as the offset was chosen on them."""
        return self.held_out and self.held_out.figures(self.offset)

    @classmethod
    def fit(cls, folds: Sequence[HeldOut], offset: float | None = None) -> Calibration:
        """The offset with the best H, unless one is given, then the likeliest temperature."""
        verdicts = pooled(folds)
        if verdicts.of_seen_class.all():
            return cls(offset or 0.0, _best_temperature(folds, 0.0))
        offset = best_offset(verdicts.curve()) if offset is None else offset
        return cls(offset, _best_temperature(folds, offset), verdicts)

    def save(self, store: Any) -> None:
        store["calibration"] = np.array([self.offset, self.temperature])
        store["made_for"] = np.frombuffer(self.made_for.encode(), np.uint8)
        for name, column in self.held_out._asdict().items() if self.held_out else ():
            store[name] = np.asarray(column)

    @classmethod
    def load(cls, values: dict[str, np.ndarray]) -> Calibration:
        offset, temperature = values["calibration"].tolist()
        held_out = (
            Verdicts(*(values[name] for name in Verdicts._fields)) if "margin" in values else None
        )
        return cls(offset, temperature, held_out, bytes(values.get("made_for", b"")).decode())


def pooled(folds: Sequence[HeldOut]) -> Verdicts:
    return Verdicts.join(Verdicts.of(*fold) for fold in folds)


def best_offset(curve: Curve) -> float:
    """The peak of H, smoothed so that a few lucky rows cannot place it. On a plateau, midway."""
    lowest, highest = np.quantile(curve.offsets, [0.005, 0.995])
    grid = np.linspace(lowest, highest, 400)
    harmonic = ndimage.gaussian_filter1d(curve.harmonic_at(grid), sigma=6, mode="nearest")
    peak = grid[harmonic >= harmonic.max() - 1e-9]
    return float(peak[len(peak) // 2])


def _best_temperature(folds: Sequence[HeldOut], offset: float) -> float:
    shifted = [fold.scores - np.float32(offset) * fold.seen for fold in folds]
    spread = float(np.mean([scores.std(axis=1).mean() for scores in shifted])) or 1.0
    rows = sum(len(fold.labels) for fold in folds)

    def log_loss(log_temperature: float) -> float:
        total = 0.0
        for scores, fold in zip(shifted, folds, strict=True):
            logs = special.log_softmax(scores / (spread * float(np.exp(log_temperature))), axis=1)
            # One imaginary row of a random class keeps a faultless fold from claiming certainty.
            total -= logs[np.arange(len(logs)), fold.labels].sum() + logs.mean(axis=1).sum() / rows
        return float(total)

    best = optimize.minimize_scalar(log_loss, bounds=(-7, 4), options={"xatol": 0.01})
    return spread * float(np.exp(best.x))
