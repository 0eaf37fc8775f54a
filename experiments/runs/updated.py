"""The run folder that `gzsl update` writes."""

import hashlib
from pathlib import Path
from typing import Any

from common.evaluation.metrics import FIGURES
from common.files import atomic, write_text
from common.model import ZeroShotModel
from experiments.report import advice
from experiments.report.template import fill
from experiments.runs import contributions
from experiments.runs import folder as runs

_CARRIED_OVER = (
    "test_fingerprint",
    "recipe",
    "calibration",
    "data",
    "origin",
    "graph",
    "backbone",
    "preprocessing",
)


def weights_digest(model: ZeroShotModel) -> str:
    weights = b"".join(weight.tobytes() for weight in model.get_weights())
    return hashlib.sha256(weights).hexdigest()[:16]


def save_updated(
    model: ZeroShotModel,
    earlier: dict[str, Any],
    change: dict[str, str],
    folder: Path,
) -> None:
    """The `earlier` run's figures are not this model's, so none is carried over."""
    identity = {name: earlier[name] for name in ("model", "seed", "fingerprint")}
    identity["settings"] = earlier["settings"] | {"weights": weights_digest(model)}
    results = {
        **dict.fromkeys([*FIGURES, "validation", "validation_range"]),
        **{name: earlier.get(name) for name in _CARRIED_OVER},
        **identity,
        "measured_on": "nothing",
        "contributions": contributions.still_true(earlier),
        "transductive": model.transductive or bool(len(model.pile_hashes)),
        "few_shot": model.is_few_shot or earlier.get("few_shot", False),
        "shots": earlier.get("shots", 0),
        "updates": [*earlier.get("updates", []), change],
    }
    with atomic(folder) as draft:
        run = runs.Run(draft, identity)
        with run.claimed():
            runs.save_model(model, draft / runs.MODEL)
            write_text(draft / runs.REPORT, fill(results, **advice.content(model)))
            run.finish(results)
