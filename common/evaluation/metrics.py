"""The figures of generalized zero-shot learning, as defined by Xian et al. (2018).

T1 is top-1 accuracy on unseen classes when only they compete. U and S are the accuracies on
unseen and on seen classes when all compete, and H is their harmonic mean. Each is averaged over
classes, not rows. All are fractions here; commands print percent.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

FIGURES = {"zsl_top1": "T1", "unseen": "U", "seen": "S", "harmonic": "H"}


def class_weights(labels: np.ndarray) -> np.ndarray:
    """Row weights that sum to one, and give every class present the same share."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return 1 / (counts[inverse] * len(counts))


def per_class_top1(labels: Any, predictions: Any) -> float:
    """The mean, over the classes in `labels`, of the share of their rows predicted rightly."""
    labels = np.asarray(labels)
    return float(class_weights(labels) @ (labels == predictions)) if len(labels) else np.nan


def harmonic_mean(unseen: Any, seen: Any) -> Any:
    """H = 2 U S / (U + S), and 0 where both are 0."""
    return 2 * unseen * seen / np.maximum(unseen + seen, np.finfo(float).tiny)


def calibration_error(confidence: np.ndarray, right: np.ndarray, bins: int = 15) -> float:
    """The expected gap between the winner's probability and how often it is right."""
    bin_of_row = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(bin_of_row, confidence - right)).sum() / len(right))


class Curve(NamedTuple):
    """U and S at every offset that may be taken from the seen classes' scores.

    Point i holds for offsets from `offsets[i - 1]` to `offsets[i]`: there is one more point
    than offsets. U rises along the curve and S falls.
    """

    offsets: np.ndarray
    unseen: np.ndarray
    seen: np.ndarray

    def area(self) -> float:
        return float(np.trapezoid(self.seen, self.unseen))

    def harmonic_at(self, offsets: np.ndarray) -> np.ndarray:
        points = np.searchsorted(self.offsets, offsets)
        return harmonic_mean(self.unseen[points], self.seen[points])

    def figures(self, offset: float) -> dict[str, float]:
        point = np.searchsorted(self.offsets, offset)
        unseen, seen = float(self.unseen[point]), float(self.seen[point])
        figures = (float(self.unseen[-1]), unseen, seen, float(harmonic_mean(unseen, seen)))
        return dict(zip(FIGURES, figures, strict=True)) | {"curve_area": self.area()}


class Outcomes(NamedTuple):
    """All that the figures need from a table of scores: a few values for each row."""

    labels: np.ndarray
    of_seen_class: np.ndarray
    best_seen: np.ndarray
    best_unseen: np.ndarray
    margin: np.ndarray  # the best seen score, less the best unseen score

    @classmethod
    def of(cls, scores: np.ndarray, labels: np.ndarray, seen: np.ndarray) -> Outcomes:
        """From scores `[rows, classes]`, labels `[rows]` and the seen mask `[classes]`."""
        best_seen, seen_score = _best(scores, np.flatnonzero(seen))
        best_unseen, unseen_score = _best(scores, np.flatnonzero(~seen))
        return cls(labels, seen[labels], best_seen, best_unseen, seen_score - unseen_score)

    @classmethod
    def join(cls, parts: Iterable[Outcomes]) -> Outcomes:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def renumbered(self, classes: np.ndarray) -> Outcomes:
        """With class n as `classes[n]`."""
        numbers = np.append(classes, -1)  # -1 stands for no class, and stays.
        return self._replace(
            labels=numbers[self.labels],
            best_seen=numbers[self.best_seen],
            best_unseen=numbers[self.best_unseen],
        )

    def predictions(self, offset: float = 0) -> np.ndarray:
        return np.where(self.margin >= offset, self.best_seen, self.best_unseen)

    def figures(self, offset: float = 0) -> dict[str, float]:
        """T1, U, S, H and the curve's area. A figure with no rows to measure it is NaN."""
        old, new, predictions = self.of_seen_class, ~self.of_seen_class, self.predictions(offset)
        unseen = per_class_top1(self.labels[new], predictions[new])
        seen = per_class_top1(self.labels[old], predictions[old])
        return {
            "zsl_top1": per_class_top1(self.labels[new], self.best_unseen[new]),
            "unseen": unseen,
            "seen": seen,
            "harmonic": float(harmonic_mean(unseen, seen)),
            "curve_area": self.curve().area() if old.any() and new.any() else np.nan,
        }

    def curve(self) -> Curve:
        weights = np.zeros(len(self.labels))
        for part in (self.of_seen_class, ~self.of_seen_class):
            weights[part] = class_weights(self.labels[part])
        offsets, point = np.unique(self.margin, return_inverse=True)
        gained = np.bincount(point, weights * (self.best_unseen == self.labels))
        lost = np.bincount(point, weights * (self.best_seen == self.labels))
        return Curve(offsets, np.r_[0, gained.cumsum()], np.r_[lost[::-1].cumsum()[::-1], 0])


def _best(scores: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not len(columns):
        return np.full(len(scores), -1), np.full(len(scores), -np.inf)
    among = scores.take(columns, axis=1)
    best = among.argmax(axis=1)
    return columns[best], among[np.arange(len(among)), best]
