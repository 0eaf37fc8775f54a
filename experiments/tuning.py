"""The search behind `gzsl tune`, on Optuna."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from common.data.dataset import Dataset, Rows
from common.errors import DivergedError, InputError, decoding
from common.files import cache_folder
from common.model import ZeroShotModel
from common.recipes import ZeroShotSettings
from experiments import cli
from experiments.recipes import Recipe


def space(settings: ZeroShotSettings) -> dict[str, Any]:
    """What is worth searching: a list of choices, or a range, which is logarithmic if it can be."""
    values = settings.as_dict()
    if values.get("grounding") == "network":  # the authors' grid
        return {
            "learning_rate": [1e-4, 1e-5],
            "alpha": [1e-3, 1e-4, 1e-5],
            "l2": [1e-3, 1e-4, 1e-5],
        }
    ranges: dict[str, Any] = {}
    if values.get("inputs") != "min_max":
        ranges["power"] = (0.4, 1)
        ranges["shrinkage"] = (0.03, 10)
        ranges["attribute_power"] = (0.4, 1)
    if "grounding" in values:
        return ranges | {
            "ridge": (0.003, 3),
            "kernel_width": (0.02, 4),
            "graph_weight": (0, 1.5),
            "miss_shrinkage": (0, 2),
            "crowding": (0, 0.3),
        }
    for name in ("learning_rate", "kl_rate", "cross_rate", "wasserstein_rate"):
        ranges[name] = ((values[name] or 1e-3) / 4, (values[name] or 1e-3) * 4)
    return ranges | ({"prior_rate": (1e-5, 0.1)} if "prior_rate" in values else {})


def validate(model: ZeroShotModel, rows: Rows) -> dict[str, float]:
    """An untrained model's figures on validation folds of `rows`."""
    estimate = model.calibrate(rows.features, rows.labels).estimate
    if estimate is None:
        raise InputError("Validation needs folds above 0, and three seen classes with spare rows.")
    return estimate


def study_name(data: Dataset, recipe: Recipe, seed: int) -> str:
    """Searches that could not be compared get different names, and so never mix."""
    identity = json.dumps([data.fingerprint(test=False), recipe.settings().as_dict(), seed])
    return f"tune-{recipe.model}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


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
    ranges = {k: v for k, v in space(recipe.settings()).items() if k not in recipe.changes}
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
        except DivergedError:
            if not done:
                raise
            figures = {"harmonic": 0.0}
        trial.set_user_attr("settings", model.settings.as_dict())
        study.tell(trial, figures["harmonic"])
        cli.say(f"Trial {len(done) + 1} of {trials}: H {100 * figures['harmonic']:.2f}")
    return recipe.changed(**study.best_trial.user_attrs["settings"]), study.best_value
