"""What a fitted model says of rows: scores, classes, reasons and figures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd

from common.errors import InputError
from common.evaluation import scoring
from common.evaluation.explanation import explanation
from common.evaluation.ranking import rank_batches
from common.evaluation.scoring import ClassTable
from common.limits import check_memory
from common.readers import inputs


class Predicting(keras.Model):
    """A part of `ZeroShotModel`."""

    def score_batches(self, x: Any, table: ClassTable | None = None) -> Iterator[scoring.Scored]:
        """Calibrated scores a block of rows at a time, in bounded memory."""
        return self._scorer.blocks(self.read_features(x), table or self.class_table())

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = 0,
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Calibrated scores `[rows, classes]`. Their softmax is each class's probability."""
        features = self.read_features(x, steps, batch_size)
        check_memory("A score for every row and class", 4 * len(features) * len(self.classes))
        scores = np.empty((len(features), len(self.classes)), np.float32)
        listeners = keras.callbacks.CallbackList(callbacks, model=self)
        listeners.on_predict_begin()
        for number, (place, block, _) in enumerate(self.score_batches(features)):
            scores[place] = block
            listeners.on_predict_batch_end(number, {"outputs": block})
        listeners.on_predict_end()
        return scores

    def predict_on_batch(self, x: Any) -> np.ndarray:
        return self.predict(x)

    def classify(self, x: Any, top_k: int = 1, among: str | Sequence[str] = "all") -> pd.DataFrame:
        """Each row's likeliest classes, as `input`, `rank`, `class`, `probability` and `known`."""
        return pd.concat(rank_batches(self, [x], top_k, among), ignore_index=True)

    def explain(self, x: Any) -> pd.DataFrame:
        """Which attributes favour the winner over the runner-up for one row, strongest first.

        An attribute's `support` is how much of the winner's lead is lost when the two classes
        swap their values of it. The other two columns, named after the classes, are those values.
        """
        features = np.asarray(self.read_features(x), np.float32)
        if not self.classes.has_attributes or not self.trained.any():
            raise InputError("explain weighs attributes, and this model has learnt from none.")
        if len(features) != 1:
            raise InputError(f"explain takes one row. Received {len(features)}.")
        return explanation(self, features)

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
        """The figures in `metrics_names`, as fractions. `loss` is the cross-entropy."""
        self.require_fitted()
        inputs.refuse_weights(sample_weight)
        if not isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = keras.callbacks.CallbackList(callbacks, model=self)
        callbacks.on_test_begin()
        self.reset_metrics()
        rows = self.read_rows(x, y, steps, batch_size)
        figures: dict[str, Any] = scoring.evaluate_rows(self, rows).figures
        for metric in super().metrics:
            if metric.name == "compile_metrics":
                figures |= {name: float(value) for name, value in metric.result().items()}
        if self.transductive or len(self.pile_hashes):
            figures["transductive"] = self.has_met(rows.features)
        callbacks.on_test_end(figures)
        return figures if return_dict else list(figures.values())

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        return self.evaluate(x, y, sample_weight=sample_weight, return_dict=return_dict)

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        compiled = [metric for metric in super().metrics if metric.name == "compile_metrics"]
        return [scoring.named_figures(), *compiled]

    @property
    def metrics_names(self) -> list[str]:
        others = [name for metric in self.metrics[1:] if metric.built for name in metric.result()]
        marks = ["transductive"] if self.transductive or len(self.pile_hashes) else []
        return [*scoring.EVALUATED, *others, *marks]

    def reset_metrics(self) -> None:
        for metric in filter(None, [*super().metrics, self.fitter.terms]):
            metric.reset_state()

    def get_metrics_result(self) -> dict[str, Any]:
        """The training logs. Metrics given to `compile` need scores, which only `evaluate` has."""
        return self.fitter.terms.result() if self.fitter.terms else {}
