"""One zero-shot run, from a data set or a fitted model to a finished run folder."""

import dataclasses
import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from common import devices, workers
from common.data.dataset import Dataset, Rows
from common.data.hashes import remembered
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
from experiments.runs.kept import KeptRows, joined, kept_pile
from experiments.runs.monitoring import FoldCurves, Progress, Recorder, opened
from experiments.runs.predictions import write_predictions
from experiments.runs.rule_checks import rule_checks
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

    def pile(self, data: Dataset) -> KeptRows:
        """With the rows that the data itself marks as unlabelled."""
        width, own = data.train.features.shape[1], data.unlabelled
        parts = [KeptRows.of_pile([] if own is None else [own], width, data.unlabelled_items)]
        if self.unlabelled in ("test", "test_unseen"):
            wanted = ~data.seen[data.test.labels] | (self.unlabelled == "test")
            if not wanted.any():
                raise InputError(f"--unlabelled={self.unlabelled}: the data has no such rows.")
            rows = data.test.take(np.flatnonzero(wanted))
            parts.append(KeptRows.of_pile([rows.features], width, None))
        elif self.unlabelled:
            reading = Reading(None, (data.origin or {}).get("encoding"), data.source.columns)
            parts.append(kept_pile(Path(self.unlabelled).expanduser(), data.source, width, reading))
        return joined(parts)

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
    pile: KeptRows | None = None,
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
        model, curves = run.load_checkpoint()
        model, pile = model or recipe.create(data, seed), pile or extras.pile(data)
        _fit(run, board, model, curves, data, examples, pile)
        rows = [KeptRows.of(data.train), KeptRows.of(examples, is_shot=True), pile]
        kept = None if model.planned_epochs else joined(rows)
        facts = {"recipe": recipe.base, "test_fingerprint": test_fingerprint}
        added = examples if model.settings.few_rows != 0 else examples.take(np.arange(0))
        finish = functools.partial(_finish, run, board, model, data, curves, added, kept, facts)
        number, count = workers.place()
        return run.folder, finish() if count == 1 else {} if number else devices.alone(finish)


def train_among_workers(
    data: Dataset, recipe: Recipe, seed: int, out: Any, load_seconds: float, extras: Extras
) -> tuple[Path, dict[str, Any]]:
    """As `train`, with results for the chief. Of a closed form, only the encoding is shared."""
    number, count = workers.place()
    work = functools.partial(train, data, recipe, seed, out, load_seconds, extras)
    if count == 1 or devices.alone(lambda: recipe.create(data, seed)).planned_epochs:
        return work()
    pile = extras.pile(data)
    return (Path(), {}) if number else devices.alone(functools.partial(work, pile=pile))


def refit(
    run: runs.Run, board: Board, model: ZeroShotModel, data: Dataset, kept: KeptRows, facts: Any
) -> dict[str, Any]:
    """As `train`, for a new `model` and the rows that an earlier run `kept`."""
    data = dataclasses.replace(data, description=facts["data"] or data.description)
    shots = kept.rows(kept.is_shot)
    _fit(run, board, model, [], data, shots, kept.take(~kept.is_labelled))
    return _finish(run, board, model, data, [], None, kept, facts)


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
    settings = model.settings.as_dict() | {"weights": runs.weights_digest(model)}
    identity = {"model": name, "seed": model.seed, "fingerprint": data.fingerprint()}
    run = runs.Run(folder, identity | {"settings": settings})
    curves = epoch_logs(getattr(model, "history", None))
    with opened(run) as (results, board):
        return results or _finish(
            run, board, model, data, curves, None, _kept(model, data), {"recipe": None}
        )


def _pile_facts(model: ZeroShotModel) -> dict[str, float | None] | None:
    found = model.calibration
    if found is None or found.pile_worth is None:
        return None
    return {"worth": found.pile_worth, "gain": found.pile_gain and round(100 * found.pile_gain, 1)}


def _kept(model: ZeroShotModel, data: Dataset) -> KeptRows | None:
    """The training rows, if they are all that a closed form was given."""
    hashes = remembered(model.labelled_hashes[:0], data.train.features)
    has_more = (
        model.head.added_counts.numpy().any() or len(model.pile_hashes) or model.epochs_done.numpy()
    )
    return (
        KeptRows.of(data.train)
        if np.array_equal(hashes, model.labelled_hashes) and not has_more
        else None
    )


def _fit(
    run: runs.Run,
    board: Board,
    model: ZeroShotModel,
    curves: Curves,
    data: Dataset,
    examples: Rows,
    pile: KeptRows,
) -> None:
    """Goes on from where the `model` is. Test rows go in only as `examples` or in the `pile`."""
    rows, unlabelled = data.train, pile.features if len(pile.labels) else None
    cli.say(
        f"{data.description}: {len(rows):,} training rows, "
        f"{data.seen.sum():,} seen and {(~data.seen).sum():,} unseen classes."
    )
    trains_on_examples = len(examples) and model.settings.few_rows == 0  # as the papers do
    if trains_on_examples:
        rows = rows.joined(examples)
    # An axiom may read the pile while the model trains. Otherwise it follows the examples.
    early = unlabelled if model.has_axioms and not len(examples) else None
    with reusing_memory():
        if not model.width and early is None:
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
            options: dict[str, Any] = {
                "callbacks": [*progress, Recorder(run, board, curves)],
                "unlabelled": early,
            }
            model.fit(rows.features, rows.labels, initial_epoch=done, verbose=0, **options)
    with run.phase("evidence"):
        if trains_on_examples:
            model.seen = data.seen
        elif len(examples):
            model.add_examples(examples.features, examples.labels)
        if unlabelled is not None and early is None:
            model.add_unlabelled(unlabelled)


def _finish(
    run: runs.Run,
    board: Board,
    model: ZeroShotModel,
    data: Dataset,
    curves: Curves,
    examples: Rows | None,
    kept: KeptRows | None,
    facts: dict[str, Any],
) -> dict[str, Any]:
    with ThreadPoolExecutor(1) as thread:  # Compiling the scorer takes a second of one core.
        tested = thread.submit(evaluate_rows, model, data.test) if len(data.test) else None
        with run.phase("save"):
            runs.save_model(model, run.folder / runs.MODEL)
            if kept:
                kept.save(run.folder)
        worth = contributions.of_descriptions(model)
    calibration = model.calibration
    estimate = calibration.estimate if calibration else None
    ends = (calibration.estimate_range if calibration else None) or {}
    ranges = {name: [round(100 * end, 3) for end in pair] for name, pair in ends.items()}
    shots = run.identity["settings"].get("shots", 0)
    outcomes, harmonic, measured = None, np.nan, runs.percent(estimate or {})
    with run.phase("evaluate"):
        if tested:
            evaluation = tested.result()
            outcomes, harmonic = evaluation.outcomes, evaluation.figures["harmonic"]
            measured = printed_figures(evaluation, model.classes.graph)
            write_predictions(
                run.folder, outcomes, model.classes.names, data.test, evaluation.chances
            )
        worth += contributions.of_additions(model, data.test, harmonic, examples)
    headline = dict.fromkeys(FIGURES) | measured
    results = {
        **headline,
        "measured_on": "test" if outcomes else "estimate" if estimate else "nothing",
        "transductive": model.has_met(data.test.features),
        "few_shot": bool(shots) or model.is_few_shot,
        "shots": shots,
        "validation": estimate and runs.percent(estimate),
        "validation_range": ranges or None,
        "contributions": worth,
        **run.identity,
        "settings": run.identity["settings"] | model.chosen.as_dict(),
        "calibration": calibration
        and {"offset": calibration.offset, "temperature": calibration.temperature},
        "data": data.description,
        "origin": data.origin,
        "graph": model.classes.graph is not None,
        "inputs": "texts" if model.source.text else "photos" if model.source.backbone else "rows",
        "backbone": data.source.backbone,
        "preprocessing": data.source.preprocessing,
        "pile": _pile_facts(model),
        "rules": rule_checks(model, data.train),
        **facts,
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
            data.test if outcomes else data.train,
            curves if int(model.epochs_done.numpy()) else [],
        )
        pile = kept.rows(~kept.is_labelled) if kept else None
        page = render(results, model, rows, outcomes, losses, benchmark_name(data), pile)
        write_text(run.folder / runs.REPORT, page)
    return run.finish(results)
