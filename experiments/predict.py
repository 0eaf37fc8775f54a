"""Classifies features, photos or texts with a saved run, and prints CSV.

gzsl predict --run=run --input=new_photos --top_k=1
gzsl predict --run=run --input=features.npy --add_classes=more_classes.csv
gzsl predict --run=run --input=new_photos --where="striped and not carnivore"
"""

import sys
from collections.abc import Iterator
from typing import Any

from absl import flags

from common.data.rules import Rule
from common.errors import InputError, about
from experiments.shared import cli, options, tables

options.define_run()
flags.DEFINE_string(
    "input", None, "A .npy file, a table, lines of text, a photo or a folder of photos."
)
flags.DEFINE_integer("top_k", 5, "How many classes to name for each input.", lower_bound=1)
flags.DEFINE_string("among", "all", "Which classes compete: all, unseen, or a file of names.")
flags.DEFINE_string("where", None, "A rule. Prints its truth for each input, in place of classes.")
flags.DEFINE_string("add_classes", None, "An attribute table of further classes to recognise.")
FLAGS = flags.FLAGS


def main() -> None:
    path = cli.existing(FLAGS.input, "input")
    added = FLAGS.add_classes and cli.existing(FLAGS.add_classes, "add_classes")
    listed = FLAGS.among not in ("all", "unseen") and cli.existing(FLAGS.among, "among")
    if FLAGS.where is not None:
        Rule(FLAGS.where)
    options.run_results()
    model = options.run_model()
    from common.data.class_table import read_class_table
    from common.data.log import ReadLog
    from experiments.shared.inputs import class_table_for, open_input

    log = ReadLog()
    if added:
        table = class_table_for(model, added)
        with about(added):
            model.add_classes(list(table.attributes.index), table.attributes, table.parents)
    among = list(read_class_table(listed, log).attributes.index) if listed else FLAGS.among
    blocks, ids, names = open_input(path, model.source, log)
    written = False
    for lines in _ranks(model, blocks, among) if FLAGS.where is None else _truths(model, blocks):
        rows = lines["input"].tolist()
        if ids is not None:
            lines["id"] = [ids[row] for row in rows]
        if names:
            lines["input"] = [names[row] for row in rows]
        if not written:
            tables.write_csv([lines.columns], sys.stdout)
        tables.write_csv(zip(*(lines[c].tolist() for c in lines), strict=True), sys.stdout)
        written = True
    log.announce()
    if not written:
        raise InputError(f"{path} has no rows.")


def _ranks(model: Any, blocks: Iterator[Any], among: Any) -> Iterator[Any]:
    from common.evaluation.scoring import rank_batches

    for ranks in rank_batches(model, blocks, FLAGS.top_k, among):
        ranks["probability"] = [f"{chance:.6g}" for chance in ranks["probability"].tolist()]
        yield ranks.assign(known=ranks["known"].map({True: "yes", False: "no"}))


def _truths(model: Any, blocks: Iterator[Any]) -> Iterator[Any]:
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
