"""The binaries, and what they share. `save_run` is for use from Python."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "save_run":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from experiments.runs.zero_shot import save_run

    return save_run
