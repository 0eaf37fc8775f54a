"""Features in a .npy or .npz file, which is never unpickled."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from common.data.arrays import CHUNK_VALUES, Features, as_features, as_matrix, check_finite
from common.data.source import Source
from common.errors import InputError, about, decoding, listing
from common.files import write_text
from common.limits import check_memory
from common.reading import Reading

_LOADED_BYTES = 2**28


def read_npz(path: Path) -> dict[str, np.ndarray]:
    with decoding(path, "an .npz archive of numbers and text"), np.load(path) as archive:
        check_memory(f"Reading {path}", sum(member.file_size for member in archive.zip.infolist()))
        return dict(archive)


def read_array(path: Path) -> Features:
    """`[rows, width]`, all finite. A large .npy file is memory-mapped, not loaded."""
    if path.suffix.lower() == ".npz":
        matrices = {key: array for key, array in read_npz(path).items() if array.ndim == 2}
        with about(path):
            if len(matrices) != 1:
                raise InputError(f"It must hold one matrix, and has {listing(matrices) or 'none'}.")
            return as_features(next(iter(matrices.values())))
    mapped = _mapped(path)
    with about(path):
        return as_features(np.array(mapped) if mapped.nbytes < _LOADED_BYTES else mapped)


def npy_blocks(path: Path) -> Iterator[np.ndarray]:
    """The same rows a block at a time. Each is mapped afresh, so memory stays bounded."""
    rows, width = _mapped(path).shape
    size = max(1, CHUNK_VALUES // width)
    for start in range(0, rows, size):
        block = np.array(_mapped(path)[start : start + size])
        with about(path):
            check_finite(block, "features", start)
        yield block


def write_source(path: Path, source: Source) -> None:
    """Records, beside the array at `path`, the backbone that made it."""
    record = {"sha256": _digest(path), "source": dataclasses.asdict(source)}
    write_text(path.with_suffix(".json"), json.dumps(record, indent=2))


def read_source(path: Path, reading: Reading) -> Source:
    """What `write_source` recorded, as long as the array is still the same one."""
    note = path.with_suffix(".json")
    if not note.exists():
        return Source()
    with decoding(note, "a record of where the features came from"):
        record = json.loads(note.read_bytes())
        if not isinstance(record, dict) or not {"sha256", "source"} <= set(record):
            reading.pass_over(note.name, "not a record of gzsl's")
        elif record["sha256"] != _digest(path):
            reading.pass_over(note.name, f"written for another {path.name}")
        else:
            return Source.from_config(record["source"])
    return Source()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _mapped(path: Path) -> Any:
    with decoding(path, "a .npy array of numbers"), about(path):
        mapped = np.lib.format.open_memmap(path, mode="r")
        if mapped.offset + mapped.nbytes < path.stat().st_size:
            raise InputError("More follows the array: the file is damaged, or holds several.")
        return as_matrix(mapped, "features")
