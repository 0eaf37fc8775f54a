"""Which classes are described too alike, and what would help the model most."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from common.evaluation.metrics import Verdicts
from common.evaluation.rivals import nearest_rivals

_ALIKE = 0.15  # the share of a class's rows that one rival should draw
_UNKNOWN_ACCURACY = 0.9  # So high that only a pair far nearer than the others is named.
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


def content(model: Any, tested: Verdicts | None = None) -> dict[str, Any]:
    """For the page. Test verdicts decide the steps for the classes that they cover."""
    classes, names = model.classes, model.classes.names
    # After a pile, the head's counts no longer tell which classes had labelled examples.
    has_examples = model.seen | (model.head.added_counts.numpy() > 0) & (not len(model.pile_hashes))
    bare = np.flatnonzero(~has_examples)
    estimate = (model.calibration and model.calibration.estimate) or {}
    labels, nearest, to_nearest, to_any = nearest_rivals(
        model, bare, estimate.get("unseen", _UNKNOWN_ACCURACY)
    )
    twins = classes.lookalikes(model.seen)
    group_of = {name: group for group in twins for name in group}
    pairs: dict[frozenset[int], Alike] = {}
    for n in np.argsort(-to_nearest, kind="stable")[: (to_nearest >= _ALIKE).sum()]:
        own, rival = labels[n], nearest[n]
        if names[rival] not in group_of.get(names[own], ()):
            alike = Alike(
                names[own], names[rival], model.seen[rival], _differences(classes, own, rival)
            )
            pairs.setdefault(frozenset([own, rival]), alike)

    found = {n: (loss, rival, None) for n, rival, loss in zip(labels, nearest, to_any, strict=True)}
    found |= _measured(tested) if tested else {}
    steps = []
    for label in sorted(found, key=lambda label: -found[label][0])[:_STEPS]:
        loss, rival, accuracy = found[label]
        is_alike = frozenset([label, rival]) in pairs or names[rival] in group_of.get(
            names[label], ()
        )
        blanks = int((~classes.known[label]).sum())
        if loss > 0:
            steps.append(
                Step(names[label], names[rival], accuracy, has_examples[label], is_alike, blanks)
            )
    return {
        "lookalikes": twins[:_LISTED_GROUPS],
        "alike": list(pairs.values())[:_PAIRS],
        "steps": steps,
    }


def _measured(verdicts: Verdicts) -> dict[int, Any]:
    """For each class: how much an example should gain, its commonest rival, and its accuracy."""
    order, found = np.argsort(verdicts.labels, kind="stable"), {}
    labels, starts = np.unique(verdicts.labels[order], return_index=True)
    groups = np.split(verdicts.predictions()[order], starts[1:])
    for label, start, given in zip(labels, starts, groups, strict=True):
        wrong = given[given != label]
        rivals, counts = np.unique(wrong, return_counts=True)
        # Few rows say little, and one more example says less to a class that has many.
        gain = len(wrong) / (len(given) + 2) * (0.3 if verdicts.of_seen_class[order[start]] else 1)
        rival = rivals[counts.argmax()] if len(wrong) else label
        found[label] = (gain, rival, 100 * (1 - len(wrong) / len(given)))
    return found


def _differences(classes: Any, first: int, second: int) -> list[str]:
    if not classes.has_attributes:
        return []
    gaps = np.abs(classes.attributes[first] - classes.attributes[second])
    largest = np.argsort(-gaps, kind="stable")[: min(_DIFFERENCES, (gaps > 0).sum())]
    return [classes.attribute_names[column] for column in largest]
