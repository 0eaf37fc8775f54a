"""Classifies features or photos with a saved run, and prints CSV.

gzsl predict --run=run --input=new_photos --top_k=1
gzsl predict --run=run --input=features.npy --add_classes=more_classes.csv
"""

import sys

from absl import flags

from common.errors import InputError, about
from experiments.shared import cli, options, tables

options.define_run()
flags.DEFINE_string("input", None, "A .npy file, a table, a photo or a folder of photos.")
flags.DEFINE_integer("top_k", 5, "How many classes to name for each input.", lower_bound=1)
flags.DEFINE_enum("among", "all", ["all", "unseen"], "Which classes compete.")
flags.DEFINE_string("add_classes", None, "An attribute table of further classes to recognise.")
FLAGS = flags.FLAGS


def main() -> None:
    path = cli.existing(FLAGS.input, "input")
    added = FLAGS.add_classes and cli.existing(FLAGS.add_classes, "add_classes")
    options.run_results()
    model = options.run_model()
    from common.data.log import ReadLog
    from common.evaluation.scoring import rank_batches
    from experiments.shared.inputs import class_table_for, open_input

    log = ReadLog()
    if added:
        table = class_table_for(model, added)
        with about(added):
            model.add_classes(list(table.attributes.index), table.attributes, table.parents)
    blocks, names = open_input(path, model.source, log)
    written = False
    for ranks in rank_batches(model, blocks, FLAGS.top_k, FLAGS.among):
        if names:
            ranks["input"] = [names[row] for row in ranks["input"]]
        ranks["probability"] = [f"{chance:.6g}" for chance in ranks["probability"].tolist()]
        ranks["known"] = ranks["known"].map({True: "yes", False: "no"})
        if not written:
            tables.write_csv([ranks.columns], sys.stdout)
        tables.write_csv(
            zip(*(ranks[column].tolist() for column in ranks), strict=True), sys.stdout
        )
        written = True
    log.announce()
    if not written:
        raise InputError(f"{path} has no rows.")


if __name__ == "__main__":
    cli.run(main)
