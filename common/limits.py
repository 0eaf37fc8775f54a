"""Limits on input, far above real use, so that a hopeless job is refused at once."""

import psutil

from common.errors import InputError

LIMITS = {
    "rows": 50_000_000,
    "features per row": 16_384,
    "classes": 200_000,
    "seen classes": 10_000,
    "attributes": 16_384,
    "graph edges": 1_000_000,
    "ancestors of one node": 500,
    "pixels in one photo": 150_000_000,
    "unpacked bytes": 2_000_000_000,
}


def check_limit(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise InputError(f"Too many {what}: {count:,}. The limit is {LIMITS[what]:,}.")


def check_memory(what: str, size: int) -> None:
    """Refuses `size` bytes when the machine cannot supply them."""
    available = psutil.virtual_memory().available
    if size > available:
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available."
        )
