"""What both methods share: data, label graphs, metrics, calibration and the base model.

The names below load on first use, so that a command can check its flags before it pays for
NumPy, pandas or TensorFlow.
"""

import importlib
from typing import Any

_HOMES = {
    "Classes": "common.data.classes",
    "Dataset": "common.data.dataset",
    "InputError": "common.errors",
    "LabelGraph": "common.data.graph",
    "Positions": "common.data.labels",
    "ZeroShotModel": "common.model",
    "ZeroShotSettings": "common.settings",
    "check_model": "common.evaluation.checks",
    "setting": "common.settings",
    "load_dataset": "common.readers.load",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
