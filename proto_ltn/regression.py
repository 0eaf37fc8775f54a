"""Kernel ridge regression from a class's description to its prototype, in closed form."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from common.scoring.head import usual_count
from proto_ltn.views import Whitened


def ridge_factors(counts: np.ndarray, mean_share: float) -> np.ndarray:
    """How far each class's mean may lie from its prior, in ridges: more for few rows."""
    return mean_share + (1 - mean_share) * usual_count(counts) / counts


def regress(
    kernel: np.ndarray, means: np.ndarray, ridges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and by how much each class's mean is missed when that class is left out."""
    inverse = np.linalg.inv(kernel + np.diag(ridges))
    coefficients = inverse @ means
    return coefficients, coefficients / inverse.diagonal()[:, None]


class RidgePath:
    """`regress` at any multiple of the ridges `factors`, from one eigendecomposition."""

    def __init__(self, kernel: np.ndarray, means: np.ndarray, factors: np.ndarray) -> None:
        scale = factors.astype(float) ** -0.5
        self.values, vectors = np.linalg.eigh(kernel * scale * scale[:, None])
        self.vectors = vectors * scale[:, None]
        self.rotated_means = self.vectors.T @ means

    def regress(self, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        inverses = 1 / (self.values + ridge)
        coefficients = self.vectors @ (inverses[:, None] * self.rotated_means)
        return coefficients, coefficients / (np.square(self.vectors) @ inverses)[:, None]


class Misses(NamedTuple):
    """The principal directions in which prototypes miss, and the variance along each."""

    directions: np.ndarray  # [axes, units]
    variances: np.ndarray  # [axes]

    @classmethod
    def of(cls, misses: np.ndarray) -> Misses:
        if len(misses) < misses.shape[1]:
            squares, mixes = np.linalg.eigh(misses @ misses.T)
            directions = mixes.T @ misses / np.sqrt(np.maximum(squares, 1e-12))[:, None]
        else:
            squares, columns = np.linalg.eigh(misses.T @ misses)
            directions = columns.T
        return cls(directions, np.maximum(squares, 0) / len(misses))

    def shrinking_axes(self, strength: float) -> np.ndarray:
        """Those with which `shrunk` scales each direction by 1 / sqrt(1 + strength x variance)."""
        lost = 1 - 1 / np.sqrt(1 + strength * self.variances)
        return self.directions * np.sqrt(lost)[:, None]


class Regression:
    """Of the seen classes' whitened means on their descriptions, for any ridge and mean share.

    It keeps its latest factorisations, so that one serves a whole grid of settings.

    Attributes:
        wording: For rows of text, the slopes `[width, units]` of the embedded words. The kernel
            regresses what they leave.
    """

    def __init__(self, descriptions: np.ndarray, whitened: Whitened) -> None:
        self.whitened, (counts, means, _, basis) = whitened, whitened
        self.features, words = np.split(descriptions.astype(float), [len(counts)], axis=1)
        self.wording, self.targets = means[:0], means
        if basis is not None:
            starts = words @ basis
            scale = (starts * means).sum() / max(np.square(starts).sum(), 1e-12)
            self.wording, self.targets = np.float32(scale) * basis, means - scale * starts
        self.kernel = self.features @ self.features.T
        self._mean_share: float | None = None
        self._solutions: dict[float, tuple[np.ndarray, Misses]] = {}  # by ridge
        self._path: RidgePath | None = None

    def solve(self, ridge: float, mean_share: float) -> tuple[np.ndarray, Misses]:
        """The slopes `[seen, units]` of the kernel's features, and where they miss."""
        if mean_share != self._mean_share:
            self._mean_share, self._solutions, self._path = mean_share, {}, None
        if ridge not in self._solutions:
            factors = ridge_factors(self.whitened.counts, mean_share)
            if self._solutions:  # A second ridge starts a grid. For one, an inverse costs less.
                self._path = self._path or RidgePath(self.kernel, self.targets, factors)
                coefficients, misses = self._path.regress(ridge)
            else:
                coefficients, misses = regress(self.kernel, self.targets, ridge * factors)
            slopes = (self.features.T @ coefficients).astype(np.float32)
            self._solutions[ridge] = slopes, Misses.of(misses)
        return self._solutions[ridge]
