"""Why one class won: the attributes that most favour it over the runner-up."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from common.scoring import Scorer


def attribute_support(model: Scorer, row: np.ndarray) -> pd.DataFrame:
    """For features `[1, width]`, how much of the lead is lost if the two swap each attribute."""
    pair = np.argsort(-model.predict(row)[0], kind="stable")[:2]
    values, point = model.classes.attributes[pair], model.embed(row)
    swapped = np.eye(values.shape[1] + 1, values.shape[1], k=-1, dtype=bool)  # the first swaps none
    winner, runner_up = (
        model.affinity(
            point, model.place(np.where(swapped, other, own), np.full(len(swapped), label))
        )
        for label, own, other in zip(pair, values, values[::-1], strict=True)
    )
    lead = np.ravel(winner - runner_up) / (
        model.calibration.temperature if model.calibration else 1
    )
    table = pd.DataFrame(
        np.c_[lead[0] - lead[1:], values.T],
        pd.Index(model.classes.attribute_names, name="attribute"),
        ["support", *(model.classes.names[label] for label in pair)],
    )
    return table.iloc[np.argsort(lead[1:], kind="stable")]
