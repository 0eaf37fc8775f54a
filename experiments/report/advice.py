"""Which classes are described too alike."""

from typing import Any, NamedTuple

import numpy as np

from common.data.lookalikes import lookalikes
from common.evaluation.rivals import nearest_rivals
from common.model import ZeroShotModel

_ALIKE = 0.15  # the share of a class's rows that one rival should draw
_HIGHEST_ACCURACY = 0.9  # So high that only a pair far nearer than the others is named.
_PAIRS, _DIFFERENCES, _LISTED_GROUPS = 10, 3, 2_000


class Alike(NamedTuple):
    first: str
    second: str
    second_is_seen: bool
    differences: list[str]  # the attributes in which they differ most


def content(model: ZeroShotModel) -> dict[str, Any]:
    classes, names = model.classes, model.classes.names
    has_examples = model.seen | model.shown
    estimate = (model.calibration and model.calibration.estimate) or {}
    accuracy = min(estimate.get("unseen", 1), _HIGHEST_ACCURACY)
    rivals = nearest_rivals(model, np.flatnonzero(~has_examples), accuracy)
    groups = lookalikes(classes, model.seen)
    group_of = {name: group for group in groups for name in group}

    def are_lookalikes(first: int, second: int) -> bool:
        return names[second] in group_of.get(names[first], ())

    pairs: dict[frozenset[int], Alike] = {}
    for n in np.argsort(-rivals.to_nearest, kind="stable"):
        own, rival = rivals.labels[n], rivals.nearest[n]
        if rivals.to_nearest[n] >= _ALIKE and not are_lookalikes(own, rival):
            differences = _differences(classes, own, rival)
            alike = Alike(names[own], names[rival], bool(model.seen[rival]), differences)
            pairs.setdefault(frozenset([own, rival]), alike)
    return {"lookalikes": groups[:_LISTED_GROUPS], "alike": list(pairs.values())[:_PAIRS]}


def _differences(classes: Any, first: int, second: int) -> list[str]:
    if not classes.has_attributes:
        return []
    gaps = np.abs(classes.attributes[first] - classes.attributes[second])
    largest = np.argsort(-gaps, kind="stable")[: min(_DIFFERENCES, (gaps > 0).sum())]
    return [classes.attribute_names[column] for column in largest]
