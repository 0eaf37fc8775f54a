"""Many runs under one folder, for `compare` and `reproduce`. Finished ones are only read."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from common.data.dataset import Dataset
from common.errors import InputError
from experiments.runs.zero_shot import train
from experiments.shared.recipes import Recipe


def run_seeds(
    data: Dataset, recipe: Recipe, seeds: int, stem: Path
) -> list[tuple[Path, dict[str, Any]]]:
    """Each seed's run folder, which is `stem` and the seed, and its results."""
    if len(set(data.seen[data.test.labels])) < 2:
        raise InputError(f"{data.description} needs test rows of both seen and unseen classes.")
    return [
        train(data, recipe, seed, stem.with_name(f"{stem.name}-seed{seed}"))
        for seed in range(seeds)
    ]


def stem_for(out: Path, name: str, data: Dataset, recipe: Recipe) -> Path:
    """Other data or settings get another folder, so nothing is ever in the way."""
    settings = hashlib.sha256(json.dumps(recipe.identity()).encode()).hexdigest()[:6]
    return (
        out / f"{name}-{data.fingerprint()[:6]}" / f"{recipe.model.rpartition(':')[2]}-{settings}"
    )
