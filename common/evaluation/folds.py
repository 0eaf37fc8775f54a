"""Validation folds that imitate the generalized task from training rows alone."""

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
    """Few classes give a noisy H, so they get more folds. Clones that must train get fewer."""
    if trains:
        return int(np.clip(300 // classes, 1, PARTS))  # enough to hold out about 60 classes
    if classes > 300:
        return int(np.clip(4500 // classes, 1, 3))  # about 900, as a fit is cubic in them
    return PARTS if classes > 30 else 2 * PARTS


def validation_folds(labels: np.ndarray, count: int = PARTS, seed: int = 0) -> list[Fold]:
    """Folds in which a fifth of the classes play unseen and a fifth of the other rows play test.

    Five folds in a row hold out every class once. Two classes can spare neither, and a class of
    one row cannot spare it, so such folds hold out only the other kind, or there are none.
    """
    random = np.random.default_rng(seed)
    classes, inverse, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 3 and sizes.max() < 2:
        return []
    folds: list[Fold] = []
    while len(folds) < count:
        groups = np.array_split(random.permutation(classes), min(PARTS, len(classes)))
        for unseen in groups if len(classes) > 2 else [classes[:0]]:
            plays_unseen = np.isin(labels, unseen)
            spared = _spared(np.where(np.isin(classes, unseen), 0, sizes), random)
            held_out = plays_unseen | (_ranks_in_class(labels, random) < spared[inverse])
            folds.append(Fold(np.flatnonzero(~held_out), np.flatnonzero(held_out), unseen))
    return folds[:count]


def _spared(sizes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """How many rows each class holds out: a fifth or, of fewer than five, sometimes one.

    Were every small class to give up a row, the fold's model would be unlike the real one.
    """
    spared = sizes // PARTS
    small = np.flatnonzero((sizes > 1) & (sizes < PARTS))
    if len(small):
        spared[random.choice(small, -(-sizes[small].sum() // PARTS), replace=False)] = 1
    return spared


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
