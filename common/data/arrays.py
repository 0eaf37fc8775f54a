"""Checks and conversions for the arrays that users hand in."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from common.errors import InputError
from common.limits import check_limit

CHUNK_VALUES = 2**23
LARGEST = 1e15  # Sums of squares of such values still fit in float32.


class Selection:
    """Some rows of a memory-mapped array, read only when indexed."""

    ndim = 2

    def __init__(self, source: np.ndarray, rows: np.ndarray) -> None:
        self.source, self.rows = source, rows
        self.shape = (len(rows), source.shape[1])
        self.dtype = source.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.source[self.rows[index]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


class Traced(np.ndarray):
    """Features that know what made them, so that a model fitted on them knows it too.

    A selection of their rows does as well. Anything computed from them is a plain array.
    """

    made_by: Any = None

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        index = index if isinstance(index, tuple) else (index,)
        if np.ndim(part) == 2 and all(isinstance(i, slice) and i == slice(None) for i in index[1:]):
            return traced(part, self.made_by)
        return np.asarray(part) if isinstance(part, Traced) else part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def traced(features: Any, source: Any) -> Any:
    """A memory-mapped file, or a selection from one, keeps its type."""
    features = features if isinstance(features, np.memmap | Selection) else features.view(Traced)
    features.made_by = source
    return features


type Features = np.ndarray | Selection


def take(features: Features, rows: np.ndarray) -> Features:
    """`features[rows]`, without loading a memory-mapped file."""
    if isinstance(features, Selection):
        return Selection(features.source, features.rows[rows])
    return Selection(features, rows) if isinstance(features, np.memmap) else features[rows]


def chunks(features: Features, size: int | None = None) -> Iterator[tuple[slice, np.ndarray]]:
    """Consecutive blocks of rows as float32, each with its place in the whole."""
    size = size or max(1, CHUNK_VALUES // features.shape[1])
    for start in range(0, len(features), size):
        place = slice(start, min(start + size, len(features)))
        with np.errstate(over="ignore", invalid="ignore"):
            block = np.ascontiguousarray(features[place], np.float32)
        yield place, block


def as_matrix(values: Any, what: str) -> Features:
    """`values` as `[rows, columns]` of real numbers. One vector is one row."""
    if not isinstance(values, np.memmap | Selection):
        try:
            values = np.asarray(values)
            values = values.astype(float) if values.dtype == object else values
        except (TypeError, ValueError) as error:
            raise InputError(f"{what} must be a table of numbers ({error}).") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} must be real numbers. Received values of type {values.dtype}.")
    if values.ndim == 1:
        values = values[None]
    if values.ndim != 2 or not values.shape[1]:
        raise InputError(f"{what} must have the shape [rows, columns]. Received {values.shape}.")
    return values


def as_features(values: Any, what: str = "features") -> Features:
    """A matrix of features, within the limits and finite throughout."""
    features = as_matrix(values, what)
    check_limit("rows", len(features))
    check_limit("features per row", features.shape[1])
    for place, block in chunks(features):
        check_finite(block, what, place.start)
    return features


def check_finite(block: np.ndarray, what: str, first_row: int = 0) -> None:
    if block.size and not (float(block.min()) > -LARGEST and float(block.max()) < LARGEST):
        row, column = np.argwhere(~(np.abs(block, dtype=float) < LARGEST))[0]
        raise InputError(
            f"{what} must be finite and below {LARGEST:g}. Row {first_row + row}, "
            f"column {column} (counting from 0) is {block[row, column]}."
        )


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at length one. A zero row stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
