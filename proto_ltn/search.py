"""Chooses the kernel grounding's settings on validation folds of the training rows."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from common.arrays import chunks
from common.calibration import Calibration, HeldOut, best_offset, pooled
from common.classes import Classes
from common.data.dataset import Rows
from common.data.folds import PARTS, balanced_sample, validation_folds
from common.geometry import isolation, squared_distances
from common.limits import check_memory
from common.recipes import ProtoLTNSettings
from common.whitening import Moments, compress, first_guess
from proto_ltn.kernel import class_kernel, regress, shrinker

START = {
    "ridge": 0.15,
    "kernel_width": 0.5,
    "graph_weight": 0.0,
    "miss_shrinkage": 0.3,
    "crowding": 0.1,
}
# Settings of the prototypes take milliseconds to try. Those of the embedding need a new whitening.
PROTOTYPE_GRID: dict[str, tuple[Any, ...]] = {
    "directions": (True, False),
    "attribute_scaling": ("rows", "columns", "none"),
    "kernel_width": (0.02, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0),
    "ridge": (0.003, 0.015, 0.05, 0.15, 0.4, 1.0, 3.0),
    "graph_weight": (0.0, 0.1, 0.3, 1.0, 3.0),
    "attribute_power": (0.5, 0.65, 1.0),
    "crowding": (0.0, 0.05, 0.1, 0.2, 0.3),
    "miss_shrinkage": (0.0, 0.3, 1.0, 3.0),
}
EMBEDDING_GRID: dict[str, tuple[Any, ...]] = {
    "shrinkage": (0.01, 0.04, 0.15, 0.5, 1.5, 5.0, 20.0),
    "power": (0.5, 1.0),
    "scaling": ("rows", "columns"),
}
_ROWS = 8_000  # The search looks at about this many rows at most.


class Projected(NamedTuple):
    """A fold after whitening, in the span of its class means, where all prototypes lie.

    The last coordinate of `points` is the length of what lies outside that span.
    """

    means: np.ndarray
    points: np.ndarray


class Search:
    """Coordinate ascent on validation H, over each setting that is left to the data."""

    def __init__(self, classes: Classes, rows: Rows, settings: ProtoLTNSettings, seed: int) -> None:
        self.classes, self.given = classes, settings
        self.seen = np.unique(rows.labels)
        guess = first_guess(settings, rows.features, classes.attributes[self.seen])
        start = START | {"directions": rows.features.shape[1] >= 64}
        self.best = guess.replace(**{k: v for k, v in start.items() if getattr(guess, k) is None})

        rows = rows.take(balanced_sample(rows.labels, _ROWS, seed, least=5))
        self.rows = Rows(rows.features, np.searchsorted(self.seen, rows.labels))
        count = settings.folds
        if count is None:  # Few classes give a noisy H, so they go round twice.
            count = 3 if len(self.seen) > 300 else PARTS if len(self.seen) > 30 else 2 * PARTS
        self.folds = validation_folds(self.rows.labels, count, seed)
        check_memory("Whitening", 4 * rows.features.shape[1] ** 2 * (len(self.folds) + 5))
        # A change must gain more than the noise of H, or it would only fit the folds.
        self.margin = 0.15 / len(rows) ** 0.5
        self._moments = functools.lru_cache(1)(self._moments_of)
        self._projected = functools.lru_cache(6)(self._project)
        self._harmonic = functools.cache(self._validate)

    def run(self) -> tuple[ProtoLTNSettings, Calibration | None]:
        """The best settings, and their calibration if the rows allow any fold."""
        if not self.folds:
            return self.best, None
        grid = dict(PROTOTYPE_GRID)
        if self.given.graph_weight is None and self._graph_helps():
            self.best = self.best.replace(graph_weight=0.3)
        else:
            del grid["graph_weight"]
        for choices, wander in [(grid, True), (EMBEDDING_GRID, False), (grid, True)]:
            for name, values in choices.items():
                if getattr(self.given, name) is None:
                    self._improve(name, values, wander)
        return self.best, Calibration.fit(self.held_out(self.best), self.given.offset)

    def _improve(self, name: str, values: tuple[Any, ...], wander: bool) -> None:
        """Tries all `values` or, where that is dear, steps to a neighbour while that helps."""
        while True:
            at = values.index(getattr(self.best, name))
            tried = values if wander else values[max(at - 1, 0) : at + 2]
            enough = self._harmonic(self.best) + self.margin
            winner = max((self.best.replace(**{name: v}) for v in tried), key=self._harmonic)
            if self._harmonic(winner) <= enough:
                return
            self.best = winner

    def _graph_helps(self) -> bool:
        """Whether the graph brings left-out classes' prototypes nearer than more ridge would."""

        def miss(graph_weight: float, extra_ridge: float) -> float:
            kernel = self._kernel(self.best.replace(graph_weight=graph_weight))
            total, ridge = 0.0, (self.best.ridge or 0.0) + extra_ridge
            for fold, (means, _) in zip(self.folds, self._embedded(self.best), strict=True):
                seen = np.unique(self.rows.labels[fold.train])
                total += np.square(regress(kernel[np.ix_(seen, seen)], means, ridge)[1]).sum()
            return total

        return bool(self.classes.graph) and miss(0.1, 0) < 0.999 * min(miss(0, 0), miss(0, 0.1))

    def _validate(self, settings: ProtoLTNSettings) -> float:
        curve = pooled(self.held_out(settings)).curve()
        offset = best_offset(curve) if settings.offset is None else settings.offset
        return float(curve.harmonic_at(np.array(offset)))

    def held_out(self, settings: ProtoLTNSettings) -> list[HeldOut]:
        """Each fold's scores, as a model with these settings would give them."""
        kernel, results = self._kernel(settings), []
        for fold, (means, points) in zip(self.folds, self._embedded(settings), strict=True):
            seen = ~np.isin(np.arange(len(self.seen)), fold.unseen)
            coefficients, misses = regress(kernel[np.ix_(seen, seen)], means, settings.ridge or 0.0)
            shrink = shrinker(misses, settings.miss_shrinkage or 0.0)
            scale = self.rows.features.shape[1] ** -0.5
            prototypes = shrink((kernel[:, seen] @ coefficients).astype(np.float32)) * scale
            distances = squared_distances(shrink(points) * scale, prototypes, settings.directions)
            scores = (
                settings.crowding * isolation(prototypes, seen, settings.directions) - distances
            )
            results.append(HeldOut(scores.numpy(), self.rows.labels[fold.held_out], seen))
        return results

    def _kernel(self, settings: ProtoLTNSettings) -> np.ndarray:
        return class_kernel(self.classes, self.seen, self.seen, settings)

    def _embedded(self, settings: ProtoLTNSettings) -> list[Projected]:
        return self._projected(settings.power, settings.scaling, settings.shrinkage)

    def _moments_of(self, power: float, scaling: str) -> tuple[np.ndarray, list[Moments]]:
        blocks = [compress(block, power, scaling) for _, block in chunks(self.rows.features)]
        rows = Rows(np.concatenate(blocks), self.rows.labels)
        return np.asarray(rows.features), [Moments.of(rows.take(fold.train)) for fold in self.folds]

    def _project(self, power: float, scaling: str, shrinkage: float) -> list[Projected]:
        features, all_moments = self._moments(power, scaling)
        results = []
        for fold, moments in zip(self.folds, all_moments, strict=True):
            matrix = moments.whitening(shrinkage, scaling)
            span, means = linalg.qr(((moments.means - moments.centre) @ matrix).T, mode="economic")
            centred = features[fold.held_out] - moments.centre
            points = linalg.blas.strmm(1.0, matrix, centred.T, trans_a=True, overwrite_b=True).T
            inside = points @ span
            outside = np.einsum("ij,ij->i", points, points) - np.einsum("ij,ij->i", inside, inside)
            points = np.c_[inside, np.sqrt(np.maximum(outside, 0))]
            results.append(Projected(np.pad(means.T, ((0, 0), (0, 1))), points))
        return results
