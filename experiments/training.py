"""One zero-shot run, from a data set to a finished run folder."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from common.data.dataset import Dataset
from common.data.folds import balanced_sample
from common.data.xlsa17 import benchmark_name
from common.files import write_text
from common.metrics import FIGURES
from common.model import ZeroShotModel
from experiments import cli, runs
from experiments.board import Board
from experiments.monitoring import FoldCurves, Progress, Recorder
from experiments.recipes import Recipe
from experiments.report.page import render


def train(
    data: Dataset, recipe: Recipe, seed: int, out: str | Path | None, load_seconds: float = 0.0
) -> tuple[Path, dict[str, Any]]:
    """Trains, resumes or only reads the run. Returns its folder and its results."""
    about = {"model": recipe.model, "seed": seed, "fingerprint": data.fingerprint()}
    run = runs.Run(out, about | {"settings": recipe.settings(benchmark_name(data)).as_dict()})
    run.seconds["load"] = round(load_seconds, 2)
    with (
        run.claimed() as results,
        contextlib.closing(Board(run.folder / runs.TENSORBOARD)) as board,
    ):
        if results:
            cli.say(f"{run.folder} already holds this run.")
            return run.folder, results
        model, curves = _fit(run, board, data, recipe, seed)
        with run.phase("save"):
            runs.save_model(model, run.folder / runs.MODEL)

        estimate = model.calibration and model.calibration.estimate
        with run.phase("evaluate"):
            verdicts, figures = model.judge(data.test) if len(data.test) else (None, estimate)
        headline = dict.fromkeys(FIGURES) | runs.percent(figures or {})
        results = {
            **headline,
            "measured_on": "test" if verdicts else "estimate" if estimate else "nothing",
            "transductive": model.transductive,
            "validation": estimate and runs.percent(estimate),
            **about,
            "recipe": recipe.base,
            "settings": model.settings.as_dict(),
            "calibration": model.calibration
            and {
                "offset": model.calibration.offset,
                "temperature": model.calibration.temperature,
            },
            "data": data.description,
            "origin": data.origin,
            "graph": data.classes.graph is not None,
            "backbone": data.source.backbone,
            "preprocessing": data.source.preprocessing,
        }
        with run.phase("report"):
            board.settings({"model": recipe.model, "seed": seed} | results["settings"], headline)
            points = model.place(data.classes.attributes, np.arange(len(data.classes))).numpy()
            board.prototypes(points, data.classes.names, model.seen)
            page = render(results, data, model, points, verdicts, curves)
            write_text(run.folder / runs.REPORT, page)
        return run.folder, run.finish(results)


def _fit(
    run: runs.Run, board: Board, data: Dataset, recipe: Recipe, seed: int
) -> tuple[ZeroShotModel, list[dict[str, float]]]:
    """Only the training rows go in."""
    model, curves = run.load_checkpoint()
    rows, recorder = data.train, Recorder(run, board, curves)
    cli.say(
        f"{data.description}: {len(rows):,} training rows, "
        f"{data.seen.sum():,} seen and {(~data.seen).sum():,} unseen classes."
    )
    if model is None:
        model = recipe.create(data, seed)
        with run.phase("calibrate"):
            callbacks = [Progress("Validation fold"), FoldCurves(board)]
            model.calibrate(rows.features, rows.labels, callbacks)
    done = int(model.epochs_done)
    if done:
        cli.say(f"Resuming after epoch {done}.")
    with run.phase("fit"):
        callbacks = [Progress("Training", done), recorder]
        model.fit(rows.features, rows.labels, initial_epoch=done, verbose=0, callbacks=callbacks)
    if not curves:  # Solved in closed form: log where that left the objective.
        sample = rows.take(balanced_sample(rows.labels, 256))
        terms = model.loss_terms(np.asarray(sample.features, np.float32), sample.labels, [seed, 0])
        board.scalars("train", terms, step=0)
    figures = {f"val_{name}": value for name, value in (model.calibration.estimate or {}).items()}
    board.scalars("validation", figures, step=len(curves))
    return model, curves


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
        lines.append(f"Test{' (transductive)' * results['transductive']}: {line(results)}")
    if results["validation"] and (results["measured_on"] != "test" or results["harmonic"] is None):
        lines.append(f"Estimate from held-out classes: {line(results['validation'])}")
    return "\n".join(lines)
