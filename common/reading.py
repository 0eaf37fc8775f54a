"""What a command read and what it passed over, so that a wrong guess is seen at once."""

import logging
from collections import defaultdict
from pathlib import Path

from common.errors import listing

_log = logging.getLogger("gzsl")


class Reading:
    """Readers add to it, and whoever opened it calls `announce`."""

    def __init__(self) -> None:
        self._read: list[str] = []
        self._passed_over: dict[str, list[str]] = defaultdict(list)

    def read(self, path: Path, contents: str) -> None:
        self._read.append(f"{path.name} ({contents})")

    def pass_over(self, name: str, reason: str, path: Path | None = None) -> None:
        """`name` is a file's or, with `path`, that of a column or a row in that file."""
        self._passed_over[f"{reason} in {path.name}" if path else reason].append(name)

    def announce(self) -> None:
        if self._read:
            _log.info("Read %s.", ", ".join(self._read))
        if self._passed_over:
            kinds = [f"{listing(names, 8)} ({why})" for why, names in self._passed_over.items()]
            _log.warning("Passed over %s.", "; ".join(kinds))


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
