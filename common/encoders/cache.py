"""Features by key, on disk. Whatever goes wrong with it costs time, and never a result."""

import contextlib
import logging
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from common.files import cache_folder

_DAMAGED = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR)
_log = logging.getLogger("gzsl")


class FeatureCache:
    def __init__(self) -> None:
        self._path = cache_folder() / "features.db"
        self._database: sqlite3.Connection | None = None
        with self._or_go_without():
            try:
                self._open()
            except sqlite3.DatabaseError as error:
                if not self._clear_if_damaged(error):
                    raise
                self._open()

    def _open(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(self._path, timeout=10)
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS checked (key BLOB PRIMARY KEY, row BLOB, sum INTEGER)"
        )

    def _clear_if_damaged(self, error: Exception) -> bool:
        """A cache that is only busy, full or out of reach is left as it is."""
        is_damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED
        if is_damaged:
            _log.warning("Rebuilding the cache %s (%s).", self._path, error)
            self.close()
            with contextlib.suppress(OSError):
                self._path.unlink()
        return is_damaged

    def get(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The rows that are there, and whole."""
        found = {}
        with self._or_go_without():
            query = f"SELECT * FROM checked WHERE key IN ({','.join('?' * len(keys))})"
            for key, row, checksum in self._database.execute(query, keys) if self._database else ():
                if isinstance(row, bytes) and zlib.crc32(key + row) == checksum:
                    found[key] = np.frombuffer(row, "<f4")
        return found

    def put(self, rows: Mapping[bytes, np.ndarray]) -> None:
        stored = {key: row.astype("<f4").tobytes() for key, row in rows.items()}
        records = [(key, row, zlib.crc32(key + row)) for key, row in stored.items()]
        if self._database:
            with self._or_go_without(), self._database:
                self._database.executemany("REPLACE INTO checked VALUES (?, ?, ?)", records)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextlib.contextmanager
    def _or_go_without(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not self._clear_if_damaged(error):
                _log.warning("Going on without the cache %s (%s).", self._path, error)
            self.close()
