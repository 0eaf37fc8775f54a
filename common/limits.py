"""Limits on input, far above real use, so that a hopeless job is refused at once."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

from common.errors import InputError

LIMITS = {
    "rows": 50_000_000,
    "features per row": 16_384,
    "classes": 200_000,
    "seen classes": 10_000,
    "attributes": 16_384,
    "categories in a column": 1_000,
    "rules": 2_000,
    "characters in a rule": 10_000,
    "characters read of a text": 100_000,
    "suggestions": 2_000,
    "graph edges": 1_000_000,
    "ancestors of one node": 500,
    "cells in a sheet": 100_000_000,
    "pixels in one photo": 150_000_000,
    "unpacked bytes": 2_000_000_000,
    "bytes in a request": 32 * 2**20,
    "photos in a request": 64,
    "rows or texts in a request": 10_000,
    "characters in a request": 1_000_000,
    "characters in a cell of a request": 1_000,
    "ranks in a request": 100,
}

_CGROUPS = Path("/sys/fs/cgroup")
# Versions 2 and 1: the limit, the use, and the key of the part of it that can be reclaimed.
_MEMORY_FILES = [
    ("memory.max", "memory.current", "inactive_file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_inactive_file"),
]


def check_limit(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"Too many {what}: {count:,}. The limit is {LIMITS[what]:,}.")


def check_memory(what: str, size: int) -> None:
    """Refuses `size` bytes when the machine cannot supply them."""
    available = min([psutil.virtual_memory().available, *_container_headroom()])
    if size > available:
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available."
        )


def _container_headroom() -> Iterator[int]:
    """What is left under a container's limit, which psutil does not see."""
    for limit_file, use_file, reclaimable in _MEMORY_FILES:
        with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
            limit, use = (int((_CGROUPS / name).read_text()) for name in (limit_file, use_file))
            lines = (_CGROUPS / limit_file).with_name("memory.stat").read_text().splitlines()
            yield limit - use + int(dict(map(str.split, lines)).get(reclaimable, 0))
