"""What held-out training rows say of the real task, and how far off that may be."""

import numpy as np

from common.evaluation.metrics import Outcomes, harmonic_mean

_DRAWS = 2000
_RANGE = (0.1, 0.9)
# In log-odds: how far a task strays from its folds for reasons that no resampling shows, as the
# folds train on fewer classes, and chose the settings.
_DRIFT = 0.35


def figures(outcomes: Outcomes, offset: float, unseen: int) -> dict[str, float]:
    """For a task with `unseen` unseen classes. A figure that cannot be estimated is left out."""
    found = outcomes.figures(offset) if unseen else {"seen": outcomes.figures(-np.inf)["seen"]}
    return {name: value for name, value in found.items() if not np.isnan(value)}


def ranges(outcomes: Outcomes, offset: float, unseen: int) -> dict[str, tuple[float, float]]:
    """An 80% range for each of `figures`, from how much accuracy varies between classes."""
    centres, random = figures(outcomes, offset, unseen), np.random.default_rng(0)
    right = outcomes.predictions(offset if unseen else -np.inf) == outcomes.labels
    old, new = outcomes.of_seen_class, ~outcomes.of_seen_class
    measures = {
        "zsl_top1": (new, outcomes.best_unseen == outcomes.labels, unseen),
        "unseen": (new, right, unseen),
        "seen": (old, right, len(np.unique(outcomes.labels))),
    }
    draws = {
        name: _accuracies(outcomes.labels[rows], hits[rows], real, random)
        for name, (rows, hits, real) in measures.items()
        if name in centres
    }
    if "harmonic" in centres:
        draws["harmonic"] = harmonic_mean(draws["unseen"], draws["seen"])
        ratio = np.sort(draws["zsl_top1"]) / max(centres["zsl_top1"], 1e-9)
        draws["curve_area"] = np.minimum(centres["curve_area"] * ratio, 1)
    ends = {name: np.quantile(values, _RANGE) for name, values in draws.items()}
    return {
        name: (min(float(low), centres[name]), max(float(high), centres[name]))
        for name, (low, high) in ends.items()
    }


def _accuracies(
    labels: np.ndarray, hits: np.ndarray, real: int, random: np.random.Generator
) -> np.ndarray:
    """Draws of the mean accuracy of `real` other classes, given that of these."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    accuracies = np.bincount(classes, hits) / counts
    count = len(accuracies)
    mean = (accuracies.sum() + 0.5) / (count + 1)
    # An imaginary class that may go either way keeps a few alike ones from claiming certainty.
    variance = (count * accuracies.var() + mean * (1 - mean)) / (count + 1)
    variance = variance * (1 / count + 1 / real) + (_DRIFT * mean * (1 - mean)) ** 2
    size = max(mean * (1 - mean) / variance - 1, 0.5)
    return random.beta(mean * size, (1 - mean) * size, _DRAWS)
