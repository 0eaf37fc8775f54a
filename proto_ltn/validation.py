"""The kernel grounding's folds, on which a trial of some settings takes milliseconds."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from common.data.dataset import Rows
from common.evaluation.cross_validation import CrossValidation, FoldModel
from common.evaluation.scoring import Embedded
from common.evaluation.trials import SharedStep, Winners, winners
from proto_ltn.fold_rows import FoldRows
from proto_ltn.regression import Regression, regress, ridge_factors
from proto_ltn.settings import ProtoLTNSettings

_FEW_CLASSES = 15
_HALF_TRUSTED = 8  # the number of classes whose folds count as much as `neutral_crowding`


def _embedded(twin: Any, rows: Embedded) -> Embedded:
    """The rest of `twin.embed`, for whitened rows that lack only a linear probe's readings."""
    points, readings = twin.grounding.shrink(rows.points), rows.readings
    if twin.reads_attributes and not twin.predicates.bayes:
        readings = tf.concat([twin.predicates.probe.truths(points), readings], axis=1)
    return Embedded(points, readings)


def _winners(twin: Any, rows: Embedded, seen: tf.Tensor, unseen: tf.Tensor) -> Winners:
    return winners(twin, _embedded(twin, rows), seen, unseen)


class KernelValidation(CrossValidation):
    """Twins that are solved again for each setting, from folds that are whitened only once."""

    def __init__(self, model: Any, rows: Rows) -> None:
        super().__init__(model, rows, epochs=0)
        self.fold_rows = FoldRows(self.rows, self.folds, model.source)
        self._names = functools.cache(self._read_names)
        self._bayes_truths = functools.cache(self._read_attributes)
        self._regressions: dict[int, tuple[Any, Regression]] = {}  # each fold's latest
        self._steps = collections.defaultdict[Any, SharedStep](lambda: SharedStep(_winners))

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
        twin, rows, labels = self._solved(number, settings)
        del self._regressions[number]  # It is large, and only a grid has more use for it.
        return FoldModel(twin, _embedded(twin, rows), labels)

    def trial(self, number: int, settings: Any) -> tuple[FoldModel, Callable[..., Winners]]:
        # Beside its variables, a twin's step depends on these. A rule holds constants of its fold.
        reads = bool(settings.attribute_weight)
        fold = number if reads and self.model.classes.rules else None
        step = self._steps[settings.neighbours, reads, fold]
        return self._solved(number, settings), step

    def _solved(self, number: int, settings: ProtoLTNSettings) -> FoldModel:
        """Its rows are embedded only as far as no setting of the prototypes changes them."""
        twin = self.twin(number, settings)
        whitened, points = self.fold_rows.whitened(number, settings)
        made_for = settings.of_kernel, settings.shrinkage, self.fold_rows.looks(settings)
        if number not in self._regressions or self._regressions[number][0] != made_for:
            descriptions = twin.descriptions.numpy()[twin.trained]
            self._regressions[number] = made_for, Regression(descriptions, whitened)
        twin.place_prototypes(self._regressions[number][1])
        readings = tf.zeros((len(points), 0))
        if settings.attribute_weight:
            twin.adapt_predicates()
            if twin.predicates.bayes:
                readings = self._bayes_truths(number)
        if twin.names:
            twin.weigh_names()
            readings = tf.concat([readings, self._names(number)], axis=1)
        labels = self.rows.labels[self.folds[number].held_out]
        return FoldModel(twin, Embedded(points, readings), labels)

    def twin(self, number: int, settings: ProtoLTNSettings) -> Any:
        if number not in self._twins:
            twin = self._twins[number] = self.model.twin(
                settings, axioms=(), classes=self.classes_of(number)
            )
            seen = np.unique(self.rows.labels[self.folds[number].train])
            twin.build_from_config({"width": self.rows.features.shape[1], "seen": seen})
        self._twins[number].reconfigure(settings)
        return self._twins[number]

    def _read_names(self, number: int) -> tf.Tensor:
        return self._twins[number].names.read(self.fold_rows.held_out(number))

    def _read_attributes(self, number: int) -> tf.Tensor:
        predicates = self._twins[number].predicates
        predicates.bayes.adapt(
            self.rows.take(self.folds[number].train), predicates.conjunct.wanted.numpy()
        )
        return predicates.bayes.truths(self.fold_rows.held_out(number))

    def graph_helps(self, settings: ProtoLTNSettings) -> bool:
        """Whether the graph brings left-out classes' prototypes nearer than more ridge would."""

        def squared_misses(graph_weight: float, extra_ridge: float) -> float:
            total, trial = 0.0, settings.replace(graph_weight=graph_weight)
            for number in range(len(self.folds)):
                twin = self.twin(number, trial)
                (counts, means, *_), _ = self.fold_rows.whitened(number, trial)
                factors = ridge_factors(counts, trial.mean_share or 0.0)
                ridges = (trial.ridge or 0.0) * factors + extra_ridge
                _, misses = regress(twin.grounding.seen_kernel(twin.classes), means, ridges)
                total += np.square(misses).sum()
            return total

        return squared_misses(0.1, 0) < 0.999 * min(squared_misses(0, 0), squared_misses(0, 0.1))
