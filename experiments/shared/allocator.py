"""Keeps a training step's scratch memory in the process."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4


@contextlib.contextmanager
def reusing_memory() -> Iterator[None]:
    """Has glibc reuse freed memory, where it would hand it back to the system at once.

    glibc cannot undo this exactly, so only the binaries ask for it.

    A step on the CPU allocates and frees large blocks. Faulting their pages in again at every
    step costs it a fifth of its time or more.
    """
    mallopt = ctypes.CDLL(None).mallopt if platform.libc_ver()[0] == "glibc" else lambda *_: 0
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**30)
    try:
        yield
    finally:  # glibc's default, then the values that its moving thresholds reach
        mallopt(_M_MMAP_MAX, 65_536)
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**26)
