"""Scores a saved run on labelled rows, prints the figures as JSON, and writes a report.

  gzsl evaluate --run=run --data=new_photos --out=check
  gzsl evaluate --run=run --data=CUB
  gzsl evaluate --scores=theirs.npy --data=CUB

--data is a folder of CLASS/* photos, a table of labelled rows, or a data set with test rows.
Without it, the run's own is used. --scores judges another program by the same metrics: the file
has a row for each test row, in order, and a column for each class.
"""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from common import catalogue
from common.errors import InputError, about
from experiments.shared import cli, options

if TYPE_CHECKING:
    from common.model import ZeroShotModel

options.define_run()
options.define_tables()
flags.DEFINE_string("data", None, "Labelled photos or rows, or a data set. By default, the run's.")
flags.DEFINE_multi_string("features", None, "The stem of a feature file. By default, the run's.")
flags.DEFINE_string("scores", None, "In place of --run: a .npy file or a table of scores.")
flags.DEFINE_string("out", None, "The folder to create for the report. By default, one in runs/.")
options.define_precision()
FLAGS = flags.FLAGS


def main() -> None:
    if FLAGS.scores and (FLAGS.run or FLAGS.out or FLAGS.precision):
        raise InputError("--scores goes without --run, --out and --precision: it has no model.")
    results = _of_scores(cli.existing(FLAGS.scores, "scores")) if FLAGS.scores else _of_run()
    print(json.dumps(results, indent=2))


def _of_run() -> dict[str, Any]:
    run, out = options.run_results(), cli.vacant(FLAGS.out) if FLAGS.out else None
    origin = run.get("origin") or {}
    where = FLAGS.data or origin.get("data", catalogue.EMBEDDED)
    features = FLAGS.features or origin.get("features", "res101")
    path = Path(where).expanduser()
    place = path if path.is_file() else catalogue.locate(where, features)
    model = options.run_model()
    from common.readers.xlsa17 import SPLITS
    from experiments.runs.evaluation import evaluate

    if isinstance(place, Path) and not (place / SPLITS).exists():
        data = _users_rows(place, model, origin)
    else:
        data = _benchmark(where, features, model)
    if data.source.feature_file and data.origin["features"] != origin.get("features", features):
        cli.say(f"Note: the run was trained on {origin.get('features')} features.")
    return evaluate(
        model, run, _tested_rows(data, model, run), data.description, out, FLAGS.precision
    )


def _users_rows(path: Path, model: ZeroShotModel, origin: dict[str, Any]) -> Any:
    import numpy as np

    from common.data.dataset import Dataset
    from common.readers.labelled import read_tested

    is_own = str(path.resolve()) == origin.get("data")
    reading = options.reading(model.source.columns, origin.get("encoding") if is_own else None)
    classes, rows, parts, source = read_tested(path, model.classes, model.source, reading)
    if is_own and "test" not in parts:
        raise InputError("The run's own data has no test rows. Give new labelled rows as --data.")
    no_training_rows = rows.take(np.arange(0))
    return Dataset(classes, no_training_rows, rows, source, path.resolve().name)


def _benchmark(where: str, features: Any, model: ZeroShotModel) -> Any:
    from common.readers.load import load_dataset

    data = load_dataset(where, features, "none", attributes="names")
    with about(where):
        model.source.require_same(data.source)
    return data


def _tested_rows(data: Any, model: ZeroShotModel, run: dict[str, Any]) -> Any:
    """The test rows in the model's own terms, less any that it was given as shots."""
    import numpy as np
    import pandas as pd

    features = data.test.features
    if data.source.feature_names:
        features = pd.DataFrame(np.asarray(features), columns=data.source.feature_names)
    labels = model.classes.encode(np.array(data.classes.names)[data.test.labels])
    rows = dataclasses.replace(data.test, features=model.read_features(features), labels=labels)
    if run.get("shots") and data.test.fingerprint()[:16] == run.get("test_fingerprint"):
        return rows.split_off_shots(model.seen, run["shots"], run["seed"], model.classes.names)[0]
    return rows


def _of_scores(path: Path) -> dict[str, Any]:
    cli.start_tensorflow()
    from common.evaluation.metrics import Outcomes
    from common.evaluation.mistakes import ranks_of
    from common.evaluation.scoring import Evaluation
    from common.readers.load import load_dataset
    from experiments.runs.evaluation import printed_figures
    from experiments.shared.inputs import read_scores

    where, features = FLAGS.data or catalogue.EMBEDDED, FLAGS.features or "res101"
    must_download_graph = catalogue.locate(where, features) in catalogue.BENCHMARKS
    graph = "none" if must_download_graph else "auto"
    data = load_dataset(where, features, graph, attributes="names", **options.of_tables())
    if not len(data.test):
        raise InputError(f"{where} has no test rows. Mark some as 'test' in a 'split' column.")
    scores = read_scores(path, data.classes.names, options.reading(data.source.columns))
    labels = data.test.labels
    if scores.shape != (len(data.test), len(data.classes)):
        raise InputError(
            f"{path} has {len(scores):,} rows of {scores.shape[1]:,} scores, and the data "
            f"has {len(data.test):,} test rows and {len(data.classes):,} classes."
        )
    outcomes = Outcomes.of(scores, labels, data.seen)
    evaluation = Evaluation(outcomes, outcomes.figures(), ranks_of(scores, labels))
    return printed_figures(evaluation, data.classes.graph) | {"data": data.description}


if __name__ == "__main__":
    cli.run(main)
