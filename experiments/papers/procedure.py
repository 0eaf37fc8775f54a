"""Section 4.1 of the graph paper: epsilon is tuned on validation, by random search."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from common.data.dataset import Dataset
from common.files import write_text
from experiments.runs.series import stem_for
from experiments.shared import cli
from experiments.shared.recipes import Recipe

_RANGE = (1e-4, 1e-1)  # from too faint to matter, to a little above the paper's


def epsilons(count: int) -> list[float]:
    """One at random in each of `count` equal steps of the logarithm, so that few leave no gap."""
    shares = (np.arange(count) + np.random.default_rng(0).random(count)) / count
    return [float(f"{value:.2g}") for value in _RANGE[0] * (_RANGE[1] / _RANGE[0]) ** shares]


def tuned(data: Dataset, recipe: Recipe, trials: int, home: Path) -> Recipe:
    """With the epsilon and the classifier's epochs that give the best H on a validation fold.

    Whatever the recipe already changes stays. Each trial is kept under `home`.
    """
    candidates = [recipe]
    if recipe.model == "graph_prior_vae" and "prior_rate" not in recipe.changes:
        candidates = [recipe.changed(prior_rate=value) for value in epsilons(trials)]
    found = [_trial(data, candidate, home) for candidate in candidates]
    best = int(np.argmax([trial["harmonic"] for trial in found]))
    return candidates[best].changed(classifier_epochs=found[best]["classifier_epochs"])


def _trial(data: Dataset, recipe: Recipe, home: Path) -> dict[str, Any]:
    from common.evaluation.search import Search
    from graph_prior_vae.search import ClassifierValidation

    recipe = recipe.changed(folds=1, classifier_epochs=recipe.changes.get("classifier_epochs"))
    path = stem_for(home, "validation", data, recipe).with_suffix(".json")
    if not path.exists():
        model = recipe.create(data, seed=0)
        model.adapt(data.train.features, data.train.labels)
        chosen, search = model.chosen, model.fitter.choice
        if search is None:
            validation = ClassifierValidation(
                model, data.train, chosen.epochs, **model.fitter.training
            )
            search = Search(validation, chosen, chosen)
        values = {name: getattr(chosen, name, None) for name in ("prior_rate", "classifier_epochs")}
        write_text(path, json.dumps(values | search.figures(chosen)))
    trial = json.loads(path.read_bytes())
    cli.say(
        f"Validation H {100 * trial['harmonic']:.1f}, with epsilon {trial['prior_rate'] or 0} "
        f"and {trial['classifier_epochs']} epochs of the classifier."
    )
    return trial
