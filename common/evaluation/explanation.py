"""Why one class won: its lead over another, by conjunct and by attribute or reading."""

import numpy as np
import pandas as pd
import tensorflow as tf

from common.base import PrototypeModel
from common.scoring.table import Embedded, Variants

REST = "(the rest)"


def explanation(model: PrototypeModel, row: np.ndarray) -> pd.DataFrame:
    """For features `[1, width]`. See `ZeroShotModel.explain`."""
    rows, classes = model.embed(tf.constant(row)), model.classes
    table, pair = (
        model.class_table(),
        np.argsort(-next(model.scorer.blocks(row)).scores[0], kind="stable")[:2],
    )
    parts = model.score_parts(rows, table)
    leads = pd.Series(
        {name: float(part[0, pair[0]] - part[0, pair[1]]) for name, part in parts.items()}
    )
    shares = pd.DataFrame(0.0, [], leads.index)
    if classes.has_attributes and model.trained.any():
        found = supports(model, rows, pair[None], np.arange(len(classes.attribute_names))[None])
        shares = pd.DataFrame(
            {name: part[0] for name, part in found.items()}, classes.attribute_names
        )
    values = pd.DataFrame(
        classes.attributes[pair, : len(shares)].T, shares.index, np.array(classes.names)[pair]
    )
    shares = shares.add(model.fact_supports(rows, table, pair), fill_value=0)[leads.index].fillna(0)
    shares.loc[REST] = leads - shares.sum()
    shares /= float(model.calibrator.temperature.numpy())
    whole = pd.concat([shares.sum(axis=1).rename("support"), values, shares], axis=1)
    return whole.rename_axis("attribute").iloc[
        np.argsort(-whole.iloc[:, 0].to_numpy(), kind="stable")
    ]


def supports(
    model: PrototypeModel, rows: Embedded, pairs: np.ndarray, columns: np.ndarray
) -> dict[str, np.ndarray]:
    """`[n, k]` for each conjunct: half of what its lead loses if a pair swaps one attribute.

    Swapping them all would turn the lead around, and so lose it twice.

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
    found = {}
    for name, part in model.score_parts(rows, table).items():
        scores = part.numpy()[:, len(model.classes) :].reshape(len(own), len(own), 2, count)
        lead = np.subtract(*scores[own, own].swapaxes(0, 1))
        found[name] = (lead[:, :1] - lead[:, 1:]) / 2
    return found
