"""Training rows that would mislead a fit: copies, and rows with a wild value."""

import logging
from collections.abc import Sequence

import numpy as np

from common.data.arrays import CHUNK_VALUES, Features, chunks
from common.data.dataset import Rows
from common.data.hashes import row_hashes
from common.errors import counted, listing

_TAIL, _LEAST_ROWS = 0.005, 20  # A column's usual range lacks this share at each end.
_RANGES = 10  # how far outside it a value must lie, to be wild
_log = logging.getLogger("gzsl")


def sound_rows(rows: Rows, headers: Sequence[str] | None = None) -> np.ndarray:
    """The numbers of all but the copies and the wild rows. Those are named."""
    keys = row_hashes(rows.features) + np.asarray(rows.labels).astype(np.uint64)
    kept = np.sort(np.unique(keys, return_index=True)[1])
    rows = rows if len(kept) == len(rows) else rows.take(kept)
    wild = wild_cells(rows)
    if not wild:
        return kept
    cells = (
        f"{rows.features[row][column]:g} in {headers[column] if headers else f'column {column}'}"
        f" of row {kept[row]}"
        for row, column in wild.items()
    )
    _log.warning(
        "Left out %s with a wild value, counting from 0: %s.",
        *(counted(len(wild), "training row"), listing(cells)),
    )
    return np.delete(kept, list(wild))


def wild_cells(rows: Rows) -> dict[int, int]:
    """The column of a wild value in each row that has one.

    Where half a class's rows have such values, they are what marks that class, and are not wild.
    """
    if len(rows) < _LEAST_ROWS:
        return {}
    low, high = _bounds(rows.features)
    found = {}
    for place, block in chunks(rows.features):
        is_out = (block < low) | (block > high)
        for row in np.flatnonzero(is_out.any(axis=1)).tolist():
            found[place.start + row] = int(is_out[row].argmax())
    counts = np.bincount(rows.labels)
    shares = np.bincount(rows.labels[list(found)], minlength=len(counts)) / np.maximum(counts, 1)
    return {row: column for row, column in found.items() if shares[rows.labels[row]] < 0.5}


def _bounds(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """A column that is nearly always the same is judged on the scale of the others."""
    step = 1 + features.shape[0] * features.shape[1] // (2 * CHUNK_VALUES)
    ordered = np.sort(np.array(features[::step].T, np.float32, order="C"))
    spared = int(np.ceil(_TAIL * ordered.shape[1]))
    low, high = ordered[:, spared], ordered[:, -1 - spared]
    spans = (high - low)[high > low]
    room = _RANGES * np.maximum(high - low, np.median(spans) if len(spans) else np.inf)
    return low - room, high + room
