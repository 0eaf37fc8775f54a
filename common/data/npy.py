"""Features in a .npy file, which is never unpickled."""

from pathlib import Path

import numpy as np

from common.arrays import Features, as_features
from common.errors import about, decoding

_LOADED_BYTES = 2**28


def read_npy(path: Path) -> Features:
    """`[rows, width]`, all finite. A large file is memory-mapped, not loaded."""
    with decoding(path, "a .npy array of numbers"):
        mapped = np.lib.format.open_memmap(path, mode="r")
    with about(path):
        return as_features(np.array(mapped) if mapped.nbytes < _LOADED_BYTES else mapped)
