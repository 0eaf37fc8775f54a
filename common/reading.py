"""One reading of a user's files: what they said of them, and what was read and passed over."""

import codecs
import logging
from collections import defaultdict
from pathlib import Path

from common.data.columns import Columns
from common.errors import InputError, listing
from common.names import plain

_log = logging.getLogger("gzsl")


class Reading:
    """Readers add to it, and whoever opened it calls `announce`, so a wrong guess is seen at once.

    Args:
        told: The columns that the user named.
        encoding: That of every text file. By default it is detected.
        remembered: The columns that a run was trained with, which hold where a table has them.

    Attributes:
        encodings: Each text file's, as it was decoded.
        headers: Those of every table so far, in plain form.
    """

    def __init__(
        self,
        told: Columns | None = None,
        encoding: str | None = None,
        remembered: Columns | None = None,
    ) -> None:
        self.told, self.remembered = told or Columns(), remembered or Columns()
        self.encoding = encoding
        try:
            codecs.lookup(encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {encoding!r}. Try cp1250 or gbk.") from None
        self.encodings: dict[Path, str] = {}
        self.headers: set[str] = set()
        self._read: list[str] = []
        self._passed_over: dict[str, list[object]] = defaultdict(list)

    def afresh(self) -> Reading:
        return Reading(self.told, self.encoding, self.remembered)

    @property
    def ignored(self) -> set[str]:
        """The plain forms of the headers to leave out."""
        earlier = set(map(plain, self.remembered.ignored)) - set(map(plain, self.told.used))
        return earlier | set(map(plain, self.told.ignored))

    def require_told_columns(self) -> None:
        named = [*self.told.used, *self.told.ignored]
        if missing := [name for name in named if plain(name) not in self.headers]:
            raise InputError(f"No table that was read has a column {listing(missing)}.")

    def read(self, path: Path, contents: str) -> None:
        encoding = self.encodings.get(path, "utf-8")
        note = "" if encoding == "utf-8" else f", read as {encoding}"
        self._read.append(f"{path.name} ({contents}{note})")

    def pass_over(self, name: object, reason: str, path: Path | None = None) -> None:
        """`name` is a file's or, with `path`, that of a column or a row in that file."""
        self._passed_over[f"{reason} in {path.name}" if path else reason].append(name)

    def announce(self) -> None:
        if self._read:
            _log.info("Read %s.", ", ".join(self._read))
        if self._passed_over:
            kinds = [
                f"{listing(dict.fromkeys(names), 8)} ({why})"
                for why, names in self._passed_over.items()
            ]
            _log.warning("Passed over %s.", "; ".join(kinds))
