"""Classifies features or photos with a saved run, and prints CSV.

gzsl predict --run=run --input=new_photos --top_k=1
gzsl predict --run=run --input=features.npy --add_classes=more_classes.csv
"""

import sys

from absl import flags

from common.errors import InputError, about
from experiments import cli, runs

flags.DEFINE_string("run", None, "The run folder.")
flags.DEFINE_string("input", None, "A .npy file, a table, a photo or a folder of photos.")
flags.DEFINE_integer("top_k", 5, "How many classes to name for each input.", lower_bound=1)
flags.DEFINE_enum("among", "all", ["all", "unseen"], "Which classes compete.")
flags.DEFINE_string("add_classes", None, "An attribute table of further classes to recognise.")
FLAGS = flags.FLAGS


def main() -> None:
    folder, path = cli.existing(FLAGS.run, "run"), cli.existing(FLAGS.input, "input")
    added = FLAGS.add_classes and cli.existing(FLAGS.add_classes, "add_classes")
    runs.check_zero_shot_run(folder)
    cli.start_tensorflow()
    from common.data.class_table import read_class_table
    from common.data.log import ReadLog
    from experiments.inputs import open_input

    model, log = runs.load_model(folder / runs.MODEL), ReadLog()
    if added:
        table = read_class_table(added, log, known=model.classes.attribute_names)
        with about(added):
            model.add_classes(list(table.attributes.index), table.attributes, table.parents)
    blocks, names = open_input(path, model.source, log)
    written = False
    for ranks in model.rank_batches(blocks, FLAGS.top_k, FLAGS.among):
        if names:
            ranks["input"] = [names[row] for row in ranks["input"]]
        ranks["probability"] = [f"{chance:.6g}" for chance in ranks["probability"].tolist()]
        if not written:
            cli.write_csv([ranks.columns], sys.stdout)
        cli.write_csv(zip(*(ranks[column].tolist() for column in ranks), strict=True), sys.stdout)
        written = True
    log.announce()
    if not written:
        raise InputError(f"{path} has no rows.")


if __name__ == "__main__":
    cli.run(main)
