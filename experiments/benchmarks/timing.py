"""Timing contenders in turn, so that a change in the machine's load falls on all alike."""

import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import psutil

_running: list[psutil.Popen] = []  # the command being timed, if any


class Work(NamedTuple):
    """Something to time, and the floating-point operations in its matrix products."""

    label: str
    run: Callable[[], object]
    operations: float = 0.0


Groups = Iterator[list[Work]]  # What a suite yields. A group's first is its yardstick.


class Timing(NamedTuple):
    work: Work
    seconds: float  # the median
    memory: int  # the peak, of this process or else of the command that it ran


def alternately(works: Sequence[Work], repeats: int, warm_up: bool = True) -> list[Timing]:
    """With `warm_up`, one untimed round comes first, for compilation and caches."""
    rounds = [[_once(work) for work in works] for _ in range(repeats + warm_up)][warm_up:]
    return [
        Timing(work, statistics.median(s for s, _ in measured), max(m for _, m in measured))
        for work, measured in zip(works, zip(*rounds, strict=True), strict=True)
    ]


def _once(work: Work) -> tuple[float, int]:
    this, done = psutil.Process(), threading.Event()
    own, commands = [this.memory_info().rss], [0]

    def watch() -> None:
        while not done.wait(0.05):
            own.append(this.memory_info().rss)
            commands.extend(_resident(child) for child in _running)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    start = time.perf_counter()
    work.run()
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    return seconds, max(commands) if len(commands) > 1 else max(own)


def _resident(process: psutil.Popen) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:  # It has just ended.
        return 0


def python(*arguments: object, status: int = 0) -> Callable[[], None]:
    """Runs Python in a new process, which must end with `status`."""

    def run() -> None:
        command = [sys.executable, *map(str, arguments)]
        _running[:] = [psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)]
        _, errors = _running[0].communicate()
        if _running.pop().returncode != status:
            raise RuntimeError(f"{command} failed:\n{errors.decode()}")

    return run


def gzsl(*arguments: object, status: int = 0) -> Callable[[], None]:
    return python("-m", "experiments", *arguments, status=status)
