"""Why one class won: the attributes that most favour it over another."""

from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf


def explanation(model: Any, row: np.ndarray) -> pd.DataFrame:
    """For features `[1, width]`, each attribute's support for the winner over the runner-up."""
    pair = np.argsort(-model.predict(row)[0], kind="stable")[:2]
    values, columns = model.classes.attributes[pair], np.arange(model.classes.attributes.shape[1])
    support = supports(model, model.embed_examples(row), pair[None], columns[None])[0]
    table = pd.DataFrame(
        np.c_[support / model.calibrator.temperature.numpy(), values.T],
        pd.Index(model.classes.attribute_names, name="attribute"),
        ["support", *(model.classes.names[label] for label in pair)],
    )
    return table.iloc[np.argsort(-support, kind="stable")]


def supports(model: Any, points: tf.Tensor, pairs: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`[n, k]`: how much of the first class's lead is lost if a pair swaps one attribute.

    Args:
        points: `[n, units]`.
        pairs: `[n, 2]`, two labels for each point.
        columns: `[n, k]`, the attributes to swap for each.
    """
    values, count = model.classes.attributes[pairs], columns.shape[1] + 1  # The first swaps none.
    swapped = np.pad(columns, ((0, 0), (1, 0)), constant_values=-1)[:, None, :, None]
    is_swapped = swapped == np.arange(values.shape[-1])
    trials = np.where(is_swapped, values[:, ::-1, None], values[:, :, None])
    labels = pairs.repeat(count)
    priors = model.embed_classes(model.describe(trials.reshape(len(labels), -1), labels))
    prototypes = tf.split(model.head.posterior(priors, labels), len(pairs))
    scores = [model.compare(points[n : n + 1], own) for n, own in enumerate(prototypes)]
    lead = np.subtract(*np.reshape(scores, (len(pairs), 2, count)).swapaxes(0, 1))
    return lead[:, :1] - lead[:, 1:]
