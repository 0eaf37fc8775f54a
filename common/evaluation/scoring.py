"""A fitted model's scores in bounded memory, and the figures that are made of them."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras.src.trainers.compile_utils import MetricsList
from scipy import special

from common import devices
from common.data.arrays import Features, check_finite, chunks
from common.data.dataset import Rows
from common.errors import InputError
from common.evaluation.metrics import FIGURES, Verdicts, calibration_error
from common.evaluation.mistakes import ranks_of

_SCORES_AT_ONCE, _ROWS_AT_ONCE = 2**23, 1024
EVALUATED = ("loss", *FIGURES, "curve_area", "calibration_error")


class ClassTable(NamedTuple):
    """All that scoring needs of the classes, so that one computation serves any number of rows.

    A raw score is `sharpness x compare(point, prototype) + bias`.
    """

    prototypes: tf.Tensor  # [classes, units]
    bias: tf.Tensor  # [classes]
    sharpness: tf.Tensor  # [classes]
    others: tuple[tf.Tensor, ...] = ()  # whatever else a model keeps for each class

    def take(self, labels: np.ndarray) -> ClassTable:
        return tf.nest.map_structure(lambda part: tf.gather(part, labels), self)


class Embedded(NamedTuple):
    """All that scoring needs of the rows."""

    points: tf.Tensor  # [rows, units], in the space of the prototypes
    readings: tf.Tensor  # [rows, any], whatever else a model reads from them

    def take(self, rows: np.ndarray) -> Embedded:
        return Embedded(*(tf.gather(side, rows) for side in self))

    @classmethod
    def join(cls, parts: Iterable[Embedded]) -> Embedded:
        return cls(*(tf.concat(side, axis=0) for side in zip(*parts, strict=True)))


class Scored(NamedTuple):
    place: slice  # of these rows among all
    scores: np.ndarray  # [rows, classes]
    known: np.ndarray  # [rows]


def named_figures() -> keras.metrics.Metric:
    """The figures' names, in the form from which callbacks learn whether more of one is better."""
    figures = [keras.metrics.Metric(name=name) for name in EVALUATED]
    for figure in figures:
        figure._direction = "down" if figure.name in ("loss", "calibration_error") else "up"
    return MetricsList(figures, name="figures")


class CompiledScorer:
    """A model's `score`, compiled by XLA for the variables that the model has now."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._function: Any = None

    def blocks(self, features: Features, table: ClassTable) -> Iterator[Scored]:
        if self._function is None:
            rows = tf.TensorSpec((None, features.shape[1]))
            classes = tf.nest.map_structure(
                lambda part: tf.TensorSpec((None, *part.shape[1:])), table
            )
            function = tf.function(self._model.score, jit_compile=True, autograph=False)
            self._function = function.get_concrete_function(rows, classes)
        fitting = _SCORES_AT_ONCE // (len(table.bias) * self._model.cost_per_score)
        # XLA compiles once for each size, so there is one, which for few rows is a power of two.
        size = int(np.clip(fitting, 1, min(1 << (len(features) - 1).bit_length(), _ROWS_AT_ONCE)))
        for place, block in chunks(features, size):
            check_finite(block, "features", place.start)
            spare = size - len(block)
            padded = np.pad(block, ((0, spare), (0, 0))) if spare else block
            results = self._function(tf.constant(padded), table)
            yield Scored(place, *(result.numpy()[: len(block)] for result in results))


class Evaluation(NamedTuple):
    verdicts: Verdicts
    figures: dict[str, float]  # those `EVALUATED`
    ranks: np.ndarray  # [rows], of each row's own class


def evaluate_rows(model: Any, rows: Rows, table: ClassTable | None = None) -> Evaluation:
    """Scores `rows` once."""
    if not len(rows):
        raise InputError("There are no rows to evaluate.")
    parts, ranks, confidences, log_loss = [], [], [], 0.0
    for place, scores, _ in model.score_batches(rows.features, table):
        labels, logs = np.asarray(rows.labels[place]), special.log_softmax(scores, axis=1)
        parts.append(Verdicts.of(scores, labels, model.seen))
        ranks.append(ranks_of(scores, labels))
        confidences.append(np.exp(logs.max(axis=1)))
        log_loss -= float(logs[np.arange(len(labels)), labels].sum())
        if model.compiled:
            devices.alone(functools.partial(model.compute_metrics, None, labels, np.exp(logs)))
    verdicts = Verdicts.join(parts)
    error = calibration_error(np.concatenate(confidences), verdicts.predictions() == rows.labels)
    figures = {"loss": log_loss / len(rows), **verdicts.figures(), "calibration_error": error}
    return Evaluation(verdicts, figures, np.concatenate(ranks))
