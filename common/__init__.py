"""What both methods share: data, label graphs, metrics, calibration and the base model.

The names below load on first use, so that a command can check its flags before it pays for
NumPy, pandas or TensorFlow.
"""

import importlib
import os
from typing import Any

# NumPy and SciPy each bring an OpenBLAS, whose idle threads spin and starve the other's.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

_HOMES = {
    "Classes": "common.classes",
    "Dataset": "common.data.dataset",
    "InputError": "common.errors",
    "LabelGraph": "common.graph",
    "Positions": "common.labels",
    "load_dataset": "common.data.load",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
