"""Scores a saved run on a data set's test rows, and prints the figures as JSON, in percent.

  gzsl evaluate --run=run --data=CUB

Without --data, it uses the data that the run was trained on.
"""

import json

from absl import flags

from common.data import catalogue
from common.errors import InputError, about
from experiments.runs import folder as runs
from experiments.shared import cli, options

options.define_run()
flags.DEFINE_string("data", None, "A data set's name, or a folder. By default, the run's.")
flags.DEFINE_string("features", None, "The stem of the feature file. By default, the run's.")
FLAGS = flags.FLAGS


def main() -> None:
    run = options.run_results()
    origin = run.get("origin") or {}
    where = FLAGS.data or origin.get("data", catalogue.EMBEDDED)
    features = FLAGS.features or origin.get("features", "res101")
    catalogue.locate(where, features)
    model = options.run_model()
    import numpy as np
    import pandas as pd

    from common.data.dataset import Rows
    from common.data.load import load_dataset
    from common.evaluation.scoring import evaluate_rows

    backbone = model.source if model.source.backbone else catalogue.DEFAULT_BACKBONE
    data = load_dataset(where, features, "none", backbone)
    with about(where):
        model.source.require_same(data.source)
    if run.get("shots") and data.test.fingerprint()[:16] == run["test_fingerprint"]:
        data, _ = data.split_off_shots(run["shots"], run["seed"])  # The model has seen those.
    if not len(data.test):
        raise InputError(f"{where} has no test rows. Mark some as 'test' in a 'split' column.")
    if features != origin.get("features", features) and data.source.feature_file:
        cli.say(f"Note: the run was trained on {origin['features']} features, not {features}.")
    rows = data.test.features
    if data.source.feature_names:
        rows = pd.DataFrame(np.asarray(rows), columns=data.source.feature_names)
    labels = model.classes.encode(np.array(data.classes.names)[data.test.labels])
    tested = Rows(model.read_features(rows), labels)
    marks = {"transductive": model.has_met(tested.features), "few_shot": run.get("few_shot", False)}
    results = runs.percent(evaluate_rows(model, tested)[1]) | marks | {"data": data.description}
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    cli.run(main)
