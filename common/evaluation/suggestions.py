"""The rows most worth a label: each is like many doubtful rows that no earlier one is like."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import special

from common.data.hashes import row_hashes
from common.errors import InputError
from common.layers.geometry import squared_distances
from common.limits import check_limit
from common.scoring.scorer import Scorer

_POOL = 3_000  # rows among which it chooses, at most, unless more are asked for
_NEIGHBOURS = 10  # The distance to the tenth nearest row sets what counts as alike.


class Pool(NamedTuple):
    """A sample that favours doubtful rows, by priority sampling (Duffield et al., 2007)."""

    places: np.ndarray
    features: np.ndarray
    winners: np.ndarray
    chances: np.ndarray
    doubts: np.ndarray  # one less the lead of the winner's probability
    priorities: np.ndarray


def suggestions(
    scorer: Scorer, blocks: Iterable[Any], count: int, labelled: np.ndarray, names: Sequence[str]
) -> pd.DataFrame:
    """`input`, `class` and `probability`, best first. Rows with `labelled` hashes are left out."""
    if count < 1:
        raise InputError(f"count must be at least 1. Received {count}.")
    check_limit("suggestions", count)
    pool, bar = _pool(scorer, blocks, max(_POOL, 2 * count), labelled)
    points = scorer.embed(tf.constant(pool.features)).points
    squares = squared_distances(points, points, scorer.head.cosine.value).numpy()
    chosen = cover(squares, np.maximum(pool.doubts, bar), count)
    return pd.DataFrame(
        {
            "input": pool.places[chosen],
            "class": np.array(names, object)[pool.winners[chosen]],
            "probability": pool.chances[chosen],
        }
    )


def cover(squares: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Greedily, the rows that add most to the weighted likeness of all rows to a chosen one."""
    if not len(weights):
        return np.zeros(0, int)
    nearest = min(_NEIGHBOURS, len(weights) - 1)
    width = np.median(np.partition(squares, nearest, axis=1)[:, nearest]) + 1e-12
    uncovered, chosen = np.exp(-squares / np.float32(width)), list[int]()
    weights = weights.astype(np.float32)
    for _ in range(min(count, len(weights))):
        gains = uncovered @ weights
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        uncovered -= uncovered[chosen[-1]].copy()
        np.maximum(uncovered, 0, out=uncovered)
    return np.array(chosen)


def _pool(
    scorer: Scorer, blocks: Iterable[Any], size: int, labelled: np.ndarray
) -> tuple[Pool, float]:
    """From one pass. A row that stays stands for others, as if its doubt were at least the bar."""
    table, done, bar = scorer.class_table(), 0, 0.0
    none = np.zeros(0, int)
    parts = [Pool(none, np.zeros((0, scorer.width), np.float32), none, *np.zeros((3, 0)))]

    def pruned() -> Pool:
        nonlocal bar
        every = Pool(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.unique(-every.priorities, return_index=True)[1]  # Copies count once.
        bar = every.priorities[order[size]] if len(order) > size else bar
        return Pool(*(field[order[:size]] for field in every))

    for features in blocks:
        for place, scores, _ in scorer.blocks(features, table):
            rows = np.asarray(features[place], np.float32)
            hashes, chances = row_hashes(rows), special.softmax(scores.astype(float), axis=1)
            second, first = np.partition(chances, -2, axis=1)[:, -2:].T
            doubts = np.maximum(1 - (first - second), 1e-9).round(3) + 1e-6
            priorities = doubts * 2.0**64 / (hashes + 1.0)
            places = done + np.arange(place.start, place.stop)
            found = Pool(places, rows, scores.argmax(axis=1), first, doubts, priorities)
            is_kept = (priorities > bar) & ~np.isin(hashes, labelled)
            parts.append(Pool(*(field[is_kept] for field in found)))
            if sum(len(part.places) for part in parts) > 2 * size:
                parts = [pruned()]
        done += len(features)
    return pruned(), bar
