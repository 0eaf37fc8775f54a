"""Why one class won: the attributes that most favour it over the runner-up."""

from typing import Any

import numpy as np
import pandas as pd


def attribute_support(model: Any, row: np.ndarray) -> pd.DataFrame:
    """For features `[1, width]`, how much of the lead is lost if the two swap each attribute."""
    pair = np.argsort(-model.predict(row)[0], kind="stable")[:2]
    values, point = model.classes.attributes[pair], model.embed_examples(row)
    swapped = np.eye(values.shape[1] + 1, values.shape[1], k=-1, dtype=bool)  # the first swaps none

    def scores(label: int, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        labels = np.full(len(swapped), label)
        priors = model.embed_classes(model.describe(np.where(swapped, other, own), labels))
        return np.ravel(model.compare(point, model.head.posterior(priors, labels)))

    lead = scores(pair[0], *values) - scores(pair[1], *values[::-1])
    lead /= model.calibrator.temperature.numpy()
    table = pd.DataFrame(
        np.c_[lead[0] - lead[1:], values.T],
        pd.Index(model.classes.attribute_names, name="attribute"),
        ["support", *(model.classes.names[label] for label in pair)],
    )
    return table.iloc[np.argsort(lead[1:], kind="stable")]
