"""Validation folds that imitate the generalized task from training rows alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from common.errors import InputError

PARTS = 5


class Fold(NamedTuple):
    """Row numbers to train on and to score, and the classes that play unseen."""

    train: np.ndarray
    held_out: np.ndarray
    unseen: np.ndarray


def fold_count(classes: int, trains: bool) -> int:
    """Few classes give a noisy H, so they get more folds. Twins that must train get fewer."""
    if trains:
        return int(np.clip(300 // classes, 1, PARTS))  # enough to hold out about 60 classes
    return 3 if classes > 300 else PARTS if classes > 30 else 2 * PARTS


def validation_folds(labels: np.ndarray, count: int = PARTS, seed: int = 0) -> list[Fold]:
    """Folds in which a fifth of the classes play unseen and a fifth of the other rows play test.

    Five folds in a row hold out every class once. There are none when the rows cannot imitate
    the task: with fewer than three classes, or no class with a row to spare.
    """
    random = np.random.default_rng(seed)
    classes, inverse, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 3 or (sizes > 1).sum() < 2:
        return []
    spared = np.where(sizes > 1, np.maximum(sizes // PARTS, 1), 0)[inverse]
    folds: list[Fold] = []
    while len(folds) < count:
        for unseen in np.array_split(random.permutation(classes), min(PARTS, len(classes))):
            plays_unseen = np.isin(labels, unseen)
            plays_test = (_ranks_in_class(labels, random) < spared) & ~plays_unseen
            if plays_test.any():
                held_out = plays_unseen | plays_test
                folds.append(Fold(np.flatnonzero(~held_out), np.flatnonzero(held_out), unseen))
    return folds[:count]


def last_of_each_class(labels: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers to train on, and the last `share` of each class's, never all, to validate on."""
    sizes = np.bincount(labels)[labels]
    last = _ranks_in_class(labels) >= np.maximum(np.round(sizes * (1 - share)), 1)
    if not last.any():
        raise InputError(f"validation_split={share} leaves no row of these classes to validate on.")
    return np.flatnonzero(~last), np.flatnonzero(last)


def balanced_sample(labels: np.ndarray, size: int, seed: int = 0, least: int = 1) -> np.ndarray:
    """About `size` row numbers at most, spread evenly, with `least` or more for each class."""
    ranks = _ranks_in_class(labels, np.random.default_rng(seed))
    per_class = np.searchsorted(np.bincount(ranks).cumsum(), size, side="right")
    return np.flatnonzero(ranks < max(per_class, least))


def _ranks_in_class(labels: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
    """Numbers the rows of each class from 0: as they come, or in a `random` order."""
    order = np.lexsort((random.random(len(labels)), labels) if random else (labels,))
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks
