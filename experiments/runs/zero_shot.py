"""One zero-shot run, from a data set or a fitted model to a finished run folder."""

from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path
from typing import Any

from common.data.dataset import Dataset
from common.data.xlsa17 import benchmark_name
from common.errors import InputError
from common.evaluation.metrics import FIGURES
from common.evaluation.scoring import evaluate_rows
from common.files import write_text
from common.model import ZeroShotModel
from experiments.report.page import render
from experiments.runs import folder as runs
from experiments.runs.board import Board
from experiments.runs.monitoring import FoldCurves, Progress, Recorder
from experiments.shared import cli, models
from experiments.shared.allocator import reusing_memory
from experiments.shared.recipes import Recipe

Curves = list[dict[str, float]]  # each epoch's logs


def train(
    data: Dataset, recipe: Recipe, seed: int, out: str | Path | None, load_seconds: float = 0.0
) -> tuple[Path, dict[str, Any]]:
    """Trains, resumes or only reads the run. Returns its folder and its results."""
    identity = {"model": recipe.model, "seed": seed, "fingerprint": data.fingerprint()}
    settings = recipe.identity(benchmark_name(data))
    run = runs.Run(out, identity | {"settings": settings}, recipe.changes)
    run.seconds["load"] = round(load_seconds, 2)
    with (
        run.claimed() as results,
        contextlib.closing(Board(run.folder / runs.TENSORBOARD)) as board,
    ):
        if results:
            cli.say(f"{run.folder} already holds this run.")
            return run.folder, results
        model, curves = _fit(run, board, data, recipe, seed)
        return run.folder, _finish(run, board, model, data, curves, recipe.base)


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
    weights = hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights()))
    settings = model.settings.as_dict() | {"weights": weights.hexdigest()[:16]}
    identity = {"model": name, "seed": model.seed, "fingerprint": data.fingerprint()}
    run = runs.Run(folder, identity | {"settings": settings})
    history = getattr(getattr(model, "history", None), "history", {})
    epochs = range(max(map(len, history.values()), default=0))
    curves = [{k: float(v[n]) for k, v in history.items() if len(v) == len(epochs)} for n in epochs]
    with (
        run.claimed() as results,
        contextlib.closing(Board(run.folder / runs.TENSORBOARD)) as board,
    ):
        return results or _finish(run, board, model, data, curves, recipe=None)


def _fit(
    run: runs.Run, board: Board, data: Dataset, recipe: Recipe, seed: int
) -> tuple[ZeroShotModel, Curves]:
    """Only the training rows go in."""
    model, curves = run.load_checkpoint()
    rows = data.train
    cli.say(
        f"{data.description}: {len(rows):,} training rows, "
        f"{data.seen.sum():,} seen and {(~data.seen).sum():,} unseen classes."
    )
    with reusing_memory():
        if model is None:
            model = recipe.create(data, seed)
            with run.phase("calibrate"):
                watchers = [Progress("Validation fold"), FoldCurves(board)]
                model.calibrate(
                    rows.features, rows.labels, watchers if model.planned_epochs else ()
                )
        done = int(model.epochs_done)
        if done:
            cli.say(f"Resuming after epoch {done}.")
        with run.phase("fit"):
            progress = [Progress("Training", done)] if model.planned_epochs else []
            callbacks = [*progress, Recorder(run, board, curves)]
            model.fit(
                rows.features, rows.labels, initial_epoch=done, verbose=0, callbacks=callbacks
            )
    return model, curves


def _finish(
    run: runs.Run,
    board: Board,
    model: ZeroShotModel,
    data: Dataset,
    curves: Curves,
    recipe: str | None,
) -> dict[str, Any]:
    with run.phase("save"):
        runs.save_model(model, run.folder / runs.MODEL)
    calibration = model.calibration
    estimate = calibration.estimate if calibration else None
    with run.phase("evaluate"):
        verdicts, figures = evaluate_rows(model, data.test) if len(data.test) else (None, estimate)
    headline = dict.fromkeys(FIGURES) | runs.percent(figures or {})
    results = {
        **headline,
        "measured_on": "test" if verdicts else "estimate" if estimate else "nothing",
        "transductive": model.transductive,
        "validation": estimate and runs.percent(estimate),
        **run.identity,
        "recipe": recipe,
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
        validation = {f"val_{name}": value for name, value in (estimate or {}).items()}
        board.scalars("validation", validation, step=len(curves))
        board.settings(
            {"model": results["model"], "seed": model.seed} | results["settings"], headline
        )
        board.prototypes(model.prototypes().numpy(), model.classes.names, model.seen)
        page = render(results, data, model, verdicts, curves if int(model.epochs_done) else [])
        write_text(run.folder / runs.REPORT, page)
    return run.finish(results)


def summary(results: dict[str, Any]) -> str:
    """The figures on one line, with what they were measured on."""
    if results["measured_on"] == "nothing":
        return "No figures: there are no test rows, and no validation folds to estimate from."
    shown = {**FIGURES, "calibration_error": "calibration error"}

    def line(figures: dict[str, Any]) -> str:
        return "  ".join(
            f"{v} {figures[k]:.1f}" for k, v in shown.items() if figures.get(k) is not None
        )

    lines = []
    if results["measured_on"] == "test":
        title = "Test (transductive)" if results["transductive"] else "Test"
        lines.append(f"{title}: {line(results)}")
    if results["validation"] and (results["measured_on"] != "test" or results["harmonic"] is None):
        lines.append(f"Estimate from held-out classes: {line(results['validation'])}")
    return "\n".join(lines)
