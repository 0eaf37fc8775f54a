"""From scores to the table that `classify` and `predict` give."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from common.base import PrototypeModel
from common.errors import InputError


def rank_batches(
    model: PrototypeModel, parts: Iterable[Any], top_k: int, among: str | Sequence[str]
) -> Iterator[pd.DataFrame]:
    """`classify` for a stream of feature tables, whose rows are numbered throughout."""
    table = model.class_table()
    if not isinstance(among, str):
        candidates = np.unique([model.classes.index[str(name)] for name in among]).astype(int)
    elif among in ("all", "unseen"):
        candidates = np.flatnonzero(~model.seen | (among == "all"))
    else:
        raise InputError(f"among must be 'all', 'unseen' or a list of names. Received {among!r}.")
    if not len(candidates):
        raise InputError("No class competes: the list is empty, or the model has no unseen one.")
    columns = slice(None) if len(candidates) == len(model.classes) else candidates
    blocks = (block for x in parts for block in model.scorer.blocks(x, table))
    names = np.array(model.classes.names, object)[columns]
    return ranked(((scores[:, columns], known) for _, scores, known in blocks), names, top_k)


def ranked(
    blocks: Iterable[tuple[np.ndarray, np.ndarray]], names: np.ndarray, top_k: int
) -> Iterator[pd.DataFrame]:
    """From blocks of scores `[rows, names]`, each with whether its rows are known."""
    if top_k < 1:
        raise InputError(f"top_k must be at least 1. Received {top_k}.")
    top_k, done = min(top_k, len(names)), 0
    for scores, known in blocks:
        best = tf.math.top_k(scores, top_k)
        chances = tf.exp(best.values - tf.reduce_logsumexp(scores, axis=1, keepdims=True))
        yield pd.DataFrame(
            {
                "input": np.arange(done, done + len(scores)).repeat(top_k),
                "rank": np.tile(np.arange(1, top_k + 1), len(scores)),
                "class": names[best.indices.numpy().ravel()],
                "probability": chances.numpy().ravel(),
                "known": known.repeat(top_k),
            }
        )
        done += len(scores)
