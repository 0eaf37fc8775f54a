"""A sample of the training rows that depends on their content alone.

No seed, no order of rows, columns or classes, and no constant column changes it.
"""

from typing import NamedTuple

import numpy as np

from common.data.arrays import Features, chunks
from common.data.dataset import Rows

_ROWS, _LEAST_ROWS = 8_000, 5  # in the sample at most, unless a class would have fewer
_CACHED_VALUES = 2**16  # A block of this many stays in the processor's cache.


class Survey(NamedTuple):
    """What one looks at before fitting."""

    lowest: np.ndarray  # [columns]
    varies: np.ndarray  # [columns]
    sample: Rows  # in memory, a class at a time, in an order that follows from their content
    hashes: np.ndarray  # [sample], the same for equal rows

    @classmethod
    def of(cls, rows: Rows) -> Survey:
        width = rows.features.shape[1]
        if not len(rows):
            nothing = Rows(np.zeros((0, width), np.float32), rows.labels)
            return cls(np.full(width, -np.inf), np.ones(width, bool), nothing, np.zeros(0, "u4"))
        lowest, varies, hashes = _content(rows.features)
        _, classes = np.unique(rows.labels, return_inverse=True)
        order = np.lexsort((hashes, classes, np.bincount(classes, hashes)[classes] % 1_000_003))
        ranks = ranks_in_runs(classes[order])
        each = max(np.searchsorted(np.bincount(ranks).cumsum(), _ROWS, side="right"), _LEAST_ROWS)
        kept = order[ranks < each]
        sample = Rows(np.asarray(rows.features[kept], np.float32), np.asarray(rows.labels)[kept])
        return cls(lowest, varies, sample, hashes[kept])

    @property
    def classes(self) -> np.ndarray:
        """The sample's labels, in its order."""
        return self.sample.labels[ranks_in_runs(self.sample.labels) == 0]


def ranks_in_runs(labels: np.ndarray) -> np.ndarray:
    """Numbers each run of equal labels from 0."""
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    return np.arange(len(labels)) - np.repeat(starts, np.diff(starts, append=len(labels)))


def _content(features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's lowest value and whether it varies, and a hash of each row.

    A column weighs in the hash by its own content, and not by its place.
    """
    size, width = max(1, _CACHED_VALUES // features.shape[1]), features.shape[1]
    lowest, highest = np.full(width, np.inf, "f4"), np.full(width, -np.inf, "f4")
    weights = np.zeros(width, np.uint32)
    for _, block in chunks(features, size):
        lowest, highest = np.minimum(lowest, block.min(0)), np.maximum(highest, block.max(0))
        weights += _mixed(block).sum(axis=0, dtype=np.uint32)
    varies = highest > lowest
    weights = (weights | 1) * varies
    hashes = [(_mixed(b) * weights).sum(axis=1, dtype=np.uint32) for _, b in chunks(features, size)]
    return lowest, varies, np.concatenate(hashes)


def _mixed(block: np.ndarray) -> np.ndarray:
    """A float's bits, of which the low ones are often zero, spread over all 32."""
    bits = (block + np.float32(0)).view(np.uint32)  # no -0.0
    bits ^= bits >> 16
    bits *= np.uint32(0x9E3779B1)
    return bits ^ (bits >> 15)
