"""The binaries, and what they share. `save_run` and `plots` are for use from Python."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    if name == "plots":
        return importlib.import_module("experiments.report.plots")
    if name == "save_run":
        return importlib.import_module("experiments.runs.zero_shot").save_run
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
