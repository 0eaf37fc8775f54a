"""How far to believe a pile on this problem. Each fold's held-out rows make one."""

from typing import NamedTuple

import numpy as np

from common.evaluation.cross_validation import CrossValidation
from common.evaluation.metrics import Outcomes
from common.scoring import pile

_FOLDS = 6  # that are tried, at most


class Worth(NamedTuple):
    """From 0 to 1, and the mean gain at that worth, if it was measured."""

    worth: float = pile.USUAL_WORTH
    gain: float | None = None


def measured_worth(validation: CrossValidation) -> Worth:
    """By H or, if every class has trained, by the accuracy."""
    model, gains = validation.model, []
    figure = "seen" if model.trained.all() else "harmonic"
    for number in range(min(len(validation.folds), _FOLDS)):
        fold = validation.fold_model(number, model.chosen, int(model.epochs_done.numpy()))
        competing = fold.clone.trained if figure == "seen" else validation.among
        if not competing[fold.labels].any():
            continue
        clone, rows, labels = fold.sample(len(competing), np.flatnonzero(competing[fold.labels]))
        clone.calibrator.store(**{v.name: v.value for v in model.calibrator.weights})
        clone.head.store(description_strength=model.head.description_strength.value)
        clone.head.weigh_descriptions(clone.trained, clone.classes.described)
        trials = [pile.read_pile(clone.scorer, rows, w, competing) for w in (pile.USUAL_WORTH, 1)]
        tables = (pile.logits(clone.scorer, rows, trial).numpy() for trial in (None, *trials))
        outcomes = (
            Outcomes.of(np.where(competing, t, -1e9), labels, clone.trained) for t in tables
        )
        before, *after = (each.figures()[figure] for each in outcomes)
        gains.append(np.subtract(after, before))
    return chosen_worth(np.reshape([pair for pair in gains if np.isfinite(pair).all()], (-1, 2)))


def chosen_worth(gains: np.ndarray) -> Worth:
    """From each fold's gains `[folds, 2]`, at the usual worth and at 1.

    Full worth can cost much, so it must lead by more than the folds' noise.
    """
    if not len(gains):
        return Worth()
    (usual, full), leads = gains.mean(axis=0).tolist(), gains[:, 1] - gains[:, 0]
    if full > 0 and leads.mean() > leads.std() / max(len(leads) - 1, 1) ** 0.5:
        return Worth(1.0, full)
    return Worth(pile.USUAL_WORTH, usual) if usual >= 0 else Worth(0.0, 0.0)
