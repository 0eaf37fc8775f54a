"""Many runs under one folder, for `compare` and `reproduce`. Finished ones are only read."""

import hashlib
import json
from pathlib import Path
from typing import Any

from common.data.dataset import Dataset
from common.errors import InputError
from experiments.baselines import supervised
from experiments.runs import predictions
from experiments.runs.zero_shot import Extras, train
from experiments.shared import cli
from experiments.shared.recipes import Recipe


def run_seeds(
    data: Dataset, recipe: Recipe, seeds: int, stem: Path, shots: int = 0
) -> list[tuple[Path, dict[str, Any]]]:
    """Each seed's run folder, which is `stem` and the seed, and its results."""
    _require_both_kinds(data)
    return [
        train(data, recipe, seed, stem.with_name(_name(stem, seed, shots)), extras=Extras(shots))
        for seed in range(seeds)
    ]


def supervised_seeds(data: Dataset, name: str, seeds: int, stem: Path, shots: int) -> list[Path]:
    """As `run_seeds`, for a model of scikit-learn's. A folder holds only its predictions."""
    _require_both_kinds(data)
    folders = [stem.with_name(_name(stem, seed, shots)) for seed in range(seeds)]
    for seed, folder in enumerate(folders):
        if not (folder / predictions.FILE).exists():
            cli.say(f"{data.description}: {name}.")
            found, rows = (
                supervised.outcomes(name, data, seed, shots),
                data.split_off_shots(shots, seed)[0].test,
            )
            predictions.write_predictions(folder, found, data.classes.names, rows)
    return folders


def _name(stem: Path, seed: int, shots: int) -> str:
    return f"{stem.name}{f'-shots{shots}' if shots else ''}-seed{seed}"


def _require_both_kinds(data: Dataset) -> None:
    if len(set(data.seen[data.test.labels])) < 2:
        raise InputError(f"{data.description} needs test rows of both seen and unseen classes.")


def stem_for(out: Path, name: str, data: Dataset, recipe: Recipe) -> Path:
    """Other data or settings get another folder, so nothing is ever in the way."""
    settings = hashlib.sha256(json.dumps(recipe.identity()).encode()).hexdigest()[:6]
    return (
        out / f"{name}-{data.fingerprint()[:6]}" / f"{recipe.model.rpartition(':')[2]}-{settings}"
    )
