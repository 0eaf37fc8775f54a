"""Format 1 kept outside its variables what the head and the calibrator now hold."""

from typing import Any

import numpy as np

from common.base import PrototypeModel
from common.layers.state import states_of

COUNT = 30  # It did not keep how many rows a seen class had, so each gets this many.


def restore(model: PrototypeModel, values: dict[str, np.ndarray]) -> None:
    model.epochs_done.assign(values["epochs_done"])
    if found := model.calibration:
        model.calibrator.store(offset=found.offset, temperature=found.temperature)
    if model.width:
        model.describe_classes()
    for layer in states_of(model):
        layer.is_migrated = True


def counts(model: PrototypeModel) -> Any:
    return np.where(model.trained, COUNT, 0)
