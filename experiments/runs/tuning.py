"""The search behind `gzsl tune`, on Optuna."""

import hashlib
import json
import math
from pathlib import Path

import optuna
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from common.data.dataset import Dataset, Rows
from common.errors import DivergedError, InputError, decoding
from common.files import cache_folder
from common.model import ZeroShotModel
from experiments.shared import cli
from experiments.shared.allocator import reusing_memory
from experiments.shared.recipes import Recipe


def validate(model: ZeroShotModel, rows: Rows) -> dict[str, float]:
    """An untrained model's figures on validation folds of `rows`."""
    with reusing_memory():
        found = model.calibrate(rows.features, rows.labels)
    estimate = found.held_out.figures(found.offset) if found.held_out else {}
    if math.isnan(estimate.get("harmonic", math.nan)):
        raise InputError("Validation needs folds above 0, and three seen classes with spare rows.")
    return estimate


def study_name(data: Dataset, recipe: Recipe, seed: int) -> str:
    """Searches that could not be compared get different names, and so never mix."""
    identity = json.dumps([data.fingerprint(test=False), recipe.identity(), seed])
    model = recipe.model.rpartition(":")[2]
    return f"tune-{model}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def open_study(name: str, storage: str) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    cache_folder().mkdir(parents=True, exist_ok=True)
    # The lock keeps two processes from both laying out a new database's tables.
    with FileLock(cache_folder() / "storage.lock"), decoding("--storage", "an Optuna storage"):
        backend: str | JournalStorage = storage
        if "://" not in storage:
            journal = Path(storage).expanduser()
            cli.check_replaceable(journal, '{"op_code":')
            lock = JournalFileOpenLock(str(journal))  # The default one needs symbolic links.
            backend = JournalStorage(JournalFileBackend(str(journal), lock))
        return optuna.create_study(
            storage=backend, study_name=name, direction="maximize", load_if_exists=True
        )


def search(
    study: optuna.Study, data: Dataset, recipe: Recipe, seed: int, trials: int, sampler: str
) -> tuple[Recipe, float]:
    """Runs trials until the study has `trials` complete. Returns the best recipe and its H."""
    ranges = {k: v for k, v in recipe.settings().search_space().items() if k not in recipe.changes}
    make_sampler = {"tpe": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}
    while len(done := study.get_trials(False, [optuna.trial.TrialState.COMPLETE])) < trials:
        trial = study.ask()
        # A seed for each trial keeps resumed and parallel searches from repeating a draw.
        study.sampler = make_sampler[sampler](seed=hash((seed, trial.number)) % 2**32)
        for name, values in ranges.items() if done else ():
            if isinstance(values, list):
                trial.suggest_categorical(name, values)
            else:
                trial.suggest_float(name, *values, log=values[0] > 0)
        # Whatever the first trial chose by itself stays as chosen, unless it is searched.
        first = done[0].user_attrs["settings"] if done else {}
        model = recipe.changed(**first | trial.params).create(data, seed)
        try:
            figures = validate(model, data.train)
            if (
                not done and model.fitter.choice
            ):  # Episodes give each its own values, unlike a recipe.
                model = recipe.changed(**model.chosen.as_dict()).create(data, seed)
                figures = validate(model, data.train)
        except DivergedError:
            if not done:
                raise
            figures = {"harmonic": 0.0}
        trial.set_user_attr("settings", model.chosen.as_dict())
        study.tell(trial, figures["harmonic"])
        cli.say(f"Trial {len(done) + 1} of {trials}: H {100 * figures['harmonic']:.2f}")
    return recipe.changed(**study.best_trial.user_attrs["settings"]), study.best_value
