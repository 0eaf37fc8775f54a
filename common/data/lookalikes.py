"""Classes that their attributes cannot tell apart."""

import logging
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from common.data.classes import Classes
from common.errors import listing

_log = logging.getLogger("gzsl")


def lookalikes(classes: Classes, seen: np.ndarray) -> list[tuple[str, ...]]:
    """Groups of classes whose attributes differ in nothing that varies among the `seen`."""
    if not classes.has_attributes or not seen.any():
        return []
    varying = classes.attributes[:, np.ptp(classes.attributes[seen], axis=0) > 0] + 0.0  # no -0.0
    groups: dict[bytes, list[str]] = defaultdict(list)
    for label in np.flatnonzero(classes.known.any(axis=1)):
        groups[varying[label].tobytes()].append(classes.names[label])
    return [tuple(group) for group in groups.values() if len(group) > 1]


def warn_of_lookalikes(
    classes: Classes, seen: np.ndarray, among: Collection[str] | None = None
) -> None:
    """Names the groups of `lookalikes`, or only those with a class that is `among`."""
    groups = [g for g in lookalikes(classes, seen) if among is None or set(g) & set(among)]
    if groups:
        _log.warning(
            "Attributes cannot tell these classes apart, as they differ in none that varies "
            "among the seen classes: %s%s.",
            "; ".join(map(listing, groups[:10])),
            f"; and {len(groups) - 10} more groups" if len(groups) > 10 else "",
        )
