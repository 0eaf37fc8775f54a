"""Getting rows into and out of batches: `tf.data`, Keras's `PyDataset` and generators."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from common.data.arrays import CHUNK_VALUES
from common.data.dataset import Rows
from common.errors import InputError
from common.limits import check_memory

REPEATABLE = (tf.data.Dataset, keras.utils.PyDataset)
BATCHED = (*REPEATABLE, Iterator)


def _as_dataset(batches: Callable[[], Iterator[Any]], width: int) -> tf.data.Dataset:
    signature = (tf.TensorSpec((None, width), tf.float32), tf.TensorSpec((None,), tf.int32))
    return tf.data.Dataset.from_generator(batches, output_signature=signature)


def shuffled_batches(rows: Rows, size: int, order: Callable[[], np.ndarray]) -> tf.data.Dataset:
    """Batches of (features, labels), in the row order that `order` gives at each epoch's start.

    Rows are gathered a block at a time, so a memory-mapped file is never copied whole.
    """
    width = rows.features.shape[1]
    block = size * max(1, CHUNK_VALUES // (8 * size * width))

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        numbers = order()
        for start in range(0, len(rows), block):
            chosen = numbers[start : start + block]
            yield np.asarray(rows.features[chosen], np.float32), rows.labels[chosen]

    batches = _as_dataset(blocks, width).rebatch(size)
    return prefetched(batches.apply(tf.data.experimental.assert_cardinality(-(-len(rows) // size))))


def relabelled(source: Any, width: int, positions: dict[Any, int]) -> tf.data.Dataset:
    """The user's own batches, drawn afresh in each epoch, with their labels as `positions`.

    A row whose position is -1 is left out.
    """

    def batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for features, given in _each_batch(source):
            labels = np.array([positions[label] for label in np.ravel(given).tolist()], np.int32)
            yield np.asarray(features, np.float32)[labels >= 0], labels[labels >= 0]

    dataset, count = _as_dataset(batches, width), _length(source)
    return prefetched(
        dataset.apply(tf.data.experimental.assert_cardinality(count)) if count > 0 else dataset
    )


def prefetched(batches: tf.data.Dataset) -> tf.data.Dataset:
    """Without tf.data's autotuner, for whose thread the end of an epoch can wait for seconds."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return batches.prefetch(4).with_options(options)


def _length(source: Any) -> int:
    """The number of batches, or tf.data's code for an endless or an unknown one."""
    if isinstance(source, tf.data.Dataset):
        return int(source.cardinality())
    if isinstance(source, keras.utils.PyDataset):
        return source.num_batches or tf.data.INFINITE_CARDINALITY
    return tf.data.UNKNOWN_CARDINALITY


def _each_batch(source: Any) -> Iterator[Any]:
    if isinstance(source, keras.utils.PyDataset):
        source.on_epoch_begin()
        yield from (source[n] for n in itertools.islice(itertools.count(), source.num_batches))
        source.on_epoch_end()
    else:
        yield from source.as_numpy_iterator() if isinstance(source, tf.data.Dataset) else source


def all_batches(source: Any) -> Iterator[Any]:
    if _length(source) == tf.data.INFINITE_CARDINALITY:
        raise InputError("These batches never end.")
    return _each_batch(source)


def first_batches(source: Any, steps: int | None, whole: bool = False) -> list[Any]:
    """The first `steps` batches, or all. With `whole`, all of them wherever they can be counted."""
    length = _length(source)
    if length == tf.data.INFINITE_CARDINALITY and steps is None:
        raise InputError("Endless batches need a number of steps.")
    batches = list(itertools.islice(_each_batch(source), None if whole and length > 0 else steps))
    if not batches:
        raise InputError("There are no batches.")
    return batches


def features_of(batches: list[Any]) -> np.ndarray:
    """From batches of features, or of (features, labels)."""
    parts = [np.asarray(b[0] if isinstance(b, tuple) else b) for b in batches]
    if parts[0].ndim != 2:
        raise InputError(f"A batch of features must be [rows, width]. Received {parts[0].shape}.")
    check_memory("Gathering the batches", sum(part.nbytes for part in parts))
    return np.concatenate(parts)


def labels_of(batches: list[Any]) -> np.ndarray:
    if not isinstance(batches[0], tuple) or len(batches[0]) != 2:
        raise InputError("Each batch must be a pair: (features, labels).")
    labels = np.concatenate([np.ravel(labels) for _, labels in batches])
    return labels.view(type(batches[0][1])) if isinstance(batches[0][1], np.ndarray) else labels
