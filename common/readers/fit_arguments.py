"""The rows and batches among the arguments of Keras's `fit`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from common.data.dataset import Rows
from common.errors import InputError
from common.evaluation.folds import last_of_each_class
from common.readers import batches


class Given(NamedTuple):
    rows: Rows
    validation: Rows | None
    batch_size: int | None
    stream: Any  # the user's own batches, if they can be repeated
    stream_labels: Any  # as those spell them

    @property
    def validation_arrays(self) -> Any:
        return self.validation and (np.asarray(self.validation.features), self.validation.labels)


def read_arguments(
    read: Callable[..., Rows],
    x: Any,
    y: Any,
    batch_size: int | None,
    validation_data: Any,
    validation_split: float,
    options: dict[str, Any],
) -> Given:
    """Takes from `options` those that concern the validation data."""
    stream = x if isinstance(x, batches.REPEATABLE) else None
    if isinstance(x, batches.BATCHED):
        gathered = batches.first_batches(x, options.get("steps_per_epoch"), whole=True)
        x, y, batch_size = (
            batches.features_of(gathered),
            batches.labels_of(gathered),
            len(gathered[0][0]),
        )
    rows, validation = read(x, y), None
    if validation_data is not None:
        is_batched = isinstance(validation_data, batches.BATCHED)
        pair = (validation_data, None) if is_batched else validation_data[:2]
        size = options.pop("validation_batch_size", None) or batch_size
        validation = read(*pair, options.pop("validation_steps", None), size)
    elif validation_split:
        if stream is not None or not 0 < validation_split < 1:
            raise InputError("validation_split must lie between 0 and 1, and needs arrays.")
        rows, validation = map(rows.take, last_of_each_class(rows.labels, validation_split))
    return Given(rows, validation, batch_size, stream, y)
