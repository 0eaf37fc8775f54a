"""Why one class won: the attributes that most favour it over another."""

import numpy as np
import pandas as pd
import tensorflow as tf

from common.base import PrototypeModel
from common.scoring.table import Embedded, Variants


def explanation(model: PrototypeModel, row: np.ndarray) -> pd.DataFrame:
    """For features `[1, width]`, each attribute's support for the winner over the runner-up."""
    pair = np.argsort(-next(model.scorer.blocks(row)).scores[0], kind="stable")[:2]
    values, columns = model.classes.attributes[pair], np.arange(model.classes.attributes.shape[1])
    support = supports(model, model.embed(tf.constant(row)), pair[None], columns[None])[0]
    table = pd.DataFrame(
        np.c_[support / model.calibrator.temperature.numpy(), values.T],
        pd.Index(model.classes.attribute_names, name="attribute"),
        ["support", *(model.classes.names[label] for label in pair)],
    )
    return table.iloc[np.argsort(-support, kind="stable")]


def supports(
    model: PrototypeModel, rows: Embedded, pairs: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """`[n, k]`: how much of the first class's lead is lost if a pair swaps one attribute.

    Args:
        rows: n of them.
        pairs: `[n, 2]`, two labels for each row.
        columns: `[n, k]`, the attributes to swap for each.
    """
    values, count = model.classes.attributes[pairs], columns.shape[1] + 1  # The first swaps none.
    swapped = np.pad(columns, ((0, 0), (1, 0)), constant_values=-1)[:, None, :, None]
    is_swapped = swapped == np.arange(values.shape[-1])
    trials = np.where(is_swapped, values[:, ::-1, None], values[:, :, None])
    labels, own = pairs.repeat(count), np.arange(len(pairs))
    table = model.class_table(variants=Variants(labels, trials.reshape(len(labels), -1)))
    scores = model.score_points(rows, table).numpy()[:, len(model.classes) :]
    lead = np.subtract(*scores.reshape(len(own), len(own), 2, count)[own, own].swapaxes(0, 1))
    return lead[:, :1] - lead[:, 1:]
