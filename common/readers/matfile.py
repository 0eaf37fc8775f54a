"""MATLAB files, v5 and v7.3, with errors that name the file and the key."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from struct import unpack

import numpy as np
import pymatreader

from common.errors import InputError, decoding
from common.limits import check_memory


class MatFile:
    def __init__(self, path: Path, keys: Sequence[str]) -> None:
        self.path = path
        _check_is_whole(path)
        check_memory(f"Reading {path}", 2 * path.stat().st_size)
        with decoding(path, "a MATLAB file; it may be half a download"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._values = pymatreader.read_mat(path, variable_names=list(keys))

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.path}: {key!r} {problem}.")

    def _get(self, key: str) -> object:
        if key not in self:
            raise self.error(key, "is missing")
        return self._values[key]

    def texts(self, key: str) -> list[str]:
        values = np.ravel(np.array(self._get(key), dtype=object))
        if not all(isinstance(value, str) for value in values):
            raise self.error(key, "must hold text")
        return [value.strip() for value in values]

    def numbers(self, key: str) -> np.ndarray:
        values = self._get(key)
        values = np.asarray(values) if isinstance(values, int | float | np.generic) else values
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
            raise self.error(key, "must hold real numbers")
        return values

    def matrix(self, key: str, count: int, of: str) -> np.ndarray:
        """`[count, columns]` as float32, whichever way round it was stored."""
        values = self.numbers(key)
        values = values[None] if values.ndim == 1 else values
        if values.ndim != 2 or count not in values.shape:
            raise self.error(key, f"has the shape {values.shape}, but there are {count} {of}")
        with np.errstate(over="ignore", invalid="ignore"):
            return np.ascontiguousarray(values.T if values.shape[1] == count else values, "f4")

    def indices(self, key: str, count: int) -> np.ndarray:
        """Numbers from 1 to `count` in the file, returned counting from 0."""
        values = np.atleast_1d(self.numbers(key))
        if values.ndim != 1:
            raise self.error(key, f"must be a vector, but has the shape {values.shape}")
        wrong = values[~np.isin(values, np.arange(1, count + 1))]
        if len(wrong):
            raise self.error(key, f"must hold whole numbers from 1 to {count}, but has {wrong[0]}")
        return values.astype(np.int32) - 1


def _check_is_whole(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    with path.open("rb") as file:
        head = file.read(128)
        if head.startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
        if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise InputError(f"{path} is an HTML page, probably from a failed download.")
        if len(head) < 128:
            raise InputError(f"{path} is cut short: it is half a download.")
        if head[126:] not in (b"IM", b"MI"):
            raise InputError(f"{path} is not a MATLAB file of version 5 or 7.3.")
        if head[124:] != b"\x00\x01IM":
            return
        # Version 5 is a list of sized elements, so a cut shows without decoding any.
        while tag := file.read(8):
            end = file.tell() + unpack("<II", tag.ljust(8, b"\xff"))[1]
            if end > path.stat().st_size:
                raise InputError(f"{path} is cut short: it is half a download.")
            file.seek(end)
