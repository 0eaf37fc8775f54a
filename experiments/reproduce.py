"""Rebuilds a table of the papers, and prints it as Markdown and CSV beside the published figures.

  gzsl reproduce --table=proto_ltn
  gzsl reproduce --table=graph_prior --data=CUB

Finished runs are kept under --out, so a repeated command does only what is left.
"""

import statistics
from pathlib import Path
from typing import Any

from absl import flags

from common import catalogue
from common.errors import InputError
from common.files import write_text
from experiments.papers.tables import TABLES, Row
from experiments.shared import cli, options, tables
from experiments.shared.recipes import parse_assignments

flags.DEFINE_enum(
    "table",
    "proto_ltn",
    list(TABLES),
    "PROTO-LTN's Table I; the graph-prior paper's Table 2 or 3; or the rows of those two with "
    "the classifier's epochs chosen on a validation fold.",
)
flags.DEFINE_multi_string("data", None, "A benchmark or a folder. By default, the table's own.")
options.define_features()
flags.DEFINE_integer("seeds", 3, "How many seeds to run, from 0.", lower_bound=1)
flags.DEFINE_integer("trials", 5, "Values of epsilon to try for each graph.", lower_bound=1)
options.define_set()
flags.DEFINE_string("out", "runs/reproduce", "The folder for the runs and the tables.")
FLAGS = flags.FLAGS
_BESIDE = {
    "epsilon": "Epsilon",
    "classifier_epochs": "Classifier epochs",
    "at_stated_epochs": "U / S / H at the stated",
    "gain": "H less CADA-VAE's",
}
_GAIN = ("gain", "gain_low", "gain_high", "p")


def main() -> None:
    changes = parse_assignments(FLAGS.set)
    rows = [row._replace(recipe=row.recipe.changed(**changes)) for row in TABLES[FLAGS.table]]
    places = FLAGS.data or list(rows[0].published)
    for place in places:
        catalogue.locate(place, FLAGS.features)
    out = Path(FLAGS.out).expanduser()
    cli.check_replaceable(out / f"{FLAGS.table}.md", "| Data | Model | T1 | U | S | H | ")
    cli.check_replaceable(out / f"{FLAGS.table}.csv", "data,model,seeds,zsl_top1,zsl_top1_dev")
    cli.start_tensorflow()
    records = [record for place in places for record in _run_rows(place, rows, out)]

    caption = (
        f"Mean ± deviation (maximum) over {FLAGS.seeds} seeds" if FLAGS.seeds > 1 else "One seed"
    )
    if changes:
        caption += f", with {', '.join(FLAGS.set)}"
    page = f"{_markdown(records)}\n\n{caption}. Published figures are on ResNet-101 features.\n"
    text = tables.as_csv([records[0], *(record.values() for record in records)])
    write_text(out / f"{FLAGS.table}.md", page)
    write_text(out / f"{FLAGS.table}.csv", text)
    print(page, text, sep="\n", end="")


def _run_rows(place: str, rows: list[Row], out: Path) -> list[dict[str, Any]]:
    from common.evaluation.metrics import FIGURES
    from common.readers.load import load_dataset
    from common.readers.xlsa17 import benchmark_name
    from experiments.papers.procedure import tuned
    from experiments.runs.series import run_seeds

    needs_graph = any(row.graph == "auto" for row in rows)
    data = load_dataset(place, FLAGS.features, "auto" if needs_graph else "none")
    if needs_graph and data.classes.graph is None:
        raise InputError(f"This table needs a label graph, and {place} has no graph.csv.")
    home = (
        out
        / f"{Path(place).resolve().name}-{'+'.join(FLAGS.features)}-{data.train.fingerprint()[:6]}"
    )
    records, yardstick = [], list[Any]()
    for row in rows:
        own = data.with_graph(row.graph)
        recipe = tuned(own, row.recipe, FLAGS.trials, home) if row.is_tuned else row.recipe
        values = [recipe.changes.get(name) for name in ("prior_rate", "classifier_epochs")]
        folder = "-".join(map(str, filter(None, [row.folder, *values * row.is_tuned])))
        finished = run_seeds(own, recipe, FLAGS.seeds, home / folder)
        results = [result for _, result in finished]
        record: dict[str, Any] = {
            "data": data.description,
            "model": row.label,
            "seeds": FLAGS.seeds,
        }
        published = row.published.get(benchmark_name(data) or "") or (None,) * 4
        for name, theirs in zip(FIGURES, published, strict=True):
            ours = [result[name] for result in results]
            record[name] = round(statistics.mean(ours), 2)
            record[f"{name}_deviation"] = round(statistics.stdev(ours), 2) if ours[1:] else None
            record[f"{name}_maximum"], record[f"{name}_published"] = max(ours), theirs
        if row.recipe.changes.get("classifier_epochs", 0) is None:
            record |= _beside_the_stated_epochs(finished, data)
        if any(each.is_tuned for each in rows):
            settings, is_cada = results[0]["settings"], row.recipe.model == "cada_vae"
            yardstick = finished if is_cada else yardstick
            record["epsilon"] = str(settings.get("prior_rate", ""))
            record["classifier_epochs"] = str(settings["classifier_epochs"])
            gain = [None] * 4 if is_cada else _gain(finished, yardstick, data.classes.names)
            record |= dict(zip(_GAIN, gain, strict=True))
        records.append(record)
    return records


def _gain(ours: list[tuple[Path, Any]], theirs: list[tuple[Path, Any]], names: Any) -> list[Any]:
    """With its 95% interval over classes, and the p of a t-test that pairs the seeds."""
    from scipy import stats

    from common.evaluation import comparison
    from experiments.runs.predictions import read_predictions

    first, second = (
        comparison.resampled([read_predictions(folder, names) for folder, _ in runs], names)
        for runs in (ours, theirs)
    )
    ends = (100 * end for end in comparison.Interval.of(first["harmonic"] - second["harmonic"]))
    by_seed = [[results["harmonic"] for _, results in runs] for runs in (ours, theirs)]
    p = round(float(stats.ttest_rel(*by_seed).pvalue), 4) if ours[1:] else None
    return [*(round(end, 2) for end in ends), p]


def _beside_the_stated_epochs(finished: list[tuple[Path, Any]], data: Any) -> dict[str, str]:
    """The counts that were chosen, and the same VAEs' mean figures at the paper's own count."""
    from experiments.runs import folder as runs
    from graph_prior_vae.settings import STATED_CLASSIFIER_EPOCHS

    figures = []
    for folder, _ in finished:
        model = runs.load_model(folder / runs.MODEL)
        model.refit_classifier(STATED_CLASSIFIER_EPOCHS, data.train)
        figures.append(model.evaluate(data.test.features, data.test.labels, return_dict=True))
    counts = [str(results["settings"]["classifier_epochs"]) for _, results in finished]
    means = [statistics.mean(f[name] for f in figures) for name in ("unseen", "seen", "harmonic")]
    stated = " / ".join(f"{100 * mean:.1f}" for mean in means)
    return {"classifier_epochs": ", ".join(counts), "at_stated_epochs": stated}


def _markdown(records: list[dict[str, Any]]) -> str:
    from common.evaluation.metrics import FIGURES

    def ours(record: dict[str, Any], name: str) -> str:
        if record["seeds"] == 1:
            return f"{record[name]:.1f}"
        deviation, maximum = record[f"{name}_deviation"], record[f"{name}_maximum"]
        return f"{record[name]:.1f} ± {deviation:.1f} ({maximum:.1f})"

    def cell(record: dict[str, Any], name: str) -> str:
        if name != "gain" or record[name] is None:
            return record[name] or ""
        text = "{:+.1f} ({:.1f} to {:.1f})".format(*map(record.get, _GAIN))
        return text if record["p"] is None else f"{text}, p {record['p']:.3f}"

    beside = {name: title for name, title in _BESIDE.items() if name in records[0]}
    rows = [
        [
            record["data"],
            record["model"],
            *(ours(record, name) for name in FIGURES),
            *(cell(record, name) for name in beside),
            " / ".join(str(record[f"{name}_published"] or "n/a") for name in FIGURES),
        ]
        for record in records
    ]
    return tables.markdown(
        [["Data", "Model", *FIGURES.values(), *beside.values(), "Published T1 / U / S / H"], *rows]
    )


if __name__ == "__main__":
    cli.run(main)
