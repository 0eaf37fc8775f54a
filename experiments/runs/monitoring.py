"""Callbacks that show a run's progress and keep its checkpoints."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

import keras
from tqdm import tqdm

from experiments.runs.board import Board
from experiments.runs.folder import TENSORBOARD, Run
from experiments.shared import cli

_CHECKPOINT_SECONDS = 30.0


@contextlib.contextmanager
def opened(run: Run) -> Iterator[tuple[dict[str, Any] | None, Board]]:
    """Claims the run's folder. Yields its results, if it is already finished, and its board."""
    with run.claimed() as results, contextlib.closing(Board(run.folder / TENSORBOARD)) as board:
        if results:
            cli.say(f"{run.folder} already holds this run.")
        yield results, board


def progress_bar(description: str, total: int, initial: int = 0, unit: str = "epoch") -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(desc=description, total=total, initial=initial, unit=unit, mininterval=interval)


class Progress(keras.callbacks.Callback):
    """A bar over the epochs of each `fit`, on stderr."""

    def __init__(self, description: str, initial: int = 0) -> None:
        super().__init__()
        self.description, self.initial = description, initial

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if epoch == self.initial:
            self.bar = progress_bar(self.description, self.params["epochs"], self.initial)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.bar.set_postfix(loss=f"{logs['loss']:.4g}", refresh=False)
        self.bar.update()
        if epoch + 1 == self.params["epochs"]:
            self.bar.close()


class FoldCurves(keras.callbacks.Callback):
    """Sends each validation fold's logs to TensorBoard, as a run of its own."""

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.board, self.fold = board, 0

    def on_train_begin(self, logs: Any = None) -> None:
        self.fold += 1

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.board.scalars(f"fold_{self.fold}", logs, epoch)


class Recorder(keras.callbacks.Callback):
    """Keeps each epoch's logs, sends them to TensorBoard, and checkpoints by elapsed time."""

    def __init__(self, run: Run, board: Board, curves: list[dict[str, float]]) -> None:
        super().__init__()
        self.run, self.board, self.curves = run, board, curves
        self.interval = float(os.environ.get("GZSL_CHECKPOINT_SECONDS", _CHECKPOINT_SECONDS))
        self.saved_at = time.monotonic()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.curves[epoch:] = [{name: float(value) for name, value in logs.items()}]
        if self.model.optimizer is None:  # A closed form has no curve, and nothing to resume.
            return
        self.board.scalars("train", logs, epoch)
        if time.monotonic() - self.saved_at >= self.interval:
            self.run.save_checkpoint(self.model, self.curves)
            self.saved_at = time.monotonic()
