"""Classifies features, photos or texts with a saved run, and prints CSV.

gzsl predict --run=run --input=new_photos --top_k=1
gzsl predict --run=run --input=features.npy --add_classes=more_classes.csv
gzsl predict --run=run --input=new_photos --where="striped and not carnivore"
gzsl predict --run=few_shot_run --support=a_few_photos --input=new_photos
"""

import contextlib
import csv
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from common.data.rules import Rule
from common.data.source import Source
from common.encoders import hub
from common.errors import InputError, about
from common.reading import Reading
from experiments.runs import folder as runs
from experiments.shared import cli, hardware, options, tables

if TYPE_CHECKING:
    from common.model import ZeroShotModel

options.define_run()
options.define_tables()
flags.DEFINE_string(
    "input", None, "A .npy file, a table, lines of text, a photo or a folder of photos."
)
flags.DEFINE_integer("top_k", 5, "How many classes to name for each input.", lower_bound=1)
flags.DEFINE_string(
    "among", "all", "Who competes: all, unseen, a,b,c or a file of classes or nodes."
)
options.define_precision()
options.define_false_alarms()
flags.DEFINE_string("where", None, "A rule. Prints its truth for each input, in place of classes.")
flags.DEFINE_string("add_classes", None, "An attribute table of further classes to recognise.")
flags.DEFINE_string("support", None, "For a few-shot run: labelled examples of the classes.")
hardware.define_strategy()
FLAGS = flags.FLAGS


def main() -> None:
    path = cli.existing(FLAGS.input, "input")
    results = runs.read_results(cli.existing(FLAGS.run, "run"))
    is_few_shot = results.get("model") == "few_shot"
    if is_few_shot != bool(FLAGS.support):
        raise InputError(
            "A few-shot run needs --support: a folder of labelled examples of the classes."
            if is_few_shot
            else "--support is for a few-shot run. Give this one examples with gzsl update."
        )
    with hardware.sharing(FLAGS.strategy):
        _write(path, *(_few_shot(path, results) if is_few_shot else _zero_shot(path)))


def _write(path: Path, queries: Any, answers: Iterator[Any], reading: Reading) -> None:
    written = False
    for lines in map(queries.named, answers):
        if not written:
            tables.write_csv([lines.columns], sys.stdout)
        tables.write_csv(zip(*(lines[c].tolist() for c in lines), strict=True), sys.stdout)
        written = True
    reading.announce()
    if not written:
        raise InputError(f"{path} has no rows.")


def _zero_shot(path: Path) -> tuple[Any, Iterator[Any], Reading]:
    """The input, the tables that answer it, and what is read for them."""
    added = FLAGS.add_classes and cli.existing(FLAGS.add_classes, "add_classes")
    among = _among(FLAGS.among)
    if FLAGS.where is not None:
        Rule(FLAGS.where)
        if FLAGS.precision:
            raise InputError("--precision is for classes, and --where gives truths. Give one.")
    model = options.run_model()
    from common.evaluation.ranking import rank_batches
    from common.readers.class_table import read_class_table
    from experiments.shared.inputs import class_table_for, open_input

    reading = options.reading(model.source.columns)
    if added:
        table = class_table_for(model.classes, added, reading.afresh())
        with about(added):
            model.add_classes(list(table.attributes.index), table.attributes, table.parents)
    if isinstance(among, Path):
        among = list(read_class_table(among, reading).attributes.index)
    queries = open_input(path, model.source, reading)
    if FLAGS.where is not None:
        return queries, _truths(model, queries.blocks), reading
    blocks, asked = map(model.read_features, queries.blocks), (FLAGS.precision, FLAGS.false_alarms)
    ranks = rank_batches(model, blocks, FLAGS.top_k, among, *asked)
    return queries, map(_as_printed, ranks), reading


def _among(text: str) -> Any:
    """`all` or `unseen`, a file of names, or the names themselves."""
    if text in ("all", "unseen"):
        return text
    with contextlib.suppress(OSError):  # Many names are too long to be a file's.
        if Path(text).expanduser().is_file():
            return Path(text).expanduser()
    names = next(csv.reader([text], skipinitialspace=True))
    return [name.strip() for name in names if name.strip()]


def _few_shot(path: Path, results: dict[str, Any]) -> tuple[Any, Iterator[Any], Reading]:
    if given := [
        name
        for name in ("among", "where", "add_classes", "precision", "false_alarms")
        if FLAGS[name].present
    ]:
        raise InputError(f"--{given[0]} is for a zero-shot run. Here --support gives the classes.")
    examples, model = cli.existing(FLAGS.support, "support"), options.run_model()
    from experiments.shared.support import Support

    source = Source.from_config(results.get("source", {}))
    source = source.moved(hub.places_of(FLAGS.backbone or (), [source]))
    reading = options.reading(source.columns)
    support = Support(model, source, examples, reading.afresh())
    queries = support.open(path, reading)
    return queries, map(_as_printed, support.ranks(queries.blocks, FLAGS.top_k)), reading


def _as_printed(ranks: Any) -> Any:
    ranks["probability"] = [f"{chance:.6g}" for chance in ranks["probability"].tolist()]
    ranks["novelty"] = [f"{x:.4f}" if x >= 0 else "" for x in ranks["novelty"].tolist()]
    words = {True: "yes", False: "no", None: ""}
    return ranks.assign(known=[words[known] for known in ranks["known"].tolist()])


def _truths(model: ZeroShotModel, blocks: Iterator[Any]) -> Iterator[Any]:
    import pandas as pd

    if not hasattr(model, "truth"):
        raise InputError(
            "--where needs a run of proto_ltn, as the other models have no predicates."
        )
    done = 0
    for block in blocks:
        truths = [f"{truth:.6g}" for truth in model.truth(FLAGS.where, block).tolist()]
        yield pd.DataFrame({"input": range(done, done + len(truths)), "truth": truths})
        done += len(truths)


if __name__ == "__main__":
    cli.run(main)
