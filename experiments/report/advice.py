"""Which classes are described too alike, and what would help the model most."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from common.data.lookalikes import lookalikes
from common.evaluation.metrics import Verdicts
from common.evaluation.rivals import nearest_rivals

_ALIKE = 0.15  # the share of a class's rows that one rival should draw
_HIGHEST_ACCURACY = 0.9  # So high that only a pair far nearer than the others is named.
_SEEN_GAIN = 0.3
_PAIRS, _STEPS, _DIFFERENCES, _LISTED_GROUPS = 10, 5, 3, 2_000


class Alike(NamedTuple):
    first: str
    second: str
    second_is_seen: bool
    differences: list[str]  # the attributes in which they differ most


class Step(NamedTuple):
    """What to do for one class. `accuracy` is None where it has no rows to measure it on."""

    name: str
    rival: str
    accuracy: float | None
    has_examples: bool
    is_alike: bool
    blanks: int


class Need(NamedTuple):
    """How much a class should gain from help, and to which class it loses most."""

    gain: float
    rival: int
    accuracy: float | None = None


def content(model: Any, tested: Verdicts | None = None) -> dict[str, Any]:
    """For the page. Test verdicts decide the steps for the classes that they cover."""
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
            alike = Alike(names[own], names[rival], model.seen[rival], differences)
            pairs.setdefault(frozenset([own, rival]), alike)

    needs = dict(zip(rivals.labels, map(Need, rivals.to_any, rivals.nearest), strict=True))
    needs |= _measured(tested) if tested else {}
    steps = [
        Step(
            names[label],
            names[need.rival],
            need.accuracy,
            has_examples[label],
            frozenset([label, need.rival]) in pairs or are_lookalikes(label, need.rival),
            blanks=int((~classes.known[label]).sum()),
        )
        for label, need in sorted(needs.items(), key=lambda item: -item[1].gain)[:_STEPS]
        if need.gain > 0
    ]
    listed = list(pairs.values())[:_PAIRS]
    return {"lookalikes": groups[:_LISTED_GROUPS], "alike": listed, "steps": steps}


def _measured(verdicts: Verdicts) -> dict[int, Need]:
    order, needs = np.argsort(verdicts.labels, kind="stable"), {}
    labels, starts = np.unique(verdicts.labels[order], return_index=True)
    groups = np.split(verdicts.predictions()[order], starts[1:])
    for label, given, is_seen in zip(
        labels, groups, verdicts.of_seen_class[order[starts]], strict=True
    ):
        wrong = given[given != label]
        rivals, counts = np.unique(wrong, return_counts=True)
        # Few rows say little, and one more example says less to a class that has many.
        gain = len(wrong) / (len(given) + 2) * (_SEEN_GAIN if is_seen else 1)
        rival = rivals[counts.argmax()] if len(wrong) else label
        needs[label] = Need(gain, rival, 100 * (1 - len(wrong) / len(given)))
    return needs


def _differences(classes: Any, first: int, second: int) -> list[str]:
    if not classes.has_attributes:
        return []
    gaps = np.abs(classes.attributes[first] - classes.attributes[second])
    largest = np.argsort(-gaps, kind="stable")[: min(_DIFFERENCES, (gaps > 0).sum())]
    return [classes.attribute_names[column] for column in largest]
