"""Runs models on data sets, and prints one table as Markdown, CSV and LaTeX.

  gzsl compare --data=CUB --data=my_folder --model=proto_ltn --model=eszsl
  gzsl compare --data=CUB_DIR@features=res50+dinov2s --data=my_folder@splits=10

Each figure has a 95% interval over classes, and each model's H a paired test against the first
model's. After a data set, @features= names its own feature files, and @splits=N averages over N
random choices of its unseen classes. Finished runs are kept under --out, and are not repeated.
"""

import math
from pathlib import Path
from typing import Any

from absl import flags

from common import catalogue
from common.errors import InputError
from common.files import write_text
from experiments.shared import cli, options, tables
from experiments.shared.places import Place
from experiments.shared.recipes import Recipe, parse_assignments

_SUPERVISED = ("logistic", "forest")

flags.DEFINE_multi_string("data", [catalogue.EMBEDDED], "A data set's name, or a folder.")
flags.DEFINE_multi_string(
    "model",
    ["proto_ltn", "eszsl", "dap", "ale", "class_norm", *_SUPERVISED],
    "A model, as for train, a recipe file, or scikit-learn's logistic or forest.",
)
options.define_features()
options.define_backbone()
options.define_tables()
options.define_graph()
flags.DEFINE_integer("seeds", 1, "How many seeds to run, from 0.", lower_bound=1)
flags.DEFINE_integer(
    "shots", 0, "Test rows of each unseen class to give as examples.", lower_bound=0
)
options.define_set()
flags.DEFINE_string("out", "runs/compare", "The folder for the runs and the tables.")
FLAGS = flags.FLAGS
_OPENINGS = {
    "md": "| Data | Model | T1 | U | S | H | H less",
    "csv": "data,model,runs,",
    "tex": "% gzsl compare",
}


def main() -> None:
    places, out = (
        [Place.parse(text, ("features", "splits")) for text in FLAGS.data],
        Path(FLAGS.out).expanduser(),
    )
    recipes = _recipes()
    for suffix, opening in _OPENINGS.items():
        cli.check_replaceable(out / f"compare.{suffix}", opening)
    cli.start_tensorflow()
    results = [_compare(place, recipes, out) for place in places]
    titles = [each[0]["data"] for each in results]
    records = [
        record | {"data": title if titles.count(title) == 1 else f"{title} ({given})"}
        for each, title, given in zip(results, titles, FLAGS.data, strict=True)
        for record in each
    ]
    rows = _readable(records)
    caption = "In percent, with 95% intervals over classes. Differences are paired."
    if FLAGS.shots:
        caption += f" Few-shot: each unseen class had {FLAGS.shots} of its test rows as examples."
    pages = {
        "md": f"{tables.markdown(rows)}\n\n{caption}\n",
        "csv": tables.as_csv([records[0], *(record.values() for record in records)]),
        "tex": f"{_OPENINGS['tex']}. {caption}\n{tables.latex(rows)}\n",
    }
    for suffix, page in pages.items():
        write_text(out / f"compare.{suffix}", page)
    print(*pages.values(), sep="\n", end="")


def _recipes() -> dict[str, Recipe]:
    """A `--set` goes to each model that has a use for it, and one of them must."""
    changes = parse_assignments(FLAGS.set)
    recipes = {
        n: Recipe.named(n, None) if n.endswith(".toml") else Recipe(n)
        for n in FLAGS.model
        if n not in _SUPERVISED
    }
    unused = {name: set(recipe.settings().UNUSED) for name, recipe in recipes.items()}
    by_all = set.intersection(*unused.values()) if unused else set()
    if changes and not recipes:
        raise InputError("logistic and forest take no --set.")
    return {
        name: recipe.changed(**{k: v for k, v in changes.items() if k not in unused[name] - by_all})
        for name, recipe in recipes.items()
    }


def _compare(place: Place, recipes: dict[str, Recipe], out: Path) -> list[dict[str, Any]]:
    from common.evaluation import comparison
    from experiments.runs import series
    from experiments.runs.predictions import read_predictions

    whole = place.load()
    tasks = [whole.with_other_unseen(seed) for seed in range(place.splits)] or [whole]
    title = whole.description + (f", {place.splits} class splits" if place.splits else "")
    names, records, first = whole.classes.names, [], None
    name = Path(place.data).resolve().name

    def runs_of(label: str, data: Any) -> list[Path]:
        stem = series.stem_for(out, name, data, recipes.get(label, Recipe()))
        if label in _SUPERVISED:
            return series.supervised_seeds(
                data, label, FLAGS.seeds, stem.with_name(label), FLAGS.shots
            )
        finished = series.run_seeds(data, recipes[label], FLAGS.seeds, stem, FLAGS.shots)
        return [folder for folder, _ in finished]

    for label in dict.fromkeys(FLAGS.model):
        folders = [folder for data in tasks for folder in runs_of(label, data)]
        draws = comparison.resampled([read_predictions(folder, names) for folder in folders], names)
        first = first or draws
        draws["difference"] = draws["harmonic"] - first["harmonic"]
        record: dict[str, Any] = {"data": title, "model": label, "runs": len(folders)}
        for figure, values in draws.items():
            ends = (round(100 * end, 2) for end in comparison.Interval.of(values))
            record |= dict(zip((figure, f"{figure}_low", f"{figure}_high"), ends, strict=True))
        record["shots"] = FLAGS.shots
        records.append(
            record
            | {"p": None if draws is first else round(comparison.p_value(draws["difference"]), 4)}
        )
    return records


def _readable(records: list[dict[str, Any]]) -> list[list[str]]:
    from common.evaluation.metrics import FIGURES

    def cell(record: dict[str, Any], name: str, sign: str = "") -> str:
        value, low, high = (record[f"{name}{end}"] for end in ("", "_low", "_high"))
        return "n/a" if math.isnan(value) else f"{value:{sign}.1f} ({low:.1f} to {high:.1f})"

    rows = [["Data", "Model", *FIGURES.values(), "H less the first's", "p", "Among the seen"]]
    for record in records:
        paired = (
            ["", ""]
            if record["p"] is None
            else [cell(record, "difference", "+"), f"{max(record['p'], 0.001):.3f}"]
        )
        rows.append(
            [
                record["data"],
                record["model"],
                *(cell(record, name) for name in FIGURES),
                *paired,
                cell(record, "among_seen"),
            ]
        )
    return rows


if __name__ == "__main__":
    cli.run(main)
