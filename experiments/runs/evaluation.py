"""A saved run on labelled rows: its figures, and a folder with their report."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from common.data.dataset import Rows
from common.data.graph import LabelGraph
from common.data.hashes import row_hashes
from common.evaluation.mistakes import graph_distances, top_accuracies
from common.evaluation.ranking import answered_rightly, threshold_of
from common.evaluation.scoring import Evaluation, evaluate_rows
from common.files import write_text
from common.model import ZeroShotModel
from experiments.report.page import render
from experiments.runs import contributions
from experiments.runs import folder as runs
from experiments.runs.predictions import write_predictions
from experiments.shared import cli


def printed_figures(evaluation: Evaluation, graph: LabelGraph | None) -> dict[str, float | None]:
    """In percent, but for the distances, which are in edges."""
    outcomes, figures, ranks, _ = evaluation
    distances = graph_distances(graph, outcomes.labels, outcomes.predictions())
    return runs.percent(figures | top_accuracies(ranks, outcomes.labels)) | distances


def evaluate(
    model: ZeroShotModel,
    run: dict[str, Any],
    rows: Rows,
    description: str,
    out: Path | None,
    precision: float | None = None,
) -> dict[str, Any]:
    """The figures. Without `out`, the report goes under `runs/`, if that can be written."""
    if not run.get("shots"):
        model.seen = model.seen | model.shown
    evaluation = evaluate_rows(model, rows)
    figures: dict[str, Any] = {
        **printed_figures(evaluation, model.classes.graph),
        "rows": len(rows),
        "trained_on": int(np.isin(row_hashes(rows.features), model.labelled_hashes).sum()),
        "transductive": model.has_met(rows.features),
        "few_shot": bool(run.get("shots")),
        "data": description,
    }
    if precision:
        figures |= runs.percent(answered_rightly(model, rows, [threshold_of(model, precision)])[0])
    if figures["trained_on"]:
        cli.say(
            f"{figures['trained_on']:,} of these {len(rows):,} rows are the same as rows that the "
            "model learnt from. Figures on such rows are too high."
        )
    lines = contributions.still_true(run)
    lines += contributions.of_additions(model, rows, evaluation.figures["harmonic"])
    results = run | figures | {"measured_on": "test", "contributions": lines}
    page = render(results, model, rows, evaluation.outcomes)
    digest = hashlib.sha256(
        f"{runs.weights_digest(model)} {rows.fingerprint()}".encode()
    ).hexdigest()
    folder = out or Path(f"runs/evaluation-{digest[:8]}")
    try:
        write_text(folder / runs.REPORT, page)
        write_predictions(
            folder, evaluation.outcomes, model.classes.names, rows, evaluation.chances
        )
        write_text(folder / "figures.json", json.dumps(figures, indent=2) + "\n")
        cli.say(f"Report: {folder / runs.REPORT}")
    except OSError as error:
        if out:
            raise
        cli.say(f"No report, as {folder} cannot be written ({error.strerror}). Give --out.")
    return figures
