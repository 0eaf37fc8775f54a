"""`gzsl update`: from a finished run and some changes to a new run folder."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from common.data.dataset import Dataset
from common.errors import about
from common.evaluation.metrics import FIGURES
from common.files import atomic, write_text
from common.model import ZeroShotModel
from common.reading import Reading
from experiments.report import advice
from experiments.report.template import fill
from experiments.runs import contributions, kept, zero_shot
from experiments.runs import folder as runs
from experiments.runs.edits import Edits
from experiments.runs.monitoring import opened
from experiments.runs.summary import estimate_of, pile_expectation
from experiments.shared import inputs

_CARRIED_OVER = ("test_fingerprint", "recipe", "data", "origin", "backbone", "preprocessing")


class Changes(NamedTuple):
    """As the command's flags."""

    remove_classes: Sequence[str] = ()
    rename: Sequence[str] = ()
    add_classes: Path | None = None
    forget: Path | None = None
    examples: Path | None = None
    unlabelled: Path | None = None

    def record(self) -> dict[str, str]:
        """What is withdrawn is not named, so that it leaves no trace."""
        given = {name: value for name, value in self._asdict().items() if value}
        texts = {k: str(v) if isinstance(v, Path) else ",".join(v) for k, v in given.items()}
        return texts | ({"forget": "(some rows)"} if self.forget else {})


def update(
    model: ZeroShotModel,
    folder: Path,
    earlier: dict[str, Any],
    changes: Changes,
    reading: Reading,
    out: Path,
) -> list[str]:
    """Returns what to tell the user."""
    has_rows = (folder / kept.FILE).exists()
    rows = kept.KeptRows.load(folder, model.width, len(model.classes)) if has_rows else None
    edits = Edits(model.classes, model.source, model.width, reading, rows)
    if changes.remove_classes:
        edits.remove(changes.remove_classes)
    for assignment in changes.rename:
        edits.rename(assignment)
    before = len(edits.classes)
    if changes.add_classes:
        edits.describe(changes.add_classes)
    if changes.forget:
        edits.forget(changes.forget)
    examples = edits.read_examples(changes.examples) if changes.examples else None
    count = f"Classes added: {len(edits.classes) - before}. Examples added: {len(examples or ())}."
    facts = {name: earlier.get(name) for name in _CARRIED_OVER}
    facts["updates"] = [*earlier.get("updates", []), changes.record()]
    if rows is not None:
        if changes.unlabelled:
            edits.add_pile(changes.unlabelled)
        results = _refit(model, edits, earlier, facts, out)
        lines = [
            "Fitted again on all its evidence.",
            f"Estimate before: {estimate_of(earlier)}",
            f"Estimate after:  {estimate_of(results)}",
        ]
        return [count, *lines, *pile_expectation(results)]
    model.source = edits.source
    model.adopt_classes(edits.classes)
    if examples:
        with about(changes.examples):
            model.add_examples(examples.features, examples.labels)
    model.classes.require_evidence(model.seen | model.shown)
    if changes.unlabelled:
        model.add_unlabelled(inputs.repeatable_input(changes.unlabelled, model.source, reading))
    _save_moved(model, earlier, facts, out)
    return [count, "Moved only its prototypes, as this run keeps no evidence to fit again."]


def _refit(
    model: ZeroShotModel, edits: Edits, earlier: dict[str, Any], facts: dict[str, Any], out: Path
) -> dict[str, Any]:
    assert edits.kept is not None
    rows, given = edits.kept, model.settings.as_dict()
    changed = {"classes": edits.classes.get_config(), "source": dataclasses.asdict(edits.source)}
    model = type(model).from_config(model.get_config() | changed)
    train = rows.rows(rows.is_labelled & ~rows.is_shot)
    edits.classes.require_evidence(np.isin(np.arange(len(edits.classes)), rows.labels))
    data = Dataset(model.classes, train, train.take(np.arange(0)), model.source)
    shots = {"shots": earlier["shots"]} if earlier.get("shots") else {}
    identity = {"model": earlier["model"], "seed": model.seed, "fingerprint": data.fingerprint()}
    settings = given | shots | {"pile": rows.rows(~rows.is_labelled).fingerprint()[:16]}
    with atomic(out) as draft:
        run = runs.Run(draft, identity | {"settings": settings})
        with opened(run) as (_, board):
            return zero_shot.refit(run, board, model, data, rows, facts)


def _save_moved(
    model: ZeroShotModel, earlier: dict[str, Any], facts: dict[str, Any], out: Path
) -> None:
    """The `earlier` run's figures are not this model's, so none is carried over."""
    identity = {name: earlier[name] for name in ("model", "seed", "fingerprint")}
    identity["settings"] = earlier["settings"] | {"weights": runs.weights_digest(model)}
    results = {
        **dict.fromkeys([*FIGURES, "validation", "validation_range"]),
        **{name: earlier.get(name) for name in ("calibration", "graph")},
        **facts,
        **identity,
        "measured_on": "nothing",
        "contributions": contributions.still_true(earlier),
        "transductive": model.transductive or bool(len(model.pile_hashes)),
        "few_shot": bool(earlier.get("shots")),
        "shots": earlier.get("shots", 0),
    }
    with atomic(out) as draft:
        run = runs.Run(draft, identity)
        with run.claimed():
            runs.save_model(model, draft / runs.MODEL)
            write_text(draft / runs.REPORT, fill(results, **advice.content(model)))
            run.finish(results)
