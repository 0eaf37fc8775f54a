"""From features to calibrated scores, in bounded memory."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from common.data.arrays import Features, check_finite, chunks
from common.scoring.calibrator import Calibrator
from common.scoring.head import PrototypeHead
from common.scoring.table import ClassTable, Embedded

_SCORES_AT_ONCE, _ROWS_AT_ONCE = 2**23, (32, 1024)


class Scored(NamedTuple):
    place: slice  # of these rows among all
    scores: np.ndarray  # [rows, classes]
    novelty: np.ndarray  # [rows]


@dataclasses.dataclass
class Scorer:
    """It is compiled for the variables that its parts have, so new classes need a new one.

    Attributes:
        embed: Features `[rows, width]`, as scoring needs them.
        class_table: The classes, as scoring needs them. It takes `trial` evidence.
        raw_scores: `[rows, classes]`, before the temperature.
        best_fit: `[rows]`, of which the rank is a row's novelty.
        trained: `[classes]`, whether the priors learnt from each.
        cost_per_score: How many values `raw_scores` holds in memory for each score.
    """

    embed: Callable[[tf.Tensor], Embedded]
    class_table: Callable[..., ClassTable]
    raw_scores: Callable[[Embedded, ClassTable], tf.Tensor]
    best_fit: Callable[[Embedded, ClassTable], tf.Tensor]
    head: PrototypeHead
    calibrator: Calibrator
    trained: np.ndarray
    width: int
    cost_per_score: int = 1
    _compiled: Any = None

    def score(self, features: tf.Tensor, table: ClassTable) -> tuple[tf.Tensor, tf.Tensor]:
        """Calibrated scores `[rows, classes]`, and each row's novelty."""
        rows = self.embed(features)
        scores = self.raw_scores(rows, table)
        return scores / self.calibrator.temperature.value, self.novelty(rows, table, scores)

    def novelty(self, rows: Embedded, table: ClassTable, raw_scores: tf.Tensor) -> tf.Tensor:
        of_scores = self.calibrator.of_scores.value > 0
        fits = tf.where(of_scores, tf.reduce_max(raw_scores, 1), self.best_fit(rows, table))
        return self.calibrator.novelty(rows.points, fits, table.prototypes)

    def blocks(self, features: Features, table: ClassTable | None = None) -> Iterator[Scored]:
        table = table or self.class_table()
        if self._compiled is None:
            classes = tf.nest.map_structure(
                lambda part: tf.TensorSpec((None, *part.shape[1:]), part.dtype), table
            )
            step = functools.partial(Scorer.score, self)
            function = tf.function(step, jit_compile=True, autograph=False)
            rows = tf.TensorSpec((None, self.width))
            self._compiled = function.get_concrete_function(rows, classes)
        fitting = _SCORES_AT_ONCE // (len(table.bias) * self.cost_per_score)
        # XLA compiles once for each size, so there is one, which for few rows is a power of two.
        size = int(
            np.clip(fitting, 1, np.clip(1 << (len(features) - 1).bit_length(), *_ROWS_AT_ONCE))
        )
        for place, block in chunks(features, size):
            check_finite(block, "features", place.start)
            spare = size - len(block)
            padded = np.pad(block, ((0, spare), (0, 0))) if spare else block
            results = self._compiled(tf.constant(padded), table)
            yield Scored(place, *(result.numpy()[: len(block)] for result in results))
