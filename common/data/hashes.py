"""Hashes by which a model knows rows that it was given, without keeping them."""

import numpy as np

from common.data.arrays import Features, chunks

_REMEMBERED_VALUES = 2**25
_CACHED_VALUES = 2**17  # A block of this many stays in the processor's cache.


def row_hashes(features: Features, rounded: bool = False) -> np.ndarray:
    """`[rows]`. If `rounded`, they survive a file's rounding to about three digits."""
    multipliers = np.random.default_rng(0).integers(2**64, size=features.shape[1], dtype=np.uint64)
    hashes = [np.zeros(0, np.uint64)]
    for _, block in chunks(features, max(1, _CACHED_VALUES // features.shape[1])):
        bits = (block + np.float32(0)).view(np.uint32)  # no -0.0
        hashes.append(((bits + 2**15) >> 16 if rounded else bits).astype(np.uint64) @ multipliers)
    return np.concatenate(hashes)


def pile_hashes(features: Features) -> np.ndarray:
    return np.concatenate([row_hashes(features), row_hashes(features, rounded=True)])


def shares_rows(pile: np.ndarray, features: Features) -> bool:
    """Whether some of these rows are among those that have the `pile_hashes`.

    One exact copy shows it. Rounded rows can match by chance, so they show it only if rounding
    tells all these rows apart, and a tenth of the smaller set matches.
    """
    exact, rounded = (np.unique(row_hashes(features, rounded)) for rounded in (False, True))
    matches, smaller = np.isin(rounded, pile).sum(), min(len(rounded), len(pile) / 2)
    is_copy = len(rounded) == len(exact) and matches >= max(1, smaller / 10)
    return bool(is_copy or np.isin(exact, pile).any())


def remembered(hashes: np.ndarray, features: Features) -> np.ndarray:
    """`hashes` and those of `features`: of all the rows, or of an even sample of very many."""
    most = min(_REMEMBERED_VALUES // features.shape[1], 100_000)
    return np.union1d(hashes, row_hashes(features[:: len(features) // most + 1]))
