"""Chooses the kernel grounding's settings on validation folds of the training rows."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from common.data.dataset import Rows
from common.evaluation.cross_validation import CrossValidation, FoldModel
from common.evaluation.search import Search
from common.layers.conditioning import compress, first_guess
from common.layers.head import usual_count
from common.layers.moments import Moments
from common.layers.whitening import Whitening
from common.limits import check_memory
from proto_ltn import kernel
from proto_ltn.settings import ProtoLTNSettings

START = {
    "ridge": 0.15,
    "kernel_width": 0.5,
    "graph_weight": 0.0,
    "miss_shrinkage": 0.3,
    "crowding": 0.1,
    "mean_share": 0.5,
    "neighbours": 3,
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
    "mean_share": (0.2, 0.5, 0.9),
}
EMBEDDING_GRID: dict[str, tuple[Any, ...]] = {
    "shrinkage": (0.01, 0.04, 0.15, 0.5, 1.5, 5.0, 20.0),
    "power": (0.5, 1.0),
    "scaling": ("rows", "columns"),
}
_DEAR_WIDTH = 512
_FEW_CLASSES = 15
_HALF_TRUSTED = 8  # the number of classes whose folds count as much as `neutral_crowding`


class Whitened(NamedTuple):
    """A fold after whitening: its training classes' counts and means, and its held-out points."""

    counts: np.ndarray
    means: np.ndarray
    points: tf.Tensor

    def in_span(self) -> Whitened:
        """The same distances in fewer coordinates, as all prototypes lie in the span of the means.

        The last coordinate of a point is the length of what lies outside that span.
        """
        if len(self.means) >= self.means.shape[1]:
            return self
        squares, mixes = np.linalg.eigh(self.means.astype(float) @ self.means.T)
        lengths = np.sqrt(np.where(squares > 1e-12 * squares.max(), squares, np.inf))
        span = (self.means.T @ (mixes / lengths)).astype(np.float32)
        inside = tf.matmul(self.points, span)
        outside = tf.reduce_sum(tf.square(self.points), 1) - tf.reduce_sum(tf.square(inside), 1)
        points = tf.concat([inside, tf.sqrt(tf.maximum(outside, 0))[:, None]], axis=1)
        return Whitened(self.counts, np.pad(self.means @ span, ((0, 0), (0, 1))), points)


class KernelValidation(CrossValidation):
    """Twins that are solved again for each setting, from folds that are whitened only once."""

    def __init__(self, model: Any, rows: Rows) -> None:
        super().__init__(model, rows, epochs=0)
        check_memory("Whitening", 4 * rows.features.shape[1] ** 2 * (len(self.folds) + 7))
        self._moments = functools.lru_cache(len(self.folds) + 2)(self._moments_of)
        self._whitened = functools.lru_cache(4 * len(self.folds))(self._whiten)

    @property
    def is_small(self) -> bool:
        """Whether there are too few classes for directions to differ, or rows for folds to tell."""
        return self.among.sum() < _FEW_CLASSES or not self.measures_harmonic

    def trust(self, settings: Any) -> float:
        if not self.is_small or settings.directions:
            return 1.0
        classes = self.among.sum()
        return classes**2 / (classes**2 + _HALF_TRUSTED**2) if self.measures_harmonic else 0.0

    def fold_model(
        self, number: int, settings: Any, epochs: int = 0, callbacks: Sequence[Any] = ()
    ) -> FoldModel:
        twin, (counts, means, points) = self.twin(number, settings), self.whitened(number, settings)
        twin.place_prototypes(counts, means)
        labels = self.rows.labels[self.folds[number].held_out]
        return FoldModel(twin, twin.grounding.shrink(points), labels)

    def twin(self, number: int, settings: ProtoLTNSettings) -> Any:
        if number not in self._twins:
            self._twins[number] = self.model.twin(settings, axioms=())
            seen = np.unique(self.rows.labels[self.folds[number].train])
            self._twins[number].build_from_config(
                {"width": self.rows.features.shape[1], "seen": seen}
            )
        self._twins[number].reconfigure(settings)
        return self._twins[number]

    def whitened(self, number: int, settings: ProtoLTNSettings) -> Whitened:
        return self._whitened(number, settings.power, settings.scaling, settings.shrinkage)

    def _moments_of(self, number: int, power: float, unit_rows: bool) -> Moments:
        train = self.rows.take(self.folds[number].train)
        return Moments.of(train, lambda block: compress(block, power, unit_rows))

    def _whiten(self, number: int, power: float, scaling: str, shrinkage: float) -> Whitened:
        layer, moments = (
            Whitening(power, scaling, 1),
            self._moments(number, power, scaling == "rows"),
        )
        means = layer.whiten(moments, shrinkage)
        points = layer(np.asarray(self.rows.features[self.folds[number].held_out], np.float32))
        return Whitened(moments.counts, means, points).in_span()

    def graph_helps(self, settings: ProtoLTNSettings) -> bool:
        """Whether the graph brings left-out classes' prototypes nearer than more ridge would."""

        def squared_misses(graph_weight: float, extra_ridge: float) -> float:
            total, trial = 0.0, settings.replace(graph_weight=graph_weight)
            for number in range(len(self.folds)):
                twin, (counts, means, _) = self.twin(number, trial), self.whitened(number, trial)
                ridges = kernel.class_ridges(counts, trial) + extra_ridge
                _, misses = kernel.regress(twin.grounding.seen_kernel(twin.classes), means, ridges)
                total += np.square(misses).sum()
            return total

        return squared_misses(0.1, 0) < 0.999 * min(squared_misses(0, 0), squared_misses(0, 0.1))


def neutral_crowding(count: float) -> float:
    """The crowding at which Euclidean scores need about no offset, for `count` rows a class.

    It puts the boundary between a seen prototype and an unseen one a fixed share of the way across.
    The mean of few rows lies further out than their class does, so the boundary then moves in.
    """
    return round(0.35 - 0.65 / count**0.5, 2)


def search(validation: KernelValidation, given: ProtoLTNSettings) -> ProtoLTNSettings:
    """The best values for whatever `given` leaves to the data."""
    classes, features = validation.model.classes, validation.rows.features
    start = first_guess(given, features, classes.attributes[validation.among])
    counts = np.bincount(validation.rows.labels)
    if validation.is_small:
        start = start.filled(
            directions=False,
            crowding=neutral_crowding(usual_count(counts)),
            neighbours=1,
            miss_shrinkage=0,
        )
    start = start.filled(**START, directions=features.shape[1] >= 64)
    grid = dict(PROTOTYPE_GRID)
    may_weigh_graph = classes.graph and validation.measures_harmonic and given.graph_weight is None
    if may_weigh_graph and validation.graph_helps(start):
        start = start.replace(graph_weight=0.3)
    else:
        del grid["graph_weight"]
    ascent = Search(validation, given, start)
    ascent.sweep(grid)
    ascent.sweep(EMBEDDING_GRID, neighbours_only=True, race=features.shape[1] > _DEAR_WIDTH)
    return ascent.sweep(grid)
