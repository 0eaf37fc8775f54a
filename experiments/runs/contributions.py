"""What each kind of evidence is worth to a model: the H that is lost without it."""

import math
from typing import Any

import numpy as np

from common.data.dataset import Rows
from common.evaluation.scoring import evaluate_rows
from common.model import ZeroShotModel
from common.scoring.moments import class_sums
from common.scoring.table import Evidence

_FOLDS = "validation folds"
Lines = list[dict[str, Any]]


def _line(evidence: str, gain: float, measured_on: str) -> dict[str, Any]:
    points = None if math.isnan(gain) else round(100 * gain, 1) + 0.0  # no -0.0
    return {"evidence": evidence, "gain": points, "measured_on": measured_on}


def of_descriptions(model: ZeroShotModel) -> Lines:
    """On the folds or episodes that chose the settings."""
    search, lines = model.fitter.choice, []
    if search is None or not search.is_possible:
        return []
    ours = search.figures(search.best)["harmonic"]
    for evidence, changes in model.evidence_switches().items():
        without = search.best.replace(**changes)
        theirs = ours if without == search.best else search.figures(without)["harmonic"]
        where = f"{_FOLDS}: it has no weight" if without == search.best else _FOLDS
        lines.append(_line(evidence, ours - theirs, where))
    return lines


def still_true(results: dict[str, Any]) -> Lines:
    """Those of a saved run that hold on other rows, and after an update."""
    lines = results.get("contributions") or []
    return [line for line in lines if line["measured_on"].startswith(_FOLDS)]


def of_additions(
    model: ZeroShotModel, test: Rows, harmonic: float, examples: Rows | None = None
) -> Lines:
    """Of what the head got after training. Given those `examples`, they are told from the pile."""
    added = Evidence(
        *(v.numpy() for v in (model.head.added_counts, model.head.added_sums, model.head.unsure))
    )
    if not added.counts.any():
        return []
    kinds = {"Added examples": added}
    if len(model.pile_hashes) and examples is None:
        kinds = {"Unlabelled rows" + (", and added examples" if model.shown.any() else ""): added}
    elif len(model.pile_hashes) and examples is not None:
        own = class_sums(examples, model.embed_examples, len(model.classes))
        pile = Evidence(
            np.maximum(added.counts - own.counts, 0), added.sums - own.sums, added.unsure
        )
        kinds = {"Added examples": own, "Unlabelled rows": pile}
    lines, present = [], model.class_table()
    for evidence, (counts, sums, unsure) in kinds.items():
        table = model.class_table(trial=Evidence(-counts, -sums, -unsure))
        if np.array_equal(table.prototypes, present.prototypes):
            continue  # There was none, or this model's scores do not come from the head.
        if math.isnan(harmonic):
            where = "nothing, as that needs test rows of seen and unseen classes"
            lines.append(_line(evidence, math.nan, where))
        else:
            without = evaluate_rows(model, test, table).figures["harmonic"]
            lines.append(_line(evidence, harmonic - without, "test rows"))
    return lines
