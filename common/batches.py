"""Getting rows into and out of `tf.data`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from common.arrays import CHUNK_VALUES
from common.data.dataset import Rows
from common.errors import InputError
from common.limits import check_memory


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

    signature = (tf.TensorSpec((None, width), tf.float32), tf.TensorSpec((None,), tf.int32))
    batches = tf.data.Dataset.from_generator(blocks, output_signature=signature).rebatch(size)
    return prefetched(batches.apply(tf.data.experimental.assert_cardinality(-(-len(rows) // size))))


def prefetched(batches: tf.data.Dataset) -> tf.data.Dataset:
    """Without tf.data's autotuner, for whose thread the end of an epoch can wait for seconds."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return batches.prefetch(4).with_options(options)


def gathered(batches: tf.data.Dataset, steps: int | None) -> tuple[np.ndarray, np.ndarray]:
    """One pass over batches of (features, labels), as two arrays."""
    spec = batches.element_spec
    if not isinstance(spec, tuple) or len(spec) != 2 or spec[0].shape.rank not in (2, None):
        raise InputError(f"A tf.data.Dataset must give batches of (features, labels), not {spec}.")
    if batches.cardinality() == tf.data.INFINITE_CARDINALITY:
        if steps is None:
            raise InputError("An endless tf.data.Dataset needs a number of steps.")
        batches = batches.take(steps)
    parts: list[Any] = list(batches.as_numpy_iterator())
    if not parts:
        raise InputError("The tf.data.Dataset is empty.")
    check_memory("Gathering the tf.data.Dataset", sum(features.nbytes for features, _ in parts))
    features, labels = map(np.concatenate, zip(*parts, strict=True))
    return features, labels
