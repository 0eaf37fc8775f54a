"""Scores a saved run on a data set's test rows, and prints the figures as JSON, in percent.

  gzsl evaluate --run=run --data=CUB
  gzsl evaluate --scores=theirs.npy --data=CUB

Without --data, it uses the data that the run was trained on. --scores judges another program by
the same metrics: the file has a row for each test row, in order, and a column for each class.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from absl import flags

from common.data import catalogue
from common.errors import InputError, about
from experiments.runs import folder as runs
from experiments.shared import cli, options

options.define_run()
flags.DEFINE_string("data", None, "A data set's name, or a folder. By default, the run's.")
flags.DEFINE_multi_string("features", None, "The stem of a feature file. By default, the run's.")
flags.DEFINE_string("scores", None, "In place of --run: a .npy file or a table of scores.")
FLAGS = flags.FLAGS


def main() -> None:
    if FLAGS.scores and FLAGS.run:
        raise InputError("Give --run or --scores, not both.")
    results = _of_scores(cli.existing(FLAGS.scores, "scores")) if FLAGS.scores else _of_run()
    print(json.dumps(results, indent=2))


def _test_data(where: str, features: Any, backbone: Any) -> Any:
    from common.data.load import load_dataset

    data = load_dataset(where, features, "none", backbone, attributes="names")
    if not len(data.test):
        raise InputError(f"{where} has no test rows. Mark some as 'test' in a 'split' column.")
    return data


def _of_run() -> dict[str, Any]:
    run = options.run_results()
    origin = run.get("origin") or {}
    where = FLAGS.data or origin.get("data", catalogue.EMBEDDED)
    features = FLAGS.features or origin.get("features", "res101")
    catalogue.locate(where, features)
    model = options.run_model()
    import numpy as np
    import pandas as pd

    from common.data.dataset import Rows
    from common.evaluation.scoring import evaluate_rows

    data = _test_data(where, features, model.source if model.source.backbone else None)
    with about(where):
        model.source.require_same(data.source)
    if data.source.feature_file and data.origin["features"] != origin.get("features", features):
        cli.say(f"Note: the run was trained on {origin.get('features')} features.")
    if run.get("shots") and data.test.fingerprint()[:16] == run["test_fingerprint"]:
        data, _ = data.split_off_shots(run["shots"], run["seed"])  # The model has seen those.
    rows = data.test.features
    if data.source.feature_names:
        rows = pd.DataFrame(np.asarray(rows), columns=data.source.feature_names)
    labels = model.classes.encode(np.array(data.classes.names)[data.test.labels])
    tested = Rows(model.read_features(rows), labels)
    marks = {"transductive": model.has_met(tested.features), "few_shot": run.get("few_shot", False)}
    return runs.percent(evaluate_rows(model, tested)[1]) | marks | {"data": data.description}


def _of_scores(path: Path) -> dict[str, Any]:
    from common.evaluation.metrics import Verdicts
    from experiments.shared.inputs import read_scores

    data = _test_data(FLAGS.data or catalogue.EMBEDDED, FLAGS.features or "res101", None)
    scores = read_scores(path, data.classes.names)
    if scores.shape != (len(data.test), len(data.classes)):
        raise InputError(
            f"{path} has {len(scores):,} rows of {scores.shape[1]:,} scores, and the data "
            f"has {len(data.test):,} test rows and {len(data.classes):,} classes."
        )
    figures = Verdicts.of(scores, data.test.labels, data.seen).figures()
    return runs.percent(figures) | {"data": data.description}


if __name__ == "__main__":
    cli.run(main)
