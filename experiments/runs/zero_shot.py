"""One zero-shot run, from a data set or a fitted model to a finished run folder."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from common.data.dataset import Dataset, Rows
from common.data.source import Source
from common.errors import InputError
from common.evaluation.metrics import FIGURES
from common.evaluation.scoring import evaluate_rows
from common.files import write_text
from common.model import ZeroShotModel
from common.readers.xlsa17 import benchmark_name
from common.reading import Reading
from experiments.report.page import render
from experiments.report.plots import epoch_logs
from experiments.runs import contributions
from experiments.runs import folder as runs
from experiments.runs.board import Board
from experiments.runs.evaluation import printed_figures
from experiments.runs.monitoring import FoldCurves, Progress, Recorder, opened
from experiments.runs.predictions import write_predictions
from experiments.runs.updated import weights_digest
from experiments.shared import cli, inputs, models
from experiments.shared.allocator import reusing_memory
from experiments.shared.recipes import Recipe

Curves = list[dict[str, float]]  # each epoch's logs


@dataclasses.dataclass(frozen=True)
class Extras:
    """What a run is given besides its training rows.

    Attributes:
        shots: How many test rows of each unseen class become examples.
        unlabelled: `test`, `test_unseen`, or a path.
    """

    shots: int = 0
    unlabelled: str | None = None

    def pile(self, data: Dataset, source: Source) -> Any:
        if self.unlabelled not in ("test", "test_unseen"):
            reading = Reading(None, (data.origin or {}).get("encoding"), source.columns)
            return inputs.repeatable_input(
                Path(self.unlabelled or "").expanduser(), source, reading
            )
        wanted = ~data.seen[data.test.labels] | (self.unlabelled == "test")
        if not wanted.any():
            raise InputError(f"--unlabelled={self.unlabelled}: the data has no such rows.")
        return data.test.take(np.flatnonzero(wanted)).features

    def identity(self) -> dict[str, Any]:
        given: dict[str, Any] = {name: value for name, value in vars(self).items() if value}
        if self.unlabelled not in (None, "test", "test_unseen"):
            given["unlabelled_files"] = inputs.files_digest(
                Path(self.unlabelled or "").expanduser()
            )
        return given


def train(
    data: Dataset,
    recipe: Recipe,
    seed: int,
    out: str | Path | None,
    load_seconds: float = 0.0,
    extras: Extras | None = None,
) -> tuple[Path, dict[str, Any]]:
    """Trains, resumes or only reads the run. Returns its folder and its results."""
    extras = extras or Extras()
    identity = {"model": recipe.model, "seed": seed, "fingerprint": data.fingerprint()}
    settings = recipe.identity(benchmark_name(data)) | extras.identity()
    run = runs.Run(out, identity | {"settings": settings}, [*recipe.changes, *extras.identity()])
    test_fingerprint = data.test.fingerprint()[:16] if extras.shots else None
    data, examples = data.split_off_shots(extras.shots, seed)
    run.seconds["load"] = round(load_seconds, 2)
    with opened(run) as (results, board):
        if results:
            return run.folder, results
        model, curves = _fit(run, board, data, examples, extras, recipe, seed)
        facts = {"recipe": recipe.base, "test_fingerprint": test_fingerprint}
        added = examples if model.settings.few_rows != 0 else examples.take(np.arange(0))
        return run.folder, _finish(run, board, model, data, curves, added, **facts)


def save_run(model: ZeroShotModel, data: Dataset, folder: str | Path) -> dict[str, Any]:
    """Writes a fitted model as a run folder, with its report, and returns its results.

    The figures are those of `data`'s test rows or, if it has none, the model's estimate.
    """
    model.require_fitted()
    if model.classes.names[: len(data.classes)] != data.classes.names:
        raise InputError("The model was not fitted on the classes of this data set.")
    model.source = model.source.completed_by(data.source)
    kind = f"{type(model).__module__}:{type(model).__name__}"
    name = next((name for name in models.MODELS if models.model_class(name) is type(model)), kind)
    settings = model.settings.as_dict() | {"weights": weights_digest(model)}
    identity = {"model": name, "seed": model.seed, "fingerprint": data.fingerprint()}
    run = runs.Run(folder, identity | {"settings": settings})
    curves = epoch_logs(getattr(model, "history", None))
    with opened(run) as (results, board):
        return results or _finish(run, board, model, data, curves, None, recipe=None)


def _fit(
    run: runs.Run,
    board: Board,
    data: Dataset,
    examples: Rows,
    extras: Extras,
    recipe: Recipe,
    seed: int,
) -> tuple[ZeroShotModel, Curves]:
    """Test rows go in only as the `examples` and the pile that `extras` asks for."""
    model, curves = run.load_checkpoint()
    rows, piles = data.train, [extras.pile(data, data.source)] if extras.unlabelled else []
    if data.unlabelled is not None:
        piles.append(data.unlabelled)
    cli.say(
        f"{data.description}: {len(rows):,} training rows, "
        f"{data.seen.sum():,} seen and {(~data.seen).sum():,} unseen classes."
    )
    trains_on_examples = len(examples) and recipe.settings().few_rows == 0  # as the papers do
    if trains_on_examples:
        rows = rows.joined(examples)
    # An axiom may read the pile while the model trains. Otherwise it follows the examples.
    early = piles.pop(0) if piles and recipe.axioms and not len(examples) else None
    with reusing_memory():
        if model is None:
            model = recipe.create(data, seed)
            if early is None:
                with run.phase("calibrate"):
                    watchers = [Progress("Validation fold"), FoldCurves(board)]
                    model.calibrate(
                        rows.features, rows.labels, watchers if model.planned_epochs else ()
                    )
        done = int(model.epochs_done.numpy())
        if done:
            cli.say(f"Resuming after epoch {done}.")
        with run.phase("fit"):
            progress = [Progress("Training", done)] if model.planned_epochs else []
            options = {"callbacks": [*progress, Recorder(run, board, curves)], "unlabelled": early}
            model.fit(rows.features, rows.labels, initial_epoch=done, verbose=0, **options)
    with run.phase("evidence"):
        if trains_on_examples:
            model.seen = data.seen
        elif len(examples):
            model.add_examples(examples.features, examples.labels)
        for pile in piles:
            model.add_unlabelled(pile)
    return model, curves


def _finish(
    run: runs.Run,
    board: Board,
    model: ZeroShotModel,
    data: Dataset,
    curves: Curves,
    examples: Rows | None,
    **facts: Any,
) -> dict[str, Any]:
    with run.phase("save"):
        runs.save_model(model, run.folder / runs.MODEL)
    calibration = model.calibration
    estimate = calibration.estimate if calibration else None
    ends = (calibration.estimate_range if calibration else None) or {}
    ranges = {name: [round(100 * end, 3) for end in pair] for name, pair in ends.items()}
    shots = run.identity["settings"].get("shots", 0)
    verdicts, harmonic, measured = None, np.nan, runs.percent(estimate or {})
    with run.phase("evaluate"):
        if len(data.test):
            evaluation = evaluate_rows(model, data.test)
            verdicts, harmonic = evaluation.verdicts, evaluation.figures["harmonic"]
            measured = printed_figures(evaluation, model.classes.graph)
            write_predictions(run.folder, verdicts, model.classes.names)
        worth = contributions.of_descriptions(model)
        worth += contributions.of_additions(model, data.test, harmonic, examples)
    headline = dict.fromkeys(FIGURES) | measured
    results = {
        **headline,
        "measured_on": "test" if verdicts else "estimate" if estimate else "nothing",
        "transductive": model.has_met(data.test.features),
        "few_shot": bool(shots) or model.is_few_shot,
        "shots": shots,
        "validation": estimate and runs.percent(estimate),
        "validation_range": ranges or None,
        "contributions": worth,
        **run.identity,
        **facts,
        "settings": run.identity["settings"] | model.chosen.as_dict(),
        "calibration": calibration
        and {"offset": calibration.offset, "temperature": calibration.temperature},
        "data": data.description,
        "origin": data.origin,
        "graph": model.classes.graph is not None,
        "backbone": data.source.backbone,
        "preprocessing": data.source.preprocessing,
    }
    with run.phase("report"):
        trials = model.fitter.choice.curve if model.fitter.choice else []
        for step, scalars in enumerate(trials):
            board.scalars("settings", scalars, step)
        validation = {f"val_{name}": value for name, value in (estimate or {}).items()}
        board.scalars("validation", validation, step=max(len(curves), len(trials)))
        board.settings(
            {"model": results["model"], "seed": model.seed} | results["settings"], headline
        )
        board.prototypes(model.prototypes().numpy(), model.classes.names, model.seen)
        rows, losses = (
            data.test if verdicts else data.train,
            curves if int(model.epochs_done.numpy()) else [],
        )
        page = render(results, model, rows, verdicts, losses, benchmark_name(data))
        write_text(run.folder / runs.REPORT, page)
    return run.finish(results)
