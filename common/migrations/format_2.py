"""Format 2's head had fewer numbers. At their first values, the others leave its scores alone."""

from typing import Any

import numpy as np

from common.base import PrototypeModel
from common.layers.state import State


def restore(model: PrototypeModel, store: Any) -> None:
    fill(model.head, store, "head")
    fill(model.calibrator, store, "calibrator")
    if model.calibration:
        model.calibrator.store(of_scores=1, **model.calibration.familiarity._asdict())
    if count := model.head.counts.shape[0]:
        model.head.store(unsure=np.zeros(count))
        model.head.weigh_descriptions(model.trained, model.classes.described)


def saved_at(store: Any, path: str) -> dict[str, np.ndarray]:
    """The arrays of the layer that was saved at `path`, if there was one."""
    group = store.get(path)
    return {name: np.asarray(group[name]) for name in list(group.keys())}


def fill(layer: State, store: Any, path: str) -> None:
    """With those of its variables that were saved at `path`."""
    names = {variable.name for variable in layer.weights}
    layer.store(**{name: value for name, value in saved_at(store, path).items() if name in names})
    layer.is_migrated = True
