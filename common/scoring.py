"""A fitted zero-shot model at work: scores, predictions, figures, new classes and reasons."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import special

from common.alignment import in_column_order, in_row_order
from common.arrays import Features, as_features, as_matrix, check_finite, chunks
from common.batches import gathered
from common.calibration import Calibration
from common.classes import Classes
from common.data.dataset import Rows
from common.data.source import Source
from common.errors import InputError
from common.explanation import attribute_support
from common.limits import check_memory
from common.metrics import Verdicts, calibration_error
from common.training import ObjectiveModel

_SCORES_AT_ONCE = 2**23


class Scorer(ObjectiveModel):
    """Scores rows against classes: `compare(embed(features), class_table())`, then calibration.

    Attributes:
        classes: The classes, in the order of the scores' columns.
        seen: `[classes]`, whether each had training rows.
        calibration: The offset and temperature, once fitted.
        source: Where the training features came from.
        transductive: Whether training saw unlabelled rows.
    """

    def __init__(self, classes: Classes, source: Source | None, seed: int, **kwargs: Any) -> None:
        if not isinstance(classes, Classes):
            raise InputError(
                f"classes must be a Classes, such as data.classes. Received {type(classes)}."
            )
        super().__init__(seed, **kwargs)
        self.classes = classes
        self.source = source or Source()
        self.seen = np.zeros(len(classes), bool)
        self.width = 0
        self.calibration: Calibration | None = None
        self.transductive = False
        self._compiled_score: Any = None

    def embed(self, features: tf.Tensor) -> tf.Tensor:
        """Features `[rows, width]` as points `[rows, units]`."""
        raise NotImplementedError

    def place(self, attributes: np.ndarray, labels: np.ndarray) -> tf.Tensor:
        """The points `[n, units]` of the classes `labels`, were these their attributes."""
        raise NotImplementedError

    def class_table(self) -> tuple[tf.Tensor, tf.Tensor]:
        """A vector `[classes, units]` and a bias `[classes]` for each class."""
        raise NotImplementedError

    def compare(self, points: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
        """`[rows, classes]`: higher where a point suits a class's vector better."""
        return tf.matmul(points, vectors, transpose_b=True)

    def describe_classes(self) -> None:
        """Derives whatever the model keeps for each class, after `classes` has changed."""

    def settle(self) -> None:
        """Brings whatever is fitted after training up to date with the weights."""

    @property
    def cost_per_score(self) -> int:
        """How many values `compare` holds in memory for each score."""
        return 1

    def calibrated_table(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The arguments of `score`, which one computation can serve for any number of rows."""
        self.require_fitted()
        with tf.init_scope():
            self.settle()
        calibration = self.calibration or Calibration()
        vectors, bias = self.class_table()
        offsets = np.float32(calibration.offset) * self.seen
        return vectors, bias - offsets, tf.constant(calibration.temperature, tf.float32)

    def score(
        self, features: tf.Tensor, vectors: tf.Tensor, bias: tf.Tensor, temperature: tf.Tensor
    ) -> tf.Tensor:
        return (self.compare(self.embed(features), vectors) + bias) / temperature

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self.score(tf.cast(features, tf.float32), *self.calibrated_table())

    def require_fitted(self) -> None:
        if not self.seen.any():
            raise InputError("The model has seen no data. Call fit(features, labels) first.")

    def as_inputs(self, values: Any) -> Features:
        """`values` as rows of this model's features. A data frame is matched by header."""
        self.require_fitted()
        values = in_column_order(values, self.source.feature_names, self.width, "feature")
        features = as_matrix(values, "features")
        if features.shape[1] != self.width:
            raise InputError(
                f"The input has {features.shape[1]} features per row, "
                f"and the model was trained on {self.width}."
            )
        return features

    def as_rows(self, x: Any, y: Any, steps: int | None = None) -> Rows:
        """Labelled rows from two arrays, or from a `tf.data.Dataset` of batches."""
        if isinstance(x, tf.data.Dataset):
            x, y = gathered(x, steps)
        elif y is None:
            raise InputError("Give features and labels, or a tf.data.Dataset of both.")
        labels = self.classes.encode(in_row_order(y, x, "labels"))
        return Rows(as_features(self.as_inputs(x) if self.width else x), labels)

    def score_batches(
        self, x: Any, batch_size: int | None = None, table: tuple[tf.Tensor, ...] | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Calibrated scores a block of rows at a time, in bounded memory, each with its place."""
        features = self.as_inputs(x)
        table = table or self.calibrated_table()
        if self._compiled_score is None:
            shapes = [(None, self.width), (None, table[0].shape[1]), (None,), ()]
            function = tf.function(self.score, jit_compile=True, autograph=False)
            self._compiled_score = function.get_concrete_function(*map(tf.TensorSpec, shapes))
        fitting = _SCORES_AT_ONCE // (len(self.classes) * self.cost_per_score)
        for place, block in chunks(features, batch_size or int(np.clip(fitting, 1, 2048))):
            check_finite(block, "features", place.start)
            # Sizes are rounded up to a power of two, as XLA compiles once for each.
            spare = min(1 << (len(block) - 1).bit_length(), batch_size or 2048) - len(block)
            padded = (
                np.pad(block, ((0, spare), (0, 0))) if spare and len(block) < fitting else block
            )
            yield place, self._compiled_score(tf.constant(padded), *table).numpy()[: len(block)]

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = 0,
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Calibrated scores `[rows, classes]`. Their softmax is each class's probability."""
        if isinstance(x, tf.data.Dataset | Iterator | keras.utils.PyDataset) or steps or callbacks:
            self.require_fitted()
            self.predict_function = None  # Its trace holds the classes and their calibration.
            return super().predict(x, batch_size, verbose, steps, callbacks)
        features = self.as_inputs(x)
        check_memory("A score for every row and class", 4 * len(features) * len(self.classes))
        scores = np.empty((len(features), len(self.classes)), np.float32)
        for place, block in self.score_batches(features, batch_size):
            scores[place] = block
        return scores

    def classify(self, x: Any, top_k: int = 1, among: str = "all") -> pd.DataFrame:
        """The likeliest classes of each row: columns `input`, `rank`, `class`, `probability`."""
        return pd.concat(self.rank_batches([x], top_k, among), ignore_index=True)

    def rank_batches(self, parts: Iterable[Any], top_k: int, among: str) -> Iterator[pd.DataFrame]:
        """`classify` for a stream of feature tables, whose rows are numbered throughout."""
        self.require_fitted()
        if among not in ("all", "unseen"):
            raise InputError(f"among must be 'all' or 'unseen'. Received {among!r}.")
        if top_k < 1:
            raise InputError(f"top_k must be at least 1. Received {top_k}.")
        candidates = np.flatnonzero(~self.seen | (among == "all"))
        if not len(candidates):
            raise InputError(
                "Every class of this model is seen, so there is no unseen one to name."
            )
        names = np.array(self.classes.names, object)[candidates]
        top_k = min(top_k, len(candidates))
        table, done = self.calibrated_table(), 0
        for _, scores in (block for x in parts for block in self.score_batches(x, table=table)):
            done += len(scores)
            scores = scores if among == "all" else scores.take(candidates, axis=1)
            best = tf.math.top_k(scores, top_k)
            chances = tf.exp(best.values - tf.reduce_logsumexp(scores, axis=1, keepdims=True))
            yield pd.DataFrame(
                {
                    "input": np.arange(done - len(scores), done).repeat(top_k),
                    "rank": np.tile(np.arange(1, top_k + 1), len(scores)),
                    "class": names[best.indices.numpy().ravel()],
                    "probability": chances.numpy().ravel(),
                }
            )

    def judge(self, rows: Rows) -> tuple[Verdicts, dict[str, float]]:
        """Scores `rows` once, and returns each row's verdict with all the figures."""
        if not len(rows):
            raise InputError("There are no rows to evaluate.")
        parts, confidences, surprise = [], [], 0.0
        for place, scores in self.score_batches(rows.features):
            labels, logs = rows.labels[place], special.log_softmax(scores, axis=1)
            parts.append(Verdicts.of(scores, labels, self.seen))
            confidences.append(np.exp(logs.max(axis=1)))
            surprise -= float(logs[np.arange(len(labels)), labels].sum())
            if self.compiled:
                self.compute_metrics(None, labels, np.exp(logs))
        verdicts = Verdicts.join(parts)
        error = calibration_error(
            np.concatenate(confidences), verdicts.predictions() == rows.labels
        )
        figures = {"loss": surprise / len(rows), **verdicts.figures(), "calibration_error": error}
        return verdicts, figures

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = 0,
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **_: Any,
    ) -> Any:
        """`loss` (the cross-entropy), then the figures of `common.metrics`, as fractions."""
        self.require_fitted()
        if sample_weight is not None:
            raise InputError("The figures weigh all classes equally, and take no sample_weight.")
        if not isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = keras.callbacks.CallbackList(callbacks, model=self)
        callbacks.on_test_begin()
        self.reset_metrics()
        figures = self.judge(self.as_rows(x, y, steps))[1]
        if self.compiled:
            others = super().get_metrics_result().items()
            figures |= {name: value for name, value in others if name not in self.terms.names}
        if self.transductive:
            figures["transductive"] = True
        callbacks.on_test_end(figures)
        return figures if return_dict else list(figures.values())

    def get_metrics_result(self) -> dict[str, Any]:
        """The training logs. Metrics given to `compile` need scores, which only `evaluate` has."""
        return self.terms.result() if self.built else {}

    def add_classes(
        self,
        names: Sequence[str],
        attributes: Any,
        parents: Mapping[str, str | Sequence[str]] | None = None,
    ) -> None:
        """Appends unseen classes. No weight changes, and neither do the other classes' scores.

        Args:
            names: The new classes.
            attributes: `[new classes, attributes]`, on the scale of the training attributes.
            parents: For some or all of the new classes, their parents in the model's graph.
        """
        self.require_fitted()
        self.settle()
        self.classes = self.classes.extended(names, attributes, parents)
        self.seen = np.pad(self.seen, (0, len(self.classes) - len(self.seen)))
        self.classes.warn_of_lookalikes(
            self.seen, among=[names] if isinstance(names, str) else names
        )
        self.describe_classes()
        self.train_function = self.predict_function = None

    def explain(self, x: Any) -> pd.DataFrame:
        """Which attributes favour the winner over the runner-up for one row, strongest first.

        An attribute's `support` is how much of the winner's lead is lost when the two classes
        swap their values of it. The other two columns, named after the classes, are those values.
        """
        features = np.asarray(self.as_inputs(x), np.float32)
        if len(features) != 1:
            raise InputError(f"explain takes one row. Received {len(features)}.")
        return attribute_support(self, features)

    def affinity(self, points: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        """`[rows, n]`: how well points suit the class points that `place` gives."""
        return self.compare(points, places)
