"""Stands in for what a class table leaves unknown, from what it says of the other classes."""

import itertools
from typing import Any

import numpy as np

from common.data.arrays import unit

_REFERENCES = 400  # the best-known classes, from which the others are predicted
_RIDGES, _KINSHIPS = (0.03, 0.1, 0.3, 1.0, 3.0), (0.0, 0.3, 1.0, 3.0)
_TRIALS = 4


def usual_values(given: np.ndarray) -> np.ndarray:
    """Each column's mean. Where only one value is ever stated, it is midway to its opposite."""
    known = ~np.isnan(given)
    means = np.nansum(given, axis=0) / np.maximum(known.sum(axis=0), 1)
    is_one_sided = ~known.all(axis=0) & (~known | np.isclose(given, means)).all(axis=0)
    return np.where(is_one_sided & np.isin(means, (0, 1)), 0.5, means)


def levels(given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the usual value among the classes that lack it, and those that have it."""
    lowest, highest = (ends.reduce(given, axis=0) for ends in (np.fmin, np.fmax))
    middle, varies = (lowest + highest) / 2, highest > lowest

    def mean_where(side: np.ndarray, otherwise: float) -> np.ndarray:
        total = np.where(side, given, 0).sum(axis=0)
        return np.where(varies, total / np.maximum(side.sum(axis=0), 1), otherwise)

    return mean_where(given <= middle, 0.0), mean_where(given > middle, 1.0)


def filled(given: np.ndarray, kin: Any = None) -> np.ndarray:
    """`given` `[classes, attributes]`, with each NaN as its conditional mean under a Gaussian.

    That is kernel regression over other classes, from the cells that a class does have.

    Args:
        kin: A function from class numbers `[n]` and `[m]` to how alike those are, `[n, m]`, in
            whatever else is known of them.
    """
    known, usual = ~np.isnan(given), usual_values(given)
    values = np.where(known, given - usual, 0.0)
    references = np.argsort(-known.sum(axis=1), kind="stable")[:_REFERENCES]
    references = references[known[references].sum(axis=1) >= known.sum(axis=1).max() / 2]
    spread, varies = values[references].std(axis=0), np.ptp(values[references], axis=0) > 0
    scale = np.where(varies, spread, np.inf) * np.sqrt(given.shape[1])
    vague, result = np.flatnonzero(~known.all(axis=1)), values.copy()

    def kernel(rows: np.ndarray, others: np.ndarray, mask: np.ndarray, kinship: float) -> Any:
        left, right = (values[side][:, mask] / scale[mask] for side in (rows, others))
        products = left @ right.T / max(mask.mean(), 1e-9) ** 0.5
        return products + kinship * kin(rows, others) if kinship else products

    def left_out_error(choice: tuple[float, float]) -> float:
        total = 0.0
        for mask in known[vague[:: -(-len(vague) // _TRIALS)]]:
            gram = kernel(references, references, mask, choice[1])
            inverse = np.linalg.inv(gram + choice[0] * np.eye(len(gram)))
            misses = inverse @ (values[references] / scale)[:, ~mask] / inverse.diagonal()[:, None]
            total += np.square(misses)[known[references][:, ~mask]].sum()
        return total

    if len(vague) and len(references) > 3:
        choices = itertools.product(_RIDGES, _KINSHIPS if kin else [0.0])
        ridge, kinship = min(choices, key=left_out_error)
        for label in vague[:, None]:
            others, mask = np.setdiff1d(references, label), known[label[0]]
            gram = kernel(others, others, mask, kinship) + ridge * np.eye(len(others))
            shares = np.linalg.solve(gram, kernel(label, others, mask, kinship)[0])
            result[label[0], ~mask] = shares @ values[others][:, ~mask]
    lowest = np.fmin(np.fmin.reduce(given, axis=0), usual)
    highest = np.fmax(np.fmax.reduce(given, axis=0), usual)
    return np.where(known, given, np.clip(result + usual, lowest, highest)).astype(np.float32)


def striking_facts(attributes: np.ndarray, count: int, label: int) -> np.ndarray:
    """What a rule of `count` facts might say of a class: its highest attributes, only as true."""
    centred = unit((attributes - attributes.mean(axis=0)).T).T
    facts, highest = np.full(attributes.shape[1], np.nan), np.argsort(-centred[label])[:count]
    facts[highest] = levels(attributes)[1][highest]
    return facts
