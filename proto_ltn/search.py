"""Chooses the kernel grounding's settings on validation folds of the training rows."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from common.data.dataset import Rows
from common.evaluation.cross_validation import CrossValidation, FoldModel
from common.evaluation.scoring import Embedded
from common.evaluation.search import Search
from common.layers.conditioning import first_guess
from common.layers.head import usual_count
from common.layers.moments import Moments
from common.limits import check_memory
from proto_ltn import kernel, views
from proto_ltn.settings import ProtoLTNSettings
from proto_ltn.views import Block, Look, Whitened

START = {
    "ridge": 0.15,
    "kernel_width": 0.5,
    "graph_weight": 0.0,
    "miss_shrinkage": 0.3,
    "crowding": 0.1,
    "mean_share": 0.5,
    "neighbours": 3,
    "spread": 0.0,
    "stray_share": 0.0,
    "attribute_weight": 0.0,
}
# Settings of the prototypes take milliseconds to try. Those of the embedding need a new whitening.
PROTOTYPE_GRID: dict[str, tuple[Any, ...]] = {
    "directions": (True, False),
    "spread": (0.0, 0.3, 1.0),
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
STRAY_SHARES = (0.0, 0.3, 0.7, 1.0)
VIEW_WEIGHTS = (0, 0.1, 0.3, 1, 3, 10)
NAME_WEIGHTS = (0.0, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)
TEXT_WEIGHTS = (0.0, 0.1, 0.3, 1.0, 3.0)
ATTRIBUTE_WEIGHTS = (0.0, 0.3, 1.0, 3.0)

_DEAR_WIDTH = 512
_FEW_CLASSES = 15
_HALF_TRUSTED = 8  # the number of classes whose folds count as much as `neutral_crowding`


def in_span(block: Whitened, points: tf.Tensor) -> tuple[Whitened, tf.Tensor]:
    """The same distances in fewer coordinates, as all prototypes lie in the span of the means.

    The last coordinate of a point is the length of what lies outside that span.
    """
    if len(block.means) >= block.means.shape[1] or block.basis is not None:
        return block, points
    squares, mixes = np.linalg.eigh(block.means.astype(float) @ block.means.T)
    lengths = np.sqrt(np.where(squares > 1e-12 * squares.max(), squares, np.inf))
    span = (block.means.T @ (mixes / lengths)).astype(np.float32)
    inside = tf.matmul(points, span)
    outside = tf.reduce_sum(tf.square(points), 1) - tf.reduce_sum(tf.square(inside), 1)
    points = tf.concat([inside, tf.sqrt(tf.maximum(outside, 0))[:, None]], axis=1)
    return block._replace(means=np.pad(block.means @ span, ((0, 0), (0, 1)))), points


class KernelValidation(CrossValidation):
    """Twins that are solved again for each setting, from folds that are whitened only once."""

    def __init__(self, model: Any, rows: Rows) -> None:
        super().__init__(model, rows, epochs=0)
        self.widths = model.source.view_widths(rows.features.shape[1])
        self.signed = views.signed_views(rows.features, self.widths)
        blocks = len(self.widths) + 1
        values = sum(width * min(width, 2 * len(rows)) for width in self.widths)
        check_memory("Whitening", 4 * values * (len(self.folds) + 7))
        self._moments = functools.lru_cache(len(self.widths) * (len(self.folds) + 2))(
            self._moments_of
        )
        self._block = functools.lru_cache(4 * blocks * len(self.folds))(self._whiten)
        self._names = functools.cache(lambda n: self._twins[n].names.read(self._held_out(n)))
        self._bayes_truths = functools.cache(self._read_attributes)

    @property
    def is_small(self) -> bool:
        """Whether there are too few classes for directions to differ, or rows for folds to tell."""
        return self.among.sum() < _FEW_CLASSES or not self.measures_harmonic

    def trust(self, settings: Any) -> float:
        if not self.is_small or settings.directions:
            return 1.0
        classes, rows = self.among.sum(), len(self.rows)
        doubt = _HALF_TRUSTED**2 / max(1, rows / classes / 10)
        return classes**2 / (classes**2 + doubt) if self.measures_harmonic else 0.0

    def fold_model(
        self, number: int, settings: Any, epochs: int = 0, callbacks: Sequence[Any] = ()
    ) -> FoldModel:
        twin, (whitened, points) = self.twin(number, settings), self.whitened(number, settings)
        twin.place_prototypes(whitened)
        points, readings = twin.grounding.shrink(points), tf.zeros((len(points), 0))
        if settings.attribute_weight:
            twin.adapt_predicates()
            has_bayes = twin.predicates.bayes is not None
            readings = (
                self._bayes_truths(number) if has_bayes else twin.predicates.probe.truths(points)
            )
        if twin.names:
            twin.weigh_names()
            readings = tf.concat([readings, self._names(number)], axis=1)
        return FoldModel(
            twin, Embedded(points, readings), self.rows.labels[self.folds[number].held_out]
        )

    def twin(self, number: int, settings: ProtoLTNSettings) -> Any:
        if number not in self._twins:
            twin = self._twins[number] = self.model.twin(
                settings, axioms=(), classes=self.classes_of(number)
            )
            seen = np.unique(self.rows.labels[self.folds[number].train])
            twin.build_from_config({"width": self.rows.features.shape[1], "seen": seen})
        self._twins[number].reconfigure(settings)
        return self._twins[number]

    def whitened(self, number: int, settings: ProtoLTNSettings) -> tuple[Whitened, tf.Tensor]:
        """A fold's training classes, and its held-out points."""
        weights = {k: v for k, v in views.looks(settings, self.widths, self.signed).items() if v}
        blocks = [self._block(number, look, settings.shrinkage) for look in weights]
        points = [
            weight**0.5 * block[1] for block, weight in zip(blocks, weights.values(), strict=True)
        ]
        return Whitened.join([block[0] for block in blocks], list(weights.values())), tf.concat(
            points, 1
        )

    def _held_out(self, number: int) -> tf.Tensor:
        return tf.constant(np.asarray(self.rows.features[self.folds[number].held_out], np.float32))

    def _moments_of(self, number: int, look: Look) -> tuple[Block, Moments]:
        block, train = Block(look, self.model.source.text), self.rows.take(self.folds[number].train)
        block.observe(train)
        return block, block.moments(train)

    def _whiten(self, number: int, look: Look, shrinkage: float) -> tuple[Whitened, tf.Tensor]:
        block, moments = self._moments(number, look)
        whitened = block.whiten(moments, shrinkage)
        return in_span(whitened, block.call(self._held_out(number)))

    def _read_attributes(self, number: int) -> tf.Tensor:
        predicates = self._twins[number].predicates
        predicates.bayes.adapt(
            self.rows.take(self.folds[number].train), predicates.conjunct.wanted.numpy()
        )
        return predicates.bayes.truths(self._held_out(number))

    def graph_helps(self, settings: ProtoLTNSettings) -> bool:
        """Whether the graph brings left-out classes' prototypes nearer than more ridge would."""

        def squared_misses(graph_weight: float, extra_ridge: float) -> float:
            total, trial = 0.0, settings.replace(graph_weight=graph_weight)
            for number in range(len(self.folds)):
                twin, (counts, means, *_) = (
                    self.twin(number, trial),
                    self.whitened(number, trial)[0],
                )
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


def starting_point(validation: KernelValidation, given: ProtoLTNSettings) -> ProtoLTNSettings:
    """What serves best across data sets, by the number of classes and of columns."""
    classes, features = validation.model.classes, validation.rows.features
    start = (
        given if len(validation.widths) == 1 or all(validation.signed) else given.filled(power=0.5)
    )
    start = first_guess(start, features, classes.attributes[validation.among])
    if validation.is_small:
        crowding = neutral_crowding(usual_count(np.bincount(validation.rows.labels)))
        start = start.filled(
            directions=False, crowding=crowding, neighbours=1, miss_shrinkage=0, spread=0.3
        )
        has_rows = len(validation.rows) >= 10 * validation.among.sum()
        if features.shape[1] < views.MEASUREMENTS and has_rows and validation.can_search:
            start = start.filled(stray_share=0.3, attribute_weight=float(classes.has_attributes))
    if len(validation.widths) > 1:
        start = start.filled(view_weights=",".join("1" * len(validation.widths)))
    if validation.model.source.worded_view:
        start = start.filled(name_weight=1.0)
    if kernel.further_embeddings(classes):
        start = start.filled(text_weight=0.1)
    if classes.rules:
        start = start.filled(attribute_weight=0.3)
    return start.filled(**START, directions=features.shape[1] >= 64)


def search(validation: KernelValidation, given: ProtoLTNSettings) -> Search[ProtoLTNSettings]:
    """Finds the `best` values for whatever `given` leaves to the data."""
    start, grid = starting_point(validation, given), dict(PROTOTYPE_GRID)
    width, graph = validation.rows.features.shape[1], validation.model.classes.graph
    may_weigh_graph = graph and validation.measures_harmonic and given.graph_weight is None
    if may_weigh_graph and validation.graph_helps(start):
        start = start.replace(graph_weight=0.3)
    else:
        del grid["graph_weight"]
    if start.text_weight is not None:
        grid["text_weight"] = TEXT_WEIGHTS
    ascent = Search(validation, given, start)

    def weigh_blocks() -> None:
        if validation.model.source.worded_view:
            ascent.sweep({"name_weight": NAME_WEIGHTS})
        if width < views.MEASUREMENTS:
            ascent.sweep({"stray_share": STRAY_SHARES})
        for view in range(len(validation.widths)) if len(validation.widths) > 1 else ():
            weights = ascent.best.weights_of_views(len(validation.widths))
            trials = [[*weights[:view], weight, *weights[view + 1 :]] for weight in VIEW_WEIGHTS]
            ascent.sweep({"view_weights": [_as_text(trial) for trial in trials if any(trial)]})

    weigh_blocks()
    ascent.sweep(grid)
    ascent.sweep(EMBEDDING_GRID, neighbours_only=True, race=width > _DEAR_WIDTH)
    weigh_blocks()
    ascent.sweep(grid)
    if validation.model.classes.has_attributes:
        ascent.sweep({"attribute_weight": ATTRIBUTE_WEIGHTS}, neighbours_only=True)
    return ascent


def evidence_switches(model: Any) -> dict[str, dict[str, Any]]:
    classes, switches = model.classes, dict[str, dict[str, Any]]()
    switches["The seen classes' own means, beyond their descriptions"] = {"mean_share": 0}
    if classes.graph:
        switches["The label graph"] = {"graph_weight": 0}
    if kernel.further_embeddings(classes):
        switches["Names and sentences, in placing prototypes"] = {"text_weight": 0}
    if model.names:
        switches["A row's match with each name"] = {"name_weight": 0}
    if classes.has_attributes:
        switches["The attributes that a row shows"] = {"attribute_weight": 0}
    if model.width < views.MEASUREMENTS:
        switches["How far readings stray"] = {"stray_share": 0}
    weights = model.chosen.weights_of_views(len(model.source.views))
    for number, (_, view) in enumerate(model.source.views):
        if any(others := [*weights[:number], 0, *weights[number + 1 :]]):
            name = view.feature_file or view.backbone
            switches[f"The view {name}"] = {"view_weights": _as_text(others)}
    return switches


def _as_text(view_weights: Sequence[float]) -> str:
    return ",".join(f"{weight:g}" for weight in view_weights)
